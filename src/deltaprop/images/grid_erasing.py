"""This module erases the traced lines of a grid, but not the writing that touches them."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deltaprop.images.grid_lines import BLOCK, LINE_REACH, Rules, half_width, strip_along, strip_index

PROFILE_LENGTH = 1.5  # A line's usual darkness is taken over this many sides of a cell.
MIN_LIMIT = 5  # Where less contrast than this is erased, the line isn't drawn.
DARKER_THAN_LINE = 1.5  # A pixel that is this many times as dark as its line is writing.


def erase_grid(
    contrast: np.ndarray, across: Rules, down: Rules, cell_side: float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the contrast without the grid's lines, and a mask of where they were, with a margin.

    Writing stays where it is darker than a line, and where it crosses one.
    """
    limits = np.zeros_like(contrast)
    radii_across = [_mark_line(contrast, limits, line, cell_side) for line in across.lines]
    radii_down = [_mark_line(contrast.T, limits.T, line, cell_side) for line in down.lines]
    erased = contrast * (contrast > limits)
    result = erased.copy()
    for line, radius in zip(across.lines, radii_across, strict=True):
        _restore_crossings(result, contrast, erased, line, radius)
    for line, radius in zip(down.lines, radii_down, strict=True):
        _restore_crossings(result.T, contrast.T, erased.T, line, radius)
    return result, cv2.dilate(limits, np.ones((5, 5), np.uint8)) > MIN_LIMIT


def _mark_line(contrast: np.ndarray, limits: np.ndarray, line: np.ndarray, cell_side: float) -> int:
    """Raises the contrast up to which the line's pixels are erased. Returns how far it reaches sideways."""
    reach = max(3, round(LINE_REACH * cell_side))
    strip = strip_along(contrast, line, reach)
    profile = np.quantile(strip[:, strip[reach] >= np.median(strip[reach])], 0.5, axis=1)
    radius = half_width(profile) + 1

    # The running median along the line follows shadows and fading ink, but not the writing.
    darkest = strip_along(contrast, line, radius).max(axis=0)
    half_window = round(PROFILE_LENGTH * cell_side / BLOCK / 2)
    windows = sliding_window_view(np.pad(darkest[::BLOCK], half_window, "reflect"), 2 * half_window + 1)
    usual = np.median(windows, axis=1)
    usual = np.maximum.reduce([usual, np.roll(usual, 1), np.roll(usual, -1)])  # This covers the line's ends.
    index = strip_index(line, radius, len(contrast))
    # Two lines are darker where they cross, so their limits add up.
    limits[index] = np.minimum(
        limits[index] / 2 + DARKER_THAN_LINE * usual.repeat(BLOCK)[: len(line)] + 1, 255
    )
    return radius


def _restore_crossings(
    result: np.ndarray, original: np.ndarray, erased: np.ndarray, line: np.ndarray, radius: int
) -> None:
    """Puts back the pixels of a line that have ink on both sides of them."""
    sides = np.ascontiguousarray(strip_along(erased, line, radius + 1)[[0, -1]])
    crossing = cv2.dilate(sides, np.ones((1, radius | 1), np.uint8)).min(axis=0)  # A stroke may slant.
    index = strip_index(line, radius, len(result))
    result[index] = np.maximum(result[index], np.minimum(original[index], crossing))
