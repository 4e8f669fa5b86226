"""A table as plain arrays, for the user's own code."""

from typing import Any

import numpy as np

from deltaprop.data.columns import infer_column
from deltaprop.data.frames import with_targets
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.errors import DataError


def as_arrays(
    data: Any, target: ColumnNames, scale: bool, reading: ReadOptions
) -> tuple[np.ndarray, np.ndarray | None]:
    """Every other column is in x, as `Column.read` gives it. Text targets stay text."""
    table, targets = with_targets(data, reading)
    targets, values = targets or table.find(target), {}
    for name in table.columns:
        column = infer_column(table, name)
        values[name], strays = column.read(table, name)
        is_label = name in targets and column.kind == "category"
        if strays.any() or (is_label and np.isnan(values[name]).any()):
            row = int(np.argmax(strays | (is_label & np.isnan(values[name]))))
            raise DataError(f"{table.place(name, row)} is no {column.kind}: mend it, or remove the row.")
        if is_label:
            values[name] = column.labels[values[name].astype(int)]
    y = [values.pop(name) for name in targets]
    x = np.reshape(list(values.values()), (len(values), len(table))).T.copy()
    if scale:
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        x = ((x - low) / np.where(high > low, high - low, 1)).astype(np.float32)
    return x, None if not y else y[0] if len(y) == 1 else np.stack(y, axis=1)
