// The Set up tab. Each step is a form, whose action names its request.

import { bandsInMetres, showBands } from "./bands.js";
import { CameraChooser } from "./camera_chooser.js";
import { noteRequest, showTicks, stopOwnCount } from "./encoder.js";
import { forgetLive, forgetSharpest, showLive } from "./live.js";
import { isAddingCamera, showMachine, startAddingCamera } from "./machine.js";
import { isNumberField, valueOf } from "./numbers.js";
import { address, poll } from "./robot.js";
import { $, make, press, sentence, tell } from "./screen.js";
import { Steps } from "./steps.js";

const RELOAD_MS = 3000; // another phone may have changed the rig
const OUTCOME_LOOKS = { working: "note", saved: "good", warned: "bad", failed: "bad" };
const STEP_MARKS = { working: "…", failed: "!", done: "✓" };

const forms = [...$("setup").querySelectorAll("form")];
const isForCamera = (form) => "forCamera" in form.dataset;
const steps = new Steps(forms.filter((form) => !isForCamera(form)).map((form) => form.id));
const cameras = new CameraChooser($("setup-cameras"), changeCamera);
let step = forms[sessionStorage.step ?? 0];
let shownRig = "";
let loadedAt = 0;
let loadProblem = null;

// Until a camera's settings are in the forms, a tap on Save would give it another's.
const isLoaded = () => steps.rig?.camera.name === cameras.chosen;
const lookOf = (form) => steps.look(form.id, cameras.chosen);
const isBeingTyped = (id) => steps.typedIn(id).size > 0;

// A field that shows the robot's own value is sent only if it was changed, or it could undo another phone's change.
function isToBeSent(field) {
  const isChoice = field.type === "radio" || field.type === "checkbox";
  if (!field.name || (isChoice && !field.checked)) return false;
  if (field.value.trim() === "") return field.required;
  const isForNewCamera = isAddingCamera() && !field.closest("#for-the-record");
  const showsRobotsValue = "fromRobot" in field.form.dataset && !isForNewCamera;
  return !showsRobotsValue || steps.typedIn(field.form.id).has(field.name);
}

function typedValue(field) {
  if (isNumberField(field)) return valueOf(field);
  if (field.type === "checkbox") return true;
  if (field.required && !field.value.trim()) throw new Error(`${field.dataset.label} is missing`);
  return field.name === "rotation_deg" ? Number(field.value) : field.value.trim();
}

function fieldsOf(form) {
  const fields = form.id === "bands" ? { bands_m: bandsInMetres() } : {};
  for (const field of [...form.elements].filter(isToBeSent)) {
    const [key, inner] = field.name.split(".");
    fields[key] = inner ? { ...fields[key], [inner]: typedValue(field) } : typedValue(field);
  }
  return fields;
}

// Nozzles that differ leave the field empty, and keep their own values.
function showOfNozzles(field, nozzles) {
  const values = [...new Set(nozzles.map((nozzle) => nozzle[field.name]))];
  field.value = values.length === 1 ? (values[0] ?? "") : "";
}

function showRig(rig) {
  if (!isBeingTyped("machine") && !isAddingCamera()) showMachine(rig);
  if (!isBeingTyped("mode")) $("mode").elements.mode.value = rig.mode;
  if (!isBeingTyped("bands")) {
    showBands(rig);
    showOfNozzles($("bands").elements.offset_m, rig.nozzles);
    showOfNozzles($("bands").elements.flow_l_min, rig.nozzles);
    $("bands").elements.offset_m.required = !rig.nozzles.length;
  }
  $("card-frame").style.width = `${rig.card_share * 100}%`;
  $("card-frame").style.height = `${rig.card_share * 100}%`;
  $("lens-count").textContent = `Views: ${rig.lens_views} of at least ${rig.least_lens_views}`;
  $("lens-save").disabled = rig.lens_views < rig.least_lens_views;
  $("distance-now").textContent = `In the rig now: ${rig.distance_m} m`;
  $("sharpness").low = rig.least_sharpness;
  $("margin").textContent = `${Math.round(rig.spray.margin_m * 100)} cm`;
  $("every-camera").hidden = !cameras.isNeeded;
}

async function load() {
  loadedAt = Date.now();
  try {
    if (!(await steps.load(cameras.chosen))) return;
    loadProblem = null;
    if (JSON.stringify(steps.rig) !== shownRig) {
      shownRig = JSON.stringify(steps.rig);
      if (!steps.rig.cameras.includes(cameras.chosen)) forgetForms(); // it has been renamed or removed
      cameras.offer(steps.rig.cameras);
      showRig(steps.rig);
    }
  } catch (error) {
    loadProblem = error.message;
  }
  showProgress();
}

// What was typed for one camera must not be saved for another.
function forgetForms() {
  for (const form of forms) {
    steps.forgetTyping(form.id);
    clearMeasurements(form);
  }
}

function changeCamera() {
  forgetForms();
  shownRig = "";
  forgetLive();
  showProgress();
  return load();
}

