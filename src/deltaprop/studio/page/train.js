// This module starts the runs of the Train tab, follows them, and shows their results.

import { curve, VIEWS } from "./charts.js";
import { surface } from "./axes.js";
import { $, element, sleep, withoutEnding } from "./common.js";
import { showFacts } from "./listings.js";
import { reword } from "./messages.js";
import { addTrainedModel } from "./models.js";
import { percent, short } from "./numbers.js";
import { ask, download, keepAsking } from "./server.js";
import { chosenData, openTable, trainingForm } from "./settings.js";
import { recall, remember } from "./storage.js";
import { complain, disablingButton, showingTrouble } from "./trouble.js";
import { say } from "./words.js";

const BUSY = ["starting", "running", "paused", "scoring", "stopping"];
const POLL_MILLISECONDS = 80;
const NO_RUN = { status: "idle" };
// These notes say how far the copied command repeats a run that was stopped.
const STOP_NOTES = {
  between_epochs: "stoppedBetween",
  within_epoch: "stoppedWithin",
  in_training: "stoppedInTraining",
  before_training: "stoppedInTraining",
  in_scoring: "stoppedInScoring",
};

let run = NO_RUN; // This is the state of this tab's last run.
let shownCode = "command";

const isBusy = () => BUSY.includes(run.status);

