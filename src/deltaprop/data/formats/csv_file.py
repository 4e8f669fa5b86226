"""This module reads CSV files, and text tables with other separators.

A file is read in blocks of whole lines. Python's `csv` module parses the first rows and any untidy
block, because it is forgiving. Polars parses the other blocks, because it is fast.
"""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import polars as pl

from deltaprop.data.charset import UTF_8, as_utf_8, check_encoding, detect_encoding
from deltaprop.data.formats.cell_kinds import Row
from deltaprop.data.formats.csv_blocks import count_byte, parse_with_polars
from deltaprop.data.formats.grid import SAMPLE_ROWS, Grid, numbered, sample_size, without_empty_rows
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.table_size import check_width
from deltaprop.data.unpacking import BLOCK_BYTES, unpacked
from deltaprop.errors import DataError
from deltaprop.language import tr

# These are the sizes, in bytes of UTF-8, of the first block and of the later blocks.
HEAD = 2**17
BLOCK = 2**23
MAX_LINE_LENGTH = 2**26
# Python parses the first block, which is slow. So it is read in pieces, and may end after these lines.
HEAD_PIECES = 8
HEAD_LINES = 2 * SAMPLE_ROWS

# Of two separators that fit equally well, the earlier wins. A comma may be a decimal mark, so it is late.
SEPARATORS = ("\t", ";", "|", ",", "\N{FULLWIDTH COMMA}", " ")
# Spaces also occur inside cells, so they are weaker evidence than the other separators.
SPACE_WEIGHT = 0.7

_LINE_END = re.compile(rb"[\r\n]")


def read_csv(path: Path, options: ReadOptions) -> Table:
    """Reads a whole text file as a table of text cells."""
    with open_csv(path, options, is_read_whole=True) as file:
        return file.grid.whole(file.read_frames())