function showProgress() {
  for (const [index, form] of forms.entries()) {
    const button = $("steps").children[index].firstChild;
    press(button, form === step);
    button.className = lookOf(form);
    button.lastChild.textContent = STEP_MARKS[lookOf(form)] ?? "";
    form.inert = !isLoaded() || lookOf(form) === "working";
  }
  const outcome = steps.outcome(step.id, cameras.chosen);
  tell($("outcome"), outcome?.words, OUTCOME_LOOKS[outcome?.look]);
  tell($("setup-problem"), loadProblem && `These settings may be out of date: ${loadProblem}`, "note");
  const onward = lookOf(step) === "done" ? "Next step" : "Skip this step";
  $("onward").textContent = step === forms.at(-1) ? "Go on to Teach" : onward;
  $("setup-cameras").hidden = !cameras.isNeeded || !isForCamera(step) || isAddingCamera();
  $("setup-cameras").inert = steps.isWorking;
  $("live").hidden = !("live" in step.dataset) || isAddingCamera();
}

function stopAddingCamera() {
  steps.forgetTyping("machine");
  showMachine(steps.rig);
}

function go(form) {
  if (form !== step) stopOwnCount();
  if (isAddingCamera()) stopAddingCamera();
  if (steps.outcome(form.id, cameras.chosen)?.look === "saved") steps.clearOutcome(form.id, cameras.chosen);
  step = form;
  forgetSharpest();
  sessionStorage.step = forms.indexOf(step);
  for (const other of forms) other.hidden = other !== step;
  for (const layer of $("live").querySelectorAll("[data-step]")) {
    layer.toggleAttribute("hidden", layer.dataset.step !== step.id);
  }
  $("setup").scrollTop = 0;
  if (lookOf(form) === "failed") showOutcomeOf(form);
  else showProgress();
}

function showOutcomeOf(form) {
  showProgress();
  if (form === step) $("setup").scrollTop = $("setup").scrollHeight;
}

async function send(form, action, fields) {
  const isRewired = (refusal) => confirm(`${sentence(refusal)} Have you done that?`);
  noteRequest(action);
  const sent = steps.send(form.id, cameras.chosen, action, fields, isRewired);
  showOutcomeOf(form);
  const answer = await sent;
  if (answer) {
    if (action === "camera-add") stopAddingCamera();
    if (action === "camera-remove") forgetForms();
    if (answer.camera) cameras.choose(answer.camera); // it is new, has a new name, or is the one left
    clearMeasurements(form);
    shownRig = "";
  }
  await Promise.all([load(), form.id === "encoder" && showTicks()]);
  showOutcomeOf(form);
}

// Or they would be sent again with the next save, in place of new ones.
function clearMeasurements(form) {
  if (!("usedOnce" in form.dataset)) return;
  for (const field of form.querySelectorAll("input[data-unit]")) if (!field.defaultValue) field.value = "";
}

function submit(event) {
  event.preventDefault();
  const form = event.target;
  if (lookOf(form) === "working") return;
  const action = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  try {
    send(form, action, event.submitter?.formNoValidate ? {} : fieldsOf(form));
  } catch (mistake) {
    steps.fail(form.id, cameras.chosen, mistake.message);
    showOutcomeOf(form);
  }
}

export async function showSetup() {
  go(step);
  await load();
}

for (const [index, form] of forms.entries()) {
  const title = form.querySelector("h1").textContent;
  const mark = make("small", { ariaHidden: "true" });
  $("steps").append(make("li", {}, make("button", { title, onclick: () => go(form) }, `${index + 1}`, mark)));
  form.noValidate = true; // the browser's own messages would vanish, and leave the step unmarked
  form.onsubmit = submit;
  form.oninput = ({ target }) => {
    steps.noteTyping(form.id, cameras.chosen, target.name);
    showProgress();
  };
}
$("onward").onclick = () => {
  if (step === forms.at(-1)) location.hash = "teach";
  else go(forms[forms.indexOf(step) + 1]);
};
$("camera-add").onclick = () => {
  go(step);
  startAddingCamera(steps.rig);
  steps.noteTyping("machine", cameras.chosen, "name");
  showProgress();
};
$("camera-cancel").onclick = () => {
  steps.clearOutcome("machine", cameras.chosen);
  go(step);
};
$("camera-remove").onclick = () => {
  if (confirm(`Remove camera "${cameras.chosen}", with its settings and its nozzles?`)) send(step, "camera-remove", {});
};
$("board").href = address("checkerboard.pdf");
addEventListener("hashchange", () => location.hash === "#setup" || stopOwnCount());

poll(500, async () => {
  const isDue = loadProblem || !isLoaded() || Date.now() > loadedAt + RELOAD_MS;
  if (!$("setup").hidden && isDue && !steps.isWorking) await load();
});
poll(200, async () => {
  if ($("setup").hidden || !isLoaded()) return;
  if (step.id === "encoder") await showTicks();
  else if (!$("live").hidden) await showLive(cameras, step.id);
});
