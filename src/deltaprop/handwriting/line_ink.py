"""This module holds the ink of one line, and shares it out among the characters that were found there."""

from functools import cached_property

import numpy as np

from deltaprop.handwriting.bands import Course, cut_band, follow_line
from deltaprop.images.components import connected_components, extents
from deltaprop.images.ink import Ink
from deltaprop.images.strips import GLYPH_SIDE, HEIGHT, INK_THRESHOLD, Strip, draw_glyphs, draw_strip

NO_OWNER = -1

# These lengths are in heights of the writing.
MAX_COMPONENT_DISTANCE = 0.6  # A component whose centre is further from every character's belongs to none.
MAX_SHARED_DISTANCE = 0.75  # So does a point of shared ink that is further than this.
MIN_BODY_HEIGHT = 0.45  # A character that owns nothing so tall is joined to its neighbour.
MAX_BODY_DEVIATION = 0.4
MAX_DOT_HEIGHT = 0.35
MIN_DOT_AREA = 1  # This is in squared widths of the pen.
MAX_LONE_WIDTH = 2.6  # This is in the ink's own heights.
MIN_LONE_SHARE = 0.9
MIN_STRAY_GAP = 5  # This is in columns of the band.
MAX_SPECK_AREA = 0.03  # This is in squared heights.
MAX_SPECK_DISTANCE = 0.3
OTHER_INK_REACH = 0.45

# A character with no points gets a box of the usual size.
_USUAL_CORNERS = HEIGHT * np.array([[-0.3, 0.3], [-0.5, 0.5]])


class LineInk:
    """This is one line's ink, drawn level and at the standard height.

    Attributes:
        strip: The drawing.
        height: The height of the writing, in the pixels of the ink.
        points: The strip's inked points, sorted by connected component. Its three rows are x, y and value.
        starts: The index of each component's first point, and then the number of points.
    """

    def __init__(self, ink: Ink, pixels: np.ndarray, tilt: float) -> None:
        self._ink = ink
        self._pixels = pixels
        self.strip = draw_strip(ink, pixels, tilt)
        self.height = HEIGHT * float(np.hypot(*self.strip.to_picture[0, :2]))
        y, x, self.starts = connected_components(self.strip.pixels > INK_THRESHOLD)
        self.points = np.array([x, y, self.strip.pixels[y, x]], np.float32)

    @cached_property
    def course(self) -> Course:
        """Returns where the band's columns lie in the strip."""
        return follow_line(self.strip)

    @cached_property
    def band(self) -> np.ndarray:
        """Returns the grey picture along the line, with everything else that is on the paper there."""
        return cut_band(self._ink.contrast, self.strip, self.course)

    def share(self, columns: np.ndarray, is_small: np.ndarray) -> "CharacterInks":
        """Shares the points among the characters at these columns of the band. A small one is a mark."""
        centres = np.interp(columns, np.arange(len(self.course.x)), self.course.x)
        owners = self._find_owners(centres, is_small)
        order = owners.argsort(kind="stable")
        bounds = owners[order].searchsorted(np.arange(len(columns) + 1))
        places = np.array([centres, np.interp(centres, self.course.x, self.course.y)])
        return CharacterInks(self.strip, self.points[:, order], bounds[:-1], bounds[1:], places)

    def could_be_lone_character(self) -> bool:
        """Returns whether the line is nearly all of the picture's ink, and has the shape of a character."""
        width, height = np.ptp(self.points[:2], axis=1)
        return bool(len(self._pixels) > MIN_LONE_SHARE * len(self._ink.x) and width < MAX_LONE_WIDTH * height)

    def as_one_character(self) -> "CharacterInks":
        """Gives all the points to one character."""
        centre = self.points[:2].mean(axis=1, keepdims=True)
        return CharacterInks(self.strip, self.points, self.starts[:1], self.starts[-1:], centre)

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each component's first and last column in the band, and its share of the line's height."""
        x, y, _ = self.points
        top, bottom = extents(y, self.starts)
        left, right = extents(self.course.locate(x, y)[0], self.starts)
        return left, right, (bottom - top) / HEIGHT

    def piece_columns(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the band's columns of the components that could be a character, and a point or a dash."""
        left, right, heights = self._pieces
        columns = (left + right) / 2
        is_body = np.abs(heights - 1) < MAX_BODY_DEVIATION
        return columns[is_body], columns[self._is_solid() & (heights < MAX_DOT_HEIGHT)]

    def stray_columns(self, columns: np.ndarray) -> np.ndarray:
        """Returns the band's columns of the components that come near none of these columns."""
        left, right, _ = self._pieces
        middles = (left + right) / 2
        gaps = np.abs(np.subtract.outer(columns, middles)) - (right - left) / 2
        return middles[self._is_solid() & (gaps > MIN_STRAY_GAP).all(axis=0)]

    def _is_solid(self) -> np.ndarray:
        """Returns whether each component is more than a speck."""
        return np.diff(self.starts) > MIN_DOT_AREA * self.strip.pen**2

    def is_joined_at(self, column: float) -> bool:
        """Returns whether only tall components reach this column of the band."""
        left, right, heights = self._pieces
        return bool((heights[(left <= column) & (column <= right)] > MAX_DOT_HEIGHT).all())

    def has_mostly_other_ink(self, column: float) -> bool:
        """Returns whether most of the ink around this column of the band is not the line's own."""
        x, y = self.strip.to_picture @ [self.course.x[int(column)], self.course.y[int(column)], 1]
        reach = OTHER_INK_REACH * self.height
        is_near = (np.abs(self._ink.x - x) < reach) & (np.abs(self._ink.y - y) < reach)
        return bool(2 * np.count_nonzero(is_near[self._pixels]) < np.count_nonzero(is_near))

    def _find_owners(self, centres: np.ndarray, is_small: np.ndarray) -> np.ndarray:
        """Returns the number of the character that owns each point, or `NO_OWNER`."""
        y = self.points[1]
        x = self.course.upright_x(self.points[0], y)
        sizes = np.diff(self.starts)
        if not len(centres):
            return np.full(len(x), NO_OWNER)

        # Each component goes to the character that is nearest to its own centre.
        owners, distances = _nearest(centres, np.add.reduceat(x, self.starts[:-1]) / sizes)
        is_speck = sizes < MAX_SPECK_AREA * HEIGHT**2
        owners[distances > HEIGHT * np.where(is_speck, MAX_SPECK_DISTANCE, MAX_COMPONENT_DISTANCE)] = NO_OWNER
        top, bottom = extents(y, self.starts)
        is_body = (bottom - top >= MIN_BODY_HEIGHT * HEIGHT) | is_small[owners]
        is_joined = np.ones(len(centres), bool)
        is_joined[owners[is_body & (owners != NO_OWNER)]] = False

        # A character with no body of its own takes its part of the component that it lies in.
        point_owners = owners.repeat(sizes)
        if is_joined.any():
            components = np.arange(len(sizes)).repeat(sizes)
            nearest, distances = _nearest(centres, x)
            for component in _main_components(components, nearest, np.flatnonzero(is_joined)):
                points = slice(self.starts[component], self.starts[component + 1])
                is_near = distances[points] < MAX_SHARED_DISTANCE * HEIGHT
                point_owners[points] = np.where(is_near, nearest[points], NO_OWNER)
        return point_owners


