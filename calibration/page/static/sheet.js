// The open photo with its layers. The phone draws a stroke itself until the robot's picture of it arrives.

import { outbox } from "./outbox.js";
import { brushColour, chosenBrush } from "./palette.js";
import { get } from "./robot.js";
import { $, drawn, isPressed, press, toast } from "./screen.js";
import { Stage } from "./stage.js";

const FINE_PX = 4;
const WIDE_PX = 13;
const LAYERS_PATIENCE_MS = 30_000;

export class Sheet {
  photo = null;
  layers = null; // the robot's pictures of the strokes and the result
  problem = null;
  #address = null;
  #unshown = new Map(); // by id: the edits that the layers may lack
  #underFinger = null;
  #isRefreshing = false;
  #mustRefreshAgain = false;

  constructor(onChange) {
    this.onChange = onChange;
    this.stage = new Stage({
      begin: (point) => this.#begin(point),
      extend: (point) => this.#extend(point),
      end: (isKept) => this.#end(isKept),
    });
    outbox.addEventListener("change", () => outbox.count || this.refresh());
    $("zoom-in").onclick = () => this.stage.zoom(1.6);
    $("zoom-out").onclick = () => this.stage.zoom(1 / 1.6);
    for (const button of [$("wide"), $("show-overlay"), $("show-unsure")]) {
      button.onclick = () => {
        press(button, !isPressed(button));
        this.#showLayers();
      };
    }
  }

  get hasUnshownEdits() {
    return this.#unshown.size > 0;
  }

  async open(photo, address) {
    if (address !== this.#address) {
      this.photo = photo;
      this.#address = address;
      this.layers = null;
      this.problem = null;
      this.#unshown = new Map();
      $("sheet").hidden = true;
      this.#showLayers();
    }
    this.onChange();
    await this.refresh();
  }

  guess(model) {
    this.#add("guess", { photo: this.photo, model });
  }

  undo() {
    this.#unshown.delete(outbox.undo(this.photo));
    this.#showLines();
  }

  async refresh() {
    if (!this.photo) return;
    if ($("sheet").hidden) await this.#loadPhoto();
    this.#mustRefreshAgain = true;
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    while (this.#mustRefreshAgain && !$("sheet").hidden) {
      this.#mustRefreshAgain = false;
      await this.#loadLayers();
    }
    this.#isRefreshing = false;
    this.onChange();
  }

  async #loadPhoto() {
    const address = this.#address;
    const picture = $("photo");
    const isOnItsWay = picture.getAttribute("src") === address && !picture.complete;
    if (!isOnItsWay) picture.src = address;
    this.problem ??= "Opening the photo…";
    this.onChange();
    const isLoaded = await picture.decode().then(() => true, () => false);
    if (address !== this.#address || !$("sheet").hidden) return;
    if (!isLoaded) {
      const cause = await get("layers", { photo: this.photo }).then(() => "trying again", (error) => error.message);
      if (address === this.#address) this.problem = `This photo cannot be shown: ${cause}`;
      this.onChange();
      return;
    }
    this.problem = null;
    $("pending").setAttribute("viewBox", `0 0 ${picture.naturalWidth} ${picture.naturalHeight}`);
    this.stage.reset(picture.naturalWidth / picture.naturalHeight);
    $("sheet").hidden = false;
    this.#takeUpWaiting();
    this.onChange();
  }

  // They may be from before a reload, or from another tab.
  #takeUpWaiting() {
    for (const { path, fields } of outbox.waiting) {
      if (path === "undo") this.#unshown.delete(fields.edit);
      else if (fields.photo === this.photo) this.#unshown.set(fields.id, fields);
    }
    this.#showLines();
  }

  async #loadLayers() {
    const { photo } = this;
    const waitingIds = outbox.waiting.map(({ fields }) => fields.id);
    const deliveredIds = [...this.#unshown.keys()].filter((id) => !waitingIds.includes(id));
    const query = { photo, shown: this.layers?.revision ?? "" };
    const answer = await get("layers", query, LAYERS_PATIENCE_MS).catch((error) => ({ error }));
    if (photo !== this.photo) return;
    this.problem = answer.error ? `Strokes and result may be missing here: ${answer.error.message}` : null;
    if (answer.revision) {
      this.layers = answer;
      this.#showLayers();
      await $("strokes").decode().catch(() => {}); // another photo has been opened meanwhile
    }
    if (!answer.error) for (const id of deliveredIds) this.#unshown.delete(id);
    this.#takeUpWaiting();
    this.onChange();
  }

  #showLayers() {
    const wanted = { strokes: true, overlay: isPressed($("show-overlay")), unsure: isPressed($("show-unsure")) };
    for (const [name, isWanted] of Object.entries(wanted)) {
      $(name).hidden = !(isWanted && this.layers?.[name]);
      if (this.layers?.[name]) $(name).src = this.layers[name];
    }
  }

  #lineOf({ brush, radius, points }) {
    const { naturalWidth: width, naturalHeight: height } = $("photo");
    const corners = [points[0], ...points].map(([x, y]) => `${x * width},${y * height}`);
    const look = { stroke: brushColour(brush), "stroke-width": 2 * radius * width };
    return drawn("polyline", { points: corners.join(" "), ...look });
  }

  #showLines() {
    const strokes = [...this.#unshown.values(), this.#underFinger].filter((edit) => edit?.points);
    $("pending").replaceChildren(...strokes.map((stroke) => this.#lineOf(stroke)));
  }

  #begin(point) {
    const radius = (isPressed($("wide")) ? WIDE_PX : FINE_PX) / this.stage.widthPx;
    this.#underFinger = { photo: this.photo, brush: chosenBrush(), radius, points: [point] };
    this.#showLines();
  }

  #extend(point) {
    this.#underFinger.points.push(point);
    $("pending").lastChild.replaceWith(this.#lineOf(this.#underFinger));
  }

  #end(isKept) {
    const stroke = this.#underFinger;
    this.#underFinger = null;
    if (isKept) this.#add("stroke", stroke);
    this.#showLines();
  }

  #add(path, fields) {
    try {
      this.#unshown.set(outbox.add(path, fields), fields);
    } catch (error) {
      toast(`That was not kept: ${error.message}`);
    }
    this.onChange();
  }
}
