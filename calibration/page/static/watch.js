// The Watch tab: a card for each camera, and the machine's figures.

import { $, capitalised, drawn, make, sentence, tell } from "./screen.js";

const LEAST_SHOWN_M = 0.05;
const ORDINARY_FAULTS = ["shut", "keeping clear"];
const wholeMetres = (metres) => `${Math.round(metres)} m`;
const fineMetres = (metres) => `${metres.toFixed(1)} m`;
const degrees = (angle) => `${angle.toFixed(1)}°`;

const FIGURES = [
  { name: "Spray saved", key: "share_saved", inWords: (share) => `${Math.round(share * 100)}%` },
  { name: "Missed", key: "missed_m", inWords: fineMetres, shouldBeZero: true },
  { name: "In doubt", key: "doubtful_m", inWords: fineMetres, shouldBeZero: true },
  { name: "Speed", key: "speed_m_s", inWords: (speed) => `${(speed * 3.6).toFixed(1)} km/h` },
  { key: "fruit_counted" },
  { name: "Driven", key: "travelled_m", inWords: wholeMetres },
  { name: "Sprayed", key: "sprayed_m", inWords: wholeMetres },
  { name: "Litres", key: "litres", inWords: (litres) => litres.toFixed(1) },
  { name: "Kept clear", key: "kept_clear_m", inWords: fineMetres },
];

let lastFresh = null; // as { news, at }

const isFresh = (news) => news.loop === "running" && !news.is_controller_lost;

function showFaults(list, faults, news) {
  const isAlarm = (fault) => news.alarms.some((alarm) => alarm.words === fault);
  const item = (fault) => {
    const kind = news.fault_kinds?.[news.faults.indexOf(fault)];
    const isOrdinary = ORDINARY_FAULTS.includes(kind) || news.loop === "none";
    const [cause] = fault.split("; ");
    const words = isAlarm(fault) ? cause : fault; // an alarm's remedy is at the top of the screen
    return make("li", { className: isOrdinary ? "note" : "bad" }, sentence(words));
  };
  list.replaceChildren(...faults.map(item));
}

function legendItem({ name, colour }) {
  const item = make("li", {}, name);
  item.style.setProperty("--colour", colour);
  return item;
}

function showView(card, view) {
  const picture = card.querySelector("img");
  const boxes = card.querySelector(".boxes");
  picture.hidden = !view;
  card.querySelector(".no-view").hidden = Boolean(view);
  boxes.replaceChildren();
  if (!view) return;
  picture.src = view.picture;
  card.querySelector(".legend").replaceChildren(...view.legend.map(legendItem));
  boxes.setAttribute("viewBox", `0 0 ${view.size.join(" ")}`);
  for (const [x, y, right, bottom] of view.boxes) {
    boxes.append(drawn("rect", { x, y, width: right - x, height: bottom - y }));
  }
}

function mountingInWords({ mounting }, news) {
  if (!mounting) return news.odometer_m === null ? "" : "Its mounting is learnt as you drive.";
  const angles = `yaw ${degrees(mounting.yaw_deg)}, roll ${degrees(mounting.roll_deg)}`;
  return `Row at ${mounting.distance_m.toFixed(2)} m, ${angles}, bumps ${degrees(mounting.bumps_deg)}`;
}

function showCamera(card, camera, view, news) {
  const nozzle = (output) => {
    if (!isFresh(news)) return make("li", {}, `${output} ?`);
    const state = news.spraying[output - 1] ? "open" : "shut";
    return make("li", { className: state }, `${output} ${state}`);
  };
  card.querySelector("h2").textContent = camera.name;
  showView(card, view);
  card.querySelector(".nozzles").replaceChildren(...camera.nozzles.map(nozzle));
  showFaults(card.querySelector(".faults"), camera.faults, news);
  card.querySelector(".mounting").textContent = mountingInWords(camera, news);
}

// The cards are kept from one picture to the next, or they would flicker.
function showCameras(news) {
  const cards = $("camera-cards");
  if (cards.children.length !== news.cameras.length) {
    const template = $("camera-card").content.firstElementChild;
    cards.replaceChildren(...news.cameras.map(() => template.cloneNode(true)));
  }
  for (const [index, camera] of news.cameras.entries()) {
    showCamera(cards.children[index], camera, news.views[index], news);
  }
}

function tile(name, words, className = "") {
  return make("div", { className }, make("dt", {}, name), make("dd", {}, words));
}

// Each fruit class is counted apart.
function fruitTiles(news) {
  const counts = Object.entries(news.fruit_by_class ?? {});
  if (!counts.length) return [tile("Fruit", String(news.fruit_counted))];
  return counts.map(([name, count]) => tile(capitalised(name), String(count)));
}

function showFigures(news) {
  const tilesOf = ({ name, key, inWords, shouldBeZero }) => {
    if (key === "fruit_counted") return fruitTiles(news);
    return tile(name, inWords(news[key]), shouldBeZero && news[key] >= LEAST_SHOWN_M ? "worrying" : "");
  };
  const known = FIGURES.filter(({ key }) => news[key] != null);
  $("figures").replaceChildren(...known.flatMap(tilesOf));
}

function showReasons(nozzles) {
  const line = ({ nozzle, metres }) => {
    const reasons = Object.entries(metres).filter(([, length]) => length >= LEAST_SHOWN_M);
    const words = reasons.map(([reason, length]) => `${reason} ${fineMetres(length)}`).join(", ");
    return make("li", {}, make("b", {}, `Nozzle ${nozzle}: `), words || "nothing yet");
  };
  $("reasons").hidden = !nozzles.length;
  $("reason-list").replaceChildren(...nozzles.map(line));
}

// The cards stay where they are, without what only a live robot can tell.
function showCamerasWithoutNews() {
  for (const card of $("camera-cards").children) {
    showView(card, null);
    for (const nozzle of card.querySelector(".nozzles").children) {
      Object.assign(nozzle, { className: "", textContent: `${parseInt(nozzle.textContent)} ?` });
    }
  }
}

// While a link is down, the figures stay as they last were, and say how old they are.
export function showWatch(news) {
  if (isFresh(news) || news.loop === "none") lastFresh = { news, at: Date.now() };
  if ($("watch").hidden) return;
  const isStale = lastFresh?.news.loop === "running" && lastFresh.news !== news;
  const shown = isStale ? lastFresh.news : news;
  const cameraFaults = news.cameras.flatMap((camera) => camera.faults);
  const machineFaults = news.faults.filter((fault) => !cameraFaults.includes(fault));
  showFaults($("faults"), machineFaults, news);
  if (news.loop === "unknown") showCamerasWithoutNews();
  else showCameras(news);
  showFigures(shown);
  showReasons(shown.nozzles ?? []);
  $("figures").classList.toggle("stale", isStale);
  const ageS = isStale && Math.round((Date.now() - lastFresh.at) / 1000);
  tell($("figures-age"), isStale && `Not live: these figures are ${ageS} s old`, "note");
}
