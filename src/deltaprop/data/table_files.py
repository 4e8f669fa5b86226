"""This module hands a table's file to the reader of its format."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from deltaprop.data.data_file import DataFile
from deltaprop.data.formats.csv_file import read_csv, read_csv_chunks
from deltaprop.data.formats.matrices import read_matrices, variables_in
from deltaprop.data.formats.parquet import parquet_cells, parquet_frames
from deltaprop.data.formats.workbook import read_workbook
from deltaprop.data.frames import from_polars, number_rows, slice_rows
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table

BYTES_PER_TEXT_CELL = 8  # This is an average.
BYTES_PER_NPY_CELL = 4  # This is right for float32, and errs towards streaming for float64.
WHOLE_FILE_CELLS = 2**24


def read_file(file: DataFile, options: ReadOptions) -> Table:
    """Reads a whole file."""
    if file.format == "matrices":
        return read_matrices(file.path, options)
    if file.format == "workbook":
        return read_workbook(file.path, options)
    if file.format == "parquet":
        frames = list(parquet_frames(file.path, WHOLE_FILE_CELLS))
        return from_polars(pl.concat(frames or [pl.DataFrame()]), str(file.path), options)
    return read_csv(file.path, options)


def read_file_in_chunks(file: DataFile, options: ReadOptions, cells: int) -> Iterator[Table]:
    """Yields chunks of about this many cells. A format that can't be streamed comes as one chunk."""
    name = str(file.path)
    if file.format == "text":
        return read_csv_chunks(file.path, options)
    if file.format == "parquet":
        return number_rows(parquet_frames(file.path, cells), name, options)
    if _is_npy(file):
        (array,) = variables_in(file.path).values()
        if array.ndim == 2:
            rows = array if len(array) >= array.shape[1] else array.T
            return (replace(chunk, name=name) for chunk in slice_rows(rows, None, options, cells))
    return iter([read_file(file, options)])


def count_cells(file: DataFile, enough: int) -> int:
    """Returns about how many cells a file has, or 0 if it can't be streamed. It may stop at `enough`."""
    if file.format == "text":
        return file.size(enough * BYTES_PER_TEXT_CELL) // BYTES_PER_TEXT_CELL
    if file.format == "parquet":
        return parquet_cells(file.path)
    return file.size(enough) // BYTES_PER_NPY_CELL if _is_npy(file) else 0


def _is_npy(file: DataFile) -> bool:
    return file.path.suffix.lower() == ".npy"
