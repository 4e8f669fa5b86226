"""These functions say what the cells of a column mean: nothing, a number, yes or no, or a category."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.table import Table
from deltaprop.errors import DataError

# These texts, in lower case, mean an empty cell in any column. Those with a # are Excel's error values.
BLANKS = (
    "",
    "nan",
    "na",
    "n/a",
    "n.a.",
    "null",
    "?",
    "<na>",
    "nat",
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#num!",
)
# These mean an empty cell among numbers or dates, but they can be real categories.
NO_NUMBERS = ("none", "-", "--", "\N{EM DASH}", "\N{EN DASH}", "/", ".", "无", "缺失", "missing")
YES = ("true", "yes", "y", "是", "有", "真")
NO = ("false", "no", "n", "否", "无", "假")
BOOLEANS = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)

LARGEST = 1e150  # A larger number is a parse error, because its square might not be finite.
MIN_CELLS_FOR_REPEATS = 2000  # A shorter column is parsed quickly anyway.
MAX_DISTINCT_SHARE = 0.33  # With more distinct cells, parsing each of them only once saves little.
EVIDENCE_ROWS = 1000  # This many rows of the other columns help to choose a decimal mark.
MILLISECONDS_PER_HOUR = 3.6e6

_UNIT = r"[\s'$€£¥%]"
# Each of these is a regular expression and its replacement. They are applied in this order.
_NUMBER_REWRITES = (
    ("\N{MINUS SIGN}", "-"),
    (r"^\((.*\d.*)\)$", "-$1"),  # Accountants write -4 as (4),
    (r"^(\d*[.,][\d.,]*\d)-$", "-$1"),  # and their programs write -0.5 as 0.5-.
    (r"(\d)[\s'](\d{3})", "$1$2"),  # 1 234 and 1'234 become 1234.
    (rf"^(-?){_UNIT}+|{_UNIT}+$", "$1"),  # -$6 becomes -6, and 50% becomes 50.
)
_NUMBER_WITH_COMMA = r"^[+-]?[\d.]*\d,\d[\d.,]*([eE][+-]?\d+)?$"
_TIME_OF_DAY = r"^(\d{1,2}):([0-5]\d)(?::([0-5]\d\.?\d*))?$"

# In the next two patterns, M stands for the decimal mark and T for the thousands separator.
_WITH_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(T\d{3})+(M\d*)?$"
# These numbers make no sense if the two marks are swapped.
_UNAMBIGUOUS = (
    r"^[+-]?("
    r"\d*M(\d\d?|\d{4,}|\d+[eE].*)"  # In 1.25, the digits after the mark are no group of three.
    r"|(0|\d{4,})?M\d+"  # In 0.125, the digits before the mark can't count thousands.
    r"|[\dT]*\dT\d{3}(M\d+|T\d{3})"  # In 1,234.5 and 1,234,567, there are several marks.
    r")$"
)


class ParsedCells(NamedTuple):
    """These arrays have one element for each cell of a column."""

    values: np.ndarray  # A value is NaN if its cell is empty.
    errors: np.ndarray  # This is true if the cell holds something that couldn't be parsed.

    def take(self, rows: np.ndarray) -> "ParsedCells":
        """Returns the results for these rows. A row may come several times."""
        return ParsedCells(self.values[rows], self.errors[rows])


class Repeats(NamedTuple):
    """These let us parse each distinct cell once, and copy the result to the cells that repeat it."""

    first_rows: np.ndarray  # Each distinct cell first appears in one of these rows.
    inverse: np.ndarray  # For each row, this is the position of its cell among the distinct ones.


def find_repeats(column: pl.Series) -> Repeats | None:
    """Returns the repeats in a long column of text, or None if using them wouldn't save time."""
    if column.dtype != pl.String or len(column) < MIN_CELLS_FOR_REPEATS:
        return None
    if column.approx_n_unique() > MAX_DISTINCT_SHARE * len(column):  # type: ignore[operator]
        return None
    first_rows = column.arg_unique()
    inverse = column.replace_strict(column.gather(first_rows), pl.int_range(len(first_rows), eager=True))
    return Repeats(first_rows.to_numpy(), inverse.to_numpy())


def clean_text(column: pl.Series, keep_na: bool = False) -> pl.Series:
    """Returns the cells as trimmed text, with null for the blank ones.

    Full-width letters and digits become ordinary ones. "Na" is never blank, because it is sodium.
    With `keep_na`, "NA" isn't blank either, because it may be North America.
    """
    if repeats := find_repeats(column):
        return clean_text(column.gather(repeats.first_rows), keep_na).gather(repeats.inverse)
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    text = text.str.normalize("NFKC").str.strip_chars()
    real_words = ["Na", "NA"] if keep_na else ["Na"]
    is_blank = text.str.to_lowercase().is_in(BLANKS) & ~text.is_in(real_words)
    return text.set(is_blank, None)


# Two texts are the same category if they have the same key. So 3.0 is 3, and "Fly  Ash" is "fly ash".
# Exported Python files hold a copy of this function's source, so it may use nothing but `re`.
def category_key(text: str) -> str:
    """Spellings of one category agree in this. Case tells short codes apart, such as a and A."""
    if re.fullmatch(r"[+-]?\d+[.,]0*", text):
        return re.split("[.,]", text)[0]
    return " ".join(text.casefold().split()) if len(text) > 2 or text.casefold() in ("no", "ok") else text


