// The Set up tab. Each step is a form, whose action names its request.

import { bands, showBands } from "./bands.js";
import { address, get, poll, post } from "./robot.js";
import { $, fill, make, press, sentence, tell } from "./screen.js";

const forms = [...$("setup").querySelectorAll("form")];
const done = new Set(JSON.parse(sessionStorage.done ?? "[]"));
let step = forms[sessionStorage.step ?? 0];
let isWorking = false;
let sharpest = 0;

function fieldsOf(form) {
  const fields = form.id === "bands" ? { bands_m: bands } : {};
  for (const [name, text] of new FormData(form)) {
    const factor = form.elements[name].dataset?.factor;
    const [key, inner] = name.split(".");
    const value = factor ? Number(text) * factor : text;
    if (text !== "") fields[key] = inner ? { ...fields[key], [inner]: value } : value;
  }
  return fields;
}

async function load() {
  const rig = await get("rig");
  const machine = $("machine").elements;
  for (const [name, chosen] of [["source", rig.camera.source], ["port", rig.link.port]]) {
    const options = rig.choices[name].map((value) => [value, value.replace(/^.*\//, "")]);
    fill(machine[name], [["", name === "source" || chosen ? "as it is" : "none"], ...options], chosen);
  }
  for (const name of ["side", "rotation_deg", "height_m"]) machine[name].value = rig.camera[name];
  $("mode").elements.mode.value = rig.mode;
  const offsets = new Set(rig.nozzle.map((nozzle) => nozzle.offset_m));
  Object.assign($("bands").elements.offset_m, { value: offsets.size === 1 ? [...offsets][0] : "", required: !offsets.size });
  $("card-frame").style.width = $("card-frame").style.height = `${rig.card_share * 100}%`;
  $("lens-count").textContent = `Views: ${rig.lens_views} of at least ${rig.least_lens_views}`;
  $("lens-save").disabled = rig.lens_views < rig.least_lens_views;
  $("sharpness").low = rig.least_sharpness;
  $("margin").textContent = `${Math.round(rig.spray.margin_m * 100)} cm`;
  showBands(rig);
}

function mark() {
  for (const [index, item] of [...$("steps").children].entries()) {
    press(item.firstChild, forms[index] === step);
    item.firstChild.classList.toggle("done", done.has(index));
  }
  const isDone = done.has(forms.indexOf(step));
  $("onward").textContent = step === forms.at(-1) ? "Go on to Teach" : isDone ? "Next step" : "Skip this step";
}

function go(form) {
  if (form !== step && !$("encoder-end").hidden) post("encoder-cancel").then(showTicks);
  step = form;
  sharpest = 0;
  sessionStorage.step = forms.indexOf(step);
  for (const other of forms) other.hidden = other !== step;
  for (const layer of $("live").querySelectorAll("[data-step]")) layer.hidden = layer.dataset.step !== step.id;
  $("live").hidden = !("live" in step.dataset);
  $("setup").scrollTop = 0;
  tell($("outcome"));
  mark();
}

async function submit(event) {
  event.preventDefault();
  if (isWorking) return;
  const form = event.target;
  isWorking = true;
  tell($("outcome"), "Working…", "note");
  try {
    const answer = await post(event.submitter?.getAttribute("formaction") ?? form.getAttribute("action"), fieldsOf(form));
    if (!answer.more) sessionStorage.done = JSON.stringify([...done.add(forms.indexOf(form))]);
    if (form.id === "timing") form.reset(); // the same figures again would correct twice
    await load();
    tell($("outcome"), answer.words, "good");
  } catch (error) {
    tell($("outcome"), error.message, "bad");
  }
  isWorking = false;
  mark();
  $("setup").scrollTop = $("setup").scrollHeight;
}

async function showLive() {
  try {
    const { picture, focus } = await get("live", step.id === "focus" ? { focus: "" } : {});
    $("live-picture").src = picture;
    $("live-problem").hidden = true;
    if (!focus) return;
    sharpest = Math.max(sharpest, ($("sharpness").value = focus.sharpness));
    const burntOut = Math.round(focus.burnt_out * 100);
    $("focus-reading").textContent = `Sharpness ${focus.sharpness}, best ${sharpest}. Burnt out ${burntOut}%`;
  } catch (error) {
    Object.assign($("live-problem"), { hidden: false, textContent: sentence(error.message) });
  }
}

async function showTicks() {
  const { ticks } = await get("ticks").catch((error) => (tell($("outcome"), error.message, "bad"), { ticks: "no" }));
  $("ticks").textContent = ticks === null ? "–" : `${ticks} ticks`;
  $("encoder-start").hidden = !($("encoder-end").hidden = ticks === null);
}

export async function showSetup() {
  go(step);
  await load();
}

for (const [index, form] of forms.entries()) {
  const button = make("button", { title: form.querySelector("h1").textContent, onclick: () => go(form) }, `${index + 1}`);
  $("steps").append(make("li", {}, button));
  form.onsubmit = submit;
}
$("onward").onclick = () => (step === forms.at(-1) ? (location.hash = "teach") : go(forms[forms.indexOf(step) + 1]));
$("board").href = address("checkerboard.pdf");
poll(200, async () => {
  if ($("setup").hidden) return;
  if (step.id === "encoder") await showTicks();
  else if (!$("live").hidden) await showLive();
});
