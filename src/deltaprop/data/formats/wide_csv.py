"""The cells of a CSV file with hundreds of columns of numbers, however it was saved."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from deltaprop.data.unpacking import MAX_BYTES, encoding_of, truncated
from deltaprop.errors import DataError, NotFiniteError

SEPARATORS = (";", "\t", "|", ",", " ")  # the comma may be a decimal one, so it comes late
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?")
LEAST_COLUMNS = 400
BLOCK_LINES = 1024
TITLE_LINES = 100
LONGEST_LINE = 2**17
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")

Line = tuple[int, str]


def number_in(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _filled_lines(stream: io.BufferedReader) -> Iterator[Line]:
    sample = stream.read(2**16)
    encoding = encoding_of(
        sample if b"\0" in sample else sample.rpartition(b"\n")[0] or sample
    )  # whole characters
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="replace")
    for number, raw in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        line = raw.strip("\ufeff\x1a\r\n ")
        if line.strip(',;|\t "'):
            yield number, line


class WideTable:
    """Finds the separator, the width and the header at once; `read` parses the rest."""

    def __init__(self, path: Path, stream: io.BufferedReader) -> None:
        self.path, self.header, self.width = path, list[str](), 0
        self.line_numbers: list[int] = []
        self.short_row = 0  # the first, if any come before the wide ones
        self._separator, self._ends_in_separator, self._lines = "", False, _filled_lines(stream)
        if (first := self._skip_title()) is None:
            return
        self._ends_in_separator = first[1].endswith(self._separator)
        cells = self._split(first[1])
        self.width = len(cells)
        if self._is_header(cells):
            self.header = [cell.strip() for cell in cells]
        else:
            self._lines = chain([first], self._lines)

    def read(self, text_columns: Collection[int]) -> tuple[np.ndarray, dict[int, list[str]]]:
        """The numbers, with zeros in `text_columns`, and the cells of those columns as they stand."""
        if self.short_row:
            raise DataError(
                f"Line {self.short_row} of {self.path} has fewer than {self.width} columns: mend it."
            )
        blocks, size = [], 0
        texts: dict[int, list[str]] = {column: [] for column in text_columns}
        while block := list(islice(self._lines, BLOCK_LINES)):
            blocks.append(self._parse(block, texts))
            self.line_numbers += [number for number, _ in block]
            size += blocks[-1].nbytes
            if size > MAX_BYTES:
                raise DataError(
                    f"{self.path} is over the limit of {MAX_BYTES >> 30} GiB: split it into smaller files."
                )
        if not blocks:
            raise DataError(f"{self.path} has a header but no rows: give a file with samples in it.")
        return np.concatenate(blocks), texts

    def checked_number(self, line: int, column: int, cell: str) -> float:
        value, place = number_in(cell), f"Line {line}, column {column + 1} of {self.path}"
        if cell.strip().lower() in MISSING or (value is not None and not abs(value) < 3e38):
            raise NotFiniteError(
                f"{place} is {cell.strip()[:40] or 'empty'}: fill in a value, or remove the row."
            )
        if value is None:
            raise DataError(f"{place} is {cell[:40]!r}, not a number: mend it, or remove the row.")
        return value

    def _skip_title(self) -> Line | None:
        for number, line in islice(self._lines, TITLE_LINES):
            self._separator = next((each for each in SEPARATORS if line.count(each) >= LEAST_COLUMNS), "")
            if self._separator and sum(map(bool, self._split(line))) >= LEAST_COLUMNS:
                return number, line
            if len(re.findall(r"\d+", line)) >= 20 and not re.search(r"[^\W\d]", line):
                self.short_row = self.short_row or number  # a row of numbers is no title, however short
        return None

    def _tidy(self, line: str) -> str:
        return line.rstrip(self._separator) if self._ends_in_separator else line

    def _split(self, line: str) -> list[str]:
        return next(csv.reader([self._tidy(line)], delimiter=self._separator, skipinitialspace=True))

    def _is_header(self, cells: list[str]) -> bool:
        middle = [number_in(cell) for cell in cells[2:-2]]
        if None in middle:
            return middle.count(None) > len(middle) / 2
        return bool((np.diff(np.array(middle)) == 1).all())  # pandas numbers columns that have no names

    def _parse(self, block: list[Line], texts: dict[int, list[str]]) -> np.ndarray:
        separator, lines = self._separator, [self._tidy(line) for _, line in block]
        if separator == " " or any('"' in line for line in lines):
            separator, lines = "\x1f", ["\x1f".join(self._split(line)) for line in lines]
        if separator != ",":
            lines = [_DECIMAL_COMMA.sub(".", line) if "," in line else line for line in lines]
        converters: dict[int | str, Callable[[str], int]] = {
            column: _keeper(kept) for column, kept in texts.items()
        }
        for dtype in (np.uint8, np.float32):  # bytes parse much faster, when they suffice
            for kept in texts.values():
                del kept[len(self.line_numbers) :]
            try:
                cells = np.loadtxt(lines, dtype, None, separator, converters, ndmin=2)
            except (ValueError, OverflowError):
                continue
            if cells.shape == (len(lines), self.width) and np.isfinite(cells).all():
                return cells
        raise self._fault(block, texts)

    def _fault(self, block: list[Line], text_columns: Collection[int]) -> DataError:
        for number, line in block:
            cells = self._split(line)
            if len(cells) < self.width and number == block[-1][0]:
                return truncated(self.path, f"line {number} has {len(cells)} of {self.width} columns")
            if len(cells) != self.width:
                return DataError(
                    f"Line {number} of {self.path} has {len(cells)} columns, not {self.width}: mend it."
                )
            for column, cell in enumerate(cells):
                if column not in text_columns:
                    self.checked_number(number, column, cell)
        return DataError(
            f"Lines {block[0][0]} to {block[-1][0]} of {self.path} aren't plain numbers: mend them."
        )


def _keeper(kept: list[str]) -> Callable[[str], int]:
    def keep(cell: str) -> int:
        kept.append(cell.strip())
        return 0

    return keep
