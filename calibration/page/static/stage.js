// The photo under the fingers: one finger paints, and two zoom and move it.

import { $, keepTouches } from "./screen.js";

const MOST_ZOOM = 12;
const MOST_POINTS = 4000;

export class Stage {
  #fingers = new Map();
  #stroke = null;
  #aspect = 1;
  #box = { x: 0, y: 0, width: 1 };

  // `painter` begins, extends, ends and drops strokes. Their points are in shares of the photo.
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
    if (this.#stroke) this.painter.drop(this.#stroke);
    this.#stroke = this.#fingers.size === 1 ? this.painter.begin(this.#share(this.#place(event))) : null;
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
    } else if (this.#stroke?.points.length < MOST_POINTS) {
      this.painter.extend(this.#stroke, this.#share(now));
    }
  }

  #up(event) {
    if (!this.#fingers.delete(event.pointerId) || !this.#stroke) return;
    this.painter[event.type === "pointerup" ? "end" : "drop"](this.#stroke);
    this.#stroke = null;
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
