"""This module writes readings as a table, with a row for each picture."""

from pathlib import Path

import polars as pl

from deltaprop.data.writing import write_table
from deltaprop.handwriting.reading import Reading

COLUMNS = {
    "file": pl.String,
    "text": pl.String,
    "confidence": pl.Float64,
    "doubtful": pl.String,
    "note": pl.String,
}


def write_readings(readings: list[Reading], path: Path) -> Path:
    """Writes the readings to a CSV file or a workbook, and returns its path."""
    table = pl.DataFrame([_to_row(reading) for reading in readings], COLUMNS)
    return write_table(path, [table], as_text=True)


def _to_row(reading: Reading) -> dict[str, str | float | None]:
    has_doubts = any(character.doubtful for character in reading.characters)
    return {
        "file": reading.file,
        "text": reading.text,
        "confidence": None if reading.confidence is None else round(reading.confidence, 4),
        "doubtful": str(reading) if has_doubts else None,
        "note": reading.error or reading.hint,
    }