function figure(measure, value) {
  return measure === "accuracy" ? percent(value) : value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

function statusText({ status, scores, message, curve: points, epochs, fraction = 0, stopped, table }) {
  if (status === "failed") return say("failure", reword(message));
  if (stopped === "before_training") return say("stoppedEmpty");
  if (stopped === "in_scoring") return say("stoppedUnscored");
  const measure = ["accuracy", "rmse"].find((name) => typeof scores?.[name] === "number");
  const result = table?.ahead ? "forecastResult" : "result";
  if (measure) return say(result, say(measure), figure(measure, scores[measure]), scores.rows.toLocaleString());
  // Each point of the curve holds an epoch, its loss and its score. Many networks at once have no curve.
  if (points) return say(status, points.at(-1)[0], epochs);
  const withoutEpochs = { running: "runningShare", paused: "pausedShare", stopped: "stoppedShare" };
  return say(withoutEpochs[status] ?? status, Math.floor(100 * fraction));
}

function viewTitle(view) {
  if (!view) return "";
  const showsRows = view.kind === "scatter" || view.kind === "confusion";
  if (!showsRows) return say(view.kind === "forecast" ? "forecastOf" : view.kind, view.name);
  const title = say(view.unseen ? "onUnseen" : "onTraining", say(view.kind));
  const isCut = view.kind === "confusion" && view.classes.length < view.class_count;
  return isCut ? say("commonest", title, view.classes.length, view.class_count) : title;
}

function invite(canvas) {
  const { context, width, height, size } = surface(canvas);
  context.font = `${1.25 * size}px system-ui`;
  context.textAlign = "center";
  context.fillText(say("noView"), width / 2, height / 2, 0.9 * width);
}

function paintView(view) {
  $("view-title").textContent = viewTitle(view);
  $("view").classList.toggle("empty", !view);
  const entries = view ? VIEWS[view.kind].legend?.(view) : null;
  const items = (entries ?? []).map(([name, tint]) => {
    const swatch = element("i");
    swatch.style.background = tint;
    return element("li", {}, swatch, String(name));
  });
  $("legend").replaceChildren(...items);
  if (view) VIEWS[view.kind].draw($("view"), view);
  else invite($("view"));
}

function paintCurves({ curve: points, epochs, measure, data }) {
  const [, lastLoss, lastScore] = points.at(-1);
  const scoreName = say(data === "mnist" ? "onTest" : "onTraining", say(measure));
  $("loss-title").textContent = `${say("loss")}: ${short(lastLoss)}`;
  $("score-title").textContent = `${scoreName}: ${figure(measure, lastScore)}`;
  const losses = points.map(([epoch, loss]) => [epoch, loss]);
  const scores = points.map(([epoch, , score]) => [epoch, score]);
  curve($("loss"), losses, epochs, "accent", false);
  curve($("score"), scores, epochs, "cool", measure === "accuracy");
}

function paintCharts() {
  $("charts").hidden = chosenData() === "table" && !run.view;
  $("charts").classList.toggle("without-curves", !run.curve);
  $("charts").classList.toggle("many-classes", run.view?.kind === "confusion" && run.view.classes.length > 12);
  if ($("train").hidden || $("charts").hidden) return;
  paintView(run.view);
  if (run.curve) paintCurves(run);
}

function paintRepeat() {
  $("repeat").hidden = !run.command;
  $("get-toy").hidden = ["mnist", "table"].includes(run.data);
  $("repeat-note").hidden = !run.stopped;
  $("repeat-note").textContent = run.stopped ? say(STOP_NOTES[run.stopped], run.stop_after) : "";
  // Setting the same text again would undo the user's selection of it.
  if ($("code").textContent !== run[shownCode]) $("code").textContent = run[shownCode] ?? "";
}

function paint() {
  $("fields").disabled = isBusy();
  $("start").disabled = isBusy();
  $("stop").disabled = !isBusy() || run.status === "stopping";
  $("pause").disabled = !["running", "paused"].includes(run.status);
  $("pause").textContent = say(run.status === "paused" ? "resume" : "pause");
  $("run-title").textContent = run.table ? say("runOn", run.name, run.table.target) : (run.name ?? "");
  $("run-title").hidden = !run.name;
  $("status").textContent = statusText(run);
  $("status").className = run.status;
  $("status").setAttribute("aria-busy", run.status === "running");
  $("progress").value = run.status === "finished" ? 1 : (run.fraction ?? 0);
  $("advice").hidden = !run.exploded_loss;
  $("advice").textContent = run.exploded_loss ? say("exploded", short(run.exploded_loss)) : "";
  $("results").hidden = !run.has_model;
  $("draw-against").hidden = run.data !== "mnist";
  showFacts($("verdict"), run.facts);
  paintRepeat();
  paintCharts();
}

// Hands a new model to the part of the page that can use it.
async function shareModel() {
  if (run.data === "table") await addTrainedModel(run);
  if (run.data === "mnist") dispatchEvent(new CustomEvent("digit-model", { detail: run.id }));
}

// Asks the server for the state of a run again and again, until the run has ended.
async function follow(id) {
  try {
    do {
      const news = await keepAsking(`runs/${id}`, { since: run.version ?? -1 });
      if (news) {
        run = news;
        paint();
      }
      if (isBusy()) await sleep(POLL_MILLISECONDS);
    } while (isBusy());
    if (run.has_model) await shareModel();
  } catch (error) {
    run = NO_RUN;
    remember("run", null);
    complain(error.message);
    paint();
  }
}

const start = showingTrouble(async () => {
  const form = trainingForm();
  $("start").disabled = true;
  try {
    run = await ask("runs", form);
  } finally {
    paint();
  }
  remember("run", run.id);
  follow(run.id);
  $("run").scrollIntoView({ block: "nearest" });
});

const sendCommand = (command) => ask(`runs/${run.id}/${command}`, {});
const downloadResult = (kind, ending) => download(withoutEnding(run.name) + ending, `runs/${run.id}/${kind}`);

$("settings").onsubmit = (event) => {
  event.preventDefault();
  start();
};
$("pause").onclick = showingTrouble(() => sendCommand(run.status === "paused" ? "resume" : "pause"));
$("stop").onclick = showingTrouble(() => sendCommand("stop"));
$("get-model").onclick = disablingButton(() => downloadResult("model", ".safetensors"));
$("get-report").onclick = disablingButton(() => downloadResult("report", "-report.html"));
$("get-toy").onclick = disablingButton(() => download(run.name, `toy/${run.data}`));
$("draw-against").onclick = () => {
  $("reader").value = "trained";
  $("reader").dispatchEvent(new Event("change"));
  location.hash = "/draw";
};
for (const kind of ["command", "python"]) {
  $(`copy-${kind}`).onclick = showingTrouble(async ({ target }) => {
    shownCode = kind;
    paintRepeat();
    await navigator.clipboard.writeText(run[kind]);
    target.textContent = say("copied");
    setTimeout(() => (target.textContent = say(target.dataset.text)), 1500);
  });
}
$("train").ondrop = ({ dataTransfer: { files } }) => {
  if (files.length && !isBusy()) openTable(files[0]);
};
addEventListener("repaint", paint);

const earlierRun = recall("run", null);
if (earlierRun) follow(earlierRun);
