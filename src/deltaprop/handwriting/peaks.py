"""This module finds the characters in the window network's outputs.

As the window slides over a character's centre, the probability of a character rises and falls again. Each
such hill is one character.
"""

from typing import NamedTuple

import numpy as np

MIN_PROBABILITY = 0.04  # A lower window belongs to no hill.
MAX_VALLEY_SHARE = 0.5  # A valley parts two hills if it is below this share of the lower one.
MAX_SINGLE_MASS = 7  # A hill with more is too wide for one character, so a shallow valley parts it too.
MAX_SHALLOW_VALLEY_SHARE = 0.9


class Hills(NamedTuple):
    """Each array has an entry for each hill, from left to right.

    Attributes:
        centres: Its centre of mass, in windows.
        heights: The highest probability in it.
        masses: The sum of its probabilities.
        classes: A row with each class's share of that sum.
    """

    centres: np.ndarray
    heights: np.ndarray
    masses: np.ndarray
    classes: np.ndarray

    def select(self, chosen: np.ndarray) -> "Hills":
        """Returns some of the hills."""
        return Hills(*(values[chosen] for values in self))

    def join(self, others: "Hills") -> "Hills":
        """Returns these hills, and then the others."""
        return Hills(*map(np.concatenate, zip(self, others, strict=True)))


def find_hills(probabilities: np.ndarray) -> Hills:
    """Returns the hills in the sum of some classes' probabilities, which have a row for each window."""
    totals = probabilities.sum(axis=1)
    is_in_hill = totals > MIN_PROBABILITY
    totals = totals * is_in_hill
    starts = _split_wide_hills(totals, _hill_starts(totals, MAX_VALLEY_SHARE))
    masses = np.add.reduceat(totals, starts)
    return Hills(
        centres=np.add.reduceat(totals * np.arange(len(totals)), starts) / masses,
        heights=np.maximum.reduceat(totals, starts),
        masses=masses,
        classes=np.add.reduceat(probabilities * is_in_hill[:, None], starts) / masses[:, None],
    )


def _split_wide_hills(totals: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Returns the starts, with one more in each hill that is too wide and has a valley."""
    stops = np.append(starts[1:], len(totals))
    for wide in np.flatnonzero(np.add.reduceat(totals, starts) > MAX_SINGLE_MASS)[::-1]:
        hill = totals[starts[wide] : stops[wide]]
        inner_starts = _hill_starts(hill, MAX_SHALLOW_VALLEY_SHARE)[1:]
        if len(inner_starts):
            after_deepest_valley = inner_starts[hill[inner_starts - 1].argmin()]
            starts = np.insert(starts, wide + 1, starts[wide] + after_deepest_valley)
    return starts


def _hill_starts(totals: np.ndarray, max_valley_share: float) -> np.ndarray:
    """Returns the first window of each hill."""
    starts = []
    peak = valley = 0.0  # These are the present hill's highest value, and the lowest one since then.
    valley_window = 0
    for window, total in enumerate(totals.tolist()):
        if total <= MIN_PROBABILITY:
            peak = 0.0
        elif peak == 0:
            starts.append(window)
            peak = valley = total
        elif valley < max_valley_share * min(peak, total):
            starts.append(valley_window + 1)
            peak = valley = total
        elif total > peak:
            peak = valley = total
        elif total < valley:
            valley, valley_window = total, window
    return np.array(starts, np.int64)
