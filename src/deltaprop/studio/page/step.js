// The Step tab. Every computed number comes from the server's `explain`.

import { $, ask, choices, element, fillChoices, oneAtATime, short } from "./common.js";
import { say } from "./words.js";

const [WIDTH, HEIGHT, RADIUS] = [1200, 440, 43];
const fields = $("step-settings").elements;
let sizes, given, worked; // the layers; the numbers that can be edited; and the server's answer
let stage = 0;

const range = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const placeOf = (layer, unit) => [70 + (layer * 930) / (sizes.length - 1), 30 + ((unit + 0.5) * (HEIGHT - 30)) / sizes[layer]];

function stages() {
  const layers = range(sizes.length - 1, (at) => at + 1);
  const along = (kind, order) => order.map((layer) => ({ kind, layer }));
  return [...along("forward", layers), { kind: "loss" }, ...along("backward", layers.toReversed()), { kind: "gradients" }, { kind: "update" }];
}

function put(node, x, y) {
  Object.assign(node.style, { left: `${(100 * x) / WIDTH}%`, top: `${(100 * y) / HEIGHT}%` });
  $("numbers").append(node);
  return node;
}

const caption = (text, className, ...place) => put(element("span", { className }, text), ...place);

function box(row, at, name) {
  const input = element("input", { value: short(row[at]), ariaLabel: name, autocomplete: "off" });
  input.oninput = () => {
    const value = Number(input.value.normalize("NFKC").replace(",", ".") || NaN);
    input.ariaInvalid = String(!Number.isFinite(value));
    if (!Number.isFinite(value)) return;
    row[at] = value;
    explain();
  };
  return input;
}

// Visits each weight, with the ends of its wire and the place of its box.
function eachWeight(visit) {
  given.weights.forEach((matrix, layer) =>
    matrix.forEach((row, from) =>
      row.forEach((weight, to) => {
        const [start, end] = [placeOf(layer, from), placeOf(layer + 1, to)];
        const share = sizes[layer + 1] === 1 ? 0.45 : sizes[layer + 1] > 2 ? 0.37 : 0.3;
        visit({ weight, row, layer, from, to, start, end, middle: start.map((at, axis) => at + share * (end[axis] - at)) });
      }),
    ),
  );
}

// The boxes are made once for a network, so that typing in one keeps the focus.
function layOut() {
  $("numbers").replaceChildren();
  const labelled = (name, row, at, ...place) => put(element("label", {}, name, box(row, at, name.trim())), ...place);
  given.inputs.forEach((_, at) => labelled(`x${at + 1}\n`, given.inputs, at, ...placeOf(0, at)));
  eachWeight(({ row, layer, from, to, middle }) => put(box(row, to, say("weight", layer + 1, from + 1, to + 1)), ...middle));
  given.biases.forEach((row, layer) =>
    row.forEach((_, at) => labelled("b ", row, at, placeOf(layer + 1, at)[0] - 6, placeOf(layer + 1, at)[1] + RADIUS + 17)),
  );
  given.targets.forEach((_, at) => labelled(`y${at + 1}\n`, given.targets, at, WIDTH - 60, placeOf(sizes.length - 1, at)[1]));
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  $("wires").append(node);
}

function paintDiagram(all) {
  const { kind, layer: current } = all[stage];
  const isReached = (sought, layer) => all.slice(0, stage + 1).some((each) => each.kind === sought && each.layer === layer);
  $("wires").replaceChildren();
  for (const each of $("numbers").querySelectorAll(":scope > span")) each.remove();
  eachWeight(({ weight, layer, from, to, start: [x1, y1], end: [x2, y2], middle: [x, y] }) => {
    const isActive = { forward: layer + 1 === current, backward: layer === current, loss: false }[kind] ?? true;
    const look = `${weight < 0 ? "negative" : ""} ${isActive ? `active ${kind}` : ""}`;
    shape("line", { x1, y1, x2, y2, class: look, "stroke-width": 1.5 + 4 * Math.min(Math.abs(weight), 2) });
    const extra = { gradients: ["∂", worked.weight_gradients], update: ["→", worked.new_weights] }[kind];
    if (extra) caption(`${extra[0]} ${short(extra[1][layer][from][to])}`, "slope", x, y + 23);
  });
  sizes.forEach((size, layer) => {
    caption(layer ? say("layer", layer) : say("inputs"), "heading", placeOf(layer, 0)[0], 10);
    range(size, (unit) => {
      const [cx, cy] = placeOf(layer, unit);
      shape("circle", { cx, cy, r: RADIUS, class: layer === current ? "active" : "" });
      const of = (values) => short(values[layer - 1][0][unit]);
      if (isReached("forward", layer)) caption(`z ${of(worked.weighted_sums)}\na ${of(worked.activations)}`, "unit", cx, cy);
      if (isReached("backward", layer)) caption(`δ ${of(worked.deltas)}`, "slope", cx + RADIUS + 42, cy - 34);
    });
  });
  caption(say("targets"), "heading", WIDTH - 60, 10);
  if (isReached("loss")) caption(`L = ${short(worked.loss, 4)}`, "unit", WIDTH - 60, HEIGHT - 20);
}

function paint() {
  if (!worked || String(worked.sizes) !== String(sizes)) return;
  const all = stages();
  paintDiagram(all);
  if ($("stages").children.length !== all.length) {
    $("stages").replaceChildren(...all.map((_, at) => element("button", { onclick: () => goTo(at) })));
  }
  all.forEach(({ kind, layer }, at) => Object.assign($("stages").children[at], { textContent: say(kind, layer), ariaCurrent: at === stage }));
  $("stage-help").textContent = say(`${all[stage].kind}Help`, all[stage].layer, short(worked.loss, 4), short(worked.new_loss, 4));
  $("equations").textContent = worked.stages[stage].join("\n");
  $("back").disabled = stage === 0;
  $("next").textContent = say(stage === all.length - 1 ? "apply" : "next");
}

function goTo(at) {
  stage = at;
  paint();
}

const explain = oneAtATime(async () => {
  worked = await ask("step", { ...given, activation: fields.activation.value, loss: fields.loss.value, rate: Number(fields.rate.value) });
  paint();
});

function begin() {
  sizes = fields.sizes.value.split("-").map(Number);
  const tenths = () => (Math.ceil(9 * Math.random()) * (Math.random() < 0.4 ? -1 : 1)) / 10;
  given = {
    inputs: [1, 0.5, -0.5].slice(0, sizes[0]),
    targets: [1, 0].slice(0, sizes.at(-1)),
    weights: sizes.slice(1).map((size, layer) => range(sizes[layer], () => range(size, tenths))),
    biases: sizes.slice(1).map((size) => range(size, tenths)),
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
  Object.assign(given, { weights: worked.new_weights, biases: worked.new_biases });
  restart();
};
let language = document.documentElement.lang;
addEventListener("repaint", () => {
  if (language !== (language = document.documentElement.lang)) layOut();
  paint();
});
begin();
