// What is being sprayed, and where, for the spray record.

import { change, get, poll } from "./robot.js";
import { $, tell } from "./screen.js";

const RELOAD_MS = 5000;
const OLD_S = 12 * 3600; // a job from another day would put the wrong product in today's record
const form = $("job-form");
let isBeingTyped = false;
let loads = 0;

function ageInWords(ageS) {
  const hours = Math.round(ageS / 3600);
  return hours < 48 ? `${hours} hours` : `${Math.round(hours / 24)} days`;
}

function show({ job, age_s: ageS }) {
  const isOld = ageS > OLD_S;
  const parts = [job.block, job.product, job.rate].filter(Boolean).join(", ");
  const warning = isOld ? `Entered ${ageInWords(ageS)} ago. Still right? ` : "";
  $("job-summary").textContent = parts ? warning + parts : "Enter block, product and rate";
  $("job-summary").className = isOld ? "note" : "";
  if (!isBeingTyped) for (const [name, text] of Object.entries(job)) form.elements[name].value = text;
}

export async function showJob() {
  const load = ++loads;
  try {
    const answer = await get("job");
    if (load === loads) show(answer);
  } catch (error) {
    if (!error.isSilence) $("job-summary").textContent = error.message; // the status line tells of silence
  }
}

form.oninput = () => {
  isBeingTyped = true;
  tell($("job-outcome"));
};
form.onsubmit = async (event) => {
  event.preventDefault();
  const job = Object.fromEntries(new FormData(form));
  form.inert = true;
  tell($("job-outcome"), "Working…", "note");
  try {
    await change("job", job);
    isBeingTyped = false;
    tell($("job-outcome"), "Saved. The record has it from now on.", "good");
  } catch (error) {
    tell($("job-outcome"), error.ofChange, "bad");
  }
  form.inert = false;
  await showJob();
};
poll(RELOAD_MS, async () => $("watch").hidden || showJob());
