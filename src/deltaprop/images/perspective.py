"""This module draws a part of a picture as if it were seen straight on, and maps places back again.

A flat thing in a photo is related to its true shape by a homography: a 3 x 3 matrix that acts on (x, y, 1).
Points are rows of x and y, and a pixel's centre has whole coordinates.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

# Lines that are nearly in one place say little about where they meet, so parallel lines are preferred.
PARALLEL_PREFERENCE = 1e-3
FITTING_ROUNDS = 3
USUAL_MISS = 0.03  # A segment that misses its vanishing point by more radians than this counts less.
MIN_DEPTH = 0.3  # No point is enlarged more than a point at this share of the centre's depth would be.


class Warp(NamedTuple):
    """A warp is a flat view of a picture.

    Attributes:
        to_picture: The homography that takes a point of the view to the picture.
        size: The view's width and height.
    """

    to_picture: np.ndarray
    size: tuple[int, int]

    @property
    def corners(self) -> np.ndarray:
        """Returns where the view's corners are in the picture, clockwise from its top left."""
        return transform(self.to_picture, corners_of(self.size))

    @property
    def direction(self) -> complex:
        """Returns the direction in the picture of the view's x axis, as a complex number of length 1."""
        top_left, top_right, bottom_right, bottom_left = self.corners @ [1, 1j]
        across = top_right - top_left + bottom_right - bottom_left
        return complex(across / abs(across))

    def to_view(self, points: np.ndarray) -> np.ndarray:
        """Returns where these points of the picture are in the view."""
        return transform(np.linalg.inv(self.to_picture), points)

    def scaled(self, zoom: float) -> "Warp":
        """Returns the same view, enlarged."""
        width, height = (max(1, round(zoom * side)) for side in self.size)
        return Warp(self.to_picture @ scaling(1 / zoom), (width, height))

    def turned(self, quarter_turns: int) -> "Warp":
        """Returns the same view, turned anticlockwise as by `np.rot90`."""
        matrix, (width, height) = self
        for _ in range(quarter_turns % 4):
            matrix = matrix @ np.array([[0, -1, width - 1], [1, 0, 0], [0, 0, 1]])
            width, height = height, width
        return Warp(matrix, (width, height))

    def to_picture_box(self, box: tuple[float, float, float, float]) -> np.ndarray:
        """Returns the picture's box around a box of the view. Each is a left, top, right and bottom."""
        left, top, right, bottom = box
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        corners = transform(self.to_picture, corners - 0.5) + 0.5
        return np.append(corners.min(axis=0), corners.max(axis=0))

    def turns_towards(self, direction: complex) -> int:
        """Returns how many quarter turns bring the view's x axis nearest to this direction."""
        return round(float(np.angle(direction / self.direction)) / (math.pi / 2)) % 4

    def draw(self, picture: Image.Image) -> np.ndarray:
        """Returns the view's pixels. Beyond the picture, its border is repeated."""
        corners = self.corners
        left, top = np.clip(corners.min(axis=0) - 1, 0, np.subtract(picture.size, 1)).astype(int).tolist()
        right, bottom = np.clip(corners.max(axis=0) + 2, 1, picture.size).astype(int).tolist()
        # Averaging first keeps thin strokes, which the interpolation would step over.
        factor = max(1, int(math.sqrt(area_of(corners) / math.prod(self.size)) + 0.25))
        source = np.asarray(picture.reduce(factor, (left, top, right, bottom)))
        return self.draw_array(source, scaling(1 / factor) @ shift(-left, -top), cv2.BORDER_REPLICATE)

    def draw_array(self, source: np.ndarray, picture_to_source: np.ndarray, border: int) -> np.ndarray:
        """Returns the view's pixels, from an array that shows the picture at another scale."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        matrix = picture_to_source @ self.to_picture
        return cv2.warpPerspective(source, matrix, self.size, flags=flags, borderMode=border)


def view_around(points: np.ndarray, to_picture: np.ndarray, margin: float = 0) -> Warp:
    """Returns the smallest view, in the axes of this homography, that holds these points of the picture."""
    flat = transform(np.linalg.inv(to_picture), points)
    left, top = flat.min(axis=0) - margin
    width, height = np.ptp(flat, axis=0) + 2 * margin
    return Warp(to_picture @ shift(left + 0.5, top + 0.5), (max(1, round(width)), max(1, round(height))))


def rectify(quadrilaterals: np.ndarray) -> np.ndarray:
    """Returns the homography from a flat view, in which these quadrilaterals are upright rectangles.

    Parallel lines meet at a vanishing point in a photo, and two such points fix the view's axes. At the
    centre, the view has the picture's scale, and is turned by at most 45 degrees.
    """
    centre = quadrilaterals.mean(axis=(0, 1))
    radius = np.abs(quadrilaterals - centre).max()
    starts = (quadrilaterals.reshape(-1, 2) - centre) / radius
    ends = (np.roll(quadrilaterals, 1, axis=1).reshape(-1, 2) - centre) / radius
    sides = (ends - starts) @ [1, 1j]  # Complex numbers make angles easy.
    # Four times the angle is the same for all four sides of a rectangle.
    axis = np.exp(1j * np.angle(np.sum(np.abs(sides) * np.exp(4j * np.angle(sides)))) / 4)
    alignments = np.abs((sides / axis).real / np.abs(sides)).reshape(-1, 2, 2).sum(axis=1)
    is_across = np.tile(alignments == alignments.max(axis=1, keepdims=True), 2).ravel()
    if is_across.all():  # Every shape is a diamond, and either pair of its sides will do.
        is_across[1::2] = False
    x_axis = _vanishing_point(starts[is_across], ends[is_across], axis)
    y_axis = _vanishing_point(starts[~is_across], ends[~is_across], axis * 1j)
    to_unit = np.column_stack([x_axis, y_axis, [0, 0, 1]])
    return shift(*centre) @ np.diag([radius, radius, 1]) @ to_unit @ np.diag([1 / radius, 1 / radius, 1])


def _vanishing_point(starts: np.ndarray, ends: np.ndarray, direction: complex) -> np.ndarray:
    """Returns the point (x, y, w) where the segments' lines meet. Its x and y are a unit vector."""
    lines = np.cross(np.insert(starts, 2, 1, axis=1), np.insert(ends, 2, 1, axis=1))
    lengths = np.hypot(lines[:, 0], lines[:, 1])
    weights = np.ones(len(lines))
    for _ in range(FITTING_ROUNDS):
        scatter = (lines.T * weights) @ lines
        scatter[2, 2] += PARALLEL_PREFERENCE * scatter.trace()
        point = np.linalg.eigh(scatter).eigenvectors[:, 0]
        weights = 1 / (1 + (lines @ point / lengths / USUAL_MISS) ** 2)
    point = point / np.hypot(point[0], point[1])
    return point if point[:2] @ [direction.real, direction.imag] > 0 else -point


