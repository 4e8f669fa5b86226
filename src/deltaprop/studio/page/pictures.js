// This module turns arrays of bytes into pictures.

import { colour, element } from "./common.js";

// These say which way each of the eight kinds of edge faces.
const FACINGS = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, 1], [1, -1], [-1, -1]];
const GRID = 7; // The edges are measured in this many cells along each side of an image.

// Returns the red, the green and the blue of a colour such as "#ff8800".
export function rgb(hex) {
  return [1, 3, 5].map((start) => parseInt(hex.trim().slice(start, start + 2), 16));
}

// Returns a canvas with a pixel for each cell. `shade` gives a cell's colour and its opacity, from 0 to 1.
export function raster(width, count, shade, canvas = element("canvas")) {
  Object.assign(canvas, { width, height: Math.ceil(count / width) });
  const image = new ImageData(canvas.width, canvas.height);
  for (let index = 0; index < count; index++) {
    const [channels, opacity] = shade(index);
    image.data.set([...channels, 255 * opacity], 4 * index);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Bytes above 128 are positive, and those below negative.
export function signedRaster(width, bytes) {
  const warm = rgb(colour("accent"));
  const cool = rgb(colour("cool"));
  return raster(width, bytes.length, (index) => {
    const value = (bytes[index] - 128) / 127;
    return [value >= 0 ? warm : cool, Math.abs(value) ** 0.8];
  });
}

// `strengths` go from 0 to 1, direction by direction. Each is a dash along its edge.
export function drawDirections(context, strengths, left, top, size) {
  const cell = size / GRID;
  Object.assign(context, { strokeStyle: colour("accent"), lineWidth: Math.max(1.2, cell / 11), lineCap: "round" });
  strengths.forEach((strength, index) => {
    const facing = FACINGS[Math.floor(index / GRID ** 2)];
    const row = Math.floor(index / GRID) % GRID;
    const column = index % GRID;
    const [x, y] = facing.map((part) => part / Math.hypot(...facing));
    // Each dash is moved a little off the centre, so that opposite edges don't cover each other.
    const across = left + (column + 0.5 - 0.14 * x) * cell;
    const down = top + (row + 0.5 - 0.14 * y) * cell;
    const reach = 0.5 * cell * strength;
    context.globalAlpha = Math.max(0, strength) ** 2;
    context.beginPath();
    context.moveTo(across - y * reach, down + x * reach);
    context.lineTo(across + y * reach, down - x * reach);
    context.stroke();
  });
  context.globalAlpha = 1;
}
