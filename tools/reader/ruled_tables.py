"""This module writes made-up tables in real digits, with many kinds of lines or with none."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw

STYLES = (
    "printed",
    "hand-drawn",
    "open sides",
    "boxes",
    "shaded",
    "on ruled paper",
    "columns only",
    "no frame",
    "rows only",
    "no lines",
)
DIGIT_HEIGHT = 34
MARGIN = 90


def make_texts(random):
    """Returns rows of numbers. About one cell in eight is empty, but no row or column is."""
    rows, columns = random.integers(3, 11), random.integers(2, 7)
    lengths = random.integers(1, 5, columns)
    texts = [
        [str(random.integers(10 ** (length - 1), 10**length)) for length in lengths] for _ in range(rows)
    ]
    for row in texts[1:]:
        if random.random() < columns / 8:
            row[random.integers(columns)] = ""
    return texts


def write_number(text, digits, random):
    """Returns the ink of a number. `digits` has a list of pictures for each digit, bright on black."""
    ink = Image.new("L", (2 * DIGIT_HEIGHT * len(text), DIGIT_HEIGHT))
    x = 0
    for digit in text:
        choices = digits[int(digit)]
        tile = Image.fromarray(choices[random.integers(len(choices))])
        tile = tile.crop(tile.getbbox())
        tile = tile.resize(
            (max(1, tile.width * DIGIT_HEIGHT // tile.height), DIGIT_HEIGHT), Image.Resampling.BICUBIC
        )
        ink.paste(255, (x, 0), tile)
        x += tile.width + random.integers(1, 6)
    return ink.crop(ink.getbbox())


def draw_table(texts, style, digits, random):
    """Returns a page with the table on it."""
    has_columns = style not in ("rows only", "no lines")
    room = random.uniform(0.5, 1.5) if has_columns else random.uniform(1.8, 3)
    widths = [(0.95 * max(map(len, column)) + room) * DIGIT_HEIGHT for column in zip(*texts, strict=True)]
    row_height = DIGIT_HEIGHT * random.uniform(1.25, 2.1)
    gap = 12 if style == "boxes" else 0
    xs = MARGIN + np.cumsum([0, *np.add(widths, gap)])
    ys = MARGIN + (row_height + gap) * np.arange(len(texts) + 1)
    size = int(xs[-1] + MARGIN), int(ys[-1] + MARGIN)

    ink = Image.new("L", size)
    for (row, column), text in np.ndenumerate(np.array(texts)):
        if text:
            number = write_number(text, digits, random)
            free = np.array([widths[column], row_height]) - number.size
            corner = [xs[column], ys[row]] + free / 2 + random.normal(0, [0.1, 0.2]) * free
            ink.paste(int(random.uniform(170, 230)), tuple(corner.astype(int).tolist()), number)
    paper = Image.new("L", size, 240)
    _draw_lines(ImageDraw.Draw(paper), xs, ys, style, gap, random)
    return ImageChops.multiply(paper, ImageChops.invert(ink))


def _draw_lines(draw, xs, ys, style, gap, random):
    width, grey = int(random.integers(1, 4)), int(random.uniform(20, 150))
    if style == "boxes":
        for left, right in zip(xs, xs[1:] - gap, strict=False):
            for top, bottom in zip(ys, ys[1:] - gap, strict=False):
                draw.rectangle((left, top, right, bottom), outline=grey, width=width)
        return
    if style == "shaded":
        draw.rectangle((xs[0], ys[0], xs[-1], ys[1]), 185)
    if style == "on ruled paper":
        width, grey = 3, 50
        for y in np.arange(ys[0] % (ys[1] - ys[0]), ys[-1] + MARGIN, ys[1] - ys[0]):
            draw.line((0, y, xs[-1] + MARGIN, y), 195, 2)
    across = [[(xs[0], y), (xs[-1], y)] for y in ys]
    down = [[(x, ys[0]), (x, ys[-1])] for x in xs]
    lines = {
        "open sides": across + down[1:-1],
        "on ruled paper": across[1:2] + down,
        "columns only": across[:2] + across[-1:] + down,
        "no frame": across[1:2] + down[1:-1],
        "rows only": across,
        "no lines": [],
    }.get(style, across + down)
    for start, end in lines:
        points = np.linspace(start, end, 2 + int(np.hypot(*np.subtract(end, start)) / 90))
        if style in ("hand-drawn", "no frame"):
            points += random.normal(0, 1.5, points.shape)
            points[[0, -1]] += random.normal(0, 3, (2, 2))
        draw.line(points.ravel().tolist(), grey, max(width, 2 if style in ("hand-drawn", "no frame") else 1))
