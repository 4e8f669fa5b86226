"""What cells mean: nothing, a number, yes or no, or a category. Each function takes a whole column."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from deltaprop.data.table import Table
from deltaprop.errors import DataError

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
NO_NUMBERS = (
    "none",
    "-",
    "--",
    "\N{EM DASH}",
    "\N{EN DASH}",
    "/",
    ".",
    "无",
    "缺失",
    "missing",
)  # elsewhere, words
YES, NO = ("true", "yes", "y", "是", "有", "真"), ("false", "no", "n", "否", "无", "假")
MIN_CELLS_FOR_REPEATS = 2000
LARGEST = 1e150  # its square is still finite
_DECORATION = r"[\s'$€£¥%]"
# With M as the decimal mark and T as the other: what can't be read the other way round.
_PROOFS = (r"\d*M(\d\d?|\d{4,}|\d+[eE].*)", r"(0|\d{4,})?M\d+", r"[\dT]*\dT\d{3}(M\d+|T\d{3})")
_SURELY = {
    mark: f"^[+-]?({'|'.join(_PROOFS)})$".replace("M", re.escape(mark)).replace("T", re.escape(other))
    for mark, other in ((".", ","), (",", "."))
}
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"


def find_repeats(column: pl.Series) -> tuple[np.ndarray, np.ndarray] | None:
    """For long text that repeats itself: each distinct cell's first row, and which of those each row has."""
    if (
        column.dtype != pl.String
        or len(column) < MIN_CELLS_FOR_REPEATS
        or 3 * column.approx_n_unique() > len(column)
    ):  # type: ignore[operator]
        return None
    firsts = column.arg_unique()
    places = column.replace_strict(column.gather(firsts), pl.int_range(len(firsts), eager=True))
    return firsts.to_numpy(), places.to_numpy()


def clean_text(column: pl.Series, keeps_na: bool = False) -> pl.Series:
    """Trimmed, with full-width letters and digits made plain; null where a cell is blank. Na is sodium."""
    if repeats := find_repeats(column):
        return clean_text(column.gather(repeats[0]), keeps_na).gather(repeats[1])
    if column.dtype.is_float():
        column = column.cast(pl.String).str.strip_suffix(".0")
    plain = column.cast(pl.String).str.normalize("NFKC").str.strip_chars()
    is_blank = plain.str.to_lowercase().is_in(BLANKS) & ~plain.is_in(["Na", "NA"] if keeps_na else ["Na"])
    return plain.set(is_blank.fill_null(False), None)


def category_key(text: str) -> str:
    """Spellings of one category agree in this. Case tells short codes apart, such as a and A."""
    if re.fullmatch(r"[+-]?\d+[.,]0*", text):
        return re.split("[.,]", text)[0]
    return " ".join(text.casefold().split()) if len(text) > 2 or text.casefold() in ("no", "ok") else text


def parse_booleans(column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """1, 0 or NaN for each cell, and which cells hold something else."""
    if repeats := find_repeats(column):
        values, errors = parse_booleans(column.gather(repeats[0]))
        return values[repeats[1]], errors[repeats[1]]
    words = clean_text(column).str.to_lowercase()
    yes, no = (words.is_in(each).fill_null(False).to_numpy() for each in ((*YES, "1"), (*NO, "0")))
    return np.where(yes, 1.0, np.where(no, 0.0, np.nan)), words.is_not_null().to_numpy() & ~yes & ~no


def parse_numbers(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A number or NaN for each cell, and which cells hold something else."""
    column = table.column(name)
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null, pl.String)):
        column = (
            column.dt.total_milliseconds() / 3.6e6 if column.dtype == pl.Duration else column.cast(pl.String)
        )
    plain = column.cast(pl.Float64, strict=False)
    values, errors = plain.to_numpy().copy(), np.zeros(len(column), bool)
    if column.dtype == pl.String and (
        plain.null_count() > column.null_count() or table.options.decimal == ","
    ):
        values, errors = _parse_formatted_numbers(table, name)
    too_large = np.abs(values) > LARGEST
    return np.where(too_large, np.nan, values), errors | too_large


def with_decimal_points(table: Table) -> Table:
    """Settles a file's own decimal mark, before its rows join those of files that may have another."""
    columns = []
    for column in table.frame:
        if column.dtype == pl.String and (
            table.options.decimal == "," or column.str.contains(r"\d,\d").any()
        ):
            values = pl.Series(parse_numbers(table, column.name)[0]).fill_nan(None)
            is_respelt = values.is_not_null() & column.str.contains("[.,]").fill_null(False)
            column = values.cast(pl.String).zip_with(is_respelt, column).alias(column.name)
        columns.append(column)
    return replace(table, frame=pl.DataFrame(columns), options=replace(table.options, decimal="."))


def _parse_formatted_numbers(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """With thousands, decimal commas, currency signs or per cent; a time of day counts in hours."""
    if repeats := find_repeats(table.column(name)):
        found, wrong = _parse_formatted_numbers(table.select(repeats[0]), name)
        return found[repeats[1]], wrong[repeats[1]]
    words = clean_text(table.column(name))
    bare = words.str.replace_all("\N{MINUS SIGN}", "-").str.replace(r"^\((.*\d.*)\)$", "-$1")
    bare = bare.str.replace(r"^(\d*[.,][\d.,]*\d)-$", "-$1")  # as accounting systems write it
    bare = bare.str.replace_all(r"(\d)[\s'](\d{3})", "$1$2").str.replace_all(
        rf"^(-?){_DECORATION}+|{_DECORATION}+$", "$1"
    )
    mark = table.options.decimal or _decimal_mark(table, name, bare)
    other = "," if mark == "." else "."
    grouped = bare.str.contains(_GROUPED.format(other, mark)).fill_null(False)
    bare = bare.str.replace_all(other, "", literal=True).zip_with(grouped, bare)
    values = bare.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    if bare.str.contains(":", literal=True).any():
        parts = (
            bare.str.extract_groups(r"^(\d{1,2}):([0-5]\d)(?::([0-5]\d\.?\d*))?$")
            .struct.unnest()
            .cast(pl.Float64)
        )
        hours, minutes, seconds = parts.get_columns()
        values = values.fill_null(hours + minutes / 60 + seconds.fill_null(0) / 3600)
    errors = values.is_null() & ~words.str.to_lowercase().is_in(NO_NUMBERS).fill_null(True)
    return values.to_numpy() / np.where(
        words.str.ends_with("%").fill_null(False).to_numpy(), 100, 1
    ), errors.to_numpy()


def _decimal_mark(table: Table, name: str, column: pl.Series) -> str:
    """By this column's cells, or else by the other columns', or else by the file's separator."""
    doubtful = column.str.contains(r"^[+-]?[\d.]*\d,\d[\d.,]*([eE][+-]?\d+)?$").fill_null(False)
    if not doubtful.any():
        return "."
    others = [each.head(1000).str.strip_chars() for each in table.frame if each.dtype == pl.String]
    for columns in ([column], others):
        points, commas = (sum(each.str.contains(_SURELY[mark]).sum() for each in columns) for mark in ".,")
        if points != commas:
            return "." if points > commas else ","
    if table.separator in (",", ";"):
        return "," if table.separator == ";" else "."
    raise DataError(
        f"{table.place(name, doubtful.arg_true()[0])} may have a decimal comma or a thousands separator: "
        "say which mark is the decimal one, with --decimal , or --decimal ."
    )
