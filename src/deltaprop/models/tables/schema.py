"""Which columns a model takes and predicts, and finding them in another table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from deltaprop.checks import check_count
from deltaprop.data.columns import UNSEEN, Column, infer_column
from deltaprop.data.table import Table, name_key
from deltaprop.errors import DataError, ShapeError
from deltaprop.models.tables.task import ends_with_word


class Examples(NamedTuple):
    """Rows as numbers. With classes, `y` has one column: their positions."""

    raw: np.ndarray
    y: np.ndarray
    rows: np.ndarray  # their numbers in the source

    def select(self, chosen: np.ndarray | slice) -> "Examples":
        return Examples(*(part[chosen] for part in self))

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Remark(NamedTuple):
    """On rows that lack something, or on the cells of a column that aren't of its kind."""

    column: str | None
    lack: str
    first: str
    cases: int

    def __str__(self) -> str:
        if self.column is None:
            return f"Rows with no {self.lack} were left out: {self.cases:,}, from row {self.first}."
        others = f", like {self.cases - 1:,} more in that column" * (self.cases > 1)
        return f"{self.first} is no {self.lack}: read as empty{others}."


def notes_of(remarks: Iterable[Remark]) -> list[str]:
    """One for each kind of trouble, in however many pieces of a table it came up."""
    found: dict[tuple[str | None, str], Remark] = {}
    for remark in remarks:
        earlier = found.get(remark[:2], remark._replace(cases=0))
        found[remark[:2]] = earlier._replace(cases=earlier.cases + remark.cases)
    return list(map(str, found.values()))


