"""This module corrects the layout, now that the lines have been read.

Geometry alone makes three kinds of mistake. Each is mended by reading the ink in another grouping, and
keeping that grouping if it reads better.
"""

from collections.abc import Callable

import numpy as np

from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.clutter import drop_clutter
from deltaprop.handwriting.evidence import net_right, sure_count
from deltaprop.handwriting.lines import LineReading, read_line
from deltaprop.images.ink import Ink

# One short line that scores well needs no second look.
MAX_SHORT_LINE = 2
GOOD_SCORE = -0.5

# 1. The parts of broken characters look like lines of their own.
MAX_PARTS = 8
POOR_SCORE = -0.3
MAX_JOINED_HEIGHT = 1.25  # This and the next are multiples of the sum of the parts' heights.
MAX_JOINED_HEIGHT_IF_POOR = 1.7
MAX_SURE_IN_TWO_PARTS = 8  # Parts with more sure characters than this are real lines.
MAX_SURE_IN_MORE_PARTS = 2
LINE_COST = 2.0  # Each line takes this off the score, so that fewer lines are preferred.
MIN_SCORE_PER_CHARACTER = -1.2
MAX_UNREAD_SHARE = 0.06
CLEAR_GAIN = 0.3  # This and the next are in right characters.
MAX_SPOILING = 0.2

# 2. Lines that touch look like one line that reads badly or not at all, with a valley of little ink.
MAX_SPLIT_DEPTH = 3
MIN_DOUBTFUL_SHARE = 0.5
MIN_SPLIT_HEIGHT = 30  # This is in pixels.
MIN_SPLIT_HEIGHT_IN_PENS = 8
MIN_SPLIT_HEIGHT_IN_CHARACTERS = 1.5  # These are the page's sure characters.
PROFILE_BINS = 40
OUTER_BINS = 8  # The valley can't be in this many bins at the top and at the bottom.
MAX_VALLEY_SHARE = 0.4  # This is a share of the lower of the peaks on its two sides.
MAX_TIP_IMBALANCE = 0.3  # A component that is further than this from half and half isn't split.
MIN_SURE_GAIN = 2
MIN_SPLIT_GAIN = 1.2

# 3. A line that wavers falls into several. They overlap in height, but nothing stands above anything else.
MIN_HEIGHT_RATIO = 0.4
MAX_VERTICAL_GAP = 0.1  # This is in heights of the characters.
MAX_SHARED_COLUMNS = 0.35
MAX_JOIN_LOSS = 1


def regroup_lines(
    ink: Ink, lines: list[LineReading], tilt: float, classifier: Classifier
) -> list[LineReading]:
    """Joins and splits the lines wherever that reads better. Returns the writing, from the top down."""
    page = _Regrouper(ink, tilt, classifier)
    lines = page.join_broken_characters(lines)
    if len(lines) == 1 and 0 < len(lines[0].written) <= MAX_SHORT_LINE and lines[0].score > GOOD_SCORE:
        return drop_clutter(ink, lines)
    lines = page.split_touching_lines(lines, _min_split_height(ink, lines), MAX_SPLIT_DEPTH)
    # Clutter goes first, or it would be joined to the writing beside it.
    lines = drop_clutter(ink, [line for line in lines if line.characters])
    lines.sort(key=page.mean_y)
    return _join_neighbours(lines, page.join_wavering_line)


