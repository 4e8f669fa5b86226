// This module runs the Draw tab.

import { $, ask, checkSize, colour, download, element, oneAtATime, percent, showingTrouble, unpack } from "./common.js";
import { attachPen, trace } from "./pen.js";
import { drawDirections, raster, rgb, signedRaster } from "./pictures.js";
import { say } from "./words.js";

const SENT_SCALE = 0.4; // The drawing is sent at this scale, because the reader needs no more.
const BARS = 5;
const paper = $("paper");
const sent = element("canvas", { width: paper.width * SENT_SCALE, height: paper.height * SENT_SCALE });
const samples = JSON.parse(sessionStorage.samples ?? "[]");
let photo = null; // It holds the photo's file, and later its preview too.
let reading = null;
let chosen = null; // This is the character of the reading that is selected.
let insides = null; // This is what the network saw in that character.

const pen = attachPen(paper, () => {
  if (photo) {
    photo = null;
    reading = null;
  }
  paintPaper();
  read();
});

function drawingAsFile() {
  const context = sent.getContext("2d", { willReadFrequently: true });
  context.setTransform(SENT_SCALE, 0, 0, SENT_SCALE, 0, 0);
  context.fillStyle = "white";
  context.fillRect(0, 0, paper.width, paper.height);
  trace(context, pen.strokes, "black");
  // The method toBlob would be simpler, but it waits until the browser is idle.
  const [, base64] = sent.toDataURL().split(",");
  return new Blob([unpack(base64)]);
}

async function inspect() {
  const query = `inspect?reader=${$("reader").value}`;
  insides = chosen ? await ask(query, { label: chosen.text, glyph: chosen.glyph }) : null;
  paintInsides();
}

const read = oneAtATime(async () => {
  const sentPhoto = photo; // The user may replace `photo` while the server reads it.
  const query = `read?reader=${$("reader").value}&photo=${Boolean(photo)}`;
  try {
    if (sentPhoto) {
      reading = await ask(query, sentPhoto.file);
      sentPhoto.preview = await createImageBitmap(new Blob([unpack(reading.preview)]));
    } else if (pen.strokes.length) {
      reading = await ask(query, drawingAsFile());
    } else {
      reading = null;
    }
  } catch (error) {
    photo = null;
    reading = null;
    throw error;
  } finally {
    chosen = reading?.characters.findLast((character) => character.likeliest.length > 0) ?? null;
    paint();
  }
  await inspect();
});

// Returns the scale and the top left corner that fit a picture of this size into the paper.
function frame([width, height]) {
  const scale = Math.min(paper.width / width, paper.height / height);
  return { scale, x: (paper.width - scale * width) / 2, y: (paper.height - scale * height) / 2 };
}

function paintPaper() {
  const context = paper.getContext("2d");
  context.clearRect(0, 0, paper.width, paper.height);
  if (photo?.preview) {
    const { x, y } = frame([photo.preview.width, photo.preview.height]);
    context.drawImage(photo.preview, x, y, paper.width - 2 * x, paper.height - 2 * y);
  }
  trace(context, pen.strokes, colour("text"));
  if (pen.cursor) trace(context, [[pen.cursor]], colour("cool"));
  $("invitation").hidden = Boolean(photo || pen.strokes.length || pen.cursor);
}

function boxColour(character) {
  if (character === chosen) return colour("cool");
  return colour(character.doubtful ? "accent" : "good");
}

function paintBoxes() {
  const context = $("boxes").getContext("2d");
  context.clearRect(0, 0, paper.width, paper.height);
  for (const character of reading?.characters ?? []) {
    const { scale, x, y } = frame(reading.size);
    const left = character.box[0] * scale + x;
    const top = character.box[1] * scale + y;
    const right = character.box[2] * scale + x;
    const bottom = character.box[3] * scale + y;
    const size = Math.min(28, Math.max(14, (bottom - top) / 3));
    const tint = boxColour(character);
    Object.assign(context, { strokeStyle: tint, fillStyle: tint, lineWidth: 2, font: `600 ${size}px system-ui` });
    context.beginPath();
    context.roundRect(left - size / 4, top - size / 4, right - left + size / 2, bottom - top + size / 2, size / 4);
    context.stroke();
    if (character.likeliest.length) context.fillText(character.text, left, Math.max(size, top - size / 2));
  }
}

