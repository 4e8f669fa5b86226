"""This module reads images from a CSV file. Each row has 784 pixels, and perhaps a label and a row number."""

import re
from dataclasses import replace
from pathlib import Path
from statistics import mode

import numpy as np
import polars as pl

from deltaprop.data.formats.csv_file import CsvFile, open_csv
from deltaprop.data.number_columns import parse_numbers
from deltaprop.data.pixel_evidence import PIXELS, are_bytes, form_pictures, look_like_images
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.samples import MNIST_SHAPE, Samples, whole_if_possible
from deltaprop.data.spellings.word_text import BLANKS
from deltaprop.data.table import Table
from deltaprop.data.unpacking import MAX_BYTES
from deltaprop.errors import DataError, NotFiniteError
from deltaprop.language import tr

LABEL_NAMES = ("label", "labels", "class", "target", "y", "digit", "标签", "类别")
ROW_NUMBER_NAMES = ("", "id", "index", "imageid", "unnamed: 0", "序号", "编号")
MAX_OTHER_COLUMNS = 10
# Up to this share of words among numeric labels are mistakes. More words than that are classes.
MAX_MISTAKE_SHARE = 0.02
# A last column holds labels only if it differs from the pixel beside it in this share of the rows.
MIN_LAST_LABEL_SHARE = 0.05
# The first rows of a file of images fit in this size, however their numbers are written.
PREVIEW_BYTES = 2**23
# Pixels are kept as float32, which holds nothing larger.
MAX_VALUE = 3e38

_MISSING_VALUES = (*BLANKS, "none", "inf", "-inf")
# This matches names such as pixel12, px_3_4, 1x13 and r2c5.
_PIXEL_NAME = re.compile(r"(pixel|pix|px|像素)[\W_]*\d+([\W_]\d+)?|\d+x\d+|r\d+c\d+")
# These headings say nothing about their columns.
_NO_NAMES = {"", *map(str, range(PIXELS + MAX_OTHER_COLUMNS))}


def holds_images(path: Path, options: ReadOptions, target: ColumnNames = None) -> bool:
    """Returns whether the first rows of a text file are images rather than a table.

    Images have 784 columns of numbers with names that are alike, or with no names. A table of
    spectra may have those too, so the names or the values must also suggest pixels.
    """
    try:
        with open_csv(path, options, PREVIEW_BYTES) as file:
            try:
                columns = _Columns(file, target)
            except DataError:
                columns = _Columns(file, None)  # If the target is wrong, the reader will say so.
            values = _parse_matrix(file.preview, columns.pixels)
    except DataError:
        return False

    headings = {columns.headings[column] for column in columns.pixels}
    are_named_alike = len(set(map(_name_pattern, headings))) == 1
    are_mostly_numbers = np.isfinite(values).mean() > 0.5
    if not (are_named_alike and are_mostly_numbers):
        return False
    if headings <= _NO_NAMES:
        return look_like_images(values)
    return all(map(_PIXEL_NAME.fullmatch, headings)) or form_pictures(values)


def read_pixel_csv(path: Path, options: ReadOptions, target: ColumnNames = None) -> Samples:
    """Reads any text file with 784 columns of pixels. Without a `target`, the labels are looked for."""
    with open_csv(path, options) as file:
        columns = _Columns(file, target)
        pixels, others = _read_rows(file, columns.pixels)

    label = columns.label
    if columns.ends:
        first, last = columns.ends
        if _is_label_last(_parse_matrix(others, columns.ends), pixels):
            label = last
            pixels = np.hstack([_read_pixels(others, [first]), pixels])
        else:
            label = first
            pixels = np.hstack([pixels, _read_pixels(others, [last])])
    labels = None if label is None else _read_labels(others, label)
    return Samples(pixels.reshape(-1, *MNIST_SHAPE), labels, str(path))


