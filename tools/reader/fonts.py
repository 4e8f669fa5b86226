"""This module finds the fonts of fonts.toml, and sets lines of printed text in them."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
from labelling import Truth
from PIL import Image, ImageDraw, ImageFont

FONTS_FILE = Path(__file__).with_name("fonts.toml")
CHINESE_FONT = "long-cang-chinese"
FONT_SIZE = 64
CAPITAL_HEIGHT = 45  # At that size, a capital is about this many pixels tall.


def font_paths(folder, kind):
    """Returns the files of the fonts of one kind: "printed", "hands" or "scripts"."""
    names = tomllib.loads(FONTS_FILE.read_text())[kind].split()
    return [Path(folder, f"{name}.woff") for name in names]


def print_line(random, font_path, text, height, margins, turns):
    """Returns how much ink each pixel of a printed line has, and the truth about its characters.

    The margins are left, top, right and bottom, in heights. Each character is turned `turns` times clockwise.
    """
    boldness = int(random.choice([0, 0, 1, 2]))
    tracking = random.uniform(0.3, 1.2) if turns % 2 else random.exponential(0.05)
    left, top, right, bottom = np.multiply(margins, CAPITAL_HEIGHT).astype(int).tolist()
    canvas = Image.new("L", (left + 3 * FONT_SIZE * len(text), top + CAPITAL_HEIGHT + bottom))
    x = left
    truths = []
    for character in text:
        tile, advance = _tile(font_path, character, boldness, turns)
        corner = (round(x + (advance - tile.width) / 2), top + (CAPITAL_HEIGHT - tile.height) // 2)
        canvas.paste(255, corner, tile)
        x += advance + tracking * CAPITAL_HEIGHT
        if tile.getbbox():
            ys, xs = np.nonzero(np.asarray(tile)[::3, ::3])
            truths.append((character, 3 * (xs + 1j * ys) + complex(*corner)))

    zoom_y = height / CAPITAL_HEIGHT
    zoom_x = zoom_y * np.exp(random.normal(0, 0.1))
    canvas = canvas.crop((0, 0, max(1, int(x) + right), canvas.height))
    size = (max(4, round(canvas.width * zoom_x)), max(4, round(canvas.height * zoom_y)))
    alpha = np.asarray(canvas.resize(size, Image.Resampling.BILINEAR)) / np.float32(255)
    return alpha, [
        Truth.of(character, points.real * zoom_x + 1j * points.imag * zoom_y, turns=turns)
        for character, points in truths
        if len(points)
    ]


@cache
def _tile(font_path, character, boldness, turns):
    """Returns a square with the character in its middle, and how far the pen then moves on."""
    font = _load_font(font_path)
    side = 3 * FONT_SIZE // 2
    tile = Image.new("L", (side, side))
    base = (side + CAPITAL_HEIGHT) // 2
    ImageDraw.Draw(tile).text((side // 2, base), character, 255, font, anchor="ms", stroke_width=boldness)
    advance = CAPITAL_HEIGHT if turns % 2 else font.getlength(character) + boldness
    return tile.rotate(-90 * turns), advance


@cache
def _load_font(path):
    return ImageFont.truetype(path, FONT_SIZE)
