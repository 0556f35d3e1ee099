// The Model tab.

import { address, get, poll, post } from "./robot.js";
import { $, fill, onTap, tell, toast } from "./screen.js";

let shelf = null;
let photos = [];
let shownPhoto = 0;

const plain = (model) => model.replace(/^.*\/|\.onnx$/g, "");
const percent = (share) => `${Math.round(share * 100)}%`;

function verdict({ better, new_iou: score, in_use_iou: rivalScore, verdict: words }) {
  const scores = better === null ? "" : ` It matches the strokes ${percent(score)}, against ${percent(rivalScore)}.`;
  return [words + scores, better ? "good" : "note"];
}

function compare() {
  const rival = $("rival").value;
  $("comparison").hidden = !rival;
  $("use").hidden = !$("go-back").hidden && rival === shelf.previous;
  $("pair").hidden = !photos.length;
  const isJudged = rival === shelf.newest?.model && shelf.newest.in_use === shelf.in_use;
  tell($("verdict"), ...(isJudged ? verdict(shelf.newest) : []));
  if (!rival || !photos.length) return;
  const { photo } = photos[shownPhoto % photos.length];
  $("rival-tag").textContent = plain(rival);
  $("old-result").src = address("result", { photo, model: shelf.in_use });
  $("new-result").src = address("result", { photo, model: rival });
}

function show(news) {
  shelf = news;
  $("in-use").textContent = plain(shelf.in_use);
  $("go-back").hidden = !shelf.previous || shelf.previous === shelf.in_use;
  $("go-back").textContent = `Go back to ${plain(shelf.previous ?? "")}`;
  $("fit").hidden = !($("fitting").hidden = !shelf.fitting);
  tell($("fit-problem"), shelf.problem, "bad");
  const rivals = shelf.all.filter((model) => model !== shelf.in_use).map((model) => [model, plain(model)]);
  const suggested = shelf.newest?.model === shelf.in_use ? shelf.previous : shelf.newest?.model;
  fill($("rival"), [["", "choose"], ...rivals], suggested);
  compare();
}

async function use(model) {
  show(await post("use", { model }));
  toast(`Now ${plain(model)} is at work`, "good");
}

export async function showModels() {
  photos = (await get("photos")).sort((one, other) => one.painted - other.painted); // the untaught are the fairer test
  show(await get("models"));
}

$("rival").onchange = compare;
$("wipe").oninput = () => $("pair").style.setProperty("--wipe", `${$("wipe").value}%`);
$("other-photo").onclick = () => (shownPhoto++, compare());
onTap($("fit"), async () => show(await post("fit")));
onTap($("use"), () => use($("rival").value));
onTap($("go-back"), () => use(shelf.previous));
poll(500, async () => {
  const news = shelf?.fitting && (await get("models"));
  if (news && !news.fitting) show(news);
});
