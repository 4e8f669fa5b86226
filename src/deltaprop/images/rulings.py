"""Taking out the lines of ruled and squared paper, underlines and frames, but not the strokes across them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deltaprop.engines.cpu.compiler.cache import compiled_on_use
from deltaprop.images.components import connected_components, extents
from deltaprop.images.filters import dilated, quantiles

ON, OFF, ASIDE = 4, 7, 3  # a path gains for a dark pixel, and loses for a light one and for a step aside
PROBES = 9  # rows at which paths are looked for
MOST_LINES = 300


class StraightLine(NamedTuple):
    """It runs down the plane: one across the picture is found in the transposed plane."""

    rows: np.ndarray
    columns: np.ndarray
    level: float
    thickness: float
    is_rigid: bool  # unbroken, and straighter than a hand draws


@compiled_on_use("i8(u1[:, ::1], i8, i8, i4[:, ::1])")
def _trace(plane: np.ndarray, threshold: int, shortest: int, paths: np.ndarray) -> int:
    """Finds long dark paths that may lean and bend. Each gets a row of `paths`, with -1 beyond its ends."""
    height, width = plane.shape
    scores = np.zeros((2, height + 2, width + 2), np.int32)  # of the best path from above, and from below
    for side in range(2):
        for count in range(height):
            y = height - 1 - count if side else count
            last, row, pixels = scores[side, y + 2 * side], scores[side, y + 1, 1:], plane[y]
            middle, right = last[1:], last[2:]
            for x in range(width):
                best = max(middle[x], np.int32(max(last[x], right[x]) - ASIDE))
                row[x] = max(np.int32(best + (ON if pixels[x] > threshold else -OFF)), np.int32(0))
    found, taken = 0, np.zeros((height, width + 2), np.bool_)
    for probe in range(PROBES):
        at = (2 * probe + 1) * height // (2 * PROBES)
        down, up = scores[0, at + 1], scores[1, at + 1]
        for start in range(1, width + 1):
            total = down[start] + up[start]
            is_crest = down[start - 1] + up[start - 1] < total >= down[start + 1] + up[start + 1]
            if (
                total < 3 * shortest
                or not is_crest
                or plane[at, start - 1] <= threshold
                or found == len(paths)
            ):
                continue
            length = shared = 0
            for y in range(height):
                paths[found, y] = -1
            for side in range(2):
                y, x = at, start
                while 0 <= y < height and scores[side, y + 1, x] > 0:
                    paths[found, y] = x - 1
                    length, shared = length + 1, shared + taken[y, x]
                    y += 2 * side - 1
                    last = scores[side, y + 1]
                    if max(last[x - 1], last[x + 1]) - ASIDE > last[x]:
                        x += 1 if last[x + 1] > last[x - 1] else -1
            if length >= shortest and 2 * shared < length:
                for y in range(height):
                    for x in range(max(0, paths[found, y] - 2), min(width, paths[found, y] + 5)):
                        taken[y, x] |= paths[found, y] >= 0
                found += 1
    return found


def _across(plane: np.ndarray, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Zero beyond the plane's sides."""
    values: np.ndarray = plane[rows, places.clip(0, plane.shape[1] - 1)] * (
        (places >= 0) & (places < plane.shape[1])
    )
    return values


