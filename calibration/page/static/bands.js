// The nozzle bands: shapes to drag over the live picture, and their heights to type.
// The robot's ruler says where each centimetre of height crosses the picture, so there is no geometry here.

import { numberIn, valueOf } from "./numbers.js";
import { $, drawn, keepTouches, make, tell } from "./screen.js";

const LEAST_BAND_M = 0.05;
const FIRST_COUNT = 3;
const GRIP_INSETS = [0.08, 0.23]; // shares of the picture's width, by turns, so that neighbours' grips lie apart
const GRIP_CLEARANCE = 0.05; // from the picture's top and bottom, so that a band out of sight can be dragged back

let ruler = []; // from the lowest up, each as { metres, left, right }
let bands = []; // each as { bottom, top }
let outputs = []; // of the nozzles that the camera has
let firstFreeOutput = 1;
let isSuggestion = false; // nobody has set these bands yet

const toCentimetre = (metres) => Math.round(metres * 100) / 100;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const outputOf = (index) => outputs[index] ?? firstFreeOutput + index - outputs.length;
const shareDown = (mark, across) => mark.left + across * (mark.right - mark.left);

// As typed. Throws at a mistake.
export function bandsInMetres() {
  return bands.map(({ fields }, index) => {
    const [bottom, top] = [valueOf(fields.bottom), valueOf(fields.top)];
    if (top <= bottom) throw new Error(`Nozzle ${outputOf(index)}: its top must be above its bottom`);
    return [bottom, top];
  });
}

// Each as { bottom, top, words }: heights between the bands that no nozzle wets, or that two do.
function gapsAndOverlaps() {
  const upward = bands.map((band, index) => ({ ...band, output: outputOf(index) }));
  upward.sort((one, other) => one.bottom - other.bottom);
  const found = [];
  let highest = upward[0];
  for (const band of upward.slice(1)) {
    const pair = `nozzles ${highest.output} and ${band.output}`;
    if (toCentimetre(band.bottom - highest.top) > 0) {
      found.push({ bottom: highest.top, top: band.bottom, words: `A gap between ${pair} stays dry` });
    } else if (toCentimetre(highest.top - band.bottom) > 0) {
      const top = Math.min(highest.top, band.top);
      found.push({ bottom: band.bottom, top, words: `An overlap of ${pair} gets a double dose` });
    }
    if (band.top > highest.top) highest = band;
  }
  return found;
}

function nearestMark(distanceOf) {
  return ruler.reduce((best, mark) => (distanceOf(mark) < distanceOf(best) ? mark : best));
}

const markAtHeight = (metres) => nearestMark((mark) => Math.abs(mark.metres - metres));
const markAtPoint = (across, down) => nearestMark((mark) => Math.abs(shareDown(mark, across) - down));

function gripAcross(index, end) {
  const inset = GRIP_INSETS[index % 2];
  return end === "top" ? 1 - inset : inset;
}

function moveTo(element, across, down) {
  element.style.left = `${100 * across}%`;
  element.style.top = `${100 * clamp(down, GRIP_CLEARANCE, 1 - GRIP_CLEARANCE)}%`;
}

function cornersOf(heights) {
  const [bottom, top] = [markAtHeight(heights.bottom), markAtHeight(heights.top)];
  return `0,${top.left} 1,${top.right} 1,${bottom.right} 0,${bottom.left}`;
}

function placeBand(band, index) {
  const marks = { bottom: markAtHeight(band.bottom), top: markAtHeight(band.top) };
  band.shape.setAttribute("points", cornersOf(band));
  moveTo(band.label, 0.5, (shareDown(marks.top, 0.5) + shareDown(marks.bottom, 0.5)) / 2);
  for (const end of ["bottom", "top"]) {
    const across = gripAcross(index, end);
    moveTo(band.grips[end], across, shareDown(marks[end], across));
  }
}

function place() {
  bands.forEach(placeBand);
  const isInSight = (band) => band.bottom >= ruler[0].metres && band.top <= ruler.at(-1).metres;
  $("bands-unseen").hidden = bands.every(isInSight);
  $("bands-spread").hidden = bands.every(isInSight);

  const misfits = gapsAndOverlaps();
  const lines = misfits.map(({ bottom, top, words }) => `${words}, from ${bottom.toFixed(2)} to ${top.toFixed(2)} m.`);
  tell($("bands-misfit"), lines.join(" "), "note");
  $("band-misfits").replaceChildren(...misfits.map((misfit) => drawn("polygon", { points: cornersOf(misfit) })));
}

