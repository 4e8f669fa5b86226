"""This module finds the ink that looks like writing but wasn't read, so that nothing is lost in silence."""

import numpy as np

from deltaprop.handwriting.reading import Box, Character
from deltaprop.images.components import extents
from deltaprop.images.ink import Ink

# A component looks like writing if it is dark, on bright paper, and a stroke of some length.
MIN_TONE = 0.5
MIN_PAPER_BRIGHTNESS = 0.5
MIN_SIZE = 8  # This is in pixels.
MIN_SIZE_IN_STROKES = 3.5

# A long and straight component is a ruling or an underline. At the border, it may be the desk's edge too.
MAX_LENGTH_OVER_WIDTH = 8
MAX_STRAIGHT_PERIMETER = 1.1  # This is a multiple of the perimeter of a stroke along its box's diagonal.

# These are in heights of the characters that were read.
MIN_RELATIVE_SIZE = 0.4
MAX_SIZE_OF_STRAIGHT_STROKE = 1.5
BOX_MARGIN = 0.15

MIN_UNREAD_SHARE = 0.6  # A component is unread if this share of it lies outside of the characters' boxes.
MAX_GAP = 1.0  # Unread pieces are reported together if they are within this many of their heights.


def component_boxes(ink: Ink) -> np.ndarray:
    """Returns a row for each component: its left, top, right and bottom."""
    left, right = extents(ink.x, ink.starts)
    top, bottom = extents(ink.y, ink.starts)
    return np.column_stack([left, top, right, bottom])


def looks_like_writing(ink: Ink) -> np.ndarray:
    """Returns whether each component could be a character, whichever way up it is."""
    components = ink.components
    left, top, right, bottom = component_boxes(ink).T
    sizes = np.maximum(right - left, bottom - top)
    is_stroke = sizes >= np.maximum(MIN_SIZE, MIN_SIZE_IN_STROKES * components.stroke_widths())
    return is_stroke & (components.tone > MIN_TONE) & (components.paper_brightness > MIN_PAPER_BRIGHTNESS)


def find_unread(ink: Ink | None, lines: list[list[Character]]) -> list[Box]:
    """Returns the boxes of the writing that none of the characters covers."""
    if ink is None:
        return []
    characters = [character for line in lines for character in line]
    heights = sorted(character.height for character in characters)
    height = heights[len(heights) // 2] if heights else 0
    margin = 1 + BOX_MARGIN * height
    is_covered = np.zeros(ink.shape, bool)
    for character in characters:
        left, top, right, bottom = character.box
        rows = slice(max(0, int(top - margin)), max(0, int(bottom + margin)))
        is_covered[rows, max(0, int(left - margin)) : max(0, int(right + margin))] = True
    is_left_out = ~is_covered[ink.y.astype(int), ink.x.astype(int)]
    is_unread = np.add.reduceat(is_left_out, ink.starts[:-1]) > MIN_UNREAD_SHARE * np.diff(ink.starts)
    if not is_unread.any():
        return []

    boxes = component_boxes(ink)
    sides = boxes[:, 2:] - boxes[:, :2]
    sizes = sides.max(axis=1)
    straight_perimeters = 2 * np.hypot(*sides.T) + 4 * ink.components.stroke_widths()
    is_straight = ink.components.perimeter < MAX_STRAIGHT_PERIMETER * straight_perimeters
    is_thin = is_straight | (sizes > MAX_LENGTH_OVER_WIDTH * sides.min(axis=1))
    is_long = sizes > MAX_SIZE_OF_STRAIGHT_STROKE * height
    is_ruling = (is_thin & is_long) | (ink.components.at_border & (is_thin | is_long))
    is_unread &= looks_like_writing(ink) & ~is_ruling & (sizes > MIN_RELATIVE_SIZE * height)
    return join_boxes(boxes[is_unread])


def join_boxes(boxes: np.ndarray) -> list[Box]:
    """Joins the boxes that stand side by side, as the letters of a word do. They come from the top down."""
    joined = np.empty((0, 4))
    for box in boxes[boxes[:, 0].argsort()]:
        left, top, _, bottom = box
        is_near = (
            (joined[:, 1] < bottom) & (top < joined[:, 3]) & (left - joined[:, 2] < MAX_GAP * (bottom - top))
        )
        joined = np.vstack([joined[~is_near], enclose(np.vstack([joined[is_near], box]))])
    return [enclose(box[None]) for box in joined[joined[:, 1].argsort()]]


def enclose(boxes: np.ndarray) -> Box:
    """Returns the box around these boxes."""
    left, top = boxes[:, :2].min(axis=0).tolist()
    right, bottom = boxes[:, 2:].max(axis=0).tolist()
    return left, top, right, bottom
