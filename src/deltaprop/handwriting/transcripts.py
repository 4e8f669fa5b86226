"""Readings as a table."""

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
    """A row for each picture. `doubtful` repeats a text that has such characters, with those in brackets."""
    rows = [
        (
            each.file,
            each.text,
            each.confidence and round(each.confidence, 4),
            str(each) if str(each) != each.text else None,
            each.error or each.hint,
        )
        for each in readings
    ]
    return write_table(path, [pl.DataFrame(rows, COLUMNS, orient="row")], as_text=True)