def _min_split_height(ink: Ink, lines: list[LineReading]) -> float:
    """Returns the height that some ink needs, to be two lines of this page."""
    heights = [character.height for line in lines for character in line.written if not character.doubtful]
    usual_height = sorted(heights)[len(heights) // 2] if heights else 0
    by_pen = MIN_SPLIT_HEIGHT_IN_PENS * ink.components.pen_width()
    return max(MIN_SPLIT_HEIGHT, by_pen, MIN_SPLIT_HEIGHT_IN_CHARACTERS * usual_height)


def _join_neighbours(
    lines: list[LineReading], join: Callable[[list[LineReading]], LineReading | None]
) -> list[LineReading]:
    """Tries to join each line to the one above it. `join` returns None if a pair should stay apart."""
    result = lines[:1]
    for line in lines[1:]:
        joined = join([result[-1], line])
        if joined is None:
            result.append(line)
        else:
            result[-1] = joined
    return result


class _Regrouper:
    """A regrouper tries other groupings of one page's ink. Its x and y are those of the levelled page."""

    def __init__(self, ink: Ink, tilt: float, classifier: Classifier) -> None:
        self._ink = ink
        self._tilt = tilt
        self._classifier = classifier
        self._x, self._y = ink.rotate(tilt)

    def mean_y(self, line: LineReading) -> float:
        """Returns how far down the page the line is."""
        return self._y[line.pixels].mean()

    def _read(self, pixels: np.ndarray) -> LineReading:
        return read_line(self._ink, pixels, self._tilt, self._classifier)

    def join_broken_characters(self, lines: list[LineReading]) -> list[LineReading]:
        """Tries all the lines as one if they are few, and otherwise each pair of neighbours."""
        if 2 < len(lines) <= MAX_PARTS:
            whole = self._join_parts(lines)
            if whole is not None:
                return [whole]
        return _join_neighbours(lines, self._join_parts)

    def _join_parts(self, parts: list[LineReading]) -> LineReading | None:
        """Returns the parts as one line, or None if they read better apart."""
        pixels = np.concatenate([part.pixels for part in parts])
        max_characters = max(len(part.written) for part in parts)
        sure_counts = [sure_count(part) for part in parts]
        # The halves of one character may each read as a sure character. Those of several seldom do.
        are_real_lines = max_characters > 1 and np.count_nonzero(sure_counts) > 1
        max_sure = MAX_SURE_IN_TWO_PARTS if len(parts) == 2 else MAX_SURE_IN_MORE_PARTS
        if (
            are_real_lines
            or sum(sure_counts) > max_sure
            or not self._are_close(parts, pixels, max_characters)
        ):
            return None

        whole = self._read(pixels)
        if (
            sure_count(whole) > 1
            and net_right([whole]) > sum(max(0, net_right([part])) for part in parts) + CLEAR_GAIN
        ):
            return whole
        count = len(whole.written)
        scores_better = whole.score - LINE_COST > sum(part.score - LINE_COST for part in parts)
        reads_well = whole.score > MIN_SCORE_PER_CHARACTER * count and whole.unread_share < MAX_UNREAD_SHARE
        loses_characters = count < max(1, *sure_counts)
        # Clutter beside a real line must not spoil that line.
        real_lines = [part for part in parts if sure_count(part) > 1]
        if real_lines and net_right([whole]) < net_right(real_lines) - MAX_SPOILING:
            return None
        adds_characters = count > max(1, max_characters)
        if scores_better and reads_well and not loses_characters and not adds_characters:
            return whole
        return None

    def _are_close(self, parts: list[LineReading], pixels: np.ndarray, character_count: int) -> bool:
        """Returns whether the parts together have the shape of one line of this many characters."""
        width = np.ptp(self._ink.x[pixels])
        height = np.ptp(self._ink.y[pixels])
        sum_of_heights = sum(np.ptp(self._ink.y[part.pixels]) for part in parts)
        is_any_poor = any(part.score < POOR_SCORE or not part.written for part in parts)
        max_height = (MAX_JOINED_HEIGHT_IF_POOR if is_any_poor else MAX_JOINED_HEIGHT) * sum_of_heights
        return bool(height < max_height and width < (1 + character_count) * height)

    def split_touching_lines(
        self, lines: list[LineReading], min_height: float, depth: int
    ) -> list[LineReading]:
        """Splits each line that reads better as several. Its halves may be split again, `depth` deep."""
        result = []
        for line in lines:
            is_above = self._find_split(line, min_height) if depth > 0 else None
            if is_above is None:
                result.append(line)
                continue
            halves = [self._read(line.pixels[is_above]), self._read(line.pixels[~is_above])]
            parts = self.split_touching_lines(halves, min_height, depth - 1)
            result += parts if _reads_better_split(line, parts) else [line]
        return result

    def _find_split(self, line: LineReading, min_height: float) -> np.ndarray | None:
        """Returns whether each pixel is in the line's upper half, or None if it shouldn't be split."""
        doubtful = [character for character in line.written if character.doubtful]
        if line.written and len(doubtful) < max(1, MIN_DOUBTFUL_SHARE * len(line.written)):
            return None
        y = self._y[line.pixels].astype(np.float64)  # In float32, the edges of the bins would be rounded.
        if np.ptp(y) < min_height:
            return None
        valley = _find_valley(y)
        if valley is None:
            return None

        # If only the tip of a component crosses the valley, it stays with the rest of that component.
        is_above = y < valley
        component = self._ink.component[line.pixels]
        share_above = np.bincount(component, is_above)[component] / np.bincount(component)[component]
        is_above = np.where(np.abs(share_above - 0.5) > MAX_TIP_IMBALANCE, share_above > 0.5, is_above)
        if is_above.all() or not is_above.any():
            return None
        return is_above

    def join_wavering_line(self, pair: list[LineReading]) -> LineReading | None:
        """Returns an upper and a lower line as one, or None if they are really two."""
        upper, lower = pair
        shorter, taller = sorted(_character_height(line) for line in pair)
        gap = self._y[lower.pixels].min() - self._y[upper.pixels].max()
        if shorter <= MIN_HEIGHT_RATIO * taller or float(gap) > MAX_VERTICAL_GAP * shorter:
            return None
        upper_columns, lower_columns = (np.unique(self._x[line.pixels].astype(int)) for line in pair)
        shared_columns = np.intersect1d(upper_columns, lower_columns)
        if len(shared_columns) > MAX_SHARED_COLUMNS * min(len(upper_columns), len(lower_columns)):
            return None

        whole = self._read(np.concatenate([upper.pixels, lower.pixels]))
        sure = [character for character in upper.written + lower.written if not character.doubtful]
        if len(whole.written) >= max(1, len(sure)) and net_right([whole]) > net_right(pair) - MAX_JOIN_LOSS:
            return whole
        return None


def _find_valley(y: np.ndarray) -> float | None:
    """Returns the y of the deepest valley in the projection profile, or None if none is deep enough."""
    profile, edges = np.histogram(y, PROFILE_BINS)
    profile = np.convolve(profile, [1, 2, 1], "same")
    peak_above = np.maximum.accumulate(profile)
    peak_below = np.maximum.accumulate(profile[::-1])[::-1]
    lower_peak = np.minimum(peak_above, peak_below)
    valley = OUTER_BINS + int((profile / lower_peak)[OUTER_BINS:-OUTER_BINS].argmin())
    if profile[valley] > MAX_VALLEY_SHARE * lower_peak[valley]:
        return None
    return (edges[valley] + edges[valley + 1]) / 2


def _reads_better_split(whole: LineReading, parts: list[LineReading]) -> bool:
    texts = [character.text for part in parts for character in part.written]
    if all(text in ("0", "O") for text in texts):  # These are the loops of real 8s.
        return False
    sure_counts = [sure_count(part) for part in parts]
    is_each_part_sure = min(sure_counts) > 0
    is_surer = sum(sure_counts) >= max(sure_count(whole) + MIN_SURE_GAIN, len(texts) / 2)
    return is_each_part_sure and is_surer and net_right(parts) > net_right([whole]) + MIN_SPLIT_GAIN


def _character_height(line: LineReading) -> float:
    """Returns the median height of the line's characters, or 0 if it has none."""
    if not line.written:
        return 0.0
    return float(np.median([character.height for character in line.written]))
