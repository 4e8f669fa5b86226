"""Rows drift if, in the order of time, neighbours have more alike targets than chance would give them.

The order comes from a column that tells the time or, without one, from the file. Sorting a file makes
neighbours alike too, so a sorted file drifts only if other measurements wander along it.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from deltaprop.language import tr
from deltaprop.tables.dependence.clocks import find_clocks, read_clock, series_columns
from deltaprop.tables.dependence.row_evidence import Dependence, Evidence
from deltaprop.tables.likeness import (
    BLOCK_SIZES,
    count_runs,
    has_alike_neighbours,
    measure_likeness,
    number_values,
    subtract_block_means,
    to_ranks,
)
from deltaprop.tables.words import has_word

MIN_TIMES = 4  # Three stretches are held out, and the first of them needs one before it.
MIN_SORTED_SHARE = 0.95  # A column is sorted if this share of its changes go the same way.
SMOOTHING_KNOTS = 20
SEASONS = (2, 4, 7, 12, 24)
MIN_SHARE_WITHOUT_TIME = 0.25  # Nothing says that a file's order is time, so it needs stronger evidence.
MIN_WANDERING_SHARE = 0.45
MAX_WANDERING_ROWS = 20_000
MIN_UNEXPLAINED_SHARE = 0.05  # A column that the sort key explains better than this just follows that key.
MIN_ROWS_PER_RUN = 4
MAX_SETTINGS = 10
MIN_WALK_ROWS = 150
WALK_LAGS = (1, 2, 4, 8, 16, 32)
WALK_GROWTH = (1.12, 1.8)


def find_drift(evidence: Evidence) -> Dependence | None:
    """Returns the order of time, if the rows drift in one."""
    for name in find_clocks(evidence):
        times = read_clock(evidence, name)
        if len(np.unique(times)) >= MIN_TIMES and _drifts_with(evidence, times):
            return by_time(evidence, name, tr("the rows drift with {name}", name=name))
    if _drifts_down_the_file(evidence):
        return by_time(evidence, None, tr("the rows drift down the file"))
    return None


def by_time(evidence: Evidence, name: str | None, reason: str) -> Dependence:
    """Returns the order of a column, or of the file."""
    times = np.arange(len(evidence)) if name is None else read_clock(evidence, name)
    columns = () if name is None else (evidence.columns[name],)
    # A model can't learn a class that it never saw, and new rows go on with the series that are there.
    parts = [evidence.y[:, 0]] if evidence.classifies else []
    parts += [evidence.values[other] for other in evidence.inputs if name and _names_series(evidence, other)]
    for labels in parts:
        if _come_late(labels, times):
            return Dependence("time", _times_within(labels, times), columns, reason, is_within_classes=True)
    return Dependence("time", times, columns, reason)


def _names_series(evidence: Evidence, name: str) -> bool:
    return evidence.columns[name].kind == "category" and has_word("series|序列", name)


def _drifts_with(evidence: Evidence, times: np.ndarray) -> bool:
    """Returns whether the rows drift with these times, all together or within each of several series."""
    # Rows of the same time are shuffled, since their order in the file says nothing about time.
    tie_breakers = np.random.default_rng(0).random(len(times))
    order = np.lexsort((tie_breakers, times))
    if any(_follows_its_past(signal[order]) for signal in evidence.signals):
        return True
    for series in series_columns(evidence):
        order = np.lexsort((tie_breakers, times, series))
        signals = (subtract_block_means(signal, series) for signal in evidence.signals)
        if any(_follows_its_past(signal[order]) for signal in signals):
            return True
    return False


def _follows_its_past(signal: np.ndarray) -> bool:
    """Seasons make neighbours differ, which can hide a drift. So rows one season apart are compared too."""
    by_season = (signal[np.argsort(np.arange(len(signal)) % season, kind="stable")] for season in SEASONS)
    return has_alike_neighbours(signal) or any(
        measure_likeness(ordered, np.arange(len(signal)) // BLOCK_SIZES[0]).is_real() for ordered in by_season
    )


def _drifts_down_the_file(evidence: Evidence) -> bool:
    # A row that is simply entered twice is no drift.
    is_new = np.append(True, (np.diff(evidence.combinations) != 0) | np.diff(evidence.y, axis=0).any(axis=1))
    if not any(has_alike_neighbours(signal[is_new], MIN_SHARE_WITHOUT_TIME) for signal in evidence.signals):
        return False
    key = _find_sort_key(evidence)
    if key is not None and _target_wanders(evidence, key):
        return True
    return not evidence.traces_curves and (key is None or _measurements_wander(evidence, key, is_new))


def _target_wanders(evidence: Evidence, key: np.ndarray) -> bool:
    """Returns whether the target moves along a counter like a random walk, and not like a noisy curve.

    Over twice the distance, a walk bends about 1.4 times as much. Noise stays the same, and a curve bends
    four times as much.
    """
    steps = np.diff(key)
    is_counter = bool(steps[0]) and np.allclose(steps, steps[0])
    if evidence.classifies or not is_counter or len(key) < MIN_WALK_ROWS:
        return False
    for signal in evidence.signals:
        bends = [
            np.median(np.abs(signal[2 * lag :] - 2 * signal[lag:-lag] + signal[: -2 * lag]))
            for lag in WALK_LAGS
        ]
        is_like_a_walk = [
            WALK_GROWTH[0] * near < far < WALK_GROWTH[1] * near for near, far in pairwise(bends)
        ]
        if any(all(is_like_a_walk[first : first + 3]) for first in range(len(is_like_a_walk) - 2)):
            return True
    return False


def _find_sort_key(evidence: Evidence) -> np.ndarray | None:
    """Returns the finest column by which the file is sorted."""
    return max(_sort_keys(evidence), key=count_runs, default=None)


def _sort_keys(evidence: Evidence) -> Iterator[np.ndarray]:
    """Yields each column by which the file is sorted, as numbers that rise or fall down the file."""
    columns = [*evidence.y.T, *(evidence.values[name] for name in evidence.inputs)]
    for position, values in enumerate(columns):
        steps = np.diff(values[~np.isnan(values)])
        changes = steps[steps != 0]
        if not len(changes):
            continue
        if max(np.mean(changes > 0), np.mean(changes < 0)) >= MIN_SORTED_SHARE and _is_one_sweep(values):
            yield number_values(values) if np.isnan(values).any() else values
            continue
        # Words are sorted by any alphabet, and two files that are sorted by class are often joined.
        runs_per_value = 2 if evidence.classifies and position == 0 else 1
        runs = len(changes) + 1
        if runs <= len(values) / MIN_ROWS_PER_RUN and runs <= runs_per_value * len(np.unique(values)):
            yield np.append(0, np.cumsum(np.diff(number_values(values)) != 0))


def _is_one_sweep(values: np.ndarray) -> bool:
    """The hour of the day also rises in most steps, but it keeps starting anew."""
    ranks = to_ranks(values[:, None])[:, 0]
    return bool(np.abs(np.diff(ranks)).sum() < 3 * np.ptp(ranks))


def _measurements_wander(evidence: Evidence, key: np.ndarray, is_new: np.ndarray) -> bool:
    """Returns whether some input has alike neighbours, beyond what the sort key gives it."""
    rows = np.flatnonzero(is_new)[:MAX_WANDERING_ROWS]
    measurements = [values[rows] for values in evidence.measurements.values() if not _is_grid(values)]
    if not measurements:
        return False
    ranks = to_ranks(np.column_stack(measurements))
    remainders = _subtract_effect(ranks, key[rows])
    blocks = np.arange(len(rows)) // BLOCK_SIZES[0]
    is_unexplained = remainders.var(axis=0) > MIN_UNEXPLAINED_SHARE * ranks.var(axis=0)
    return any(
        measure_likeness(remainder[:, None], blocks).is_real(MIN_WANDERING_SHARE)
        for remainder in remainders.T[is_unexplained]
    )


def _is_grid(values: np.ndarray) -> bool:
    """A design's settings are few, or all equally common, and they follow each other in order."""
    counts = np.unique(values, return_counts=True)[1]
    return len(counts) <= MAX_SETTINGS or bool(counts.min() > 1 and counts.max() - counts.min() <= 1)


