"""This module finds the spaces in a line. All lengths are in heights of the line's characters."""

import numpy as np

MIN_SPACE = 0.42  # A space is this much wider than the line's usual gap.
MIN_USUAL_GAP = 0.08
MAX_USUAL_GAP = 0.4

# People leave room around a narrow character, such as 1. That room isn't a gap.
USUAL_WIDTH = 0.5
ROOM_SHARE = 0.3  # Each side gets this share of the width that the character lacks.
ROOM_AT_POINT = 0.2  # They leave room around a decimal point too.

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
    # The usual gap is taken below the median, because some of the gaps are spaces.
    usual_gap = float(np.clip(np.sort(gaps)[len(gaps) // 3], MIN_USUAL_GAP, MAX_USUAL_GAP))
    min_space = MIN_SPACE + usual_gap

    gaps_before = [np.inf, *gaps.tolist(), np.inf]  # The last one is before the end of the line.
    starts_group = [gap > min_space for gap in gaps_before]
    for index, mark in enumerate(marks):
        before, after = gaps_before[index], gaps_before[index + 1]
        is_minus_sign = mark == "-" and before > after + MIN_SIGN_OFFSET
        is_decimal_point = mark in (".", ",") and max(before, after) < min_space + ROOM_AT_POINT
        if is_minus_sign:
            starts_group[index] = before > MIN_SPACE_BEFORE_SIGN + usual_gap
            starts_group[index + 1] = after > MIN_SPACE_AFTER_SIGN
        elif is_decimal_point:
            starts_group[index] = False
            starts_group[index + 1] = False
    return starts_group[:-1]


def _measure_gaps(boxes: np.ndarray, marks: list[str]) -> np.ndarray:
    """Returns the gap between each character and the next."""
    left, top, right, bottom = boxes.T
    is_written = np.array([not mark for mark in marks])
    height = float(np.median((bottom - top)[is_written]))
    missing_width = np.maximum(USUAL_WIDTH - (right - left) / height, 0)
    room = np.where(is_written, ROOM_SHARE * missing_width, 0)
    right_of_earlier = np.maximum.accumulate(right)
    return (left[1:] - right_of_earlier[:-1]) / height - room[1:] - room[:-1]
