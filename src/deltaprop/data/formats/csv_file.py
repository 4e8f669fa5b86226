"""CSV and its kin. Python's reader takes the first rows and any untidy block; Polars takes the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from deltaprop.data.formats.grid import SAMPLE_ROWS, Grid, Row, numbered
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.unpacking import encoding_of, unpacked
from deltaprop.errors import DataError, SettingError

# The comma may be a decimal one, so it comes late.
SEPARATORS = ("\t", ";", "|", ",", "\N{FULLWIDTH COMMA}", " ")
HEAD, BLOCK, LONGEST_LINE = 2**17, 2**23, 2**26  # characters


def _encoding(path: Path) -> str:
    """By the first block that isn't plain ASCII."""
    with unpacked(path) as stream:
        while (block := stream.read(2**20) + stream.readline(2**20)).isascii() and b"\0" not in block:
            if not block:
                return "utf_8"
        return encoding_of(block + stream.read(len(block) % 2 * (b"\0" in block)))


def _rows(lines: Iterator[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\0", skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _separator(sample: str) -> str:
    """The one that gives most rows the same number of cells; none for a single column."""

    def regularity(separator: str) -> float:
        try:
            widths = [
                len(cells)
                for _, cells in islice(_rows(io.StringIO(sample, newline=""), separator), SAMPLE_ROWS)
                if any(cells)
            ]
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


def _tidy_cells(block: str, separator: str, width: int) -> pl.DataFrame | None:
    """A row for each line, if both readers are sure to agree on them."""
    if separator not in SEPARATORS[:4] or ("\r" in block and block.count("\r") != block.count("\r\n")):
        return None
    if '"' in block:
        opens = block.count(separator + '"') + block.count('\n"') + block.startswith('"')
        closes = sum(block.count('"' + end) for end in (separator, "\r", "\n")) + block.endswith('"')
        if not 2 * opens == 2 * closes == block.count('"') or '" ' in block:
            return None
    schema = {str(at): pl.String for at in range(width)}
    try:  # the first line is there to set the width
        content = (separator.join("x" * width) + "\n" + block).encode()
        frame = pl.read_csv(content, has_header=False, separator=separator, schema=schema).slice(1)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != block.count("\n") + (not block.endswith("\n")):
        return None
    if " " in block:
        frame = frame.select(pl.all().str.strip_chars_start(" "))
    return frame.select(pl.all().replace("", None)) if " " in block or '"' in block else frame


class _Text:
    def __init__(self, stream: io.TextIOWrapper, path: Path, options: ReadOptions) -> None:
        self._stream, self._path, self._lines, self._quotes, self._is_laid_out = stream, path, 0, 0, False
        head = self._read(HEAD).removeprefix("\ufeff")
        self._separator = _separator(head)
        self._head = self._rows(head)
        self.grid = Grid(self._head, str(path), options, self._separator or ";")
        self._is_laid_out = True

    def _read(self, size: int) -> str:
        """And on to the end of a line."""
        text = self._stream.read(size) + self._stream.readline(LONGEST_LINE)
        if "\0" in text:
            raise UnicodeError
        if len(text) >= size + LONGEST_LINE:
            raise DataError(f"{self._path} has a line of over {LONGEST_LINE:,} characters: give a table.")
        self._quotes += '"' in text and text.count('"')
        return text.rstrip("\x1a")

    def _rows(self, block: str) -> Iterator[Row]:
        """The block's, of which the last may go on past its end."""
        own, before = io.StringIO(block, newline=""), self._lines
        for number, cells in _rows(chain(own, iter(lambda: self._read(0), "")), self._separator):
            self._lines = before + number
            yield self._lines, cells
            if self._is_laid_out and own.tell() == len(block):
                return

    def frames(self) -> Iterator[pl.DataFrame]:
        for frame in self._frames():
            if len(frame):
                yield (last := frame)
        if self._quotes % 2 and any(cell and cell.count("\n") > 1 for cell in last.row(-1)[:-1]):
            raise DataError(
                f"A quote in {self._path} is never closed, and swallows the rows after it: mend that cell."
            )

    def _frames(self) -> Iterator[pl.DataFrame]:
        yield from self.grid.frames(chain(self.grid.first_rows, self._head))
        while block := self._read(BLOCK):
            frame = _tidy_cells(block, self._separator, self.grid.width)
            if frame is None:
                yield from self.grid.frames(self._rows(block))
                continue
            yield numbered(frame, self._lines + 1)
            self._lines += len(frame)


@contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[_Text]:
    encoding = options.encoding or _encoding(path)
    try:
        "".encode(encoding)
    except LookupError:
        raise SettingError(f"Unknown encoding {encoding!r}: give one such as utf-8, gbk or big5.") from None
    try:
        with unpacked(path) as stream:
            yield _Text(io.TextIOWrapper(stream, encoding, newline=""), path, options)
    except UnicodeError:
        raise DataError(
            f"{path} is not a table in {encoding} text: give its encoding with --encoding."
        ) from None
    except csv.Error as error:
        raise DataError(
            f"{path} can't be read as a table ({error}): look for a quote that isn't closed."
        ) from None


def read_csv(path: Path, options: ReadOptions) -> Table:
    with _opened(path, options) as text:
        return text.grid.whole(text.frames())


def read_csv_chunks(path: Path, options: ReadOptions) -> Iterator[Table]:
    with _opened(path, options) as text:
        for frame, following in pairwise(chain(text.frames(), [None])):
            assert frame is not None
            yield text.grid.table(frame, ends_file=following is None)
