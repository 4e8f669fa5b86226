"""Whole pictures with their true text, for tuning and measuring."""

import string

import numpy as np
import paper
from centre_lines import ink_of
from examples import composed
from PIL import Image, ImageDraw, ImageOps
from writer import Writer, number, word


def page(hands, random):
    """A photo, or a drawing on a screen, of up to five lines."""
    writer = Writer(hands, random, crowding=random.choice([0, 0, 0.08]))
    longest, spacing, drift = random.integers(2, 9), random.uniform(1.45, 2.6), random.uniform(0, 0.07)
    apart = " " * (random.random() < 0.3)
    texts = [apart.join(word(random, string.digits, longest)) for _ in range(random.integers(1, 6))]
    written = []
    for row, text in enumerate(texts):
        factor = np.exp(random.normal(0, 0.1) + 1j * random.normal(0, drift) * min(1, 3 / len(text)))
        start = random.uniform(0, 1.2) + 1j * row * spacing
        written += [each._replace(segments=each.segments * factor + start) for each in writer.line(text)]
    height, turn = np.exp(random.uniform(np.log(24), np.log(110))), random.normal(0, 0.1)
    pen = max(1.5, writer.pen * 0.85 * height)
    written, shape = paper.placed(written, height, turn, random.uniform(0.8, 2.5, 4))
    alpha, _ = paper.draw(written, pen, shape)
    if random.random() < 0.25:
        drawn = Image.fromarray((255 * alpha).astype(np.uint8))
        return (drawn if random.random() < 0.3 else ImageOps.invert(drawn)), "\n".join(texts)
    return paper.photographed(random, alpha, pen, height, height, turn), "\n".join(texts)


HABITS = ("uneven", "marker", "fine", "small", "tight", "scattered", "notebook")


def odd_page(hands, random, habit):
    """A page that is unusual in one way."""
    writer = Writer(hands, random, crowding=0, digits=random.choice(["mnist", "mnist", "font"]))
    writer.pen = {"marker": random.uniform(0.16, 0.25), "fine": random.uniform(0.01, 0.03)}.get(
        habit, writer.pen
    )
    spacing = random.uniform(1.15, 1.4) if habit == "tight" else random.uniform(1.8, 2.6)
    sizes, heights, gaps = {"uneven": (0.22, 0.16, 0.3), "scattered": (0.15, 0.25, 2.5)}.get(
        habit, (0, 0, 0.2)
    )
    texts, written = [word(random, string.digits, 7) for _ in range(random.integers(1, 5))], []
    for row, text in enumerate(texts):
        x = random.uniform(0, 1)
        for each in map(writer.character, text):
            points = each.segments * np.exp(random.normal(0, sizes))
            points += x - points.real.min() + 1j * (row * (spacing + 2 * heights) + random.normal(0, heights))
            written.append(each._replace(segments=points))
            x = points.real.max() + writer.pen + random.uniform(0.05, 0.2 + gaps)
    height = random.uniform(*{"small": (13, 22), "fine": (70, 200)}.get(habit, (35, 110)))
    pen, turn = max(1.2, writer.pen * height), random.normal(0, 0.04)
    written, shape = paper.placed(
        written, height, turn, random.uniform(0.3, 2, 4) + 2 * (habit == "notebook")
    )
    alpha, _ = paper.draw(written, pen, shape)
    if habit != "notebook" and random.random() < 0.4:
        return ImageOps.invert(Image.fromarray((255 * alpha).astype(np.uint8))), "\n".join(texts)
    if habit == "notebook":
        alpha = np.maximum(alpha, _printed(random, shape, height))
    return paper.photographed(random, alpha, pen, height, height / 3, turn), "\n".join(texts)


def _printed(random, shape, height):
    """A notebook's margin, its heading, and its holes or rings."""
    marks = Image.new("L", shape[::-1])
    draw, x, step = ImageDraw.Draw(marks), random.uniform(1, 1.8) * height, random.uniform(0.6, 3) * height
    draw.line([x, 0, x + random.normal(0, 5), shape[0]], 150, 2)
    draw.text(
        (shape[1] - 3 * height, 0.4 * height), "Date ______\nPage No. ____", 170, font_size=0.3 * height
    )
    for y in np.arange(step / 2, shape[0], step) if random.random() < 0.6 else ():
        draw.ellipse([0.3 * height, y, 0.65 * height, y + 0.3 * height], 255)
    return np.asarray(marks) / np.float32(255)


def photographed_digit(hands, random):
    writer, text = Writer(hands, random), word(random, string.digits, 1)
    height = np.exp(random.uniform(np.log(20), np.log(250)))
    pen = max(1.5, writer.pen * 0.8 * height)
    written, shape = paper.placed(
        writer.line(text), height, random.normal(0, 0.08), random.uniform(0.15, 0.9, 4)
    )
    return paper.photographed(random, paper.draw(written, pen, shape)[0], pen, height, 0.15 * height), text


def amount(hands, random):
    text = number(random, 0.2).lstrip("-")
    return composed(hands, random, text, Writer(hands, random, crowding=0.5))[0], text


def numbers(inks, random):
    """Signed and decimal numbers, several to a line, pasted from one writer's pictures of digits."""
    texts = []
    for _ in range(random.integers(2, 5)):
        fraction = (
            random.choice([".", ".", ","]) + word(random, string.digits, 2) if random.random() < 0.7 else ""
        )
        texts.append("-" * (random.random() < 0.4) + word(random, string.digits, 3) + fraction)
    height, x = int(random.uniform(28, 70)), 20.0
    gap, pen = random.uniform(0.1, 0.3) * height, max(2, round(height * random.uniform(0.05, 0.1)))
    picture = Image.new("L", (40 * height, 2 * height))
    draw, base = ImageDraw.Draw(picture), 1.5 * height
    for character in " ".join(texts):
        y, width = base + random.normal(0, 0.04 * height), random.uniform(0.7, 1.2) * height
        if character.isdigit():
            ink = ink_of(inks[character][random.integers(len(inks[character]))])
            ink = ink.crop(ink.getbbox())
            zoom = height * random.uniform(0.88, 1.1) / max(ink.height, 0.8 * ink.width)
            ink = ink.resize([max(1, round(side * zoom)) for side in ink.size], Image.Resampling.BICUBIC)
            picture.paste(255, (round(x), round(y) - ink.height), ink)
            width = ink.width
        elif character == "-":
            width = random.uniform(0.3, 0.6) * height
            draw.line(
                [x, y - height / 2, x + width, y - height / 2 + random.normal(0, 0.03 * height)], 255, pen
            )
        elif character == ",":
            width = 0.1 * height + pen / 2
            draw.line([x + width, y - 0.1 * height, x, y + 0.18 * height], 255, pen)
        elif character == ".":
            width = pen * random.uniform(1, 1.6)
            draw.ellipse([x, y - width, x + width, y], 255)
        x += width + gap * random.uniform(0.6, 1.4)
    picture = picture.crop((0, 0, int(x) + 20, picture.height)).rotate(
        random.normal(0, 2), Image.Resampling.BICUBIC, expand=True
    )
    return ImageOps.invert(picture), " ".join(texts)


def number_lines(scans, random, count):
    writers = {}
    for scan in scans:
        if scan.source in ("mnist", "swiss"):
            writers.setdefault(scan.source, {}).setdefault(scan.label, []).append(scan)
    return [numbers(writers["mnist" if at % 2 else "swiss"], random) for at in range(count)]
