"""A prediction interval is a prediction, plus and minus a multiple of the error that is usual for such a row.

The usual error is a product of a few curves, each over one column or over the prediction itself. The multiple
is a quantile of the held-out errors, each divided by its usual error. This is conformal prediction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deltaprop.arithmetic import ceil_div
from deltaprop.data.columns import Column
from deltaprop.tables.likeness import autocorrelation, variance_inflation
from deltaprop.tables.linear_probe import probe_rows

DEFAULT_LEVEL = 0.9
LEVELS = np.linspace(0, 1, 201)
PREDICTION = -1  # This stands for the prediction, in the place of a column's position.
MAX_CURVES = 4
MAX_CANDIDATES = 12
MIN_ERRORS_PER_KNOT = 25
KNOT_COUNTS = (2, 4, 8, 16)
STEP_KNOTS = 5
CHECKING_FOLDS = 5
MAX_OUTSIDE_SHARE = 0.5
MIN_GAIN = 2.0  # A curve must raise the log-likelihood of errors that it didn't see by this much.
PRIOR_ERRORS = 5  # Each knot also counts this many errors of the overall size, which steadies it.
MAX_RELATIVE_ERROR = 30  # One huge error must not shape a curve.


class ErrorCurve(NamedTuple):
    """This gives a factor of the usual error. It is linear between the knots, and flat beyond them."""

    column: int
    knots: tuple[float, ...]
    factors: tuple[float, ...]

    def factors_at(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.interp(values, self.knots, self.factors), nan=1)


class ErrorModel(NamedTuple):
    """This describes the errors of one target or, if its logarithm was learnt, those of that."""

    curves: tuple[ErrorCurve, ...]
    quantiles: tuple[float, ...]  # These are the multiples for each of `LEVELS`.


@dataclass(frozen=True)
class Intervals:
    """The interval of each target holds the truth for a share `level` of new rows."""

    level: float
    targets: tuple[ErrorModel, ...]

    def half_widths(self, x: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        widths = np.empty(predictions.shape)
        for index, errors in enumerate(self.targets):
            widths[:, index] = np.interp(self.level, LEVELS, errors.quantiles)
            for curve in errors.curves:
                widths[:, index] *= curve.factors_at(_values_of(curve.column, x, predictions[:, index]))
        return widths


def fit_intervals(
    columns: Sequence[Column], x: np.ndarray, y: np.ndarray, predictions: np.ndarray, level: float
) -> Intervals:
    """Learns from held-out rows. Related rows must stand together, in the order of their time or group."""
    rows = probe_rows(len(x))
    pairs = zip(y[rows].T, predictions[rows].T, strict=True)
    return Intervals(level, tuple(_fit_error_model(columns, x[rows], *pair) for pair in pairs))


def fit_intervals_by_step(steps: np.ndarray, errors: np.ndarray, truths: int, level: float) -> Intervals:
    """Learns the intervals of a forecast, whose only column is its step. They never get narrower.

    The errors of one origin stand together. `truths` is the number of distinct values that were forecast.
    """
    knots = np.unique(np.geomspace(1, steps.max() + 1, STEP_KNOTS).round()) - 1
    targets = []
    for signed in errors.T:
        sizes = np.abs(signed)
        curves = []
        if len(knots) > 1 and sizes.any():
            relative = np.minimum(sizes / sizes.mean(), MAX_RELATIVE_ERROR)
            factors = _fit_factors(_place(steps, knots), len(knots), relative / relative.mean())
            factors = np.maximum.accumulate(factors)
            sizes = sizes / np.interp(steps, knots, factors)
            factors *= _widening_for_few_errors(np.sign(signed) * sizes, steps, knots, truths)
            curves.append(ErrorCurve(0, tuple(knots.tolist()), tuple(factors.tolist())))
        targets.append(_error_model(curves, sizes))
    return Intervals(level, tuple(targets))


def _widening_for_few_errors(
    errors: np.ndarray, steps: np.ndarray, knots: np.ndarray, truths: int
) -> np.ndarray:
    """If a forecast's errors go together, a backtest has few independent ones, and Student's t applies."""
    from scipy.special import ndtri, stdtrit  # It is slow to import, and only forecasts need it.

    follows = np.diff(steps) > 0
    earlier, later = errors[:-1][follows], errors[1:][follows]
    correlation = 2 * (earlier @ later) / max(earlier @ earlier + later @ later, 1e-300)
    independent = np.maximum(truths / np.minimum(knots + 1, variance_inflation(correlation)), 2)
    share = (1 + DEFAULT_LEVEL) / 2
    return stdtrit(independent, share) / ndtri(share)


def _error_model(curves: list[ErrorCurve], sizes: np.ndarray) -> ErrorModel:
    # A new error is as likely to take any rank among the old ones, which is what this method assumes.
    return ErrorModel(tuple(curves), tuple(np.quantile(sizes, LEVELS, method="weibull").tolist()))


def _fit_error_model(
    columns: Sequence[Column], x: np.ndarray, y: np.ndarray, predictions: np.ndarray
) -> ErrorModel:
    sizes = np.abs(y - predictions)
    # Related rows have alike errors, so they tell less than as many independent ones would.
    min_gain = MIN_GAIN * variance_inflation(autocorrelation(y - predictions))
    curves: list[ErrorCurve] = []
    # A curve over a date or a counter would end before the rows that it is meant for.
    candidates = [
        PREDICTION,
        *(column for column in _likely_columns(columns, x, sizes) if _stays_in_range(x[:, column])),
    ]
    proposals = []
    for column in candidates:
        values = _values_of(column, x, predictions)
        is_category = column != PREDICTION and columns[column].kind == "category"
        proposals += [(column, knots, _place(values, knots)) for knots in _propose_knots(values, is_category)]
    while proposals and len(curves) < MAX_CURVES and sizes.any():
        relative = np.minimum(sizes / sizes.mean(), MAX_RELATIVE_ERROR)
        relative /= relative.mean()
        gains = [_checked_gain(places, len(knots), relative) for _, knots, places in proposals]
        if max(gains) < min_gain:
            break
        column, knots, places = proposals[gains.index(max(gains))]
        factors = _fit_factors(places, len(knots), relative)
        curves.append(ErrorCurve(column, tuple(knots.tolist()), tuple(factors.tolist())))
        sizes = sizes / curves[-1].factors_at(_values_of(column, x, predictions))
    return _error_model(curves, sizes)


def _values_of(column: int, x: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return predictions if column == PREDICTION else x[:, column]


def _likely_columns(columns: Sequence[Column], x: np.ndarray, sizes: np.ndarray) -> list[int]:
    """Returns the columns whose values or squares go most with the size of the errors."""
    usable = np.flatnonzero([column.kind != "date" for column in columns])
    if len(usable) > MAX_CANDIDATES:
        values = _standardise(x[:, usable])
        centred = sizes - sizes.mean()
        strengths = np.maximum(np.abs(centred @ values), np.abs(centred @ _standardise(values**2)))
        strengths[[columns[index].kind == "category" for index in usable.tolist()]] *= (
            3  # Their order means nothing.
        )
        usable = usable[np.argsort(-strengths, kind="stable")[:MAX_CANDIDATES]]
    return usable.tolist()


def _standardise(x: np.ndarray) -> np.ndarray:
    is_empty = np.isnan(x)
    means = np.nansum(x, axis=0) / np.maximum(np.sum(~is_empty, axis=0), 1)
    centred = np.where(is_empty, 0, x - means)
    return centred / np.maximum(centred.std(axis=0), 1e-150)


def _propose_knots(values: np.ndarray, is_category: bool) -> list[np.ndarray]:
    filled = values[~np.isnan(values)]
    if len(filled) < 2 * MIN_ERRORS_PER_KNOT:
        return []
    if is_category:
        return [
            np.arange(-1.0, filled.max() + 2)
        ]  # The knots at both ends have no rows, so their factor is 1.
    counts = [count for count in KNOT_COUNTS if count * MIN_ERRORS_PER_KNOT <= len(filled)]
    # The outer knots lie near the ends, since the curve is flat beyond them.
    proposals = [np.unique(np.quantile(filled, np.linspace(0.03, 0.97, count))) for count in counts]
    return [knots for knots in proposals if len(knots) > 1]


def _place(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Returns where each value lies among the knots: 0.5 is halfway between the first two. NaN stays NaN."""
    return np.interp(values, knots, np.arange(len(knots)))


