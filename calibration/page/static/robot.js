// Talking to the robot.

import { newId } from "./storage.js";

const token = new URLSearchParams(location.search).get("token");
const PATIENCE_MS = 12_000;
const UPLOAD_PATIENCE_MS = 150_000;
const LONGEST_CHANGE_MS = 180_000;
const MOST_SILENT_TRIES = 4;
const NO_ANSWER = 0;
export const RETRY_MS = 1000;

export class RobotError extends Error {
  constructor(status, answer) {
    super(answer.error);
    this.isSilence = status === NO_ANSWER;
    this.isBusy = status === 503;
    this.isShutOut = status === 403;
    this.isFinal = status >= 400 && status < 500 && !this.isShutOut; // to ask again would not help
    this.needsRewiring = Boolean(answer.needs_rewiring);
  }

  // Only a refusal proves that a change was not made.
  get ofChange() {
    return this.isFinal ? this.message : `This may not have been saved: ${this.message}`;
  }
}

export const address = (path, query = {}) => `api/${path}?${new URLSearchParams({ ...query, token })}`;
export const forCamera = (path, camera) => `${path}?${new URLSearchParams({ camera })}`;
export const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));

async function exchange(path, options, patienceMs) {
  const headers = { ...options.headers, "X-Token": token };
  let response;
  let answer;
  try {
    response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(patienceMs) });
    answer = await response.json();
  } catch {
    throw new RobotError(NO_ANSWER, { error: "the robot does not answer; check the Wi-Fi" });
  }
  if (!response.ok) throw new RobotError(response.status, answer);
  return answer;
}

export const get = (path, query = {}, patienceMs = PATIENCE_MS) =>
  exchange(`${path}?${new URLSearchParams(query)}`, {}, patienceMs);

// One try of a request that does no harm twice. All others go by `change`.
export const post = (path, fields = {}, patienceMs = PATIENCE_MS) =>
  exchange(path, { method: "POST", body: JSON.stringify(fields) }, patienceMs);

async function sendChange(path, fields) {
  const isUpload = fields instanceof FormData;
  const body = isUpload ? fields : JSON.stringify(fields);
  const options = { method: "POST", body, headers: { "X-Change": newId() } };
  const deadline = Date.now() + LONGEST_CHANGE_MS;
  let silentTries = 0;
  for (;;) {
    try {
      return await exchange(path, options, isUpload ? UPLOAD_PATIENCE_MS : PATIENCE_MS);
    } catch (error) {
      silentTries = error.isSilence ? silentTries + 1 : 0;
      const hasPatience = silentTries < MOST_SILENT_TRIES && Date.now() < deadline;
      if (!(error.isSilence || error.isBusy) || !hasPatience) throw error;
    }
    await pause(RETRY_MS);
  }
}

// Every try has the same id, so the robot makes the change once. Changes go one at a time, in their order.
let lastChange = Promise.resolve();
export function change(path, fields = {}) {
  const sent = lastChange.then(() => sendChange(path, fields));
  lastChange = sent.catch(() => {});
  return sent;
}

// One request at a time, and none while the page is out of sight.
export async function poll(periodMs, task) {
  for (;;) {
    const rest = pause(periodMs);
    if (!document.hidden) await task().catch(console.error);
    await rest;
  }
}
