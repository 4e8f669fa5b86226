"""This module turns a table into plain arrays, for the user's own code."""

import warnings

import numpy as np

from deltaprop.data.columns import infer_column
from deltaprop.data.samples import Dataset
from deltaprop.data.table import Table
from deltaprop.errors import DataError


def table_as_arrays(table: Table, scale: bool) -> Dataset:
    """Returns the targets as y, and every other column as numbers in x."""
    for note in table.notes:
        warnings.warn(note, stacklevel=4)
    inputs = [_read_column(table, name) for name in table.columns if name not in table.targets]
    targets = [_read_column(table, name) for name in table.targets]

    x = np.reshape(inputs, (len(inputs), len(table))).T.copy()
    if scale:
        low = np.fmin.reduce(x)
        high = np.fmax.reduce(x)
        x = ((x - low) / np.where(high > low, high - low, 1)).astype(np.float32)
    if not targets:
        return Dataset(x, None, None, None)
    y = targets[0] if len(targets) == 1 else np.stack(targets, axis=1)
    return Dataset(x, y, None, None)


def _read_column(table: Table, name: str) -> np.ndarray:
    """Returns a number for each cell, except that a target of categories stays text."""
    column = infer_column(table, name)
    values, is_unusable = column.read(table, name)
    holds_labels = name in table.targets and column.kind == "category"
    if holds_labels:
        is_unusable = is_unusable | np.isnan(values)
    if is_unusable.any():
        cell = table.describe_cell(name, int(is_unusable.argmax()))
        raise DataError(f"{cell} is no {column.kind}: mend it, or remove the row.")
    return column.labels[values.astype(int)] if holds_labels else values
