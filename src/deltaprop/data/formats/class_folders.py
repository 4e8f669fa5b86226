"""This module reads picture files as samples, from a folder or a zip file.

Each class has a folder of its own. Those folders may be inside folders such as train/ and test/.
"""

import os
import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from deltaprop.data.charset import detect_encoding
from deltaprop.data.folders import TEST_WORDS, TRAINING_WORDS
from deltaprop.data.samples import MNIST_SHAPE, Samples
from deltaprop.data.unpacking import check_zip
from deltaprop.data.walking import walk
from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name
from deltaprop.language import keeping_language, tr
from deltaprop.runtime.cores import usable_cores
from deltaprop.runtime.files import counting_order

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_FILES = 2_000_000
# A picture in a zip file may unpack to this size.
MAX_PICTURE_BYTES = 2**30
# With fewer pictures, a process would take longer to start than it saves.
MIN_PICTURES_PER_PROCESS = 2000
# About this many pictures, shrunk to this size, decide whether the data is handwriting.
PREVIEW_COUNT = 30
PREVIEW_SIZE = (400, 400)

_WORDS_BY_SPLIT = {
    "test": TEST_WORDS,
    "validation": {"val", "valid", "validation", "验证集"},
    "training": TRAINING_WORDS,
}
# This bit says that the name of a zip file's member is in UTF-8.
_UTF_8_FLAG = 0x800

Converted = TypeVar("Converted")


