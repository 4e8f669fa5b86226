"""A `Table` holds cells as they were stored, and enough about their source to point at one."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import polars as pl

from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.text_numbers import TextNumbers
from deltaprop.errors import DataError
from deltaprop.language import tr

MAX_LISTED = 40  # A message lists at most this many columns.
LISTED_AT_END = 5
MAX_ROWS_AS_LISTS = 10  # Up to this many rows, Python lists are quicker than a conversion by Polars.
RANGE_DASH = "[-\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}]"

Arguments = ParamSpec("Arguments")
Finding = TypeVar("Finding")


@dataclass(frozen=True)
class Table:
    """This is a whole table, or one chunk of a large one.

    Attributes:
        cells: A Polars frame. A bare array of numbers, or a dictionary of columns, becomes one only when it
            must, since converting a row takes longer than predicting it.
        name: What messages call the table.
        named: Whether it has a header. Without one, columns are called by their positions.
        row_numbers: Each row's number in its file, counted from 1.
        options: How the cells are to be read.
        separator: What separates the cells in a text file.
        notes: What the user should know about how it was read.
        targets: The columns that the user named as targets, or that the y of a pair became.
        start: The position of a chunk's first row in the whole table, counted from 0.
        typed_columns: The columns of text in which some cells were stored as numbers, as in a workbook.
            The point in such a cell is always a decimal point.
        other_names: The column that each name in the row above the header stands for, by `name_key`.
        index_columns: The last columns, if they come from a pandas index. Position -1 comes before them.
    """

    cells: pl.DataFrame | np.ndarray | dict[str, pl.Series | np.ndarray]
    name: str
    named: bool
    row_numbers: np.ndarray
    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str = ""
    notes: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    start: int = 0
    typed_columns: frozenset[str] = frozenset()
    other_names: Mapping[str, str] = field(default_factory=dict)
    index_columns: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def columns(self) -> list[str]:
        if isinstance(self.cells, pl.DataFrame):
            return self.cells.columns
        if isinstance(self.cells, dict):
            return list(self.cells)
        return [str(position) for position in range(self.cells.shape[1])]

    @cached_property
    def frame(self) -> pl.DataFrame:
        if isinstance(self.cells, pl.DataFrame):
            return self.cells
        if isinstance(self.cells, dict):
            return pl.DataFrame([self.column(name) for name in self.columns])
        return pl.DataFrame(self.cells, self.columns, orient="row")

    @cached_property
    def text_numbers(self) -> TextNumbers:
        return TextNumbers(self.frame)

    @cached_property
    def findings(self) -> dict[object, object]:
        """This holds the results of the functions that run `once_per_table`."""
        return {}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.columns)}

    @cached_property
    def number_columns(self) -> frozenset[str]:
        """These columns are stored as numbers, and so need no parsing."""
        if isinstance(self.cells, np.ndarray):
            return frozenset(self.columns)
        if isinstance(self.cells, dict):
            return frozenset(name for name, cells in self.cells.items() if isinstance(cells, np.ndarray))
        pairs = zip(self.columns, self.cells.dtypes, strict=True)
        return frozenset(name for name, dtype in pairs if dtype.is_float() or dtype.is_integer())

    def stored_numbers(self, names: list[str]) -> np.ndarray:
        """Returns some of the `number_columns` as a new matrix of float64."""
        if isinstance(self.cells, dict):
            return np.array([self.cells[name] for name in names], np.float64).T
        positions = [self._positions[name] for name in names]
        if isinstance(self.cells, np.ndarray):
            return (self.cells if names == self.columns else self.cells[:, positions]).astype(np.float64)
        if len(self) <= MAX_ROWS_AS_LISTS:
            rows = [[row[position] for position in positions] for row in self.cells.rows()]
            return np.array(rows, np.float64, order="F").reshape(-1, len(names))  # None becomes NaN.
        return pl.DataFrame([self.column(name).cast(pl.Float64) for name in names]).to_numpy(writable=True)

    def column(self, name: str) -> pl.Series:
        if isinstance(self.cells, dict):
            cells = self.cells[name]
            return pl.Series(name, cells) if isinstance(cells, np.ndarray) else cells.alias(name)
        # Polars would take a name such as "^a$" for a pattern, so the column is fetched by its position.
        return self.frame.to_series(self._positions[name])

    def select(self, positions: np.ndarray | slice) -> "Table":
        """Returns the rows at these positions. A slice copies no cells."""
        cells = self.cells if isinstance(self.cells, np.ndarray) else self.frame
        return replace(self, cells=cells[positions], row_numbers=self.row_numbers[positions])

    def with_targets(self, names: ColumnNames) -> "Table":
        """Returns the table with these columns as its targets, if any are named."""
        return self if names is None else replace(self, targets=tuple(self.find(names)))

    def describe_cell(self, column: str, row: int) -> str:
        """Returns the words by which a message points at one cell."""
        cell = self.column(column)[int(row)]
        return tr(
            "{cell!r} in row {row}, column {column!r} of {name}",
            cell=cell,
            row=self.row_numbers[row],
            column=column,
            name=self.name,
        )

    def listing(self) -> str:
        """Returns the columns with their positions, for a message."""
        listed = [f"{position}: {name}" if self.named else name for position, name in enumerate(self.columns)]
        if len(listed) > MAX_LISTED:
            listed = [*listed[: MAX_LISTED - LISTED_AT_END], "...", *listed[-LISTED_AT_END:]]
        return "; ".join(listed)

    def find(self, names: ColumnNames) -> list[str]:
        """Returns the columns that the user means: by name, by a word of a name, or by position from 0.

        A range, such as 3-58 or x1-x20, includes both of its ends.
        """
        if names is None:
            return []
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [names]
        columns = [column for name in names for column in self._find_one(name)]
        return list(dict.fromkeys(columns))

    def _find_one(self, name: str | int) -> list[str]:
        columns = self.columns
        text = str(name)
        if name in self._positions:
            return [text]
        if re.fullmatch(r"\s*-?\d+\s*", text):
            counted = [column for column in columns if int(text) >= 0 or column not in self.index_columns]
            if -len(counted) <= int(text) < len(counted):
                return [counted[int(text)]]
        same_name = [column for column in columns if name_key(column) == name_key(text)]
        matrix_columns = [column for column in columns if re.fullmatch(re.escape(text) + r"\[\d+\]", column)]
        if same_name or matrix_columns:
            return same_name or matrix_columns
        if (other := self.other_names.get(name_key(text))) in self._positions:
            return [other]

        # This comes before the search for words, so that 3-7 never means a column "age 3-7 days".
        if in_range := self._columns_in_range(text):
            return in_range
        with_word = self._columns_with_word(text)
        if len(with_word) == 1:
            return with_word
        parts = [part.strip() for part in re.split("[,\N{FULLWIDTH COMMA}]", text) if part.strip()]
        if len(parts) > 1:
            return self.find(parts)
        if with_word:
            raise DataError(
                tr(
                    "{name} has several columns like {text!r}: give a name or a position from {listing}.",
                    name=self.name,
                    text=text,
                    listing=self.listing(),
                )
            )
        raise DataError(
            tr(
                "{name} has no column {text!r}: give a name or a position from {listing}.",
                name=self.name,
                text=text,
                listing=self.listing(),
            )
        )

    def _columns_in_range(self, text: str) -> list[str]:
        """Returns the columns of a range, or none if the text isn't one."""
        ranges = []
        for dash in re.finditer(RANGE_DASH, text):  # A name may hold dashes too.
            first, last = self._positions_of_ends(text[: dash.start()].strip(), text[dash.end() :].strip())
            if first is not None and last is not None:
                ranges.append((first, last))
        if len(ranges) != 1:
            return []
        ((first, last),) = ranges
        if not first <= last < len(self.columns):
            raise DataError(
                tr(
                    "{name} has no range of columns {text!r}: give the first and then the last, "
                    "from {listing}.",
                    name=self.name,
                    text=text,
                    listing=self.listing(),
                )
            )
        return self.columns[first : last + 1]

    def _positions_of_ends(self, *ends: str) -> list[int | None]:
        """Finds the ends of a range. Numbers are positions, unless both are names, as wavelengths may be."""
        keys = [name_key(column) for column in self.columns]
        by_name = [keys.index(key) if keys.count(key) == 1 else None for key in map(name_key, ends)]
        if None in by_name and all(end.isdecimal() for end in ends):
            return [int(end) for end in ends]
        return by_name

    def _columns_with_word(self, word: str) -> list[str]:
        """The word must stand whole, so that "x1" never means "x10". Chinese needs no spaces around it."""
        if not self.named or not name_key(word):
            return []
        pattern = re.compile(rf"(?<![a-z0-9]){re.escape(_fold_case(word))}(?![a-z0-9])")
        return [column for column in self.columns if pattern.search(_fold_case(column))]


