// The Teach tab: the photos, and the tools that work on the open one.

import { CameraChooser } from "./camera_chooser.js";
import { outbox } from "./outbox.js";
import { allowNewBrushes, offerBrushes } from "./palette.js";
import { address, change, forCamera, get, poll } from "./robot.js";
import { $, make, onTap, press, tell, toast } from "./screen.js";
import { Sheet } from "./sheet.js";
import { keep, recall } from "./storage.js";

const ENOUGH_PHOTOS = 5;
const NEXT_PATIENCE_MS = 120_000;
const cameras = new CameraChooser($("teach-cameras"));
const sheet = new Sheet(showTools);
let photos = [];
let listProblem = null;

const addressOf = ({ photo, version }, query = {}) => address("photo", { photo, version, ...query });

function hint() {
  const painted = photos.filter((one) => one.painted).length;
  if (!sheet.layers?.overlay) return "Paint some fruit, and some of what is not fruit. Two fingers zoom.";
  if (painted >= ENOUGH_PHOTOS) return `${painted} photos taught. When the result looks right, go on to Model.`;
  return "Paint where the result is wrong or striped yellow. Then tap Next.";
}

function problemInWords() {
  if (outbox.problem && outbox.count) {
    const count = outbox.count === 1 ? "One change is" : `${outbox.count} changes are`;
    return `${count} kept in this phone for now: ${outbox.problem}`;
  }
  return sheet.problem ?? (listProblem && `The photos cannot be listed: ${listProblem}`);
}

function showTools() {
  const open = photos.find((one) => one.photo === sheet.photo);
  if (open && sheet.layers) open.painted = sheet.layers.painted;
  const offersGuesses = sheet.layers?.painted === false && !sheet.hasUnshownEdits;
  $("guesses").hidden = !offersGuesses;
  $("hint").hidden = offersGuesses;
  $("hint").textContent = open ? hint() : "";
  $("undo").disabled = !outbox.canUndo(sheet.photo);
  $("no-photo").hidden = Boolean(open || listProblem);
  $("caption").hidden = !open;
  $("palette").disabled = !open;
  $("photo-name").textContent = open?.name ?? "";
  tell($("stage-note"), problemInWords(), "note");
  for (const [index, button] of [...$("thumbnails").children].entries()) {
    button.classList.toggle("painted", photos[index].painted);
    press(button, photos[index] === open);
  }
}

function open(wanted) {
  const chosen = photos.find((one) => one.photo === wanted) ?? photos.at(-1);
  keep("photo", chosen?.photo ?? null);
  $("thumbnails").children[photos.indexOf(chosen)]?.scrollIntoView({ block: "nearest", inline: "center" });
  return sheet.open(chosen?.photo, chosen && addressOf(chosen));
}

function thumbnail(one) {
  const picture = make("img", { loading: "lazy", alt: one.name, src: addressOf(one, { small: "" }) });
  return make("button", { onclick: () => open(one.photo) }, picture);
}

// Without the robot, the photo that is open stays open.
export async function showTeach(wanted = null) {
  let answer;
  try {
    answer = await get("photos");
  } catch (error) {
    listProblem = error.message;
    showTools();
    return;
  }
  listProblem = null;
  photos = answer.photos;
  cameras.offer(answer.cameras);
  offerBrushes(answer.brushes);
  $("thumbnails").replaceChildren(...photos.map(thumbnail));
  await open(wanted ?? recall("photo"));
}

async function uploadOne(file) {
  const mostBytes = Number($("files").dataset.maxBytes);
  if (file.size > mostBytes) return { problem: `${file.name} is over the limit of ${mostBytes / 1e6} MB` };
  const form = new FormData();
  form.set("photo", file);
  try {
    return await change("upload", form);
  } catch (error) {
    return { problem: error.isFinal ? error.message : `${file.name} was not uploaded: ${error.message}` };
  }
}

async function upload(files) {
  const answers = [];
  for (const [index, file] of files.entries()) {
    toast(`Uploading ${index + 1} of ${files.length}…`, "note");
    answers.push(await uploadOne(file));
  }
  const problems = answers.map((answer) => answer.problem).filter(Boolean);
  const lines = [...problems, ...answers.map((answer) => answer.note).filter(Boolean)];
  const more = lines.length > 2 ? [`${lines.length - 2} more were left out`] : [];
  toast([...lines.slice(0, 2), ...more].join(". "), problems.length ? "bad" : "note");
  await showTeach(answers.find((answer) => answer.photo)?.photo);
}

allowNewBrushes(showTeach);
outbox.addEventListener("change", showTools);
outbox.addEventListener("refusal", ({ detail }) => toast(`The robot refused a stroke: ${detail}`));
for (const button of $("guesses").querySelectorAll("button")) onTap(button, () => sheet.guess(button.value));
$("undo").onclick = () => sheet.undo();
$("upload").onclick = () => $("files").click();
$("files").onchange = ({ target }) => {
  upload([...target.files]);
  target.value = "";
};
onTap($("take"), async () => {
  const { photo } = await change(forCamera("take", cameras.chosen));
  await showTeach(photo);
});
onTap($("remove"), async () => {
  const { photo } = sheet;
  if (!confirm("Remove this photo and its strokes?")) return;
  await change("remove", { photo });
  await showTeach();
});
onTap($("next"), async () => {
  const { photo } = await get("next", { photo: sheet.photo }, NEXT_PATIENCE_MS);
  if (photo) await showTeach(photo);
  else toast("There is no other photo. Move along the row, and take one.", "note");
});

// This brings another phone's strokes, and whatever failed to come.
poll(1500, async () => {
  if ($("teach").hidden) return;
  if (listProblem) await showTeach();
  else await sheet.refresh();
});
