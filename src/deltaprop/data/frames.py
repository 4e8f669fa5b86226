"""This module makes a `Table` of what a Python program holds: data frames, dictionaries and arrays."""

import math
import mmap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from deltaprop.data.from_arrays import TIME_INDEX, from_columns, to_series
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.source import is_dask_frame
from deltaprop.data.table import Table, distinct_names, name_key
from deltaprop.data.table_size import check_width
from deltaprop.errors import DataError, ShapeError
from deltaprop.language import tr
from deltaprop.network.inputs import as_array

if TYPE_CHECKING:
    import pandas as pd

# Up to this many rows, making objects of all cells is quicker than asking pandas for each column.
MAX_ROWS_AS_OBJECTS = 50


def read_frame(data: object, options: ReadOptions) -> Table:
    """Returns a table for a data frame, a dictionary of columns, a list of rows, or an array."""
    if isinstance(data, Table):
        return data
    if is_dask_frame(data):
        data = data.compute()
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return from_polars(data, tr("the data frame"), options)
    if hasattr(data, "iloc"):
        return _from_pandas(data, options)
    if hasattr(type(data), "column_names") and hasattr(data, "schema"):
        from deltaprop.data.from_arrow import from_arrow  # pyarrow is slow to import.

        return from_arrow(data, tr("the data frame"), options)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    if isinstance(data, Mapping):
        # A dictionary of single values is one row.
        columns = [(name, values if np.ndim(values) else [values]) for name, values in data.items()]
        return from_columns(columns, tr("the data"), True, options)

    array = as_array(data) if hasattr(data, "dtype") else np.array(data, object)
    is_ragged = array.dtype == object and any(isinstance(cell, list) for cell in array.flat)
    if array.ndim not in (1, 2) or is_ragged:
        raise ShapeError(
            tr(
                "The data has shape {array_shape}, but a table needs rows of equal length.",
                array_shape=array.shape,
            )
        )
    if array.ndim == 1:
        array = array[:, None]
    check_width(array.shape[1], tr("the data"))
    if array.size and array.dtype in (np.float64, np.float32, np.int64):
        return Table(array, tr("the data"), False, np.arange(1, len(array) + 1), options)
    return from_columns(list(enumerate(array.T)), tr("the data"), False, options)


def read_pair(x: object, y: object, options: ReadOptions) -> Table:
    """Returns a table of x. Unless y is None, its columns are added as the table's targets."""
    inputs = read_frame(x, options)
    if y is None:
        return inputs
    if isinstance(y, Sized) and hasattr(y, "reset_index") and len(y) == len(inputs):
        y = y.reset_index(drop=True)  # The index of y only labels the rows, so it is no target.
    targets = read_frame(y, options)
    if len(inputs) != len(targets):
        raise ShapeError(
            tr(
                "x has {count:,} rows but y has {targets_count:,}: give a matching pair.",
                count=len(inputs),
                targets_count=len(targets),
            )
        )
    names = targets.columns
    if not targets.named:
        names = ["y"] if len(names) == 1 else [f"y{position}" for position in names]
    names = distinct_names([*inputs.columns, *names])[len(inputs.columns) :]
    frame = inputs.frame.hstack(rename_columns(targets.frame, names))
    return replace(inputs, cells=frame, targets=tuple(names))


def from_polars(frame: pl.DataFrame, name: str, options: ReadOptions) -> Table:
    """Returns a table for a Polars frame that has a single value in each cell."""
    check_width(frame.width, name)
    for column, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if dtype.is_nested() or isinstance(dtype, (pl.Object, pl.Binary)):
            raise DataError(
                tr(
                    "Column {column!r} of {name} holds lists or objects: give one value in each cell.",
                    column=column,
                    name=name,
                )
            )
    if frame.is_empty():
        raise DataError(tr("{name} holds no rows: give at least one.", name=name))
    frame = rename_columns(frame, distinct_names(frame.columns))
    return Table(frame, name, True, np.arange(1, len(frame) + 1), options)


