// This module keeps the models of tables that this tab has trained or opened, and lets the user choose one.

import { $, chooseFileWith, withoutEnding } from "./common.js";
import { ask, download, GoneError, keepAsking, upload } from "./server.js";
import { recall, remember } from "./storage.js";
import { disablingButton, showingTrouble } from "./trouble.js";
import { say } from "./words.js";

// Each model holds its `id`, its `name` and the server's description.
// One from a run also holds the table that it was `trainedOn`, and whether it `isUnfinished`.
const shelf = recall("models", { models: [], chosenId: null });

export const chosenModel = () => shelf.models.find(({ id }) => id === shelf.chosenId) ?? null;

function choose(id) {
  shelf.chosenId = id;
  remember("models", shelf);
  paint();
  dispatchEvent(new Event("table-model"));
}

function add(model) {
  shelf.models.push(model);
  choose(model.id);
}

// Adds the model of a run that has ended. After a reload, that model may be here already.
export async function addTrainedModel({ id, name, table, stopped }) {
  if (shelf.models.some((model) => model.id === id)) return;
  const description = await keepAsking(`models/${id}`);
  const isUnfinished = Boolean(stopped) && stopped !== "in_scoring";
  add({ id, name, trainedOn: table, isUnfinished, ...description });
}

// If the file is no model of a table, the earlier choice stays.
const openModel = showingTrouble(async (file) => {
  const uploaded = await upload(file);
  add({ ...uploaded, ...(await ask(`models/${uploaded.id}`)) });
});

// The server loses all its models when it is started again.
const forgetLostModels = showingTrouble(async () => {
  try {
    if (chosenModel()) await ask(`models/${shelf.chosenId}`);
  } catch (error) {
    if (error instanceof GoneError) {
      shelf.models = [];
      choose(null);
    }
    throw error;
  }
});

function paint() {
  const options = shelf.models.map(({ id, name, targets, isUnfinished }, index) => {
    return new Option(say(isUnfinished ? "stoppedModel" : "listedModel", index + 1, name, targets.join(", ")), id);
  });
  $("models").replaceChildren(...options);
  $("models").value = shelf.chosenId;
  $("model-choice").hidden = shelf.models.length === 0;
  $("get-chosen-model").hidden = !chosenModel()?.trainedOn;
  $("unfinished-note").hidden = !chosenModel()?.isUnfinished;
}

chooseFileWith($("open-model"), $("model-file"), openModel);
$("models").onchange = () => choose($("models").value);
$("get-chosen-model").onclick = disablingButton(() => {
  const { id, name } = chosenModel();
  return download(`${withoutEnding(name)}.safetensors`, `runs/${id}/model`);
});
addEventListener("repaint", paint);
forgetLostModels();
