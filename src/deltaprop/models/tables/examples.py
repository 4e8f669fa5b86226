"""A table's rows as numbers, and hashes by which to know them again."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.frames import with_targets
from deltaprop.data.read_options import ReadOptions
from deltaprop.errors import ShapeError
from deltaprop.models.tables.schema import Examples, Remark, Schema


def hashes(cells: np.ndarray, earlier: np.ndarray | None = None) -> np.ndarray:
    """64 bits for each row, the same in whatever format the table is saved."""
    state = np.zeros(len(cells), np.uint64) if earlier is None else earlier.copy()
    for column in cells.T:
        bits = np.fmin(column + 0.0, 1e300).view(np.uint64)  # one zero, and one number for every NaN
        bits += 2**11
        bits >>= 12  # twelve digits, as text may round the last few
        bits ^= state >> 29
        state ^= bits
        state *= np.uint64(0x9E3779B97F4A7C15)
    return state


def fingerprints(examples: Examples, of_inputs: np.ndarray | None = None) -> np.ndarray:
    """32 bits for each row. `of_inputs` are the inputs' hashes, if they are at hand."""
    return (hashes(examples.y, hashes(examples.raw) if of_inputs is None else of_inputs) >> 32).astype(
        np.int64
    )


def read_examples(
    schema: Schema, data: Any, reading: ReadOptions | None = None, is_piece: bool = False
) -> tuple[Examples, list[Remark]]:
    """The rows that have targets, as numbers, and remarks on the others."""
    table, names = with_targets(data, reading)
    if names is None:
        return schema.read_examples(table, is_piece)
    # A pair (x, y): x is matched by itself, and y by position.
    if len(names) != len(schema.targets):
        raise ShapeError(f"y has {len(names)} columns, but the model has {len(schema.targets)} targets.")
    found = schema.locate(replace(table, frame=table.frame.drop(names)), schema.inputs) + names
    pairs = zip(schema.inputs + schema.targets, found, strict=True)
    frame = pl.DataFrame({column.name: table.column(name) for column, name in pairs})
    return schema.read_examples(replace(table, frame=frame, named=True), is_piece)
