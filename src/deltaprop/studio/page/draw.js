// This module runs the Draw tab.

import { $, chooseFileWith, colour, element } from "./common.js";
import { paintGrids, takeTables } from "./grids.js";
import { paintBars, paintInsides } from "./insides.js";
import { percent } from "./numbers.js";
import { attachPen, trace } from "./pen.js";
import { readDrawing, readPhoto } from "./reader.js";
import { keepSample, paintSamples, sampleOf } from "./samples.js";
import { ask, GoneError, upload } from "./server.js";
import { beginSheet, canUndo, currentSheet, isBlank, saveSheets, undo } from "./sheets.js";
import { recall, remember } from "./storage.js";
import { latestOnly, showingTrouble } from "./trouble.js";
import { say } from "./words.js";

const TAP_REACH = 20; // A click this near a character's box still chooses it.
const paper = $("paper");
// `model` is the id of this tab's last model of MNIST.
const settings = recall("reader", { reader: "digits", model: null, asTable: false });
let reading = null; // This is always a reading of the current sheet.
let chosen = null; // This is the character of the reading that is selected.
let insides = null; // This is what the network saw in that character.
let photosInProgress = 0;

const pen = attachPen(paper, {
  canDraw: () => !currentSheet().photo,
  begin: (stroke) => currentSheet().strokes.push(stroke),
  change() {
    paintPaper();
    read();
  },
  tap(point) {
    const character = characterNear(point);
    if (character) choose(character);
  },
});

function characterNear([x, y]) {
  const distance = ({ box: [left, top, right, bottom] }) =>
    Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
  const near = (reading?.characters ?? []).filter((character) => distance(character) <= TAP_REACH);
  return near.sort((first, second) => distance(first) - distance(second))[0];
}

// A table is corrected in its grid, and not character by character.
const showsGrid = () => Boolean(currentSheet().tables?.length);

function readerQuery() {
  return settings.reader === "trained" ? { model: settings.model } : { alphabet: settings.reader };
}

// Runs an action that takes a while, and shows a progress bar on the paper meanwhile.
async function showingProgress(action) {
  photosInProgress++;
  paintPaper();
  try {
    return await action();
  } finally {
    photosInProgress--;
    paintPaper();
  }
}

const readAsChosen = (photo) => readPhoto(photo, { ...readerQuery(), table: settings.asTable });

const inspect = latestOnly(async () => {
  const query = { model: readerQuery().model ?? null };
  insides = chosen ? await ask("inspect", { label: "?", glyph: chosen.glyph }, query) : null;
  paintInsides(insides);
});

function show(newReading) {
  reading = newReading;
  chosen = reading?.characters.findLast((character) => character.likeliest.length > 0) ?? null;
  if (reading && currentSheet().photo) takeTables(currentSheet(), reading);
  paint();
  paintGrids();
  inspect();
}

const read = latestOnly(async () => {
  const sheet = currentSheet();
  saveSheets();
  let answer = null;
  try {
    if (sheet.photo) answer = await showingProgress(() => readAsChosen(sheet.photo));
    else if (sheet.strokes.length) answer = await readDrawing(sheet.strokes, readerQuery());
  } catch (error) {
    if (error instanceof GoneError && settings.reader === "trained") changeSettings({ reader: "digits", model: null });
    throw error;
  } finally {
    if (sheet === currentSheet()) show(answer); // Otherwise the user has put that sheet aside meanwhile.
  }
});

// The photo replaces the current sheet only once it has been read, so a wrong file loses nothing.
const openPhoto = showingTrouble((file) =>
  showingProgress(async () => {
    const photo = await upload(file);
    const query = JSON.stringify(settings);
    const answer = await readAsChosen(photo);
    pen.lift();
    pen.cursor = null;
    beginSheet(photo);
    show(answer);
    if (query !== JSON.stringify(settings)) read(); // The user has changed a setting meanwhile.
  }),
);

function changeSheet(change) {
  pen.lift();
  const before = currentSheet();
  change();
  if (currentSheet() !== before) show(null);
  paintPaper();
  read();
}

function changeSettings(changes) {
  remember("reader", Object.assign(settings, changes));
  paintSettings();
  read();
}

// Another way of reading gives another grid, so the user must agree to lose their edits.
function changeReading(changes) {
  const sheet = currentSheet();
  if (sheet.isEdited && !confirm(say("reallyReadAgain"))) {
    paintSettings();
    return;
  }
  sheet.isEdited = false;
  changeSettings(changes);
}

function choose(character) {
  chosen = character;
  $("reading").querySelectorAll("button").forEach((button, index) => {
    button.setAttribute("aria-pressed", reading.characters[index] === chosen);
  });
  paintChosen();
  inspect();
}

