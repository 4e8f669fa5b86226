"""MNIST as CSV: a row for each image, with 784 pixels and perhaps a label and a row number."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from deltaprop.data.opening import MAX_BYTES, truncated, unpacked
from deltaprop.data.samples import MNIST_SHAPE, Samples, whole_if_possible
from deltaprop.errors import DataError, NotFiniteError

PIXELS = math.prod(MNIST_SHAPE)
SEPARATORS = (";", "\t", "|", ",", " ")  # the comma may be a decimal one, so it comes late
LABEL_NAMES = ("label", "labels", "class", "target", "y", "digit", "标签", "类别")
ROW_NAMES = ("", "id", "index", "imageid", "unnamed: 0", "序号", "编号")
BLOCK_LINES = 1024
TITLE_LINES = 100
LONGEST_LINE = 2**20

Line = tuple[int, str]


def read_pixel_csv(path: Path, target: str | int | None = None) -> Samples:
    from charset_normalizer import from_bytes

    with unpacked(path) as stream:
        match = from_bytes(stream.read(2**16), threshold=1).best()
        if match is None:
            raise _not_pixels(path)
        stream.seek(0)
        text = io.TextIOWrapper(stream, match.encoding, errors="replace")
        table = _Table(path, enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1))
    label, pixels = _assign_columns(table, target)
    if label is None:
        labels = None
    elif label in table.texts:
        labels = np.array(list(table.texts[label]))[table.cells[:, label].astype(np.intp)]
    else:
        labels = whole_if_possible(table.cells[:, label])
    images = np.take(table.cells, pixels, axis=1)
    if images.dtype != np.uint8 and images.min() >= 0 and images.max() <= 255 and not (images % 1).any():
        images = images.astype(np.uint8)
    return Samples(images.reshape(-1, *MNIST_SHAPE), labels, str(path))


def _not_pixels(path: Path, detail: str = "") -> DataError:
    return DataError(
        f"{path} is neither an IDX file nor a CSV file of images{detail}: give rows of {PIXELS} pixels, "
        "with or without a label, or pass arrays to deltaprop.train((x, y))."
    )


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


class _Table:
    """The header and cells of a file. Columns of text hold positions in `texts`."""

    def __init__(self, path: Path, lines: Iterator[Line]) -> None:
        self.path, self.header, self.separator = path, list[str](), ""
        self.texts: dict[int, dict[str, int]] = {}
        filled = (
            (number, line) for number, raw in lines if (line := raw.strip("\ufeff\x1a\r\n ")).strip(',;|\t "')
        )
        first = self._skip_title(filled)
        cells = self._split(first[1])
        self._ends_in_separator = not cells[-1] and first[1].endswith(self.separator)
        cells = self._split(self._tidy(first[1]))
        self.width = len(cells)
        if not PIXELS <= self.width <= PIXELS + 2:
            raise _not_pixels(path, f" (line {first[0]} has {self.width} columns)")
        if self._is_header(cells):
            self.header, first = cells, next(filled, (0, ""))
            if not first[1]:
                raise DataError(f"{path} has a header but no rows: give a file with images in it.")
        row = self._split(self._tidy(first[1]))
        words = [column for column, cell in enumerate(row) if cell and not _is_number(cell)]
        self.texts = {column: {} for column in words if self._may_be_text(column)}
        self.cells = self._parse(chain([first], filled))

    def _skip_title(self, lines: Iterator[Line]) -> Line:
        for number, line in islice(lines, TITLE_LINES):
            self.separator = next((each for each in SEPARATORS if line.count(each) >= PIXELS // 2), "")
            if self.separator and sum(map(bool, self._split(line))) >= PIXELS // 2:
                return number, line
            if len(re.findall(r"\d+", line)) >= 28 and not re.search(r"[^\W\d]", line):
                break  # a row of numbers is no title, however short
        raise _not_pixels(self.path)

    def _split(self, line: str) -> list[str]:
        if self.separator == " ":
            return [cell.strip('"') for cell in line.split()]
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        ]

    def _tidy(self, line: str) -> str:
        return line.rstrip(self.separator) if self._ends_in_separator else line

    def _is_header(self, cells: list[str]) -> bool:
        middle = cells[2:-2]
        if sum(map(_is_number, middle)) < len(middle) / 2:
            return True
        # pandas numbers the columns that have no names.
        return all(map(str.isdecimal, middle)) and bool((np.diff([int(cell) for cell in middle]) == 1).all())

    def _may_be_text(self, column: int) -> bool:
        named = bool(self.header) and column < self.width and self.header[column].lower() in LABEL_NAMES
        return self.width > PIXELS and (named or column in (0, self.width - PIXELS - 1, self.width - 1))

    def _parse(self, lines: Iterator[Line]) -> np.ndarray:
        blocks, size = [], 0
        while block := list(islice(lines, BLOCK_LINES)):
            blocks.append(self._parse_block(block))
            size += blocks[-1].nbytes
            if size > MAX_BYTES:
                raise DataError(
                    f"{self.path} is over the limit of {MAX_BYTES >> 30} GiB: split it into smaller files."
                )
        return np.concatenate(blocks)

    def _parse_block(self, block: list[Line]) -> np.ndarray:
        lines = [self._tidy(line if self.separator == "," else line.replace(",", ".")) for _, line in block]
        converters: dict[int | str, Callable[[str], int]] = {
            column: self._numberer(column) for column in self.texts
        }
        delimiter = None if self.separator == " " else self.separator
        for dtype in (np.uint8, np.float32):  # bytes parse three times faster, when they suffice
            try:
                cells = np.loadtxt(lines, dtype, None, delimiter, converters, ndmin=2, quotechar='"')
            except (ValueError, OverflowError):
                continue
            if cells.shape == (len(lines), self.width) and np.isfinite(cells).all():
                return cells
        raise self._fault(block)

    def _numberer(self, column: int) -> Callable[[str], int]:
        def number(cell: str) -> int:
            if not cell.strip():
                raise ValueError
            return self.texts[column].setdefault(cell.strip(), len(self.texts[column]))

        return number

    def _fault(self, block: list[Line]) -> DataError:
        for number, line in block:
            cells = self._split(self._tidy(line))
            if len(cells) < self.width and (number, line) == block[-1]:
                return truncated(self.path, f"line {number} has {len(cells)} of {self.width} columns")
            if len(cells) != self.width:
                return DataError(
                    f"Line {number} of {self.path} has {len(cells)} columns, not {self.width}: "
                    "mend or remove it."
                )
            for column, cell in enumerate(cells):
                place = f"Line {number}, column {column + 1} of {self.path}"
                if not cell:
                    return NotFiniteError(f"{place} is empty: fill it in, or remove the row.")
                if column in self.texts:
                    continue
                if not _is_number(cell):
                    return DataError(f"{place} is {cell[:40]!r}, not a number: mend it, or remove the row.")
                if not abs(float(cell.replace(",", "."))) <= float(np.finfo(np.float32).max):
                    return NotFiniteError(
                        f"{place} is {cell[:40]}, but NaN and infinity can't be learned: mend it."
                    )
        return DataError(
            f"Lines {block[0][0]} to {block[-1][0]} of {self.path} aren't plain numbers: "
            "check their quotes and commas."
        )


def _assign_columns(table: _Table, target: str | int | None) -> tuple[int | None, list[int]]:
    """The label's column, and those of the pixels in order."""
    names = [name.lower() for name in table.header]
    columns = list(range(table.width))
    label = None if target is None or table.width == PIXELS else _find_target(table, target)
    if label is None and table.width > PIXELS:
        label = next((names.index(name) for name in LABEL_NAMES if name in names), None)
    if (
        label != 0
        and table.width > PIXELS
        and (names[0] in ROW_NAMES if names else table.width == PIXELS + 2)
    ):
        columns.remove(0)
    if label is None and len(columns) > PIXELS:
        label = _label_at_either_end(table, columns)
    pixels = [column for column in columns if column != label]
    if len(pixels) != PIXELS or set(pixels) & set(table.texts):
        raise _not_pixels(table.path, " (it has other columns too)")
    numbers = [tuple(map(int, re.findall(r"\d+", names[column]))) for column in pixels] if names else []
    if len(set(numbers)) == PIXELS:  # pixel0 or 1x1: their names say where they go
        pixels = [column for _, column in sorted(zip(numbers, pixels, strict=True))]
    return label, pixels


def _find_target(table: _Table, target: str | int) -> int:
    names = [name.lower() for name in table.header]
    if isinstance(target, str) and target.lower() in names:
        return names.index(target.lower())
    if re.fullmatch(r"-?\d+", str(target)) and -table.width <= int(target) < table.width:
        return int(target) % table.width
    raise DataError(
        f"{table.path} has no column {target!r}: give its name, or a position (0 is the first, -1 the last)."
    )


def _label_at_either_end(table: _Table, columns: list[int]) -> int:
    """A corner pixel mostly equals the one beside it, and a label doesn't."""
    first, last = columns[0], columns[-1]
    for end in (first, last):
        if end in table.texts:
            return end
    cells = table.cells
    first_differs, last_differs = (
        np.mean(cells[:, end] != cells[:, beside]) for end, beside in ((first, first + 1), (last, last - 1))
    )
    if min(first_differs, last_differs) > 0.5:  # noisy pictures, whose pixels take more values than labels do
        return min(first, last, key=lambda end: len(np.unique(cells[:, end])))
    return last if last_differs > max(2 * first_differs, 0.05) else first
