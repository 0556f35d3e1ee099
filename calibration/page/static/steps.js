// What is known of the set-up steps. A tick is the robot's word, and never the page's own memory of a save.

import { change, forCamera, get } from "./robot.js";

export class Steps {
  rig = null; // as the robot last gave it, with one camera's settings
  #loads = 0;
  #outcomes = new Map(); // by step and camera, as { look, words }
  #typed = new Map(); // by step: the names of the fields that have been changed since it was saved

  // `sharedSteps` are those that are not for one camera.
  constructor(sharedSteps) {
    this.sharedSteps = sharedSteps;
  }

  get isWorking() {
    return [...this.#outcomes.values()].some(({ look }) => look === "working");
  }

  // False if it overlaps a later load or a save, for then its answer may be out of date.
  async load(camera) {
    const load = ++this.#loads;
    const rig = await get("rig", { camera });
    if (load !== this.#loads || this.isWorking) return false;
    this.rig = rig;
    return true;
  }

  outcome(step, camera) {
    return this.#outcomes.get(this.#key(step, camera));
  }

  // "working", "failed", "done", or "" for a step that is still to be saved.
  look(step, camera) {
    const { look } = this.outcome(step, camera) ?? {};
    if (look === "working" || look === "failed") return look;
    const isDone = this.rig?.camera.name === camera && this.rig.done.includes(step);
    return isDone && !this.typedIn(step).size ? "done" : "";
  }

  typedIn(step) {
    return this.#typed.get(step) ?? new Set();
  }

  // What was saved before is then no longer what the form shows.
  noteTyping(step, camera, name) {
    this.#typed.set(step, this.typedIn(step).add(name));
    if (this.outcome(step, camera)?.look === "saved") this.clearOutcome(step, camera);
  }

  forgetTyping(step) {
    this.#typed.delete(step);
  }

  clearOutcome(step, camera) {
    this.#outcomes.delete(this.#key(step, camera));
  }

  fail(step, camera, words) {
    this.#outcomes.set(this.#key(step, camera), { look: "failed", words });
  }

  // The robot's answer, or null if the step failed. `isRewired` asks the user about a refusal.
  async send(step, camera, path, fields, isRewired = () => false) {
    this.#outcomes.set(this.#key(step, camera), { look: "working", words: "Working…" });
    try {
      const answer = await change(forCamera(path, camera), fields);
      const words = [answer.words, answer.warning].filter(Boolean).join(" ");
      this.clearOutcome(step, camera);
      this.#outcomes.set(this.#key(step, answer.camera ?? camera), { look: answer.warning ? "warned" : "saved", words });
      this.forgetTyping(step);
      return answer;
    } catch (error) {
      if (error.needsRewiring && isRewired(error.message)) {
        return await this.send(step, camera, path, { ...fields, rewired: true });
      }
      this.fail(step, camera, error.ofChange);
      return null;
    } finally {
      this.#loads += 1;
      if (this.rig) this.rig.done = []; // any tick may have gone with this change, until the robot says otherwise
    }
  }

  #key(step, camera) {
    return this.sharedSteps.includes(step) ? step : `${step} ${camera}`;
  }
}