// Returns what a character shows as: the user's correction, or else what the network read.
function appearance(character) {
  const sample = showsGrid() ? null : sampleOf(character);
  return sample ? { text: sample.label, doubtful: false, confidence: 1 } : character;
}

function paintPaper() {
  const sheet = currentSheet();
  const context = paper.getContext("2d");
  context.clearRect(0, 0, paper.width, paper.height);
  if (reading?.preview) context.drawImage(reading.preview, ...reading.frame);
  trace(context, sheet.strokes, colour("text"));
  if (pen.cursor && !sheet.photo) trace(context, [[pen.cursor]], colour("cool"));
  paper.classList.toggle("photo", Boolean(sheet.photo));
  $("photo-progress").hidden = !photosInProgress;
  $("invitation").hidden = !isBlank(sheet) || Boolean(pen.cursor || photosInProgress);
  $("undo").disabled = !canUndo();
}

function boxColour(character) {
  if (character === chosen) return colour("cool");
  return colour(appearance(character).doubtful ? "accent" : "good");
}

function paintBoxes() {
  const context = $("boxes").getContext("2d");
  context.clearRect(0, 0, paper.width, paper.height);
  for (const character of reading?.characters ?? []) {
    const [left, top, right, bottom] = character.box;
    const size = Math.min(28, Math.max(14, (bottom - top) / 3));
    const tint = boxColour(character);
    Object.assign(context, { strokeStyle: tint, fillStyle: tint, lineWidth: 2, font: `600 ${size}px system-ui` });
    context.beginPath();
    context.roundRect(left - size / 4, top - size / 4, right - left + size / 2, bottom - top + size / 2, size / 4);
    context.stroke();
    if (character.likeliest.length) context.fillText(appearance(character).text, left, Math.max(size, top - size / 2));
  }
}

function characterButton(character) {
  const { text, doubtful, confidence } = appearance(character);
  const button = element("button", { onclick: () => choose(character) }, text);
  button.classList.toggle("doubtful", doubtful);
  button.classList.toggle("spaced", character.starts_group);
  button.title = say("character", text, percent(confidence));
  button.setAttribute("aria-label", button.title);
  button.setAttribute("aria-pressed", character === chosen);
  return button;
}

function paintChosen() {
  paintBars(chosen?.likeliest);
  $("keep").disabled = !chosen?.likeliest.length;
  paintBoxes();
}

// Returns the advice that stands under the reading.
function readingNote(characters) {
  if (!characters.length) return reading?.preview ? say("noWriting") : "";
  if (reading.hint) return say("otherAlphabet");
  if (showsGrid()) return "";
  if (characters.some((character) => appearance(character).doubtful)) return say("doubts");
  return say(reading.preview ? "chooseOnPhoto" : "choose");
}

function paintSettings() {
  $("reader").querySelector("[value=trained]").disabled = !settings.model;
  $("reader").value = settings.reader;
  $("as-table").checked = settings.asTable;
}

function paint() {
  const characters = reading?.characters ?? [];
  const lines = new Map();
  for (const character of characters) {
    if (!lines.has(character.line)) lines.set(character.line, element("div"));
    lines.get(character.line).append(characterButton(character));
  }
  $("reading").replaceChildren(...lines.values());
  $("reading").hidden = showsGrid(); // The grid shows the same characters.
  $("correction").hidden = showsGrid();
  $("reading-note").textContent = readingNote(characters);
  paintPaper();
  paintChosen();
}

$("reader").onchange = () => changeReading({ reader: $("reader").value });
$("as-table").onchange = () => changeReading({ asTable: $("as-table").checked });
addEventListener("digit-model", ({ detail: model }) => changeSettings({ model }));
$("undo").onclick = () => {
  if (!currentSheet().isEdited || confirm(say("reallyUndo"))) changeSheet(undo);
};
$("clear").onclick = () => changeSheet(beginSheet);
chooseFileWith($("open-photo"), $("photo"), openPhoto);
addEventListener("drop", ({ dataTransfer: { files } }) => {
  if (files.length && !$("draw").hidden) openPhoto(files[0]);
});
addEventListener("paste", ({ clipboardData: { files }, target }) => {
  const isTyping = target instanceof HTMLInputElement; // Cells that are copied in Excel come with a picture.
  if (files.length && !$("draw").hidden && !isTyping) openPhoto(files[0]);
});
const keep = showingTrouble(async () => {
  await keepSample(chosen, $("label").value.trim());
  $("label").value = "";
  paint();
  paintSamples();
  $("reading-note").textContent = say("kept");
});
$("correction").onsubmit = (event) => {
  event.preventDefault();
  keep();
};
addEventListener("pagehide", saveSheets);
addEventListener("repaint", () => {
  paintSettings();
  paint();
  paintInsides(insides);
});
if (!isBlank(currentSheet())) read();
