"""These functions read a whole column with a function that reads one cell, and call it once for each text."""

from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple, TypeVarTuple

import numpy as np
import polars as pl

from deltaprop.data.spellings.word_text import read_boolean
from deltaprop.data.table import Table, once_per_table

MAX_SHORT_COLUMN = 2000  # Up to this many cells, a Python loop is quicker than a few calls to Polars.
MIN_REPEATS = 10  # A column is repetitive if its average text comes this often.

SAMPLE_CELLS = 200
# If at most this many cells of the sample pass a test, the chance that half of all do is below 1e-30.
MAX_PASSES_IN_SAMPLE = 20

CELLS = pl.first()  # In an expression for `evaluate`, this stands for the column.

Settings = TypeVarTuple("Settings")


class ParsedCells(NamedTuple):
    """These arrays have one element for each cell of a column."""

    values: np.ndarray  # A value is NaN if its cell is empty.
    errors: np.ndarray  # This is true if the cell holds something that couldn't be parsed.


class DistinctCells(NamedTuple):
    """These let us parse each distinct cell once, and copy the result to the cells that repeat it."""

    texts: list[str]  # They are in the order in which they first appear. An empty cell is "".
    inverse: np.ndarray  # For each row, this is the position of its cell among the texts.

    @classmethod
    def of(cls, column: pl.Series) -> "DistinctCells":
        text = column.cast(pl.String)
        if column.dtype.is_float():
            text = text.str.strip_suffix(".0")
        if len(text) <= MAX_SHORT_COLUMN:
            positions: dict[str, int] = {}
            rows = [positions.setdefault(cell or "", len(positions)) for cell in text.to_list()]
            return cls(list(positions), np.array(rows, int))
        filled = CELLS.fill_null("") if text.has_nulls() else CELLS
        distinct = evaluate(text, filled.unique(maintain_order=True))
        if len(distinct) == len(text):
            return cls(distinct.to_list(), np.arange(len(text)))
        inverse = evaluate(text, filled.cast(pl.Enum(distinct)).to_physical())
        return cls(distinct.to_list(), inverse.to_numpy().astype(int))

    def select(self, is_selected: np.ndarray) -> "DistinctCells":
        """Returns the selected cells, with only their own texts."""
        inverse = self.inverse[is_selected]
        first_rows = np.full(len(self.texts), len(inverse))
        np.minimum.at(first_rows, inverse, np.arange(len(inverse)))
        used = inverse[np.sort(first_rows[first_rows < len(inverse)])]
        new_positions = np.zeros(len(self.texts), int)
        new_positions[used] = np.arange(len(used))
        return DistinctCells([self.texts[position] for position in used], new_positions[inverse])

    def counts(self) -> dict[str, int]:
        """Returns the number of cells with each text."""
        return dict(zip(self.texts, np.bincount(self.inverse).tolist(), strict=True))

    def matches(self, test: Callable[[str], bool]) -> np.ndarray:
        """Tells for each cell whether its text passes the test."""
        return np.array([test(text) for text in self.texts], bool)[self.inverse]

    def parse(self, read_cell: Callable[[str], float | None]) -> ParsedCells:
        """Reads every cell with a function that returns None for a text that it can't read."""
        results = [read_cell(text) for text in self.texts]
        values = np.array(results, float)  # None becomes NaN.
        errors = np.array([result is None for result in results], bool)
        return ParsedCells(values[self.inverse], errors[self.inverse])


def evaluate(column: pl.Series, expression: pl.Expr) -> pl.Series:
    """Computes an expression of `CELLS`. A long column is shared among the cores."""
    query = column.alias("cells").to_frame().lazy().select(expression)
    return query.collect(engine="streaming" if len(column) > MAX_SHORT_COLUMN else "in-memory").to_series()


@once_per_table
def distinct_cells(table: Table, name: str) -> DistinctCells:
    return DistinctCells.of(table.column(name))


def select_cells(table: Table, name: str, is_selected: np.ndarray) -> DistinctCells:
    """Returns the distinct ones among some cells of a column."""
    if is_selected.all():
        return distinct_cells(table, name)
    if is_selected.mean() > 0.5 and is_repetitive(table, name):
        return distinct_cells(table, name).select(is_selected)
    return DistinctCells.of(table.column(name).filter(pl.Series(is_selected)))


@once_per_table
def is_repetitive(table: Table, name: str) -> bool:
    """Tells whether a column is long and has few texts, as categories and days do."""
    if len(table) <= MAX_SHORT_COLUMN:
        return False
    return pl.select(pl.lit(table.column(name)).approx_n_unique()).item() * MIN_REPEATS < len(table)


def map_texts(
    table: Table, name: str, work: Callable[[pl.Series, *Settings], np.ndarray], *settings: *Settings
) -> np.ndarray:
    """Returns a result for each cell of a column of text. `work` must treat "" as it treats null."""
    if is_repetitive(table, name):
        texts, inverse = distinct_cells(table, name)
        return work(pl.Series(texts), *settings)[inverse]
    # A short column's neighbours mostly need the same work, and joining them saves many calls to Polars.
    return _map_group(table, table.text_numbers.group_number(name), work, settings)[name]


@once_per_table
def _map_group(
    table: Table, number: int, work: Callable[[pl.Series, *Settings], np.ndarray], settings: tuple[*Settings]
) -> dict[str, np.ndarray]:
    columns = table.text_numbers.groups[number]
    results = work(pl.concat(columns), *settings).reshape(len(columns), len(table))
    return dict(zip((column.name for column in columns), results, strict=True))


def find_pattern(table: Table, name: str, pattern: str) -> np.ndarray:
    """Tells for each cell of a column of text whether it holds a regular expression."""
    return map_texts(table, name, _contain, pattern)


def _contain(texts: pl.Series, pattern: str) -> np.ndarray:
    return evaluate(texts, CELLS.str.contains(pattern).fill_null(False)).to_numpy()


def parse_booleans(table: Table, name: str) -> ParsedCells:
    """Reads the words for yes as 1, and the words for no as 0."""
    column = table.column(name)
    if column.dtype == pl.Boolean:
        return ParsedCells(column.cast(pl.Float64).to_numpy(), np.zeros(len(column), bool))
    return distinct_cells(table, name).parse(read_boolean)


def are_booleans(table: Table, name: str) -> bool:
    """Tells whether each cell is empty, or a word for yes or no."""
    # The first cells settle it for most columns, which spares listing the texts of a long one.
    first_cells = DistinctCells.of(table.column(name).head())
    return not (first_cells.parse(read_boolean).errors.any() or parse_booleans(table, name).errors.any())


def is_rare_in_sample(table: Table, name: str, test: Callable[[str], bool]) -> bool:
    """Tells whether so few filled cells pass the test, in a seeded sample, that most surely fail it."""
    filled = evaluate(table.column(name), CELLS.drop_nulls())
    rows = np.random.default_rng(0).integers(len(filled), size=SAMPLE_CELLS if len(filled) else 0)
    counts = Counter(filled.gather(rows).to_list())
    running_totals = accumulate(count for text, count in counts.items() if test(text))
    return bool(counts) and all(total <= MAX_PASSES_IN_SAMPLE for total in running_totals)
