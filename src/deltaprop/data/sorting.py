"""Telling tables from images, without loading the libraries that tables need."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.data.folders import holds_idx, is_test_part, tables_in
from deltaprop.data.formats.class_folders import is_zip
from deltaprop.data.pixel_evidence import PIXELS, could_hold_images
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.samples import Samples
from deltaprop.data.unpacking import unpacked
from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name

FEW_FILES = 4  # of a folder, that are looked into


def is_built_in(data: Any) -> bool:
    return isinstance(data, str) and data.lower() == "mnist"


def is_paths(data: Any) -> bool:
    """One path, or several."""
    if isinstance(data, list | tuple) and data:
        return all(
            isinstance(each, os.PathLike) or (isinstance(each, str) and _looks_like_a_file(each))
            for each in data
        )
    return isinstance(data, str | os.PathLike)


def _looks_like_a_file(text: str) -> bool:
    """And not like a cell in a row."""
    return os.path.isfile(text) or bool(re.search(r"\.(csv|tsv|txt|xlsx?|mat|np[yz]|parquet)$", text.lower()))  # noqa: PTH113


def paths_of(data: Any) -> list[Path]:
    """With patterns such as data*.mat expanded, which Windows' shells leave to the program."""
    paths = [Path(each).expanduser() for each in (data if isinstance(data, list | tuple) else [data])]
    found = ([path] if path.exists() else sorted(glob.glob(str(path))) or [path] for path in paths)  # noqa: PTH207
    return [Path(path) for matches in found for path in matches]


def table_files(data: Any) -> list[Path]:
    """With each folder's files in its place."""
    found = []
    for path in paths_of(data):
        inside = tables_in(path) if path.is_dir() else []
        tests = [each for each in inside if is_test_part(each, path)]
        if 0 < len(tests) < len(inside):
            raise DataError(
                f"{path} holds a test part ({tests[0].relative_to(path)}) beside other tables: give the "
                "files that you mean, and a test part with --test."
            )
        found += inside or [path]
    return found


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


def are_picture_files(paths: list[Path]) -> bool:
    return all(is_picture_name(path.name) and not path.is_dir() for path in paths)


def is_table(data: Any) -> bool:
    """Anything but images: "mnist", picture and IDX files and folders of them, stacks, and rows of 784."""
    if is_paths(data):
        path, *others = paths_of(data)
        if is_zip(path) or are_picture_files([path, *others]):
            return False
        if others:
            return True
        if is_built_in(data):
            return False
        found = tables_in(path)[:FEW_FILES] if path.is_dir() else [path] * path.is_file()
        return bool(found) and not any(holds_idx(each) or _holds_pixels(each) for each in found)
    x = data[0] if isinstance(data, tuple) and len(data) in (2, 4) else data  # a pair (x, y), or a Dataset
    x = x.x if isinstance(x, Samples) else x
    if hasattr(type(x), "columns") or is_dask_frame(x) or isinstance(x, Mapping):
        return True
    shape = (len(x), *np.shape(x[0])) if isinstance(x, list | tuple) and x else np.shape(x)
    return len(shape) in (1, 2) and shape[-1] != PIXELS


def _holds_pixels(path: Path) -> bool:
    if path.suffix.lower() in (
        ".xlsx",
        ".xls",
        ".xlsm",
        ".ods",
        ".mat",
        ".npz",
        ".npy",
        ".parquet",
        ".parq",
        ".pq",
    ):
        return False
    try:
        with unpacked(path) as stream:
            if not could_hold_images(stream.read(2**18)):
                return False
    except DataError:
        return False  # the reader of tables says what is wrong
    from deltaprop.data.formats.pixel_csv import holds_images  # Polars is slow to load.

    return holds_images(path, ReadOptions())
