// This module lets the user say what the columns of their table mean, and shows what is inferred from that.

import { $, element, fillChoices } from "./common.js";
import { showFacts, showRows } from "./listings.js";
import { readWholeNumber } from "./numbers.js";
import { ask, OfflineError } from "./server.js";
import { recall, remember } from "./storage.js";
import { TableFile } from "./table_file.js";
import { latestOnly } from "./trouble.js";
import { say } from "./words.js";

const COLUMN_MENUS = ["target", "time", "group", "series"];
const COLUMN_LISTS = ["drop", "keep", "known"];
const FIELDS = [...COLUMN_MENUS, "task", "split", "ahead"];
const NO_CHOICES = { target: "", task: "", split: "", time: "", group: "", series: "", ahead: "10" };

const fields = $("settings").elements;
const chosen = recall("columns", { ...NO_CHOICES, drop: [], keep: [], known: [] });
let inference = null; // This is the server's answer to the choices, or else a `problem` with them.

export const tableFile = new TableFile($("training-file"), "openTable", () => {
  if (tableFile.isReadable) forgetMissingColumns(tableFile.table.columns);
  update();
});

function forgetMissingColumns(columns) {
  const isAnotherJob = chosen.target && !columns.includes(chosen.target);
  if (isAnotherJob) Object.assign(chosen, NO_CHOICES);
  for (const name of COLUMN_MENUS) {
    if (!columns.includes(chosen[name])) chosen[name] = "";
  }
  for (const name of COLUMN_LISTS) chosen[name] = chosen[name].filter((column) => columns.includes(column));
}

// Returns the table and the user's choices as the server takes them.
export function tableForm() {
  if (!tableFile.isReadable) throw new Error(say("noTable"));
  if (!chosen.target) throw new Error(say("noTarget"));
  const roles = [chosen.target, chosen.time];
  const form = { ...tableFile.form(), target: chosen.target, time: chosen.time || null };
  if (chosen.task === "forecast") {
    form.ahead = readWholeNumber(chosen.ahead, "ahead", 1);
    form.series = chosen.series || null;
    roles.push(chosen.series);
    form.known = columnList(chosen.known, [...roles, ...chosen.drop]);
  } else {
    form.task = chosen.task || null;
    form.split = chosen.split || null;
    form.group = chosen.group || null;
  }
  form.drop = columnList(chosen.drop, chosen.task === "forecast" ? roles : [chosen.target]);
  form.keep = columnList(chosen.keep, [chosen.target]);
  return form;
}

// Returns the columns that have no other role, or null if there are none.
function columnList(columns, others) {
  const free = columns.filter((column) => !others.includes(column));
  return free.length ? free : null;
}

let choiceCount = 0;
const infer = latestOnly(async () => {
  if (!tableFile.isReadable || !chosen.target) return;
  const askedAt = choiceCount;
  let answer;
  try {
    answer = await ask("inference", tableForm());
  } catch (error) {
    answer = { problem: error.message, canRetry: error instanceof OfflineError };
  }
  if (askedAt !== choiceCount) return; // The user has chosen something else meanwhile.
  inference = answer;
  paint();
});

function update() {
  choiceCount++;
  inference = null;
  remember("columns", chosen);
  paint();
  infer();
}

const without = (columns, column) => columns.filter((other) => other !== column);

function setInput(column, isUsed) {
  const wasDroppedByUser = chosen.drop.includes(column);
  chosen.drop = without(chosen.drop, column);
  chosen.keep = without(chosen.keep, column);
  if (!isUsed) chosen.drop.push(column);
  else if (!wasDroppedByUser) chosen.keep.push(column); // It was the inference that left it out.
  update();
}

function setKnown(column, isKnown) {
  chosen.known = without(chosen.known, column);
  if (isKnown) {
    chosen.known.push(column);
    chosen.drop = without(chosen.drop, column);
  }
  update();
}

// Shows a checkbox for each column. The boxes are made only for new columns, so that they keep the focus.
function paintCheckboxes(list, columns, isChecked, onChange) {
  const shown = Array.from(list.querySelectorAll("input"), (box) => box.value);
  if (JSON.stringify(shown) !== JSON.stringify(columns)) {
    const checkbox = (value) => element("input", { type: "checkbox", value });
    list.replaceChildren(...columns.map((column) => element("label", {}, checkbox(column), column)));
  }
  for (const box of list.querySelectorAll("input")) {
    box.checked = isChecked(box.value);
    box.onchange = () => onChange(box.value, box.checked);
  }
}

let dropped = {}; // These columns were left out by the last inference.

function paintFields() {
  const columns = tableFile.table?.columns ?? [];
  for (const name of COLUMN_MENUS) {
    fillChoices(fields[name], columns, say(name === "target" ? "chooseTarget" : "automatic"));
  }
  for (const name of FIELDS) fields[name].value = chosen[name];
  $("column-fields").hidden = !tableFile.isReadable;
  const isForecast = chosen.task === "forecast";
  for (const field of document.querySelectorAll("[data-forecast]")) {
    field.hidden = field.dataset.forecast !== String(isForecast);
  }
  dropped = inference?.dropped ?? dropped;
  const others = without(columns, chosen.target);
  const isInput = (column) => {
    if (chosen.drop.includes(column)) return false;
    return chosen.keep.includes(column) || !Object.hasOwn(dropped, column);
  };
  paintCheckboxes($("input-columns"), others, isInput, setInput);
  const isKnown = (column) => chosen.known.includes(column) && !chosen.drop.includes(column);
  paintCheckboxes($("known-columns"), others, isKnown, setKnown);
}

function inferenceNote() {
  if (!tableFile.isReadable) return say("noTable");
  if (!chosen.target) return say("noTarget");
  return inference === null ? say("inferring") : (inference.problem ?? "");
}

function paint() {
  paintFields();
  showRows($("first-rows"), tableFile.table);
  showFacts($("inferred"), inference?.facts);
  $("inference-note").textContent = inferenceNote();
  $("inference-note").hidden = !inferenceNote();
  $("inference-note").classList.toggle("failed", Boolean(inference?.problem));
  $("infer-again").hidden = !inference?.canRetry;
}

for (const name of FIELDS) {
  fields[name].oninput = () => {
    chosen[name] = fields[name].value;
    update();
  };
}
$("infer-again").onclick = update;
$("all-inputs").onclick = () => {
  chosen.drop = [];
  chosen.keep = [];
  update();
};
$("no-inputs").onclick = () => {
  chosen.drop = [...tableFile.table.columns];
  chosen.keep = [];
  update();
};
addEventListener("repaint", paint);
addEventListener("translate", infer);
tableFile.restore();
