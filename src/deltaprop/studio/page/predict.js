// This module applies a model of a table to new rows, or makes its forecast.

import { $, withoutEnding } from "./common.js";
import { showFacts, showRows } from "./listings.js";
import { chosenModel } from "./models.js";
import { readWholeNumber } from "./numbers.js";
import { ask, download, OfflineError } from "./server.js";
import { recall, remember } from "./storage.js";
import { TableFile } from "./table_file.js";
import { disablingButton, latestOnly } from "./trouble.js";
import { say } from "./words.js";

const MAX_LISTED_INPUTS = 100;
const FILE_FIELDS = ["upload", "sheet", "encoding", "header", "decimal", "dates"];

let model = chosenModel();
let predictions = null; // This is the server's answer, or else a `problem`.
let changeCount = 0;

const newRows = new TableFile($("new-rows-file"), "openNewRows", update);

// Returns the table to predict for, if there is one. A forecast needs no new table: it can go on from its own.
function chosenTable() {
  if (newRows.file) return newRows.isReadable ? { name: newRows.file.name, form: newRows.form() } : null;
  if (!model.forecasts || !model.trainedOn) return null;
  const form = Object.fromEntries(FILE_FIELDS.map((name) => [name, model.trainedOn[name]]));
  return { name: model.name, form };
}

function predictionForm() {
  const steps = $("forecast-steps").value.trim();
  const ahead = model.forecasts && steps ? readWholeNumber(steps, "ahead", 1) : null;
  return { ...chosenTable().form, model: model.id, ahead };
}

const predict = latestOnly(async () => {
  if (!model || !chosenTable()) return;
  const askedAt = changeCount;
  let answer;
  try {
    answer = await ask("predictions", predictionForm());
  } catch (error) {
    answer = { problem: error.message, canRetry: error instanceof OfflineError };
  }
  if (askedAt !== changeCount) return; // The user has chosen something else meanwhile.
  predictions = answer;
  paint();
});

function update() {
  changeCount++;
  predictions = null;
  paint();
  predict();
}

function changeModel() {
  // A forecast goes on from its rows. Those of another model would give the forecast of another series.
  if (model?.forecasts || (model && chosenModel()?.forecasts)) {
    newRows.close();
    setSteps("");
  }
  model = chosenModel();
  update();
}

function setSteps(text) {
  $("forecast-steps").value = text;
  remember("forecast-steps", text);
}

function modelNote() {
  if (!model) return say("noModel");
  const targets = model.targets.join(", ");
  if (model.forecasts && chosenTable()) return say("forecasterOf", chosenTable().name, targets);
  if (model.forecasts) return say("savedForecaster", model.name, targets);
  const more = model.inputs.length > MAX_LISTED_INPUTS ? ", …" : "";
  return say("predictorOf", model.name, targets, model.inputs.slice(0, MAX_LISTED_INPUTS).join(", ") + more);
}

function predictionsNote() {
  if (!model || !chosenTable()) return "";
  if (predictions === null) return say("predicting");
  if (predictions.problem) return predictions.problem;
  const { rows, cells, doubtful_rows: doubtfulRows } = predictions;
  const sentences = [say("predictedRows", rows.toLocaleString(), chosenTable().name)];
  if (cells.length < rows) sentences.push(say("firstRows", cells.length));
  if (doubtfulRows) sentences.push(say("doubtfulRows", doubtfulRows.toLocaleString()));
  return sentences.join(" ");
}

function paint() {
  $("model-note").textContent = modelNote();
  $("prediction-fields").hidden = !model;
  $("forecast-steps").closest("label").hidden = !model?.forecasts;
  $("predictions-note").textContent = predictionsNote();
  $("predictions-note").hidden = !predictionsNote();
  $("predictions-note").classList.toggle("failed", Boolean(predictions?.problem));
  $("predict-again").hidden = !predictions?.canRetry;
  $("close-new-rows").hidden = !newRows.file;
  const notes = predictions?.notes ?? [];
  showFacts($("prediction-notes"), notes.map((note) => [say("note"), note]));
  showRows($("predictions"), predictions);
  // The predictions stand after the user's own columns, so they may be out of sight.
  const names = Array.from($("predictions").querySelectorAll("th"));
  const first = model?.forecasts ? null : names.find((name) => name.textContent.startsWith("prediction"));
  $("predictions").scrollLeft = first?.offsetLeft ?? 0;
  $("forecast-steps").placeholder = say("automatic");
  $("prediction-downloads").hidden = !predictions?.cells;
}

setSteps(recall("forecast-steps", ""));
$("forecast-steps").oninput = () => {
  remember("forecast-steps", $("forecast-steps").value);
  update();
};
$("predict-again").onclick = update;
$("close-new-rows").onclick = () => {
  newRows.close();
  update();
};
for (const ending of ["xlsx", "csv"]) {
  $(`get-${ending}`).onclick = disablingButton(() => {
    const name = `${withoutEnding(chosenTable().name)}-${model.forecasts ? "forecast" : "predictions"}.${ending}`;
    return download(name, "predictions", predictionForm(), { ending });
  });
}
$("predict").ondrop = (event) => {
  event.preventDefault();
  event.stopPropagation(); // Elsewhere on this tab, a dropped file is a table to train on.
  if (event.dataTransfer.files.length) newRows.open(event.dataTransfer.files[0]);
};
addEventListener("repaint", paint);
addEventListener("table-model", changeModel);
addEventListener("translate", update);
newRows.restore().then(update);
