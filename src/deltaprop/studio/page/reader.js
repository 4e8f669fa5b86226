// This module has a drawing or a photo read by the server. The boxes come back in the paper's own units.

import { $, element, unpack } from "./common.js";
import { PEN_WIDTH, trace } from "./pen.js";
import { ask } from "./server.js";

const SENT_SCALE = 0.4; // A drawing is sent at this scale, because the reader needs no more.
// The reader takes long lines at the edge of a picture for the edge of a page. So a drawing is sent
// with a margin of this share of its height.
const MARGIN = 0.4;
const paper = $("paper");

// Moves the boxes of a reading from a picture to the paper, where that picture is at `x` and `y`.
function placeOnPaper(reading, { x, y, scale }) {
  for (const character of reading.characters) {
    const [left, top, right, bottom] = character.box.map((side) => side * scale);
    character.box = [x + left, y + top, x + right, y + bottom];
  }
  return reading;
}

// Returns the lowest and the highest coordinate of the strokes, along one axis.
function extent(strokes, axis) {
  const values = strokes.flat().map((point) => point[axis]);
  const low = values.reduce((first, second) => Math.min(first, second));
  const high = values.reduce((first, second) => Math.max(first, second));
  return [low, high];
}

export async function readDrawing(strokes, query) {
  const [left, right] = extent(strokes, 0);
  const [top, bottom] = extent(strokes, 1);
  const margin = 2 * PEN_WIDTH + MARGIN * (bottom - top);
  const x = left - margin;
  const y = top - margin;
  const width = right + margin - x;
  const height = bottom + margin - y;
  const canvas = element("canvas", { width: width * SENT_SCALE, height: height * SENT_SCALE });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(SENT_SCALE, SENT_SCALE);
  context.translate(-x, -y);
  trace(context, strokes, "black");
  // The method toBlob would be simpler, but it waits until the browser is idle.
  const [, base64] = canvas.toDataURL().split(",");
  const reading = await ask("read", new Blob([unpack(base64)]), query);
  return placeOnPaper(reading, { x, y, scale: 1 / SENT_SCALE });
}

// The reading of a photo also has its `preview`, and the `frame` in which that fits on the paper.
export async function readPhoto(photo, query) {
  const reading = await ask(`photos/${photo.id}`, undefined, query);
  const [width, height] = reading.size;
  const scale = Math.min(paper.width / width, paper.height / height);
  const x = (paper.width - scale * width) / 2;
  const y = (paper.height - scale * height) / 2;
  reading.preview = await createImageBitmap(new Blob([unpack(reading.preview)]));
  reading.frame = [x, y, scale * width, scale * height];
  return placeOnPaper(reading, { x, y, scale });
}
