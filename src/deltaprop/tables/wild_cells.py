"""This module finds wild cells, such as 999999 or a lost decimal point. One of them can ruin a model.

A number is wild if it lies further from the rest of its column than three times their whole range, and
nothing else in its row explains it. A wild input is read as empty, and a row with a wild target is left out.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deltaprop.examples import Examples
from deltaprop.language import tr
from deltaprop.tables.features import has_long_tail
from deltaprop.tables.likeness import measure_likeness, number_values, to_ranks
from deltaprop.tables.schema import Schema

MIN_ROWS = 15
MAX_WILD_SHARE = 0.05
MAX_REPEATED_SHARE = 0.1  # A code for "missing", such as -9999, may fill this many rows.
WILD_RANGES = 3
LONG_TAIL_RANGES = 30
MIN_DISTINCT_VALUES = 5
MIN_ROWS_FOR_PATTERN = 4  # This many far values may be a pattern, which the other columns would show.
MAX_PATTERN_CHANCE = 1e-3
MAX_EXPLAINING_COLUMNS = 200
MAX_CELLS_NAMED = 3
MAX_COLUMNS_NAMED = 5


class CellLimits(NamedTuple):
    """A value beyond these is wild. They have an element for each input, and then for each target."""

    low: np.ndarray
    high: np.ndarray

    def find_wild(self, examples: Examples) -> np.ndarray:
        """Returns a mask of the wild cells, with the targets after the inputs."""
        inputs = examples.x.shape[1]
        is_low = np.hstack([examples.x < self.low[:inputs], examples.y < self.low[inputs:]])
        return is_low | np.hstack([examples.x > self.high[:inputs], examples.y > self.high[inputs:]])

    def tame(self, examples: Examples) -> Examples:
        """Empties the wild inputs, and leaves out the examples with a wild target."""
        is_wild = self.find_wild(examples)
        if not is_wild.any():
            return examples
        in_inputs, in_targets = np.hsplit(is_wild, [examples.x.shape[1]])
        return replace(examples, x=np.where(in_inputs, np.nan, examples.x)).select(~in_targets.max(axis=1))


def find_cell_limits(schema: Schema, examples: Examples, kept: Collection[str]) -> CellLimits:
    """Returns the limits that the training examples show. The columns in `kept` get none."""
    columns = [*schema.inputs, *(schema.targets[:1] if schema.classifies else schema.targets)]
    limits = CellLimits(np.full(len(columns), -np.inf), np.full(len(columns), np.inf))
    if len(examples) < MIN_ROWS:
        return limits
    is_category = np.array([column.kind == "category" for column in schema.inputs])
    for index, (column, values) in enumerate(zip(columns, [*examples.x.T, *examples.y.T], strict=True)):
        is_target = index >= len(schema.inputs)
        if column.kind != "number" or column.name in kept or (is_target and schema.classifies):
            continue
        low, high = _limits_of(values[~np.isnan(values)])
        is_far = (values < low) | (values > high)
        # Only an input can explain a target, and only a target can explain an input.
        others = examples.x if is_target else examples.y
        are_labels = is_category if is_target else np.full(others.shape[1], schema.classifies)
        if not (is_far.any() and _is_explained(values, is_far, others, are_labels)):
            limits.low[index] = low
            limits.high[index] = high
    return limits


def describe_wild_cells(
    schema: Schema, examples: Examples, limits: CellLimits, are_test_rows: bool
) -> list[str]:
    """Returns a note for each column that has wild cells, which names the first few."""
    is_wild = limits.find_wild(examples)
    names = [*schema.input_names, *schema.target_names]
    wild_columns = np.flatnonzero(is_wild.any(axis=0))[::-1].tolist()  # The targets come first.
    notes = []
    for index in wild_columns[:MAX_COLUMNS_NAMED]:
        is_target = index >= len(schema.inputs)
        values = examples.y[:, index - len(schema.inputs)] if is_target else examples.x[:, index]
        rows = np.flatnonzero(is_wild[:, index])
        cells = [
            tr("{values:.10g} in row {row}", values=values[row], row=examples.row_numbers[row])
            for row in rows[:MAX_CELLS_NAMED]
        ]
        listed = ", ".join(cells)
        if len(rows) > len(cells):
            listed = tr("{listed} and {count:,} more", listed=listed, count=len(rows) - len(cells))
        finding = tr("{names} is far from all its other values ({listed})", names=names[index], listed=listed)
        if are_test_rows:
            notes.append(tr("In the test rows, {finding}: such rows count in the score.", finding=finding))
        elif is_target:
            notes.append(
                tr(
                    "{finding}: such rows are left out, unless you name the column in --keep.",
                    finding=finding,
                )
            )
        else:
            notes.append(
                tr(
                    "{finding}: such cells are read as empty, unless you name the column in --keep.",
                    finding=finding,
                )
            )
    if len(wild_columns) > MAX_COLUMNS_NAMED:
        notes.append(
            tr(
                "The same holds for {count:,} more of the inputs.",
                count=len(wild_columns) - MAX_COLUMNS_NAMED,
            )
        )
    return notes


def _limits_of(column: np.ndarray) -> tuple[float, float]:
    """Starts from the bulk of the values, and takes in the others while they lie near enough to it."""
    if len(column) < MIN_ROWS:
        return -np.inf, np.inf
    values = np.sort(column)
    first, last = _bulk(values)
    if np.count_nonzero(np.diff(values[first : last + 1])) + 1 < MIN_DISTINCT_VALUES:
        return -np.inf, np.inf
    while True:
        low, high = _reach(values[first : last + 1])
        reached = int(np.searchsorted(values, low)), int(np.searchsorted(values, high, "right")) - 1
        if reached == (first, last):
            return low, high
        first, last = reached


def _bulk(values: np.ndarray) -> tuple[int, int]:
    """Returns the first and the last position of the sorted values that can't be wild."""
    allowed = max(1, int(MAX_WILD_SHARE * len(values)))
    ends = []
    for extreme in (values[0], values[-1]):
        repeats = int(np.count_nonzero(values == extreme))
        ends.append(max(allowed, repeats) if repeats <= MAX_REPEATED_SHARE * len(values) else allowed)
    return ends[0], len(values) - 1 - ends[1]


