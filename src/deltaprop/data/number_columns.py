"""These functions read a column as numbers, and find out how its numbers are written."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
import polars as pl

from deltaprop.arithmetic import ceil_div
from deltaprop.data.cells import (
    CELLS,
    MAX_SHORT_COLUMN,
    ParsedCells,
    evaluate,
    find_pattern,
    is_rare_in_sample,
    map_texts,
    select_cells,
)
from deltaprop.data.decimal_marks import choose_decimal_mark, has_commas
from deltaprop.data.spellings.number_text import (
    ABOVE,
    BELOW,
    CURRENCIES,
    LARGEST,
    THOUSANDS_SEPARATORS,
    WITH_THOUSANDS,
    NumberFormat,
    read_number,
    read_quantity,
)
from deltaprop.data.spellings.time_text import (
    EITHER_FIRST,
    HOURS_FIRST,
    MINUTES_FIRST,
    PART_OF_DAY,
    read_time,
)
from deltaprop.data.spellings.word_text import clean_cell
from deltaprop.data.table import Table, once_per_table
from deltaprop.data.text_numbers import PlainNumbers

MILLISECONDS_PER_HOUR = 3.6e6
LAST_HOUR = 24
MAX_ROWS_FOR_UNIT = 10_000
MAX_SLOW_CELLS = 100  # Up to this many cells, reading each number in Python is quicker than calling Polars.
MIN_SHARE_OF_LETTER = 0.8
MAX_GRADES = 20  # A column of grades, such as 304 and 304L, has at most this many.
# The two readings of 19:30 differ by a factor of 60, and this ratio lies halfway between them.
MAX_RATIO_OF_HOURS = math.sqrt(60)
PLAIN_FORMAT = NumberFormat()

# A number with one of these endings is a name, as in "4th" or "3号", and not a quantity.
_NAME_ENDINGS = re.compile(r"st|nd|rd|th|号.*|.*[号班级类组型室区楼期等档]")
# Beside 1.2k, the number 950 is not 950k.
_MULTIPLIERS = ("k", "K", "M", "B", "w", "千", "万", "亿")
_GRADE = re.compile(r"\d+[A-Z]")
_TWO_PARTS = re.compile(r"(\d+):\d\d([.,]\d+)?")
_THREE_PARTS = re.compile(r"\d+:\d\d:\d\d[.,\d]*")
_CLOCK_TIME = re.compile(rf"^0\d?:\d\d:|{PART_OF_DAY}", re.IGNORECASE)


def parse_numbers(table: Table, name: str, number_format: NumberFormat | None = None) -> ParsedCells:
    """Reads a column as numbers. A duration or a time of day is counted in hours.

    The format's decimal mark counts only if the table's own cells prove none.
    The arrays may be shared with the table, so they must not be changed.
    """
    column = table.column(name)
    dtype = column.dtype
    if isinstance(dtype, pl.String):
        return _parse_texts(table, name, number_format)
    if dtype == pl.Duration:
        return check_sizes(column.dt.total_milliseconds().to_numpy() / MILLISECONDS_PER_HOUR)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return check_sizes(column.cast(pl.Float64, strict=False).to_numpy())
    # Types such as times of day are read as they print.
    return _parse_texts(replace(table, cells=column.cast(pl.String).to_frame()), name, number_format)


@once_per_table
def _parse_texts(table: Table, name: str, number_format: NumberFormat | None) -> ParsedCells:
    mark = choose_decimal_mark(table, name, number_format)
    number_format = (number_format or PLAIN_FORMAT)._replace(decimal=mark)
    quick_values, is_left_over = _read_quickly(table, name, number_format)
    values, errors = check_sizes(quick_values)
    if is_left_over.any():
        cells = select_cells(table, name, is_left_over)
        values = values.copy()
        values[is_left_over], errors[is_left_over] = cells.parse(
            partial(read_number, number_format=number_format)
        )
    return ParsedCells(values, errors)


def read_plain_columns(table: Table, names: list[str]) -> np.ndarray | None:
    """Returns these columns as one matrix, if all of the table's text is numbers such as -12.5."""
    found = table.text_numbers
    if table.options.decimal == "," or not found.has_only_plain_points():
        return None
    columns = []
    for name in names:
        if found.has_column(name):
            columns.append(found.plain(name, ".").values)
        elif (column := table.column(name)).dtype.is_numeric():
            columns.append(column.to_numpy())
        else:
            return None
    return np.array(columns, float).T


def check_sizes(values: np.ndarray) -> ParsedCells:
    """Makes a parse error of each number that is too large to compute with, such as infinity."""
    too_large = (values > LARGEST) | (values < -LARGEST)
    return ParsedCells(np.where(too_large, np.nan, values) if too_large.any() else values, too_large)


