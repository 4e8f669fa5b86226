// Arrays of bytes as pictures.

import { colour, element } from "./common.js";

// Which way each of the eight kinds of edge faces.
const FACINGS = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, 1], [1, -1], [-1, -1]];
const PLACES = 7;

export function rgb(hex) {
  return [1, 3, 5].map((at) => parseInt(hex.trim().slice(at, at + 2), 16));
}

// `shade` gives a cell's colour and its opacity, from 0 to 1.
export function raster(width, count, shade, canvas = element("canvas")) {
  Object.assign(canvas, { width, height: Math.ceil(count / width) });
  const image = new ImageData(canvas.width, canvas.height);
  for (let at = 0; at < count; at++) {
    const [channels, opacity] = shade(at);
    image.data.set([...channels, 255 * opacity], 4 * at);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Bytes above 128 are positive, and those below negative.
export function signedRaster(width, bytes) {
  const [warm, cool] = [rgb(colour("accent")), rgb(colour("cool"))];
  return raster(width, bytes.length, (at) => [bytes[at] > 127 ? warm : cool, (Math.abs(bytes[at] - 128) / 127) ** 0.8]);
}

// `strengths` go from 0 to 1, direction by direction. Each is a dash along its edge.
export function drawDirections(context, strengths, left, top, size) {
  const cell = size / PLACES;
  Object.assign(context, { strokeStyle: colour("accent"), lineWidth: Math.max(1.2, cell / 11), lineCap: "round" });
  strengths.forEach((strength, at) => {
    const [x, y] = FACINGS[Math.floor(at / PLACES ** 2)].map((part, _, both) => part / Math.hypot(...both));
    const across = left + ((at % PLACES) + 0.5 - 0.14 * x) * cell;
    const down = top + ((Math.floor(at / PLACES) % PLACES) + 0.5 - 0.14 * y) * cell;
    const reach = 0.5 * cell * strength;
    context.globalAlpha = Math.max(0, strength) ** 2;
    context.beginPath();
    context.moveTo(across - y * reach, down + x * reach);
    context.lineTo(across + y * reach, down - x * reach);
    context.stroke();
  });
  context.globalAlpha = 1;
}