def _reach(values: np.ndarray) -> tuple[float, float]:
    """Returns the limits around some sorted values. A long tail reaches much further."""
    span = values[-1] - values[0]
    below = LONG_TAIL_RANGES if has_long_tail(-values) else WILD_RANGES
    above = LONG_TAIL_RANGES if has_long_tail(values) else WILD_RANGES
    return values[0] - below * span, values[-1] + above * span


def _is_explained(values: np.ndarray, is_far: np.ndarray, others: np.ndarray, are_labels: np.ndarray) -> bool:
    """Returns whether another column sets the far rows apart, as a huge house does that has a huge price."""
    for other, is_label in zip(others.T[:MAX_EXPLAINING_COLUMNS], are_labels, strict=False):
        far = other[is_far]
        rest = other[~is_far & ~np.isnan(other)]
        if not len(rest) or (far == values[is_far]).all():  # One code in both columns explains nothing.
            continue
        # One row may hold another column's extreme by chance, but several hardly can.
        margin = np.ptp(rest) / 2 if len(far) == 1 else 0
        if not is_label and ((far > rest.max() + margin) | (far < rest.min() - margin)).all():
            return True
        if len(far) >= MIN_ROWS_FOR_PATTERN and np.ptp(values[is_far]):
            numbers = number_values(other)[:, None]
            pattern = (
                (numbers == np.bincount(numbers[is_far, 0]).argmax()) * 1.0 if is_label else to_ranks(numbers)
            )
            if measure_likeness(pattern, is_far * 1).chance < MAX_PATTERN_CHANCE:
                return True
    return False