// The form cannot tell by itself when a drag or a button has changed its bands.
const noteChange = () => $("band-rows").dispatchEvent(new Event("input", { bubbles: true }));

function setEnd(band, end, metres) {
  band[end] = metres;
  isSuggestion = false;
  place();
}

function makeGrip(band, index, end) {
  const label = `${outputOf(index)}${end === "top" ? "▲" : "▼"}`;
  const grip = make("button", { className: `grip ${end}`, tabIndex: -1 }, label);
  keepTouches(grip);
  grip.onpointerdown = (event) => grip.setPointerCapture(event.pointerId);
  grip.onpointermove = (event) => {
    if (!grip.hasPointerCapture(event.pointerId)) return;
    const picture = $("band-grips").getBoundingClientRect();
    const down = (event.clientY - picture.top) / picture.height;
    const { metres } = markAtPoint(gripAcross(index, end), down);
    const allowed = end === "top" ? Math.max(metres, band.bottom + LEAST_BAND_M) : Math.min(metres, band.top - LEAST_BAND_M);
    setEnd(band, end, toCentimetre(allowed));
    band.fields[end].value = band[end];
    noteChange();
  };
  return grip;
}

function makeField(band, index, end) {
  const field = $("band-field").content.querySelector("input").cloneNode();
  field.value = band[end];
  field.dataset.label = `Nozzle ${outputOf(index)} ${end}`;
  field.setAttribute("aria-label", field.dataset.label);
  field.oninput = () => {
    const metres = numberIn(field.value);
    if (!Number.isNaN(metres)) setEnd(band, end, metres);
  };
  return field;
}

function build() {
  $("nozzle-count").value = bands.length;
  for (const id of ["band-shapes", "band-grips", "band-rows"]) $(id).replaceChildren();
  for (const [index, band] of bands.entries()) {
    band.shape = drawn("polygon", {});
    band.label = make("span", {}, `${outputOf(index)}`);
    band.grips = { bottom: makeGrip(band, index, "bottom"), top: makeGrip(band, index, "top") };
    band.fields = { bottom: makeField(band, index, "bottom"), top: makeField(band, index, "top") };
    const name = make("span", {}, `Nozzle ${outputOf(index)}`);
    $("band-shapes").append(band.shape);
    $("band-grips").append(band.label, band.grips.bottom, band.grips.top);
    $("band-rows").append(make("div", {}, name, band.fields.bottom, "to", band.fields.top, "m"));
  }
  place();
}

function spread(count, bottom, top) {
  const edge = (index) => toCentimetre(bottom + ((top - bottom) * index) / count);
  bands = Array.from({ length: count }, (_, index) => ({ bottom: edge(index), top: edge(index + 1) }));
  build();
}

function spreadOverPicture(count) {
  spread(count, markAtPoint(0.5, 7 / 8).metres, markAtPoint(0.5, 1 / 8).metres);
}

const marksOf = (rows) => rows.map(([metres, left, right]) => ({ metres, left, right }));

// A live picture may have another shape than the rig file expects.
export function showRuler(rows) {
  const marks = marksOf(rows);
  if (JSON.stringify(marks) === JSON.stringify(ruler)) return;
  ruler = marks;
  if (isSuggestion) spreadOverPicture(bands.length);
  else place();
}

export function showBands(rig) {
  ruler = marksOf(rig.ruler);
  outputs = rig.nozzles.map((nozzle) => nozzle.output);
  firstFreeOutput = rig.first_free_output;
  bands = rig.nozzles.map((nozzle) => ({ bottom: nozzle.bottom_m, top: nozzle.top_m }));
  isSuggestion = !bands.length;
  if (isSuggestion) spreadOverPicture(FIRST_COUNT);
  else build();
}

$("nozzle-count").onchange = ({ target }) => {
  const heights = bands.flatMap(({ bottom, top }) => [bottom, top]);
  spread(Number(target.value), Math.min(...heights), Math.max(...heights));
};
$("bands-spread").onclick = () => {
  spreadOverPicture(bands.length);
  noteChange();
};
