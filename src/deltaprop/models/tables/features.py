"""A network's inputs, each made from one column by one of a few formulas, then centred and scaled."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from deltaprop.data.columns import UNSEEN, Column
from deltaprop.maths.primitives import Array, log, namespace, sign, sqrt, where

MOST_CATEGORIES = 100  # of a column; rarer ones count as unseen
MOST_RAMPS, RAMPS_PER_COLUMN, ROWS_PER_RAMP = 400, 16, 20
MOST_RAMP_CELLS = 2**27  # rows times ramps, for memory's sake
SAMPLE_ROWS = 100_000  # to learn from; more would change nothing
RAMP_GAIN = 0.7  # the height of each; at 1 they would drown the other features
REACH = 0.5  # of its training range: how far beyond it a number is followed
LONG_TAIL = 1.5  # skewness
DAYS = (365.25, 7, 3.5, 1, 0.5)  # the cycles of a date


def _asinh(u: Array) -> Array:
    return sign(u) * log(abs(u) + sqrt(u * u + 1))


# Of a column's values and two constants. NaN stands for an empty cell, and comes out as the mean.
FORMULAS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "line": lambda v, a, b: where(v < a, a, where(v > b, b, v)),
    "log": lambda v, a, b: _asinh((v - a) * b),
    "wave": lambda v, a, b: namespace(v).sin(v * a + b),
    "equals": lambda v, a, b: where(v > UNSEEN, (v == a) * 1.0, np.nan),
    "empty": lambda v, a, b: (v != v) * 1.0,
    "ramp": lambda v, a, b: FORMULAS["line"](v, a, b),  # a piece of the range: one of many for a column
}


Group = tuple[str, list[np.ndarray]]  # a formula, and the other fields of the features that use it


class Feature(NamedTuple):
    formula: str
    column: int
    a: float = 0.0
    b: float = 0.0
    centre: float = 0.0
    gain: float = 1.0


def grouped(features: Sequence[Feature]) -> list[Group]:
    groups = groupby(features, lambda feature: feature.formula)
    return [(formula, list(map(np.array, zip(*group, strict=True)))[1:]) for formula, group in groups]


def compute(groups: Sequence[Group], raw: Array) -> Array:
    """From a number for each column to a number for each feature. Export runs this on symbols."""
    xp, parts = namespace(raw), []
    for formula, (columns, a, b, centres, gains) in groups:
        values = (FORMULAS[formula](xp.take(raw, columns, axis=1), a, b) - centres) * gains
        parts.append(where(values != values, 0.0, values))
    return xp.concat(parts, axis=1)


def learn(
    columns: Sequence[Column], raw: np.ndarray, ramps: bool, bounded: bool, rows: int
) -> tuple[Feature, ...]:
    """Ramps come last. They let a network bend sharply along one column, as a tree does.

    `raw` may be a sample of more `rows`.
    """
    numeric = sum(column.kind in ("number", "date") for column in columns)
    pieces = min(RAMPS_PER_COLUMN, MOST_RAMPS // max(1, numeric), len(raw) // ROWS_PER_RAMP) * ramps
    pieces, features = min(pieces, MOST_RAMP_CELLS // max(1, numeric * rows)), []
    if len(raw) > SAMPLE_ROWS:
        raw = raw[np.random.default_rng(0).choice(len(raw), SAMPLE_ROWS, replace=False)]
    for index, (column, values) in enumerate(zip(columns, raw.T.copy(), strict=True)):
        for formula, a, b in _formulas(column, values, pieces, bounded):
            found = FORMULAS[formula](values, a, b)
            found = found[~np.isnan(found)]
            if len(found) and np.ptp(found) > max(1e-12 * np.abs(found).max(), 1e-150):
                # A rare category's deviation is tiny, and dividing by it would make that input shout.
                spread = {"equals": 0.5, "empty": 0.5, "ramp": (b - a) / RAMP_GAIN}.get(
                    formula
                ) or found.std()
                features.append(
                    Feature(formula, index, float(a), float(b), float(found.mean()), float(1 / spread))
                )
    return tuple(sorted(features, key=lambda feature: list(FORMULAS).index(feature.formula))) or (
        Feature("empty", 0),
    )


def _formulas(
    column: Column, values: np.ndarray, pieces: int, bounded: bool
) -> Iterator[tuple[str, float, float]]:
    filled = values[~np.isnan(values)]
    if len(filled) < len(values):
        yield "empty", 0, 0
    if not len(filled):
        return
    distinct, counts = np.unique(filled, return_counts=True)
    if column.kind == "category":
        commonest = np.argsort(-counts, kind="stable")[: 1 if len(distinct) == 2 else MOST_CATEGORIES]
        yield from (
            ("equals", distinct[at], 0) for at in sorted(commonest) if counts[at] > 1 or len(distinct) <= 20
        )
        return
    low, high, span = distinct[0], distinct[-1], np.ptp(distinct)
    reach = span * (0 if column.kind == "date" else REACH if bounded else 1e6)
    yield "line", low - reach, high + reach
    if len(distinct) < 3:
        return
    if column.kind == "date":
        step = np.diff(distinct).min()
        cycles = [days for days in DAYS if 2 * step < days < span * 1.1]
        yield from (("wave", 2 * np.pi / days, phase) for days in cycles for phase in (0, np.pi / 2))
    elif bounded:
        yield from _tamed(filled, distinct)
    if pieces < 2:
        return
    knots = np.unique(np.quantile(filled, np.linspace(0, 1, pieces + 1), method="nearest"))
    knots = distinct if len(distinct) <= pieces + 1 else knots
    yield from (("ramp", a, b) for a, b in pairwise(knots) if len(knots) > 2)


def _tamed(values: np.ndarray, distinct: np.ndarray) -> Iterator[tuple[str, float, float]]:
    """For a long tail, a logarithm as well, which keeps the bulk of the values apart."""
    z = (values - values.mean()) / values.std()
    skewness = np.mean(z * z * z)
    if abs(skewness) > LONG_TAIL or np.abs(z).max() > 10:
        lower, median, upper = np.quantile(
            distinct if np.ptp(np.quantile(values, [0.25, 0.75])) == 0 else values, [0.1, 0.5, 0.9]
        )
        if distinct[0] >= 0 and skewness > 0:
            yield "log", 0, 1 / np.quantile(values[values > 0], 0.1)
        else:
            yield "log", median, 2 / (upper - lower)


def describe(feature: Feature, column: Column) -> str:
    formula, _, a, b, _, _ = feature
    details = {
        "log": "logarithm",
        "wave": f"{'cosine' if b else 'sine'} of a {2 * np.pi / (a or 1):.5g}-day cycle",
        "empty": "is empty",
        "ramp": f"from {a:.6g} to {b:.6g}",
    }
    detail = f"is {column.categories[int(a)]}" if formula == "equals" else details.get(formula)
    return f"{column.name}: {detail}" if detail else column.name
