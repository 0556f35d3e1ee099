// The brushes: one for each class that the robot knows, and the eraser.

import { change } from "./robot.js";
import { $, capitalised, make, press, toast } from "./screen.js";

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
  const button = make("button", { value: id, onclick: () => choose(id) }, capitalised(name));
  button.style.setProperty("--colour", colour);
  return button;
}

export function offerBrushes(classes) {
  brushes = [...classes.filter(({ id }) => id !== OTHER), classes[OTHER], ERASER];
  $("brushes").replaceChildren(...brushes.map(buttonOf));
  choose(chosen);
  $("brushes").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// `onAdded` must offer the brushes again.
export function allowNewBrushes(onAdded) {
  const form = $("new-brush");
  $("add-brush").onclick = () => (form.hidden = false);
  form.onreset = () => (form.hidden = true);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form));
    form.inert = true;
    try {
      const { brush } = await change("brush", fields);
      chosen = brush ?? chosen;
      await onAdded();
      form.reset();
    } catch (error) {
      toast(error.ofChange);
    }
    form.inert = false;
  };
}
