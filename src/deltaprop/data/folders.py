"""Which files in a folder belong together: images with their labels, training with test."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from deltaprop.data.formats import idx
from deltaprop.data.unpacking import unpacked
from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name
from deltaprop.runtime.files import counting_order

MAX_DEPTH = 3
MAX_FILES = 2000
_IDX_NAME = re.compile(r"idx\d?\b|ubyte", re.IGNORECASE)
_CSV_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
_TABLE_NAME = re.compile(r"[^_].*\.([ct]sv(\.gz)?|parquet|parq|pq|part)$", re.IGNORECASE)
_ROLE = re.compile(r"idx\d?|u?byte|short|int|float|double|images?|imgs?|labels?|[xy]|gz|bin|[ct]sv|copy")
TEST_WORDS = {"test", "testing", "t10k", "测试", "测试集"}
TRAINING_WORDS = {"train", "training", "训练", "训练集"}


class Part(NamedTuple):
    """A CSV file, or an IDX file of samples with the one that labels them."""

    samples: Path
    labels: Path | None = None


def holds_idx(path: Path) -> bool:
    """A file named like one counts, so that a bad download is reported and not passed over."""
    if _IDX_NAME.search(path.name) and not _CSV_NAME.search(path.name):
        return True
    try:
        with unpacked(path) as stream:
            return idx.is_idx(stream.read(4))
    except (DataError, OSError):
        return False


def _files(folder: Path, depth: int) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        deep = len(Path(parent).relative_to(folder).parts) >= depth
        folders[:] = [] if deep else sorted(name for name in folders if not name.startswith((".", "__")))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def tables_in(folder: Path) -> list[Path]:
    """The Parquet and CSV files of a folder that doesn't mostly hold images."""
    first = list(islice(_files(folder, MAX_DEPTH), MAX_FILES))
    tables = [path for path in first if _TABLE_NAME.match(path.name)]
    if len(tables) <= sum(is_picture_name(path.name) or bool(_IDX_NAME.search(path.name)) for path in first):
        return []
    if len(first) == MAX_FILES:
        tables = [path for path in _files(folder, MAX_DEPTH) if _TABLE_NAME.match(path.name)]
    return sorted(tables, key=counting_order)


def is_test_part(path: Path, folder: Path) -> bool:
    return bool(_subject(path, folder) & TEST_WORDS)


def _subject(path: Path, folder: Path) -> frozenset[str]:
    """The words of a path that name its set: the same for images and labels, packed or not."""
    name = re.sub(r"\(\d+\)", "", str(path.relative_to(folder)))  # a browser's second download
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
    return frozenset(word for word in words if not _ROLE.fullmatch(word))


def _idx_parts(paths: list[Path], folder: Path) -> list[Part]:
    shapes = {path: idx.read_shape(path) for path in paths}
    samples: dict[frozenset[str], Path] = {}
    labels: dict[frozenset[str], Path] = {}
    for path in sorted(paths, key=lambda path: path.stat().st_size):  # of two copies, the larger wins
        (labels if len(shapes[path]) == 1 else samples)[_subject(path, folder)] = path
    return [Part(path, labels.get(subject)) for subject, path in samples.items()]


def part_of(path: Path) -> Part:
    """An IDX file with its partner from the same folder, whichever of the two it is."""
    is_labels, subject = len(idx.read_shape(path)) == 1, _subject(path, path.parent)
    for other in islice(_files(path.parent, 0), MAX_FILES):
        if (
            _subject(other, path.parent) == subject
            and holds_idx(other)
            and (len(idx.read_shape(other)) == 1) != is_labels
        ):
            return Part(other, path) if is_labels else Part(path, other)
    return Part(path)


def parts_in(folder: Path) -> tuple[Part | None, Part | None]:
    """The training part and the test part, if it has them."""
    paths = list(islice(_files(folder, MAX_DEPTH), MAX_FILES))
    parts = _idx_parts([path for path in paths if not is_picture_name(path.name) and holds_idx(path)], folder)
    parts = parts or [Part(path) for path in paths if _CSV_NAME.search(path.name)]
    test = [part for part in parts if is_test_part(part.samples, folder)]
    others = [part for part in parts if part not in test]
    training = [part for part in others if _subject(part.samples, folder) & TRAINING_WORDS] or others
    for found in (training, test):
        if len(found) > 1:
            names = ", ".join(sorted(str(part.samples.relative_to(folder)) for part in found)[:6])
            raise DataError(
                f"{folder} holds several data sets ({names}): give one file, and its test file with --test."
            )
    return next(iter(training), None), next(iter(test), None)
