// The encoder step's count, and the buttons that go with it.

import { change, get } from "./robot.js";
import { $, tell } from "./screen.js";

let isOwnCount = false; // another phone's count is not ours to stop
let requests = 0;

export function noteRequest(action) {
  isOwnCount = action === "encoder-start";
}

// A loop must not stay paused for a count that is out of sight. If this fails, the header still says "Paused".
export function stopOwnCount() {
  if (isOwnCount) change("encoder-cancel").catch(() => {});
  isOwnCount = false;
}

export async function showTicks() {
  const request = ++requests;
  const answer = await get("ticks").catch((error) => ({ problem: error.message }));
  if (request !== requests) return;
  tell($("ticks-problem"), answer.problem, "bad");
  $("ticks").classList.toggle("stale", Boolean(answer.problem));
  if (answer.problem) return;
  const hasCount = answer.ticks !== null;
  $("ticks").textContent = hasCount ? `${answer.ticks} ticks` : "–";
  $("encoder-start").disabled = hasCount;
  $("encoder-end").hidden = !hasCount;
}
