// The first step's form. It changes the chosen camera, or adds a new one.

import { $, fill } from "./screen.js";

const TYPED_KEYS = ["name", "side", "rotation_deg", "height_m", "tilt_deg", "yaw_deg", "roll_deg"];
const form = $("machine");
const fields = form.elements;
const usualTitle = $("machine-title").textContent;

export const isAddingCamera = () => form.getAttribute("action") === "camera-add";

function offer(select, devices, chosen, noneLabel) {
  const options = devices.map((device) => [device, device.replace(/^.*\//, "")]);
  fill(select, [["", noneLabel], ...options], chosen);
}

function showCamera(rig, camera, isNew) {
  offer(fields.source, rig.choices.source, camera.source, isNew ? "choose" : "as it is");
  for (const key of TYPED_KEYS) fields[key].value = camera[key];
  const hasOthers = rig.cameras.length > 1;
  fields.name.required = isNew || hasOthers;
  fields.name.parentElement.hidden = !isNew && !camera.name;
  fields.source.required = isNew;
  form.setAttribute("action", isNew ? "camera-add" : "machine");
  $("machine-title").textContent = isNew ? "A new camera" : usualTitle;
  $("machine-save").textContent = isNew ? "Add it" : "Save";
  $("camera-add").hidden = isNew || rig.cameras.length >= rig.most_cameras;
  $("camera-remove").hidden = isNew || !hasOthers;
  $("camera-cancel").hidden = !isNew;
  $("for-the-record").hidden = isNew;
}

export function showMachine(rig) {
  offer(fields.port, rig.choices.port, rig.link.port, rig.link.port ? "as it is" : "none");
  fields.robot_name.value = rig.robot_name;
  fields.row_spacing_m.value = rig.row_spacing_m ?? "";
  showCamera(rig, rig.camera, false);
}

// Most often it is like the chosen one, on the other side.
export function startAddingCamera(rig) {
  const side = rig.camera.side === "left" ? "right" : "left";
  const name = rig.cameras.includes(side) ? "" : side;
  const angles = { rotation_deg: 0, tilt_deg: 0, yaw_deg: 0, roll_deg: 0 };
  showCamera(rig, { name, side, source: null, height_m: rig.camera.height_m, ...angles }, true);
}
