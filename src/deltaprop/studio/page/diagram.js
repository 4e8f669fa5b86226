// This module draws the network of the Step tab.
//
// Each unit lists the weights that lead into it, one below the other, and each wire passes through its own
// weight. The browser lays these lists out, so no number can cover another. The wires are drawn afterwards.

import { $, element } from "./common.js";
import { parseNumber, short } from "./numbers.js";
import { say } from "./words.js";

let layers = []; // Each layer lists its units, and each unit holds its elements.
let lossLabel;

// Returns a box that edits one entry. An entry holds the `text` that is shown, and its `value`.
function box(entry, ariaLabel, onEdit) {
  const input = element("input", { value: entry.text, ariaLabel, autocomplete: "off" });
  const markInvalid = () => (input.ariaInvalid = String(!Number.isFinite(entry.value)));
  input.oninput = () => {
    entry.text = input.value;
    entry.value = parseNumber(input.value);
    markInvalid();
    onEdit();
  };
  markInvalid();
  return input;
}

// Returns the elements of an input or a target, which is a box in a circle.
function givenUnit(name, entry, onEdit) {
  const circle = element("label", { className: "circle" }, name, box(entry, name, onEdit));
  return { circle, node: element("div", { className: "unit" }, circle) };
}

// Returns the elements of a weight or a bias: its name, its box, and a place for its gradient.
function parameter(name, ariaLabel, entry, onEdit) {
  const slope = element("span", { className: "slope" });
  const label = element("span", { className: "name" }, name);
  const node = element("div", { className: "parameter" }, label, box(entry, ariaLabel, onEdit), slope);
  return { entry, slope, node };
}

// The layers count from 1 here, since the inputs are layer 0.
function computingUnit(network, layer, unit, onEdit) {
  const weights = network.weights[layer - 1].map((row, from) => {
    const name = `w${layer}[${from + 1},${unit + 1}]`;
    return parameter(name, say("weight", layer, from + 1, unit + 1), row[unit], onEdit);
  });
  const biasName = `b${layer}[${unit + 1}]`;
  const bias = parameter(biasName, say("bias", layer, unit + 1), network.biases[layer - 1][unit], onEdit);
  bias.node.classList.add("bias");
  const values = element("span", { className: "values" });
  const delta = element("span", { className: "slope" });
  const circle = element("div", { className: "circle" }, values, delta);
  const list = element("div", { className: "parameters" }, ...weights.map(({ node }) => node), bias.node);
  return { weights, bias, values, delta, circle, node: element("div", { className: "unit" }, list, circle) };
}

function column(heading, units, ...extras) {
  const list = element("div", { className: "units" }, ...units.map(({ node }) => node));
  return element("div", { className: "layer" }, element("h2", {}, heading), list, ...extras);
}

// Makes the boxes. This is done once for a network, so that typing in a box keeps the focus.
export function layOut(network, onEdit) {
  const given = (letter, entries) => entries.map((entry, unit) => givenUnit(`${letter}${unit + 1}`, entry, onEdit));
  const computing = network.biases.map((row, index) =>
    row.map((_, unit) => computingUnit(network, index + 1, unit, onEdit)),
  );
  layers = [given("x", network.inputs), ...computing];
  lossLabel = element("b", { id: "step-loss" });
  const columns = layers.map((units, layer) => column(layer === 0 ? say("inputs") : say("layer", layer), units));
  $("numbers").replaceChildren(...columns, column(say("targets"), given("y", network.targets), lossLabel));
}

// Returns the middle of each side of an element, as a point of the diagram.
function sides(node) {
  const origin = $("diagram").getBoundingClientRect();
  const { left, top, width, height } = node.getBoundingClientRect();
  const point = (across, down) => [left - origin.left + across * width, top - origin.top + down * height];
  return { left: point(0, 0.5), right: point(1, 0.5), top: point(0.5, 0), bottom: point(0.5, 1), middle: point(0.5, 0.5) };
}

// On a narrow screen the layers stand one below another, and the wires end above a unit's list of weights.
function wirePoints(source, weight, unit) {
  const isNarrow = getComputedStyle($("numbers")).flexDirection === "column";
  if (isNarrow) return [sides(source.circle).bottom, sides(unit.node).top];
  const { left, right } = sides(weight.node);
  return [sides(source.circle).right, left, right, sides(unit.circle).middle];
}

// Returns whether a stage uses the wires that lead into a layer.
function usesWires(stage, layer) {
  if (stage.kind === "forward") return stage.layer === layer;
  if (stage.kind === "backward") return stage.layer === layer - 1;
  return stage.kind !== "loss";
}

function wire(points, weight, stage, layer) {
  const line = document.createElementNS("http://www.w3.org/2000/svg", "polyline");
  line.setAttribute("points", points.join(" "));
  line.setAttribute("stroke-width", 1.5 + 3 * Math.min(Math.abs(weight) || 0, 2));
  if (weight < 0) line.classList.add("negative");
  if (usesWires(stage, layer)) line.classList.add("active", stage.kind);
  return line;
}

function paintWires(stage) {
  const lines = [];
  for (let layer = 1; layer < layers.length; layer++) {
    for (const unit of layers[layer]) {
      unit.weights.forEach((weight, from) => {
        const points = wirePoints(layers[layer - 1][from], weight, unit);
        lines.push(wire(points, weight.entry.value, stage, layer));
      });
    }
  }
  $("wires").replaceChildren(...lines);
}

// Returns the text beside a weight or a bias. It is empty until the gradients have been worked out.
function slopeText(stage, gradient, newValue) {
  if (stage.kind === "gradients") return `∂ ${short(gradient)}`;
  return stage.kind === "update" ? `→ ${short(newValue, 4)}` : "";
}

function paintUnit(parts, layer, unit, explanation, reached) {
  const stage = reached.at(-1);
  const isReached = (kind) => reached.some((other) => other.kind === kind && other.layer === layer);
  const index = layer - 1; // The server's arrays leave out the layer of inputs.
  const value = (arrays) => short(arrays[index][0][unit]);
  if (isReached("forward")) {
    parts.values.textContent = `z ${value(explanation.weighted_sums)}\na ${value(explanation.activations)}`;
  }
  if (isReached("backward")) parts.delta.textContent = `δ ${value(explanation.deltas)}`;
  parts.weights.forEach(({ slope }, from) => {
    const gradient = explanation.weight_gradients[index][from][unit];
    slope.textContent = slopeText(stage, gradient, explanation.new_weights[index][from][unit]);
  });
  const biasGradient = explanation.bias_gradients[index][unit];
  parts.bias.slope.textContent = slopeText(stage, biasGradient, explanation.new_biases[index][unit]);
}

// Shows the results of the stages that are `reached`. Without an explanation, it shows no results.
export function paintDiagram(explanation, reached) {
  const stage = reached.at(-1);
  for (const result of $("numbers").querySelectorAll(".values, .slope, #step-loss")) result.textContent = "";
  for (let layer = 1; layer < layers.length; layer++) {
    layers[layer].forEach((parts, unit) => {
      parts.circle.classList.toggle("active", layer === stage.layer);
      if (explanation) paintUnit(parts, layer, unit, explanation, reached);
    });
  }
  const showsLoss = explanation && reached.some(({ kind }) => kind === "loss");
  if (showsLoss) lossLabel.textContent = `L = ${short(explanation.loss, 4)}`;
  paintWires(stage);
}
