"""This module finds which files in a folder belong together: images with labels, and training with test."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from deltaprop.data.data_file import CSV_NAME, DataFile
from deltaprop.data.formats import idx
from deltaprop.data.walking import walk
from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name
from deltaprop.language import tr
from deltaprop.runtime.files import counting_order

MAX_DEPTH = 3
MAX_FILES = 2000  # The first this many files decide what a folder holds.
TEST_WORDS = {"test", "testing", "t10k", "测试", "测试集"}
TRAINING_WORDS = {"train", "training", "训练", "训练集"}
_TABLE_NAME = re.compile(r"[^_].*\.([ct]sv(\.gz)?|parquet|parq|pq|part)$", re.IGNORECASE)
# In a folder, a file that is named like one of MNIST's must be IDX, so that a bad download is reported.
_IDX_NAME = re.compile(r"(idx\d\W(byte|short|int|float|double)|ubyte)( ?\(\d+\))?(\.gz)?$", re.IGNORECASE)
# These words tell images from labels, or one packing from another. They don't name a data set.
_ROLE_WORD = re.compile(r"idx\d?|u?byte|short|int|float|double|images?|imgs?|labels?|[xy]|gz|bin|[ct]sv|copy")


class IdxFiles(NamedTuple):
    samples: Path
    labels: Path | None = None


class Folder:
    """This is a folder of data files, which is listed once."""

    def __init__(self, path: Path, depth: int = MAX_DEPTH) -> None:
        self.path = path
        unlisted = _walk(path, depth)
        self._first_files = list(islice(unlisted, MAX_FILES))
        self._later_files = unlisted

    @property
    def csv_files(self) -> list[Path]:
        return [path for path in self._first_files if CSV_NAME.search(path.name)]

    def has_test_csv(self) -> bool:
        return any(self._set_name(path) & TEST_WORDS for path in self.csv_files)

    def holds_mostly_tables(self) -> bool:
        """Returns whether there are more Parquet and CSV files than pictures and IDX files."""
        tables = [path for path in self._first_files if _TABLE_NAME.match(path.name)]
        images = [
            path for path in self._first_files if is_picture_name(path.name) or _IDX_NAME.search(path.name)
        ]
        return len(tables) > len(images)

    def table_files(self) -> list[DataFile]:
        """Returns the Parquet and CSV files, which together make one table."""
        paths = [path for path in [*self._first_files, *self._later_files] if _TABLE_NAME.match(path.name)]
        test_paths = [path for path in paths if self._set_name(path) & TEST_WORDS]
        if not paths:
            raise DataError(
                tr("{path} holds no Parquet or CSV files: give the files that you mean.", path=self.path)
            )
        if 0 < len(test_paths) < len(paths):
            raise DataError(
                tr(
                    "{path} holds a test part ({test_file}) beside other tables: "
                    "give the files that you mean, and a test part with --test.",
                    path=self.path,
                    test_file=test_paths[0].relative_to(self.path),
                )
            )
        paths = [path for path in paths if path.stat().st_size] or paths  # Spark may leave empty files.
        return [DataFile(path, self.path) for path in sorted(paths, key=counting_order)]

    def idx_files(self) -> list[IdxFiles]:
        """Returns the training part and then the test part, as far as the folder has them as IDX files."""
        samples: dict[frozenset[str], Path] = {}
        labels: dict[frozenset[str], Path] = {}
        # Where a file is there both packed and unpacked, the larger copy comes last and wins.
        for path in sorted(filter(_is_idx, self._first_files), key=os.path.getsize):
            files_of_its_role = labels if _holds_labels(path) else samples
            files_of_its_role[self._set_name(path)] = path
        parts = self.training_and_test(list(samples.values()))
        return [IdxFiles(path, labels.get(self._set_name(path))) for path in parts]

    def with_partner(self, path: Path) -> IdxFiles:
        """Returns an IDX file together with its partner, whether it holds the images or the labels."""
        is_labels = _holds_labels(path)
        for other in self._first_files:
            is_of_same_set = self._set_name(other) == self._set_name(path)
            if is_of_same_set and _is_idx(other) and _holds_labels(other) != is_labels:
                return IdxFiles(other, path) if is_labels else IdxFiles(path, other)
        return IdxFiles(path)

    def training_and_test(self, paths: list[Path]) -> list[Path]:
        """Returns the training file and then the test file, of which either may be missing."""
        test = [path for path in paths if self._set_name(path) & TEST_WORDS]
        others = [path for path in paths if path not in test]
        training = [path for path in others if self._set_name(path) & TRAINING_WORDS] or others
        for part in (training, test):
            if len(part) > 1:
                names = ", ".join(sorted(str(path.relative_to(self.path)) for path in part)[:6])
                raise DataError(
                    tr(
                        "{path} holds several data sets ({names}): give one file, "
                        "and its test file with --test.",
                        path=self.path,
                        names=names,
                    )
                )
        return training + test

    def _set_name(self, path: Path) -> frozenset[str]:
        """Returns the words of a path that name its data set. Images and their labels share them."""
        name = str(path.relative_to(self.path))
        name = re.sub(r"\(\d+\)", "", name)  # A browser numbers a second download.
        return frozenset(word for word in words_of(name) if not _ROLE_WORD.fullmatch(word))


def words_of(name: str) -> list[str]:
    """Returns the words of a name such as "train_images" or "trainImages", in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    """Yields the files that aren't hidden, down to `depth` folders below this one.

    Partitions, which are folders such as year=2024, don't count towards the depth.
    """

    def may_enter(path: Path) -> bool:
        levels = [name for name in path.relative_to(folder).parts if "=" not in name]
        # Spark and Delta Lake keep their own files in folders such as _temporary.
        is_private = path.name.startswith("_") and "=" not in path.name
        # A link such as "latest" to another folder of the data would repeat that folder's rows.
        is_repeat = path.is_symlink() and path.resolve().is_relative_to(folder.resolve())
        return depth > 0 and len(levels) <= depth and not is_private and not is_repeat

    for parent, names in walk(folder, may_enter):
        paths = [parent / name for name in names if not name.startswith(".")]
        yield from filter(Path.is_file, paths)


def _is_idx(path: Path) -> bool:
    with suppress(DataError, OSError):  # A damaged file of another kind doesn't spoil the folder.
        return not is_picture_name(path.name) and bool(
            _IDX_NAME.search(path.name) or DataFile(path).format == "idx"
        )
    return False


def _holds_labels(path: Path) -> bool:
    dimensions = len(idx.read_shape(path))
    is_named_labels = not {"label", "labels"}.isdisjoint(words_of(path.name))
    return dimensions == 1 or (dimensions == 2 and is_named_labels)
