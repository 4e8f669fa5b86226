// This module keeps the settings of the Train tab. What the user has typed is never replaced by a suggestion.

import { tableFile, tableForm } from "./columns.js";
import { $, fillChoices } from "./common.js";
import { parseNumber, readRate, readWholeNumber, toAscii } from "./numbers.js";
import { choices } from "./server.js";
import { recall, remember } from "./storage.js";
import { say } from "./words.js";

const ALWAYS = { recipe: "own", directions: "", dropout: 0, seed: 0 };
const TOY = { ...ALWAYS, activation: "tanh", solver: "adam", rate: 0.02, epochs: 150 };
const SUGGESTIONS = {
  spirals: { ...TOY, hidden: "24, 24", epochs: 200 },
  circles: { ...TOY, hidden: "6" },
  xor: { ...TOY, hidden: "4" },
  mnist: { ...ALWAYS, hidden: "100", activation: "relu", solver: "adamw", rate: 0.004, epochs: 20 },
  table: { ...ALWAYS, recipe: "", hidden: "64, 32", activation: "silu", solver: "adamw", rate: 0.01, epochs: 100 },
};
const SGD_RATE = 0.1;
// Sizes are separated as in "32, 16", "32 16", "32x16" or "32-16". Any other dash is a minus sign.
const SIZE_SEPARATOR = /[\s,;、x×]+|(?<=\d)-/;

const fields = $("settings").elements;
// For each choice of data, `typed` holds the fields that the user has changed.
const settings = recall("settings", { data: "spirals", typed: {} });

function paint() {
  const typed = settings.typed[settings.data] ?? {};
  const values = { ...SUGGESTIONS[settings.data], ...typed, data: settings.data };
  if (values.solver === "sgd" && typed.rate === undefined) values.rate = SGD_RATE;
  for (const [name, value] of Object.entries(values)) {
    if (fields[name].value !== String(value)) fields[name].value = value;
  }
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== settings.data;
  $("network-fields").hidden = values.recipe !== "own";
  fields.rate.disabled = choices.full_batch.includes(values.solver);
  fields.dropout.disabled = fields.rate.disabled;
}

function chooseData(data) {
  settings.data = data;
  remember("settings", settings);
  dispatchEvent(new Event("repaint"));
}

export const chosenData = () => settings.data;

export function openTable(file) {
  chooseData("table");
  return tableFile.open(file);
}

function readLayers(text) {
  const words = toAscii(text).split(SIZE_SEPARATOR).filter(Boolean);
  if (words.length === 1 && words[0] === "0") return [];
  const isSize = (word) => /^\d+$/.test(word) && Number(word) >= 1 && Number(word) <= choices.max_units;
  const isAllowed = words.length >= 1 && words.length <= choices.max_layers && words.every(isSize);
  if (!isAllowed) throw new Error(say("badLayers", choices.max_layers, choices.max_units));
  return words.map(Number);
}

function readDropout(text) {
  const dropout = parseNumber(text);
  const isAllowed = dropout >= 0 && dropout < 1;
  if (!isAllowed) throw new Error(say("badDropout"));
  return dropout;
}

function networkForm() {
  return {
    hidden: readLayers(fields.hidden.value),
    activation: fields.activation.value,
    solver: fields.solver.value,
    rate: fields.rate.disabled ? null : readRate(fields.rate.value),
    dropout: fields.dropout.disabled ? null : readDropout(fields.dropout.value),
    epochs: readWholeNumber(fields.epochs.value, "epochs", 1, choices.max_epochs),
  };
}

// Returns the settings as the server takes them, or throws an error that names the control to mend.
export function trainingForm() {
  if (settings.data === "table" && tableFile.isReading) throw new Error(say("stillReading"));
  return {
    data: settings.data,
    table: settings.data === "table" ? tableForm() : null,
    network: fields.recipe.value === "own" ? networkForm() : null,
    directions: Boolean(fields.directions.value),
    seed: readWholeNumber(fields.seed.value, "seed", 0),
  };
}

fillChoices(fields.activation, choices.activations);
fillChoices(fields.solver, choices.solvers);
fields.data.oninput = () => chooseData(fields.data.value);
for (const name of Object.keys(SUGGESTIONS.table)) {
  fields[name].oninput = () => {
    settings.typed[settings.data] = { ...settings.typed[settings.data], [name]: fields[name].value };
    remember("settings", settings);
    paint();
  };
}
addEventListener("repaint", paint);
