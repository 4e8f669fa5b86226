"""This module makes whole pictures for tuning and measuring. Each comes with its true text."""

import string
from typing import NamedTuple

import numpy as np
import paper
from crops import written_crop
from PIL import Image, ImageDraw, ImageOps
from scans import extract_ink
from texts import random_number, random_word
from writer import Writer


class _Scatter(NamedTuple):
    """These say how much a page's characters vary in size and in y, and how wide their gaps may be."""

    size: float
    y: float
    extra_gap: float


ODDITIES = ("uneven", "marker", "fine", "small", "tight", "scattered", "notebook")
SCATTERS = {"uneven": _Scatter(0.22, 0.16, 0.3), "scattered": _Scatter(0.15, 0.25, 2.5)}
USUAL_SCATTER = _Scatter(0, 0, 0.2)
HEIGHT_RANGES = {"small": (13, 22), "fine": (70, 200)}  # These are in pixels.
USUAL_HEIGHT_RANGE = (35, 110)


def page(shapes, random):
    """Returns a photo, or a drawing on a screen, of up to five lines of digits."""
    writer = Writer(shapes, random, crowding=random.choice([0, 0, 0.08]))
    max_length = random.integers(2, 9)
    line_spacing = random.uniform(1.45, 2.6)
    slope_deviation = random.uniform(0, 0.07)
    separator = " " if random.random() < 0.3 else ""
    line_count = random.integers(1, 6)
    texts = [separator.join(random_word(random, string.digits, max_length)) for _ in range(line_count)]
    figures = []
    for row, text in enumerate(texts):
        log_size = random.normal(0, 0.1)
        slope = random.normal(0, slope_deviation) * min(1, 3 / len(text))  # A long line must slope less.
        factor = np.exp(log_size + 1j * slope)
        start = random.uniform(0, 1.2) + 1j * row * line_spacing
        for figure in writer.write_line(text):
            figures.append(figure._replace(segments=figure.segments * factor + start))

    height = _log_uniform(random, 24, 110)
    angle = random.normal(0, 0.1)
    pen = max(1.5, writer.pen * 0.85 * height)
    figures, shape = paper.place(figures, height, angle, margins=random.uniform(0.8, 2.5, 4))
    alpha = paper.draw(figures, pen, shape)
    if random.random() < 0.25:
        picture = paper.on_screen(alpha)
        if random.random() >= 0.3:
            picture = ImageOps.invert(picture)
    else:
        picture = paper.photograph(random, alpha, pen, height, margin=height, angle=angle)
    return picture, "\n".join(texts)


def odd_page(shapes, random, oddity):
    """Returns a page of digits that is unusual in one of the `ODDITIES`."""
    writer = Writer(shapes, random, crowding=0, digit_source=random.choice(["mnist", "mnist", "font"]))
    odd_pens = {"marker": random.uniform(0.16, 0.25), "fine": random.uniform(0.01, 0.03)}
    writer.pen = odd_pens.get(oddity, writer.pen)
    line_spacing = random.uniform(1.15, 1.4) if oddity == "tight" else random.uniform(1.8, 2.6)
    scatter = SCATTERS.get(oddity, USUAL_SCATTER)
    texts = [random_word(random, string.digits) for _ in range(random.integers(1, 5))]
    figures = []
    for row, text in enumerate(texts):
        figures += _scattered_line(random, writer, text, row * (line_spacing + 2 * scatter.y), scatter)

    height = random.uniform(*HEIGHT_RANGES.get(oddity, USUAL_HEIGHT_RANGE))
    pen = max(1.2, writer.pen * height)
    angle = random.normal(0, 0.04)
    margins = random.uniform(0.3, 2, 4)
    if oddity == "notebook":
        margins += 2
    figures, shape = paper.place(figures, height, angle, margins)
    alpha = paper.draw(figures, pen, shape)
    if oddity == "notebook":
        alpha = np.maximum(alpha, _notebook_print(random, shape, height))
    elif random.random() < 0.4:
        return ImageOps.invert(paper.on_screen(alpha)), "\n".join(texts)
    return paper.photograph(random, alpha, pen, height, margin=height / 3, angle=angle), "\n".join(texts)


def _scattered_line(random, writer, text, y, scatter):
    figures = []
    x = random.uniform(0, 1)
    for character in text:
        figure = writer.write_character(character)
        points = figure.segments * np.exp(random.normal(0, scatter.size))
        points += x - points.real.min() + 1j * (y + random.normal(0, scatter.y))
        figures.append(figure._replace(segments=points))
        x = points.real.max() + writer.pen + random.uniform(0.05, 0.2 + scatter.extra_gap)
    return figures


def _notebook_print(random, shape, height):
    """Returns the ink of a notebook's margin, its heading, and perhaps its holes."""
    page_height, page_width = shape
    picture = Image.new("L", (page_width, page_height))
    draw = ImageDraw.Draw(picture)
    margin_x = random.uniform(1, 1.8) * height
    hole_spacing = random.uniform(0.6, 3) * height
    draw.line([margin_x, 0, margin_x + random.normal(0, 5), page_height], fill=150, width=2)
    heading_corner = (page_width - 3 * height, 0.4 * height)
    draw.text(heading_corner, "Date ______\nPage No. ____", fill=170, font_size=0.3 * height)
    if random.random() < 0.6:
        for y in np.arange(hole_spacing / 2, page_height, hole_spacing):
            draw.ellipse([0.3 * height, y, 0.65 * height, y + 0.3 * height], fill=255)
    return np.asarray(picture) / np.float32(255)


