// This module shows errors in a banner. The banner floats, so that the page under the pen doesn't move.

import { $ } from "./common.js";

let complaints = 0;

// Shows a message or, for null, hides the banner.
export function complain(message) {
  if (message) complaints++;
  $("trouble-text").textContent = message ?? "";
  $("trouble").hidden = !message;
}

// Wraps a handler, so that whatever goes wrong in it is shown. Success clears an older message.
export const showingTrouble = (action) => async (...values) => {
  const complaintsBefore = complaints;
  try {
    await action(...values);
    if (complaints === complaintsBefore) complain(null);
  } catch (error) {
    complain(error.message);
  }
};

// Wraps the handler of a button, which is then disabled until the handler has ended.
export const disablingButton = (action) => async ({ currentTarget: button }) => {
  button.disabled = true;
  await showingTrouble(action)();
  button.disabled = false;
};

// Calls that arrive while one is under way collapse into a single later one.
export function latestOnly(action) {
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

$("close-trouble").onclick = () => complain(null);