def read_csv_chunks(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Reads a text file as a series of small tables, so that it never has to fit in memory."""
    with open_csv(path, options) as file:
        yield from file.read_chunks()


@contextmanager
def open_csv(
    path: Path, options: ReadOptions, max_scanned_bytes: float = math.inf, is_read_whole: bool = False
) -> Iterator["CsvFile"]:
    """Opens a text table. Unless the options name its encoding, that is detected.

    The search for a clue to the encoding stops after `max_scanned_bytes`.
    """
    encoding = check_encoding(options.encoding or UTF_8)
    try:
        with unpacked(path) as stream:
            if not options.encoding:
                encoding = _scan_for_encoding(stream, max_scanned_bytes)
                stream.seek(0)
            yield CsvFile(as_utf_8(stream, encoding), encoding, path, options, is_read_whole)
    except UnicodeError:
        raise DataError(
            tr(
                "{path} is not a table in {encoding} text: give its encoding with --encoding.",
                path=path,
                encoding=encoding,
            )
        ) from None
    except csv.Error as error:
        raise DataError(
            tr(
                "{path} can't be read as a table ({error}): look for a quote that isn't closed.",
                path=path,
                error=error,
            )
        ) from None


class CsvFile:
    """This is an open text table whose separator and header are known. Its rows can be read once."""

    def __init__(
        self, stream: io.BufferedReader, encoding: str, path: Path, options: ReadOptions, is_read_whole: bool
    ) -> None:
        """The stream is in UTF-8, whatever `encoding` the file itself has."""
        self._stream = stream
        self._path = path
        self._options = options
        self._line_count = 0
        self._quote_count = 0
        # Columns of numbers are tried as these types, in this order.
        self._number_types: list[type[pl.DataType]] = [pl.UInt8, pl.Float32, pl.String]
        if options.decimal == ",":
            self._number_types.remove(pl.Float32)  # Polars would take 1.000 for one.

        head = self._read_head(is_read_whole).removeprefix(codecs.BOM_UTF8)
        self._separator = _detect_separator(head.decode())
        rows: list[Row] = []
        for block in chain([head], self._read_blocks(HEAD)):
            rows += without_empty_rows(self._parse_with_python(block))
            check_width(len(rows[-1][1]) if rows else 0, str(path))  # This spares reading more such rows.
            if len(rows) >= sample_size(options):
                break
        # In a single column, a comma must be a decimal mark, just as it is between semicolons.
        self.grid = Grid(rows, str(path), options, self._separator or ";")
        self._first_frames = list(self.grid.frames(self.grid.first_rows + rows[sample_size(options) :]))
        if not options.encoding and encoding != UTF_8:
            self.grid.notes.append(
                tr("The text was read as {encoding}: --encoding chooses another.", encoding=encoding)
            )

    def _read_head(self, is_read_whole: bool) -> bytes:
        """Returns the first block. Unless it becomes a chunk of its own, it need only show the layout."""
        if not is_read_whole:
            return next(self._read_blocks(HEAD), b"")
        head = b""
        for block in self._read_blocks(HEAD // HEAD_PIECES):
            head += block
            if len(head) >= HEAD or head.count(b"\n") >= HEAD_LINES:
                break
        return head

    @cached_property
    def preview(self) -> Table:
        """Returns the first rows. They are also part of the first chunk."""
        return self.grid.table(self._first_frames[0])

    def read_chunks(self, number_columns: Sequence[str] = ()) -> Iterator[Table]:
        """Yields the rows as a series of tables.

        Args:
            number_columns: Columns of the preview that should hold numbers. Where a chunk has only
                plain numbers in them, they come as UInt8 or Float32, which is much faster than text.
        """
        # Only the last frame can have footnotes, so each frame waits until the next one is read.
        frames = self.read_frames(number_columns)
        frame = next(frames)
        earlier_frames = 0
        for next_frame in frames:
            yield self.grid.table(frame)
            earlier_frames += 1
            frame = next_frame
        yield self.grid.last_table(frame, partial(self._read_again, earlier_frames))

    def _read_again(self, count: int) -> Iterator[pl.DataFrame]:
        """Yields the first `count` frames of the file once more."""
        with open_csv(self._path, self._options) as file:
            yield from islice(file.read_frames(), count)

    def read_frames(self, number_columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Yields all the data as frames for the grid. None of them is empty."""
        for frame in chain(self._first_frames, self._parse_later_blocks(number_columns)):
            if len(frame):
                last_frame = frame
                yield frame
        # An open quote makes one cell of all the remaining lines.
        has_many_lines = any(str(cell).count("\n") > 1 for cell in last_frame.row(-1))
        if self._quote_count % 2 == 1 and has_many_lines:
            raise DataError(
                tr(
                    "A quote in {path} is never closed, and swallows the rows after it: mend that cell.",
                    path=self._path,
                )
            )

    def _parse_later_blocks(self, number_columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Parses each block in the fastest way that works for it."""
        keys = [str(self.grid.positions[name]) for name in number_columns]
        schemas = [self.grid.schema() | dict.fromkeys(keys, dtype) for dtype in self._number_types]
        for block in self._read_blocks(BLOCK):
            cells = parse_with_polars(block, self._separator, schemas)
            if cells is None:
                yield from self.grid.frames(self._parse_with_python(block))
            else:
                yield numbered(cells, self._line_count + 1)
                self._line_count += len(cells)

    def _parse_with_python(self, block: bytes) -> Iterator[Row]:
        """Yields the rows that start in a block. The last one may go on past it, inside quotes."""
        text = block.decode()
        lines = io.StringIO(text, newline="")
        later_lines = map(bytes.decode, self._read_blocks(0))  # Blocks of size 0 are single lines.
        lines_before = self._line_count
        for number, cells in _split_rows(chain(lines, later_lines), self._separator):
            self._line_count = lines_before + number
            yield self._line_count, cells
            if lines.tell() == len(text):
                return

    def _read_blocks(self, size: int) -> Iterator[bytes]:
        """Yields the next `size` bytes with the rest of their last line, again and again."""
        while block := self._stream.read(size) + self._read_line():
            if b"\0" in block:
                raise UnicodeError("the file is not text")
            self._quote_count += count_byte(block, '"')
            yield block.rstrip(b"\x1a")  # Old programs end a file with this character.

    def _read_line(self) -> bytes:
        """Reads up to the end of a line. Unlike `readline`, it also stops at a lone carriage return."""
        line = bytearray()
        while not line.endswith((b"\r", b"\n")) and (waiting := self._stream.peek()):
            end = _LINE_END.search(waiting)
            line += self._stream.read(end.end() if end else len(waiting))
            if len(line) >= MAX_LINE_LENGTH:
                raise DataError(
                    tr(
                        "{path} has a line of over {max_line_length:,} characters: give a table.",
                        path=self._path,
                        max_line_length=MAX_LINE_LENGTH,
                    )
                )
        if line.endswith(b"\r") and self._stream.peek().startswith(b"\n"):
            line += self._stream.read(1)
        return bytes(line)


def _scan_for_encoding(stream: io.BufferedReader, max_bytes: float) -> str:
    """Detects the encoding from the first block that isn't plain ASCII, which may be far into the file."""
    while block := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
        is_plain_ascii = block.isascii() and b"\0" not in block
        if not is_plain_ascii:
            return detect_encoding(block)
        if stream.tell() > max_bytes:
            break
    return UTF_8


def _split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Splits lines into cells. Without a separator, each row is one cell."""
    if separator == " ":  # A run of spaces and tabs counts as one separator.
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\0", skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _detect_separator(head: str) -> str:
    """Returns the separator that gives the most regular rows, or "" for a file of one column."""
    # All scores may be 0, and then the first candidate wins.
    candidates = [each for each in SEPARATORS if each in head or (each == " " and "\t" in head)]
    best = max(["", *candidates], key=lambda separator: _score_separator(head, separator))
    return "" if best == "," and _is_column_of_decimal_commas(head) else best


def _score_separator(head: str, separator: str) -> float:
    """Returns how regular the first rows are with this separator, or 0 if it doesn't split them."""
    rows = islice(_split_rows(io.StringIO(head, newline=""), separator), SAMPLE_ROWS)
    try:
        widths = [len(cells) for _, cells in rows if any(cells)]
    except csv.Error:
        return 0
    data_widths = widths[len(widths) // 3 :]  # The first third may be titles.
    usual_width = mode(data_widths or [1])
    if usual_width == 1:
        return 0
    # Rows may differ in width, but a real separator splits nearly all of them.
    split_rows = len(data_widths) - data_widths.count(1)
    score = (split_rows + data_widths.count(usual_width)) / len(data_widths)
    # Of two separators that fit the data, this prefers the one that fits the header too.
    score += widths.count(usual_width) / (len(widths) + 1) / 10
    return score * SPACE_WEIGHT if separator == " " else score


def _is_column_of_decimal_commas(head: str) -> bool:
    """Returns whether the lines below the first are single numbers, such as 1,5 and 2."""
    lines = head.split()[:SAMPLE_ROWS]
    # If every line has a comma, they are more likely two columns of whole numbers.
    has_line_without_comma = any("," not in line for line in lines)
    return has_line_without_comma and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:])
