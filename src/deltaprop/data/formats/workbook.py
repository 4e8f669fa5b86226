"""This module chooses one sheet of an xlsx, xls or ods file, or one table of a web page, and reads it."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from deltaprop.data.formats import ods
from deltaprop.data.formats.html_tables import load_html_sheets
from deltaprop.data.formats.worksheet import MergedCell, Sheet, read_sheet
from deltaprop.data.formats.xlsx_size import check_xlsx_size
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.unpacking import check_zip
from deltaprop.errors import DataError
from deltaprop.language import tr

# A sheet holds data, and not notes, if it has at least this many numbers in its first rows.
MIN_NUMBERS = 6
SAMPLE_ROWS = 60

MergedCells = dict[str, list[MergedCell]]


def read_workbook(path: Path, options: ReadOptions) -> Table:
    """Reads the sheet that the options name, or else the first visible one that seems to hold data."""
    sheets, hidden = _load_sheets(path, options)
    filled = [sheet for sheet in sheets if sheet.height]
    if hidden and not filled:
        raise DataError(
            tr(
                "{path} has data only in hidden sheets, if any: --sheet chooses from {hidden}.",
                path=path,
                hidden=", ".join(hidden),
            )
        )
    # Of several equal sheets, `max` returns the first.
    sheet = max(filled or sheets, key=_holds_data)
    notes = []
    if len(filled) > 1:
        notes.append(
            tr("The workbook has the sheets {listed}: --sheet chooses another.", listed=_listed(filled))
        )
    if hidden:
        notes.append(
            tr("Hidden sheets were passed over ({hidden}): --sheet chooses one.", hidden=", ".join(hidden))
        )
    is_one_of_several = notes or options.sheet is not None or options.test_sheet is not None
    table = read_sheet(
        sheet,
        tr("{path} (sheet {sheet_name})", path=path, sheet_name=sheet.name)
        if is_one_of_several
        else str(path),
        options,
    )
    return replace(table, notes=(*notes, *table.notes))


def list_sheets(path: Path) -> list[str]:
    """Returns the names of the visible sheets that aren't empty, and then those of the hidden ones."""
    sheets, hidden = _load_sheets(path, ReadOptions())
    return [sheet.name for sheet in sheets if sheet.height] + hidden


def read_web_page(path: Path, options: ReadOptions) -> Table:
    """Reads the table that the options name, or else the largest one."""
    sheets = {sheet.name: sheet for sheet in load_html_sheets(path, options)}
    names = _choose_names(path, list(sheets), options)
    sheet = max((sheets[name] for name in names), key=lambda sheet: sheet.height * sheet.width)
    if len(sheets) == 1:
        return read_sheet(sheet, str(path), options)
    table = read_sheet(sheet, tr("{path} (table {sheet_name})", path=path, sheet_name=sheet.name), options)
    note = tr("The page has the tables {sheets}: --sheet chooses another.", sheets=", ".join(sheets))
    return replace(table, notes=(note, *table.notes)) if len(names) > 1 else table


def _load_sheets(path: Path, options: ReadOptions) -> tuple[list[Sheet], list[str]]:
    """Loads the chosen sheet, or else all the visible ones. The names of the hidden ones come too."""
    try:
        with path.open("rb") as file:
            ods_merged_cells = _scan_archive(path, file)
            file.seek(0)
            # With an open file, Calamine finds the format from the contents. The name may be wrong.
            book = CalamineWorkbook.from_filelike(file)
        names = _choose_names(path, book.sheet_names, options)
        invisible = {
            sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible
        }
        hidden = [name for name in names if name in invisible and options.sheet is None]
        return [_load_sheet(book, name, ods_merged_cells) for name in names if name not in hidden], hidden
    except DataError:
        raise  # It is a ValueError too, but its message is already the right one.
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        ParseError,
        ValueError,
        EOFError,
        RuntimeError,
    ) as error:
        raise DataError(
            tr(
                "{path} is not a workbook that can be read ({error}): save it again as xlsx or CSV.",
                path=path,
                error=error,
            )
        ) from None


def _scan_archive(path: Path, file: IO[bytes]) -> MergedCells | None:
    """Refuses a workbook that would fill the memory. For an ods file, it returns the merged cells."""
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as archive:
        check_zip(path, archive)
        check_xlsx_size(path, archive)
        return ods.scan_ods(path, archive) if ods.CONTENT_FILE in archive.namelist() else None


def _load_sheet(book: CalamineWorkbook, name: str, ods_merged_cells: MergedCells | None) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=ods_merged_cells is None)

    def read_rows(count: int) -> list[list[object]]:
        rows: Sequence[Sequence[object]] = sheet.to_python(nrows=count)
        return [list(row if ods_merged_cells is None else map(ods.with_duration, row)) for row in rows]

    if ods_merged_cells is not None:
        merged_cells = ods_merged_cells.get(name, [])
    else:
        merged_cells = [
            MergedCell(range(top, bottom + 1), range(left, right + 1))
            for (top, left), (bottom, right) in sheet.merged_cell_ranges
        ]
    return Sheet(name, sheet.height, sheet.width, sheet.start or (0, 0), merged_cells, read_rows)


def _choose_names(path: Path, all_names: list[str], options: ReadOptions) -> list[str]:
    """Returns the chosen sheet, or else all of them. The test sheet is never among them."""
    names = all_names if options.sheet is None else _find_sheets(path, all_names, options.sheet)
    if options.test_sheet is not None:
        test_names = _find_sheets(path, all_names, options.test_sheet)
        names = [name for name in names if name not in test_names]
    if not all_names:
        raise DataError(tr("{path} has no sheets: give a table with rows in it.", path=path))
    if not names:
        raise DataError(
            tr("{path} would be tested on the sheet that it learns from: name two sheets.", path=path)
        )
    return names


def _find_sheets(path: Path, names: list[str], choice: str | int) -> list[str]:
    """Returns the sheets that have this name, or else the sheet at this position."""
    if isinstance(choice, str):
        matching = [name for name in names if name.strip().lower() == choice.strip().lower()]
        if matching:
            return matching
    if str(choice).isdecimal() and int(choice) < len(names):
        return [names[int(choice)]]
    raise DataError(
        tr(
            "{path} has no sheet {choice!r}: give a position from 0, or one of {names}.",
            path=path,
            choice=choice,
            names=", ".join(names),
        )
    )


def _holds_data(sheet: Sheet) -> bool:
    """Tells a sheet of data from a sheet of notes, which often comes before it."""
    cells = chain(*sheet.read_rows(SAMPLE_ROWS))
    return sheet.height > 1 and sum(isinstance(cell, float | int) for cell in cells) >= MIN_NUMBERS


def _listed(sheets: Sequence[Sheet]) -> str:
    return ", ".join(sheet.name for sheet in sheets)