def _subtract_effect(values: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Subtracts the mean for each of the key's values or, if those hardly repeat, a smooth curve."""
    if count_runs(key) <= len(key) / MIN_ROWS_PER_RUN:
        return subtract_block_means(values, number_values(key))
    ranks = to_ranks(key[:, None])
    knot_count = int(np.clip(len(key) // 10, 2, SMOOTHING_KNOTS))
    hats = np.maximum(0, 1 - np.abs(ranks * (knot_count - 1) - np.arange(knot_count)))
    return values - hats @ np.linalg.lstsq(hats, values)[0]


def _come_late(classes: np.ndarray, times: np.ndarray) -> bool:
    """Returns whether many later rows are of classes or series that the earlier half hardly has."""
    earlier, later = np.array_split(number_values(classes)[np.argsort(times, kind="stable")], 2)
    earlier_counts = np.bincount(earlier, minlength=len(np.unique(classes)))
    later_counts = np.bincount(later, minlength=len(earlier_counts))
    is_late = earlier_counts < later_counts / 10
    return bool(later_counts[is_late].sum() > len(later) / 10)


def _times_within(labels: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns how far each row is through the rows of its class or series, from 0 to 1."""
    shares = np.empty(len(times))
    numbers = number_values(labels)
    for rows in np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1]):
        shares[rows] = to_ranks(times[rows, None])[:, 0]
    return shares
