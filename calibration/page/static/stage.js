// The photo under the fingers: one finger paints, and two zoom and move it.

import { $, keepTouches } from "./screen.js";

const MOST_ZOOM = 12;
const MOST_POINTS = 4000;
const PINCH_SLIP_PX = 10; // the first finger of two may slide this far before the second lands

export class Stage {
  #fingers = new Map();
  #stroke = null; // as { start, points, reachPx }
  #aspect = 1;
  #box = { x: 0, y: 0, width: 1 };

  // `painter` begins, extends and ends strokes. Their points are in shares of the photo.
  constructor(painter) {
    this.painter = painter;
    const stage = $("stage");
    keepTouches(stage);
    stage.onpointerdown = (event) => this.#down(event);
    stage.onpointermove = (event) => this.#move(event);
    stage.onpointerup = stage.onpointercancel = (event) => this.#up(event);
    stage.onwheel = (event) => this.#zoomAt(this.#place(event), Math.exp(-event.deltaY / 400));
    new ResizeObserver(() => this.#settle()).observe(stage);
  }

  get widthPx() {
    return this.#box.width;
  }

  reset(aspect) {
    this.#aspect = aspect;
    this.#box.width = 0;
    this.#settle();
  }

  zoom(factor) {
    this.#zoomAt([$("stage").clientWidth / 2, $("stage").clientHeight / 2], factor);
  }

  #place(event) {
    const { left, top } = $("stage").getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #share([x, y]) {
    const box = this.#box;
    const shares = [(x - box.x) / box.width, ((y - box.y) / box.width) * this.#aspect];
    return shares.map((share) => Number(Math.min(Math.max(share, -1), 2).toFixed(4)));
  }

  #down(event) {
    if ($("sheet").hidden || event.target.closest("button") || event.button) return;
    $("stage").setPointerCapture(event.pointerId);
    this.#fingers.set(event.pointerId, this.#place(event));
    if (this.#fingers.size === 1) this.#begin(this.#place(event));
    else this.#interrupt();
  }

  #begin(place) {
    this.#stroke = { start: place, points: 1, reachPx: 0 };
    this.painter.begin(this.#share(place));
  }

  #extend(place) {
    const stroke = this.#stroke;
    stroke.points += 1;
    stroke.reachPx = Math.max(stroke.reachPx, Math.hypot(place[0] - stroke.start[0], place[1] - stroke.start[1]));
    this.painter.extend(this.#share(place));
    if (stroke.points < MOST_POINTS) return;
    this.#end(true);
    this.#begin(place);
  }

  #end(isKept) {
    if (this.#stroke) this.painter.end(isKept);
    this.#stroke = null;
  }

  // What was painted so far is kept, unless it was only the start of a pinch.
  #interrupt() {
    this.#end(this.#stroke?.reachPx > PINCH_SLIP_PX);
  }

  #move(event) {
    const before = this.#fingers.get(event.pointerId);
    if (!before) return;
    const now = this.#place(event);
    this.#fingers.set(event.pointerId, now);
    const other = [...this.#fingers.values()].find((place) => place !== now);
    if (other) {
      const gap = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      this.#box.x += (now[0] - before[0]) / 2;
      this.#box.y += (now[1] - before[1]) / 2;
      this.#zoomAt([(now[0] + other[0]) / 2, (now[1] + other[1]) / 2], gap(now) / gap(before));
    } else if (this.#stroke) {
      this.#extend(now);
    }
  }

  #up(event) {
    if (!this.#fingers.delete(event.pointerId)) return;
    if (event.type === "pointerup") this.#end(true);
    else this.#interrupt();
  }

  #allowed(width) {
    const whole = Math.min($("stage").clientWidth, $("stage").clientHeight * this.#aspect);
    return Math.min(Math.max(width, whole), whole * MOST_ZOOM);
  }

  #zoomAt([x, y], factor) {
    const box = this.#box;
    const scale = this.#allowed(box.width * factor) / box.width;
    this.#box = { x: x + (box.x - x) * scale, y: y + (box.y - y) * scale, width: box.width * scale };
    this.#settle();
  }

  #settle() {
    const stage = $("stage");
    if (!stage.clientWidth) return;
    const width = this.#allowed(this.#box.width);
    const height = width / this.#aspect;
    const held = (at, slack) => (slack > 0 ? slack / 2 : Math.min(Math.max(at, slack), 0));
    const [x, y] = [held(this.#box.x, stage.clientWidth - width), held(this.#box.y, stage.clientHeight - height)];
    this.#box = { x, y, width };
    Object.assign($("sheet").style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  }
}
