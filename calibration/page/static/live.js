// The live picture of the Set up tab, and what the robot measures in it.

import { showRuler } from "./bands.js";
import { get } from "./robot.js";
import { $, sentence } from "./screen.js";

const PATIENCE_MS = 30_000; // a network camera may be slow to open
let sharpest = 0;

export function forgetSharpest() {
  sharpest = 0;
}

export function forgetLive() {
  forgetSharpest();
  $("live-picture").removeAttribute("src");
  Object.assign($("live-problem"), { hidden: false, textContent: "Opening the camera…" });
}

function showFocus({ sharpness, burnt_out: burntOut }) {
  sharpest = Math.max(sharpest, sharpness);
  $("sharpness").value = sharpness;
  $("focus-reading").textContent = `Sharpness ${sharpness}, best ${sharpest}. Burnt out ${Math.round(burntOut * 100)}%`;
}

export async function showLive(cameras, step) {
  const camera = cameras.chosen;
  const answer = await get("live", { camera, step }, PATIENCE_MS).catch((error) => ({ problem: error.message }));
  if (camera !== cameras.chosen) return;
  $("live-problem").hidden = !answer.problem;
  if (answer.problem) $("live-problem").textContent = sentence(answer.problem);
  if (answer.picture) $("live-picture").src = answer.picture;
  if (answer.focus) showFocus(answer.focus);
  if (answer.ruler) showRuler(answer.ruler);
}
