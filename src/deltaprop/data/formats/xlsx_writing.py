"""This module writes tables as an xlsx file, in which no cell is a formula.

Such a file is a zip of XML files. XlsxWriter makes the workbook with its headers and styles. It takes several
microseconds for each cell, so Polars spells out the XML of the rows, for many cells at a time.
"""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name, xl_range

from deltaprop.data.spellings.date_text import EXCEL_EPOCH
from deltaprop.runtime.output_kinds import WORKBOOK_AUTHOR

MAX_INTEGER = 999_999_999_999_999  # Excel keeps only 15 digits of a number.
MAX_TEXT_LENGTH = 32_767
FIRST_YEAR = 1900
FIRST_OF_MARCH_1900 = 61  # Excel counts a 29 February before this day, though 1900 had none.
MICROSECONDS_PER_DAY = 86.4e9
SLICE_CELLS = 2**18  # The XML is made for about this many cells at a time.
COMPRESSION_LEVEL = 2  # The usual level, 6, takes several times as long.
# The widths of a sheet's columns are counted in characters.
MIN_WIDTH = 12
MAX_WIDTH = 30
DATETIME_WIDTH = 19
WIDTH_SAMPLE_ROWS = 9  # A column is made wide enough for the texts and times in its first rows.
MARK_COLOUR = "#FFD699"  # This is a light orange.

_DATE_FORMATS: dict[type[pl.DataType], str] = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
# This leaves out 007 and long IDs, which would change if they became numbers.
_DECIMAL = r"-?((0|[1-9][0-9]{0,14})(\.[0-9]+)?|\.[0-9]+)"
_PLAIN_NUMBER = rf"^{_DECIMAL}([eE][+-]?[0-9]{{1,2}})?$"
_WRITTEN_NUMBER = rf"^{_DECIMAL}$"  # By hand, 1E5 is a code.
_PLAIN_DAY = r"^(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}"
_PLAIN_TIME = r"[ T][0-2][0-9]:[0-5][0-9]:[0-5][0-9]"
# XML can't hold most control characters, so Excel writes their codes, as in _x001B_.
_CODED_CHARACTERS = [*range(0x09), *range(0x0B, 0x20), 0xFFFE, 0xFFFF]
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {chr(n): f"_x{n:04X}_" for n in _CODED_CHARACTERS}

# This gives the number of the style for each type of date.
_Styles = dict[type[pl.DataType], str]


def workbook_bytes(frames: dict[str, pl.DataFrame], as_text: bool) -> bytes:
    """Returns a workbook with each table on the sheet of its name.

    Without `as_text`, a text that is plainly a number or a date becomes one.
    """
    sheets = {f"xl/worksheets/sheet{number}.xml": frame for number, frame in enumerate(frames.values(), 1)}
    content = io.BytesIO()
    with (
        ZipFile(_workbook_without_rows(frames, as_text)) as empty,
        ZipFile(content, "w", ZIP_DEFLATED) as filled,
    ):
        for member in empty.infolist():
            xml = empty.read(member)
            if member.filename in sheets:
                xml = b"".join(_fill_sheet(xml.decode(), sheets[member.filename], as_text))
            filled.writestr(member, xml, compresslevel=COMPRESSION_LEVEL)
    return content.getvalue()


def marked_workbook_bytes(sheets: dict[str, list[list[tuple[str, bool]]]]) -> bytes:
    """Returns a workbook of small tables with no header. A cell is its text, and whether it is coloured.

    A text that is plainly a number becomes one. All others stay as they are, dates and times too.
    """
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"author": WORKBOOK_AUTHOR})
        colour = book.add_format({"bg_color": MARK_COLOUR})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, (text, is_marked) in enumerate(cells):
                    style = colour if is_marked else None
                    if not text:
                        sheet.write_blank(row, column, None, style)
                    elif re.match(_WRITTEN_NUMBER, text):
                        sheet.write_number(row, column, float(text), style)
                    else:
                        sheet.write_string(row, column, text, style)
            sheet.autofit()
    return content.getvalue()


