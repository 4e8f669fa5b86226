"""This module saves readings: as a table with a row for each picture, or as the tables that were read."""

from pathlib import Path

import polars as pl

from deltaprop.data.writing import sheet_names, write_rows, write_table
from deltaprop.handwriting.reading import Reading
from deltaprop.runtime import files

COLUMNS = {
    "file": pl.String,
    "page": pl.Int64,
    "text": pl.String,
    "confidence": pl.Float64,
    "doubtful": pl.String,
    "note": pl.String,
}


def write_readings(readings: list[Reading], path: Path) -> Path:
    """Writes the readings to a CSV file or a workbook, and returns its path."""
    table = pl.DataFrame([_to_row(reading) for reading in readings], COLUMNS)
    if all(reading.page is None for reading in readings):
        table = table.drop("page")
    return write_table(path, [table], as_text=True)


def write_tables(readings: list[Reading], path: Path) -> Path:
    """Writes the tables that were read: each on its own sheet, or in CSV with an empty row between."""
    if path.suffix.lower() != ".xlsx":
        rows = [row for reading in readings for table in reading.tables for row in [[], *table]]
        return write_rows(path, rows[1:])
    from deltaprop.data.formats.xlsx_writing import marked_workbook_bytes  # XlsxWriter is slow to import.

    titles: list[str] = []
    tables = []
    for reading in readings:
        for table in reading.cells or []:
            page = "" if reading.page is None else f", page {reading.page}"
            file = f", {Path(reading.file).stem}" if reading.file and len(readings) > 1 else ""
            titles.append(f"table {len(titles) + 1}{page}{file}")
            tables.append([[(cell.text, cell.doubtful) for cell in row] for row in table])
    return files.write(path, marked_workbook_bytes(dict(zip(sheet_names(titles), tables, strict=True))))


def _to_row(reading: Reading) -> dict[str, str | float | None]:
    has_doubts = any(character.doubtful for character in reading.characters)
    return {
        "file": reading.file,
        "page": reading.page,
        "text": reading.text,
        "confidence": None if reading.confidence is None else round(reading.confidence, 4),
        "doubtful": str(reading) if has_doubts else None,
        "note": reading.error or " ".join(filter(None, [reading.hint, reading.warning])) or None,
    }
