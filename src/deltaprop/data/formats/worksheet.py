"""This module turns one sheet into a table, whether it comes from a workbook or from a web page."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from deltaprop.data.formats.grid import Grid, numbered
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table, has_typed_fraction
from deltaprop.errors import DataError
from deltaprop.language import tr

MAX_SHEET_CELLS = 2**25


class MergedCell(NamedTuple):
    """This cell covers several rows or columns, which are counted from 0."""

    rows: range
    columns: range


@dataclass(frozen=True)
class Sheet:
    """This is a sheet whose cells are made into Python's objects only when they are needed.

    Attributes:
        name: What the user calls it.
        height, width: The size of its filled part.
        start: The row and the column at which that part starts, counted from 0.
        merged_cells: The cells that cover several rows or columns.
        read_rows: Returns that many of the first rows of the filled part.
    """

    name: str
    height: int
    width: int
    start: tuple[int, int]
    merged_cells: Sequence[MergedCell]
    read_rows: Callable[[int], list[list[object]]]


def read_sheet(sheet: Sheet, label: str, options: ReadOptions) -> Table:
    """Reads the cells as text, like those of a CSV file, because a sheet's column may mix types."""
    check_sheet_size(sheet.height, sheet.width, label)
    top, _ = sheet.start
    rows = _unmerged_rows(sheet)
    mark = options.decimal or "."
    text_rows = ([_cell_text(cell, mark) for cell in row] for row in rows)
    grid = Grid(enumerate(text_rows, top + 1), label, options, merged=_merged_columns(sheet))

    first_row_number = grid.first_rows[0][0]  # Rows are numbered from 1, as in Excel.
    columns = list(zip(*rows[first_row_number - 1 - top :], strict=True))
    frame = pl.DataFrame({str(index): _column_text(cells, mark) for index, cells in enumerate(columns)})
    table = grid.whole([numbered(frame, first_row_number)])
    typed = (name for name, position in grid.positions.items() if has_typed_fraction(columns[position]))
    return replace(table, typed_columns=frozenset(typed)) if mark == "." else table


def check_sheet_size(height: int, width: int, label: str) -> None:
    if height * width > MAX_SHEET_CELLS:
        raise DataError(
            tr(
                "{label} has cells out to row {height:,} and column {width:,}, "
                "over the limit of {max_sheet_cells:,}: delete the stray ones, or save it as CSV.",
                label=label,
                height=height,
                width=width,
                max_sheet_cells=MAX_SHEET_CELLS,
            )
        )


def _unmerged_rows(sheet: Sheet) -> Sequence[Sequence[object]]:
    """Returns the sheet's rows. A cell that is merged down several rows is copied into each of them."""
    rows = sheet.read_rows(sheet.height)
    top, left = sheet.start
    for cell in sheet.merged_cells:
        start = cell.rows.start - top
        column = cell.columns.start - left
        if start in range(len(rows)) and column in range(sheet.width):
            for row in rows[start : cell.rows.stop - top]:
                row[column] = rows[start][column]
    return rows


def _merged_columns(sheet: Sheet) -> dict[int, set[int]]:
    """Returns, by the number of a row, the columns in which it is merged with the cell on the left."""
    _, left = sheet.start
    merged: dict[int, set[int]] = defaultdict(set)
    for cell in sheet.merged_cells:
        merged[cell.rows.start + 1].update(column - left for column in cell.columns[1 : sheet.width])
    return merged


def _cell_text(cell: object, decimal_mark: str) -> str:
    """Writes a cell as text, without rounding. A duration is written in hours."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(hours=1)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return str(cell)


def _column_text(cells: Sequence[object], decimal_mark: str) -> pl.Series:
    """Writes a column as text. If it holds only numbers, Polars does that much more quickly."""
    if set(map(type, cells)) == {float}:
        texts = pl.Series(cells).cast(pl.String).str.strip_suffix(".0")
        return texts.str.replace(".", decimal_mark, literal=True)
    texts = pl.Series([cell if type(cell) is str else _cell_text(cell, decimal_mark) for cell in cells])
    return texts.replace("", None)