@dataclass(frozen=True)
class Schema:
    layout: tuple[str, ...]  # every column of the training table, for tables that come without names
    named: bool
    inputs: tuple[Column, ...]  # for a series, its targets one step ago, then two steps ago, and so on
    targets: tuple[Column, ...]
    classifies: bool  # by one column of categories, or by several of which one in each row is 1
    lags: int = 0
    clock: Column | None = None  # the dates that put a series in order

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Schema":
        columns = {part: tuple(Column(**each) for each in fields[part]) for part in ("inputs", "targets")}
        clock = None if fields["clock"] is None else Column(**fields["clock"])
        schema = cls(**{**fields, **columns, "layout": tuple(map(str, fields["layout"])), "clock": clock})
        if (
            check_count("lags", schema.lags, 0) * len(schema.targets) not in (0, len(schema.inputs))
            or not schema.targets
        ):
            raise ValueError("its targets don't match its inputs")
        return schema

    @property
    def classes(self) -> np.ndarray | None:
        if not self.classifies:
            return None
        return (
            self.targets[0].labels
            if len(self.targets) == 1
            else np.array([each.name for each in self.targets])
        )

    def locate(self, table: Table, columns: Sequence[Column]) -> list[str]:
        """The table's names for these columns: by name if both sides have names, and else by position."""
        by_key = {name_key(name): name for name in table.columns}
        if table.named and (self.named or all(column.name in table.columns for column in columns)):
            found = [
                each.name if each.name in table.columns else by_key.get(name_key(each.name))
                for each in columns
            ]
            missing = [repr(column.name) for column, name in zip(columns, found, strict=True) if name is None]
            if missing:
                raise DataError(
                    f"{table.name} lacks {', '.join(missing[:10])}: its columns are {table.listing()}."
                )
            return [str(name) for name in found]
        targets = [column.name for column in self.targets]
        used = targets if self.lags else [column.name for column in self.inputs]
        for layout in (self.layout, [name for name in self.layout if name not in targets], used):
            if len(layout) == len(table.columns) and all(column.name in layout for column in columns):
                return [table.columns[layout.index(column.name)] for column in columns]
        raise ShapeError(
            f"{table.name} has {len(table.columns)} columns, which go by position for lack of names: "
            f"give the {len(self.layout)} of the training data or, to predict, the {len(used)} that count."
        )

    def read_inputs(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """A row of numbers for each row, and which cells made no sense."""
        if not self.lags:
            return self._read(table, self.inputs)
        order = self.time_order(table)
        series = self._read(table, self.targets)[0][order]
        raw = np.empty((len(table), len(self.inputs)))
        raw[order] = windows(series, self.lags)[:-1]
        return raw, np.zeros(raw.shape, bool)

    def read_examples(self, table: Table, is_piece: bool = False) -> tuple[Examples, list[Remark]]:
        """The rows that can be scored or learnt from. A mere piece of a table may have none."""
        (raw, strays), (y, stray_targets) = self.read_inputs(table), self._read(table, self.targets)
        notes = []
        for columns, marks in ((self.inputs * (not self.lags), strays), (self.targets, stray_targets)):
            for name, column, stray in zip(self.locate(table, columns), columns, marks.T, strict=False):
                if stray.any() and column.kind != "category":
                    notes.append(
                        Remark(name, column.kind, table.place(name, stray.argmax()), int(stray.sum()))
                    )
        has_target = ~np.isnan(y).any(axis=1)
        blank = has_target & np.isnan(raw).all(axis=1) & (not self.lags)  # such as a total with no label
        for lack, rows in (("target", table.rows[~has_target]), ("input", table.rows[blank])):
            notes += [Remark(None, lack, str(first), len(rows)) for first in rows[:1]]
        usable = has_target & ~blank
        if self.classifies and len(self.targets) > 1:
            y = np.where(np.nansum(y, axis=1) == 1, np.nan_to_num(y).argmax(axis=1), UNSEEN)[:, None].astype(
                float
            )
        order, examples = self.time_order(table)[self.lags :], Examples(raw, y, table.rows)
        if self.lags or not usable.all():
            examples = examples.select(order[usable[order]])
        if not (len(examples.y) or is_piece):
            needed = f"and {self.lags} rows before it" if self.lags else "in it"
            raise DataError(f"{table.name} has no row with a target {needed}: give more rows.")
        return examples, notes

    def time_order(self, table: Table) -> np.ndarray:
        """Files often list the newest row first."""
        if self.clock is None or (
            table.named and name_key(self.clock.name) not in map(name_key, table.columns)
        ):
            return np.arange(len(table))
        if not table.named and len(table.columns) != len(self.layout):
            return np.arange(len(table))
        days = self._read(table, [self.clock])[0][:, 0]
        days = pl.Series(days).fill_nan(None).forward_fill().backward_fill().to_numpy()
        rows = np.arange(len(table))[
            :: -1 if days[0] > days[-1] else 1
        ]  # the hours of a day run that way too
        return rows[np.argsort(days[rows], kind="stable")]

    def series(self, table: Table) -> np.ndarray:
        return self._read(table, self.targets)[0][self.time_order(table)]

    def _read(self, table: Table, columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
        values, strays = np.empty((len(columns), len(table))), np.empty((len(columns), len(table)), bool)
        for index, (column, name) in enumerate(zip(columns, self.locate(table, columns), strict=True)):
            values[index], strays[index] = column.read(table, name)
            if column.kind != "category" and strays[index].sum() > max(2, len(table) / 2):
                raise DataError(
                    f"{table.place(name, strays[index].argmax())} is no {column.kind}, nor is most of that "
                    f"column: the model needs {column.kind}s there."
                )
        return values.T, strays.T


def windows(series: np.ndarray, lags: int) -> np.ndarray:
    """For each step and one more: the values before it, the latest first. A gap repeats the last value."""
    filled = pl.DataFrame(series).fill_nan(None).fill_null(strategy="forward").to_numpy()
    padded = np.concatenate([np.full((lags, series.shape[1]), np.nan), filled])
    return np.concatenate([padded[lags - lag :][: len(series) + 1] for lag in range(1, lags + 1)], axis=1)


def series_schema(table: Table, targets: list[str], lags: int) -> Schema:
    columns = {name: infer_column(table, name) for name in table.columns}
    for name in targets:
        if columns[name].kind != "number":
            raise DataError(f"Column {name!r} of {table.name} doesn't hold numbers, so it can't be forecast.")
    series = tuple(columns[name] for name in targets)
    past = tuple(
        replace(each, name=f"{each.name} (t-{lag})") for lag in range(1, lags + 1) for each in series
    )
    clocks = [column for column in columns.values() if column.kind == "date"]
    clocks += [
        column
        for name, column in columns.items()
        if name not in targets and column.kind == "number" and ends_with_word("year|年|年份", name)
    ]
    clock = next(iter(clocks), None)
    return Schema(tuple(table.columns), table.named, past, series, False, lags, clock)
