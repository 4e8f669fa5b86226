"""This module draws an even sample from a table that comes in chunks, without knowing its length before.

Each row gets a number between 0 and 1 from its position, and stays in the sample while that is below
the sample's share of the rows so far. So the sample doesn't depend on how the table is cut into chunks.
"""

from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from deltaprop.data.joining import join_tables
from deltaprop.data.table import Table
from deltaprop.data.table_source import TableSource

MIN_SAMPLE_ROWS = 10_000
MAX_SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2**21
MAX_TRACKED_LABELS = 2000  # A target with more values than this is no column of classes.
GOLDEN_FRACTION = (5**0.5 - 1) / 2  # Its multiples spread evenly, and fall into no pattern that rows have.


class HasRows(Protocol):
    def select(self, positions: np.ndarray, /) -> Self: ...


RowsT = TypeVar("RowsT", bound=HasRows)


@dataclass
class SampledChunk(Generic[RowsT]):
    """These are the rows of one chunk that are still in the sample."""

    rows: RowsT
    positions: np.ndarray  # These count from the start of the whole table.
    sample_size: int
    stop: int  # This many rows of the table had been seen at the end of this chunk.

    def thinned(self, total: int) -> "SampledChunk[RowsT]":
        """Returns the rows that stay in the sample, now that `total` rows have been seen."""
        uniform_draws = self.positions * GOLDEN_FRACTION % 1
        staying = np.flatnonzero(uniform_draws < self.sample_size / total)
        return replace(self, rows=self.rows.select(staying), positions=self.positions[staying])


def sample_chunk(rows: RowsT, start: int, count: int, width: int) -> SampledChunk[RowsT]:
    """Returns the sampled ones among `count` rows of `width` columns that begin at position `start`."""
    sample_size = max(MIN_SAMPLE_ROWS, min(MAX_SAMPLE_ROWS, SAMPLE_CELLS // width))
    stop = start + count
    return SampledChunk(rows, np.arange(start, stop), sample_size, stop).thinned(stop)


class GrowingSample(Generic[RowsT]):
    """This collects sampled chunks in order, and thins them whenever the table has doubled."""

    def __init__(self) -> None:
        self.total = 0
        self._chunks: list[SampledChunk[RowsT]] = []
        self._total_when_thinned = 0

    def add(self, chunk: SampledChunk[RowsT]) -> None:
        self._chunks.append(chunk)
        self.total = chunk.stop
        if self.total > 2 * self._total_when_thinned:
            self._chunks = self.chunks()
            self._total_when_thinned = self.total

    def chunks(self) -> list[SampledChunk[RowsT]]:
        thinned = [chunk.thinned(self.total) for chunk in self._chunks]
        return [chunk for chunk in thinned if len(chunk.positions)]


class TableSample(NamedTuple):
    table: Table  # The rows are in their own order.
    positions: np.ndarray
    total: int  # This is the number of rows in the whole table.


class _FirstRow(NamedTuple):
    """This points at the first row of a class, within a small table of such rows."""

    table: Table
    row: int
    position: int  # This counts from the start of the whole table.


def sample_table(source: TableSource, needs_targets: bool) -> TableSample:
    """Returns an even sample of a large table, with a row of each class, however rare.

    A table that lacks the targets that it needs can't be trained on, and its first chunk is enough to say so.
    """
    sample = GrowingSample[Table]()
    first_rows: dict[str | None, _FirstRow] = {}
    notes: list[str] = []
    for chunk, first_rows_in_chunk in source.map(_sample_with_classes):
        sample.add(chunk)
        notes += chunk.rows.notes
        if needs_targets and not chunk.rows.targets:
            break
        if len(first_rows) <= MAX_TRACKED_LABELS:
            first_rows = first_rows_in_chunk | first_rows  # The earlier row of a class wins.

    tables = [chunk.rows for chunk in sample.chunks()]
    positions = [position for chunk in sample.chunks() for position in chunk.positions.tolist()]
    if 0 < len(first_rows) <= MAX_TRACKED_LABELS:
        sampled_labels = {label for table in tables for label in _labels(table).unique()}
        for label, first in first_rows.items():
            if label not in sampled_labels:
                tables.append(first.table.select(np.array([first.row])))
                positions.append(first.position)
    table = join_tables(tables, source.name).select(np.argsort(positions))
    return TableSample(replace(table, name=source.name, notes=tuple(notes)), np.sort(positions), sample.total)


def _sample_with_classes(chunk: Table) -> tuple[SampledChunk[Table], dict[str | None, _FirstRow]]:
    """Returns a chunk's sample and, if its target may hold classes, the first row of each."""
    sampled = sample_chunk(chunk, chunk.start, len(chunk), len(chunk.columns))
    if len(chunk.targets) != 1:
        return sampled, {}
    target = chunk.column(chunk.targets[0])
    # The first rows spare a search of them all.
    if target.head(4 * MAX_TRACKED_LABELS).n_unique() > MAX_TRACKED_LABELS:
        return sampled, {}
    rows = target.arg_unique()[: MAX_TRACKED_LABELS + 1].to_numpy()
    table = chunk.select(rows)
    positions = chunk.start + rows.astype(int)
    return sampled, {label: _FirstRow(table, row, positions[row]) for row, label in enumerate(_labels(table))}


def _labels(table: Table) -> pl.Series:
    return table.column(table.targets[0]).cast(pl.String)