function characterButton(character) {
  const button = element("button", {}, character.text);
  if (character.doubtful) button.classList.add("doubtful");
  if (character.starts_group) button.classList.add("spaced");
  button.title = say("character", character.text, percent(character.confidence));
  button.setAttribute("aria-label", button.title);
  button.setAttribute("aria-pressed", character === chosen);
  button.onclick = showingTrouble(() => {
    chosen = character;
    for (const other of $("reading").querySelectorAll("button")) other.setAttribute("aria-pressed", other === button);
    paintChosen();
    return inspect();
  });
  return button;
}

function paintChosen() {
  const rows = Array.from({ length: BARS }, (_, rank) => chosen?.likeliest[rank] ?? ["", 0]);
  const cells = ([label, share]) => [
    element("b", {}, label),
    element("progress", { value: share, ariaHidden: "true" }),
    element("span", {}, label ? percent(share) : ""),
  ];
  $("bars").replaceChildren(...rows.flatMap(cells));
  $("keep").disabled = !chosen;
  $("samples").hidden = !samples.length;
  $("samples").textContent = say("samples", samples.length);
  paintBoxes();
}

function paintInsides() {
  const pixels = unpack(insides?.picture ?? "");
  const ink = rgb(colour("text"));
  raster(28, 28 * 28, (index) => [ink, (pixels[index] ?? 0) / 255], $("glyph"));
  const context = $("directions").getContext("2d");
  context.clearRect(0, 0, 280, 280);
  const strengths = Array.from(unpack(insides?.directions ?? ""), (byte) => byte / 255);
  drawDirections(context, strengths, 0, 0, 280);
  $("directions-figure").hidden = Boolean(insides && !insides.directions);
  const layers = (insides?.hidden ?? []).map(unpack);
  $("hidden-layers").replaceChildren(...layers.map(layerPicture));
}

// Returns a canvas with a cell for each unit of a layer. It is from 16 to 64 cells wide.
function layerPicture(bytes) {
  const width = Math.min(64, Math.max(16, 16 * Math.ceil(bytes.length / 64)));
  const canvas = signedRaster(width, bytes);
  canvas.className = "pixels";
  return canvas;
}

// Returns the advice that stands under the reading.
function readingNote(characters) {
  if (!characters.length) return photo?.preview ? say("noWriting") : "";
  if (reading.hint) return say("otherAlphabet");
  if (characters.some((character) => character.doubtful)) return say("doubts");
  return say("choose");
}

function paint() {
  const characters = reading?.characters ?? [];
  const lines = [];
  for (const character of characters) {
    lines[character.line] ??= element("div");
    lines[character.line].append(characterButton(character));
  }
  $("reading").replaceChildren(...lines);
  $("reading-note").textContent = readingNote(characters);
  paintPaper();
  paintChosen();
}

const openPhoto = showingTrouble((file) => {
  checkSize(file);
  photo = { file };
  pen.strokes.length = 0;
  read();
});

// Opens a file that was dropped or pasted. On any tab, it keeps the browser from leaving the page for it.
function receiveFiles(event, files) {
  if (!files.length) return;
  event.preventDefault();
  if (!$("draw").hidden) openPhoto(files[0]);
}

// Removes the photo, and the last `count` strokes.
function erase(count) {
  pen.strokes.splice(-count);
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
addEventListener("drop", (event) => receiveFiles(event, event.dataTransfer.files));
addEventListener("paste", (event) => receiveFiles(event, event.clipboardData.files));
$("correction").onsubmit = (event) => {
  event.preventDefault();
  showingTrouble(async () => {
    const sample = { label: $("label").value.trim(), glyph: chosen.glyph };
    await ask("samples/check", sample);
    const earlier = samples.findIndex((other) => other.glyph === sample.glyph);
    if (earlier >= 0) samples[earlier] = sample;
    else samples.push(sample);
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