def _fit_factors(places: np.ndarray, knot_count: int, sizes: np.ndarray) -> np.ndarray:
    """Returns each knot's factor. Each row counts for the two knots around it, by how near they are."""
    is_filled = ~np.isnan(places)
    if not is_filled.all():
        places = places[is_filled]
        sizes = sizes[is_filled]
    left = np.minimum(places.astype(int), knot_count - 2)
    neighbours = np.stack([left, left + 1])
    weights = np.stack([left + 1 - places, places - left])
    counts = np.bincount(neighbours.ravel(), weights.ravel(), knot_count)
    factors = np.ones(knot_count)
    for _ in range(4):  # Each round scales the knots by the errors that the curve has left around them.
        from_left, from_right = weights * factors[neighbours]
        ratios = sizes / (from_left + from_right)
        totals = np.bincount(neighbours.ravel(), (weights * ratios).ravel(), knot_count)
        factors = (factors * totals + PRIOR_ERRORS * np.sqrt(factors)) / (counts + PRIOR_ERRORS)
    return factors


def _checked_gain(places: np.ndarray, knot_count: int, sizes: np.ndarray) -> float:
    """Returns how much a curve raises the Laplace log-likelihood of errors that it wasn't fitted to.

    The best fold doesn't count, because one group or one stretch of time may have been lucky.
    """
    bounds = [ceil_div(fold * len(places), CHECKING_FOLDS) for fold in range(CHECKING_FOLDS + 1)]
    gains = []
    for start, stop in pairwise(bounds):
        fold = slice(start, stop)
        other_sizes = np.delete(sizes, fold)
        usual = max(other_sizes.mean(), 1e-9)
        fitted = _fit_factors(np.delete(places, fold), knot_count, other_sizes / usual)
        factors = np.nan_to_num(np.interp(places[fold], np.arange(knot_count), fitted), nan=1)
        held_out = sizes[fold] / usual
        gains.append(float(np.sum(held_out - held_out / factors - np.log(factors))))
    return sum(gains) - max(gains)


def _stays_in_range(values: np.ndarray) -> bool:
    """Returns whether the last rows lie among the earlier ones, as those of a clock or a counter don't."""
    earlier, last = np.split(values, [len(values) * (CHECKING_FOLDS - 1) // CHECKING_FOLDS])
    is_outside = (last < np.fmin.reduce(earlier)) | (last > np.fmax.reduce(earlier))
    return bool(is_outside.mean() < MAX_OUTSIDE_SHARE)
