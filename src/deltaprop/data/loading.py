"""Anything that users name as data: "mnist", a file, a folder, or arrays."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deltaprop.data.folders import Part, holds_idx, part_of, parts_in
from deltaprop.data.formats import emnist
from deltaprop.data.formats.class_folders import Pictures, is_zip, parts_of, picture_names, read_pictures
from deltaprop.data.formats.idx import read_idx
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.samples import MNIST_SHAPE, Samples, whole_if_possible
from deltaprop.data.sorting import are_picture_files, is_built_in, is_paths, is_table, paths_of, table_files
from deltaprop.errors import DataError, NotFiniteError, ShapeError
from deltaprop.network.inputs import as_array, as_numbers

MNIST = Path(__file__).parent / "mnist"
Target = Any  # a column's name or position, several of them, or None


class Dataset(NamedTuple):
    """What the data lacks, labels or a test part, is None."""

    x: np.ndarray
    y: np.ndarray | Any  # not `| None`, which would make every use of MNIST need a check
    x_test: np.ndarray | Any
    y_test: np.ndarray | Any


def load_data(
    data: Any, target: Target = None, *, flat: bool = False, scale: bool = False, **reading: Any
) -> Dataset:
    """Plain arrays from "mnist", IDX files, CSV files of images, class folders of pictures, or a table.

    Values and shapes are as stored: MNIST is (60000, 28, 28) bytes. Picture files become 28 x 28.
    target: the column to put in y, by name or position. That of a CSV file of images is found by itself.
    flat: make each sample one row, as `Network` and the estimators want it.
    scale: give float32, with the training values brought into 0..1.
    reading: for a table, as for `train`.
    """
    if is_table(data):
        from deltaprop.data.arrays import as_arrays

        return Dataset(*as_arrays(data, target, scale, ReadOptions(**reading)), None, None)
    training, test = read_dataset(data, target)
    low, high = value_range(training.x) if scale else (0, 1)

    def arrange(x: np.ndarray) -> np.ndarray:
        return (rescale(x, low, high) if scale else x).reshape((len(x), -1) if flat else x.shape)

    return Dataset(
        arrange(training.x), training.y, *((None, None) if test is None else (arrange(test.x), test.y))
    )


def value_range(x: np.ndarray) -> tuple[float, float]:
    """The scale that pixels were saved on: 0..1 or 0..255 if they fit it, even when all are dim."""
    low, high = float(x.min()), float(x.max())
    if low >= 0 and (high <= 1 or 64 <= high <= 255):
        return 0, 1 if high <= 1 else 255
    return low, high if high > low else low + 1


def rescale(x: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled: np.ndarray = np.subtract(x, low, dtype=np.float32)
    scaled /= high - low
    return scaled


def read_dataset(data: Any, target: Target = None, form: str = "") -> tuple[Samples, Samples | None]:
    """The training samples, and the test samples if the data has both. `form` is for picture files."""
    if not is_paths(data):
        return _from_arrays(data), None
    first, *rest = _locate(data)
    training = _read(first, target, form)
    return training, _read(rest[0], target, training.form) if rest else None


def read_part(data: Any, target: Target = None, test: bool = True, form: str = "") -> Samples:
    """The data's test part or training part; if it lacks that one, the other."""
    return _read(_locate(data)[-1 if test else 0], target, form) if is_paths(data) else _from_arrays(data)


def input_files(data: Any) -> list[Path]:
    """Every file that belongs to the data, whether or not a command reads it."""
    if not is_paths(data):
        return []
    if is_table(data) or (not is_built_in(data) and is_zip(paths_of(data)[0])):
        return [path for path in table_files(data) if path.exists()]
    found = (
        [part.source / name for name in part.names] if isinstance(part, Pictures) else part
        for part in _locate(data)
    )
    return [path for paths in found for path in paths if path is not None and path.exists()]


def _locate(data: Any) -> list[Part | Pictures]:
    """At least one part; a test part comes last."""
    path, *others = [MNIST] if is_built_in(data) else paths_of(data)
    if are_picture_files([path, *others]):
        return [Pictures(Path(), list(map(str, [path, *others])), None)]
    if others:
        raise DataError(
            f"Images come in one file or folder, not {len(others) + 1}: give one, and a test set with --test."
        )
    if not path.exists():
        raise DataError(
            f'There is no file or folder {path}: check the path, or use "mnist" for the built-in digits.'
        )
    if not path.is_dir() and not is_zip(path):
        return [part_of(path) if holds_idx(path) else Part(path)]
    pictures = list(filter(None, parts_of(path, picture_names(path))))
    has_classes = any(len(set(part.labels or ())) > 1 for part in pictures)
    tables = [] if has_classes or is_zip(path) else list(filter(None, parts_in(path)))
    is_list_of_names = len(tables) == 1 and not holds_idx(tables[0].samples) and is_table(tables[0].samples)
    if not tables and not pictures:
        remedy = (
            "unpack it, and give the file or the folder"
            if is_zip(path)
            else "give the folder or the file that does"
        )
        raise DataError(
            f"{path} holds no pictures{', no IDX images and no CSV files' * path.is_dir()}: {remedy}."
        )
    return [*pictures] if not tables or (pictures and is_list_of_names) else [*tables]


def _read(part: Part | Pictures, target: Target, form: str) -> Samples:
    if isinstance(part, Pictures):
        return read_pictures(part, form)
    if not holds_idx(part.samples):
        from deltaprop.data.formats.pixel_csv import read_pixel_csv  # Polars is slow to load.

        return emnist.upright(read_pixel_csv(part.samples, ReadOptions(), target), part.samples)
    x = read_idx(part.samples)
    y = None if part.labels is None else read_idx(part.labels)
    return emnist.upright(_checked(x, y, str(part.samples), str(part.labels)), part.samples)


def _from_arrays(data: Any) -> Samples:
    if isinstance(data, Samples):
        return data
    x, y = (
        data[:2]
        if isinstance(data, Dataset) or (isinstance(data, tuple) and len(data) == 2)
        else (data, None)
    )
    return _checked(x, None if y is None else as_array(y), "x", "y")


def _checked(x: Any, y: np.ndarray | None, x_name: str, y_name: str) -> Samples:
    x = as_numbers(x_name, x, np.float32)
    if not x.size or not x.ndim:
        raise DataError(f"{x_name} holds no samples: give at least one.")
    if x.shape[1:] in ((math.prod(MNIST_SHAPE),), (*MNIST_SHAPE, 1), (1, *MNIST_SHAPE)):
        x = x.reshape(-1, *MNIST_SHAPE)
    if y is not None:
        if y.shape[:1] != x.shape[:1]:
            raise ShapeError(
                f"{x_name} has {len(x):,} samples but {y_name} has {y.size:,} labels: give a matching pair."
            )
        y = np.array(y.tolist()) if y.dtype == object else y
        if y.dtype == object or (y.dtype.kind == "f" and not np.isfinite(y).all()):
            raise NotFiniteError(
                f"{y_name} has missing labels (NaN or None): fill them in, or drop those samples."
            )
        y = whole_if_possible(y[:, 0] if y.shape[1:] == (1,) else y)
    return Samples(x, y, x_name)
