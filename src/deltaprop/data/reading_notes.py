"""These functions tell the user how a column was read, wherever that took more than copying its numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.categories import LEADING_ZERO
from deltaprop.data.cells import distinct_cells
from deltaprop.data.columns import Column
from deltaprop.data.dates import find_placeholders, parse_dates
from deltaprop.data.decimal_marks import choose_decimal_mark
from deltaprop.data.number_columns import telling_cells
from deltaprop.data.spellings.number_text import (
    ABOVE,
    AMBIGUOUS,
    BELOW,
    PLUS_MINUS,
    NumberFormat,
    read_number,
)
from deltaprop.data.spellings.time_text import EITHER_FIRST, HOURS_FIRST, MINUTES_FIRST, PART_OF_DAY
from deltaprop.data.spellings.word_text import UNSEEN, caseless_key, clean_cell, exact_key
from deltaprop.data.table import Table
from deltaprop.language import tr, translatable

MAX_EXAMPLES = 3  # A note lists at most this many spellings.
MAX_TRIED_CELLS = 100  # A note looks at this many fitting cells for one that can be read.

_TIME = re.compile(rf"\d[:时点]\d|{PART_OF_DAY}", re.IGNORECASE)
_TIME_UNITS = {
    HOURS_FIRST: translatable("hours"),
    MINUTES_FIRST: translatable("hours"),
    EITHER_FIRST: translatable("the unit of the first part"),
}


class ReadingNote(NamedTuple):
    topic: str  # This names the kind of cell, in the plural.
    clause: str  # This says how such a cell is read.


def describe_reading(table: Table, column: Column, name: str, is_target: bool) -> list[ReadingNote]:
    """Returns what the user should know about how `column` reads the table's column `name`."""
    if column.old_rules or isinstance(table.cells, np.ndarray):
        return []
    if column.kind == "category":
        return list(_describe_categories(distinct_cells(table, name).texts, column))
    if column.kind == "date":
        return list(_describe_dates(table, column, name))
    if column.kind == "number" and table.column(name).dtype == pl.String:
        return list(_describe_numbers(table, column, name, is_target and not column.categories))
    return []


def _describe_numbers(table: Table, column: Column, name: str, is_predicted: bool) -> Iterator[ReadingNote]:
    mark = choose_decimal_mark(table, name, column.number_format)
    number_format = column.number_format._replace(decimal=mark)
    texts = telling_cells(table, name, number_format)
    if not texts:
        return

    def example(candidates: Iterable[str]) -> str:
        return _show_first_readable(candidates, number_format)

    def in_unit(unit: str) -> str:
        return (
            tr("predictions are in {unit}", unit=unit)
            if is_predicted
            else tr("numbers are in {unit}", unit=unit)
        )

    if column.unit:
        converted = filterfalse(re.compile(rf"(^|[\W\d]){re.escape(column.unit)}($|[\W\d])").search, texts)
        shown = example(converted) or example(texts)
        yield ReadingNote(
            tr("units"),
            tr("{unit_note}, so {shown}", unit_note=in_unit(column.unit), shown=shown)
            if shown
            else in_unit(column.unit),
        )
    elif shown := example(_telling_times_first(texts)):
        yield ReadingNote(
            tr("times"),
            tr(
                "{unit_note}, so {shown}", unit_note=in_unit(tr(_TIME_UNITS[column.time_format])), shown=shown
            ),
        )
    elif is_predicted and (shown := example(text for text in texts if "%" in text)):
        yield ReadingNote(tr("per cent signs"), tr("predictions are fractions, since {shown}", shown=shown))
    if shown := example(text for text in texts if text.startswith(BELOW)):
        yield ReadingNote(
            tr("lower limits"),
            tr("a value below a positive limit counts as half of it, so {shown}", shown=shown),
        )
    if shown := example(text for text in texts if text.startswith(ABOVE)):
        yield ReadingNote(
            tr("upper limits"), tr("a value above a limit counts as that limit, so {shown}", shown=shown)
        )
    if shown := example(filter(re.compile(PLUS_MINUS).search, texts)):
        yield ReadingNote(tr("uncertainties"), tr("an uncertainty is left out, so {shown}", shown=shown))
    if mark == "," and (shown := example(filter(re.compile(AMBIGUOUS["."]).match, texts))):
        yield ReadingNote(
            tr("points for thousands"), tr("the decimal mark is the comma, so {shown}", shown=shown)
        )


def _show_first_readable(texts: Iterable[str], number_format: NumberFormat) -> str:
    for text in islice(texts, MAX_TRIED_CELLS):
        value = read_number(text, number_format)
        if value is not None and not np.isnan(value):
            return tr("{text!r} is read as {value:.7g}", text=text, value=value)
    return ""


def _telling_times_first(texts: Iterable[str]) -> list[str]:
    """Returns the times. One in the afternoon, or one of two parts, shows best how they are read."""
    times = filter(_TIME.search, texts)
    return sorted(times, key=lambda text: (not re.search("[pP下晚]", text), text.count(":")))


def _describe_dates(table: Table, column: Column, name: str) -> Iterator[ReadingNote]:
    cells = table.column(name)
    is_placeholder = find_placeholders(table, name)
    if column.empty_days:
        is_placeholder |= np.isin(parse_dates(table, name, column.date_order).days.values, column.empty_days)
    if is_placeholder.any():
        text = cells.cast(pl.String)[int(is_placeholder.argmax())]
        yield ReadingNote(
            tr("placeholders for dates"), tr("{text!r} stands for no date, and is read as empty", text=text)
        )


def _describe_categories(texts: list[str], column: Column) -> Iterator[ReadingNote]:
    merges = {}
    for text in map(clean_cell, texts):
        position = column.finder.find(text) if text else UNSEEN
        if position != UNSEEN and exact_key(text) != exact_key(column.categories[int(position)]):
            merges[text] = tr(
                "{text!r} as {categories!r}", text=text, categories=column.categories[int(position)]
            )
    if merges:
        yield ReadingNote(
            tr("merged spellings"),
            tr("other spellings of a category are read as it: {listed}", listed=_list(merges.values())),
        )

    key_counts = Counter(map(caseless_key, column.categories))
    if similar := [repr(text) for text in column.categories if key_counts[caseless_key(text)] > 1]:
        yield ReadingNote(
            tr("categories that differ in case"),
            tr("letter case tells {listed} apart", listed=_list(similar)),
        )
    if code := next(filter(LEADING_ZERO.fullmatch, column.categories), None):
        yield ReadingNote(
            tr("leading zeros"), tr("codes with leading zeros, such as {code!r}, are categories", code=code)
        )


def _list(items: Iterable[str]) -> str:
    listed = list(items)
    others = len(listed) - MAX_EXAMPLES
    first = ", ".join(listed[:MAX_EXAMPLES])
    return tr("{first} and {others:,} more", first=first, others=others) if others > 0 else first
