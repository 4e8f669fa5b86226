"""This module finds the outline of a sheet of paper in a photo.

    blur the writing away → find straight edges → try every quadrilateral that four of them make

The best quadrilateral has the most edge along its sides. The picture's own border may be a side too, since
a part of the sheet is often outside of the photo.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from deltaprop.images.perspective import corners_of, scaling, transform

# These are in pixels of the reduced picture.
WORKING_SIDE = 400
MAX_STROKE_WIDTH = 7
TEXTURE_SIZE = 5
MAX_EDGE_DISTANCE = 2  # An edge pixel this near to a line is part of it.
MIN_SIDE = 40
INSET = 1.5  # The outline keeps this far inside the sheet, so that no strip of desk is left.

# These are steps of brightness, of 255.
MIN_STEP = 5
FULL_STEP = 30  # A stronger edge counts no more than this one.
MIN_STEP_BESIDE_STROKE = 0.2  # This is a share of the stroke's contrast.
SOBEL_GAIN = 3  # A slightly blurred step gives about this many times its height.

MAX_LINES = 20
ANGLES = 180
ANGLE_TOLERANCE = 5  # An edge pixel votes for the lines within this many degrees of its own direction.
MAX_CONVERGENCE = math.radians(35)  # Opposite sides differ by at most this much.
MIN_CORNER = math.radians(55)

GAP_COST = 0.7  # Each pixel of a side that has no edge costs this much. One with a full edge gains 1.
BORDER_COST = 0.25  # Each pixel of a side that is only the picture's border costs this much.
DARKER_INSIDE_WEIGHT = 0.6  # Paper is usually brighter than the desk.
MIN_EDGE_SHARE = 0.55  # A side needs an edge along this share of its visible length.
MIN_RAGGED_EDGE_SHARE = 0.25  # If three sides have that, the fourth may be torn or held by a hand.
MIN_REAL_SIDES = 2
MIN_AREA = 0.05  # This and the next are shares of the picture.
MIN_AREA_IF_CUT_OFF = 0.3
BORDERS = 4  # The first lines are the picture's borders.


class Outline(NamedTuple):
    """An outline has the sheet's corners in the picture, and whether all four sides were really seen."""

    corners: np.ndarray
    is_complete: bool


class _EdgePixels(NamedTuple):
    """These are the pixels of the edges. A normal points to the brighter side, and a strength is up to 1."""

    points: np.ndarray
    normals: np.ndarray
    strengths: np.ndarray


def find_outline(picture: Image.Image) -> Outline | None:
    """Returns the outline of the sheet, or None if no sheet stands out from a desk."""
    factor = max(1, max(picture.size) // (2 * WORKING_SIDE))
    pixels = np.asarray(picture.reduce(factor))
    zoom = WORKING_SIDE / max(pixels.shape)
    if zoom * min(pixels.shape[:2]) < MIN_SIDE:
        return None
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    size = pixels.shape[1], pixels.shape[0]
    edges = _find_edges(pixels)
    lines = _find_lines(edges, size)
    if len(lines) < BORDERS + MIN_REAL_SIDES:
        return None
    sides = _best_quadrilateral(lines, edges, size)
    if sides is None:
        return None
    chosen = lines[sides]
    centre = _meet(chosen, np.roll(chosen, 1, axis=0)).mean(axis=0)
    is_real = sides >= BORDERS
    chosen[:, 2] -= INSET * is_real * np.sign(chosen @ [*centre, 1])
    corners = _meet(chosen, np.roll(chosen, 1, axis=0))
    return Outline(transform(scaling(factor / zoom), corners), bool(is_real.all()))


def _find_edges(pixels: np.ndarray) -> _EdgePixels:
    """Returns the edges between broad areas. Strokes and the desk's grain are removed first."""
    without_strokes = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, np.ones((MAX_STROKE_WIDTH,) * 2, np.uint8))
    smooth = cv2.GaussianBlur(cv2.medianBlur(without_strokes, TEXTURE_SIZE), (0, 0), 1)
    y, x = np.nonzero(cv2.Canny(smooth, MIN_STEP * SOBEL_GAIN / 2, MIN_STEP * SOBEL_GAIN, L2gradient=True))
    along_x, along_y = (
        np.atleast_3d(cv2.Sobel(smooth, cv2.CV_32F, *order))[y, x] for order in ((1, 0), (0, 1))
    )
    gradients = along_x + 1j * along_y
    strongest = gradients[np.arange(len(x)), np.abs(gradients).argmax(axis=1)]  # This picks a channel.
    steps = np.abs(strongest) / SOBEL_GAIN
    # A camera sharpens a dark line with a bright rim, and that leaves a weak edge where the line was.
    removed = cv2.dilate(without_strokes - pixels, np.ones((MAX_STROKE_WIDTH + 2,) * 2, np.uint8))
    is_real = steps > MIN_STEP_BESIDE_STROKE * np.atleast_3d(removed)[y, x].max(axis=1)
    x, y, strongest, steps = x[is_real], y[is_real], strongest[is_real], steps[is_real]
    normals = np.column_stack([strongest.real, strongest.imag]) / np.abs(strongest)[:, None]
    return _EdgePixels(np.column_stack([x, y]), normals, np.minimum(1, steps / FULL_STEP) ** 0.5)


