// This module draws the charts of the Train tab. Each function takes a canvas and the server's numbers.

import { colour, short, unpack } from "./common.js";
import { drawDirections, raster, rgb, signedRaster } from "./pictures.js";
import { say } from "./words.js";

const MORE_COLOURS = ["#2f9e44", "#9c36b5", "#e0a800", "#0c8599", "#d6336c", "#868e96"];

// Clears a canvas, and returns a context that counts in CSS pixels. `size` is the size of its font.
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  const size = 0.8 * parseFloat(getComputedStyle(document.documentElement).fontSize);
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: `${size}px system-ui`, textBaseline: "middle", fillStyle: colour("soft") });
  return { context, width, height, size };
}

// Returns about `count` round numbers between the two ends of a range.
function ticks([low, high], count, minStep = 0) {
  const roughStep = Math.max((high - low) / count, minStep);
  const unit = 10 ** Math.floor(Math.log10(roughStep));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= roughStep);
  const first = Math.ceil(low / step);
  const last = Math.floor(high / step);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

// Returns a range that holds the values with some room. It has a width even if they are all equal.
function padded(values) {
  const low = Math.min(...values);
  const high = Math.max(...values);
  const margin = 0.06 * (high - low) || 0.05 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

// Draws a grid with its labels, and returns the functions that turn values into positions.
function axes(canvas, xRange, yRange, { names = [], format = (value) => short(value, 4), minStep = 0 } = {}) {
  const { context, width, height, size } = surface(canvas);
  const [xName = "", yName = ""] = names;
  const left = size * (yName ? 5 : 3.8);
  const right = width - size;
  const top = size / 2;
  const bottom = height - 3 * size;
  const x = (value) => left + ((value - xRange[0]) / (xRange[1] - xRange[0])) * (right - left);
  const y = (value) => bottom - ((value - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - top);

  function write(text, textX, textY, alignment) {
    context.fillStyle = colour("soft");
    context.textAlign = alignment;
    context.fillText(text, textX, textY, width);
  }

  function gridLine(...box) {
    context.fillStyle = colour("line");
    context.fillRect(...box);
  }

  for (const value of ticks(yRange, 5)) {
    gridLine(left, Math.round(y(value)), right - left, 1);
    write(format(value), left - 6, y(value), "right");
  }
  for (const value of ticks(xRange, 6, minStep)) {
    gridLine(Math.round(x(value)), bottom, 1, 4);
    write(short(value, 4), x(value), bottom + size, "center");
  }
  write(xName, (left + right) / 2, bottom + 2.3 * size, "center");
  context.save();
  context.rotate(-Math.PI / 2);
  write(yName, -(top + bottom) / 2, size * 0.7, "center");
  context.restore();
  return { context, x, y };
}

function line(context, points, tint, lineWidth) {
  Object.assign(context, { strokeStyle: tint, lineWidth, lineJoin: "round" });
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  context.stroke();
}

function dot(context, x, y, radius, tint) {
  Object.assign(context, { fillStyle: tint, strokeStyle: colour("card"), lineWidth: 1 });
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
}

// Draws a value by epoch. A share, such as the accuracy, is labelled in percent.
export function curve(canvas, points, epochs, tint, isShare) {
  const values = points.map(([, value]) => value);
  const [low, high] = values.length ? padded(values) : [0, 1];
  const format = (value) => (isShare ? `${short(100 * value, 4)}%` : short(value));
  const range = isShare ? [low, Math.min(high, 1.002)] : [0, high];
  const { context, x, y } = axes(canvas, [0, epochs], range, { names: [say("epoch")], format, minStep: 1 });
  const positions = points.map(([epoch, value]) => [x(epoch), y(value)]);
  line(context, positions, colour(tint), 2.5);
  if (positions.length) dot(context, ...positions.at(-1), 4.5, colour(tint));
}

function boundary(canvas, { range, names, classes, winners, margins, points }) {
  const [xRange, yRange] = range;
  const { context, x, y } = axes(canvas, xRange, yRange, { names });
  const palette = [colour("cool"), colour("accent"), ...MORE_COLOURS];
  const tints = classes.map((_, index) => palette[index % palette.length]);
  const channels = tints.map(rgb);
  const confidence = unpack(margins);
  // A confidence is at most 255, so the regions stay pale enough for the points to stand out.
  const shade = (cell) => [channels[winners[cell]], confidence[cell] / 700];
  const regions = raster(Math.sqrt(winners.length), winners.length, shade);
  const [left, right] = xRange.map(x);
  const [bottom, top] = yRange.map(y);
  context.fillStyle = colour("card");
  context.fillRect(left, top, right - left, bottom - top);
  context.drawImage(regions, left, top, right - left, bottom - top);
  for (const [first, second, truth] of points) dot(context, x(first), y(second), 4, tints[truth] ?? colour("soft"));
}

function scatter(canvas, { points, name }) {
  const range = padded(points.flat());
  const { context, x, y } = axes(canvas, range, range, { names: [`${say("truth")} ${name}`, say("predicted")] });
  const diagonal = range.map((value) => [x(value), y(value)]);
  line(context, diagonal, colour("soft"), 1);
  context.globalAlpha = 0.7;
  for (const [truth, predicted] of points) dot(context, x(truth), y(predicted), 3.5, colour("accent"));
}

function confusion(canvas, { classes, counts }) {
  const { context, width, height, size } = surface(canvas);
  const left = 7 * size;
  const top = 3 * size;
  const cell = Math.min(width - left, height - top) / classes.length;

  function write(text, x, y, maxWidth, tint) {
    context.fillStyle = colour(tint);
    context.textAlign = "center";
    context.fillText(String(text).slice(0, 16), x, y, maxWidth);
  }

  write(say("predicted"), left + (cell * classes.length) / 2, 0.7 * size, width, "soft");
  write(say("truth"), left / 2, 2.1 * size, left, "soft");
  counts.forEach((row, truth) => {
    const total = Math.max(1, row.reduce((sum, count) => sum + count));
    write(classes[truth], left / 2, top + (truth + 0.5) * cell, left - 8, "text");
    write(classes[truth], left + (truth + 0.5) * cell, 2.1 * size, cell - 4, "text");
    row.forEach((count, guess) => {
      context.fillStyle = colour(guess === truth ? "cool" : "accent");
      context.globalAlpha = 0.04 + 0.55 * Math.sqrt(count / total);
      context.fillRect(left + guess * cell + 1, top + truth * cell + 1, cell - 2, cell - 2);
      context.globalAlpha = 1;
      if (count > 0) write(count, left + (guess + 0.5) * cell, top + (truth + 0.5) * cell, cell - 4, "text");
    });
  });
}

// Draws a tile for each unit, in the grid that makes the tiles largest.
function tiles(canvas, units, draw) {
  const { context, width, height } = surface(canvas);
  const sizeFor = (columns) => Math.min(width / columns, height / Math.ceil(units.length / columns));
  let columns = 1;
  for (let candidate = 2; candidate <= units.length; candidate++) {
    if (sizeFor(candidate) > sizeFor(columns)) columns = candidate;
  }
  const size = sizeFor(columns);
  const side = size - 4;
  units.forEach((unit, index) => {
    const left = (index % columns) * size;
    const top = Math.floor(index / columns) * size;
    context.fillStyle = colour("well");
    context.fillRect(left, top, side, side);
    draw(context, unpack(unit), left, top, side);
  });
}

function weights(canvas, { units }) {
  tiles(canvas, units, (context, bytes, left, top, side) => {
    context.drawImage(signedRaster(28, bytes), left, top, side, side);
  });
}

// Draws the edges that each unit looks for. Only its positive weights, the bytes above 128, are shown.
function directions(canvas, { units }) {
  tiles(canvas, units.slice(0, 16), (context, bytes, left, top, side) => {
    const strengths = Array.from(bytes, (byte) => Math.sqrt(Math.max(0, byte - 128) / 127));
    drawDirections(context, strengths, left, top, side);
  });
}

export const VIEWS = { boundary, scatter, confusion, weights, directions };
