"""Tables that a spreadsheet opens correctly, and in which no cell becomes a formula."""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from deltaprop.errors import SettingError
from deltaprop.runtime import files

MAX_EXCEL_ROWS, MAX_EXCEL_COLUMNS = 2**20, 2**14
_HARMLESS = r"^[+-]?[\d.,]*(\d[eE][+-]?\d+)?%?$"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?")  # not 007, nor an 18-digit ID
_PLAIN_DATE = re.compile(r"(19|20)\d\d-(0\d|1[0-2])-[0-3]\d([ T][0-2]\d:[0-5]\d:[0-5]\d)?")


def _escape_formulas(cells: pl.Series) -> pl.Series:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return cells
    texts = cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    is_risky = texts.str.contains(r"^\s*[=+\-@]") & ~texts.str.contains(_HARMLESS)
    return ("'" + texts).zip_with(is_risky.fill_null(False), texts).alias(cells.name)


def csv_parts(frames: Iterable[pl.DataFrame], separator: str = ",", quoted: bool = False) -> Iterator[str]:
    options: dict[str, Any] = {"separator": separator, "datetime_format": "%Y-%m-%d %H:%M:%S%.f"}
    options["quote_style"] = "non_numeric" if quoted else "necessary"
    for number, frame in enumerate(frames):
        header = (
            []
            if number
            else [pl.DataFrame([_escape_formulas(pl.Series(frame.columns)).to_list()], orient="row")]
        )
        parts = *header, pl.DataFrame([_escape_formulas(column) for column in frame])
        yield "".join(part.write_csv(include_header=False, **options) for part in parts)


def csv_bytes(frames: Iterable[pl.DataFrame], separator: str = ",", quoted: bool = False) -> Iterator[bytes]:
    for number, text in enumerate(csv_parts(frames, separator, quoted)):
        yield text.encode("utf-8" if number or text.isascii() else "utf-8-sig")  # Excel needs the mark


def check_format(path: Path) -> None:
    if path.suffix.lower() in (".xls", ".ods", ".mat", ".npz", ".npy", ".gz", ".zip", ".json"):
        raise SettingError(
            f"{path} is of no kind that is written: end its name with .csv, .xlsx or .parquet."
        )


def write_table(path: Path, frames: Iterable[pl.DataFrame], as_text: bool = False) -> Path:
    """One table in pieces: as xlsx, Parquet or TSV if the name says so, and otherwise as CSV.

    `as_text` keeps 007 and 1.50 text.
    """
    check_format(path)
    kind = path.suffix.lower()
    if kind == ".xlsx":
        return files.write(path, _xlsx(_one_sheet(frames), as_text))
    if kind == ".parquet":
        return files.write(path, lambda file: _write_parquet(file, frames))
    return files.write(
        path, lambda file: file.writelines(csv_bytes(frames, "\t" if kind == ".tsv" else ",", as_text))
    )


def _write_parquet(file: IO[bytes], frames: Iterable[pl.DataFrame]) -> None:
    """Polars can't add to a file, so the pieces wait on the disk."""
    with TemporaryDirectory(dir=files.scratch_folder(), ignore_cleanup_errors=True) as folder:
        scans = []
        for number, frame in enumerate(frames):
            frame.write_parquet(path := Path(folder, str(number)), compression="uncompressed")
            scans.append(pl.scan_parquet(path, glob=False))
        pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)


def _one_sheet(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    found, rows = [], 0
    for frame in frames:
        if frame.width > MAX_EXCEL_COLUMNS or (rows := rows + len(frame)) >= MAX_EXCEL_ROWS:
            raise SettingError(
                f"A sheet holds under {MAX_EXCEL_ROWS:,} rows and {MAX_EXCEL_COLUMNS:,} columns: write CSV instead."
            )
        found.append(frame)
    return pl.concat(found, how="vertical_relaxed")


def _typed(cell: Any) -> Any:
    if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    if isinstance(cell, str) and _PLAIN_DATE.fullmatch(cell):
        try:
            return (date if len(cell) == 10 else datetime).fromisoformat(cell)
        except ValueError:
            return cell
    is_too_long = isinstance(cell, int) and abs(cell) >= 10**15
    return str(cell) if is_too_long or isinstance(cell, time | timedelta) else cell


def _xlsx(frame: pl.DataFrame, as_text: bool) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}) as book:
        sheet, bold = book.add_worksheet("predictions"), book.add_format({"bold": True})
        looks = {
            kind: book.add_format({"num_format": form})
            for kind, form in ((date, "yyyy-mm-dd"), (datetime, "yyyy-mm-dd hh:mm:ss"))
        }
        sheet.freeze_panes(1, 0)
        for column, (name, cells) in enumerate(frame.to_dict(as_series=False).items()):
            sheet.write_string(0, column, name, bold)
            values = cells if as_text else list(map(_typed, cells))
            sheet.set_column(
                column,
                column,
                19 if datetime in map(type, values[:9]) else min(30, max(12, len(name.encode()))),
            )
            for row, value in enumerate(values, 1):
                if isinstance(value, str):  # `write` would make formulas and links of some
                    sheet.write_string(row, column, value)
                elif value is not None and value == value:
                    sheet.write(row, column, value, looks.get(type(value)))
    return content.getvalue()
