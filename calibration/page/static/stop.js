// STOP is sent again and again, through reloads too, until the controller itself has said that its valves are shut.

import { pause, post } from "./robot.js";
import { forget, keep, recall } from "./storage.js";

const PATIENCE_MS = 2500;
const RESEND_MS = 500;

// It fires "change" after each try, and "confirmed" on the controller's word.
class Stop extends EventTarget {
  problem = null; // why the last try brought no confirmation
  hasReachedRobot = false;
  #press = null; // stands for the last press, until it is confirmed

  get isPending() {
    return this.#press !== null;
  }

  press() {
    this.#press = Symbol("press");
    this.#sendUntilConfirmed(this.#press);
    keep("stop", true);
  }

  // For a robot that has heard it, but has no controller to answer.
  giveUp() {
    this.#end();
    this.dispatchEvent(new Event("change"));
  }

  #end() {
    this.#press = null;
    this.problem = null;
    this.hasReachedRobot = false;
    forget("stop");
  }

  async #sendUntilConfirmed(press) {
    this.dispatchEvent(new Event("change"));
    while (this.#press === press) {
      const answer = await post("stop", {}, PATIENCE_MS).catch((error) => ({ error }));
      if (this.#press !== press) return; // an answer from before a later press says nothing of that one
      if (answer.confirmed) {
        this.#end();
        this.dispatchEvent(new Event("confirmed"));
      } else {
        this.problem = answer.error?.message ?? "the loop is stopped, but the controller does not answer";
        this.hasReachedRobot = !answer.error?.isSilence;
      }
      this.dispatchEvent(new Event("change"));
      await pause(RESEND_MS);
    }
  }
}

export const stop = new Stop();
if (recall("stop")) stop.press();
