// The Draw tab.

import { $, ask, checkSize, colour, download, element, oneAtATime, percent, showingTrouble, unpack } from "./common.js";
import { attachPen, trace } from "./pen.js";
import { drawDirections, raster, rgb, signedRaster } from "./pictures.js";
import { say } from "./words.js";

const SENT_SCALE = 0.4; // of the drawing; the reader needs no more
const BARS = 5;
const paper = $("paper");
const sent = element("canvas", { width: paper.width * SENT_SCALE, height: paper.height * SENT_SCALE });
const samples = JSON.parse(sessionStorage.samples ?? "[]");
let photo = null; // its file, and then its preview
let reading = null;
let chosen = null; // a character of the reading
let insides = null;

const pen = attachPen(paper, () => {
  if (photo) photo = reading = null;
  paintPaper();
  read();
});

function drawingAsFile() {
  const context = sent.getContext("2d", { willReadFrequently: true });
  context.setTransform(SENT_SCALE, 0, 0, SENT_SCALE, 0, 0);
  context.fillStyle = "white";
  context.fillRect(0, 0, paper.width, paper.height);
  trace(context, pen.strokes, "black");
  return new Blob([unpack(sent.toDataURL().split(",")[1])]); // toBlob would wait for an idle moment
}

async function inspect() {
  const query = `inspect?reader=${$("reader").value}`;
  insides = chosen && (await ask(query, { label: chosen.text, glyph: chosen.glyph }));
  paintInsides();
}

const read = oneAtATime(async () => {
  const [shown, query] = [photo, `read?reader=${$("reader").value}&photo=${Boolean(photo)}`];
  try {
    reading = shown || pen.strokes.length ? await ask(query, shown?.file ?? drawingAsFile()) : null;
    if (shown) shown.preview = await createImageBitmap(new Blob([unpack(reading.preview)]));
  } catch (error) {
    photo = reading = null;
    throw error;
  } finally {
    chosen = reading?.characters.findLast((each) => each.likeliest.length) ?? null;
    paint();
  }
  await inspect();
});

// The scale and the corner that fit what was read into the paper.
function frame([width, height]) {
  const scale = Math.min(paper.width / width, paper.height / height);
  return [scale, (paper.width - scale * width) / 2, (paper.height - scale * height) / 2];
}

function paintPaper() {
  const context = paper.getContext("2d");
  context.clearRect(0, 0, paper.width, paper.height);
  if (photo?.preview) {
    const [, left, top] = frame([photo.preview.width, photo.preview.height]);
    context.drawImage(photo.preview, left, top, paper.width - 2 * left, paper.height - 2 * top);
  }
  trace(context, pen.strokes, colour("text"));
  if (pen.cursor) trace(context, [[pen.cursor]], colour("cool"));
  $("invitation").hidden = Boolean(photo || pen.strokes.length || pen.cursor);
}

function paintBoxes() {
  const context = $("boxes").getContext("2d");
  context.clearRect(0, 0, paper.width, paper.height);
  for (const each of reading?.characters ?? []) {
    const [scale, x, y] = frame(reading.size);
    const [left, top, right, bottom] = each.box.map((length, at) => length * scale + (at % 2 ? y : x));
    const size = Math.min(28, Math.max(14, (bottom - top) / 3));
    const tint = colour(each === chosen ? "cool" : each.doubtful ? "accent" : "good");
    Object.assign(context, { strokeStyle: tint, fillStyle: tint, lineWidth: 2, font: `600 ${size}px system-ui` });
    context.beginPath();
    context.roundRect(left - size / 4, top - size / 4, right - left + size / 2, bottom - top + size / 2, size / 4);
    context.stroke();
    if (each.likeliest.length) context.fillText(each.text, left, Math.max(size, top - size / 2));
  }
}

