// This module keeps the user's work over a reload. Each tab of the browser has a storage of its own.

import { complain } from "./trouble.js";
import { say } from "./words.js";

export function recall(key, initial) {
  return JSON.parse(sessionStorage.getItem(key)) ?? initial;
}

export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    complain(say("storageFull"));
  }
}
