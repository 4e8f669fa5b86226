"""Picture files as samples: a folder or a zip, with a folder for each class, and perhaps train/ and test/."""

import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deltaprop.data.folders import TEST_WORDS, TRAINING_WORDS
from deltaprop.data.samples import MNIST_SHAPE, Samples
from deltaprop.data.unpacking import check_zip, encoding_of
from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name
from deltaprop.runtime.files import counting_order

MAX_FILES = 2_000_000
MAX_MEMBER = 2**30  # bytes, unpacked
PER_PROCESS = 2000  # pictures; fewer don't repay its start
SAMPLED = 30
_VALIDATION_WORDS = {"val", "valid", "validation", "验证集"}


class Pictures(NamedTuple):
    source: Path  # a zip, or the folder that the names start from
    names: list[str]
    labels: list[str] | None


@contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile]:
    """Windows and macOS write names in their own encodings, without saying so."""
    try:
        with zipfile.ZipFile(source) as archive:
            check_zip(source, archive)
            unmarked = "\n".join(each.filename for each in archive.infolist() if not each.flag_bits & 0x800)
            if unmarked.isascii():
                yield archive
                return
        with zipfile.ZipFile(source, metadata_encoding=encoding_of(unmarked.encode("cp437"))) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, RuntimeError) as error:
        raise DataError(
            f"The zip file {source} can't be read ({error}): unpack it, or download it again."
        ) from None


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def picture_names(source: Path) -> list[str]:
    if is_zip(source):
        with _opened(source) as archive:
            names = archive.namelist()
    else:
        names = []
        for parent, folders, found in os.walk(source):
            folders[:] = (
                [] if len(names) > MAX_FILES else [name for name in folders if not name.startswith(".")]
            )
            inside = Path(parent).relative_to(source).as_posix()
            names += [name if inside == "." else f"{inside}/{name}" for name in found]
    if len(names) > MAX_FILES:
        raise DataError(f"{source} holds over {MAX_FILES:,} files: give a part of it.")
    return sorted(filter(is_picture_name, names), key=counting_order)


def _below_common_folder(paths: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    levels = zip(*{tuple(path[:-1]) for path in paths}, strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [path[shared:] for path in paths]


def _role(folder: str) -> str | None:
    words = set(re.findall(r"[^\W_]+", re.sub(r"(?i)(set|data|images)$", "", folder).lower()))
    roles = ("test", TEST_WORDS), ("validation", _VALIDATION_WORDS), ("training", TRAINING_WORDS)
    return next((role for role, known in roles if words & known), None)


def parts_of(source: Path, names: list[str]) -> tuple[Pictures | None, Pictures | None]:
    """The training part and the test part. A validation folder is the test part if there is no other."""
    paths = [re.split(r"[/\\]", name) for name in names]
    groups: dict[str | None, dict[str, Sequence[str]]] = {}
    inner = _below_common_folder(paths)
    is_split = any(_role(folder) for folder in {path[0] for path in inner if len(path) > 2})
    roles = {folder: _role(folder) for folder in {path[0] for path in inner}} if is_split else {}
    for name, path, whole in zip(names, inner, paths, strict=True):
        groups.setdefault(roles.get(path[0]), {})[name] = whole
    validation = groups.get("validation", {})
    training = [groups.get("training") or groups.get(None, {}), validation if "test" in groups else {}]
    return _labelled(source, training), _labelled(source, [groups.get("test", validation)])


def _labelled(source: Path, groups: list[dict[str, Sequence[str]]]) -> Pictures | None:
    """A picture's class is the first folder in which the paths of its group differ, or else the last."""
    labels: dict[str, str | None] = {}
    for group in filter(None, groups):
        inner, (*folders, _) = _below_common_folder(list(group.values())), next(iter(group.values()))
        is_one_class = max(map(len, inner)) == 1 and folders and not _role(folders[-1])
        for name, path in zip(group, inner, strict=True):
            labels[name] = folders[-1] if is_one_class else path[0] if len(path) > 1 else None
    classed = {
        name: label for name, label in labels.items() if label
    }  # not a cover picture beside the folders
    return Pictures(source, list(classed or labels), list(classed.values()) or None) if labels else None


def _convert(source: Path, names: list[str], form: str | None) -> list[Any]:
    """For each name: its small picture or, without a form, the picture itself; or what is wrong with it."""
    from PIL import Image

    from deltaprop.images.pictures import open_picture
    from deltaprop.images.strips import glyph_of

    def one(name: str) -> Any:
        if archive is not None and archive.getinfo(name).file_size > MAX_MEMBER:
            raise DataError(f"{name} is over {MAX_MEMBER >> 30} GiB: make it smaller.")
        picture = open_picture(source / name if archive is None else archive.read(name), name)
        if form is None:
            picture.thumbnail((400, 400))
            return picture
        if form == "glyphs":
            return glyph_of(picture)
        return np.asarray(picture.convert("L").resize(MNIST_SHAPE, Image.Resampling.BOX))

    results: list[Any] = []
    with _opened(source) if is_zip(source) else nullcontext() as archive:
        for name in names:
            try:
                results.append(one(name))
            except DataError as error:
                results.append(error)
    return results


def read_pictures(pictures: Pictures, form: str = "") -> Samples:
    """form: "glyphs" as `read` makes them, "thumbnails" of the whole picture, or "" for whichever suits."""
    from deltaprop.images.strokes import are_written
    from deltaprop.runtime.cores import usable_cores

    source, names, labels = pictures
    if not form:
        sample = _convert(source, names[:: 1 + len(names) // SAMPLED], None)
        form = (
            "glyphs"
            if are_written([each for each in sample if not isinstance(each, DataError)])
            else "thumbnails"
        )
    results = _convert(source, names[:1], form)  # here, so that only one process compiles
    if len(names) < 2 * PER_PROCESS or (workers := min(usable_cores(), len(names) // PER_PROCESS)) < 2:
        results += _convert(source, names[1:], form)
    else:
        from joblib import Parallel, delayed

        shares = np.array_split(np.array(names[1:], object), workers)
        for share in Parallel(workers)(
            delayed(_convert)(source.resolve(), list(each), form) for each in shares
        ):
            results += share
    faults = [each for each in results if isinstance(each, DataError)]
    if len(faults) > len(names) // 10:
        raise faults[0]
    if faults:
        warnings.warn(f"{len(faults):,} of {len(names):,} pictures were left out. {faults[0]}", stacklevel=2)
    good = [at for at, each in enumerate(results) if not isinstance(each, DataError)]
    y = None if labels is None else np.array(labels)[good]
    if y is not None and all(re.fullmatch(r"0|[1-9][0-9]{0,8}", label) for label in set(y.tolist())):
        y = y.astype(np.int64)  # like MNIST's
    return Samples(np.stack([results[at] for at in good]), y, str(source), form, np.array(names)[good])
