"""Where one group of characters ends and the next begins."""

import numpy as np

LEAST_SPACE = 0.42  # in heights, on top of the line's usual gap
MOST_USUAL_GAP = 0.4
USUAL_WIDTH = 0.5  # a narrower character, such as 1, is given room around it
ROOM_AT_POINT = 0.2


def group_starts(boxes: np.ndarray, marks: list[str]) -> list[bool]:
    """For each character, whether it is the first or follows a space. `marks` is "" for most."""
    if len(marks) == 1:
        return [True]
    left, top, right, bottom = boxes.T
    is_written = np.array([not mark for mark in marks])
    height = float(np.median((bottom - top)[is_written]))
    room = 0.3 * np.maximum(USUAL_WIDTH - (right - left) / height, 0) * is_written
    gaps = (left[1:] - np.maximum.accumulate(right)[:-1]) / height - room[1:] - room[:-1]
    usual = float(np.clip(np.sort(gaps)[len(gaps) // 3], 0.08, MOST_USUAL_GAP))
    is_space = gaps > LEAST_SPACE + usual
    for at, mark in enumerate(marks):
        before, after = gaps[at - 1] if at else np.inf, gaps[at] if at < len(gaps) else np.inf
        if mark == "-" and before > after + 0.3:  # a sign
            is_space[at - 1 : at], is_space[at] = before > 0.3 + usual, after > 1.2
        elif mark in (".", ",") and max(before, after) < LEAST_SPACE + usual + ROOM_AT_POINT:
            is_space[at - 1 : at + 1] = False
    return [True, *is_space.tolist()]
