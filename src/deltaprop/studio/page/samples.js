// This module keeps the characters that the user has corrected, and lists them.

import { $, colour, element, unpack } from "./common.js";
import { raster, rgb } from "./pictures.js";
import { ask, download } from "./server.js";
import { currentSheet, saveSheets } from "./sheets.js";
import { recall, remember } from "./storage.js";
import { disablingButton } from "./trouble.js";
import { say } from "./words.js";

// Each new stroke may shift a character's box a little. Boxes that overlap this much are one character.
const MIN_OVERLAP = 0.5;

let samples = recall("samples", []); // Each has an `id`, a `label` and a `glyph`.

const area = ([left, top, right, bottom]) => Math.max(0, right - left) * Math.max(0, bottom - top);

// Returns the area that two boxes share, as a share of the area that they cover together.
function overlap(first, second) {
  const start = (side) => Math.max(first[side], second[side]);
  const end = (side) => Math.min(first[side], second[side]);
  const shared = area([start(0), start(1), end(2), end(3)]);
  return shared / (area(first) + area(second) - shared);
}

// Returns the sample that was kept for a character of the current sheet, if there is one.
export function sampleOf(character) {
  const corrections = currentSheet().corrections.filter(({ box }) => overlap(box, character.box) >= MIN_OVERLAP);
  const isMatch = (sample) => sample.glyph === character.glyph || corrections.some(({ id }) => id === sample.id);
  return samples.find(isMatch);
}

// Keeps a character under a label. If it was kept before, that sample is replaced.
export async function keepSample(character, label) {
  const sheet = currentSheet();
  const earlier = sampleOf(character);
  const { glyph, box } = character;
  await ask("samples/check", { label, glyph });
  const id = earlier?.id ?? crypto.randomUUID();
  samples = [...samples.filter((sample) => sample.id !== id), { id, label, glyph }];
  sheet.corrections = [...sheet.corrections.filter((correction) => correction.id !== id), { id, box }];
  remember("samples", samples);
  saveSheets();
}

function removeSample(id) {
  samples = samples.filter((sample) => sample.id !== id);
  remember("samples", samples);
  dispatchEvent(new Event("repaint"));
}

function sampleItem({ id, label, glyph }, ink) {
  const pixels = unpack(glyph);
  const picture = raster(28, pixels.length, (index) => [ink, pixels[index] / 255]);
  const ariaLabel = say("removeSample", label);
  const remove = element("button", { className: "quiet", ariaLabel, title: ariaLabel }, "×");
  remove.onclick = () => removeSample(id);
  return element("li", {}, picture, element("b", {}, label), remove);
}

export function paintSamples() {
  const ink = rgb(colour("text"));
  $("kept").hidden = !samples.length;
  $("samples").textContent = say("samples", samples.length);
  $("sample-list").replaceChildren(...samples.map((sample) => sampleItem(sample, ink)));
}

$("samples").onclick = disablingButton(() => {
  const form = { samples: samples.map(({ label, glyph }) => ({ label, glyph })) };
  return download("samples.zip", "samples", form);
});
addEventListener("repaint", paintSamples);