class _Columns:
    """This class finds the roles of a file's columns. The names of pixels differ only in their numbers.

    Attributes:
        headings: What the header says above each column, in lower case, or "" where it says nothing.
        pixels: The columns that surely hold pixels, in the order of the picture.
        label: The column of labels, if the header or the target tells it.
        ends: The first and the last of 785 columns that are all alike. One holds the labels and the
            other a corner pixel, which only the values can tell. For other files, this is empty.
    """

    def __init__(self, file: CsvFile, target: ColumnNames) -> None:
        table = file.preview
        self.headings = {
            column: file.grid.header[position].strip().lower()
            for column, position in file.grid.positions.items()
        }
        others = self._find_other_columns(table)
        # A test file may lack the target of its training file.
        self.label = self._find_label(table, target, others) if len(table.columns) > PIXELS else None
        self.pixels = [column for column in table.columns if column not in (self.label, *others)]
        self._sort_pixels()

        self.ends = []
        if len(self.pixels) == PIXELS + 1 and self.label is None:
            self.ends = [self.pixels.pop(0), self.pixels.pop()]
        elif len(self.pixels) != PIXELS:
            raise DataError(
                tr(
                    "{table_name} is neither an IDX file nor a CSV file of images (it has {count} columns "
                    "of values): give rows of {pixels} pixels, with or without a label.",
                    table_name=table.name,
                    count=len(self.pixels),
                    pixels=PIXELS,
                )
            )

    def _find_other_columns(self, table: Table) -> list[str]:
        """Returns the columns that can't be pixels."""
        if not table.named and len(table.columns) == PIXELS + 2:
            return table.columns[:1]  # pandas writes each row's number first.
        usual = mode(map(_name_pattern, self.headings.values()))
        others = [column for column, heading in self.headings.items() if _name_pattern(heading) != usual]
        if len(others) > MAX_OTHER_COLUMNS:  # The names follow no pattern.
            return [column for column in others if self.headings[column] in ROW_NUMBER_NAMES]
        return others

    def _find_label(self, table: Table, target: ColumnNames, others: list[str]) -> str | None:
        """Returns the target, or else a column with a usual name for labels, or else the only other one."""
        if target is not None:
            targets = table.find(target)
            if len(targets) != 1:
                raise DataError(
                    tr(
                        "{table_name} holds images, which have one label each: give one --target.",
                        table_name=table.name,
                    )
                )
            return targets[0]
        for name in LABEL_NAMES:
            for column, heading in self.headings.items():
                if heading == name:
                    return column
        candidates = [column for column in others if self.headings[column] not in ROW_NUMBER_NAMES]
        return candidates[0] if len(candidates) == 1 else None

    def _sort_pixels(self) -> None:
        """Puts pixels where names such as pixel12 or 1x13 say, even if the columns were sorted as text."""
        places = {
            column: tuple(map(int, re.findall(r"\d+", self.headings[column]))) for column in self.pixels
        }
        are_distinct = len(set(places.values())) == len(places)
        have_same_form = len(set(map(len, places.values()))) == 1
        if are_distinct and have_same_form:
            self.pixels.sort(key=lambda column: places[column])


def _name_pattern(heading: str) -> str:
    """Returns a name with # in place of each number, so that pixel7 and pixel12 are the same."""
    return re.sub(r"\d+(\.\d+)?", "#", heading)


def _read_rows(file: CsvFile, pixel_columns: list[str]) -> tuple[np.ndarray, Table]:
    """Returns the pixels of all rows, and a table of the other columns."""
    blocks = []
    other_frames = []
    row_numbers = []
    for chunk in file.read_chunks(pixel_columns):
        blocks.append(_read_pixels(chunk, pixel_columns))
        other_frames.append(chunk.frame.drop(pixel_columns))
        row_numbers.append(chunk.row_numbers)
        if sum(block.nbytes for block in blocks) > MAX_BYTES:
            raise DataError(
                tr(
                    "{chunk_name} is over the limit of {max_bytes} GiB: split it into smaller files.",
                    chunk_name=chunk.name,
                    max_bytes=MAX_BYTES >> 30,
                )
            )
    others = replace(chunk, cells=pl.concat(other_frames), row_numbers=np.concatenate(row_numbers))
    return np.concatenate(blocks), others