def transform(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Applies a homography to points. Those near its horizon are kept at a finite distance."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    depths = mapped[..., 2:]
    return mapped[..., :2] / np.maximum(depths, MIN_DEPTH * np.abs(depths).mean())


def corners_of(size: tuple[int, int]) -> np.ndarray:
    """Returns the outer corners of a picture of this size, clockwise from its top left."""
    width, height = size
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def area_of(polygon: np.ndarray) -> float:
    """Returns the area inside a polygon."""
    return cv2.contourArea(polygon.astype(np.float32))


def contains(polygon: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns whether each point is inside a convex polygon."""
    sides = np.roll(polygon, -1, axis=0) - polygon
    offsets = points[:, None] - polygon
    turns = sides[:, 0] * offsets[..., 1] - sides[:, 1] * offsets[..., 0]
    return (turns >= 0).all(axis=1) | (turns <= 0).all(axis=1)


def shift(x: float, y: float) -> np.ndarray:
    """Returns the homography that moves every point."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(zoom: float) -> np.ndarray:
    """Returns the homography that enlarges a picture, and keeps its outer top left corner in place."""
    return shift(-0.5, -0.5) @ np.diag([zoom, zoom, 1]) @ shift(0.5, 0.5)


def rotation(angle: float) -> np.ndarray:
    """Returns the homography from a view whose x axis points this many radians below the picture's."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
