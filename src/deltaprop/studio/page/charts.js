// This module draws the charts of the Train tab. Each function takes a canvas and the server's numbers.

import { axes, dateText, padded, surface, tickText, widestText } from "./axes.js";
import { colour, unpack } from "./common.js";
import { short } from "./numbers.js";
import { drawDirections, raster, rgb, signedRaster } from "./pictures.js";
import { say } from "./words.js";

const MORE_COLOURS = ["#2f9e44", "#9c36b5", "#e0a800", "#0c8599", "#d6336c", "#868e96"];
const GOLDEN_ANGLE = 137.5; // Hues that are this many degrees apart never repeat.
const DAYS_IN_YEAR = 365.2425;
const MIN_YEARS_ON_AXIS = 3;
const MAX_LABEL_LENGTH = 18;
const MIN_COUNT_CELL = 13; // A smaller cell of a confusion matrix has no room for its number.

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
  const [low, high] = padded(values);
  const yText = isShare ? (value) => `${short(100 * value, 4)}%` : tickText;
  const range = isShare ? [low, Math.min(high, 1.002)] : [0, high];
  const { context, x, y } = axes(canvas, [0, epochs], range, { names: [say("epoch")], yText, minStep: 1 });
  const positions = points.map(([epoch, value]) => [x(epoch), y(value)]);
  line(context, positions, colour(tint), 2.5);
  dot(context, ...positions.at(-1), 4.5, colour(tint));
}

// Returns a colour of its own for each class, in the form "#ff8800".
function classColour(index) {
  const palette = [colour("cool"), colour("accent"), ...MORE_COLOURS];
  if (index < palette.length) return palette[index];
  // A canvas turns any colour that it is given into that form.
  const context = document.createElement("canvas").getContext("2d");
  context.fillStyle = `hsl(${(index * GOLDEN_ANGLE) % 360} 70% ${35 + 12 * (index % 3)}%)`;
  return context.fillStyle;
}

function boundary(canvas, { range, names, classes, winners, margins, points }) {
  const [xRange, yRange] = range;
  const { context, x, y } = axes(canvas, xRange, yRange, { names });
  const tints = classes.map((_, index) => classColour(index));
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

// The forecast's rows hold a time, a prediction and, if there is an interval, its two ends.
function forecast(canvas, { history, backtests, forecast: future, name, is_calendar: isCalendar }) {
  const rows = [...history, ...backtests.flat(), ...future];
  const times = padded(rows.map(([time]) => time));
  const values = padded(rows.flatMap((row) => row.slice(1)));
  // A long stretch of the calendar is counted in years, so that its ticks fall on New Year's Day.
  const showsYears = isCalendar && times[1] - times[0] > MIN_YEARS_ON_AXIS * DAYS_IN_YEAR;
  const onAxis = (time) => (showsYears ? 1970 + time / DAYS_IN_YEAR : time);
  const xText = isCalendar && !showsYears ? dateText : tickText;
  const minStep = times[1] - times[0] > 2 ? 1 : 0;
  const { context, x, y } = axes(canvas, times.map(onAxis), values, { names: ["", name], xText, minStep });
  const positions = (points, column = 1) => points.map((point) => [x(onAxis(point[0])), y(point[column])]);
  if (future[0]?.length > 2) {
    context.beginPath();
    for (const corner of [...positions(future, 2), ...positions(future, 3).reverse()]) context.lineTo(...corner);
    Object.assign(context, { fillStyle: colour("accent"), globalAlpha: 0.2 });
    context.fill();
    context.globalAlpha = 1;
  }
  line(context, positions(history), colour("soft"), 1.5);
  for (const backtest of backtests) line(context, positions(backtest), colour("cool"), 2);
  line(context, positions(future), colour("accent"), 2.5);
  if (future.length === 1) dot(context, ...positions(future)[0], 4.5, colour("accent"));
}

function shortLabel(label) {
  const text = String(label);
  return text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text;
}

function confusion(canvas, { classes, counts }) {
  const { context, width, height, size } = surface(canvas);
  const labels = classes.map(shortLabel);
  const labelWidth = Math.min(widestText(context, labels), width / 4);
  const left = labelWidth + 2.2 * size;
  // Labels that are wider than their columns stand upright, and then need more room above the matrix.
  const areUpright = labelWidth > Math.max(size, Math.min(width - left, height - 3 * size) / labels.length);
  const top = areUpright ? left : 3 * size;
  const side = Math.min(width - left, height - top);
  const cell = side / labels.length;

  function write(text, x, y, { align = "center", maxWidth = labelWidth, isUpright = false }) {
    context.save();
    context.translate(x, y);
    if (isUpright) context.rotate(-Math.PI / 2);
    context.textAlign = align;
    context.fillText(text, 0, 0, maxWidth);
    context.restore();
  }

  write(say("predicted"), left + side / 2, 0.7 * size, { maxWidth: side });
  write(say("truth"), 0.7 * size, top + side / 2, { maxWidth: side, isUpright: true });
  context.font = `${Math.min(size, 0.9 * cell)}px system-ui`;
  context.fillStyle = colour("text");
  labels.forEach((label, index) => {
    const middle = (index + 0.5) * cell;
    write(label, left - 5, top + middle, { align: "right" });
    if (areUpright) write(label, left + middle, top - 5, { align: "left", isUpright: true });
    else write(label, left + middle, top - 0.8 * size, {});
  });
  context.font = `${Math.min(size, 0.6 * cell)}px system-ui`;
  counts.forEach((row, truth) => {
    const total = Math.max(1, row.reduce((sum, count) => sum + count));
    row.forEach((count, guess) => {
      const x = left + guess * cell;
      const y = top + truth * cell;
      context.fillStyle = colour(guess === truth ? "cool" : "accent");
      context.globalAlpha = 0.04 + 0.55 * Math.sqrt(count / total);
      context.fillRect(x, y, cell - 1, cell - 1);
      context.globalAlpha = 1;
      context.fillStyle = colour("text");
      if (count > 0 && cell >= MIN_COUNT_CELL) write(count, x + cell / 2, y + cell / 2, { maxWidth: cell - 2 });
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

const classLegend = ({ classes }) => classes.map((name, index) => [name, classColour(index)]);
const forecastLegend = () => [
  [say("history"), colour("soft")],
  [say("backtests"), colour("cool")],
  [say("forecastBand"), colour("accent")],
];

// A view's `legend` returns the name and the colour of each entry.
export const VIEWS = {
  boundary: { draw: boundary, legend: classLegend },
  forecast: { draw: forecast, legend: forecastLegend },
  scatter: { draw: scatter },
  confusion: { draw: confusion },
  weights: { draw: weights },
  directions: { draw: directions },
};
