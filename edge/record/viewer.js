// Shows the logged picture that is nearest to a tap on a strip.
const dataOf = (kind) => [...document.querySelectorAll(`[data-kind="${kind}"]`)].map((one) => JSON.parse(one.textContent));
const [{ looks, runs }] = dataOf("about");
const pictures = dataOf("picture");
const part = (id) => document.getElementById(id);
const GALLERY_SIZE = 6;
const FAR_M = 5;
const TINT = 0.4;

// `row` and `wantedM` are set when the viewer was opened from a strip. Metres count from the start of the run.
let view = { series: [], place: 0, row: null, wantedM: 0 };
let isTinted = false;

function pixelsOf(image) {
  const canvas = Object.assign(document.createElement("canvas"), { width: image.naturalWidth, height: image.naturalHeight });
  const context = canvas.getContext("2d");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, canvas.width, canvas.height);
}

async function loaded(address) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  return image;
}

function lookAt(strip, share, lane) {
  const pixels = pixelsOf(strip.querySelector("img"));
  const x = Math.min(Math.floor(share * pixels.width), pixels.width - 1);
  const start = 4 * (lane * pixels.width + x);
  const channels = [...pixels.data.slice(start, start + 3)];
  const colour = `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
  return looks.find((look) => look.colour === colour) ?? looks.at(-1);
}

function openAt(element, alongM, laneNumber) {
  const row = { number: element.dataset.row, startM: +element.dataset.start, lengthM: +element.dataset.length };
  const run = +element.dataset.run;
  const lane = runs[run].lanes[laneNumber];
  const look = lookAt(element.querySelector(".strip"), alongM / row.lengthM, laneNumber);
  part("spot").textContent =
    `Row ${row.number} at ${alongM.toFixed(1)} m, nozzle ${lane.nozzle}, ${lane.bottom_m} to ${lane.top_m} m high: ` +
    `${look.name} (${look.cause}).`;

  // The camera passed this ground before the nozzle did.
  const wantedM = row.startM + alongM - lane.offset_m;
  const isInRow = (one) => one.at_m >= row.startM - lane.offset_m - 1 && one.at_m <= row.startM + row.lengthM + 1;
  const series = pictures.filter((one) => one.run === run && one.camera === lane.camera && isInRow(one));
  const distances = series.map((one) => Math.abs(one.at_m - wantedM));
  show({ series, place: distances.indexOf(Math.min(...distances)), row, wantedM });
}

function captionOf(picture) {
  const hint = view.row ? ` For all pictures of this row, make the report with --row ${view.row.number}.` : "";
  if (!picture) return `This report has no picture of this row.${hint}`;
  const name = runs[picture.run].cameras[picture.camera].name;
  const taken = `Taken at ${picture.time}${name ? ` by camera "${name}"` : ""}`;
  if (!view.row) return `${taken}.`;
  const beyondM = picture.at_m - view.wantedM;
  const where = `${Math.abs(beyondM).toFixed(1)} m ${beyondM < 0 ? "before" : "after"} that spot`;
  return `${taken}, ${where}.${Math.abs(beyondM) > FAR_M ? hint : ""}`;
}

function swatch({ name, rgb }) {
  const colour = Object.assign(document.createElement("i"), { className: "swatch" });
  colour.style.background = `rgb(${rgb})`;
  const entry = document.createElement("span");
  entry.append(colour, name);
  return entry;
}

// Returns the classes that the mask has.
function tint(photo, mask, classes) {
  const byId = new Map(classes.map((one) => [one.id, one]));
  const found = new Set();
  for (let start = 0; start < photo.data.length; start += 4) {
    const one = byId.get(mask.data[start]);
    if (!one) continue;
    found.add(one);
    one.rgb.forEach((value, channel) => (photo.data[start + channel] += TINT * (value - photo.data[start + channel])));
  }
  return [...found];
}

async function show(next) {
  view = next;
  const picture = view.series[view.place];
  const canvas = part("picture");
  part("caption").textContent = captionOf(picture);
  part("earlier").disabled = view.place <= 0;
  part("later").disabled = view.place >= view.series.length - 1;
  part("classes").replaceChildren();
  canvas.hidden = !picture;
  if (!part("viewer").open) part("viewer").showModal();
  if (!picture) return;

  const [photo, mask] = (await Promise.all([picture.photo, picture.mask].map(loaded))).map(pixelsOf);
  if (view !== next) return;
  if (isTinted) part("classes").replaceChildren(...tint(photo, mask, runs[picture.run].cameras[picture.camera].classes).map(swatch));
  Object.assign(canvas, { width: photo.width, height: photo.height });
  canvas.getContext("2d").putImageData(photo, 0, 0);
}

function fillGallery(gallery) {
  const series = pictures.filter((one) => one.run === +gallery.dataset.run);
  const count = Math.min(series.length, GALLERY_SIZE);
  for (let number = 0; number < count; number++) {
    const place = Math.floor(((number + 0.5) * series.length) / count);
    const image = Object.assign(new Image(), { src: series[place].photo, alt: `At ${series[place].time}`, loading: "lazy" });
    image.onclick = () => {
      part("spot").textContent = "";
      show({ series, place, row: null });
    };
    gallery.append(image);
  }
}

for (const strip of document.querySelectorAll(".strip")) {
  const row = strip.closest(".row");
  const lanes = runs[row.dataset.run].lanes;
  const share = (place, length) => Math.min(Math.max(place / length, 0), 0.9999);
  strip.onclick = (event) => {
    const box = strip.getBoundingClientRect();
    const lane = Math.floor(share(event.clientY - box.top, box.height) * lanes.length);
    openAt(row, share(event.clientX - box.left, box.width) * row.dataset.length, lane);
  };
  strip.onkeyup = (event) => event.key === " " && openAt(row, row.dataset.length / 2, 0);
  for (const stretch of row.querySelectorAll(".stretch")) {
    const lane = lanes.findIndex((one) => one.nozzle === +stretch.dataset.nozzle);
    stretch.onclick = () => openAt(row, +stretch.dataset.at, lane);
  }
}
document.querySelectorAll(".gallery").forEach(fillGallery);
part("earlier").onclick = () => show({ ...view, place: view.place - 1 });
part("later").onclick = () => show({ ...view, place: view.place + 1 });
part("close").onclick = () => part("viewer").close();
part("tint").onclick = () => {
  isTinted = !isTinted;
  part("tint").textContent = isTinted ? "Photo" : "Model";
  show({ ...view });
};
addEventListener("beforeprint", () => part("more")?.setAttribute("open", ""));
