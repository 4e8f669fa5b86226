"""This module respells numbers with decimal commas, so that a workbook can store them as numbers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from deltaprop.data.cells import CELLS, evaluate
from deltaprop.data.columns import Column, infer_column
from deltaprop.data.decimal_marks import choose_decimal_mark
from deltaprop.data.table import Table
from deltaprop.errors import DataError

# A workbook keeps 007,5 and very long numbers as text, so those stay as they were written.
_WITH_COMMA = r"-?(0|[1-9][0-9]{0,14}),[0-9]+([eE][+-]?[0-9]{1,2})?"
_WITH_POINTS_FOR_THOUSANDS = r"-?[1-9][0-9]{0,2}(\.[0-9]{3}){1,4}(,[0-9]+)?"


def with_plain_numbers(table: Table, trained: Mapping[str, Column]) -> Table:
    """Returns the table with 1234.5 in the place of 1.234,5. Only columns of numbers change.

    `trained` says how a model reads some of the columns, by their names in this table.
    """
    columns = [
        _respell(column, column.name in table.typed_columns)
        if _has_decimal_commas(table, column.name, trained.get(column.name))
        else column
        for column in table.frame
    ]
    return replace(table, cells=pl.DataFrame(columns))


def _has_decimal_commas(table: Table, name: str, trained: Column | None) -> bool:
    if table.column(name).dtype != pl.String:
        return False
    with suppress(DataError):  # A column that the model doesn't use may be ambiguous.
        if choose_decimal_mark(table, name, trained.number_format if trained else None) == ",":
            return (trained or infer_column(table, name)).kind == "number"
    return False


def _respell(column: pl.Series, is_typed: bool) -> pl.Series:
    is_number = CELLS.str.contains(f"^({_WITH_COMMA}|{_WITH_POINTS_FOR_THOUSANDS})$")
    if is_typed:  # A cell that was stored as a number already has a decimal point.
        is_number &= CELLS.str.contains(",")
    plain = CELLS.str.replace_many([".", ","], ["", "."])
    return evaluate(column, pl.when(is_number).then(plain).otherwise(CELLS)).alias(column.name)
