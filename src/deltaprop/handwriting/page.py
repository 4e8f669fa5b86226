"""This module reads a flat and upright picture. `photos.py` makes a photo into one.

    find the ink → group it into lines → read each line → regroup, and drop clutter

If the result is poor, the same steps are tried on other guesses at what the ink is.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.evidence import net_right
from deltaprop.handwriting.layout import find_layout
from deltaprop.handwriting.lines import LineReading, read_line
from deltaprop.handwriting.reading import Box, Character, Reading
from deltaprop.handwriting.regrouping import regroup_lines
from deltaprop.handwriting.unread import find_unread
from deltaprop.images.binarisation import ink_hypotheses, reduce_picture, reduction_factor
from deltaprop.images.components import extents
from deltaprop.images.ink import Ink, weighted_median
from deltaprop.language import tr

MAX_COMPONENTS = 20_000  # A picture with more of these, or with more lines, is refused.
MAX_LINES = 1000
GOOD_QUALITY = 0.95
FREE_UNREAD_SHARE = 0.3  # This share of the ink may be left unread, at no cost to the quality.

# A large picture is reduced. If its writing then is too small, a crop is taken and reduced less.
MIN_WRITING_HEIGHT = 22  # This and the next are in pixels of the reduced picture.
CROP_MARGIN = 30
CROP_WRITING_HEIGHT = 1.3 * MIN_WRITING_HEIGHT
MAX_CROP_ZOOM = 2.5  # A crop's sides may be this many times those of the working size.

MIN_INK_CHANGE = 0.05  # Another guess at the ink is read only if its number of pixels differs by this share.
MIN_QUALITY_OVER_BLANK = 0.93  # It takes this quality to overrule a page that seemed blank.
CROWDED_PAGE = 100  # With more characters than this, only the two threshold retries are made.


class CrowdedPageError(Exception):
    """The message says what a picture has too much of."""


class _Retry(NamedTuple):
    """Another guess at the ink is tried below some quality, and kept if `net_right` gains enough."""

    below_quality: float
    min_gain: float


# These follow the order of `ink_hypotheses`. The less likely a guess is, the more it has to gain.
THRESHOLD_RETRIES = [
    _Retry(below_quality=0.8, min_gain=0.15),  # This takes fainter ink too.
    _Retry(below_quality=0.8, min_gain=0.15),  # This takes only darker ink.
]
ALL_RETRIES = [
    *THRESHOLD_RETRIES,
    _Retry(below_quality=0.75, min_gain=0.3),  # This erases no rulings.
    _Retry(below_quality=0.7, min_gain=0.4),  # This expects a much wider pen.
    _Retry(below_quality=0.45, min_gain=0.8),  # This swaps light and dark.
]


class _View(NamedTuple):
    """A view is the part of a picture that is read, at a size that suits the writing.

    Attributes:
        ink: The likeliest guess at its ink, or None if it seems blank.
        other_inks: The other guesses, which are computed on demand.
        factor: By how much it is reduced.
        left: The picture's x at its left side.
        top: The picture's y at its top.
    """

    ink: Ink | None
    other_inks: Iterator[Ink | None]
    factor: int
    left: int = 0
    top: int = 0


class _PageReading(NamedTuple):
    """This is what one guess at the ink reads as. Its quality runs from 0 to 1."""

    lines: list[LineReading]
    quality: float


class Page:
    """A page is a picture whose likeliest ink has been read. That shows whether it is worth reading on.

    Attributes:
        ink: That ink, or None if the picture seems blank.
        quality: How well it reads, from 0 to 1.
        reads_well: Whether that is so well that the picture must be flat and upright.
        evidence: About how many more of its characters are right than wrong.
    """

    def __init__(self, picture: Image.Image, classifier: Classifier) -> None:
        self._picture = picture
        self._classifier = classifier
        self._view = _choose_view(picture)
        self._first = _read_ink(self._view.ink, classifier)
        self.ink = self._view.ink
        self.quality = self._first.quality
        self.reads_well = self.quality > GOOD_QUALITY
        self.evidence = net_right(self._first.lines)

    def finish(self, may_retry: bool = True) -> Reading:
        """Returns the best reading, with the ink that it leaves unread. Call it only once."""
        page = _retry_if_poor(self._first, self._view, self._classifier) if may_retry else self._first
        lines = [line.characters for line in page.lines]
        reading = Reading(lines, unread=find_unread(self.ink, lines))
        return reading.with_boxes(lambda box: _move_to_picture(box, self._view, self._picture))


def read_page(picture: Image.Image, classifier: Classifier) -> list[list[Character]]:
    """Returns the characters of each line in a flat and upright picture, from the top line down."""
    return Page(picture, classifier).finish().lines


def _choose_view(picture: Image.Image) -> _View:
    """Finds the ink at the working size. If that makes the writing too small, it looks again more closely."""
    factor = reduction_factor(picture.size)
    inks = ink_hypotheses(reduce_picture(picture))
    ink = next(inks)
    if ink is None or factor == 1:
        return _View(ink, inks, factor)
    height = _writing_height(ink)
    if height >= MIN_WRITING_HEIGHT:
        return _View(ink, inks, factor)

    ink_box = np.array([ink.x.min(), ink.y.min(), ink.x.max(), ink.y.max()])
    margins = np.array([-CROP_MARGIN, -CROP_MARGIN, CROP_MARGIN, CROP_MARGIN])
    left, top, right, bottom = clip_box((ink_box + margins) * factor, picture)
    factor_for_writing = int(factor * height / CROP_WRITING_HEIGHT)
    min_factor = math.ceil(reduction_factor((right - left, bottom - top)) / MAX_CROP_ZOOM)
    crop_factor = max(factor_for_writing, min_factor)
    inks = ink_hypotheses(picture.reduce(crop_factor, (left, top, right, bottom)))
    return _View(next(inks), inks, crop_factor, left, top)


def _writing_height(ink: Ink) -> float:
    """Returns the usual height of the components. Tall and dark ones count most."""
    top, bottom = extents(ink.y, ink.starts)
    heights = bottom - top
    return weighted_median(heights, heights * ink.components.tone**2)


def _read_ink(ink: Ink | None, classifier: Classifier) -> _PageReading:
    """Reads one guess at the ink."""
    if ink is None:
        return _PageReading([], quality=0)
    if len(ink.starts) - 1 > MAX_COMPONENTS:
        raise CrowdedPageError(tr("over {max_components:,} separate marks", max_components=MAX_COMPONENTS))
    layout = find_layout(ink)
    if len(layout.lines) > MAX_LINES:
        raise CrowdedPageError(tr("over {max_lines:,} lines", max_lines=MAX_LINES))
    lines = [read_line(ink, pixels, layout.tilt, classifier) for pixels in layout.lines]
    lines = regroup_lines(ink, lines, layout.tilt, classifier)
    return _PageReading(lines, _quality(ink, lines))


def _quality(ink: Ink, lines: list[LineReading]) -> float:
    """Returns the mean confidence of the characters, lowered if much dark ink is left unread."""
    confidences = [character.confidence for line in lines for character in line.written]
    if not confidences:
        return 0
    weights = ink.weights()
    read_weight = sum(float(weights[line.pixels].sum()) * (1 - line.unread_share) for line in lines)
    read_share = read_weight / weights.sum()
    return sum(confidences) / len(confidences) * min(1, FREE_UNREAD_SHARE + read_share)


def _retry_if_poor(page: _PageReading, view: _View, classifier: Classifier) -> _PageReading:
    """Tries other guesses at the ink for as long as the quality is poor, and returns the best reading."""
    character_count = sum(len(line.written) for line in page.lines)
    retries = THRESHOLD_RETRIES if character_count > CROWDED_PAGE else ALL_RETRIES
    for retry in retries:
        if page.quality >= retry.below_quality:
            break
        ink = next(view.other_inks)
        if ink is None or _is_nearly_same(ink, view.ink):
            continue
        try:
            other_page = _read_ink(ink, classifier)
        except CrowdedPageError:  # This guess has taken the paper's grain for ink.
            continue
        gains_enough = net_right(other_page.lines) > max(0, net_right(page.lines)) + retry.min_gain
        quality_to_beat = page.quality if page.lines else MIN_QUALITY_OVER_BLANK
        if gains_enough and other_page.quality > quality_to_beat:
            page = other_page
    return page


def _is_nearly_same(ink: Ink, first_ink: Ink | None) -> bool:
    if first_ink is None:
        return False
    return abs(len(ink.x) - len(first_ink.x)) < MIN_INK_CHANGE * len(first_ink.x)


def _move_to_picture(box: Box, view: _View, picture: Image.Image) -> Box:
    """Returns a box of the view in the picture's own pixels."""
    offsets = np.array([view.left, view.top, view.left, view.top])
    return clip_box(np.array(box) * view.factor + offsets, picture)


def clip_box(box: np.ndarray, picture: Image.Image) -> tuple[int, int, int, int]:
    """Rounds a box to whole pixels inside the picture."""
    limits = [picture.width, picture.height, picture.width, picture.height]
    left, top, right, bottom = box.round().clip(0, limits).astype(int).tolist()
    return left, top, right, bottom
