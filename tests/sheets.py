"""Pictures of tables with known cells, and photos of pages on a desk."""

from itertools import pairwise

import cv2
import numpy as np
from drawing import ink_of
from PIL import Image, ImageDraw

CELL_WIDTH = 150
CELL_HEIGHT = 64
MARGIN = 70


def written(text, height=36):
    """Returns the ink of a text, with no margin."""
    ink = ink_of(text, height)
    return ink.crop(ink.getbbox())


def table_of(rows, lines="grid", cell=(CELL_WIDTH, CELL_HEIGHT), paper=None, corner=(MARGIN, MARGIN)):
    """Draws the rows of texts, on new paper or on the given one."""
    xs = corner[0] + cell[0] * np.arange(len(rows[0]) + 1)
    ys = corner[1] + cell[1] * np.arange(len(rows) + 1)
    paper = paper or Image.new("L", (xs[-1] + MARGIN, ys[-1] + MARGIN), 245)
    _draw_lines(ImageDraw.Draw(paper), xs.tolist(), ys.tolist(), lines)
    for (row, column), text in np.ndenumerate(np.array(rows)):
        if text:
            ink = written(text)
            place = xs[column] + (cell[0] - ink.width) // 2, ys[row] + (cell[1] - ink.height) // 2
            paper.paste(30, place, ink)
    return paper


def _draw_lines(draw, xs, ys, style):
    if style == "boxes":
        for left, right in pairwise(xs):
            for top, bottom in pairwise(ys):
                draw.rectangle((left + 5, top + 5, right - 5, bottom - 5), outline=40, width=2)
        return
    if style == "shaded":
        draw.rectangle((xs[0], ys[0], xs[-1], ys[1]), 190)
    across = [[(xs[0], y), (xs[-1], y)] for y in ys]
    down = [[(x, ys[0]), (x, ys[-1])] for x in xs]
    lines = {
        "open sides": across + down[1:-1],
        "columns only": across[:2] + across[-1:] + down,
        "no frame": across[1:2] + down[1:-1],
        "rows only": across,
        "none": [],
    }.get(style, across + down)
    random = np.random.default_rng(0)
    for start, end in lines:
        points = np.linspace(start, end, 6)
        if style == "by hand":
            points[1:-1] += random.normal(0, 2, (4, 2))
        draw.line(points.ravel().tolist(), 205 if style == "faint" else 40, 6 if style == "thick" else 2)


def on_desk(page, degrees, desk=(120, 80, 50)):
    """Returns a photo of the page in perspective on a streaked desk, and the homography to it."""
    side = round(1.2 * np.hypot(*page.size))
    corners = np.array([[0, 0], [page.width, 0], page.size, [0, page.height]], np.float32)
    slanted = (corners - corners.mean(axis=0)) * [[0.88, 0.95], [0.9, 1], [1, 1], [1, 0.95]]
    turned = (slanted @ [1, 1j]) * np.exp(1j * np.radians(degrees)) + side * (0.5 + 0.5j)
    homography = cv2.getPerspectiveTransform(
        corners, np.column_stack([turned.real, turned.imag]).astype(np.float32)
    )
    sheet = Image.fromarray(
        cv2.warpPerspective(
            np.asarray(page.convert("RGB")), homography, (side, side), borderMode=cv2.BORDER_REPLICATE
        )
    )
    mask = cv2.warpPerspective(np.full(page.size[::-1], 255, np.uint8), homography, (side, side))
    streaks = cv2.resize(np.random.default_rng(0).normal(1, 0.08, (side // 4, 8)), (side, side))
    photo = Image.fromarray((streaks[..., None] * desk).clip(0, 255).astype(np.uint8))
    photo.paste(sheet, mask=Image.fromarray(mask))
    return photo, homography
