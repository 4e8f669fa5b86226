// The Train tab.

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
  for (const each of document.querySelectorAll("[data-for]")) each.hidden = each.dataset.for !== fields.data.value;
  fields.rate.disabled = fields.dropout.disabled = choices.full_batch.includes(fields.solver.value);
  fields.target.required = fields.data.value === "table";
  $("table-facts").textContent = table ? say("tableFacts", table.name, table.rows.toLocaleString()) : "";
}

function suggest() {
  for (const [name, value] of Object.entries(SUGGESTIONS[fields.data.value])) fields[name].value = value;
  showFields();
}

function wish() {
  const sizes = fields.hidden.value.normalize("NFKC").split(/[\s,;、x-]+/).filter(Boolean).map(Number);
  if (!sizes.every(Number.isInteger)) throw new Error(say("badLayers"));
  const numbers = ["rate", "dropout", "epochs", "seed"].map((name) => [name, Number(fields[name].value)]);
  return {
    data: fields.data.value,
    target: fields.data.value === "table" ? fields.target.value : null,
    directions: Boolean(fields.directions.value),
    hidden: sizes.filter(Boolean),
    activation: fields.activation.value,
    solver: fields.solver.value,
    ...Object.fromEntries(numbers),
  };
}

const figure = (measure, value) => (measure === "accuracy" ? percent(value) : short(value, 4));

function statusText({ status, scores, measure, message, curve: points, epochs }) {
  if (status === "failed") return say("failure", message);
  if (scores?.[measure] == null) return say(status, points?.at(-1)[0], epochs);
  return say("result", say(measure), figure(measure, scores[measure]), scores.rows.toLocaleString());
}

function invite(canvas) {
  const { context, width, height, size } = surface(canvas);
  Object.assign(context, { font: `${1.25 * size}px system-ui`, textAlign: "center" }).fillText(say("noView"), width / 2, height / 2, 0.9 * width);
}

function paintCharts({ curve: points = [], epochs = Number(fields.epochs.value) || 1, measure = "accuracy", view, data }) {
  const latest = points.at(-1);
  $("loss-title").textContent = say("loss") + (latest ? `: ${short(latest[1])}` : "");
  $("score-title").textContent = say(data === "mnist" ? "onTest" : "onTraining", say(measure)) + (latest ? `: ${figure(measure, latest[2])}` : "");
  curve($("loss"), points.map(([epoch, loss]) => [epoch, loss]), epochs, "accent", false);
  curve($("score"), points.map(([epoch, , score]) => [epoch, score]), epochs, "cool", measure === "accuracy");
  const title = view ? say(view.kind) : "";
  $("view-title").textContent = ["scatter", "confusion"].includes(view?.kind) ? say(view.unseen ? "onUnseen" : "onTraining", title) : title;
  $("view").classList.toggle("empty", !view);
  (VIEWS[view?.kind] ?? invite)($("view"), view);
}

function paint() {
  const isBusy = BUSY.includes(state.status);
  $("fields").disabled = $("start").disabled = isBusy;
  $("stop").disabled = !isBusy;
  $("pause").disabled = !["running", "paused"].includes(state.status);
  $("pause").textContent = say(state.status === "paused" ? "resume" : "pause");
  $("status").textContent = statusText(state);
  $("status").className = state.status;
  $("status").setAttribute("aria-busy", state.status === "running");
  $("progress").value = state.status === "finished" ? 1 : (state.curve?.at(-1)[0] ?? 0) / (state.epochs ?? 1);
  $("results").hidden = !state.scores;
  $("draw-against").hidden = state.data !== "mnist";
  $("reader").querySelector("[value=trained]").disabled = !state.drawable;
  $("repeat").hidden = !state.command;
  $("get-toy").hidden = ["mnist", "table"].includes(state.data);
  if ($("code").textContent !== state[shownCode]) $("code").textContent = state[shownCode] ?? "";
  if (!$("train").hidden) paintCharts(state);
}

async function follow() {
  if (isFollowing) return;
  isFollowing = true;
  try {
    do {
      const news = await ask(`run?since=${state.version}`);
      if (news) {
        state = news;
        paint();
      }
    } while (BUSY.includes(state.status) && (await new Promise((go) => setTimeout(go, POLL_MILLISECONDS, true))));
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
    fields.target.prepend(new Option(say("chooseTarget"), "", true, true));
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
    await ask("run", wish());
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
