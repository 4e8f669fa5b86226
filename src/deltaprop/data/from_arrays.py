"""These functions make a table from arrays and lists that are in memory."""

from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table, distinct_names
from deltaprop.errors import DataError, ShapeError


def to_series(values: Any) -> pl.Series:
    """A column of anything. One of mixed types becomes text."""
    if isinstance(values, pl.Series):
        return values
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    if array.dtype.kind in "biuf":
        return pl.Series(
            array.astype(
                array.dtype.newbyteorder("=")
                if array.itemsize in (1, 4, 8) or array.dtype.kind != "f"
                else np.float64
            )
        )
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[ms]"))
    if array.dtype.kind == "c":
        raise DataError("The data holds complex numbers: give their real and imaginary parts as columns.")
    cells = [cell.item() if isinstance(cell, np.ndarray) and cell.size == 1 else cell for cell in array]
    if all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in cells):
        return pl.Series(
            cells,
            strict=False,
            dtype=pl.Float64
            if any(isinstance(cell, float) or abs(cell) >= 2**63 for cell in cells)
            else None,
        )
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def from_columns(columns: list[tuple[Any, Any]], name: str, named: bool, options: ReadOptions) -> Table:
    series = [to_series(values) for _, values in columns]
    if len({len(each) for each in series}) > 1:
        raise ShapeError(f"The columns of {name} differ in length: give a value in each for every row.")
    if not series or not len(series[0]):
        raise DataError(f"{name} holds no {'rows' if series else 'columns'}: give at least one.")
    frame = pl.DataFrame(dict(zip(distinct_names(key for key, _ in columns), series, strict=True)))
    return Table(frame, name, named, np.arange(1, len(frame) + 1), options)
