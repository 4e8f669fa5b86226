"""This module turns a table into plain arrays, for the user's own code."""

import warnings

import numpy as np

from deltaprop.data.columns import KIND_NAMES, infer_column
from deltaprop.data.samples import Dataset
from deltaprop.data.table import Table
from deltaprop.data.table_source import TableSource
from deltaprop.errors import DataError
from deltaprop.language import tr

BLOCK_ROWS = 2048


def table_as_arrays(source: TableSource, scale: bool) -> Dataset:
    """Returns the targets as y, and every other column as numbers in x."""
    x, y = _read_arrays(source.read())
    x_test, y_test = (None, None) if source.test_part is None else _read_arrays(source.test_part.read())
    if scale:
        low = np.fmin.reduce(x)
        high = np.fmax.reduce(x)
        span = np.where(high > low, high - low, 1)
        x = ((x - low) / span).astype(np.float32)
        x_test = None if x_test is None else ((x_test - low) / span).astype(np.float32)
    return Dataset(x, y, x_test, y_test)


def _read_arrays(table: Table) -> tuple[np.ndarray, np.ndarray | None]:
    for note in table.notes:
        warnings.warn(note, stacklevel=5)
    inputs = [_read_column(table, name) for name in table.columns if name not in table.targets]
    targets = [_read_column(table, name) for name in table.targets]
    x = _side_by_side(inputs, len(table))
    if not targets:
        return x, None
    y = targets[0].copy() if len(targets) == 1 else np.stack(targets, axis=1)
    return x, y


def _side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    """Stacks the columns a block of rows at a time, so that each block is filled while it is in the cache."""
    x = np.empty((rows, len(columns)))
    if columns:
        for start in range(0, rows, BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            x[block].T[...] = [column[block] for column in columns]
    return x


def _read_column(table: Table, name: str) -> np.ndarray:
    """Returns a number for each cell, except that a target of categories stays text."""
    column = infer_column(table, name)
    values, is_unusable = column.read(table, name)
    holds_labels = name in table.targets and column.kind == "category"
    if holds_labels:
        is_unusable = is_unusable | np.isnan(values)
    if is_unusable.any():
        cell = table.describe_cell(name, int(is_unusable.argmax()))
        raise DataError(
            tr(
                "{cell} is no {kind}: mend it, or remove the row.",
                cell=cell,
                kind=tr(KIND_NAMES[column.kind]),
            )
        )
    return column.labels[values.astype(int)] if holds_labels else values