class Pictures(NamedTuple):
    """These are picture files that have not been read yet.

    Attributes:
        source: A zip file, or the folder that the names start from.
        names: The path of each picture inside the source.
        labels: The class of each picture, or None if they are not in class folders.
    """

    source: Path
    names: list[str]
    labels: list[str] | None


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def picture_names(source: Path, is_wanted: Callable[[str], bool] = is_picture_name) -> list[str]:
    """Returns the paths of the pictures inside a folder or a zip file, with 2.png before 10.png."""
    if is_zip(source):
        with _open_zip(source) as archive:
            names = archive.namelist()
    else:
        names = list(islice(_walk_files(source), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise DataError(
            tr(
                "{source} holds over {max_files:,} files: give a part of it.",
                source=source,
                max_files=MAX_FILES,
            )
        )
    return sorted(filter(is_wanted, names), key=counting_order)


def parts_of(source: Path, names: list[str]) -> tuple[Pictures | None, Pictures | None]:
    """Returns the training pictures and the test pictures, or None for a part that is missing.

    A validation folder joins the training part, unless it is needed as the test part.
    """
    splits = _group_by_split(names)
    training = splits["training"] or splits[None]
    if splits["test"]:
        return _label(source, training, splits["validation"]), _label(source, splits["test"])
    return _label(source, training), _label(source, splits["validation"])


def read_pictures(pictures: Pictures, form: str = "") -> Samples:
    """Reads pictures as 28 x 28 images. Unreadable ones are left out with a warning, if they are few.

    Args:
        pictures: The files to read.
        form: "glyphs" crops and centres the ink, as `read` does. "thumbnails" shrinks the whole
            picture. By default, handwriting becomes glyphs and anything else becomes thumbnails.
    """
    # The modules for pictures are imported late, to keep start-up fast for other data.
    from deltaprop.images.strips import glyph_of

    source, names, labels = pictures
    form = form or _choose_form(source, names)
    results = _convert_in_parallel(source, names, glyph_of if form == "glyphs" else _make_thumbnail)

    errors = [result for result in results if isinstance(result, DataError)]
    if len(errors) > len(names) // 10:
        raise errors[0]
    if errors:
        warnings.warn(
            tr(
                "{count:,} of {names_count:,} pictures were left out. {errors}",
                count=len(errors),
                names_count=len(names),
                errors=errors[0],
            ),
            stacklevel=2,
        )

    images = np.stack([result for result in results if isinstance(result, np.ndarray)])
    is_readable = [isinstance(result, np.ndarray) for result in results]
    y = None if labels is None else _as_numbers_if_possible(np.array(labels)[is_readable])
    return Samples(images, y, str(source), form, np.array(names)[is_readable])


@contextmanager
def _open_zip(source: Path) -> Iterator[zipfile.ZipFile]:
    """Opens a zip file. Windows and macOS don't say which encoding its names have, so that is detected."""
    try:
        with zipfile.ZipFile(source) as archive:
            check_zip(source, archive)
            members = archive.infolist()
            unmarked = "\n".join(member.filename for member in members if not member.flag_bits & _UTF_8_FLAG)
            if unmarked.isascii():
                yield archive
                return
        # Python decoded those names as cp437, so encoding them gives their bytes back.
        encoding = detect_encoding(unmarked.encode("cp437"))
        with zipfile.ZipFile(source, metadata_encoding=encoding) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, RuntimeError) as error:
        raise DataError(
            tr(
                "The zip file {source} can't be read ({error}): unpack it, or download it again.",
                source=source,
                error=error,
            )
        ) from None


def _walk_files(folder: Path) -> Iterator[str]:
    """Yields the path of each file from the folder on, without looking into hidden folders."""
    for parent, names in walk(folder, may_enter=lambda _: True):
        parents = parent.relative_to(folder).parts
        for name in names:
            if not is_picture_name(name) and not (parent / name).exists():
                warnings.warn(
                    tr("{parent} is a link that leads nowhere, and was left out.", parent=parent / name),
                    stacklevel=2,
                )
            yield "/".join([*parents, name])


def _list_folders(names: list[str]) -> tuple[list[str], list[list[str]]]:
    """Returns the folders that all the paths start with, and the further folders of each path."""
    folders = [re.split(r"[/\\]", name)[:-1] for name in names]
    shared = list(os.path.commonprefix(folders))  # noqa: RUF071 (lists are compared folder by folder)
    return shared, [path[len(shared) :] for path in folders]


def _find_split(folder: str) -> str | None:
    """Returns "training", "validation" or "test" if a folder's name says so, as in "trainingSet"."""
    stem = re.sub(r"(set|data|images)$", "", folder.lower())
    words = set(re.findall(r"[^\W_]+", stem))
    for split, split_words in _WORDS_BY_SPLIT.items():
        if words & split_words:
            return split
    return None


def _group_by_split(names: list[str]) -> defaultdict[str | None, list[str]]:
    """Groups the pictures by the split that their top folder names. The others are under None."""
    _, paths = _list_folders(names)
    # A split has class folders inside it. Otherwise "train" is a class, like "car".
    parent_folders = {path[0] for path in paths if len(path) > 1}
    has_splits = any(map(_find_split, parent_folders))
    splits = defaultdict(list)
    for name, path in zip(names, paths, strict=True):
        split = _find_split(path[0]) if has_splits and path else None
        splits[split].append(name)
    return splits


def _label(source: Path, *groups: list[str]) -> Pictures | None:
    """Joins groups of pictures, each with class folders of its own. Returns None if all are empty."""
    labels: dict[str, str] = {}
    for group in groups:
        labels.update(_find_classes(group))
    if labels:  # A picture outside the class folders, such as a cover, is left out.
        return Pictures(source, list(labels), list(labels.values()))
    names = list(chain(*groups))
    return Pictures(source, names, None) if names else None


def _find_classes(names: list[str]) -> dict[str, str]:
    """Returns the class of each picture that has one, which is the first folder where the paths differ."""
    shared, paths = _list_folders(names)
    is_single_class = shared and not any(paths) and not _find_split(shared[-1])
    if is_single_class:
        paths = [shared[-1:]] * len(names)
    return {name: path[0] for name, path in zip(names, paths, strict=True) if path and path[0]}


def _as_numbers_if_possible(labels: np.ndarray) -> np.ndarray:
    """Makes folders named 0 to 9 give the same labels as MNIST. A name such as 01 stays text."""
    if all(re.fullmatch(r"0|[1-9][0-9]{0,8}", label) for label in set(labels.tolist())):
        return labels.astype(np.int64)
    return labels


def _choose_form(source: Path, names: list[str]) -> str:
    """Returns "glyphs" if a sample of the pictures looks like handwriting, or else "thumbnails"."""
    from deltaprop.images.strokes import are_written  # This is imported late to keep start-up fast.

    step = 1 + len(names) // PREVIEW_COUNT
    results = _convert(source, names[::step], _make_preview)
    previews = [result for result in results if not isinstance(result, DataError)]
    return "glyphs" if are_written(previews) else "thumbnails"


def _make_preview(picture: "Image") -> "Image":
    picture.thumbnail(PREVIEW_SIZE)
    return picture


def _make_thumbnail(picture: "Image") -> np.ndarray:
    from PIL.Image import Resampling  # This is imported late to keep start-up fast.

    return np.asarray(picture.convert("L").resize(MNIST_SHAPE, Resampling.BOX))


def _convert_in_parallel(
    source: Path, names: list[str], convert: Callable[["Image"], np.ndarray]
) -> list[np.ndarray | DataError]:
    """Does the same as `_convert`, in several processes if there are enough pictures."""
    processes = min(usable_cores(), len(names) // MIN_PICTURES_PER_PROCESS)
    if processes < 2:
        return _convert(source, names, convert)

    from joblib import Parallel, delayed  # This is imported late to keep start-up fast.

    batches = np.array_split(np.array(names, object), processes)
    tasks = [
        delayed(keeping_language(_convert))(source.resolve(), batch.tolist(), convert) for batch in batches
    ]
    return list(chain(*Parallel(processes)(tasks)))


def _convert(
    source: Path, names: list[str], convert: Callable[["Image"], Converted]
) -> list[Converted | DataError]:
    """Opens and converts each picture. For one that can't be read, the result is its error."""
    from deltaprop.images.pictures import open_picture  # This is imported late to keep start-up fast.

    results: list[Converted | DataError] = []
    with _open_zip(source) if is_zip(source) else nullcontext() as archive:
        for name in names:
            try:
                file = source / name if archive is None else _read_member(archive, name)
                results.append(convert(open_picture(file, name)))
            except DataError as error:
                results.append(error)
    return results


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_PICTURE_BYTES:
        raise DataError(
            tr(
                "{name} is over {max_picture_bytes} GiB: make it smaller.",
                name=name,
                max_picture_bytes=MAX_PICTURE_BYTES >> 30,
            )
        )
    return archive.read(name)
