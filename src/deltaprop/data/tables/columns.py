"""A column's kind, and its cells as one number each: the value, 1 or 0, days, or a category's position."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.tables import cells, dates
from deltaprop.data.tables.table import Table
from deltaprop.errors import DataError

KINDS = ("number", "boolean", "date", "category")
UNSEEN = -1  # the position of a category that the column lacks
MOST_STRAYS = 0.2  # of the cells: with no more words than this among numbers, the words are mistakes
FEW_CODES = 10


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    categories: tuple[str, ...] = ()
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not all(isinstance(text, str) for text in (self.name, *self.categories)):
            raise DataError(f"{self.kind!r} is no kind of column.")
        object.__setattr__(self, "categories", tuple(self.categories))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {cells.category_key(text): position for position, text in enumerate(self.categories)}

    def read(self, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A number or NaN for each cell of the table's column `name`, and which cells made no sense."""
        if self.kind == "number":
            return cells.numbers(table, name)
        if self.kind == "boolean":
            return cells.booleans(table.column(name))
        if self.kind == "date":
            return dates.dates_or_serials(table, name, self.date_order)
        texts = cells.texts(table.column(name))
        found = {
            text: self.positions.get(cells.category_key(text), UNSEEN) for text in texts.drop_nulls().unique()
        }
        values = texts.replace_strict(found, default=None, return_dtype=pl.Float64).to_numpy()
        return values, values == UNSEEN

    @property
    def labels(self) -> np.ndarray:
        """The categories as whole numbers or truth values, if they all are."""
        for convert in (int, {"true": True, "false": False}.__getitem__):
            try:
                values: list[Any] = [convert(cells.category_key(text)) for text in self.categories]
            except (ValueError, KeyError):
                continue
            if [str(value).lower() for value in values] == list(self.positions) and np.array(
                values
            ).dtype != object:
                return np.array(values)
        return np.array(self.categories)


def as_categories(table: Table, name: str) -> Column:
    """Each category in its commonest spelling, in the order of their values or else of their names."""
    spellings: dict[str, str] = {}
    for text, _ in Counter(cells.texts(table.column(name)).drop_nulls().to_list()).most_common():
        spellings.setdefault(cells.category_key(text), text)
    keys = pl.Series(list(spellings), dtype=pl.String)
    order = sorted(zip(keys.cast(pl.Float64, strict=False).fill_null(np.inf), keys, strict=True))
    return Column(name, "category", tuple(spellings[key] for _, key in order))


def infer_column(table: Table, name: str) -> Column:
    column = table.column(name)
    if dates.is_date(column):
        return Column(name, "date")
    if column.dtype == pl.Boolean:
        return Column(name, "boolean")
    values, strays = cells.numbers(table, name)
    if _mostly(values, strays):
        words, known = column.filter(strays), values[~np.isnan(values)]
        # Few numbers beside a word that keeps coming are codes, such as 0, 1, 2 and 3+.
        are_codes = (
            len(words) > max(2, len(values) / 50, 2 * words.n_unique()) and len(np.unique(known)) <= FEW_CODES
        )
        if are_codes:
            return as_categories(table, name)
        could_be_dates = len(known) and known.min() > 19000100 and known.max() < 21000000
        if not (could_be_dates and not dates.dates(table, name)[1].any()):
            return Column(name, "number")
    if not cells.booleans(column)[1].any():
        return Column(name, "boolean")
    days, strays, order = dates.dates(table, name)
    return Column(name, "date", date_order=order) if _mostly(days, strays) else as_categories(table, name)


def _mostly(values: np.ndarray, strays: np.ndarray) -> bool:
    understood, others = np.count_nonzero(~np.isnan(values)), np.count_nonzero(strays)
    return bool(others <= MOST_STRAYS * (understood + others) or (others == 1 and understood > 1))
