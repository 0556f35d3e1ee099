// The Watch tab, and the status line and stop button that every tab has.

import { get, poll, post } from "./robot.js";
import { $, drawn, make, sentence, toast } from "./screen.js";

const PATIENCE_MS = 2500;
const FIGURES = [
  ["Speed", "speed_m_s", (speed) => `${(speed * 3.6).toFixed(1)} km/h`],
  ["Fruit counted", "fruit_counted", String],
  ["Spray saved", "share_saved", (share) => `${Math.round(share * 100)}%`],
  ["Driven", "travelled_m", (metres) => `${Math.round(metres)} m`],
  ["Sprayed", "sprayed_m", (metres) => `${Math.round(metres)} m`],
  ["Missed", "missed_m", (metres) => `${metres.toFixed(1)} m`],
];

function headline(news) {
  if (news.loop === "unknown") return ["No connection: state unknown", "lost"];
  if (news.loop === "none") return ["The robot is not running", ""];
  if (news.armed) return [news.spraying.includes(true) ? "Armed: spraying" : "Armed", "armed"];
  if (news.lent) return ["Paused for set-up", ""];
  if (news.mode === "targets") return ["Counting fruit, no spray", ""];
  return [news.dry_run ? "Dry run: valves shut" : "Disarmed: valves shut", ""];
}

function showView(view) {
  $("view").hidden = !view;
  $("no-view").hidden = Boolean(view);
  const boxes = (view?.boxes ?? []).map(([x, y, x1, y1]) => drawn("rect", { x, y, width: x1 - x, height: y1 - y }));
  $("boxes").replaceChildren(...boxes);
  if (!view) return;
  $("view").src = view.picture;
  $("boxes").setAttribute("viewBox", `0 0 ${view.size.join(" ")}`);
}

function show(news) {
  [$("status").textContent, $("status").parentElement.className] = headline(news);
  if ($("watch").hidden) return;
  showView(news.view);
  const kindOf = (fault) => (fault.startsWith("valves shut") || news.loop === "none" ? "note" : "bad");
  $("faults").replaceChildren(...news.faults.map((fault) => make("li", { className: kindOf(fault) }, sentence(fault))));
  const nozzle = (open, index) => make("li", { className: open ? "open" : "" }, `${index + 1} ${open ? "open" : "shut"}`);
  $("nozzles").replaceChildren(...(news.spraying ?? []).map(nozzle));
  const figure = ([name, key, worded]) => make("div", {}, make("dt", {}, name), make("dd", {}, worded(news[key])));
  $("figures").replaceChildren(...FIGURES.filter(([, key]) => news[key] != null).map(figure));
}

// Never disabled, so that it can be hit again and again.
async function stop() {
  try {
    await post("stop", {}, PATIENCE_MS);
    toast("Stopped. To go on, turn the arm switch off and on.", "good");
  } catch (error) {
    toast(`NOT CONFIRMED. Use the arm switch or the emergency stop. ${sentence(error.message)}`);
  }
}

// At the touch itself: a finger that slides in a bouncing cab makes no click.
for (const button of [$("stop"), $("big-stop")]) {
  button.onpointerdown = stop;
  button.onclick = (event) => event.detail || stop();
}

poll(220, async () => {
  const lost = (error) => ({ loop: "unknown", faults: [error.message] });
  show(await get("watch", $("watch").hidden ? {} : { picture: "" }, PATIENCE_MS).catch(lost));
});
