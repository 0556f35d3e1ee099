// Strokes go to the robot in order. The phone keeps each until the robot has it, through bad Wi-Fi and reloads.

import { Unreachable, pause, post } from "./robot.js";
import { toast } from "./screen.js";

const MOST_WAITING = 200;
const PATIENCE_MS = 30_000;

export class Outbox {
  waiting = JSON.parse(localStorage.strokes ?? "[]");
  #sending = null;

  // `onDone` gets each stroke, with the robot's answer if it took it.
  constructor(onDone) {
    this.onDone = onDone;
  }

  add(stroke) {
    if (this.waiting.length >= MOST_WAITING) {
      toast("too many strokes are waiting for the robot; check the Wi-Fi");
      return this.onDone(stroke);
    }
    this.waiting.push(stroke);
    this.#keep();
    this.sent();
  }

  sent() {
    return (this.#sending ??= this.#send().finally(() => (this.#sending = null)));
  }

  #keep() {
    localStorage.strokes = JSON.stringify(this.waiting);
  }

  async #send() {
    while (this.waiting.length) {
      let answer;
      try {
        answer = await post("stroke", this.waiting[0], PATIENCE_MS);
      } catch (error) {
        if (error instanceof Unreachable) {
          await pause(1000);
          continue;
        }
        toast(error.message);
      }
      const stroke = this.waiting.shift();
      this.#keep();
      this.onDone(stroke, answer);
    }
  }
}