function characterButton(each) {
  const button = element("button", { className: `${each.doubtful ? "doubtful" : ""} ${each.starts_group ? "spaced" : ""}` }, each.text);
  button.setAttribute("aria-label", (button.title = say("character", each.text, percent(each.confidence))));
  button.setAttribute("aria-pressed", each === chosen);
  button.onclick = showingTrouble(() => {
    chosen = each;
    for (const other of $("reading").querySelectorAll("button")) other.setAttribute("aria-pressed", other === button);
    paintChosen();
    return inspect();
  });
  return button;
}

function paintChosen() {
  const rows = Array.from({ length: BARS }, (_, at) => chosen?.likeliest[at] ?? ["", 0]);
  const cells = ([label, share]) => [
    element("b", {}, label),
    element("progress", { value: share, ariaHidden: "true" }),
    element("span", {}, label && percent(share)),
  ];
  $("bars").replaceChildren(...rows.flatMap(cells));
  $("keep").disabled = !chosen;
  $("samples").hidden = !samples.length;
  $("samples").textContent = say("samples", samples.length);
  paintBoxes();
}

function paintInsides() {
  const [pixels, ink] = [unpack(insides?.picture ?? ""), rgb(colour("text"))];
  raster(28, 28 * 28, (at) => [ink, (pixels[at] ?? 0) / 255], $("glyph"));
  const context = $("directions").getContext("2d");
  context.clearRect(0, 0, 280, 280);
  drawDirections(context, Array.from(unpack(insides?.directions ?? ""), (byte) => byte / 255), 0, 0, 280);
  $("directions-figure").hidden = Boolean(insides && !insides.directions);
  const layers = (insides?.hidden ?? []).map(unpack);
  const pictureOf = (bytes) => signedRaster(Math.min(64, Math.max(16, 16 * Math.ceil(bytes.length / 64))), bytes);
  $("hidden-layers").replaceChildren(...layers.map((bytes) => Object.assign(pictureOf(bytes), { className: "pixels" })));
}

function paint() {
  const characters = reading?.characters ?? [];
  const lines = [];
  for (const each of characters) (lines[each.line] ??= element("div")).append(characterButton(each));
  $("reading").replaceChildren(...lines);
  const note = reading?.hint ? "otherAlphabet" : characters.some((each) => each.doubtful) ? "doubts" : "choose";
  $("reading-note").textContent = characters.length ? say(note) : photo?.preview ? say("noWriting") : "";
  paintPaper();
  paintChosen();
}

const openPhoto = showingTrouble((file) => {
  checkSize(file);
  photo = { file };
  pen.strokes.length = 0;
  read();
});

function erase(strokes) {
  pen.strokes.splice(-strokes);
  photo = null;
  read();
}

$("reader").onchange = read;
$("undo").onclick = () => erase(1);
$("clear").onclick = () => erase(Infinity);
$("open-photo").onclick = () => $("photo").click();
$("photo").onchange = ({ target }) => {
  if (target.files.length) openPhoto(target.files[0]);
  target.value = "";
};
addEventListener("dragover", (event) => event.preventDefault());
for (const [kind, source] of [["drop", "dataTransfer"], ["paste", "clipboardData"]]) {
  addEventListener(kind, (event) => {
    const [file] = event[source].files;
    if (file) event.preventDefault();
    if (file && !$("draw").hidden) openPhoto(file);
  });
}
$("correction").onsubmit = (event) => {
  event.preventDefault();
  showingTrouble(async () => {
    const sample = { label: $("label").value.trim(), glyph: chosen.glyph };
    await ask("samples/check", sample);
    const earlier = samples.findIndex((each) => each.glyph === sample.glyph);
    samples[earlier < 0 ? samples.length : earlier] = sample;
    sessionStorage.samples = JSON.stringify(samples);
    Object.assign(chosen, { text: sample.label, doubtful: false, confidence: 1 });
    paint();
    $("label").value = "";
    $("reading-note").textContent = say("kept");
  })();
};
$("samples").onclick = showingTrouble(() => download("samples", { samples }));
addEventListener("repaint", () => {
  paint();
  paintInsides();
});
