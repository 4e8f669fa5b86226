"""These functions decide whether a table's decimal mark is the point or the comma.

Only numbers such as 4.500 and 4,500 can be read in both ways. Most others, such as 4,5, prove the mark.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from deltaprop.data.cells import DistinctCells, find_pattern, map_texts
from deltaprop.data.spellings.number_text import (
    AMBIGUOUS,
    NumberFormat,
    disputed_pattern,
    leading_mark,
    read_quantity,
    with_decimal_point,
)
from deltaprop.data.spellings.word_text import clean_cell
from deltaprop.data.table import Table, once_per_table
from deltaprop.data.text_numbers import EVIDENCE_ROWS, lead_of_points
from deltaprop.errors import DataError
from deltaprop.language import tr

# Countries that write decimal commas put semicolons between their cells.
MARKS_BY_SEPARATOR = {";": ",", ",": "."}

_DIGITS = re.compile(r"[\d.,]*\d")


def choose_decimal_mark(table: Table, name: str, trained: NumberFormat | None = None) -> str:
    """Returns the mark of a column of text. `trained` is the column's format in the training table.

    The first of these decides: the option, the column's own cells, the cells of the other columns,
    the mark that training saw, and the file's separator. But the other columns never change what a
    cell meant in training: that is an error.
    """
    trained_mark = trained.decimal if trained else None
    if table.options.decimal:
        return table.options.decimal
    found = table.text_numbers
    # In version 1, a column without commas always had decimal points.
    if trained and trained.old_rules and not has_commas(table, name):
        return "."
    if trained_mark != "," and found.has_only_plain_points():
        return "."  # This is the usual case, and it spares the search for proofs.

    mark = found.proven_marks()[name]
    if mark is None and len(table) > EVIDENCE_ROWS and found.plain(name, ".").is_left_over.any():
        mark = _mark_of_all_rows(table, name)
    if mark is None and trained is not None:
        _check_undisputed(table, name, trained)
    return mark or found.file_mark() or trained_mark or _mark_without_proof(table, name)


@once_per_table
def has_commas(table: Table, name: str) -> bool:
    """Tells whether a column of text has a comma between two digits."""
    is_left_over = table.text_numbers.plain(name, ".").is_left_over
    return bool(is_left_over.any() and find_pattern(table, name, r"\d,\d").any())


def with_one_decimal_mark(tables: Sequence[Table]) -> list[Table]:
    """Prepares tables to be joined. Each file has its own mark, so files that may differ get points."""
    layouts = {(table.separator, table.typed_columns, tuple(table.frame.dtypes)) for table in tables}
    # Each table is copied, so that what is found in it isn't kept in memory.
    marks = {mark for table in tables for mark in replace(table).text_numbers.proven_marks().values() if mark}
    if len(layouts) == 1 and len(marks) <= 1:
        return list(tables)
    return [_with_decimal_points(replace(table)) for table in tables]


@once_per_table
def _mark_of_all_rows(table: Table, name: str) -> str | None:
    return leading_mark(map_texts(table, name, lead_of_points).sum())


def _check_undisputed(table: Table, name: str, trained: NumberFormat) -> None:
    """Refuses a cell such as 4.500 if the training table and the other columns give it two meanings."""
    pattern = disputed_pattern(trained, table.text_numbers.file_mark())
    if pattern is None:
        return
    is_disputed = find_pattern(table, name, pattern)
    if name in table.typed_columns:  # A number that was stored as a number has only one meaning.
        is_disputed = is_disputed & table.text_numbers.plain(name, ".").is_left_over
    if is_disputed.any():
        raise DataError(
            tr(
                "{cell} can be read in two ways, "
                "since other columns have another decimal mark than the training table: "
                "say which mark is the decimal one, with --decimal , or --decimal .",
                cell=table.describe_cell(name, int(is_disputed.argmax())),
            )
        )


def _mark_without_proof(table: Table, name: str) -> str:
    """Chooses by the file's separator. Without any comma, 4.500 is simply four and a half."""
    if not has_commas(table, name):
        return "."
    if table.separator in MARKS_BY_SEPARATOR:
        return MARKS_BY_SEPARATOR[table.separator]
    ambiguous_rows = table.column(name).str.contains(AMBIGUOUS[","]).arg_true()
    if ambiguous_rows.is_empty():
        return "."
    raise DataError(
        tr(
            "{cell} may have a decimal comma or a thousands separator: say which mark is the decimal one, "
            "with --decimal , or --decimal .",
            cell=table.describe_cell(name, ambiguous_rows[0]),
        )
    )


def _with_decimal_points(table: Table) -> Table:
    columns = []
    for column in table.frame:
        if column.dtype == pl.String and choose_decimal_mark(table, column.name) == ",":
            cells = DistinctCells.of(column)
            is_typed = column.name in table.typed_columns
            texts = [_rewrite_cell(text, is_typed) or None for text in cells.texts]
            column = pl.Series(column.name, texts, pl.String).gather(cells.inverse)
        columns.append(column)
    return replace(table, cells=pl.DataFrame(columns), options=replace(table.options, decimal="."))


def _rewrite_cell(cell: str, is_typed: bool) -> str:
    """Gives a number with a decimal comma a decimal point. Its signs and its unit stay."""
    text = clean_cell(cell)
    if read_quantity(text, ",") is None or (is_typed and "," not in text):
        return cell
    return _DIGITS.sub(lambda digits: with_decimal_point(digits[0], ","), text)
