"""A target transform leaves the networks only the part of a quantity that they are good at.

A network can't follow a straight line beyond its training range, so such lines are taken out before training,
and put back after predicting. A long-tailed quantity is learnt as its logarithm, in which equal errors are
equal shares of the value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deltaprop.data.columns import Column
from deltaprop.language import tr
from deltaprop.maths.primitives import Array, exp, namespace, where
from deltaprop.tables.features import (
    PIECEWISE_LINEAR,
    Feature,
    compute_features,
    group_features,
    has_long_tail,
)
from deltaprop.tables.likeness import autocorrelation, variance_inflation
from deltaprop.tables.linear_probe import LinearProbe, fit_linear_probe, probe_rows
from deltaprop.tables.words import list_some

MIN_ROWS = 12
MAX_LOGARITHM = 80.0  # Even float32 holds the exponential of this.
MIN_TREND_VALUES = 6
# With fewer rows for each numeric column, the columns' effects can't be told apart. A wrong line in a
# logarithm does the most harm, since its error grows exponentially.
MIN_ROWS_PER_TREND = 3
MIN_ROWS_PER_EXPONENTIAL_TREND = 10
HELD_OUT_SHARE = 1 / 3  # A line is fitted without this share of the rows at one end, and checked on them.
SLOPE_TOLERANCE = 0.3  # The slope out there may differ by this share.
OWN_SLOPE_TOLERANCE = 0.5
MIN_TREND_DEVIATIONS = 4  # It must be this many standard errors from zero at one end.
MAX_ZERO_SHARE = 0.02
MAX_TRENDS_NAMED = 5
NO_FLOOR = -1e300


class Trend(NamedTuple):
    """This adds `slope` times (a column's value - `origin`) to a target, or to its logarithm."""

    column: int
    target: int
    origin: float
    slope: float


@dataclass(frozen=True)
class TargetTransform:
    """By default, this changes nothing. Otherwise the first two fields have an element for each target.

    Attributes:
        is_logarithmic: Whether the target is learnt as its logarithm.
        floors: The lowest prediction.
        trends: The straight lines that are taken out.
    """

    is_logarithmic: tuple[bool, ...] = ()
    floors: tuple[float, ...] = ()
    trends: tuple[Trend, ...] = ()

    def apply(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.logarithms(y) - self._sum_of_trends(x) if self.trends else self.logarithms(y)

    def undo(self, x: Array, remainders: Array) -> Array:
        """Export runs this on symbols."""
        return self.exponentials(remainders + self._sum_of_trends(x) if self.trends else remainders)

    def logarithms(self, y: np.ndarray) -> np.ndarray:
        """Takes the logarithm of the targets that need it. A value below the floor counts as the floor."""
        if not any(self.is_logarithmic):
            return y
        return np.where(self.is_logarithmic, np.log(np.maximum(y, np.maximum(self.floors, 1e-300))), y)

    def exponentials(self, values: Array) -> Array:
        """Undoes `logarithms`, and keeps each value above its floor."""
        if any(self.is_logarithmic):
            # This is true in the logarithmic columns. It is written so that a symbol can stand for it.
            is_logarithmic = values * 0 + np.array(self.is_logarithmic, float) > 0
            exponentials = exp(where(values > MAX_LOGARITHM, MAX_LOGARITHM, values))
            values = where(is_logarithmic, exponentials, values)
        if any(floor > NO_FLOOR for floor in self.floors):
            floors = np.array(self.floors)
            values = where(values < floors, floors, values)
        return values

    def describe(self, inputs: Sequence[str], targets: Sequence[str]) -> list[str]:
        """Returns a sentence for each target that is transformed."""
        sentences = []
        for index, is_logarithmic in enumerate(self.is_logarithmic):
            parts = []
            if is_logarithmic:
                parts.append(tr("has a long tail, so its logarithm is learnt"))
            elif self.floors[index] > NO_FLOOR:
                parts.append(tr("has a long tail, and is never predicted below 0"))
            if names := [inputs[trend.column] for trend in self.trends if trend.target == index]:
                listed = list_some(names, MAX_TRENDS_NAMED, ", ")
                if is_logarithmic:
                    parts.append(
                        tr(
                            "that follows a straight line in {listed}, also beyond the training range",
                            listed=listed,
                        )
                    )
                else:
                    parts.append(
                        tr(
                            "follows a straight line in {listed}, also beyond the training range",
                            listed=listed,
                        )
                    )
            if parts:
                sentences.append(
                    tr(
                        "{targets} {parts} (--plain does without).",
                        targets=targets[index],
                        parts=tr(", and ").join(parts),
                    )
                )
        return sentences

    def _sum_of_trends(self, x: Array) -> Array:
        columns, origins, slopes = self._trend_arrays
        distances = namespace(x).take(x, columns, axis=1) - origins
        return where(distances != distances, 0.0, distances) @ slopes  # An empty cell adds nothing.

    @cached_property
    def _trend_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns, targets, origins, slopes = map(np.array, zip(*self.trends, strict=True))
        matrix = np.zeros((len(self.trends), len(self.floors)))
        matrix[np.arange(len(slopes)), targets] = slopes
        return columns, origins, matrix


def fit_target_transform(
    columns: Sequence[Column], features: Sequence[Feature], x: np.ndarray, y: np.ndarray
) -> TargetTransform:
    """Chooses the transform by how well linear models predict rows that they didn't see.

    Related rows must stand together, in the order of their time or group.
    """
    if len(x) < MIN_ROWS:
        return TargetTransform()
    rows = probe_rows(len(x))
    floors = [_floor(target) for target in y.T]
    x = x[rows]
    features = [feature for feature in features if feature.formula != PIECEWISE_LINEAR]
    encoded = compute_features(group_features(features), x)

    is_logarithmic = []
    trends = []
    for index, target in enumerate(y[rows].T):
        probe = fit_linear_probe(encoded, target[:, None])
        log_probe = (
            _probe_of_logarithm(encoded, np.maximum(target, floors[index]), probe)
            if floors[index] > 0
            else None
        )
        is_logarithmic.append(log_probe is not None)
        effects = _column_effects(columns, features, encoded, log_probe or probe)
        rows_per_column = MIN_ROWS_PER_TREND if log_probe is None else MIN_ROWS_PER_EXPONENTIAL_TREND
        if len(x) < rows_per_column * len(effects):
            continue
        for column, effect in effects.items():
            is_filled = ~np.isnan(x[:, column])
            slope = _lasting_slope(x[is_filled, column], effect[is_filled])
            if slope is not None:
                trends.append(Trend(column, index, float(x[is_filled, column].mean()), slope))
    return TargetTransform(tuple(is_logarithmic), tuple(floors), tuple(trends))


def _floor(target: np.ndarray) -> float:
    """A long tail that starts at or above zero, as prices and counts have, never goes below zero."""
    if target.min() < 0 or not has_long_tail(target):
        return NO_FLOOR
    zero_share = np.mean(target == 0)
    if zero_share > MAX_ZERO_SHARE:
        return 0.0
    # In a logarithm, a stray zero counts as the floor, so that must lie near the other values.
    return float(target[target > 0].min()) / (2 if zero_share else 100)


def _probe_of_logarithm(encoded: np.ndarray, target: np.ndarray, probe: LinearProbe) -> LinearProbe | None:
    """Returns the probe of the target's logarithm, if that predicts the target better."""
    logarithms = np.log(target)
    if logarithms.max() > MAX_LOGARITHM / 2:
        return None
    log_probe = fit_linear_probe(encoded, logarithms[:, None])
    # A line overshoots the largest values by far, where a network would bend.
    predictions = np.exp(np.minimum(logarithms - log_probe.residuals[:, 0], logarithms.max()))
    return log_probe if np.abs(predictions - target).mean() < np.abs(probe.residuals).mean() else None


def _column_effects(
    columns: Sequence[Column], features: Sequence[Feature], encoded: np.ndarray, probe: LinearProbe
) -> dict[int, np.ndarray]:
    """Returns the partial residuals of each number and date: the target, less the other columns' effects."""
    effects: dict[int, np.ndarray] = {}
    for feature, values, weight in zip(features, encoded.T, probe.weights[:, 0], strict=True):
        if weight and feature.formula in ("line", "log") and columns[feature.column].kind != "boolean":
            effects[feature.column] = effects.get(feature.column, probe.residuals[:, 0]) + weight * values
    return effects


def _lasting_slope(values: np.ndarray, effect: np.ndarray) -> float | None:
    """Returns the effect's slope, if a line through the inner rows goes on to predict those at both ends."""
    if len(np.unique(values)) < MIN_TREND_VALUES:
        return None
    slope, intercept = _fit_line(values, effect)
    # Rows that resemble their neighbours tell less than as many independent ones would.
    likeness = autocorrelation(values) * autocorrelation(effect - slope * values - intercept)
    inflation = np.sqrt(variance_inflation(likeness))
    is_confirmed = False
    for outwards in (values, -values):
        edge = np.quantile(outwards, 1 - HELD_OUT_SHARE, method="lower")
        is_inner = outwards <= edge
        if is_inner.all() or not np.ptp(outwards[is_inner]):
            continue
        distances = outwards - edge
        inner_slope, value_at_edge = _fit_line(distances[is_inner], effect[is_inner])
        outer = distances[~is_inner]
        rises = effect[~is_inner] - value_at_edge
        outer_slope = outer @ rises / (outer @ outer)
        noise = np.std(effect[is_inner] - inner_slope * distances[is_inner])
        standard_error = inflation * noise / np.sqrt(outer @ outer)
        if abs(outer_slope - inner_slope) > SLOPE_TOLERANCE * abs(inner_slope) + 2 * standard_error:
            return None
        # A step near the edge can look like the line going on, but then the outer rows themselves are level.
        if np.ptp(outer):
            own_slope, _ = _fit_line(outer, rises)
            own_error = inflation * noise / (outer.std() * np.sqrt(len(outer)))
            if abs(own_slope - inner_slope) > OWN_SLOPE_TOLERANCE * abs(inner_slope) + 2 * own_error:
                return None
        is_confirmed |= min(abs(outer_slope), abs(inner_slope)) > MIN_TREND_DEVIATIONS * standard_error
    return slope if is_confirmed else None


def _fit_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Returns the slope and the intercept of the least-squares line."""
    centred = x - x.mean()
    slope = float(centred @ (y - y.mean()) / (centred @ centred))
    return slope, float(y.mean() - slope * x.mean())
