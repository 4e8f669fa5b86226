// This module runs the Step tab. Every computed number comes from the server's `explain`.

import { $, ask, choices, element, fillChoices, oneAtATime, short } from "./common.js";
import { say } from "./words.js";

const WIDTH = 1200;
const HEIGHT = 440;
const RADIUS = 43;
const fields = $("step-settings").elements;
let sizes; // These are the sizes of the layers.
let editable; // These are the inputs, targets, weights and biases, which the user can edit.
let explanation; // This is the server's answer.
let stage = 0;

const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

// Returns the centre of a unit in the diagram.
function position(layer, unit) {
  const x = 70 + (layer * 930) / (sizes.length - 1);
  const y = 30 + ((unit + 0.5) * (HEIGHT - 30)) / sizes[layer];
  return [x, y];
}

function stages() {
  const layers = range(sizes.length - 1, (index) => index + 1);
  const forward = layers.map((layer) => ({ kind: "forward", layer }));
  const backward = layers.toReversed().map((layer) => ({ kind: "backward", layer }));
  return [...forward, { kind: "loss" }, ...backward, { kind: "gradients" }, { kind: "update" }];
}

function put(node, x, y) {
  Object.assign(node.style, { left: `${(100 * x) / WIDTH}%`, top: `${(100 * y) / HEIGHT}%` });
  $("numbers").append(node);
  return node;
}

const caption = (text, className, x, y) => put(element("span", { className }, text), x, y);

// Returns an input box that edits one number of a row.
function box(row, index, name) {
  const input = element("input", { value: short(row[index]), ariaLabel: name, autocomplete: "off" });
  input.oninput = () => {
    const text = input.value.normalize("NFKC").replace(",", ".");
    const value = text === "" ? NaN : Number(text);
    input.ariaInvalid = String(!Number.isFinite(value));
    if (!Number.isFinite(value)) return;
    row[index] = value;
    explain();
  };
  return input;
}

function putLabelledBox(name, row, index, x, y) {
  put(element("label", {}, name, box(row, index, name.trim())), x, y);
}

// Returns how far along its wire a weight's box stands, so that the boxes into a layer don't overlap.
function boxShare(units) {
  if (units === 1) return 0.45;
  return units === 2 ? 0.3 : 0.37;
}

// Visits each weight, with the ends of its wire and the position of its box.
function eachWeight(visit) {
  editable.weights.forEach((matrix, layer) => {
    const share = boxShare(sizes[layer + 1]);
    matrix.forEach((row, from) => {
      row.forEach((weight, to) => {
        const [x1, y1] = position(layer, from);
        const [x2, y2] = position(layer + 1, to);
        const boxX = x1 + share * (x2 - x1);
        const boxY = y1 + share * (y2 - y1);
        visit({ weight, row, layer, from, to, wire: { x1, y1, x2, y2 }, boxX, boxY });
      });
    });
  });
}

// The boxes are made once for a network, so that typing in one keeps the focus.
function layOut() {
  const { inputs, biases, targets } = editable;
  $("numbers").replaceChildren();
  inputs.forEach((_, unit) => putLabelledBox(`x${unit + 1}\n`, inputs, unit, ...position(0, unit)));
  eachWeight(({ row, layer, from, to, boxX, boxY }) => {
    const name = say("weight", layer + 1, from + 1, to + 1);
    put(box(row, to, name), boxX, boxY);
  });
  biases.forEach((row, layer) => {
    row.forEach((_, unit) => {
      const [x, y] = position(layer + 1, unit);
      putLabelledBox("b ", row, unit, x - 6, y + RADIUS + 17);
    });
  });
  targets.forEach((_, unit) => {
    const [, y] = position(sizes.length - 1, unit);
    putLabelledBox(`y${unit + 1}\n`, targets, unit, WIDTH - 60, y);
  });
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  $("wires").append(node);
}

// Returns whether a stage uses the wires that leave a layer.
function usesWires(current, layer) {
  if (current.kind === "forward") return current.layer === layer + 1;
  if (current.kind === "backward") return current.layer === layer;
  return current.kind !== "loss";
}

function paintWires(current) {
  eachWeight(({ weight, layer, from, to, wire, boxX, boxY }) => {
    const classes = [];
    if (weight < 0) classes.push("negative");
    if (usesWires(current, layer)) classes.push("active", current.kind);
    const thickness = 1.5 + 4 * Math.min(Math.abs(weight), 2);
    shape("line", { ...wire, class: classes.join(" "), "stroke-width": thickness });
    const annotate = (sign, matrices) => caption(`${sign} ${short(matrices[layer][from][to])}`, "slope", boxX, boxY + 23);
    if (current.kind === "gradients") annotate("∂", explanation.weight_gradients);
    if (current.kind === "update") annotate("→", explanation.new_weights);
  });
}

