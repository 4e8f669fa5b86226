"""Pictures of known text, from the test digits of MNIST and a font that no network has seen."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

import deltaprop as dp

PLAIN = dict(zip("0123456789", (3, 5, 35, 30, 4, 15, 21, 0, 128, 12), strict=True))  # their positions


@cache
def _test_digits():
    return dp.load_data("mnist").x_test


def _character(text, height):
    if text in PLAIN:
        ink = Image.fromarray(_test_digits()[PLAIN[text]]).resize(
            (height * 7 // 5,) * 2, Image.Resampling.BICUBIC
        )
    else:
        ink, pen = Image.new("L", (2 * height, height * 7 // 5)), height // 9
        draw, base = ImageDraw.Draw(ink), 1.2 * height
        if text == ".":
            draw.ellipse([0, base - 1.3 * pen, 1.3 * pen, base], 255)
        elif text == ",":
            draw.line([2 * pen, base - pen, pen, base + 0.2 * height], 255, pen)
        elif text == "-":
            draw.line([0, 0.7 * height, height / 2, 0.7 * height], 255, pen)
        else:
            draw.text((pen, base), text, 255, ImageFont.load_default(1.35 * height), anchor="ls")
    left, _, right, _ = ink.point(lambda value: value > 100).getbbox()
    return ink.crop((max(0, left - 1), 0, right + 1, ink.height))


def ink_of(text, height=50, gap=0.2, spacing=1.8):
    """Bright on black."""
    lines = text.split("\n")
    ink, end = (
        Image.new("L", ((max(map(len, lines)) + 2) * 2 * height, int((len(lines) * spacing + 1.6) * height))),
        0,
    )
    for row, line in enumerate(lines):
        x = height
        for character in line:
            if character != " ":
                tile = _character(character, height)
                ink.paste(255, (x, int((row * spacing + 0.8) * height)), tile)
            x += height if character == " " else tile.width + int(gap * height)
        end = max(end, x)
    return ink.crop((0, 0, end + height, ink.height))


def page_of(text, **options):
    return ImageOps.invert(ink_of(text, **options))


def photo_of(ink, pen=(30, 40, 130), paper=(225, 220, 205), ruled=None, squared=False, shadow=False):
    random, (y, x) = np.random.default_rng(0), np.indices((ink.height, ink.width))
    light = np.broadcast_to(np.array(paper, float), (*x.shape, 3)).copy()
    if ruled:
        light[((y + x // 60) % 45 < 2) | (squared & ((x - y // 60) % 45 < 2))] = ruled
    light += (pen - light) * (np.asarray(ink)[..., None] / 255)
    if shadow:
        light *= (1 - 0.5 * np.clip((x + y / 2 - ink.width / 2) / 6, 0, 1) - 0.2 * y / ink.height)[..., None]
    return Image.fromarray((light + random.normal(0, 3, light.shape)).clip(0, 255).astype(np.uint8))


def strokes(size, *paths, width=2):
    picture = Image.new("L", size, 255)
    for path in paths:
        ImageDraw.Draw(picture).line(path, 0, width, "curve")
    return picture


def scribble(seed):
    return strokes((200, 200), np.random.default_rng(seed).uniform(30, 170, 40).tolist(), width=4)


def saved(picture, form="PNG", **options):
    file = io.BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()