def _straightened(
    rows: np.ndarray, known: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """A gentle curve through most of the centres, and their distance from it. A path may stray at an end."""
    step = len(known) // 3
    slope = np.median((centres[step:] - centres[:-step]) / (known[step:] - known[:-step]))
    aside = centres - slope * known
    fits = np.abs(aside - np.median(aside)) < 2 + 0.015 * len(rows)
    if fits.sum() < max(5, len(known) / 2):
        return rows, rows, np.inf
    powers = np.vander(2 * (rows - rows[0]) / len(rows) - 1, 4 if len(rows) > 300 else 3)
    given = powers[known[fits] - rows[0]]
    columns = powers @ np.linalg.solve(given.T @ given, given.T @ centres[fits])
    first, last = known[fits][[0, -1]] + [-9 * len(rows) * fits[0], 9 * len(rows) * fits[-1]]
    kept = (first <= rows) & (rows <= last)
    return rows[kept], columns[kept], float(np.abs(columns[known[fits] - rows[0]] - centres[fits]).mean())


def _straight_lines(plane: np.ndarray, grain: int, pen: int) -> list[StraightLine]:
    paths, lines = np.empty((MOST_LINES, len(plane)), np.int32), []
    shortest = max(30, 8 * pen, min(int(0.92 * len(plane)), max(len(plane) // 4, 14 * pen, 70)))
    found = (
        _trace(np.ascontiguousarray(plane), int(0.7 * grain), shortest, paths) if shortest < len(plane) else 0
    )
    for path in paths[:found]:
        (rows,) = np.nonzero(path >= 0)
        radius, some = max(5, pen + 2), rows[:: 1 + len(rows) // 60]
        band = _across(plane, some, path[some] + np.arange(-radius, radius + 1)[:, None]).astype(np.float32)
        peaks = band[radius - 2 : radius + 3].max(axis=0)
        level = float(np.sort(peaks)[len(peaks) // 2])
        widths = band.sum(axis=0) / max(level, 1)
        thickness = float(np.sort(widths)[len(widths) // 3])
        is_clear = (widths < 1.4 * thickness + 1) & (peaks > level / 2)
        if (
            len(rows) < 12 * thickness
            or is_clear.sum() < max(6, 0.4 * len(some))
            or (peaks > 0.4 * level).mean() < 0.85
        ):
            continue
        centres = (path[some] + np.arange(-radius, radius + 1) @ band / np.maximum(band.sum(axis=0), 1))[
            is_clear
        ]
        rows, columns, wobble = _straightened(rows, some[is_clear], centres)
        if len(rows) >= 0.8 * shortest and wobble < 0.7 + 0.002 * len(rows):
            columns = np.rint(columns).astype(np.intp)
            is_solid = (_across(plane, rows, columns) > 0.45 * level).mean() > 0.94
            is_rigid = is_solid and wobble < 0.25 + 0.0015 * len(rows) and is_clear.mean() > 0.55
            lines.append(StraightLine(rows, columns, level, thickness + 2 * wobble, bool(is_rigid)))
    return lines


def _bands(
    lines: list[StraightLine], shape: tuple[int, ...]
) -> Iterator[tuple[StraightLine, int, tuple[np.ndarray, np.ndarray]]]:
    """For each line, how far it reaches to each side, and the index of those pixels."""
    for line in lines:
        radius = int(line.thickness / 2 + 1.7)
        yield (
            line,
            radius,
            (line.rows, (line.columns + np.arange(-radius, radius + 1)[:, None]).clip(0, shape[1] - 1)),
        )


def _erased(strength: np.ndarray, across: list[StraightLine], down: list[StraightLine]) -> np.ndarray:
    """What is darker than a line stays, and so does what goes on at both of its sides."""
    limit = np.zeros(strength.shape, np.uint8)
    for plane, lines in ((limit.T, across), (limit, down)):
        for line, _, band in _bands(lines, plane.shape):
            plane[band] = np.minimum(0.6 * plane[band] + 1.4 * line.level + 8, 255)  # darker where two cross
    wiped = strength * (strength > limit)
    result = wiped.copy()
    for source, bare, plane, lines in (
        (strength.T, wiped.T, result.T, across),
        (strength, wiped, result, down),
    ):
        for line, radius, band in _bands(lines, plane.shape):
            sides = _across(bare, line.rows, line.columns + np.array([[-1], [1]]) * (radius + 1))
            crossing = dilated(sides[:, None], radius).min(axis=0)  # a stroke may cross at a slant
            plane[band] = np.maximum(plane[band], np.minimum(source[band], crossing))
    return result


def _are_through(lines: list[StraightLine], shape: tuple[int, ...], margin: float) -> list[bool]:
    """From one side of the picture to the other, and not within the margin of the other two."""
    height, width = shape
    return [
        len(line.rows) > 0.94 * height > 12 * line.thickness
        and abs(line.columns.mean() / width - 0.5) < 0.5 - margin
        for line in lines
    ]


class _Rest(NamedTuple):
    """What would be left without any of the lines."""

    ink: int
    heights: np.ndarray  # of its larger components, in order
    is_roomy: bool  # it keeps off the border; in a tight crop, a character's stroke may run along that


def _survey(rest: np.ndarray, grain: int, pen: int) -> _Rest:
    (ink,) = quantiles(rest, [0.9], max(grain, int(rest.max()) // 3))
    y, x, starts = connected_components(rest > max(grain, 0.4 * ink))
    top, bottom = extents(y, starts)
    heights = np.sort((bottom - top)[bottom - top >= max(8, 3 * pen)])
    inside = (each.min() > 1 and each.max() < side - 2 for each, side in zip((y, x), rest.shape, strict=True))
    return _Rest(ink, heights, bool(len(heights)) and all(inside))


def _not_strokes(
    lines: list[StraightLine], shape: tuple[int, ...], rest: _Rest, crossed: list[StraightLine] | None
) -> list[StraightLine]:
    """`crossed` is None for the lines across, and for those down it is the rulings among the former."""
    through = _are_through(lines, shape, 0 if rest.is_roomy else 0.06)
    writing = rest.heights[2 * len(rest.heights) // 3] if len(rest.heights) else np.inf
    long = [line.level for line in lines if len(line.rows) > max(0.45 * shape[0], 30 * line.thickness)]
    is_ruled = len(long) > 3 and (crossed is None or len(crossed) > 3 or sum(through) > 3)
    usual = np.median(long) if is_ruled else 0
    # What is left of a large 1 is small too, but it is not several characters.
    outsize = 2.8 * writing if crossed is None or len(rest.heights) > 2 else np.inf

    def is_ruling(line: StraightLine, is_through: bool) -> bool:
        length, is_faint = len(line.rows), line.level < 0.6 * rest.ink
        if line.level < 1.6 * usual and length > min(1.5 * writing, 0.45 * shape[0]):
            return True
        if is_through and (is_faint or sum(through) > 2 or (rest.is_roomy and line.level < 0.85 * rest.ink)):
            return True
        if not line.is_rigid:
            return length > (1.6 * writing if is_faint else 4 * outsize)
        is_backed = sum(through) > 1 or rest.is_roomy or (crossed is None and length > 1.8 * writing)
        return length > (1.6 * writing if is_faint else outsize) or (is_through and is_backed)

    return [line for line, is_through in zip(lines, through, strict=True) if is_ruling(line, is_through)]


def without_rulings(strength: np.ndarray, grain: int, pen: int) -> np.ndarray:
    """A straight line may be part of a character, so it goes only if something else speaks against it."""
    across, down = _straight_lines(strength.T, grain, pen), _straight_lines(strength, grain, pen)
    if not across and not down:
        return strength
    bare, count = _erased(strength, across, down), len(across + down)
    rest = _survey(bare, grain, pen)
    across = _not_strokes(across, strength.T.shape, rest, None)
    down = _not_strokes(down, strength.shape, rest, across)
    return bare if len(across + down) == count else _erased(strength, across, down)