def telling_cells(table: Table, name: str, number_format: NumberFormat) -> list[str]:
    """Returns the cleaned texts that show how a column is written, such as "<1.0", "2 kg" or "ND".

    Those in the column's usual spelling come only from its first rows.
    """
    is_telling = _plain_numbers(table, name, number_format.decimal or ".").is_left_over
    if not is_telling.any():
        return []
    if np.count_nonzero(is_telling) > MAX_SHORT_COLUMN:
        is_first = np.arange(len(table)) < MAX_SHORT_COLUMN
        is_telling = is_telling & (is_first | _read_quickly(table, name, number_format).is_left_over)
    return list(map(clean_cell, select_cells(table, name, is_telling).texts))


def find_limits(table: Table, name: str, unit: str) -> np.ndarray:
    """Tells for each cell of a column of text whether it starts like <1.0 or >100."""
    number_format = NumberFormat(choose_decimal_mark(table, name), unit)
    is_unusual = _read_quickly(table, name, number_format).is_left_over
    is_limit = np.zeros(len(table), bool)
    if is_unusual.any():
        is_limit[is_unusual] = select_cells(table, name, is_unusual).matches(_starts_with_limit)
    return is_limit


def are_plain_numbers(table: Table, name: str) -> bool:
    """Tells whether each cell of a column of text is empty, or a number such as -12.5."""
    return not _plain_numbers(table, name, choose_decimal_mark(table, name)).is_left_over.any()


def has_leading_zeros(table: Table, name: str) -> bool:
    """Tells whether some cell of a column of text starts like 007, perhaps after spaces."""
    pattern = r"^\s*0\d"
    if len(table) <= MAX_SHORT_COLUMN or not are_plain_numbers(table, name):
        return bool(find_pattern(table, name, pattern).any())
    # A plain number has no spaces before it, and testing its first character is much faster than a search.
    suspects = CELLS.filter(CELLS.str.starts_with("0"))
    return evaluate(table.column(name), suspects.str.contains(pattern).any()).item()


def holds_few_numbers(table: Table, name: str) -> bool:
    """Tells whether a sample shows that most cells of a long column of text are no numbers in any unit.

    That spares trying to read each of its names or dates as a number.
    """
    if len(table) <= MAX_SHORT_COLUMN or table.column(name).dtype != pl.String:
        return False
    mark = choose_decimal_mark(table, name)
    if np.count_nonzero(_plain_numbers(table, name, mark).is_left_over) <= MAX_SHORT_COLUMN:
        return False
    return is_rare_in_sample(table, name, lambda cell: _could_be_number(cell, mark))


def infer_number_format(table: Table, name: str) -> NumberFormat:
    """Finds a column's decimal mark, its unit, and the meaning of its times."""
    if table.column(name).dtype != pl.String:
        return PLAIN_FORMAT
    mark = choose_decimal_mark(table, name)
    # A column without commas hasn't shown what 4,500 means, so that is left to each later file.
    settles_both_marks = mark == "," or table.options.decimal or has_commas(table, name)
    number_format = NumberFormat(mark if settles_both_marks else None)
    plain = _plain_numbers(table, name, mark)
    if not plain.is_left_over.any():
        return number_format
    # An even sample of the rows shows the unit. But one time of three parts changes what the others mean.
    in_sample = np.arange(len(table)) % ceil_div(len(table), MAX_ROWS_FOR_UNIT) == 0
    is_unusual = _read_quickly(table, name, NumberFormat(mark)).is_left_over
    if not is_unusual.any():
        return number_format
    counts = select_cells(table, name, is_unusual & in_sample).counts()
    with_thousands = np.count_nonzero(plain.is_left_over & ~is_unusual & in_sample)
    bare_numbers = plain.values[in_sample & ~np.isnan(plain.values)]
    unit = _shared_unit(counts, len(bare_numbers) + int(with_thousands), mark)
    if unit and _are_grades(select_cells(table, name, plain.is_left_over & in_sample).texts, bare_numbers):
        unit = ""
    texts = select_cells(table, name, is_unusual).texts
    return number_format._replace(unit=unit, time_format=_time_format(texts))


def _could_be_number(cell: str, mark: str) -> bool:
    """Tells whether a cell is empty, or a number in some unit."""
    return read_number(cell, NumberFormat(mark)) is not None or bool(read_quantity(clean_cell(cell), mark))


def _starts_with_limit(cell: str) -> bool:
    return unicodedata.normalize("NFKC", cell).lstrip().startswith(BELOW + ABOVE)


def _plain_numbers(table: Table, name: str, mark: str) -> PlainNumbers:
    plain = table.text_numbers.plain(name, mark)
    if mark == "." or name not in table.typed_columns:
        return plain
    # Numbers that were stored as numbers became text with a point, whatever the other cells have.
    typed = table.text_numbers.plain(name, ".")
    values = np.where(plain.is_left_over, typed.values, plain.values)
    return PlainNumbers(values, plain.is_left_over & typed.is_left_over)


