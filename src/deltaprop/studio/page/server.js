// This module talks to the server.

import { element, sleep } from "./common.js";
import { describeField, reword } from "./messages.js";
import { complain } from "./trouble.js";
import { language, say } from "./words.js";

const FORBIDDEN = 403;
const GONE = 410;
const RETRY_MILLISECONDS = 1000;
const token = new URLSearchParams(location.search).get("token");

// The server doesn't have a file or a run any more, because it was started again.
export class GoneError extends Error {}

// A request got no answer, so it may succeed if it is sent again.
export class OfflineError extends Error {}

// A request without a body is a GET. A file is posted as it is, and anything else as JSON.
function fetchOptions(body) {
  if (body === undefined) return {};
  if (body instanceof Blob) return { method: "POST", body };
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

async function errorOf(response) {
  if (response.status === FORBIDDEN) return new Error(say("oldAddress"));
  if (response.status === GONE) return new GoneError(say("gone"));
  const { error, field } = await response.json().catch(() => ({}));
  if (field) return new Error(describeField(field));
  return new Error(error ? reword(error) : say("unexpected"));
}

async function request(path, body, query) {
  const given = Object.entries({ ...query, token, lang: language() }).filter(([, value]) => value !== null);
  let response;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(given)}`, fetchOptions(body));
  } catch {
    throw new OfflineError(say("offline"));
  }
  if (!response.ok) throw await errorOf(response);
  return response;
}

export async function ask(path, body, query = {}) {
  const response = await request(path, body, query);
  return response.json();
}

// Asks until there is an answer, and shows the trouble meanwhile.
export async function keepAsking(path, query = {}) {
  let hasComplained = false;
  while (true) {
    try {
      const answer = await ask(path, undefined, query);
      if (hasComplained) complain(null);
      return answer;
    } catch (error) {
      if (error instanceof GoneError) throw error;
      complain(error.message);
      hasComplained = true;
      await sleep(RETRY_MILLISECONDS);
    }
  }
}

export const choices = await keepAsking("choices");

// Sends a file to the server, and returns its `id` and its `name`.
export function upload(file) {
  if (file.size > choices.max_bytes) throw new Error(say("tooLarge", file.name, choices.max_bytes / 2 ** 20));
  return ask("uploads", file, { name: file.name });
}

export async function fetchFile(fileName, path, body, query = {}) {
  const response = await request(path, body, query);
  return new File([await response.blob()], fileName);
}

export async function download(fileName, path, body, query = {}) {
  const href = URL.createObjectURL(await fetchFile(fileName, path, body, query));
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
