"""MNIST as CSV: a row for each image, with 784 pixels and perhaps a label and a row number."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.data.formats.wide_csv import MISSING, WideTable, number_in
from deltaprop.data.samples import MNIST_SHAPE, Samples, whole_if_possible
from deltaprop.data.unpacking import unpacked
from deltaprop.errors import DataError

PIXELS = math.prod(MNIST_SHAPE)
LABEL_NAMES = ("label", "labels", "class", "target", "y", "digit", "标签", "类别")
ROW_NAMES = ("", "id", "index", "imageid", "unnamed: 0", "序号", "编号")
MOST_OTHER_COLUMNS = 10
STRAY_SHARE = 0.02  # of the labels: so few words among numbers are mistakes, not classes


def read_pixel_csv(path: Path, target: Any = None) -> Samples:
    if isinstance(target, list | tuple):
        if len(target) != 1:
            raise DataError(f"{path} holds images, which have one label each: give one --target.")
        (target,) = target
    with unpacked(path) as stream:
        table = WideTable(path, stream)
        columns, candidates = _roles(table, target)
        cells, texts = table.read({*candidates, *(set(range(table.width)) - set(columns))})
    label = (
        _label_at_either_end(cells, texts, *candidates)
        if len(candidates) == 2
        else next(iter(candidates), None)
    )
    for column in set(candidates) - {label}:
        values = _numbers(table, column, texts[column])
        cells = cells if _fit_bytes(values) else cells.astype(np.float32)
        cells[:, column] = values
    images = np.take(cells, _in_named_order(table, [column for column in columns if column != label]), axis=1)
    if images.dtype != np.uint8 and _fit_bytes(images):
        images = images.astype(np.uint8)
    labels = None if label is None else _labels(table, label, texts[label])
    return Samples(images.reshape(-1, *MNIST_SHAPE), labels, str(path))


def _roles(table: WideTable, target: str | int | None) -> tuple[list[int], list[int]]:
    """The columns of pixels and label together, and those among them that may be the label."""
    names, columns, label = [name.lower() for name in table.header], list(range(table.width)), None
    if table.width > PIXELS:
        named = (names.index(name) for name in LABEL_NAMES if name in names)
        label = next(named, None) if target is None else _find_target(table, target)
    ignored = {column for column, name in enumerate(names) if name in ROW_NAMES}
    if not names and table.width == PIXELS + 2:
        ignored = {0}
    # Pixels' names differ only in their numbers, so a header tells them from the other columns.
    patterns = [re.sub(r"\d+", "0", name) for name in names]
    others = {column for column, pattern in enumerate(patterns) if pattern != patterns[len(patterns) // 2]}
    if len(others) > MOST_OTHER_COLUMNS:
        others = set()
    elif label is None and len(others - ignored) == 1:
        (label,) = others - ignored
    columns = [column for column in columns if column == label or column not in ignored | others]
    if len(columns) not in (PIXELS + 1, PIXELS + (label is not None)):
        found = f" (it has {len(columns) - (label is not None)} columns of values)" if columns else ""
        raise DataError(
            f"{table.path} is neither an IDX file nor a CSV file of images{found}: give rows of "
            f"{PIXELS} pixels, with or without a label."
        )
    if label is not None:
        return columns, [label]
    return columns, [columns[0], columns[-1]] if len(columns) > PIXELS else []


def _find_target(table: WideTable, target: str | int) -> int:
    names = [name.lower() for name in table.header]
    if isinstance(target, str) and target.lower() in names:
        return names.index(target.lower())
    if re.fullmatch(r"-?\d+", str(target)) and -table.width <= int(target) < table.width:
        return int(target) % table.width
    raise DataError(
        f"{table.path} has no column {target!r}: give its name, or a position (0 is the first, -1 the last)."
    )


def _label_at_either_end(cells: np.ndarray, texts: dict[int, list[str]], first: int, last: int) -> int:
    """A corner pixel is mostly close to the one beside it, and a label isn't."""
    ends = {end: np.array([number_in(cell) for cell in texts[end]], np.float32) for end in (first, last)}
    whole = [end for end, values in ends.items() if not (values % 1 > 0).any()]  # words are NaN here
    if len(whole) == 1:
        return whole[0]
    first_differs, last_differs = (
        np.mean(ends[end] != cells[:, beside]) for end, beside in ((first, first + 1), (last, last - 1))
    )
    if min(first_differs, last_differs) > 0.5:  # noisy pictures, whose pixels take more values than labels
        return min(first, last, key=lambda end: len(set(texts[end])))
    return last if last_differs > max(2 * first_differs, 0.05) else first


def _numbers(table: WideTable, column: int, cells: list[str]) -> np.ndarray:
    return np.array(
        [
            table.checked_number(line, column, cell)
            for line, cell in zip(table.line_numbers, cells, strict=True)
        ]
    )


def _labels(table: WideTable, column: int, cells: list[str]) -> np.ndarray:
    words = sum(number_in(cell) is None for cell in cells)
    if words < len(cells) and words <= max(1, STRAY_SHARE * len(cells)):
        return whole_if_possible(_numbers(table, column, cells))
    for line, cell in zip(table.line_numbers, cells, strict=True):
        if not cell or (cell.lower() in MISSING and words < len(cells)):
            table.checked_number(line, column, cell)
    return np.array(cells)


def _fit_bytes(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and values.max() <= 255 and (np.floor(values) == values).all())


def _in_named_order(table: WideTable, pixels: list[int]) -> list[int]:
    """Names like pixel12 or 1x13 say where their pixels go, even if the columns were sorted as text."""
    numbers = [tuple(map(int, re.findall(r"\d+", table.header[column]))) for column in pixels if table.header]
    if len(set(numbers)) < PIXELS or len(set(map(len, numbers))) > 1:
        return pixels
    return [column for _, column in sorted(zip(numbers, pixels, strict=True))]
