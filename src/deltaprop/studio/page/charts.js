// The Train tab's charts. Each takes a canvas and the server's numbers.

import { colour, short, unpack } from "./common.js";
import { drawDirections, raster, rgb, signedRaster } from "./pictures.js";
import { say } from "./words.js";

const MORE_COLOURS = ["#2f9e44", "#9c36b5", "#e0a800", "#0c8599", "#d6336c", "#868e96"];

// A clean context that counts in CSS pixels.
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  const size = 0.8 * parseFloat(getComputedStyle(document.documentElement).fontSize);
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: `${size}px system-ui`, textBaseline: "middle", fillStyle: colour("soft") });
  return { context, width, height, size };
}

function ticks([low, high], count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

function padded(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = 0.06 * (high - low) || 0.05 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

// Draws a grid with its labels, and gives the functions from values to places.
function axes(canvas, across, up, { names = [], format = (value) => short(value, 4), leastStep = 0 } = {}) {
  const { context, width, height, size } = surface(canvas);
  const [left, right, top, bottom] = [size * (names[1] ? 5 : 3.8), width - size, size / 2, height - 3 * size];
  const x = (value) => left + ((value - across[0]) / (across[1] - across[0])) * (right - left);
  const y = (value) => bottom - ((value - up[0]) / (up[1] - up[0])) * (bottom - top);
  const write = (text, at, down, textAlign) => Object.assign(context, { fillStyle: colour("soft"), textAlign }).fillText(text, at, down, width);
  const rule = (...box) => Object.assign(context, { fillStyle: colour("line") }).fillRect(...box);
  for (const value of ticks(up, 5)) {
    rule(left, Math.round(y(value)), right - left, 1);
    write(format(value), left - 6, y(value), "right");
  }
  for (const value of ticks(across, 6, leastStep)) {
    rule(Math.round(x(value)), bottom, 1, 4);
    write(short(value, 4), x(value), bottom + size, "center");
  }
  write(names[0] ?? "", (left + right) / 2, bottom + 2.3 * size, "center");
  context.save();
  context.rotate(-Math.PI / 2);
  write(names[1] ?? "", -(top + bottom) / 2, size * 0.7, "center");
  context.restore();
  return { context, x, y };
}

function line(context, points, tint, lineWidth) {
  Object.assign(context, { strokeStyle: tint, lineWidth, lineJoin: "round" }).beginPath();
  for (const point of points) context.lineTo(...point);
  context.stroke();
}

function dot(context, x, y, radius, tint) {
  Object.assign(context, { fillStyle: tint, strokeStyle: colour("card"), lineWidth: 1 }).beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
}

export function curve(canvas, points, epochs, tint, isShare) {
  const [low, high] = points.length ? padded(points.map(([, value]) => value)) : [0, 1];
  const format = (value) => (isShare ? `${short(100 * value, 4)}%` : short(value));
  const range = isShare ? [low, Math.min(high, 1.002)] : [0, high];
  const { context, x, y } = axes(canvas, [0, epochs], range, { names: [say("epoch")], format, leastStep: 1 });
  const places = points.map(([epoch, value]) => [x(epoch), y(value)]);
  line(context, places, colour(tint), 2.5);
  if (places.length) dot(context, ...places.at(-1), 4.5, colour(tint));
}

function boundary(canvas, { range, names, classes, winners, margins, points }) {
  const { context, x, y } = axes(canvas, ...range, { names });
  const palette = [colour("cool"), colour("accent"), ...MORE_COLOURS];
  const tints = classes.map((_, at) => palette[at % palette.length]);
  const [channels, sureness] = [tints.map(rgb), unpack(margins)];
  const field = raster(Math.sqrt(winners.length), winners.length, (at) => [channels[winners[at]], sureness[at] / 700]);
  const [[left, right], [bottom, top]] = [range[0].map(x), range[1].map(y)];
  context.fillStyle = colour("card");
  context.fillRect(left, top, right - left, bottom - top);
  context.drawImage(field, left, top, right - left, bottom - top);
  for (const [across, up, truth] of points) dot(context, x(across), y(up), 4, tints[truth] ?? colour("soft"));
}

function scatter(canvas, { points, name }) {
  const range = padded(points.flat());
  const { context, x, y } = axes(canvas, range, range, { names: [`${say("truth")} ${name}`, say("predicted")] });
  line(context, range.map((value) => [x(value), y(value)]), colour("soft"), 1);
  context.globalAlpha = 0.7;
  for (const [truth, predicted] of points) dot(context, x(truth), y(predicted), 3.5, colour("accent"));
}

function confusion(canvas, { classes, counts }) {
  const { context, width, height, size } = surface(canvas);
  const [left, top] = [7 * size, 3 * size];
  const cell = Math.min(width - left, height - top) / classes.length;
  const write = (text, x, y, most, tint) => Object.assign(context, { fillStyle: colour(tint), textAlign: "center" }).fillText(String(text).slice(0, 16), x, y, most);
  write(say("predicted"), left + (cell * classes.length) / 2, 0.7 * size, width, "soft");
  write(say("truth"), left / 2, 2.1 * size, left, "soft");
  counts.forEach((row, truth) => {
    const total = row.reduce((sum, count) => sum + count) || 1;
    write(classes[truth], left / 2, top + (truth + 0.5) * cell, left - 8, "text");
    write(classes[truth], left + (truth + 0.5) * cell, 2.1 * size, cell - 4, "text");
    row.forEach((count, guess) => {
      Object.assign(context, { fillStyle: colour(guess === truth ? "cool" : "accent"), globalAlpha: 0.04 + 0.55 * Math.sqrt(count / total) });
      context.fillRect(left + guess * cell + 1, top + truth * cell + 1, cell - 2, cell - 2);
      context.globalAlpha = 1;
      write(count || "", left + (guess + 0.5) * cell, top + (truth + 0.5) * cell, cell - 4, "text");
    });
  });
}

// As large as they can be, in a grid.
function tiles(canvas, units, draw) {
  const { context, width, height } = surface(canvas);
  const sizeFor = (columns) => Math.min(width / columns, height / Math.ceil(units.length / columns));
  const columns = units.map((_, at) => at + 1).reduce((best, each) => (sizeFor(each) > sizeFor(best) ? each : best));
  const size = sizeFor(columns);
  units.forEach((unit, at) => {
    const box = [(at % columns) * size, Math.floor(at / columns) * size, size - 4];
    context.fillStyle = colour("well");
    context.fillRect(...box, size - 4);
    draw(context, unpack(unit), ...box);
  });
}

export const VIEWS = {
  boundary,
  scatter,
  confusion,
  weights: (canvas, { units }) => tiles(canvas, units, (context, bytes, x, y, size) => context.drawImage(signedRaster(28, bytes), x, y, size, size)),
  directions: (canvas, { units }) =>
    tiles(canvas, units.slice(0, 16), (context, bytes, ...box) => drawDirections(context, Array.from(bytes, (byte) => Math.sqrt(Math.max(0, byte - 128) / 127)), ...box)),
};