def _workbook_without_rows(frames: dict[str, pl.DataFrame], as_text: bool) -> io.BytesIO:
    """Below its header, each sheet has only a sample row, with an empty cell in each style of date."""
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"author": WORKBOOK_AUTHOR})
        bold = book.add_format({"bold": True})
        date_formats = [book.add_format({"num_format": text}) for text in _DATE_FORMATS.values()]
        for name, frame in frames.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for column, width in enumerate(_column_widths(frame, as_text)):
                sheet.set_column(column, column, width)
            for column, heading in enumerate(frame.columns):
                sheet.write_string(0, column, heading, bold)
            for column, date_format in enumerate(date_formats):
                sheet.write_blank(1, column, None, date_format)
    return content


def _column_widths(frame: pl.DataFrame, as_text: bool) -> list[int]:
    # A Chinese letter is wide, and so is its code.
    widths = np.array([[len(heading.encode()) for heading in frame.columns]])
    if not frame.is_empty():
        cell_widths = _map_cells(frame.head(WIDTH_SAMPLE_ROWS), _cell_width, as_text).fill_null(0)
        widths = np.vstack([widths, cell_widths.to_numpy().reshape(-1, frame.width)])
    return widths.max(axis=0).clip(MIN_WIDTH, MAX_WIDTH).tolist()


def _cell_width(cells: pl.Series) -> pl.Expr:
    if cells.dtype == pl.String:
        return pl.lit(cells).str.len_bytes().cast(pl.Int32)
    return pl.when(cells.is_not_null()).then(DATETIME_WIDTH if cells.dtype == pl.Datetime else 0)


def _fill_sheet(xml: str, frame: pl.DataFrame, as_text: bool) -> Iterator[bytes]:
    """Yields the XML of a sheet in pieces, with the table's rows in the place of the sample row."""
    start, sample_row, end = re.split(r'(<row r="2".*</row>)', xml)
    styles = dict(zip(_DATE_FORMATS, re.findall(r' s="(\d+)"', sample_row), strict=True))
    used_range = xl_range(0, 0, len(frame), max(0, frame.width - 1))
    yield re.sub(r'<dimension ref=".*?"', f'<dimension ref="{used_range}"', start).encode()
    step = max(1, SLICE_CELLS // max(1, frame.width))
    for offset in range(0, len(frame), step):
        # Rows are counted from 1, and the first one is the header.
        yield _rows_xml(frame.slice(offset, step), offset + 2, styles, as_text).encode()
    yield end.encode()


def _rows_xml(frame: pl.DataFrame, first_row: int, styles: _Styles, as_text: bool) -> str:
    rows = pl.int_range(first_row, first_row + len(frame), eager=True).cast(pl.String)
    letters = pl.Series(map(xl_col_to_name, range(frame.width)))
    row_of_cell, column_of_cell = np.indices(frame.shape).reshape(2, -1)
    contents = _map_cells(frame, partial(_content_xml, styles=styles), as_text)
    # An empty cell has null for its content, and so is left out.
    cells = pl.format('<c r="{}{}"{}</c>', letters[column_of_cell], rows[row_of_cell], contents)
    cells_by_row = cells.reshape(frame.shape).arr.join("", ignore_nulls=True)
    return pl.select(pl.format('<row r="{}">{}</row>', rows, cells_by_row).str.join("")).item()


def _map_cells(frame: pl.DataFrame, convert: Callable[[pl.Series], pl.Expr], as_text: bool) -> pl.Series:
    """Returns a result for each cell, row after row. `convert` gets cells of one type at a time."""
    # Columns of one type are joined, since each call to Polars is slow beside a short column.
    groups = defaultdict(list)
    for position, dtype in enumerate(frame.dtypes):
        groups[dtype].append(position)
    results = []
    for positions in groups.values():
        joined = pl.concat([frame.to_series(position) for position in positions]).alias("cells")
        parts = _split_by_type(joined, as_text)
        results.append(pl.select(pl.coalesce(map(convert, parts))).to_series())
    column_starts = np.argsort(np.concatenate(list(groups.values()))) * len(frame)
    return pl.concat(results, rechunk=True).gather(np.add.outer(np.arange(len(frame)), column_starts).ravel())


def _split_by_type(cells: pl.Series, as_text: bool) -> list[pl.Series]:
    """Returns a column for each type that Excel gets. Each cell is in one of them, and null in the others."""
    if cells.dtype.is_integer():
        is_too_long = cells.cast(pl.Float64).abs() > MAX_INTEGER
        return [_keep(cells, ~is_too_long), _keep(cells, is_too_long).cast(pl.String)]
    if cells.dtype.is_numeric():
        return [cells.cast(pl.Float64).fill_nan(None)]
    if cells.dtype == pl.Datetime:
        return _split_dates(cells.dt.replace_time_zone(None))
    if cells.dtype == pl.Date:
        return _split_dates(cells)
    if cells.dtype == pl.Boolean:
        return [cells]
    if cells.dtype in (pl.Time, pl.Duration):
        return [pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)]
    texts = cells.cast(pl.String)
    return [texts] if as_text else _split_texts(texts)


