"""CSV and its kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from deltaprop.data.opening import MAX_BYTES, encoding_of, unpacked
from deltaprop.data.tables.grid import SAMPLE_ROWS, Row, to_table
from deltaprop.data.tables.table import Reading, Table
from deltaprop.errors import DataError, SettingError

SEPARATORS = (
    "\t",
    ";",
    "|",
    ",",
    "\N{FULLWIDTH COMMA}",
    " ",
)  # the comma may be a decimal one, so it comes late
SAMPLE_CHARACTERS = 2**20


def _decoded(path: Path, encoding: str | None) -> str:
    with unpacked(path) as stream:
        content = (
            stream.read(MAX_BYTES // 4 + 1) if path.stat().st_size > MAX_BYTES // 4096 else stream.read()
        )
    if len(content) > MAX_BYTES // 4:
        raise DataError(
            f"{path} is over the limit of {MAX_BYTES >> 32} GiB for a text table: save it as Parquet."
        )
    encoding = encoding or encoding_of(content)
    try:
        text = content.decode(encoding).removeprefix("\ufeff").rstrip("\x1a")
    except LookupError:
        raise SettingError(f"Unknown encoding {encoding!r}: give one such as utf-8, gbk or big5.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise DataError(f"{path} is not a table in {encoding} text: give its encoding with --encoding.")
    return text


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\0", skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _separator(sample: str) -> str:
    """The one that gives most rows the same number of cells; none for a single column."""

    def regularity(separator: str) -> float:
        try:
            widths = [len(cells) for _, cells in islice(_rows(sample, separator), SAMPLE_ROWS) if any(cells)]
        except csv.Error:
            return 0
        later = widths[len(widths) // 3 :] or [1]  # past any titles
        width, count = Counter(later).most_common(1)[0]
        # Rows may be ragged, but a real separator is in nearly all of them.
        shares = (sum(each > 1 for each in later) + count) / len(later)
        # Of two that fit the rows, the one that fits the header too.
        return (
            (width > 1)
            * (shares + widths.count(width) / (len(widths) + 1) / 10)
            * (0.7 if separator == " " else 1)
        )

    best = max(SEPARATORS, key=regularity)
    first, *others = sample.split()[:SAMPLE_ROWS] or [""]
    has_lone_cells = any("," not in line for line in (first, *others))
    is_one_column = has_lone_cells and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in others)
    return "" if not regularity(best) or (best == "," and is_one_column) else best


def read_text(path: Path, reading: Reading) -> Table:
    text = _decoded(path, reading.encoding)
    separator = _separator(text[:SAMPLE_CHARACTERS])
    try:
        table = to_table(_rows(text, separator), str(path), reading, separator or ";")
    except csv.Error as error:
        raise DataError(
            f"{path} can't be read as a table ({error}): look for a quote that isn't closed."
        ) from None
    last = table.frame.row(-1)
    if any(cell and cell.count("\n") > 1 for cell in last) and text.count('"') % 2:
        raise DataError(f"A quote in {path} is never closed, and swallows the rows after it: mend that cell.")
    return table
