"""`load_data` gives any data as plain arrays."""

from typing import Unpack

import numpy as np

from deltaprop.data.image_source import ImageSource
from deltaprop.data.opening import Opener
from deltaprop.data.read_options import ColumnNames, ReadKeywords, ReadOptions
from deltaprop.data.samples import Dataset
from deltaprop.data.source import refuse_unused_options
from deltaprop.images.brightness import brightness_range, rescale
from deltaprop.keywords import checks_keywords


@checks_keywords
def load_data(
    data: object,
    target: ColumnNames = None,
    *,
    flat: bool = False,
    scale: bool = False,
    kind: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Dataset:
    """Returns the data as the arrays `x`, `y`, `x_test` and `y_test`. What the data lacks is None.

    Values and shapes are as they were stored, so MNIST is (60000, 28, 28) bytes.
    Picture files become 28 x 28.

    Args:
        data: "mnist", a file, several files, a folder, a data frame, or arrays.
        target: The columns to put in y, by name or by position. A CSV file of images needs none.
        flat: Makes each image one row, as `Network` and the estimators want it.
        scale: Gives float32, with the training values brought into 0..1.
        kind: "table" or "images", for rows of 784 numbers, which could be either.
        sheet, encoding, header, decimal, dates: How to read the file, as for `train`.

    Example:
        >>> import deltaprop as dp
        >>> x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)
        >>> x.shape, y_test[:3].tolist()
        ((60000, 784), [7, 2, 1])
    """
    source = Opener(ReadOptions(**read_options), target).open(data, kind)
    refuse_unused_options([source])
    if not isinstance(source, ImageSource):
        # Images don't need Polars, which is slow to import.
        from deltaprop.data.table_arrays import table_as_arrays

        return table_as_arrays(source, scale)

    training = source.read()
    low, high = brightness_range(training.x) if scale else (0, 1)

    def arrange(images: np.ndarray) -> np.ndarray:
        if scale:
            images = rescale(images, low, high)
        return images.reshape(len(images), -1) if flat else images

    if source.test_part is None:
        return Dataset(arrange(training.x), training.y, None, None)
    test = source.test_part.read(training.form)
    return Dataset(arrange(training.x), training.y, arrange(test.x), test.y)