def _read_quickly(table: Table, name: str, number_format: NumberFormat) -> PlainNumbers:
    """Reads what Polars can. In a long column, that includes thousands separators and the column's unit."""
    mark = number_format.decimal or "."
    plain = _plain_numbers(table, name, mark)
    if np.count_nonzero(plain.is_left_over) <= MAX_SLOW_CELLS:
        return plain
    return _read_usual_spellings(table, name, mark, number_format.unit)


@once_per_table
def _read_usual_spellings(table: Table, name: str, mark: str, unit: str) -> PlainNumbers:
    plain = _plain_numbers(table, name, mark)
    number = rf"{WITH_THOUSANDS[mark]}|[+-]?\d+(?:{re.escape(mark)}\d+)?"
    suffix = pl.escape_regex(unit)
    currency = suffix if unit in CURRENCIES else ""
    is_usual = plain.is_left_over & find_pattern(
        table, name, rf"^(?:{currency})?(?:{number}) ?(?:{suffix})?$"
    )
    if not is_usual.any():
        return plain
    values = map_texts(table, name, _cast_usual_spellings, mark, unit)
    is_read = is_usual & ~np.isnan(values)
    return PlainNumbers(np.where(is_read, values, plain.values), plain.is_left_over & ~is_read)


def _cast_usual_spellings(texts: pl.Series, mark: str, unit: str) -> np.ndarray:
    digits = CELLS.str.strip_prefix(unit).str.strip_suffix(unit)
    digits = digits.str.replace_many([THOUSANDS_SEPARATORS[mark], " ", mark], ["", "", "."])
    return evaluate(texts, digits.cast(pl.Float64, strict=False)).to_numpy()


def _are_grades(cells: Iterable[str], bare_numbers: np.ndarray) -> bool:
    """Tells whether a letter is part of a name, as among 304, 304L and 316, and so is no unit."""
    texts = set(filter(None, map(clean_cell, cells)))
    # One missing unit may be a slip, and zero needs no unit.
    often_lacks_letter = np.count_nonzero(bare_numbers) > 1 and (bare_numbers == bare_numbers.round()).all()
    are_few = len(texts) + len(np.unique(bare_numbers)) <= MAX_GRADES
    return bool(often_lacks_letter) and are_few and any(map(_GRADE.fullmatch, texts))


def _shared_unit(counts: dict[str, int], plain_count: int, mark: str) -> str:
    """Returns the commonest unit if most of the numbers have one, and else ""."""
    units: Counter[str] = Counter()
    for cell, count in counts.items():
        text = clean_cell(cell)
        quantity = read_quantity(text, mark)
        if quantity is not None and read_time(text) is None and not _NAME_ENDINGS.fullmatch(quantity.unit):
            units[quantity.unit] += count
    bare_count = units.pop("", 0) + plain_count
    if not units:
        return ""
    unit = max(units, key=units.__getitem__)
    # Among 12A and 12B, the letter is part of a name.
    letter_count = sum(count for other, count in units.items() if re.fullmatch("[A-Z]", other))
    is_one_of_many_letters = len(unit) == 1 and units[unit] < MIN_SHARE_OF_LETTER * letter_count
    if unit == "%" or is_one_of_many_letters or (unit in _MULTIPLIERS and bare_count):
        return ""
    # Without a unit, a column takes any currency, so dollars and euros would be mixed.
    mixes_currencies = len(units.keys() & CURRENCIES) > 1
    return unit if mixes_currencies or units.total() > bare_count else ""


def _time_format(texts: list[str]) -> str:
    """Two parts are hours and minutes, unless some can't be a time of day, or they are times of a race."""
    times = [clean_cell(text) for text in texts if ":" in text or "\N{FULLWIDTH COLON}" in text]
    pairs = filter(None, map(_TWO_PARTS.fullmatch, times))
    if not any(int(pair[1]) > LAST_HOUR or pair[2] for pair in pairs):
        return MINUTES_FIRST if _are_race_times(times) else HOURS_FIRST
    return MINUTES_FIRST if any(map(_THREE_PARTS.fullmatch, times)) else EITHER_FIRST


def _are_race_times(times: list[str]) -> bool:
    """Tells whether minutes and seconds bring the times of two parts nearer to those of three."""
    # Someone who leaves out the hour of 19:30 doesn't write 0:19:30 or 01:00:30, but a clock does.
    if not any(map(_THREE_PARTS.fullmatch, times)) or any(map(_CLOCK_TIME.search, times)):
        return False
    pairs, triples = (
        [hours for hours in map(read_time, filter(pattern.fullmatch, times)) if hours is not None]
        for pattern in (_TWO_PARTS, _THREE_PARTS)
    )
    return bool(pairs and triples) and median(pairs) > MAX_RATIO_OF_HOURS * median(triples)