def _find_lines(edges: _EdgePixels, size: tuple[int, int]) -> np.ndarray:
    """Returns the borders and the strongest lines. A row (a, b, c) is the line a x + b y + c = 0.

    This is a Hough transform in which a pixel votes only near its own direction, so texture counts little.
    """
    left, top, right, bottom = corners_of(size)[::2].ravel()
    lines = [[1, 0, -left], [1, 0, -right], [0, 1, -top], [0, 1, -bottom]]
    radius = math.ceil(math.hypot(*size))
    own_angles = np.degrees(np.arctan2(edges.normals[:, 1], edges.normals[:, 0])).round().astype(int)
    angles = (own_angles[:, None] + np.arange(-ANGLE_TOLERANCE, ANGLE_TOLERANCE + 1)) % ANGLES
    radians = np.radians(np.arange(ANGLES))
    distances = edges.points[:, :1] * np.cos(radians)[angles] + edges.points[:, 1:] * np.sin(radians)[angles]
    bins = angles * radius + ((distances + radius) / 2).astype(int)  # A bin is two pixels wide.
    votes = np.bincount(bins.ravel(), edges.strengths.repeat(bins.shape[1]), ANGLES * radius)
    is_free = np.ones(len(bins), bool)
    while len(lines) < BORDERS + MAX_LINES and votes.max() > MIN_SIDE / 3:
        is_voter = is_free & (bins == votes.argmax()).any(axis=1)
        line = _fit_line(edges.points[is_voter])
        is_voter |= is_free & _is_on_line(edges, line)
        lines.append(_fit_line(edges.points[is_voter]))
        np.subtract.at(votes, bins[is_voter], edges.strengths[is_voter, None].astype(float))
        is_free &= ~is_voter
    return np.array(lines, float)


def _fit_line(points: np.ndarray) -> list[float]:
    dx, dy, x, y = cv2.fitLine(points.astype(np.float32), cv2.DIST_L2, 0, 0.01, 0.01).ravel().tolist()
    return [-dy, dx, dy * x - dx * y]


def _is_on_line(edges: _EdgePixels, line: np.ndarray | list[float]) -> np.ndarray:
    is_near = np.abs(edges.points @ line[:2] + line[2]) < MAX_EDGE_DISTANCE
    return is_near & (np.abs(edges.normals @ line[:2]) > math.cos(math.radians(4 * ANGLE_TOLERANCE)))


