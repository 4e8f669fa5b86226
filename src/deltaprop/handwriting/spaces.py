"""This module finds the spaces in a line. All lengths are in heights of the line's characters."""

import numpy as np

# A space is wider than this margin plus this multiple of the line's usual gap. So a number stays whole,
# however far apart its digits are, as long as they are about evenly spread.
SPACE_MARGIN = 0.4
SPACE_IN_USUAL_GAPS = 2
MIN_USUAL_GAP = 0.1
MAX_GAP = 2.4  # A wider gap is always a space.

# People leave room around a narrow character, such as 1. That room isn't a gap.
USUAL_WIDTH = 0.5
ROOM_SHARE = 0.3  # Each side gets this share of the width that the character lacks.
ROOM_AT_POINT = 0.2  # They leave room around a decimal point, a colon and a slash too.

# A dash is a minus sign if it is nearer to what follows it.
MIN_SIGN_OFFSET = 0.3
MIN_SPACE_BEFORE_SIGN = 0.3  # This too is on top of the usual gap.
MIN_SPACE_AFTER_SIGN = 1.2


def find_group_starts(boxes: np.ndarray, marks: list[str]) -> list[bool]:
    """Returns whether each character is the line's first or follows a space.

    `marks` holds each character's text if it is a punctuation mark, and "" if it isn't.
    """
    if len(marks) == 1:
        return [True]
    gaps = _measure_gaps(boxes, marks)
    usual_gap = _usual_gap(gaps)
    min_space = _min_space(usual_gap)

    gaps_before = [np.inf, *gaps.tolist(), np.inf]  # The last one is before the end of the line.
    starts_group = [gap > min_space for gap in gaps_before]
    for index, mark in enumerate(marks):
        before, after = gaps_before[index], gaps_before[index + 1]
        is_minus_sign = mark == "-" and before > after + MIN_SIGN_OFFSET
        is_inside_number = mark in (".", ",", ":", "/") and max(before, after) < min_space + ROOM_AT_POINT
        if is_minus_sign:
            starts_group[index] = before > MIN_SPACE_BEFORE_SIGN + usual_gap
            starts_group[index + 1] = after > MIN_SPACE_AFTER_SIGN
        elif is_inside_number:
            starts_group[index] = False
            starts_group[index + 1] = False
    return starts_group[:-1]


def _usual_gap(gaps: np.ndarray) -> float:
    """Returns the mean of the gaps that aren't spaces. It takes them from the narrowest on, until one is."""
    ascending = np.sort(np.maximum(gaps, MIN_USUAL_GAP)).tolist()
    total = ascending[0]
    for count, gap in enumerate(ascending[1:], start=1):
        if gap > _min_space(total / count):
            return total / count
        total += gap
    return total / len(ascending)


def _min_space(usual_gap: float) -> float:
    return min(SPACE_MARGIN + SPACE_IN_USUAL_GAPS * usual_gap, MAX_GAP)


def _measure_gaps(boxes: np.ndarray, marks: list[str]) -> np.ndarray:
    """Returns the gap between each character and the next."""
    left, top, right, bottom = boxes.T
    is_written = np.array([not mark for mark in marks])
    height = float(np.median((bottom - top)[is_written]))
    missing_width = np.maximum(USUAL_WIDTH - (right - left) / height, 0)
    room = np.where(is_written, ROOM_SHARE * missing_width, 0)
    right_of_earlier = np.maximum.accumulate(right)
    return (left[1:] - right_of_earlier[:-1]) / height - room[1:] - room[:-1]
