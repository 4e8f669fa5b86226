// This module prepares a canvas for a chart, and draws its axes.

import { colour, range } from "./common.js";

const MILLISECONDS_IN_DAY = 86_400_000;
const LABEL_GAP = 6;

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

export function widestText(context, texts) {
  return Math.max(0, ...texts.map((text) => context.measureText(text).width));
}

// Returns at most about `count` round numbers between the two ends of a range.
function ticks([low, high], count, minStep = 0) {
  const roughStep = Math.max((high - low) / count, minStep);
  const unit = 10 ** Math.floor(Math.log10(roughStep));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= roughStep);
  const first = Math.ceil(low / step);
  const last = Math.floor(high / step);
  return range(last - first + 1, (index) => (first + index) * step);
}

// Returns a range that holds the values with some room. It has a width even if they are all equal.
export function padded(values) {
  const low = values.reduce((first, second) => Math.min(first, second));
  const high = values.reduce((first, second) => Math.max(first, second));
  const margin = 0.06 * (high - low) || 0.05 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

// Writes a tick's number. Millions become "2.5M", and extreme numbers get an exponent.
export function tickText(value) {
  const size = Math.abs(value);
  let notation = size >= 1e5 ? "compact" : "standard";
  if (size >= 1e15 || (size > 0 && size < 1e-4)) notation = "scientific";
  const style = { notation, maximumSignificantDigits: 8, useGrouping: false, signDisplay: "negative" };
  return value.toLocaleString(document.documentElement.lang, style);
}

// Writes a time that is given in days since 1970. The hour is shown only if it isn't midnight.
export function dateText(days) {
  const [date, time] = new Date(Math.round(days * MILLISECONDS_IN_DAY)).toISOString().split("T");
  return time.startsWith("00:00") ? date : `${date.slice(5)} ${time.slice(0, 5)}`;
}

// Draws a grid with its labels, and returns the functions that turn values into positions.
export function axes(canvas, xRange, yRange, { names = [], xText = tickText, yText = tickText, minStep = 0 }) {
  const { context, width, height, size } = surface(canvas);
  const [xName = "", yName = ""] = names;
  const yTicks = ticks(yRange, 5);
  const xLabelWidth = widestText(context, ticks(xRange, 6, minStep).map(xText));
  const left = Math.max(2.5 * size, widestText(context, yTicks.map(yText))) + (yName ? 2.2 : 0.8) * size;
  const right = width - Math.max(size, xLabelWidth / 2);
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

  for (const value of yTicks) {
    gridLine(left, Math.round(y(value)), right - left, 1);
    write(yText(value), left - LABEL_GAP, y(value), "right");
  }
  const labelsThatFit = Math.max(2, (right - left) / (xLabelWidth + size));
  for (const value of ticks(xRange, Math.min(6, labelsThatFit), minStep)) {
    gridLine(Math.round(x(value)), bottom, 1, 4);
    write(xText(value), x(value), bottom + size, "center");
  }
  write(xName, (left + right) / 2, bottom + 2.3 * size, "center");
  context.save();
  context.rotate(-Math.PI / 2);
  write(yName, -(top + bottom) / 2, size * 0.7, "center");
  context.restore();
  return { context, x, y };
}
