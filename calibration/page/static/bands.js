// The nozzle bands: boxes to drag over the live picture, and their heights to type.

import { $, keepTouches, make } from "./screen.js";

const LEAST_BAND_M = 0.05;
const centimetres = (metres) => Math.round(metres * 100) / 100;
let seen = [0, 1]; // the heights at the picture's bottom and top
export let bands = [];

function spread(count, bottom, top) {
  const edge = (index) => centimetres(bottom + ((top - bottom) * index) / count);
  bands = Array.from({ length: count }, (_, index) => [edge(index), edge(index + 1)]);
}

function place() {
  const share = (metres) => `${(100 * metres) / (seen[1] - seen[0])}%`;
  for (const [index, [bottom, top]] of bands.entries()) {
    Object.assign($("band-boxes").children[index].style, { top: share(seen[1] - top), height: share(top - bottom) });
    for (const [end, input] of [...$("band-rows").children[index].querySelectorAll("input")].entries()) {
      if (input !== document.activeElement) input.value = bands[index][end];
    }
  }
}

function grip(band, end, number) {
  const button = make("button", { className: `grip ${end ? "top" : "bottom"}`, tabIndex: -1 }, `${number}${"▼▲"[end]}`);
  keepTouches(button);
  button.onpointerdown = (event) => button.setPointerCapture(event.pointerId);
  button.onpointermove = (event) => {
    if (!button.hasPointerCapture(event.pointerId)) return;
    const { top, height } = $("band-boxes").getBoundingClientRect();
    const metres = seen[1] - ((event.clientY - top) / height) * (seen[1] - seen[0]);
    const [least, most] = end ? [band[0] + LEAST_BAND_M, seen[1]] : [Math.max(seen[0], 0), band[1] - LEAST_BAND_M];
    band[end] = centimetres(Math.min(Math.max(metres, least), most));
    place();
  };
  return button;
}

function field(band, end, number) {
  const input = make("input", { type: "number", step: "any", required: true });
  input.setAttribute("aria-label", `Nozzle ${number} ${end ? "top" : "bottom"}`);
  input.oninput = () => ((band[end] = Number(input.value)), place());
  return input;
}

function build() {
  $("nozzle-count").value = bands.length;
  const box = (band, index) => make("div", { className: "band" }, `${index + 1}`, ...[0, 1].map((end) => grip(band, end, index + 1)));
  const row = (band, index) => make("div", {}, make("span", {}, `Nozzle ${index + 1}`), field(band, 0, index + 1), "to", field(band, 1, index + 1), "m");
  $("band-boxes").replaceChildren(...bands.map(box));
  $("band-rows").replaceChildren(...bands.map(row));
  place();
}

export function showBands(rig) {
  seen = rig.seen_m;
  bands = rig.nozzle.map((nozzle) => [nozzle.bottom_m, nozzle.top_m]);
  const inset = (seen[1] - seen[0]) / 8;
  if (!bands.length) spread(3, Math.max(seen[0], 0) + inset, seen[1] - inset);
  build();
}

$("nozzle-count").onchange = ({ target }) => {
  spread(Number(target.value), Math.min(...bands.flat()), Math.max(...bands.flat()));
  build();
};
