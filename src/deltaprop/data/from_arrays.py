"""This module makes a table of NumPy arrays or lists."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table, distinct_names, has_typed_fraction
from deltaprop.data.table_size import NoRowsError, check_width
from deltaprop.errors import DataError, ShapeError
from deltaprop.language import tr

MAX_INT64 = 2**63 - 1
TIME_INDEX = "time (index)"  # This names the column of times that pandas kept as an index without a name.


def from_columns(
    columns: Sequence[tuple[object, object]], name: str, named: bool, options: ReadOptions
) -> Table:
    """Returns a table of columns, each of which is a name and its values."""
    check_width(len(columns), name)
    names = distinct_names(column_name for column_name, _ in columns)
    stored = [_to_stored_column(values) for _, values in columns]
    if not stored:
        raise DataError(tr("{name} holds no columns: give at least one.", name=name))
    if len(set(map(len, stored))) > 1:
        raise ShapeError(
            tr("The columns of {name} differ in length: give a value in each for every row.", name=name)
        )
    rows = len(stored[0])
    if not rows:
        raise NoRowsError(tr("{name} holds no rows: give at least one.", name=name))
    typed = frozenset(
        column_name
        for column_name, cells, (_, values) in zip(names, stored, columns, strict=True)
        if isinstance(cells.dtype, pl.String) and has_typed_fraction(np.asarray(values, object))
    )
    cells_by_name = dict(zip(names, stored, strict=True))
    return Table(cells_by_name, name, named, np.arange(1, rows + 1), options, typed_columns=typed)


def _to_stored_column(values: object) -> pl.Series | np.ndarray:
    """An array of the usual numbers stays an array."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in (np.float64, np.int64):
        return values.copy()
    return to_series(values)


def to_series(values: object) -> pl.Series:
    """Returns a column for values of any type. Values of mixed types become text."""
    if isinstance(values, pl.Series):
        return values
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    kind = array.dtype.kind
    if kind == "f" and array.itemsize not in (4, 8):  # Polars has floats of only these two sizes.
        return pl.Series(array.astype(np.float64))
    if kind in "biuf":
        return pl.Series(array.astype(array.dtype.newbyteorder("=")))
    if kind in "Mm":  # These are dates and durations.
        return pl.Series(array.astype(f"{kind}8[ms]"))
    if kind == "c":
        raise DataError(tr("The data holds complex numbers: give their real and imaginary parts as columns."))

    if kind == "S":
        array = np.strings.decode(array, errors="backslashreplace")

    # Lists from SciPy's `loadmat` wrap each value in an array of its own.
    cells = [cell.item() if isinstance(cell, np.ndarray) and cell.size == 1 else cell for cell in array]
    if all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in cells):
        are_integers = all(isinstance(cell, int) and abs(cell) <= MAX_INT64 for cell in cells)
        return pl.Series(cells, dtype=pl.Int64 if are_integers else pl.Float64, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
