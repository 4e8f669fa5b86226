// This module runs the Train tab.

import { curve, surface, VIEWS } from "./charts.js";
import { $, ask, checkSize, choices, complain, download, fillChoices, percent, short, showingTrouble } from "./common.js";
import { say } from "./words.js";

const BUSY = ["starting", "running", "paused", "scoring"];
const POLL_MILLISECONDS = 80;
const TOY = { activation: "tanh", solver: "adam", rate: 0.02, epochs: 150 };
const SUGGESTIONS = {
  spirals: { ...TOY, hidden: "24, 24", epochs: 200 },
  circles: { ...TOY, hidden: "6" },
  xor: { ...TOY, hidden: "4" },
  mnist: { hidden: "100", activation: "relu", solver: "adamw", rate: 0.004, epochs: 20 },
  table: { hidden: "64, 32", activation: "silu", solver: "adamw", rate: 0.01, epochs: 100 },
};
const fields = $("settings").elements;
let state = { status: "idle", version: -1 };
let table = null;
let shownCode = "command";
let isFollowing = false;

function showFields() {
  for (const field of document.querySelectorAll("[data-for]")) field.hidden = field.dataset.for !== fields.data.value;
  const isFullBatch = choices.full_batch.includes(fields.solver.value);
  fields.rate.disabled = isFullBatch;
  fields.dropout.disabled = isFullBatch;
  fields.target.required = fields.data.value === "table";
  $("table-facts").textContent = table ? say("tableFacts", table.name, table.rows.toLocaleString()) : "";
}

function suggest() {
  for (const [name, value] of Object.entries(SUGGESTIONS[fields.data.value])) fields[name].value = value;
  showFields();
}

// Returns the settings as the server takes them.
function trainingForm() {
  const words = fields.hidden.value.normalize("NFKC").split(/[\s,;、x-]+/);
  const sizes = words.filter((word) => word !== "").map(Number);
  if (!sizes.every(Number.isInteger)) throw new Error(say("badLayers"));
  return {
    data: fields.data.value,
    target: fields.data.value === "table" ? fields.target.value : null,
    directions: Boolean(fields.directions.value),
    hidden: sizes.filter((size) => size !== 0),
    activation: fields.activation.value,
    solver: fields.solver.value,
    rate: Number(fields.rate.value),
    dropout: Number(fields.dropout.value),
    epochs: Number(fields.epochs.value),
    seed: Number(fields.seed.value),
  };
}

const figure = (measure, value) => (measure === "accuracy" ? percent(value) : short(value, 4));

// Each point of the curve holds an epoch, its loss and its score.
const lastEpoch = (points) => points?.at(-1)[0] ?? 0;

function statusText({ status, scores, measure, message, curve: points, epochs }) {
  if (status === "failed") return say("failure", message);
  const score = scores?.[measure] ?? null;
  if (score === null) return say(status, lastEpoch(points), epochs);
  return say("result", say(measure), figure(measure, score), scores.rows.toLocaleString());
}

function invite(canvas) {
  const { context, width, height, size } = surface(canvas);
  context.font = `${1.25 * size}px system-ui`;
  context.textAlign = "center";
  context.fillText(say("noView"), width / 2, height / 2, 0.9 * width);
}

function viewTitle(view) {
  if (!view) return "";
  const showsRows = view.kind === "scatter" || view.kind === "confusion";
  if (!showsRows) return say(view.kind);
  return say(view.unseen ? "onUnseen" : "onTraining", say(view.kind));
}

function paintCharts({ curve: points = [], epochs = Number(fields.epochs.value) || 1, measure = "accuracy", view, data }) {
  let lossTitle = say("loss");
  let scoreTitle = say(data === "mnist" ? "onTest" : "onTraining", say(measure));
  if (points.length) {
    const [, loss, score] = points.at(-1);
    lossTitle += `: ${short(loss)}`;
    scoreTitle += `: ${figure(measure, score)}`;
  }
  $("loss-title").textContent = lossTitle;
  $("score-title").textContent = scoreTitle;
  const losses = points.map(([epoch, loss]) => [epoch, loss]);
  const scores = points.map(([epoch, , score]) => [epoch, score]);
  curve($("loss"), losses, epochs, "accent", false);
  curve($("score"), scores, epochs, "cool", measure === "accuracy");
  $("view-title").textContent = viewTitle(view);
  $("view").classList.toggle("empty", !view);
  const drawView = VIEWS[view?.kind] ?? invite;
  drawView($("view"), view);
}

