// This module runs the Step tab. Every computed number comes from the server's `explain`.

import { $, element, fillChoices, range } from "./common.js";
import { layOut, paintDiagram } from "./diagram.js";
import { readRate, short } from "./numbers.js";
import { ask, choices } from "./server.js";
import { recall, remember } from "./storage.js";
import { latestOnly } from "./trouble.js";
import { language, say } from "./words.js";

const FIRST_SETTINGS = { sizes: "2-2-1", activation: "sigmoid", output: "sigmoid", loss: "squared", rate: "0.5" };
const FIRST_INPUTS = [1, 0.5, -0.5];
const FIRST_TARGETS = [1, 0];
const fields = $("step-settings").elements;

// The network holds the inputs, targets, weights and biases. Each is an entry with a `text` and a `value`.
const work = recall("step", { settings: FIRST_SETTINGS, network: null, stage: 0 });
let explanation = null; // This is the server's answer, but only while it fits what the page shows.
let problem = null; // This says why there is no explanation.
let editCount = 0;

const sizes = () => work.settings.sizes.split("-").map(Number);
const toEntries = (values) => (Array.isArray(values) ? values.map(toEntries) : { text: short(values, 4), value: values });

function toValues(entries) {
  if (Array.isArray(entries)) return entries.map(toValues);
  if (!Number.isFinite(entries.value)) throw new Error(say("badNumber", entries.text));
  return entries.value;
}

function stages() {
  const layers = range(sizes().length - 1, (index) => index + 1);
  const forward = layers.map((layer) => ({ kind: "forward", layer }));
  const backward = layers.toReversed().map((layer) => ({ kind: "backward", layer }));
  return [...forward, { kind: "loss" }, ...backward, { kind: "gradients" }, { kind: "update" }];
}

// Returns the step as the server takes it, or throws an error that names the control to mend.
function stepForm() {
  const { activation, output, loss, rate } = work.settings;
  const form = { activation, output, loss, rate: readRate(rate) };
  for (const [name, entries] of Object.entries(work.network)) form[name] = toValues(entries);
  if (output === "softmax" && form.targets.length === 1) throw new Error(say("badSoftmax"));
  if (loss === "cross_entropy") {
    if (!["sigmoid", "softmax"].includes(output)) throw new Error(say("badOutput"));
    if (form.targets.some((target) => target < 0 || target > 1)) throw new Error(say("badTargets"));
  }
  return form;
}

const explain = latestOnly(async () => {
  const askedAt = editCount;
  try {
    const answer = await ask("step", stepForm());
    if (askedAt === editCount) explanation = answer;
  } catch (error) {
    if (askedAt === editCount) problem = error.message;
  }
  paint();
});

// After any edit, the old results are taken away at once, so that they can't be mistaken for new ones.
function update() {
  editCount++;
  explanation = null;
  problem = null;
  remember("step", work);
  paint();
  explain();
}

function paintStages(allStages) {
  if ($("stages").children.length !== allStages.length) {
    const buttons = allStages.map((_, index) => element("button", { onclick: () => goTo(index) }));
    $("stages").replaceChildren(...buttons);
  }
  allStages.forEach(({ kind, layer }, index) => {
    const button = $("stages").children[index];
    button.textContent = say(kind, layer);
    button.ariaCurrent = index === work.stage;
  });
  // On a phone, the stages are a strip that scrolls.
  $("stages").scrollLeft = $("stages").children[work.stage].offsetLeft - $("stages").clientWidth / 4;
  const isLast = work.stage === allStages.length - 1;
  $("back").disabled = work.stage === 0;
  $("next").disabled = isLast && !explanation;
  $("next").textContent = say(isLast ? "apply" : "next");
}

function paint() {
  const allStages = stages();
  const { kind, layer } = allStages[work.stage];
  paintStages(allStages);
  paintDiagram(explanation, allStages.slice(0, work.stage + 1));
  const losses = explanation ? [short(explanation.loss, 4), short(explanation.new_loss, 4)] : ["…", "…"];
  $("stage-help").textContent = problem ?? say(`${kind}Help`, layer, ...losses);
  $("stage-help").classList.toggle("failed", Boolean(problem));
  // While the equations are away, their box keeps its height, so that the page doesn't jump.
  $("equations").style.height = explanation ? "" : `${$("equations").offsetHeight}px`;
  $("equations").textContent = explanation?.stages[work.stage].join("\n") ?? "";
}

function goTo(stage) {
  work.stage = stage;
  remember("step", work);
  if (problem) update(); // The problem may have been a request that failed only once.
  else paint();
}

// Returns a random number with one decimal, from -0.9 to 0.9.
function randomTenths() {
  const tenths = Math.ceil(9 * Math.random());
  const sign = Math.random() < 0.4 ? -1 : 1;
  return (sign * tenths) / 10;
}

// Draws new weights. The inputs and the targets stay, as far as the network has room for them.
function drawWeights() {
  const [inputCount, ...laterSizes] = sizes();
  const randomRow = (length) => toEntries(range(length, randomTenths));
  work.network = {
    inputs: range(inputCount, (unit) => work.network?.inputs[unit] ?? toEntries(FIRST_INPUTS[unit])),
    targets: range(laterSizes.at(-1), (unit) => work.network?.targets[unit] ?? toEntries(FIRST_TARGETS[unit])),
    weights: laterSizes.map((size, layer) => range(sizes()[layer], () => randomRow(size))),
    biases: laterSizes.map(randomRow),
  };
}

function restart() {
  work.stage = 0;
  layOut(work.network, update);
  update();
}

function restartWithOtherWeights() {
  drawWeights();
  restart();
}

function takeStep() {
  work.network.weights = toEntries(explanation.new_weights);
  work.network.biases = toEntries(explanation.new_biases);
  restart();
}

fillChoices(fields.activation, choices.activations);
fillChoices(fields.output, [...choices.activations, "softmax"]);
for (const [name, value] of Object.entries(work.settings)) {
  fields[name].value = value;
  fields[name].oninput = () => {
    work.settings[name] = fields[name].value;
    if (name === "sizes") restartWithOtherWeights();
    else update();
  };
}
$("shuffle").onclick = restartWithOtherWeights;
$("step-settings").onsubmit = (event) => event.preventDefault();
$("back").onclick = () => goTo(work.stage - 1);
$("next").onclick = ({ detail: clicks }) => {
  if (work.stage < stages().length - 1) goTo(work.stage + 1);
  else if (clicks < 2) takeStep(); // A double click on Next must not run past the update.
};

let shownLanguage = language();
addEventListener("repaint", () => {
  if (shownLanguage !== language()) {
    shownLanguage = language();
    layOut(work.network, update);
    update();
  }
  paint();
});
if (!work.network) drawWeights();
layOut(work.network, update);
update();
