// The Model tab.

import { CameraChooser } from "./camera_chooser.js";
import { outbox } from "./outbox.js";
import { address, change, forCamera, get, poll } from "./robot.js";
import { $, fill, make, onTap, tell, toast } from "./screen.js";

const RELOAD_MS = 3000; // another phone may have changed the model
const cameras = new CameraChooser($("model-cameras"), load, "All");
let models = null; // those that there are, and those in use by the chosen cameras
let loads = 0;
let loadedAt = 0;
let photos = null;
let shownPhoto = 0;

const shortName = (model) => model.replace(/^.*\/|\.onnx$/g, "");
const namesOf = (some) => [...new Set(some.map(shortName))].join(" and ");
const percent = (share) => `${Math.round(share * 100)}%`;

// The verdict also says what is missing. A history from release 0.1.0 has scores, and no explanation of them.
function showVerdict({ better, verdict, explanation = [], new_iou: score, in_use_iou: rivalScore }) {
  const hasOnlyScores = !explanation.length && rivalScore != null;
  const scores = hasOnlyScores ? ` It matches the strokes ${percent(score)}, against ${percent(rivalScore)}.` : "";
  tell($("verdict"), verdict + scores, better ? "good" : "note");
  $("explanation").replaceChildren(...explanation.map((words) => make("li", {}, words)));
  $("explanation").parentElement.hidden = !explanation.length;
}

function compare() {
  const rival = $("rival").value;
  const [inUse] = models.in_use_by_camera;
  $("comparison").hidden = !rival;
  $("use").hidden = models.can_go_back && rival === models.previous;
  $("pair").hidden = !photos.length;
  const isJudged = rival === models.newest?.model && models.newest.in_use === inUse;
  $("judgement").hidden = !isJudged;
  if (isJudged) showVerdict(models.newest);
  if (!rival || !photos.length) return;
  const { photo } = photos[shownPhoto % photos.length];
  $("rival-tag").textContent = shortName(rival);
  $("old-result").src = address("result", { photo, model: inUse });
  $("new-result").src = address("result", { photo, model: rival });
}

function show(answer) {
  models = answer;
  $("in-use").textContent = namesOf(models.in_use_by_camera);
  $("go-back").hidden = !models.can_go_back;
  $("go-back").textContent = `Go back to ${models.previous ? shortName(models.previous) : "each camera's own"}`;
  $("fit").hidden = models.fitting;
  $("fit").textContent = models.problem ? "Make the model again" : "Make a model from my strokes";
  $("fit-outdated").hidden = models.fitting || !models.has_newer_strokes;
  $("fitting").hidden = !models.fitting;
  tell($("fit-problem"), models.problem, "bad");

  const rivals = models.all.filter((model) => model !== models.in_use);
  const options = rivals.map((model) => [model, shortName(model)]);
  const suggested = models.newest?.model === models.in_use ? models.previous : models.newest?.model;
  fill($("rival"), [["", "choose"], ...options], suggested);
  compare();
}

async function load() {
  const thisLoad = ++loads;
  loadedAt = Date.now();
  try {
    if (!photos) await loadPhotos();
    const answer = await get("models", { camera: cameras.chosen });
    if (thisLoad !== loads) return;
    tell($("model-problem"));
    if (JSON.stringify(answer) !== JSON.stringify(models)) show(answer);
  } catch (error) {
    tell($("model-problem"), `This may be out of date: ${error.message}`, "note");
  }
}

async function loadPhotos() {
  const answer = await get("photos");
  cameras.offer(answer.cameras);
  photos = answer.photos.sort((one, other) => one.painted - other.painted); // the untaught are the fairer test
  if (models) compare();
}

async function request(path, fields, camera = cameras.chosen) {
  try {
    return await change(forCamera(path, camera), fields);
  } finally {
    await load();
  }
}

async function changeModel(path, fields) {
  const { in_use_by_camera: inUse = models.in_use_by_camera } = await request(path, fields);
  toast(`Now at work: ${namesOf(inUse)}`, "good");
}

async function fit() {
  const camera = cameras.chosen;
  $("fit-waits").hidden = !outbox.count;
  await outbox.emptied();
  $("fit-waits").hidden = true;
  await request("fit", {}, camera);
}

export async function showModels() {
  await loadPhotos().catch(() => {}); // the load says why
  await load();
}

$("rival").onchange = compare;
$("wipe").oninput = () => $("pair").style.setProperty("--wipe", `${$("wipe").value}%`);
$("other-photo").onclick = () => {
  shownPhoto += 1;
  compare();
};
onTap($("fit"), fit);
onTap($("use"), () => changeModel("use", { model: $("rival").value }));
onTap($("go-back"), () => changeModel("go-back"));
poll(700, async () => {
  const isDue = models?.fitting || Date.now() > loadedAt + RELOAD_MS;
  if (!$("model").hidden && isDue) await load();
});
