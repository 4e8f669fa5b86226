"""Sheets of xlsx, xls and ods files."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import reduce
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from deltaprop.data.formats.grid import Grid, numbered
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.unpacking import check_zip
from deltaprop.errors import DataError

MAX_SHEET_CELLS = 2**25


def _text(cell: Any, mark: str) -> str:
    """A sheet's columns may mix types, so they are read like a text file's. Nothing is rounded."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(hours=1)
    return repr(cell).removesuffix(".0").replace(".", mark) if isinstance(cell, float) else str(cell)


def _texts(cells: Sequence[Any], mark: str) -> pl.Series:
    if set(map(type, cells)) == {float}:
        return pl.Series(cells).cast(pl.String).str.strip_suffix(".0").str.replace(".", mark, literal=True)
    return pl.Series([cell if type(cell) is str else _text(cell, mark) for cell in cells]).replace("", None)


def _check_size(path: Path) -> None:
    """Calamine makes room for every cell between the furthest two, and ends the process if there is none."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_zip(path, archive)
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            content = archive.read(name)
            column = _furthest(rb"([A-Z]{2,9})\d+", content)
            row = int(_furthest(rb"[A-Z]+(\d{4,10})" if column else rb"[A-Z](\d{7,10})", content) or 1000)
            if (
                max(26, reduce(lambda total, letter: 26 * total + letter - 64, column, 0)) * row
                > MAX_SHEET_CELLS
            ):
                raise DataError(
                    f"{path} has cells out to row {row:,} and column {column.decode() or 'Z'}, over the "
                    f"limit of {MAX_SHEET_CELLS:,}: delete the stray ones, or save it as CSV."
                )


def _furthest(place: bytes, sheet: bytes) -> bytes:
    """Among the cells that hold something; an empty one closes its own tag."""
    found = set(re.findall(b'<c r="' + place + b'"[^>/]*>', sheet))
    return max(found, key=lambda each: (len(each), each), default=b"")


def read_workbook(path: Path, options: ReadOptions) -> Table:
    try:
        _check_size(path)
        with path.open("rb") as file:  # by its contents, as the name may be wrong
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
            for name in _wanted(path, book.sheet_names, options.sheet)
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            f"{path} is not a workbook that can be read ({error}): save it again as xlsx or CSV."
        ) from None
    filled = [name for name, sheet in sheets.items() if sheet.height]
    name = max(filled or sheets, key=lambda name: sheets[name].height > 1 and _has_numbers(sheets[name]))
    sheet, label = (
        sheets[name],
        f"{path} (sheet {name})" if len(filled) > 1 or options.sheet is not None else str(path),
    )
    if sheet.height * sheet.width > MAX_SHEET_CELLS:
        raise DataError(f"{label} is over the limit of {MAX_SHEET_CELLS:,} cells: use a part of it.")
    first, rows, mark = sheet.start[0] + 1 if sheet.start else 1, _unmerged(sheet), options.decimal or "."
    grid = Grid(enumerate(([_text(cell, mark) for cell in row] for row in rows), first), label, options)
    start = grid.first_rows[0][0]
    columns = enumerate(zip(*rows[start - first :], strict=True))
    table = grid.whole(
        [numbered(pl.DataFrame({str(at): _texts(cells, mark) for at, cells in columns}), start)]
    )
    if len(filled) > 1:
        note = f"The workbook has the sheets {', '.join(filled)}: --sheet chooses another."
        return replace(table, notes=(note, *table.notes))
    return table


def _unmerged(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down several rows belongs to each of them."""
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _has_numbers(sheet: Any) -> bool:
    """A sheet of notes often comes before the data."""
    return sum(isinstance(cell, float | int) for row in sheet.to_python(nrows=60) for cell in row) > 5


def _wanted(path: Path, names: list[str], sheet: str | int | None) -> list[str]:
    if sheet is None:
        return names
    found = [
        name for name in names if isinstance(sheet, str) and name.strip().lower() == sheet.strip().lower()
    ]
    if not found and str(sheet).isdecimal():
        found = names[int(sheet) :][:1]
    if not found:
        raise DataError(
            f"{path} has no sheet {sheet!r}: give a position from 0, or one of {', '.join(names)}."
        )
    return found