function paint() {
  const isBusy = BUSY.includes(state.status);
  $("fields").disabled = isBusy;
  $("start").disabled = isBusy;
  $("stop").disabled = !isBusy;
  $("pause").disabled = !["running", "paused"].includes(state.status);
  $("pause").textContent = say(state.status === "paused" ? "resume" : "pause");
  $("status").textContent = statusText(state);
  $("status").className = state.status;
  $("status").setAttribute("aria-busy", state.status === "running");
  $("progress").value = state.status === "finished" ? 1 : lastEpoch(state.curve) / (state.epochs ?? 1);
  $("results").hidden = !state.scores;
  $("draw-against").hidden = state.data !== "mnist";
  $("reader").querySelector("[value=trained]").disabled = !state.drawable;
  $("repeat").hidden = !state.command;
  $("get-toy").hidden = ["mnist", "table"].includes(state.data);
  if ($("code").textContent !== state[shownCode]) $("code").textContent = state[shownCode] ?? "";
  if (!$("train").hidden) paintCharts(state);
}

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Asks the server for the state of the run again and again, until the run has ended.
async function follow() {
  if (isFollowing) return;
  isFollowing = true;
  try {
    while (true) {
      const news = await ask(`run?since=${state.version}`);
      if (news) {
        state = news;
        paint();
      }
      if (!BUSY.includes(state.status)) break;
      await sleep(POLL_MILLISECONDS);
    }
  } catch (error) {
    complain(error.message);
  }
  isFollowing = false;
}

const openTable = showingTrouble(async (file) => {
  checkSize(file);
  table = null;
  fillChoices(fields.target, []);
  try {
    table = await ask(`table?name=${encodeURIComponent(file.name)}`, file);
    fillChoices(fields.target, table.columns);
    const prompt = new Option(say("chooseTarget"), "");
    prompt.defaultSelected = true;
    prompt.selected = true;
    fields.target.prepend(prompt);
  } finally {
    showFields();
  }
});

fillChoices(fields.activation, choices.activations);
fillChoices(fields.solver, choices.solvers);
fields.data.onchange = suggest;
fields.solver.onchange = () => {
  fields.rate.value = fields.solver.value === "sgd" ? 0.1 : SUGGESTIONS[fields.data.value].rate;
  showFields();
};
$("open-table").onclick = () => $("table").click();
$("table").onchange = ({ target }) => {
  if (target.files.length) openTable(target.files[0]);
  target.value = "";
};
addEventListener("drop", ({ dataTransfer: { files } }) => {
  if ($("train").hidden || !files.length || BUSY.includes(state.status)) return;
  fields.data.value = "table";
  suggest();
  openTable(files[0]);
});
$("settings").onsubmit = (event) => {
  event.preventDefault();
  showingTrouble(async () => {
    await ask("run", trainingForm());
    follow();
  })();
};
$("pause").onclick = showingTrouble(() => ask(state.status === "paused" ? "run/resume" : "run/pause", {}));
$("stop").onclick = showingTrouble(() => ask("run/stop", {}));
$("get-model").onclick = showingTrouble(() => download("model"));
$("get-toy").onclick = showingTrouble(() => download(`toy/${state.data}`));
$("get-report").onclick = showingTrouble(({ target }) => {
  target.disabled = true;
  return download("report").finally(() => (target.disabled = false));
});
$("draw-against").onclick = () => {
  $("reader").value = "trained";
  $("reader").dispatchEvent(new Event("change"));
  location.hash = "/draw";
};
for (const kind of ["command", "python"]) {
  $(`copy-${kind}`).onclick = showingTrouble(async ({ target }) => {
    shownCode = kind;
    paint();
    await navigator.clipboard.writeText(state[kind]);
    target.textContent = say("copied");
    setTimeout(() => (target.textContent = say(target.dataset.text)), 1500);
  });
}
addEventListener("repaint", () => {
  showFields();
  paint();
});
suggest();
follow();
