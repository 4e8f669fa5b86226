"""`show` draws a labelled sheet of images."""

import numpy as np
from PIL import Image

from deltaprop.checks import check_count
from deltaprop.data.opening import Opener
from deltaprop.data.read_options import ColumnNames
from deltaprop.data.source import refuse_unused_options
from deltaprop.errors import DataError, SettingError
from deltaprop.images.brightness import brightness_range, rescale
from deltaprop.images.sheet import draw_sheet, to_png
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.runtime import files, output_kinds
from deltaprop.runtime.files import PathLike

MAX_SAMPLES = 2500
MAX_CAPTION_LENGTH = 16
MIN_COLUMNS = 10


@checks_keywords
def show(
    data: object, output: PathLike | None = None, *, count: int = 100, target: ColumnNames = None
) -> Image.Image:
    """Returns a sheet with the first images of each class, and their labels. Jupyter displays it by itself.

    Args:
        data: "mnist", a file or a folder of images, or arrays.
        output: A PNG file to save the sheet to.
        count: The number of images, which is at most 2,500.
        target: The label column of a CSV file, by name or by position from 0.

    Example:
        >>> import deltaprop as dp
        >>> dp.show("mnist", count=30).mode
        'RGB'
    """
    if check_count("count", count) > MAX_SAMPLES:
        raise SettingError(
            tr("A sheet holds at most {max_samples} samples: lower the count.", max_samples=MAX_SAMPLES)
        )
    source = Opener(target=target).open_images(data)
    refuse_unused_options([source])
    if output is not None:
        path = files.check_output(output, output_kinds.PICTURE, source.files())
        if path.suffix.lower() != ".png":
            raise SettingError(
                tr("The sheet is a PNG picture: end the name {output} with .png.", output=output)
            )

    samples = source.read()
    images = samples.x[..., 0] if samples.x.shape[3:] == (1,) else samples.x
    is_grey = images.ndim == 3
    is_colour = images.shape[3:] == (3,)
    if not (is_grey or is_colour):
        raise DataError(
            tr(
                "The samples of {samples_name} have shape {images_shape}: only pictures can be shown.",
                samples_name=samples.name,
                images_shape=images.shape[1:],
            )
        )
    if samples.y is None or samples.y.ndim > 1:
        chosen = np.arange(min(count, len(images)))
        captions = [f"#{position + 1}" for position in chosen]
    else:
        chosen = _first_of_each_class(samples.y, count)
        captions = [str(label)[:MAX_CAPTION_LENGTH] for label in samples.y[chosen]]

    columns = min(len(chosen), max(MIN_COLUMNS, round(len(chosen) ** 0.5)))
    sheet = draw_sheet(rescale(images[chosen], *brightness_range(images)), captions, columns)
    if output is not None:
        files.write(output, to_png(sheet))
    return sheet


def _first_of_each_class(labels: np.ndarray, count: int) -> np.ndarray:
    """Returns the positions of `count` samples, shared evenly among the classes and sorted by class."""
    by_class = np.argsort(labels, kind="stable")
    class_starts = np.searchsorted(labels[by_class], labels[by_class])
    rank_in_class = np.arange(len(labels)) - class_starts
    lowest_ranks = np.argsort(rank_in_class, kind="stable")[:count]
    return by_class[np.sort(lowest_ranks)]