def _meet(lines: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the points where lines meet. None of the pairs may be parallel."""
    points = np.cross(lines, others)
    return points[..., :2] / points[..., 2:]


def _best_quadrilateral(lines: np.ndarray, edges: _EdgePixels, size: tuple[int, int]) -> np.ndarray | None:
    """Returns the numbers of its four lines, in order around it."""
    sides = _list_quadrilaterals(lines)
    side_lines = lines[sides]
    starts = _meet(side_lines, np.roll(side_lines, 1, axis=1))
    ends = np.roll(starts, -1, axis=1)
    directions = side_lines[..., 1::-1] * [1, -1]
    radius = math.ceil(math.hypot(*size))
    places = np.stack([np.sum(points * directions, axis=2) for points in (starts, ends)])
    first, last = np.sort(places + radius, axis=0).clip(0, 2 * radius - 1).astype(int)

    # Running totals along each line give any side's totals by one subtraction.
    totals = np.array([_measure_along(line, edges, size, radius) for line in lines]).cumsum(axis=1)
    totals[:BORDERS] = 0
    visible, on_edge, brighter_ahead, brighter_behind = np.moveaxis(
        totals[sides, last] - totals[sides, first], 2, 0
    )
    offsets = np.sum(
        (starts[:, :, None] - starts[:, None]).transpose(0, 2, 1, 3) * side_lines[:, :, None, :2], axis=3
    )
    is_inside_ahead = offsets.sum(axis=2) > 0
    brighter_inside = np.where(is_inside_ahead, brighter_ahead, brighter_behind)
    darker_inside = np.where(is_inside_ahead, brighter_behind, brighter_ahead)
    gains = np.maximum(brighter_inside, DARKER_INSIDE_WEIGHT * darker_inside) - GAP_COST * (visible - on_edge)

    # Both corners that aren't on a side must be well away from it, and on the same side of it.
    depths = np.sort(offsets * np.where(is_inside_ahead, 1, -1)[..., None], axis=2)
    is_convex = (depths[..., 0] > -1) & (depths[..., 2] > MIN_SIDE)
    is_real = sides >= BORDERS
    gains -= BORDER_COST * (last - first) * ~is_real
    is_seen = (on_edge > MIN_EDGE_SHARE * visible) & (visible > MIN_SIDE / 2)
    is_ragged = ~is_seen & (on_edge > MIN_RAGGED_EDGE_SHARE * visible)
    is_seen |= is_ragged & ((is_seen & is_real).sum(axis=1, keepdims=True) == 3)
    is_valid = (is_convex & (is_seen | ~is_real)).all(axis=1) & (is_real.sum(axis=1) >= MIN_REAL_SIDES)
    areas = np.abs(np.sum(starts[..., 0] * ends[..., 1] - starts[..., 1] * ends[..., 0], axis=1)) / 2
    is_valid &= areas > math.prod(size) * np.where(is_real.all(axis=1), MIN_AREA, MIN_AREA_IF_CUT_OFF)
    if not is_valid.any():
        return None
    return sides[is_valid][gains.sum(axis=1)[is_valid].argmax()]


def _list_quadrilaterals(lines: np.ndarray) -> np.ndarray:
    """Returns each way to take two nearly parallel lines, and two more across them."""
    cosines = np.abs(lines[:, :2] @ lines[:, :2].T)
    pairs = np.argwhere(np.triu(cosines > math.cos(MAX_CONVERGENCE), 1))
    first, second = np.triu_indices(len(pairs), 1)
    sides = np.stack([pairs[first], pairs[second]], axis=2).reshape(-1, 4)
    return sides[(cosines[sides, np.roll(sides, 1, axis=1)] < math.cos(MIN_CORNER)).all(axis=1)]


def _measure_along(line: np.ndarray, edges: _EdgePixels, size: tuple[int, int], radius: int) -> np.ndarray:
    """Returns a row for each step along a line.

    It holds whether that step is in the picture, whether it has an edge, and the edge's strength: first if
    the brighter side is the one that the line's normal points to, and then if it is the other.
    """
    normal, direction = line[:2], line[1::-1] * [1, -1]
    points = np.arange(-radius, radius)[:, None] * direction - line[2] * normal
    is_visible = ((points > MAX_EDGE_DISTANCE) & (points < np.subtract(size, MAX_EDGE_DISTANCE))).all(axis=1)
    is_on_line = _is_on_line(edges, line)
    steps = (edges.points[is_on_line] @ direction + radius).astype(int)
    strengths = np.zeros((2 * radius, 2), np.float32)
    strengths[steps, (edges.normals[is_on_line] @ normal < 0).astype(int)] = edges.strengths[is_on_line]
    # The pixels of a slanted edge are more than one step apart.
    strengths = cv2.dilate(strengths, np.ones((3, 1), np.uint8)) * is_visible[:, None]
    return np.column_stack([is_visible, strengths.any(axis=1), strengths])
