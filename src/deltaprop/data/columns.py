"""A column's kind, and its cells as one number each: the value, 1 or 0, days, or a category's position."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from deltaprop.checks import check_choice
from deltaprop.data import cells, dates
from deltaprop.data.table import Table
from deltaprop.errors import DataError

KINDS = ("number", "boolean", "date", "category")
UNSEEN = -1  # the position of a category that the column lacks
MAX_ERROR_SHARE = 0.2  # of the cells: with no more words than this among numbers, the words are mistakes
MAX_CODES = 10
DATES_ABOVE, DATES_BELOW = 19000100, 21000000  # numbers that may be dates, as yyyymmdd


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    categories: tuple[str, ...] = ()  # of a number or a boolean too, when it is a target of classes
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not all(isinstance(text, str) for text in (self.name, *self.categories)):
            raise DataError(f"{self.kind!r} is no kind of column.")
        object.__setattr__(self, "categories", tuple(self.categories))
        check_choice("order of dates", self.date_order or "dmy", ("dmy", "mdy"))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {cells.category_key(text): position for position, text in enumerate(self.categories)}

    def read(self, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A number or NaN for each cell of the table's column `name`, and which cells made no sense."""
        if self.kind == "date":
            return dates.parse_dates_or_serials(table, name, self.date_order)
        if self.kind == "category":
            texts = cells.clean_text(table.column(name), keeps_na="NA" in self.categories)
            found = {
                text: self.positions.get(cells.category_key(text), UNSEEN)
                for text in texts.drop_nulls().unique()
            }
            values = texts.replace_strict(found, default=None, return_dtype=pl.Float64).to_numpy()
            return values, values == UNSEEN
        values, errors = (
            cells.parse_booleans(table.column(name))
            if self.kind == "boolean"
            else cells.parse_numbers(table, name)
        )
        if self.kind == "number" and errors.any() and not cells.parse_booleans(table.column(name))[1].any():
            values, errors = cells.parse_booleans(table.column(name))
        if self.categories:
            positions = np.minimum(np.searchsorted(self._values, values), len(self._values) - 1)
            values = np.where(
                np.isnan(values), np.nan, np.where(self._values[positions] == values, positions, UNSEEN)
            )
        return values, errors

    @cached_property
    def _values(self) -> np.ndarray:
        spelt = pl.Series(self.categories)
        return (
            cells.parse_booleans(spelt)[0]
            if self.kind == "boolean"
            else spelt.cast(pl.Float64, strict=False).to_numpy()
        )

    @property
    def labels(self) -> np.ndarray:
        """The categories as numbers or truth values, if that loses nothing."""
        spelt = [text.lower() for text in self.categories]
        for convert in (int, float, {"true": True, "false": False}.__getitem__):
            with suppress(ValueError, KeyError):
                values = np.array([convert(text) for text in spelt])
                if [
                    str(value).lower().removesuffix(".0") for value in values
                ] == spelt and values.dtype != object:
                    return values
        return np.array(self.categories)


def as_classes(table: Table, column: Column) -> Column:
    """Numbers and truth values stay that, so that 1, 1.0 and TRUE are one class, and a stray word is none."""
    if column.kind == "category":
        return column
    values, texts = column.read(table, column.name)[0], cells.clean_text(table.column(column.name))
    distinct, firsts = np.unique(values, return_index=True)
    pairs = [
        (value, texts[row])
        for value, row in zip(distinct.tolist(), firsts.tolist(), strict=True)
        if value == value
    ]
    spelt = [
        text if column.kind == "boolean" or text.isdecimal() else repr(value).removesuffix(".0")
        for value, text in pairs
    ]
    return replace(column, categories=tuple(spelt))


def _as_categories(table: Table, name: str) -> Column:
    """Each category in its commonest spelling, in the order of their values or else of their names."""
    spellings: dict[str, str] = {}
    are_codes = (
        cells.clean_text(table.column(name)).str.contains("^[A-Z]{2}$").all()
    )  # among EU and AS, NA is one too
    found = cells.clean_text(table.column(name), are_codes).drop_nulls()
    for text in found.unique(maintain_order=True).gather(
        np.argsort(-found.unique_counts().cast(int).to_numpy(), kind="stable")
    ):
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
    if column.dtype in (pl.Categorical, pl.Enum):
        return _as_categories(table, name)
    values, errors = cells.parse_numbers(table, name)
    if not errors.any() and (values < DATES_ABOVE).any():  # so they are no dates either
        return Column(name, "number")
    words, known = column.filter(errors), values[~np.isnan(values)]
    if column.dtype.is_numeric() and not len(known):  # nothing but infinities
        return Column(name, "number")
    # Measurements stay numbers beside many a "<0.1" or "ND".
    if _mostly(values, errors) or (len(known) > len(words) and len(np.unique(known)) > 2 * MAX_CODES):
        # Few numbers beside a word that keeps coming are codes, such as 0, 1, 2 and 3+.
        are_codes = (
            len(words) > max(2, len(values) / 50, 2 * words.n_unique()) and len(np.unique(known)) <= MAX_CODES
        )
        if are_codes:
            return _as_categories(table, name)
        could_be_dates = len(known) and known.min() > DATES_ABOVE and known.max() < DATES_BELOW
        if not (could_be_dates and not dates.parse_dates(table, name)[1].any()):
            return Column(name, "number")
    if not cells.parse_booleans(column)[1].any():
        return Column(name, "boolean")
    days, errors, order = dates.parse_dates(table, name)
    return Column(name, "date", date_order=order) if _mostly(days, errors) else _as_categories(table, name)


def _mostly(values: np.ndarray, errors: np.ndarray) -> bool:
    understood, others = np.count_nonzero(~np.isnan(values)), np.count_nonzero(errors)
    return bool(others <= MAX_ERROR_SHARE * (understood + others) or (others == 1 and understood > 1))
