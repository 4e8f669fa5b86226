// This module shows what the network makes of the chosen character of the Draw tab.

import { $, colour, element, range, unpack } from "./common.js";
import { percent } from "./numbers.js";
import { drawDirections, raster, rgb, signedRaster } from "./pictures.js";

const BARS = 5;

// `likeliest` lists labels with their probabilities.
export function paintBars(likeliest = []) {
  const rows = range(BARS, (rank) => likeliest[rank] ?? ["", 0]);
  const cells = ([label, share]) => [
    element("b", {}, label),
    element("progress", { value: share, ariaHidden: "true" }),
    element("span", {}, label ? percent(share) : ""),
  ];
  $("bars").replaceChildren(...rows.flatMap(cells));
}

export function paintInsides(insides) {
  const pixels = unpack(insides?.picture ?? "");
  const ink = rgb(colour("text"));
  raster(28, 28 * 28, (index) => [ink, (pixels[index] ?? 0) / 255], $("glyph"));
  const context = $("directions").getContext("2d");
  context.clearRect(0, 0, 280, 280);
  const strengths = Array.from(unpack(insides?.directions ?? ""), (byte) => byte / 255);
  drawDirections(context, strengths, 0, 0, 280);
  $("directions-figure").hidden = Boolean(insides && !insides.directions);
  const layers = (insides?.hidden ?? []).map(unpack);
  $("hidden-layers").replaceChildren(...layers.map(layerPicture));
}

// Returns a canvas with a cell for each unit of a layer. It is from 16 to 64 cells wide.
function layerPicture(bytes) {
  const width = Math.min(64, Math.max(16, 16 * Math.ceil(bytes.length / 64)));
  const canvas = signedRaster(width, bytes);
  canvas.className = "pixels";
  return canvas;
}
