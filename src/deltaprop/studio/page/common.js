// Talking to the server, and building elements. Text only ever goes in as text.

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

async function request(path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const options = body === undefined ? {} : { method: "POST", headers, body: isJson ? JSON.stringify(body) : body };
  const response = await fetch(`api/${path}`, options).catch(() => Promise.reject(new Error(say("offline"))));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ? say("failure", error) : say("unexpected"));
}

export const ask = async (path, body) => (await request(path, body)).json();
export const choices = await ask("choices");

export function checkSize(file) {
  if (file.size > choices.most_bytes) throw new Error(say("tooLarge", file.name, choices.most_bytes >> 20));
}

export async function download(path, body) {
  const response = await request(path, body);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: response.headers.get("Content-Disposition").split('"')[1] }).click();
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
