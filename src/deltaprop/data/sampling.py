"""A fair sample of rows that come in pieces. It follows from the rows' positions, however they are cut."""

from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from deltaprop.data.chunks import Pieces
from deltaprop.data.frames import joined, with_targets
from deltaprop.data.read_options import ColumnNames
from deltaprop.data.table import Table

FEWEST_ROWS, MOST_ROWS, CELLS = 10_000, 100_000, 2**21
MOST_CLASSES = 2000
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall into no pattern that rows have

Rows = TypeVar("Rows", bound=Any)


@dataclass
class Drawn(Generic[Rows]):
    rows: Rows
    positions: np.ndarray
    size: int  # of the sample
    stop: int  # of the rows so far

    def among(self, total: int) -> "Drawn[Rows]":
        """Those that stay in the sample, now that there are `total` rows."""
        (chosen,) = np.nonzero(self.positions * GOLDEN % 1 < self.size / total)
        return replace(self, rows=self.rows.select(chosen), positions=self.positions[chosen])


def sample_rows(width: int) -> int:
    return max(FEWEST_ROWS, min(MOST_ROWS, CELLS // width))


def draw(rows: Rows, start: int, count: int, size: int) -> Drawn[Rows]:
    return Drawn(rows, np.arange(start, start + count), size, start + count).among(start + count)


class Sample(Generic[Rows]):
    def __init__(self) -> None:
        self._parts: list[Drawn[Rows]] = []
        self.total = self._thinned_at = 0

    def add(self, drawn: Drawn[Rows]) -> None:
        self._parts.append(drawn)
        self.total = drawn.stop
        if self.total > 2 * self._thinned_at:
            self._parts, self._thinned_at = self.parts(), self.total

    def parts(self) -> list[Drawn[Rows]]:
        return [each for each in (part.among(self.total) for part in self._parts) if len(each.positions)]


class Survey(NamedTuple):
    sample: Table  # in the table's order
    positions: np.ndarray
    total: int
    targets: list[str] | None  # those that the y of a pair became


def survey(pieces: Pieces, target: ColumnNames) -> Survey:
    """The sample also has a row of each class, however rare."""

    def look(piece: Any, start: int) -> Any:
        table, targets = with_targets(piece)
        names, firsts = targets or table.find(target), {}
        if (
            len(names) == 1
            and (column := table.column(names[0])).head(4 * MOST_CLASSES).n_unique() <= MOST_CLASSES
        ):
            rows = column.arg_unique()[: MOST_CLASSES + 1]
            firsts = dict(zip(column.gather(rows).cast(pl.String), rows, strict=True))
        examples = table.select(np.array(list(firsts.values()), int))
        drawn = draw(table, start, len(table), sample_rows(len(table.columns)))
        return drawn, targets, names, examples, {value: start + row for value, row in firsts.items()}

    sample, notes, rare = Sample[Table](), list[str](), dict[Any, tuple[Table, int, int]]()
    for drawn, targets, names, examples, firsts in pieces.map(look):  # noqa: B007
        sample.add(drawn)
        notes += drawn.rows.notes
        if not names:  # there is nothing to learn, and the first piece can say so
            break
        for at, (value, position) in enumerate(firsts.items() if len(rare) <= MOST_CLASSES else ()):
            rare.setdefault(value, (examples, at, position))
    parts = [(part.rows, part.positions) for part in sample.parts()]
    if 0 < len(rare) <= MOST_CLASSES:
        known = {value for table, _ in parts for value in _values(table, targets or table.find(target))}
        parts += [
            (table.select(np.array([at])), np.array([position]))
            for value, (table, at, position) in rare.items()
            if value not in known
        ]
    positions = np.concatenate([each for _, each in parts])
    table = joined([table for table, _ in parts]).select(positions.argsort())
    return Survey(
        replace(table, name=pieces.name, notes=tuple(notes)), np.sort(positions), sample.total, targets
    )


def _values(table: Table, names: list[str]) -> list[str | None]:
    return table.column(names[0]).unique().cast(pl.String).to_list()
