// What every tab has: the status line, the alarms and the stop button.

import { get, poll } from "./robot.js";
import { $, make, sentence, toast } from "./screen.js";
import { stop } from "./stop.js";
import { showWatch } from "./watch.js";

const PATIENCE_MS = 2500;
const NAME_RELOAD_MS = 5000;
const BUZZ_MS = [400, 150, 400, 150, 400];

// An alarm that has ended stays until it is dismissed, for a driver looks at the phone only now and then.
const alarms = new Map(); // by id, as { words, isStanding }
let shownAlarms = "";

function headline(news) {
  if (news.isShutOut) return ["Old link: scan the new QR code", "lost"];
  if (news.loop === "unknown") return ["No connection: state unknown", "lost"];
  if (news.loop === "none") return ["The robot is not running", ""];
  if (news.lent) return ["Paused for set-up", ""];
  if (news.is_controller_lost) return ["No word from the controller", "lost"];
  if (news.mode === "targets") return ["Counting fruit, no spray", ""];
  if (news.armed && news.fault_kinds.includes("keeping clear")) return ["Armed: keeping clear", "armed"];
  if (news.armed) return [news.spraying.includes(true) ? "Armed: spraying" : "Armed", "armed"];
  return [news.dry_run ? "Dry run: valves shut" : "Disarmed: valves shut", ""];
}

function noteAlarms(standing) {
  const hasNewOne = standing.some(({ id }) => !alarms.get(id)?.isStanding);
  if (hasNewOne) navigator.vibrate?.(BUZZ_MS);
  for (const alarm of alarms.values()) alarm.isStanding = false;
  for (const { id, words } of standing) alarms.set(id, { words, isStanding: true });
}

function alarmItem({ words, isStanding }) {
  const [, cause, remedy] = words.match(/^(.*?)(?:; (.*))?$/s);
  const item = make("li", {}, `${isStanding ? "⚠" : "Earlier:"} ${sentence(cause)}`);
  if (remedy) item.append(make("small", {}, sentence(remedy)));
  return item;
}

function showAlarms() {
  const all = [...alarms.values()];
  if (JSON.stringify(all) === shownAlarms) return; // a screen reader would say it again
  shownAlarms = JSON.stringify(all);
  $("alarms").hidden = !all.length;
  $("alarms").classList.toggle("standing", all.some((alarm) => alarm.isStanding));
  $("alarms-seen").hidden = all.every((alarm) => alarm.isStanding);
  $("alarm-list").replaceChildren(...all.map(alarmItem));
}

function dismissEndedAlarms() {
  for (const [id, alarm] of alarms) if (!alarm.isStanding) alarms.delete(id);
  showAlarms();
}

function showStop() {
  $("stop-pending").hidden = !stop.isPending;
  $("stop-words").textContent = stop.problem ? "STOP is NOT CONFIRMED. Use the arm switch." : "Stopping…";
  $("stop-cause").textContent = stop.problem ? `${sentence(stop.problem)} STOP is being sent again.` : "";
  $("stop-give-up").hidden = !stop.hasReachedRobot;
  if (stop.isPending && $("toast").className === "good") toast(null);
}

async function fetchNews(withPictures) {
  try {
    return await get("watch", withPictures ? { picture: "" } : {}, PATIENCE_MS);
  } catch (error) {
    return { loop: "unknown", isShutOut: error.isShutOut, faults: [error.message], alarms: [], cameras: [], views: [] };
  }
}

// Never disabled, and at the touch itself: a finger that slides in a bouncing cab makes no click.
for (const button of [$("stop"), $("big-stop")]) {
  button.onpointerdown = () => stop.press();
  button.onclick = (event) => {
    const isByKeyboard = event.detail === 0;
    if (isByKeyboard) stop.press();
  };
}
stop.addEventListener("change", showStop);
stop.addEventListener("confirmed", () => toast("Stopped. To go on, turn the arm switch off and on.", "good"));
showStop();
$("stop-give-up").onclick = () => stop.giveUp();
$("alarms-seen").onclick = dismissEndedAlarms;

poll(220, async () => {
  const news = await fetchNews(!$("watch").hidden);
  const [words, look] = headline(news);
  $("status").textContent = words;
  $("status").closest("header").className = look;
  if (news.loop !== "unknown") noteAlarms(news.alarms); // without news, nobody knows that one has ended
  showAlarms();
  showWatch(news);
});
poll(NAME_RELOAD_MS, async () => {
  const { name } = await get("name");
  $("robot-name").textContent = name;
  document.title = name;
});
