// Strokes, guesses and undos go to the robot in order. The phone keeps each until the robot has it.
// Each has a key of its own in the phone's storage, so that two tabs cannot overwrite each other's.
// Any tab sends the oldest, and the robot knows one that comes twice by its id.

import { RETRY_MS, pause, post } from "./robot.js";
import { forget, keep, keysStartingWith, newId, recall } from "./storage.js";

const MOST_WAITING = 1000;
const UNDO_STEPS = 200;
const WAITING = "waiting ";

// It fires "change" when an edit comes or goes, and "refusal" for one that the robot will never take.
class Outbox extends EventTarget {
  problem = null; // why the oldest has not been taken, once a try has failed
  #isSending = false;

  // Each as { path, fields }, the oldest first.
  get waiting() {
    return keysStartingWith(WAITING).map((key) => recall(key)).filter(Boolean);
  }

  get count() {
    return keysStartingWith(WAITING).length;
  }

  // A "stroke" or a "guess". Returns its id.
  add(path, fields) {
    const id = newId();
    this.#queue(id, path, { ...fields, id });
    keep("own edits", [...recall("own edits", []), { photo: fields.photo, id }].slice(-UNDO_STEPS));
    this.send();
    return id;
  }

  canUndo(photo) {
    return recall("own edits", []).some((edit) => edit.photo === photo);
  }

  // Takes back this phone's last edit of that photo, and returns its id.
  undo(photo) {
    const own = recall("own edits", []);
    const last = own.findLast((edit) => edit.photo === photo);
    if (!last) return null;
    this.#queue(newId(), "undo", { photo, edit: last.id });
    keep("own edits", own.filter((edit) => edit !== last));
    this.send();
    return last.id;
  }

  async send() {
    this.dispatchEvent(new Event("change"));
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.count) await this.#tryOldest();
    this.#isSending = false;
  }

  async emptied() {
    this.send();
    while (this.count) await pause(100);
  }

  #queue(id, path, fields) {
    if (this.count >= MOST_WAITING) throw new Error("this phone can keep no more strokes; check the Wi-Fi");
    keep(WAITING + id, { path, fields });
  }

  async #tryOldest() {
    const [key] = keysStartingWith(WAITING);
    const edit = recall(key);
    let failure = null;
    if (edit) await post(edit.path, edit.fields).catch((error) => (failure = error));
    const mustWait = failure && !failure.isFinal;
    if (!mustWait) forget(key);
    if (failure?.isFinal) this.dispatchEvent(new CustomEvent("refusal", { detail: failure.message }));
    this.problem = mustWait ? failure.message : null;
    this.dispatchEvent(new Event("change"));
    if (mustWait) await pause(RETRY_MS);
  }
}

export const outbox = new Outbox();

// Release 0.1.0 kept its waiting strokes in one list.
for (const stroke of JSON.parse(localStorage.getItem("strokes")) ?? []) outbox.add("stroke", stroke);
localStorage.removeItem("strokes");
outbox.send();
