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
const OPTION = /--([a-z]+)(?: (?:NAME|N|A,B|\d+|dmy|mdy)\b)?/g;

const control = (option) => `“${say(LABELS[option])}”`;

// These phrases are options with a value that the page has in a menu, or that only a menu's choice shows.
const choice = (option, text) => say("choiceOf", control(option), say(text));
const optionsWithValues = () => [
  [/--split time/g, choice("split", "splitTime")],
  [/--split random/g, choice("split", "splitRandom")],
  [/--task regression/g, choice("task", "regression")],
  [/--task classification/g, choice("task", "classification")],
  [/--ahead N(?=[.。])/g, choice("task", "forecast")],
];

// These phrases wouldn't make sense with just a label in the place of their option.
// A message keeps the language that it was made in, so the phrases of each language are always tried.
const englishPhrases = () => [
  [/ \(--[^)]*\)/g, ""],
  [/--keep NAME keeps one/g, say("tickToKeep", control("inputs"))],
  [/(?:give )?--drop (?!and )([^,.]+)(?=[,.])/g, say("untick", "$1", control("inputs"))],
  [/, unless you name the column in --keep/g, ""],
  [/--decimal , or --decimal \./g, `${control("decimal")}.`],
  [/ or --dates mdy/g, ""],
  [/ with --sheet A,B(, and their test set with --test-sheet C,D)?/g, " with --sheet"],
  [/lower the (learning )?rate.*/g, say("lowerRate", control("rate"))],
  [new RegExp(`\\. ${WITHOUT_CONTROL}[^.]*\\.`, "g"), "."],
  [new RegExp(`: [^:]*${WITHOUT_CONTROL}[^:]*$`), "."],
];

const chinesePhrases = () => [
  [/（--[^）]*）/g, ""],
  [/可用 --keep NAME 保留其中的列/g, say("tickToKeep", control("inputs"))],
  [/用 --drop (?:排除它|([^，。]+))/g, (_, column) => say("untick", column ?? "该列", control("inputs"))],
  [/，除非用 --keep 指定该列/g, ""],
  [/--decimal , 或 --decimal \./g, "--decimal"],
  [/ 或 --dates mdy/g, ""],
  [/，并用 --test-sheet C,D 选择测试集/g, ""],
  [/请降低学习率.*/g, say("lowerRate", control("rate"))],
  [new RegExp(`。可用 ${WITHOUT_CONTROL}[^。]*。`, "g"), "。"],
  [new RegExp(`：[^：]*${WITHOUT_CONTROL}[^：]*$`), "。"],
];

export function reword(message) {
  let text = message;
  for (const [phrase, replacement] of [...englishPhrases(), ...chinesePhrases(), ...optionsWithValues()]) {
    text = text.replace(phrase, replacement);
  }
  text = text.replace(OPTION, (whole, option) => (Object.hasOwn(LABELS, option) ? control(option) : whole));
  // Chinese has spaces around an option, but none around a quoted label.
  return text.replace(/(?<=\p{Script=Han}) (?=“)|(?<=”) (?=\p{Script=Han})/gu, "");
}

// Returns the message for a field of a form that the server has refused.
export function describeField(field) {
  return Object.hasOwn(LABELS, field) ? say("badField", control(field)) : say("unexpected");
}