def parse_booleans(column: pl.Series) -> ParsedCells:
    """Reads the words for yes as 1, and the words for no as 0."""
    if repeats := find_repeats(column):
        return parse_booleans(column.gather(repeats.first_rows)).take(repeats.inverse)
    text = clean_text(column).str.to_lowercase()
    values = text.replace_strict(BOOLEANS | {"1": 1, "0": 0}, default=None, return_dtype=pl.Float64)
    errors = values.is_null() & text.is_not_null()
    return ParsedCells(values.to_numpy(), errors.to_numpy())


def parse_numbers(table: Table, name: str) -> ParsedCells:
    """Reads a column as numbers. A duration or a time of day is counted in hours."""
    column = table.column(name)
    if column.dtype == pl.Duration:
        column = column.dt.total_milliseconds() / MILLISECONDS_PER_HOUR
    elif not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        column = column.cast(pl.String)

    # A plain cast is much quicker than the full parser, and is enough for most columns.
    numbers = column.cast(pl.Float64, strict=False)
    cast_failed = numbers.null_count() > column.null_count()
    if column.dtype == pl.String and (cast_failed or table.options.decimal == ","):
        values, errors = _parse_formatted_numbers(table, name)
        values, too_large = check_sizes(values)
        return ParsedCells(values, errors | too_large)
    return check_sizes(numbers.to_numpy())


def check_sizes(values: np.ndarray) -> ParsedCells:
    """Makes a parse error of each number that is too large to compute with, such as infinity."""
    too_large = np.abs(values) > LARGEST
    return ParsedCells(np.where(too_large, np.nan, values), too_large)


def with_decimal_points(table: Table) -> Table:
    """Rewrites a table's numbers with decimal points.

    Each file has its own decimal mark, so this must be done before the rows of several files are joined.
    """
    columns = []
    for column in table.frame:
        if column.dtype == pl.String and (
            table.options.decimal == "," or column.str.contains(r"\d,\d").any()
        ):
            numbers = pl.Series(column.name, parse_numbers(table, column.name).values, nan_to_null=True)
            has_mark = numbers.is_not_null() & matches(column, "[.,]")
            column = numbers.cast(pl.String).zip_with(has_mark, column)
        columns.append(column)
    return replace(table, cells=pl.DataFrame(columns), options=replace(table.options, decimal="."))


def matches(text: pl.Series, pattern: str) -> pl.Series:
    """Tells for each cell whether it holds the regular expression. An empty cell doesn't."""
    return text.str.contains(pattern).fill_null(False)


def _parse_formatted_numbers(table: Table, name: str) -> ParsedCells:
    """Reads numbers with thousands separators, decimal commas, currency signs or per cent signs."""
    if repeats := find_repeats(table.column(name)):
        return _parse_formatted_numbers(table.select(repeats.first_rows), name).take(repeats.inverse)
    original = clean_text(table.column(name))
    text = original
    for pattern, replacement in _NUMBER_REWRITES:
        text = text.str.replace_all(pattern, replacement)

    mark = table.options.decimal or _detect_decimal_mark(table, name, text)
    has_thousands = matches(text, _fill_in_marks(_WITH_THOUSANDS, mark))
    text = text.str.replace_all(_fill_in_marks("T", mark), "").zip_with(has_thousands, text)
    numbers = text.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    if text.str.contains(":").any():
        hours, minutes, seconds = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64)
        numbers = numbers.fill_null(hours + minutes / 60 + seconds.fill_null(0) / 3600)

    is_empty = original.str.to_lowercase().is_in(NO_NUMBERS).fill_null(True)
    errors = numbers.is_null() & ~is_empty
    divisors = np.where(matches(original, "%$"), 100, 1)
    return ParsedCells(numbers.to_numpy() / divisors, errors.to_numpy())


def _fill_in_marks(pattern: str, decimal_mark: str) -> str:
    """Puts the decimal mark in the place of M, and the thousands separator in the place of T."""
    separator = "," if decimal_mark == "." else "."
    return pattern.replace("M", re.escape(decimal_mark)).replace("T", re.escape(separator))


def _detect_decimal_mark(table: Table, name: str, text: pl.Series) -> str:
    """Chooses the mark by this column's cells, or else by all columns', or else by the file's separator."""
    has_comma = matches(text, _NUMBER_WITH_COMMA)
    if not has_comma.any():
        return "."
    samples = table.frame.head(EVIDENCE_ROWS).select(pl.col(pl.String).str.strip_chars())
    for evidence in (text, pl.concat([text.clear(), *samples])):
        points = evidence.str.contains(_fill_in_marks(_UNAMBIGUOUS, ".")).sum()
        commas = evidence.str.contains(_fill_in_marks(_UNAMBIGUOUS, ",")).sum()
        if points != commas:
            return "." if points > commas else ","
    # Countries that write decimal commas put semicolons between their cells.
    if table.separator == ";":
        return ","
    if table.separator == ",":
        return "."
    cell = table.describe_cell(name, has_comma.arg_true()[0])
    raise DataError(
        f"{cell} may have a decimal comma or a thousands separator: "
        "say which mark is the decimal one, with --decimal , or --decimal ."
    )
