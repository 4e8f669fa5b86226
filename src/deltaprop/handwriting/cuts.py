"""Cutting ink wherever two characters might touch: along cheap paths from top to bottom."""

import numpy as np
from numba.extending import register_jitable

from deltaprop.engines.cpu.compiler.cache import compiled_on_use

SLANT_COST = 0.12  # of a cut's step aside; a pixel of ink costs 1
LEAST_INK, LEAST_AT_END = 0.45, 0.2  # of a piece, in strokes as tall as the writing
UNCUT, KEPT_TOGETHER = 0.33, 1.3  # widths of components, in heights


@register_jitable
def _paths(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cheapest through each pixel of the middle row, with its price and the ink on its left."""
    height, width = ink.shape
    middle, costs, before = height // 2, np.zeros((height + 2, width + 2)), np.zeros((height, width + 1))
    for count in range(height):  # inwards from the top and from the bottom
        y, step = (count + 1, -1) if count < middle else (height + middle - count, 1)
        costs[y, 0] = costs[y, width + 1] = np.inf
        for x in range(1, width + 1):
            aside = min(costs[y + step, x - 1], costs[y + step, x + 1]) + SLANT_COST
            costs[y, x] = ink[y - 1, x - 1] + min(costs[y + step, x], aside)
            before[y - 1, x] = before[y - 1, x - 1] + ink[y - 1, x - 1]
    paths, prices, lefts = np.zeros((width, height)), np.zeros(width), np.zeros(width)
    for start in range(width):
        prices[start] = costs[middle, start + 1] + costs[middle + 1, start + 1] + 0.1
        for step in (-1, 1):
            y, x = middle + (step > 0), start + 1
            while 1 <= y <= height:
                paths[start, y - 1] = x - 1
                lefts[start] += before[y - 1, x - 1] + ink[y - 1, x - 1] / 2
                y += step
                if min(costs[y, x - 1], costs[y, x + 1]) + SLANT_COST < costs[y, x]:
                    x += 1 if costs[y, x + 1] < costs[y, x - 1] else -1
    return paths, prices, lefts


@register_jitable
def _choose(prices: np.ndarray, lefts: np.ndarray, mass: float, stroke: float) -> np.ndarray:
    """1 for the cheapest paths that leave enough ink between them, and -1 for the others."""
    state = np.zeros(len(prices))
    while True:
        best = -1
        for x in range(len(prices)):
            if not state[x] and min(lefts[x], mass - lefts[x]) > LEAST_AT_END * stroke:
                best = x if best < 0 or prices[x] < prices[best] else best
        if best < 0:
            return state
        for x in range(len(prices)):
            if not state[x] and abs(lefts[x] - lefts[best]) < LEAST_INK * stroke:
                state[x] = -1
        state[best] = 1


@compiled_on_use("i8(f4[:, ::1], i8[::1], i8[::1], i8[::1], f8, f8, i8[::1], f8[:, ::1])")
def cut(
    pixels: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    starts: np.ndarray,
    tall: float,
    stroke: float,
    piece_of: np.ndarray,
    facts: np.ndarray,
) -> int:
    """Gives each point of each component a piece, and returns how many there are.

    facts: for each piece, its place from left to right, its component, and the prices of the cuts on its sides.
    """
    count = 0
    for component in range(len(starts) - 1):
        points = range(starts[component], starts[component + 1])
        left, right, top, bottom, mass, middle = pixels.shape[1], 0, len(pixels), 0, 0.0, 0.0
        for at in points:
            left, right, top, bottom = (
                min(left, xs[at]),
                max(right, xs[at] + 1),
                min(top, ys[at]),
                max(bottom, ys[at] + 1),
            )
            mass, middle, piece_of[at] = mass + pixels[ys[at], xs[at]], middle + xs[at] / len(points), count
        first = count
        if right - left > UNCUT * tall and bottom - top > 1:
            ink = np.zeros((bottom - top, right - left))
            for at in points:
                ink[ys[at] - top, xs[at] - left] = pixels[ys[at], xs[at]]
            paths, prices, lefts = _paths(ink)
            state = _choose(prices, lefts, mass, stroke)
            for path in range(len(state)):
                if state[path] > 0:
                    behind, place = 0, 0.0
                    for at in points:
                        if piece_of[at] == count and xs[at] - left > paths[path, ys[at] - top]:
                            piece_of[at] += 1
                        elif piece_of[at] == count:
                            behind, place = behind + 1, place + xs[at]
                    facts[count, 0] = place / max(behind, 1)
                    facts[count, 3] = facts[count + 1, 2] = prices[path]
                    count += 1
        facts[count, 0], count = right - 0.1 * tall, count + 1
        for piece in range(first, count):
            # A narrow component's pieces stay together, or those of a leaning neighbour would come between.
            place = max(facts[piece, 0], facts[max(first, piece - 1), 0])
            facts[piece, 0], facts[piece, 1] = (
                place if right - left > KEPT_TOGETHER * tall else middle,
                component,
            )
    return count
