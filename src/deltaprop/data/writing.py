"""These functions write tables that a spreadsheet opens correctly, and in which no cell is a formula."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from deltaprop.data.formats.parquet import write_parquet
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.runtime import files, output_kinds

# A CSV file under one of these names would mislead whoever opens it.
REFUSED_SUFFIXES = (".xls", ".ods", ".mat", ".npz", ".npy", ".gz", ".zip", ".json")
MAX_EXCEL_ROWS = 2**20
MAX_EXCEL_COLUMNS = 2**14
MAX_SHEET_NAME = 31

# Excel counts a character beyond U+FFFF twice, so such a name could be too long for it.
_NOT_IN_SHEET_NAMES = re.compile(r"[\[\]:*?/\\'\x00-\x1f\ufffe-\U0010ffff]")
_FORMULA_START = r"^\s*[=+\-@]"
_SIGNED_NUMBER = r"^[+-]?[\d.,]*(\d[eE][+-]?\d+)?%?$"  # -1.5 starts like a formula, but is harmless.


def check_table_output(
    path: Path, inputs: Iterable[Path], kind: output_kinds.OutputKind = output_kinds.PREDICTIONS
) -> None:
    """Refuses a file that must not be replaced, and the name of a format that can't be written."""
    files.check_output(path, kind, inputs)
    if path.suffix.lower() in REFUSED_SUFFIXES:
        raise SettingError(
            tr("{path} is of no kind that is written: end its name with .csv, .xlsx or .parquet.", path=path)
        )


def is_workbook(path: Path) -> bool:
    """Tells whether `write_table` makes a workbook under this name."""
    return path.suffix.lower() == ".xlsx"


def write_table(path: Path, frames: Iterable[pl.DataFrame], as_text: bool = False) -> Path:
    """Writes the chunks of one table: as xlsx, Parquet or TSV if the name says so, and otherwise as CSV.

    With `as_text`, cells such as 007 and 1.50 are marked as text, so that a spreadsheet doesn't change them.
    """
    if is_workbook(path):
        return write_workbook(path, {"predictions": _join_for_sheet(frames)}, as_text)
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return files.write(path, lambda file: write_parquet(file, frames))
    separator = "\t" if suffix == ".tsv" else ","
    return files.write(path, lambda file: file.writelines(csv_bytes(frames, separator, as_text)))


def write_workbook(path: Path, frames: dict[str, pl.DataFrame], as_text: bool) -> Path:
    """Writes each table on the sheet of its name."""
    from deltaprop.data.formats.xlsx_writing import workbook_bytes  # XlsxWriter is slow to import.

    return files.write(path, workbook_bytes(frames, as_text))


def write_rows(path: Path, rows: list[list[str]]) -> Path:
    """Writes rows of texts with no header, as TSV if the name says so, and otherwise as CSV."""
    width = max(map(len, rows))
    cells = [[text or None for text in row] + [None] * (width - len(row)) for row in rows]
    frame = pl.DataFrame(cells, [(str(number), pl.String) for number in range(width)], orient="row")
    text = _to_csv(frame, "\t" if path.suffix.lower() == ".tsv" else ",", quoted=False)
    return files.write(path, _encode_start(text))


def sheet_names(wanted: Iterable[str]) -> list[str]:
    """Returns names that Excel accepts: short, without certain characters, and distinct in any case."""
    names: dict[str, str] = {}
    for text in wanted:
        stem = " ".join(_NOT_IN_SHEET_NAMES.sub(" ", text).split())
        name = stem[:MAX_SHEET_NAME].strip()
        number = 1
        while not name or name.lower() in names:
            number += 1
            ending = f" ({number})"
            name = stem[: MAX_SHEET_NAME - len(ending)] + ending
        names[name.lower()] = name
    return list(names.values())


def csv_parts(frames: Iterable[pl.DataFrame], separator: str = ",", quoted: bool = False) -> Iterator[str]:
    """Yields the CSV text of each chunk. The first one starts with the header."""
    for index, frame in enumerate(frames):
        # The header is written as a row of cells, because a name can look like a formula too.
        header = _to_csv(pl.DataFrame([frame.columns], orient="row"), separator, quoted) if index == 0 else ""
        yield header + _to_csv(frame, separator, quoted)


def _to_csv(frame: pl.DataFrame, separator: str, quoted: bool) -> str:
    return pl.DataFrame([_escape_formulas(column) for column in frame]).write_csv(
        include_header=False,
        separator=separator,
        datetime_format="%Y-%m-%d %H:%M:%S%.f",
        quote_style="non_numeric" if quoted else "necessary",
    )


def csv_bytes(frames: Iterable[pl.DataFrame], separator: str = ",", quoted: bool = False) -> Iterator[bytes]:
    """Yields the CSV text of each chunk in UTF-8."""
    for index, text in enumerate(csv_parts(frames, separator, quoted)):
        yield _encode_start(text) if index == 0 else text.encode()


def _encode_start(text: str) -> bytes:
    """Excel recognizes UTF-8 only by a byte order mark at the start of the file."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _escape_formulas(cells: pl.Series) -> pl.Series:
    """Puts an apostrophe before each text that a spreadsheet would run as a formula."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return cells
    texts = cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    is_formula = texts.str.contains(_FORMULA_START) & ~texts.str.contains(_SIGNED_NUMBER)
    return texts.zip_with(~is_formula, "'" + texts)


def _join_for_sheet(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Joins the chunks, but stops as soon as they are too large for one sheet."""
    chunks = []
    rows = 0
    for frame in frames:
        rows += len(frame)
        if rows >= MAX_EXCEL_ROWS or frame.width > MAX_EXCEL_COLUMNS:
            raise SettingError(
                tr(
                    "A sheet holds under {max_excel_rows:,} rows and {max_excel_columns:,} columns: "
                    "write CSV instead.",
                    max_excel_rows=MAX_EXCEL_ROWS,
                    max_excel_columns=MAX_EXCEL_COLUMNS,
                )
            )
        chunks.append(frame)
    return pl.concat(chunks, how="vertical_relaxed")
