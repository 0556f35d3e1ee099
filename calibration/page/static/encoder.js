// The encoder step's count, and the buttons that go with it.

import { get } from "./robot.js";
import { $, tell } from "./screen.js";

let counting = false;
let requests = 0;

export const isCounting = () => counting;

export async function showTicks() {
  const request = ++requests;
  const answer = await get("ticks").catch((error) => ({ problem: error.message }));
  if (request !== requests) return;
  tell($("ticks-problem"), answer.problem, "bad");
  $("ticks").classList.toggle("stale", Boolean(answer.problem));
  if (answer.problem) return;
  const hasCount = answer.ticks !== null;
  counting = answer.is_counting;
  $("ticks").textContent = hasCount ? `${answer.ticks} ticks` : "–";
  $("encoder-start").disabled = hasCount;
  $("encoder-end").hidden = !hasCount;
}
