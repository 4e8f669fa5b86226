"""Anything that users name as a table: files, data frames, dictionaries or arrays."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.cells import with_decimal_points
from deltaprop.data.formats.csv_file import read_csv
from deltaprop.data.formats.matrices import read_matrices
from deltaprop.data.formats.parquet import parquet_frames
from deltaprop.data.from_arrays import from_columns, to_series
from deltaprop.data.loading import Dataset, read_part
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.samples import Samples
from deltaprop.data.sorting import is_dask_frame, is_paths, is_table, table_files
from deltaprop.data.table import Table, distinct_names, name_key
from deltaprop.errors import DataError, ShapeError
from deltaprop.network.inputs import as_array

_STARTS = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"PAR1": "parquet"}


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    options = options or ReadOptions()
    if isinstance(data, Table):
        return data
    data = read_part(data) if is_paths(data) and not is_table(data) else data
    if isinstance(data, Samples):
        data = data.x.reshape(len(data), -1)
    if is_paths(data):
        return joined([read_file(path, options) for path in table_files(data)])
    if is_dask_frame(data):
        data = data.compute()
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return from_polars(data.lazy().collect(), "the data frame", options)
    if hasattr(data, "iloc"):
        return _from_pandas(data, options)
    if isinstance(data, Mapping):
        columns = [(name, values if np.ndim(values) else [values]) for name, values in data.items()]
        return from_columns(columns, "the data", True, options)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return from_columns(
            [(name, [row.get(name) for row in data]) for name in names], "the data", True, options
        )
    array = as_array(data) if hasattr(data, "dtype") else np.array(data, object)
    if array.ndim not in (1, 2) or (
        array.dtype == object and any(isinstance(cell, list) for cell in array.flat)
    ):
        raise ShapeError(f"The data has shape {array.shape}, but a table needs rows of equal length.")
    return from_columns(list(enumerate(array.T if array.ndim == 2 else [array])), "the data", False, options)


def with_targets(data: Any, options: ReadOptions | None = None) -> tuple[Table, list[str] | None]:
    """Also takes a pair (x, y), and then names the columns that y became."""
    data = read_part(data) if is_paths(data) and not is_table(data) else data
    if isinstance(data, Samples | Dataset):
        data = data.x.reshape(len(data.x), -1), getattr(data, "labels", data.y)
    if not (isinstance(data, tuple) and len(data) == 2) or is_paths(data):
        return read_table(data, options), None
    x, y = (read_table(part, options) for part in data)
    if len(x) != len(y):
        raise ShapeError(f"x has {len(x):,} rows but y has {len(y):,}: give a matching pair.")
    names = y.columns if y.named else ["y"] if len(y.columns) == 1 else [f"y{name}" for name in y.columns]
    names = distinct_names([*x.columns, *names])[len(x.columns) :]
    return replace(x, frame=x.frame.hstack(y.frame.rename(dict(zip(y.columns, names, strict=True))))), names


def kind_of(path: Path) -> str:
    if not path.is_file():
        raise DataError(f"There is no file {path}: check the path.")
    with path.open("rb") as file:
        return (
            "matrices"
            if path.suffix.lower() in (".mat", ".npz", ".npy")
            else _STARTS.get(file.read(4), "text")
        )


def read_file(path: Path, options: ReadOptions) -> Table:
    kind = kind_of(path)
    if kind == "matrices":
        return read_matrices(path, options)
    if kind == "workbook":
        from deltaprop.data.formats.workbook import read_workbook

        return read_workbook(path, options)
    if kind == "parquet":
        return from_polars(pl.concat([*parquet_frames(path, 2**24)] or [pl.DataFrame()]), str(path), options)
    return read_csv(path, options)


def from_polars(frame: pl.DataFrame, name: str, options: ReadOptions) -> Table:
    nested = [
        column.name for column in frame if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary)
    ]
    if nested:
        raise DataError(
            f"Column {nested[0]!r} of {name} holds lists or objects: give one value in each cell."
        )
    if frame.is_empty():
        raise DataError(f"{name} holds no rows: give at least one.")
    renamed = frame.rename(dict(zip(frame.columns, distinct_names(frame.columns), strict=True)))
    return Table(renamed, name, True, np.arange(1, len(frame) + 1), options)


def _from_pandas(data: Any, options: ReadOptions) -> Table:
    """Column by column, since Polars' own conversion refuses mixed types and repeated names."""
    if data.ndim == 1:  # a column; or a row, if its labels are names
        data = data.to_frame().T.infer_objects() if data.index.inferred_type == "string" else data.to_frame()
    columns, named = [], list(data.columns) != list(range(data.shape[1]))
    if data.index.inferred_type == "datetime64" and named and data.index.name not in data.columns:
        data = data.reset_index(names=data.index.name or "time (index)")
    for name, column in data.items():
        if column.dtype == "category":
            texts = to_series(column.astype(object).where(column.notna(), None).tolist()).cast(pl.String)
            columns.append((name, texts.cast(pl.Categorical)))
            continue
        column = column.dt.tz_localize(None) if getattr(column.dtype, "tz", None) else column
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "O"
        columns.append(
            (
                name,
                column.to_numpy() if is_plain else column.astype(object).where(column.notna(), None).tolist(),
            )
        )
    return from_columns(columns, "the data frame", named, options)


def joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    first, *others = map(with_decimal_points, tables)
    keys, frames = [name_key(name) for name in first.columns], [first.frame]
    for table in others:
        theirs = {name_key(name): name for name in table.columns}
        by_name = first.named and table.named
        if len(table.columns) != len(keys) or (by_name and set(theirs) != set(keys)):
            raise DataError(
                f"{table.name} has other columns ({table.listing()}) than {first.name}: "
                "give files of one layout."
            )
        names = [theirs[key] for key in keys] if by_name and len(theirs) == len(keys) else table.columns
        frames.append(
            pl.DataFrame({new: table.column(old) for new, old in zip(first.columns, names, strict=True)})
        )
    return replace(
        first,
        frame=pl.concat(frames, how="vertical_relaxed"),
        name=f"{first.name} and {len(others)} more",
        rows=np.concatenate([table.rows for table in tables]),
        notes=tuple(f"{table.name}: {note}" for table in tables for note in table.notes),
    )
