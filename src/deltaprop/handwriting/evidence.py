"""This module measures how well some lines read, so that two readings of the same ink can be compared.

Every bare stroke reads as 1 or I, even a scratch. So in each measure, those two count for less.
"""

from collections.abc import Callable

from deltaprop.handwriting.classes import BARE_STROKES
from deltaprop.handwriting.lines import LineReading
from deltaprop.handwriting.reading import Character


def expected_right(line: LineReading) -> float:
    """Returns about how many of the line's characters are right."""
    return _total([line], lambda character: character.confidence, bare_stroke_weight=0.6)


def net_right(lines: list[LineReading]) -> float:
    """Returns about how many more of the characters are right than wrong."""
    return _total(lines, lambda character: 2 * character.confidence - 1, bare_stroke_weight=0.5)


def sure_count(line: LineReading) -> float:
    """Returns how many of the line's characters aren't doubtful, without counting 1 and I."""
    return _total([line], lambda character: 0 if character.doubtful else 1, bare_stroke_weight=0)


def _total(
    lines: list[LineReading], evidence: Callable[[Character], float], bare_stroke_weight: float
) -> float:
    """Adds up the evidence of the characters, without marks. Evidence against a reading counts in full."""
    values = []
    for line in lines:
        for character in line.written:
            value = evidence(character)
            if character.text in BARE_STROKES and value > 0:
                value *= bare_stroke_weight
            values.append(value)
    return sum(values)