def once_per_table(
    find: Callable[Concatenate[Table, Arguments], Finding],
) -> Callable[Concatenate[Table, Arguments], Finding]:
    """Makes a function keep its results in the table that it is given. Callers must not change them."""

    @wraps(find)
    def find_once(table: Table, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Finding:
        key = (find.__module__, find.__name__, *arguments, *keywords.items())
        if key not in table.findings:
            table.findings[key] = find(table, *arguments, **keywords)
        return cast(Finding, table.findings[key])

    return find_once


def has_typed_fraction(cells: Iterable[object]) -> bool:
    """Tells whether some cell is stored as a number with decimals, so that its column is a typed one."""
    number_types = (float, np.floating, Decimal)
    return any("." in str(cell).removesuffix(".0") for cell in cells if isinstance(cell, number_types))


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def name_key(name: str) -> str:
    """Returns a key that is equal for names that differ only in case, width, spaces or underscores."""
    return re.sub(r"[\s_]+", "", _fold_case(name))


def distinct_names(names: Iterable[object]) -> list[str]:
    """Returns usable names: a column without one goes by its position, and a repeated one gets a number."""
    taken: dict[str, None] = {}  # Unlike a set, a dictionary keeps the order.
    last_numbers: dict[str, int] = {}
    for position, given_name in enumerate(names):
        stem = " ".join(str(given_name).split()) or str(position)
        name = stem
        while name in taken:
            last_numbers[stem] = last_numbers.get(stem, 1) + 1
            name = f"{stem} ({last_numbers[stem]})"
        taken[name] = None
    return list(taken)