function paintDiagram(allStages) {
  const current = allStages[stage];
  const reached = allStages.slice(0, stage + 1);
  const isReached = (kind, layer) => reached.some((other) => other.kind === kind && other.layer === layer);
  $("wires").replaceChildren();
  for (const oldCaption of $("numbers").querySelectorAll(":scope > span")) oldCaption.remove();
  paintWires(current);
  sizes.forEach((size, layer) => {
    const [headingX] = position(layer, 0);
    caption(layer === 0 ? say("inputs") : say("layer", layer), "heading", headingX, 10);
    for (let unit = 0; unit < size; unit++) {
      const [cx, cy] = position(layer, unit);
      shape("circle", { cx, cy, r: RADIUS, class: layer === current.layer ? "active" : "" });
      // The server's arrays leave out the layer of inputs, and have one row.
      const value = (arrays) => short(arrays[layer - 1][0][unit]);
      if (isReached("forward", layer)) {
        caption(`z ${value(explanation.weighted_sums)}\na ${value(explanation.activations)}`, "unit", cx, cy);
      }
      if (isReached("backward", layer)) caption(`δ ${value(explanation.deltas)}`, "slope", cx + RADIUS + 42, cy - 34);
    }
  });
  caption(say("targets"), "heading", WIDTH - 60, 10);
  if (isReached("loss")) caption(`L = ${short(explanation.loss, 4)}`, "unit", WIDTH - 60, HEIGHT - 20);
}

function paint() {
  const isUpToDate = explanation && String(explanation.sizes) === String(sizes);
  if (!isUpToDate) return;
  const allStages = stages();
  paintDiagram(allStages);
  if ($("stages").children.length !== allStages.length) {
    const buttons = allStages.map((_, index) => element("button", { onclick: () => goTo(index) }));
    $("stages").replaceChildren(...buttons);
  }
  allStages.forEach(({ kind, layer }, index) => {
    const button = $("stages").children[index];
    button.textContent = say(kind, layer);
    button.ariaCurrent = index === stage;
  });
  const { kind, layer } = allStages[stage];
  $("stage-help").textContent = say(`${kind}Help`, layer, short(explanation.loss, 4), short(explanation.new_loss, 4));
  $("equations").textContent = explanation.stages[stage].join("\n");
  $("back").disabled = stage === 0;
  $("next").textContent = say(stage === allStages.length - 1 ? "apply" : "next");
}

function goTo(newStage) {
  stage = newStage;
  paint();
}

const explain = oneAtATime(async () => {
  const settings = { activation: fields.activation.value, loss: fields.loss.value, rate: Number(fields.rate.value) };
  explanation = await ask("step", { ...editable, ...settings });
  paint();
});

// Returns a random number with one decimal, from -0.9 to 0.9.
function randomTenths() {
  const tenths = Math.ceil(9 * Math.random());
  const sign = Math.random() < 0.4 ? -1 : 1;
  return (sign * tenths) / 10;
}

function begin() {
  sizes = fields.sizes.value.split("-").map(Number);
  const randomRow = (length) => range(length, randomTenths);
  editable = {
    inputs: [1, 0.5, -0.5].slice(0, sizes[0]),
    targets: [1, 0].slice(0, sizes.at(-1)),
    weights: sizes.slice(1).map((size, layer) => range(sizes[layer], () => randomRow(size))),
    biases: sizes.slice(1).map(randomRow),
  };
  restart();
}

function restart() {
  stage = 0;
  layOut();
  explain();
}

fillChoices(fields.activation, choices.activations);
fields.activation.value = "sigmoid";
fields.sizes.onchange = $("shuffle").onclick = begin;
fields.activation.onchange = fields.loss.onchange = fields.rate.onchange = explain;
$("step-settings").onsubmit = (event) => event.preventDefault();
$("back").onclick = () => goTo(stage - 1);
$("next").onclick = () => {
  if (stage < stages().length - 1) return goTo(stage + 1);
  editable.weights = explanation.new_weights;
  editable.biases = explanation.new_biases;
  restart();
};
let language = document.documentElement.lang;
addEventListener("repaint", () => {
  if (language !== document.documentElement.lang) {
    language = document.documentElement.lang;
    layOut();
  }
  paint();
});
begin();
