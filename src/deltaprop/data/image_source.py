"""These sources read images: from arrays, IDX files, CSV files of pixels, or picture files."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from deltaprop.data.folders import IdxFiles
from deltaprop.data.formats import emnist
from deltaprop.data.formats.class_folders import Pictures, is_zip, read_pictures
from deltaprop.data.formats.idx import read_idx, read_labels
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.samples import MNIST_SHAPE, Samples, whole_if_possible
from deltaprop.data.source import Source
from deltaprop.errors import DataError, NotFiniteError, ShapeError
from deltaprop.language import tr
from deltaprop.network.inputs import as_array, as_numbers

# Images are stored in one of four ways. A bare path is a CSV file, and a tuple is a pair of arrays.
StoredImages = Pictures | IdxFiles | Path | tuple[object, object]

# Other libraries keep MNIST in these shapes: flat, or with an axis for the colour.
_OTHER_MNIST_SHAPES = ((math.prod(MNIST_SHAPE),), (*MNIST_SHAPE, 1), (1, *MNIST_SHAPE))


class ImageSource(Source):
    """This is a set of images, which are read into memory all at once."""

    def __init__(self, stored: StoredImages, name: str, options: ReadOptions, target: ColumnNames) -> None:
        super().__init__(name, options, target)
        self._stored = stored

    def read(self, form: str = "") -> Samples:
        """Reads the images. `form` says what to make of picture files, and "" lets their looks decide."""
        stored = self._stored
        if isinstance(stored, Pictures):
            return read_pictures(stored, form)
        if isinstance(stored, IdxFiles):
            x = read_idx(stored.samples)
            y = None if stored.labels is None else read_labels(stored.labels)
            samples = _checked_samples(x, y, str(stored.samples), str(stored.labels))
            return emnist.upright(samples, stored.samples)
        if isinstance(stored, Path):
            # Polars is slow to import, and the other formats don't need it.
            from deltaprop.data.formats.pixel_csv import read_pixel_csv

            return emnist.upright(read_pixel_csv(stored, self.options, self.target), stored)
        return _checked_samples(*stored, "x", "y")

    def own_files(self) -> Iterator[Path]:
        stored = self._stored
        if isinstance(stored, Pictures) and is_zip(stored.source):
            yield stored.source
        elif isinstance(stored, Pictures):
            yield from (stored.source / name for name in stored.names)
        elif isinstance(stored, IdxFiles):
            yield from filter(None, stored)
        elif isinstance(stored, Path):
            yield stored

    def usable_options(self) -> Collection[str]:
        return ("target", "encoding", "header", "decimal") if isinstance(self._stored, Path) else ()


def _checked_samples(images: object, labels: object, x_name: str, y_name: str) -> Samples:
    x = as_numbers(x_name, images, np.float32)
    if not x.size or not x.ndim:
        raise DataError(tr("{x_name} holds no samples: give at least one.", x_name=x_name))
    if x.shape[1:] in _OTHER_MNIST_SHAPES:
        x = x.reshape(-1, *MNIST_SHAPE)
    if labels is None:
        return Samples(x, None, x_name)

    y = as_array(labels)
    if y.shape[:1] != x.shape[:1]:
        raise ShapeError(
            tr(
                "{x_name} has {count:,} samples but {y_name} has {y_size:,} labels: give a matching pair.",
                x_name=x_name,
                count=len(x),
                y_name=y_name,
                y_size=y.size,
            )
        )
    if y.dtype == object:
        y = np.array(y.tolist())
    if y.dtype == object or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        raise NotFiniteError(
            tr(
                "{y_name} has missing labels (NaN or None): fill them in, or drop those samples.",
                y_name=y_name,
            )
        )
    if y.shape[1:] == (1,):
        y = y[:, 0]
    return Samples(x, whole_if_possible(y), x_name)
