"""This module drops the lines that aren't writing, such as holes in the paper or things on the desk.

Writing stays, however doubtful it is. But a line that is unlike the page's main line has to read well.
"""

import numpy as np

from deltaprop.handwriting.evidence import expected_right
from deltaprop.handwriting.lines import LineReading
from deltaprop.images.ink import Ink

MIN_CLOSE_UP_SHARE = 0.25  # A single line that is as tall as this share of the picture is always kept.

# A line is odd if it breaks one of these limits. The first four are multiples of the main line's value.
MIN_TONE = 0.55
MIN_PAPER_BRIGHTNESS = 0.55
MIN_HEIGHT = 0.4
MAX_HEIGHT = 3
MAX_SHARE_AT_BORDER = 0.5
MIN_CHARACTER_PIXELS = 13
MAX_SIDE_IN_CHARACTERS = 15  # In a tiny picture, even lower characters are not odd.

# An odd line needs this mean confidence, and more for each way in which it is odd.
MIN_CONFIDENCE = 0.3
CONFIDENCE_PER_ODDITY = 0.2
CHARACTERS_PER_ODDITY = 0.3  # It needs this many more right characters too, which is hard on a short line.


def drop_clutter(ink: Ink, lines: list[LineReading]) -> list[LineReading]:
    """Returns the lines that are writing."""
    if not lines:
        return []
    if len(lines) == 1 and lines[0].height / min(ink.shape) > MIN_CLOSE_UP_SHARE:
        return lines
    main_line = max(lines, key=lambda line: _prominence(ink, line))
    kept = []
    for line in lines:
        oddities = _count_oddities(ink, line, main_line)
        min_confidence = MIN_CONFIDENCE + CONFIDENCE_PER_ODDITY * oddities
        min_right = min_confidence * len(line.written) + CHARACTERS_PER_ODDITY * oddities
        if oddities == 0 or expected_right(line) > min_right:
            kept.append(line)
    return kept


def _prominence(ink: Ink, line: LineReading) -> float:
    """Returns a measure that is highest for a long, dark and large line that reads well."""
    right = expected_right(line) + 0.1  # Lines with nothing right can still be ranked.
    darkness = min(1, _line_mean(ink, line, ink.components.tone))
    return right * darkness * line.height**0.5


def _count_oddities(ink: Ink, line: LineReading, main_line: LineReading) -> int:
    """Returns in how many ways the line is odd: it may be faint, off the sheet, or of another size."""

    def is_below(share: float, values: np.ndarray) -> bool:
        return _line_mean(ink, line, values) < share * _line_mean(ink, main_line, values)

    is_faint = is_below(MIN_TONE, ink.components.tone)
    is_on_dark_ground = is_below(MIN_PAPER_BRIGHTNESS, ink.components.paper_brightness)
    is_at_border = _line_mean(ink, line, ink.components.at_border) > MAX_SHARE_AT_BORDER
    has_usual_height = MIN_HEIGHT < line.height / main_line.height < MAX_HEIGHT
    tallest = max(character.height for character in line.characters)
    is_tiny = tallest < min(MIN_CHARACTER_PIXELS, max(ink.shape) / MAX_SIDE_IN_CHARACTERS)
    return [is_faint, is_on_dark_ground or is_at_border, is_tiny or not has_usual_height].count(True)


def _line_mean(ink: Ink, line: LineReading, component_values: np.ndarray) -> float:
    """Returns the mean, over the line's pixels, of a value that each component has."""
    return float(component_values[ink.component[line.pixels]].mean())
