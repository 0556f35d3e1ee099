// The brushes: one for each class that the robot knows, and the eraser.

import { $, make, press } from "./screen.js";

const OTHER = 0;
const FRUIT = 1;
const ERASER = { id: 255, name: "eraser", colour: "#555" };
let brushes = [ERASER];
let chosen = FRUIT;

export const chosenBrush = () => chosen;
export const brushColour = (id) => (brushes.find((brush) => brush.id === id) ?? ERASER).colour;

function choose(id) {
  chosen = id;
  for (const button of $("brushes").children) press(button, Number(button.value) === id);
}

function buttonOf({ id, name, colour }) {
  const button = make("button", { value: id, onclick: () => choose(id) }, name[0].toUpperCase() + name.slice(1));
  button.style.setProperty("--colour", colour);
  return button;
}

export function offerBrushes(classes) {
  brushes = [...classes.filter(({ id }) => id !== OTHER), classes[OTHER], ERASER];
  $("brushes").replaceChildren(...brushes.map(buttonOf));
  choose(chosen);
}