def _parse_matrix(table: Table, columns: list[str]) -> np.ndarray:
    """Returns some columns as a matrix of numbers, with NaN for each cell that isn't a number."""
    frame = table.frame[columns]
    if frame.dtypes[0].is_numeric():
        return frame.to_numpy(order="c")
    # Parsing one long column is much faster than parsing hundreds of short ones.
    cells = pl.concat(frame.get_columns(), rechunk=True).to_frame("pixels")
    values, _ = parse_numbers(
        replace(table, cells=cells, row_numbers=np.tile(table.row_numbers, len(columns))), "pixels"
    )
    return values.reshape(len(columns), -1).T.copy()


def _read_pixels(table: Table, columns: list[str]) -> np.ndarray:
    """Returns some columns as bytes if they all fit, or else as float32. A bad cell is refused."""
    values = _parse_matrix(table, columns)
    if values.dtype == np.uint8:
        return values
    _check_cells(table, columns, is_valid=np.abs(values) < MAX_VALUE)
    return values.astype(np.uint8 if are_bytes(values) else np.float32)


def _read_labels(table: Table, column: str) -> np.ndarray:
    """Returns the labels as numbers, or as text if more than a few are words. A missing label is refused."""
    values, _ = parse_numbers(table, column)
    is_number = np.isfinite(values)
    max_mistakes = max(1, MAX_MISTAKE_SHARE * len(values))
    if is_number.any() and np.count_nonzero(~is_number) <= max_mistakes:
        _check_cells(table, [column], is_valid=is_number)
        return whole_if_possible(values)
    labels = np.array(table.frame[column].fill_null("").str.strip_chars().to_list())
    # Among nothing but words, "NA" or "none" may be the name of a class.
    missing_values = _MISSING_VALUES if is_number.any() else [""]
    _check_cells(table, [column], is_valid=~np.isin(np.strings.lower(labels), missing_values))
    return labels


def _is_label_last(ends: np.ndarray, inner_pixels: np.ndarray) -> bool:
    """Returns whether the last of two columns holds the labels. The other one is a corner pixel."""
    first, last = ends.astype(np.float32).T
    # A label is no fraction. A word is NaN here, so it is no fraction either.
    first_has_fractions, last_has_fractions = np.any(ends % 1 > 0, axis=0)
    if first_has_fractions != last_has_fractions:
        return first_has_fractions
    # A corner pixel usually equals the pixel beside it, and a label doesn't.
    first_differs = np.mean(first != inner_pixels[:, 0])
    last_differs = np.mean(last != inner_pixels[:, -1])
    if min(first_differs, last_differs) > 0.5:
        # These pictures are noisy, so a pixel takes more different values than a label does.
        return len(np.unique(last)) < len(np.unique(first))
    # Labels usually come first, so the last column needs clear evidence.
    return last_differs > max(2 * first_differs, MIN_LAST_LABEL_SHARE)


def _check_cells(table: Table, columns: list[str], is_valid: np.ndarray) -> None:
    """Refuses the first cell that isn't valid. `is_valid` has an item for each cell of these columns."""
    if is_valid.all():
        return
    row, index = divmod(int(is_valid.argmin()), len(columns))
    cell = str(table.frame[row, columns[index]] or "").strip()[:40]
    place = tr(
        "Row {row}, column {columns!r} of {table_name}",
        row=table.row_numbers[row],
        columns=columns[index],
        table_name=table.name,
    )
    if not cell:
        raise NotFiniteError(tr("{place} is empty: fill in a value, or remove the row.", place=place))
    if cell.lower() in _MISSING_VALUES:
        raise NotFiniteError(
            tr("{place} is {cell}: fill in a value, or remove the row.", place=place, cell=cell)
        )
    raise DataError(
        tr("{place} is {cell!r}, not a usable number: mend it, or remove the row.", place=place, cell=cell)
    )