class CharacterInks:
    """These are the points of each character of a line. A character may have none.

    Args:
        strip: The drawing of the line.
        points: Some of its points, in three rows: x, y and value.
        starts: The index of each character's first point.
        stops: The index after each character's last point.
        places: A row with the x and a row with the y of the characters. They place those with no points.

    Attributes:
        sizes: The number of each character's points.
    """

    def __init__(
        self, strip: Strip, points: np.ndarray, starts: np.ndarray, stops: np.ndarray, places: np.ndarray
    ) -> None:
        self._strip = strip
        self._points = np.ascontiguousarray(points)
        self._starts = starts
        self._stops = stops
        self._places = places
        self.sizes = stops - starts

    def glyphs(self) -> np.ndarray:
        """Returns the glyph of each character. It is blank for one with no points."""
        glyphs = np.zeros((len(self.sizes), GLYPH_SIDE, GLYPH_SIDE), np.uint8)
        is_inked = self.sizes > 0
        glyphs[is_inked] = draw_glyphs(
            self._points, self._starts[is_inked], self._stops[is_inked], self._strip.pen
        )
        return glyphs

    def boxes(self, slant: float = 0) -> np.ndarray:
        """Returns a row for each character: its left, top, right and bottom in the strip, without a slant."""
        return self._boxes(np.array([[1, -slant, 0], [0, 1, 0]]))

    def picture_boxes(self) -> np.ndarray:
        """Returns the same in the picture that the ink came from."""
        return self._boxes(self._strip.to_picture)

    def _boxes(self, transform: np.ndarray) -> np.ndarray:
        matrix, offset = transform[:, :2], transform[:, 2:]
        points = np.einsum("ij,jk", matrix, self._points[:2]) + offset
        boxes = np.zeros((len(self.sizes), 4))
        for index, (start, stop) in enumerate(zip(self._starts.tolist(), self._stops.tolist(), strict=True)):
            own = points[:, start:stop]
            if start == stop:
                own = matrix @ (self._places[:, index, None] + _USUAL_CORNERS) + offset
            boxes[index, :2] = own.min(axis=1)
            boxes[index, 2:] = own.max(axis=1) + 1
        return boxes


def _nearest(centres: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the number of the centre that is nearest to each x, and the distance to it."""
    numbers = ((centres[1:] + centres[:-1]) / 2).searchsorted(x)
    return numbers, np.abs(x - centres[numbers])


def _main_components(components: np.ndarray, nearest: np.ndarray, characters: np.ndarray) -> set[int]:
    """Returns, for each of these characters, the component that has the most points nearest to it."""
    near_each = [components[nearest == character] for character in characters]
    return {int(np.bincount(near).argmax()) for near in near_each if len(near)}
