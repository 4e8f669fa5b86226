"""`read`: from pictures of handwriting to text."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import numpy as np
from PIL import Image

from deltaprop.checks import check_choice
from deltaprop.data.formats.class_folders import picture_names
from deltaprop.data.sorting import paths_of
from deltaprop.errors import DataError, SettingError
from deltaprop.handwriting.alphabets import ALPHABETS
from deltaprop.handwriting.annotation import save_annotated
from deltaprop.handwriting.classifiers import Classifier, CustomClassifier
from deltaprop.handwriting.page import read_page
from deltaprop.handwriting.reading import Reading
from deltaprop.images.pictures import open_picture
from deltaprop.models import Model, load
from deltaprop.runtime import files
from deltaprop.runtime.cores import usable_cores
from deltaprop.runtime.files import PathLike

LARGE_FILE = 200_000  # bytes; such pictures spend their time outside Python, so threads pay
MOST_THREADS = 4  # each holds a whole picture


@overload
def read(
    pictures: list[Any] | tuple[Any, ...],
    alphabet: str | None = None,
    model: Model | PathLike | None = None,
    *,
    annotate: PathLike | None = None,
) -> list[Reading]: ...
@overload
def read(
    pictures: PathLike | bytes | Image.Image | np.ndarray,
    alphabet: str | None = None,
    model: Model | PathLike | None = None,
    *,
    annotate: PathLike | None = None,
) -> Reading | Any: ...
def read(
    pictures: Any,
    alphabet: str | None = None,
    model: Model | PathLike | None = None,
    *,
    annotate: PathLike | None = None,
) -> Reading | list[Reading]:
    """Reads a path, a file's bytes, a Pillow image or an array. The result has `text` and `characters`.

    A list or a folder gives a list, in which a picture that couldn't be read has an `error`.
    alphabet: "digits" (the default), "letters" or "mixed".
    model: one of your own, instead of an alphabet.
    annotate: a picture to write, with the characters drawn on it; or a folder for one of each.
    """
    is_several = isinstance(pictures, list | tuple) or (_is_path(pictures) and not _is_one_file(pictures))
    if is_several:
        return list(
            read_each(
                pictures_in(pictures if isinstance(pictures, list | tuple) else [pictures]),
                alphabet,
                model,
                annotate=annotate,
            )
        )
    return _read(pictures, _judge(alphabet, model), _destination(annotate, [pictures]))


def pictures_in(sources: Sequence[Any]) -> list[Any]:
    """With each folder and pattern replaced by its pictures, in the order that a person would count them."""
    found = []
    for source in sources:
        if not _is_path(source) or _is_one_file(source):
            found.append(source)
            continue
        for path in sorted(paths_of(source), key=files.counting_order):
            inside = [path / name for name in picture_names(path)] if path.is_dir() else []
            if path.is_dir() and not inside:
                raise DataError(
                    f"The folder {path} holds no pictures: give JPEG, PNG, BMP, TIFF or WebP files."
                )
            found += inside or [path]
    return found


def read_each(
    pictures: list[Any], alphabet: str | None, model: Model | PathLike | None, *, annotate: PathLike | None
) -> Iterator[Reading]:
    """In order, each as soon as it is ready."""
    classifier, destination = _judge(alphabet, model), _destination(annotate, pictures)

    def attempt(picture: Any) -> Reading:
        try:
            return _read(picture, classifier, destination)
        except (DataError, OSError) as error:
            reason = (
                f"{error.filename or picture} can't be used: {error.strerror}."
                if isinstance(error, OSError)
                else str(error)
            )
            return Reading([], str(picture) if _is_path(picture) else None, reason)

    sizes = [Path(each).stat().st_size for each in pictures[:9] if _is_path(each) and Path(each).is_file()]
    yield from map(attempt, pictures[:1])  # alone, as it may have to compile
    if sum(sizes) <= LARGE_FILE * len(sizes):
        yield from map(attempt, pictures[1:])
        return
    with ThreadPoolExecutor(min(MOST_THREADS, usable_cores())) as pool:
        yield from pool.map(attempt, pictures[1:])


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_one_file(source: PathLike) -> bool:
    """A name that matches nothing counts, so that it is reported as missing."""
    path = Path(source).expanduser()
    return not path.is_dir() and (path.exists() or paths_of(source) == [path])


def _judge(alphabet: str | None, model: Model | PathLike | None) -> Classifier:
    if model is None:
        return Classifier(check_choice("alphabet", "digits" if alphabet is None else alphabet, ALPHABETS))
    if alphabet is not None:
        raise SettingError("A model brings its own alphabet: give --alphabet or --model, not both.")
    return CustomClassifier(model if isinstance(model, Model) else load(model))


def _destination(annotate: PathLike | None, pictures: list[Any]) -> Path | None:
    if annotate is None:
        return None
    path = Path(annotate).expanduser()
    if path.is_dir() or not path.suffix:
        if path.parent.is_dir():
            path.mkdir(exist_ok=True)
        files.check_folder(path)
        return path
    if len(pictures) > 1 or path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SettingError(f"--annotate takes a folder or, for one picture, a .png or .jpg file; not {path}.")
    return files.check_output(
        path,
        [Path(each).expanduser() for each in pictures if _is_path(each) and Path(each).expanduser().exists()],
    )


def _read(source: Any, classifier: Classifier, destination: Path | None) -> Reading:
    picture = open_picture(source)
    reading = Reading(
        read_page(picture, classifier), str(source) if _is_path(source) else None, model=classifier.model
    )
    return (
        reading
        if destination is None
        else replace(reading, annotated=save_annotated(picture, reading, destination))
    )