def rename_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Returns the frame with a new name for each column, in order."""
    renamed = frame.clone()  # This copies no cells, and unlike `rename` it starts no query.
    renamed.columns = names
    return renamed


def number_rows(tables: Iterable[Table]) -> Iterator[Table]:
    """Yields consecutive chunks with row numbers that run on. Only the first keeps its notes."""
    start = 0
    for table in tables:
        yield replace(table, row_numbers=table.row_numbers + start, notes=() if start else table.notes)
        start += len(table)


def slice_rows(x: Any, y: Any, options: ReadOptions, cells: int) -> Iterator[Table]:
    """Yields tables of about this many cells, from an array or a data frame, or from a pair of them."""
    step = max(1, cells // math.prod(x.shape[1:]))
    for start in range(0, x.shape[0], step):
        rows = slice(start, start + step)
        x_rows = getattr(x, "iloc", x)[rows]
        y_rows = None if y is None else getattr(y, "iloc", y)[rows]
        table = read_pair(x_rows, y_rows, options)
        yield replace(table, row_numbers=table.row_numbers + start)
        _release_pages(x)
        _release_pages(y)


def is_memory_mapped(data: object) -> bool:
    return _file_memory(data) is not None


def _release_pages(array: object) -> None:
    """Gives back the pages of a memory-mapped file that were read, which would count as our memory."""
    memory = _file_memory(array)
    if memory is not None and hasattr(mmap, "MADV_DONTNEED"):
        memory.madvise(mmap.MADV_DONTNEED)


def _file_memory(array: object) -> mmap.mmap | None:
    """Returns the file's memory behind an array, unless the array may hold changes that the file lacks."""
    while isinstance(array, np.ndarray):
        base: object = array.base
        if isinstance(array, np.memmap) and isinstance(base, mmap.mmap):
            return None if array.mode == "c" else base
        array = base
    return None


def _from_pandas(data: "pd.DataFrame | pd.Series", options: ReadOptions) -> Table:
    """Converts column by column, since Polars' own conversion refuses mixed types and repeated names."""
    if data.ndim == 1:
        is_row = data.index.inferred_type == "string"  # The labels of a row are the names of its columns.
        data = data.to_frame().T.infer_objects() if is_row else data.to_frame()
    names = data.columns.tolist()
    is_named = names != list(range(data.shape[1]))
    levels = list(_index_levels(data)) if is_named else []
    times = [
        (name or TIME_INDEX, _pandas_values(level.to_series()))
        for name, level in levels
        if _holds_times(level)
    ]
    # These come last, as they do in a Parquet file, so the frame's own columns keep their positions.
    labels = [
        (name, _pandas_values(level.to_series()))
        for name, level in levels
        if name and not _holds_times(level)
    ]
    columns = [*times, *zip(names, _pandas_columns(data), strict=True), *labels]
    table = from_columns(columns, tr("the data frame"), is_named, options)
    return replace(table, index_columns=frozenset(table.columns[len(columns) - len(labels) :]))


def _index_levels(data: "pd.DataFrame") -> Iterator[tuple[object, "pd.Index"]]:
    """Yields the levels of a frame's index with their names, except those that are columns already."""
    for level, name in enumerate(data.index.names):
        if name not in data.columns:
            yield name, data.index.get_level_values(level)


def _holds_times(level: "pd.Index") -> bool:
    """Times put the rows in order, so they are a column even without a name."""
    return level.inferred_type in ("datetime64", "date", "period")


def without_unknown_index(data: Any, known_names: Collection[str]) -> object:
    """Takes the names from those levels of a pandas index that a model doesn't know, so they give no columns.

    Otherwise a model that finds its columns by position would be given too many.
    """
    if isinstance(data, tuple) and data:  # This may be a pair (x, y).
        return (without_unknown_index(data[0], known_names), *data[1:])
    if is_dask_frame(data):
        return data.map_partitions(without_unknown_index, known_names)
    if not hasattr(data, "iloc") or not any(data.index.names):
        return data
    known = set(map(name_key, known_names))
    names = [
        name if name_key(str(name)) in known or _holds_times(data.index.get_level_values(level)) else None
        for level, name in enumerate(data.index.names)
    ]
    return data.set_axis(data.index.set_names(names))


def _pandas_columns(data: "pd.DataFrame") -> list[object]:
    """Returns the values of each column."""
    if len(data) > MAX_ROWS_AS_OBJECTS or data.shape[1] == 1:
        return [_pandas_values(column) for _, column in data.items()]
    columns = []
    for position, (dtype, cells) in enumerate(
        zip(data.dtypes.tolist(), data.to_numpy(object).T, strict=True)
    ):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            columns.append(cells.astype(dtype))
        elif dtype.name in ("object", "str", "string", "category"):
            columns.append(_pandas_objects(cells, dtype.name))
        else:
            columns.append(_pandas_values(data.iloc[:, position]))
    return columns


def _pandas_values(column: "pd.Series") -> object:
    if hasattr(column.dtype, "pyarrow_dtype"):
        from deltaprop.data.from_arrow import arrow_series  # pyarrow is slow to import.

        if (series := arrow_series(column.array.__arrow_array__().combine_chunks())) is not None:
            return series
    if str(column.dtype).startswith("period"):
        column = column.dt.to_timestamp()
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    return _pandas_objects(column.astype(object).to_numpy(), column.dtype.name)


def _pandas_objects(cells: np.ndarray, type_name: str) -> object:
    """Returns Python's objects with None for each empty cell, whichever way pandas marks it."""
    import pandas as pd  # It is optional, but whoever has such a frame has loaded it.

    listed = np.where(pd.isna(cells), np.array(None), cells).tolist()
    return to_series(listed).cast(pl.String).cast(pl.Categorical) if type_name == "category" else listed
