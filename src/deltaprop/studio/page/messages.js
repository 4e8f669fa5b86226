// The library's messages name the options of the command line. This module names the page's controls instead.

import { say } from "./words.js";

// This gives the label of the control for each option, and for the field of that name in a form.
const LABELS = {
  sheet: "sheet",
  encoding: "encoding",
  header: "header",
  decimal: "decimal",
  dates: "dates",
  target: "target",
  task: "task",
  inputs: "inputs",
  drop: "inputs",
  keep: "inputs",
  split: "split",
  time: "time",
  group: "group",
  ahead: "ahead",
  series: "series",
  known: "known",
  hidden: "hiddenLayers",
  activation: "activation",
  solver: "solver",
  rate: "rate",
  dropout: "dropout",
  epochs: "epochs",
  seed: "seed",
  label: "shouldBe",
};
// These options have no control on the page, so advice to use them is left out.
const WITHOUT_CONTROL = "--(?:test-sheet|test-last|test|lags|plain|level|kind|batch|compare|from|init)\\b";
// An option may be followed by an example of its value.
const OPTION = /--([a-z]+)(?: (?:NAME|N|A,B|\d+|regression|classification|random|time|dmy|mdy)\b)?/g;

const control = (option) => `“${say(LABELS[option])}”`;

// These phrases wouldn't make sense with just a label in the place of their option.
const phrases = () => [
  [/ \(--[^)]*\)/g, ""],
  [/--keep NAME keeps one/g, `Tick one under ${control("inputs")} to keep it`],
  [/(?:give )?--drop (?!and )([^,.]+)(?=[,.])/g, `untick $1 under ${control("inputs")}`],
  [/, unless you name the column in --keep/g, ""],
  [/--decimal , or --decimal \./g, `${control("decimal")}.`],
  [/ or --dates mdy/g, ""],
  [/ with --sheet A,B(, and their test set with --test-sheet C,D)?/g, " with --sheet"],
  [/lower the (learning )?rate.*/g, `lower ${control("rate")}.`],
  [new RegExp(`\\. ${WITHOUT_CONTROL}[^.]*\\.`, "g"), "."],
  [new RegExp(`: [^:]*${WITHOUT_CONTROL}[^:]*$`), "."],
];

export function reword(message) {
  let text = message;
  for (const [phrase, replacement] of phrases()) text = text.replace(phrase, replacement);
  return text.replace(OPTION, (whole, option) => (Object.hasOwn(LABELS, option) ? control(option) : whole));
}

// Returns the message for a field of a form that the server has refused.
export function describeField(field) {
  return Object.hasOwn(LABELS, field) ? say("badField", control(field)) : say("unexpected");
}
