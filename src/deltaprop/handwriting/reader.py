"""This module holds `read`, which turns pictures of handwriting into text. `photos.py` reads each one."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard, overload

import numpy as np
from PIL import Image

from deltaprop.checks import check_choice
from deltaprop.data.formats.class_folders import picture_names
from deltaprop.data.paths import expand_paths
from deltaprop.errors import DataError, SettingError
from deltaprop.handwriting.alphabets import ALPHABETS
from deltaprop.handwriting.annotation import save_annotated
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.custom_classifier import CustomClassifier
from deltaprop.handwriting.page import CrowdedPageError, Page, clip_box
from deltaprop.handwriting.reading import Reading
from deltaprop.images.documents import PageSource, is_readable_name, list_pages
from deltaprop.images.pictures import PictureSource
from deltaprop.keywords import checks_keywords
from deltaprop.language import keeping_language, tr
from deltaprop.models.model import Model, load
from deltaprop.runtime import files, output_kinds
from deltaprop.runtime.cores import usable_cores
from deltaprop.runtime.files import PathLike

LARGE_FILE_BYTES = 200_000  # Such pictures spend their time outside Python, so threads make them quicker.
SAMPLED_FILES = 9  # The first few files stand for the size of all.
MAX_THREADS = 4  # Each thread holds a whole picture in memory.
MAX_CROP_PIXELS = 50_000  # A picture of up to this size is a crop of some writing, which is read as it is.
MAX_CROP_SIDE = 400  # So is a picture with a side of up to this length, if that reads well.


class _ReadJob(NamedTuple):
    """A job says how each picture is read, and where its annotated copy goes."""

    classifier: Classifier
    destination: Path | None
    table: bool
    region: Sequence[float] | None


@overload
def read(
    pictures: PictureSource,
    alphabet: str | None = None,
    model: Model | PathLike | None = None,
    *,
    annotate: PathLike | None = None,
    table: bool = False,
    region: Sequence[float] | None = None,
) -> Reading: ...
@overload
def read(
    pictures: list[Any] | tuple[PictureSource, ...],
    alphabet: str | None = None,
    model: Model | PathLike | None = None,
    *,
    annotate: PathLike | None = None,
    table: bool = False,
    region: Sequence[float] | None = None,
) -> list[Reading]: ...
@checks_keywords
def read(
    pictures: PictureSource | list[PictureSource] | tuple[PictureSource, ...],
    alphabet: str | None = None,
    model: Model | PathLike | None = None,
    *,
    annotate: PathLike | None = None,
    table: bool = False,
    region: Sequence[float] | None = None,
) -> Reading | list[Reading]:
    """Reads the handwritten digits or capitals in one picture, or in several.

    Args:
        pictures: A path, a file's bytes, an open file, a Pillow image or an array. For several pictures,
            give a list, a folder, or a pattern such as "scans/*.png". A PDF file, or a TIFF file of
            several pages, counts as several pictures.
        alphabet: "digits", "letters" or "mixed". The default is "digits".
        model: A model of your own, or its path. It takes the place of an alphabet.
        annotate: A .png or .jpg file to write, with the characters drawn on the picture. If it is a folder,
            one such file is written there for each picture.
        table: Whether to read rows and columns too. They are in the reading's `tables`.
        region: The left, top, right and bottom, in pixels, of the only part to read.

    Returns:
        A `Reading`, with `text` and `characters`. Several pictures give a list of readings, in which a
        picture that couldn't be read has an `error`. A type checker takes any path for one picture, so put
        a folder or a pattern in a list.

    Example:
        >>> import deltaprop as dp
        >>> pictures = dp.load_data("mnist").x_test
        >>> dp.read(pictures[0]).text
        '7'
        >>> [reading.text for reading in dp.read([pictures[1], pictures[2]])]
        ['2', '1']
    """
    if isinstance(pictures, list | tuple):
        return list(read_each(list_pictures(pictures), alphabet, model, annotate, table, region))
    if _is_path(pictures) and _is_folder_or_pattern(pictures):
        return list(read_each(list_pictures([pictures]), alphabet, model, annotate, table, region))
    page, *_ = list_pages(pictures)
    if page.number is not None:
        return list(read_each([page.source], alphabet, model, annotate, table, region))
    classifier = _choose_classifier(alphabet, model)
    region = _check_region(region)
    return _read_page(
        page, _ReadJob(classifier, _prepare_destination(annotate, [pictures], 1), table, region)
    )


def read_upright(picture: Image.Image, alphabet: str | None, model: Model | None) -> Reading:
    """Reads a picture that is known to be flat and upright, such as a drawing. No sheet is looked for."""
    return Page(picture, _choose_classifier(alphabet, model)).finish()


def _read_page(page: PageSource, job: _ReadJob) -> Reading:
    picture = page.open()
    blank = Reading([], _file_name(page.source), page=page.number)
    try:
        reading = _read_region(picture, job, blank.name) if job.region else _read_picture(picture, job)
    except CrowdedPageError as excess:
        raise DataError(
            tr(
                "{blank_name} has {excess}: crop it to the writing, or cut it into parts.",
                blank_name=blank.name,
                excess=excess,
            )
        ) from None
    cells = reading.cells if job.table else None
    reading = replace(reading, file=blank.file, page=page.number, model=job.classifier.model, cells=cells)
    if job.destination is None:
        return reading
    return replace(reading, annotated=save_annotated(picture, reading, job.destination))


def _read_region(picture: Image.Image, job: _ReadJob, name: str) -> Reading:
    """Reads a part of the picture. The boxes still refer to the whole."""
    left, top, right, bottom = clip_box(np.array(job.region), picture)
    if left == right or top == bottom:
        size = f"{picture.width} x {picture.height}"
        raise DataError(
            tr(
                "{name} has {size} pixels, and the region is outside of it: check --region.",
                name=name,
                size=size,
            )
        )
    reading = _read_picture(picture.crop((left, top, right, bottom)), job)
    return reading.with_boxes(lambda box: clip_box(np.add(box, [left, top, left, top]), picture))


def _read_picture(picture: Image.Image, job: _ReadJob) -> Reading:
    if min(picture.size) <= MAX_CROP_SIDE and not job.table:
        page = Page(picture, job.classifier)
        if picture.width * picture.height <= MAX_CROP_PIXELS or page.reads_well:
            return page.finish()
    from deltaprop.handwriting.photos import read_photo  # It loads OpenCV, which a crop doesn't need.

    return read_photo(picture, job.classifier)


def read_each(
    pictures: list[PictureSource],
    alphabet: str | None,
    model: Model | PathLike | None,
    annotate: PathLike | None,
    table: bool = False,
    region: Sequence[float] | None = None,
) -> Iterator[Reading]:
    """Yields the readings in order, each as soon as it is ready. A bad picture gives one with an `error`."""
    classifier = _choose_classifier(alphabet, model)
    region = _check_region(region)
    pages = [page for source in pictures for page in _try_to_list_pages(source)]
    destination = _prepare_destination(annotate, pictures, len(pages))
    job = _ReadJob(classifier, destination, table, region)

    def try_to_read(page: PageSource | Reading) -> Reading:
        if isinstance(page, Reading):
            return replace(page, cells=[] if table else None)
        try:
            return _read_page(page, job)
        except (OSError, DataError) as error:
            return replace(_failure(page, error), cells=[] if table else None)

    use_threads = _are_large_files(pictures[:SAMPLED_FILES])
    yield from map(try_to_read, pages[:1])  # The first is read alone, because it may have to compile.
    if use_threads:
        with ThreadPoolExecutor(min(MAX_THREADS, usable_cores())) as pool:
            yield from pool.map(keeping_language(try_to_read), pages[1:])
    else:
        yield from map(try_to_read, pages[1:])


def _try_to_list_pages(source: PictureSource) -> Sequence[PageSource | Reading]:
    """Returns the source's pages, or else a reading that says why they can't be listed."""
    try:
        return list_pages(source)
    except (OSError, DataError) as error:
        return [_failure(PageSource(source), error)]


def _failure(page: PageSource, error: OSError | DataError) -> Reading:
    message = str(error)
    if isinstance(error, OSError):
        message = tr(
            "{filename!s} can't be used: {reason}.",
            filename=error.filename or page.source,
            reason=error.strerror,
        )
    return Reading([], _file_name(page.source), error=message, page=page.number)


def _check_region(region: Sequence[float] | None) -> Sequence[float] | None:
    if region is None:
        return None
    with suppress(TypeError, ValueError):
        left, top, right, bottom = np.asarray(region, float).tolist()
        if 0 <= left < right < math.inf and 0 <= top < bottom < math.inf:
            return left, top, right, bottom
    raise SettingError(
        tr(
            "--region takes the left, top, right and bottom in pixels, such as 100,40,400,120; not {region}.",
            region=region,
        )
    )


def list_pictures(sources: Sequence[PictureSource]) -> list[PictureSource]:
    """Replaces each folder and each pattern by its pictures, in the order that a person would count them."""
    pictures: list[PictureSource] = []
    for source in sources:
        if _is_path(source) and _is_folder_or_pattern(source):
            for path in sorted(expand_paths(source), key=files.counting_order):
                pictures += _list_folder(path) if path.is_dir() else [path]
        else:
            pictures.append(source)
    return pictures


def existing_files(sources: Iterable[PictureSource | None]) -> list[Path]:
    """Returns the paths of those sources that are on disk, which no output may replace."""
    paths = [Path(source).expanduser() for source in sources if _is_path(source)]
    return [path for path in paths if path.exists()]


def _list_folder(folder: Path) -> list[Path]:
    paths = [folder / name for name in picture_names(folder, is_readable_name)]
    if not paths:
        raise DataError(
            tr(
                "The folder {folder} holds no pictures: give JPEG, PNG, BMP, TIFF, WebP or PDF files.",
                folder=folder,
            )
        )
    return paths


def _choose_classifier(alphabet: str | None, model: Model | PathLike | None) -> Classifier:
    if model is None:
        return Classifier(check_choice("alphabet", "digits" if alphabet is None else alphabet, ALPHABETS))
    if alphabet is not None:
        raise SettingError(tr("A model brings its own alphabet: give --alphabet or --model, not both."))
    return CustomClassifier(model if isinstance(model, Model) else load(model))


def _prepare_destination(annotate: PathLike | None, pictures: list[PictureSource], pages: int) -> Path | None:
    """Checks the file or the folder for annotated pictures, before any work is done. It may make a folder."""
    if annotate is None:
        return None
    path = Path(annotate).expanduser()
    if path.is_dir() or not path.suffix:
        if path.parent.is_dir():
            path.mkdir(exist_ok=True)
        files.check_folder(path)
        return path
    if pages > 1 or path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SettingError(
            tr("--annotate takes a folder or, for one picture, a .png or .jpg file; not {path}.", path=path)
        )
    return files.check_output(path, output_kinds.PICTURE, existing_files(pictures))


def _are_large_files(sources: list[PictureSource]) -> bool:
    """Returns whether those of the sources that are files are large, on average."""
    paths = [Path(source) for source in sources if _is_path(source)]
    sizes = [path.stat().st_size for path in paths if path.is_file()]
    return sum(sizes) > LARGE_FILE_BYTES * len(sizes)


def _is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


def _is_folder_or_pattern(source: PathLike) -> bool:
    """Returns False for a name that matches nothing too, so that it is reported as a missing picture."""
    path = Path(source).expanduser()
    if path.exists():
        return path.is_dir()
    return expand_paths(source) != [path]


def _file_name(source: PictureSource) -> str | None:
    return str(source) if _is_path(source) else None
