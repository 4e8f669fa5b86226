// This module writes numbers for people, and reads the numbers that they type.

import { say } from "./words.js";

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const FULL_WIDTH = /[\uff01-\uff5e]+/g;
const MAYBE_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/; // 1,000 is a thousand in English, and one in German.

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const short = (number, digits = 3) => String(Number(number.toPrecision(digits)));

// Turns the digits and the marks of a Chinese keyboard into their ASCII forms. Others stay, since 2² isn't 22.
export function toAscii(text) {
  const narrow = text.replace(FULL_WIDTH, (characters) => characters.normalize("NFKC"));
  return narrow.replaceAll("。", ".").replaceAll("−", "-").trim();
}

export const isDecimal = (text) => DECIMAL.test(text);

function parseDecimal(text) {
  if (MAYBE_THOUSANDS.test(text)) return NaN;
  const withPoint = text.replace(",", ".");
  return isDecimal(withPoint) ? Number(withPoint) : NaN;
}

// Reads a number such as 0.5, 0,5, 0。5, 5e-1 or 1/2. Any other text gives NaN.
export function parseNumber(text) {
  const parts = toAscii(text).split("/");
  const [numerator, denominator = 1] = parts.map((part) => parseDecimal(part.trim()));
  const value = numerator / denominator;
  return parts.length <= 2 && Number.isFinite(value) ? value : NaN;
}

// Returns the whole number in a text, or throws an error that names the control by its `label`.
export function readWholeNumber(text, label, least, most = 10 ** 9) {
  const value = parseNumber(text);
  const isAllowed = Number.isInteger(value) && value >= least && value <= most;
  if (!isAllowed) throw new Error(say("needsWhole", say(label), least, most.toLocaleString("en")));
  return value;
}

export function readRate(text) {
  const rate = parseNumber(text);
  if (Number.isNaN(rate) || rate <= 0) throw new Error(say("badRate"));
  return rate;
}
