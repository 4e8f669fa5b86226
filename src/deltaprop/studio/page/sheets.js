// This module keeps the work of the Draw tab. A sheet is one drawing or one photo.
//
// Clear and a new photo put the old sheet aside, so that Undo can bring it back.

import { recall, remember } from "./storage.js";

const MAX_EARLIER_SHEETS = 20;

// `corrections` ties the kept samples to their places. `tables` holds the cells of a photographed table.
const blankSheet = () => ({ strokes: [], photo: null, corrections: [], tables: null, isEdited: false });
const sheets = recall("sheets", [blankSheet()]);

export const currentSheet = () => sheets.at(-1);
export const isBlank = (sheet) => !sheet.photo && !sheet.strokes.length;
export const saveSheets = () => remember("sheets", sheets);
export const canUndo = () => sheets.length > 1 || !isBlank(currentSheet());

export function beginSheet(photo = null) {
  if (isBlank(currentSheet())) sheets.pop();
  sheets.push({ ...blankSheet(), photo });
  if (sheets.length > 1 + MAX_EARLIER_SHEETS) sheets.shift();
  saveSheets();
}

function contains([left, top, right, bottom], [x, y]) {
  return x >= left && x <= right && y >= top && y <= bottom;
}

// Takes back the last stroke or, if there is none, the last Clear or photo.
export function undo() {
  const sheet = currentSheet();
  const stroke = sheet.strokes.pop();
  if (stroke) {
    // Whatever is drawn in this place next is another character.
    const isTouched = ({ box }) => stroke.some((point) => contains(box, point));
    sheet.corrections = sheet.corrections.filter((correction) => !isTouched(correction));
  } else {
    sheets.pop();
    if (!sheets.length) sheets.push(blankSheet());
  }
  saveSheets();
}
