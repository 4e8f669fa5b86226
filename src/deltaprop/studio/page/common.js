// This module talks to the server, and builds elements. It never inserts text as HTML.

import { say } from "./words.js";

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const short = (number, digits = 3) => String(Number(number.toPrecision(digits)));
export const unpack = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function fillChoices(select, names) {
  select.replaceChildren(...names.map((name) => new Option(name, name)));
}

export function complain(message) {
  $("trouble").textContent = message ?? "";
  $("trouble").hidden = !message;
}

// Wraps a handler, so that whatever goes wrong in it is shown.
export const showingTrouble = (action) => async (...values) => {
  try {
    await action(...values);
    complain(null);
  } catch (error) {
    complain(error.message);
  }
};

// A request without a body is a GET. A file is posted as it is, and anything else as JSON.
function fetchOptions(body) {
  if (body === undefined) return {};
  if (body instanceof Blob) return { method: "POST", body };
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

async function request(path, body) {
  let response;
  try {
    response = await fetch(`api/${path}`, fetchOptions(body));
  } catch {
    throw new Error(say("offline"));
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ? say("failure", error) : say("unexpected"));
}

export async function ask(path, body) {
  const response = await request(path, body);
  return response.json();
}

export const choices = await ask("choices");

export function checkSize(file) {
  const maxMegabytes = choices.max_bytes / 2 ** 20;
  if (file.size > choices.max_bytes) throw new Error(say("tooLarge", file.name, maxMegabytes));
}

export async function download(path, body) {
  const response = await request(path, body);
  const href = URL.createObjectURL(await response.blob());
  // The name of the file stands between the quotation marks of this header.
  const [, fileName] = response.headers.get("Content-Disposition").split('"');
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Calls that arrive while one is under way collapse into a single later one.
export function oneAtATime(action) {
  let isBusy = false;
  let isStale = false;
  return async () => {
    isStale = true;
    if (isBusy) return;
    isBusy = true;
    while (isStale) {
      isStale = false;
      await showingTrouble(action)();
    }
    isBusy = false;
  };
}