def photographed_digit(shapes, random):
    """Returns a close photo of one digit."""
    writer = Writer(shapes, random)
    text = random_word(random, string.digits, max_length=1)
    height = _log_uniform(random, 20, 250)
    pen = max(1.5, writer.pen * 0.8 * height)
    figures = writer.write_line(text)
    angle = random.normal(0, 0.08)
    figures, shape = paper.place(figures, height, angle, margins=random.uniform(0.15, 0.9, 4))
    alpha = paper.draw(figures, pen, shape)
    return paper.photograph(random, alpha, pen, height, margin=0.15 * height), text


def amount(shapes, random):
    """Returns a crop of a number whose digits often touch, as on a cheque."""
    text = random_number(random, mark_chance=0.2).lstrip("-")
    return written_crop(random, Writer(shapes, random, crowding=0.5), text).picture, text


def number_lines(scans, random, count):
    """Returns lines of signed and decimal numbers, pasted together from real digits."""
    digits = {"swiss": {}, "mnist": {}}
    for scan in scans:
        if scan.source in digits:
            digits[scan.source].setdefault(scan.label, []).append(scan)
    return [_number_line(digits["mnist" if index % 2 else "swiss"], random) for index in range(count)]


def _number_line(scans_by_digit, random):
    text = " ".join(_decimal_number(random) for _ in range(random.integers(2, 5)))
    height = int(random.uniform(28, 70))
    gap = random.uniform(0.1, 0.3) * height
    pen = max(2, round(height * random.uniform(0.05, 0.1)))
    picture = Image.new("L", (40 * height, 2 * height))
    draw = ImageDraw.Draw(picture)
    margin = 20
    x = margin
    for character in text:
        base = 1.5 * height + random.normal(0, 0.04 * height)
        width = random.uniform(0.7, 1.2) * height  # A space keeps this width.
        if character.isdigit():
            ink = _scaled_character(scans_by_digit[character], random, height)
            picture.paste(255, (round(x), round(base) - ink.height), ink)
            width = ink.width
        elif character == "-":
            width = random.uniform(0.3, 0.6) * height
            middle = base - height / 2
            draw.line([x, middle, x + width, middle + random.normal(0, 0.03 * height)], 255, pen)
        elif character == ",":
            width = 0.1 * height + pen / 2
            draw.line([x + width, base - 0.1 * height, x, base + 0.18 * height], 255, pen)
        elif character == ".":
            width = pen * random.uniform(1, 1.6)
            draw.ellipse([x, base - width, x + width, base], 255)
        x += width + gap * random.uniform(0.6, 1.4)
    picture = picture.crop((0, 0, int(x) + margin, picture.height))
    picture = picture.rotate(random.normal(0, 2), Image.Resampling.BICUBIC, expand=True)
    return ImageOps.invert(picture), text


def form_words(scans, words, random, count):
    """Returns small, rough scans of names on a form's dotted line, pasted together from real capitals."""
    scans_by_letter = {}
    for scan in scans:
        if scan.source in ("nist", "photo"):
            scans_by_letter.setdefault(scan.label, []).append(scan)
    return [_form_word(scans_by_letter, words[random.integers(len(words))], random) for _ in range(count)]


def _form_word(scans_by_letter, word, random):
    height = 40  # It is drawn large, and then reduced.
    gap = random.uniform(0.05, 0.6) * height
    picture = Image.new("L", (3 * height * (len(word) + 1), 3 * height))
    x = height
    for letter in word:
        ink = _scaled_character(scans_by_letter[letter], random, height)
        picture.paste(255, (round(x), round(random.normal(2, 0.05) * height) - ink.height), ink)
        x += ink.width + gap * random.uniform(0, 1.5)
    if random.random() < 0.5:
        y = random.uniform(2, 2.4) * height
        for left in np.arange(0, picture.width, random.uniform(0.25, 0.5) * height):
            ImageDraw.Draw(picture).ellipse([left, y, left + 3, y + 3], 200)
    picture = picture.crop((0, 0, int(x) + 4 * height, picture.height))
    zoom = random.uniform(10, 17) / height
    picture = picture.resize([round(side * zoom) for side in picture.size], Image.Resampling.BOX)
    grey = 255 - np.asarray(picture) * random.uniform(0.7, 1.3)
    return paper.compress(paper.to_picture(grey), random.uniform(50, 80)), word


def _decimal_number(random):
    fraction = ""
    if random.random() < 0.7:
        fraction = random.choice([".", ".", ","]) + random_word(random, string.digits, max_length=2)
    sign = "-" if random.random() < 0.4 else ""
    return sign + random_word(random, string.digits, max_length=3) + fraction


def _scaled_character(scans, random, height):
    ink = extract_ink(scans[random.integers(len(scans))])
    ink = ink.crop(ink.getbbox())
    zoom = height * random.uniform(0.88, 1.1) / max(ink.height, 0.8 * ink.width)
    return ink.resize([max(1, round(side * zoom)) for side in ink.size], Image.Resampling.BICUBIC)


def _log_uniform(random, low, high):
    return np.exp(random.uniform(np.log(low), np.log(high)))
