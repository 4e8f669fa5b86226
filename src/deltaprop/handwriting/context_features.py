"""What a glyph doesn't show of a candidate: its size and place in the line, its cuts, and its neighbours."""

import numpy as np

from deltaprop.engines.cpu.compiler.cache import compiled_on_use

ROWS, INSIDE, BESIDE = 8, 4, 3  # cells in which a candidate and its neighbours are shown
AROUND = ROWS * (INSIDE + 2 * BESIDE)
CELLS = AROUND + ROWS * INSIDE
SETTING = CELLS + 14
NEAR = 12  # pieces on each side


@compiled_on_use(
    "void(f4[:, ::1], i8[::1], f8[:, ::1], f8, f8, i8[::1], i8[::1], f4[:, ::1])",
    fastmath={"nnan", "nsz", "arcp"},
)
def describe(
    points: np.ndarray,
    starts: np.ndarray,
    pieces: np.ndarray,
    tall: float,
    pen: float,
    firsts: np.ndarray,
    stops: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fills a row of `result`, which must be zero, for each candidate.

    points: rows of x, y and ink. pieces: left, top, right, bottom, the cuts before and after, and the tone.
    """
    stroke, sums, whole = tall * pen, np.zeros((len(pieces) + 1, 3)), len(pieces)
    for piece in range(whole):  # the ink before each piece, and its first two moments in y
        mass, first, second = sums[piece, 0], sums[piece, 1], sums[piece, 2]
        for at in range(starts[piece], starts[piece + 1]):
            y, ink = points[1, at], points[2, at]
            mass, first, second = mass + ink, first + ink * y, second + ink * y * y
        sums[piece + 1, 0], sums[piece + 1, 1], sums[piece + 1, 2] = mass, first, second
    for n in range(len(firsts)):
        start, stop, row = firsts[n], stops[n], result[n]
        left, top, right, bottom, tone, components = np.inf, np.inf, 0.0, 0.0, 0.0, 0
        for piece in range(start, stop):
            left, top = min(left, pieces[piece, 0]), min(top, pieces[piece, 1])
            right, bottom = max(right, pieces[piece, 2]), max(bottom, pieces[piece, 3])
            tone, components = (
                tone + pieces[piece, 6] * (sums[piece + 1, 0] - sums[piece, 0]),
                components + (pieces[piece, 4] == 0),
            )
        low, high, middle = start, stop, (left + right) / 2
        while low > 0 and pieces[low - 1, 2] > middle - 2 * tall:
            low -= 1
        while high < whole and pieces[high, 0] < middle + 2 * tall:
            high += 1
        rest = 0.3 * stroke / sums[whole, 0]  # the whole line has a say too, for a mark that stands alone
        near = sums[high, 0] - sums[low, 0] + rest * sums[whole, 0]
        centre = (sums[high, 1] - sums[low, 1] + rest * sums[whole, 1]) / near
        variance = (sums[high, 2] - sums[low, 2] + rest * sums[whole, 2]) / near - centre * centre
        height = min(max(3.4 * np.sqrt(max(variance, 0.0)), 0.6 * tall), 1.6 * tall)

        down, inside, beside = ROWS / (2 * height), INSIDE / (right - left), 5 / height
        for piece in range(max(0, start - NEAR), min(whole, stop + NEAR)):
            if pieces[piece, 2] < left - BESIDE / beside or pieces[piece, 0] > right + BESIDE / beside:
                continue
            for at in range(starts[piece], starts[piece + 1]):
                x, level = (
                    points[0, at],
                    min(max(int((points[1, at] - centre) * down + ROWS / 2), 0), ROWS - 1),
                )
                place = (min(max(x, left), right) - left) * inside + (
                    min(x - left, 0.0) + max(x - right, 0.0)
                ) * beside
                if start <= piece < stop:
                    row[AROUND + level * INSIDE + int(place)] += points[2, at]
                elif -BESIDE < place < INSIDE + BESIDE:
                    row[level * (INSIDE + 2 * BESIDE) + int(place + BESIDE)] += points[2, at]
        for cell in range(CELLS):
            row[cell] = np.sqrt(row[cell] / stroke)
        mass = sums[stop, 0] - sums[start, 0]
        measures = (
            np.sqrt((right - left) / height),
            np.sqrt((bottom - top) / height),
            1 + (top - centre) / height,
            1 + (bottom - centre) / height,
            np.sqrt(mass / stroke) / 2,
            np.sqrt(mass) / (6 * pen),
            np.sqrt(pieces[start, 4] / pen),
            np.sqrt(pieces[stop - 1, 5] / pen),
            np.sqrt(components) / 2,
            2 - 2 * tone / mass,
            min(np.sqrt(sums[start, 0] / stroke) / 2, 1.0),
            min(np.sqrt(max(sums[whole, 0] - sums[stop, 0], 0.0) / stroke) / 2, 1.0),
            5 * pen / height,
            height / tall,
        )
        for at in range(SETTING - CELLS):
            row[CELLS + at] = min(max(measures[at], 0.0), 2.5)