def _split_dates(dates: pl.Series) -> list[pl.Series]:
    """Excel has no dates before 1900, so those become text."""
    is_too_early = dates.dt.year() < FIRST_YEAR
    return [_keep(dates, ~is_too_early), _keep(dates, is_too_early).cast(pl.String)]


def _split_texts(texts: pl.Series) -> list[pl.Series]:
    """Takes the plain numbers and dates out of a column of text. A day such as 2024-02-31 stays text."""
    numbers = _keep(texts, texts.str.contains(_PLAIN_NUMBER)).cast(pl.Float64)
    days = _keep(texts, texts.str.contains(f"{_PLAIN_DAY}$")).str.to_date("%Y-%m-%d", strict=False)
    times = _keep(texts, texts.str.contains(f"{_PLAIN_DAY}{_PLAIN_TIME}$"))
    moments = times.str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False)
    others = _keep(texts, numbers.is_null() & days.is_null() & moments.is_null())
    return [numbers, days, moments, others]


def _keep(cells: pl.Series, is_kept: pl.Series) -> pl.Series:
    """Returns the column with null in the place of every other cell."""
    return pl.select(pl.when(is_kept).then(cells)).to_series()


def _content_xml(part: pl.Series, styles: _Styles) -> pl.Expr:
    """Returns the XML of each cell from its address on, without the closing tag."""
    cells = pl.lit(part)
    if part.dtype == pl.String:
        return pl.format(' t="inlineStr"><is><t xml:space="preserve">{}</t></is>', _escape(cells))
    if part.dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v>', cells.cast(pl.Int8))
    if part.dtype.base_type() in styles:
        return pl.format(f' s="{styles[part.dtype.base_type()]}"><v>{{}}</v>', _excel_days(cells))
    # Excel has no infinity, and shows this error for it.
    is_infinite = cells.cast(pl.Float64).is_infinite()
    return (
        pl.when(is_infinite).then(pl.lit(' t="e"><v>#DIV/0!</v>')).otherwise(pl.format("><v>{}</v>", cells))
    )


def _escape(texts: pl.Expr) -> pl.Expr:
    texts = texts.str.head(MAX_TEXT_LENGTH)
    # A text that looks like a code gets the code of an underscore in the place of its own.
    texts = texts.str.replace_all("_(x[0-9a-fA-F]{4}_)", "_x005F_${1}")
    return texts.str.replace_many(_ESCAPES)


def _excel_days(dates: pl.Expr) -> pl.Expr:
    days = dates.dt.epoch("us") / MICROSECONDS_PER_DAY - EXCEL_EPOCH
    return pl.when(days < FIRST_OF_MARCH_1900).then(days - 1).otherwise(days)
