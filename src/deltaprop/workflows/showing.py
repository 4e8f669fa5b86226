"""`show`: a labelled sheet of samples."""

from typing import Any

import numpy as np
from PIL import Image

from deltaprop.checks import check_count
from deltaprop.data import input_files, read_part
from deltaprop.data.loading import Target, rescale, value_range
from deltaprop.errors import DataError, SettingError
from deltaprop.images.sheet import draw_sheet, to_png
from deltaprop.runtime import files
from deltaprop.runtime.files import PathLike

MOST_SAMPLES = 2500
LONGEST_CAPTION = 16


def show(
    data: Any, output: PathLike | None = None, *, count: int = 100, target: Target = None
) -> Image.Image:
    """The first samples of each class, with their labels. Jupyter displays the picture by itself.

    output: a PNG file to save it to as well.
    """
    if check_count("count", count) > MOST_SAMPLES:
        raise SettingError(f"A sheet holds at most {MOST_SAMPLES} samples: lower the count.")
    if output is not None and files.check_output(output, input_files(data)).suffix.lower() != ".png":
        raise SettingError(f"The sheet is a PNG picture: end the name {output} with .png.")
    samples = read_part(data, target, test=False)
    x = samples.x[..., 0] if samples.x.shape[3:] == (1,) else samples.x
    if x.ndim != 3 and x.shape[3:] != (3,):
        raise DataError(
            f"The samples of {samples.name} have shape {x.shape[1:]}: only pictures can be shown."
        )
    if samples.y is None or samples.y.ndim > 1:
        chosen = np.arange(min(count, len(x)))
        captions = [f"#{position + 1}" for position in chosen]
    else:
        chosen = _evenly_by_class(samples.y, count)
        captions = [str(label)[:LONGEST_CAPTION] for label in samples.y[chosen]]
    sheet = draw_sheet(
        rescale(x[chosen], *value_range(x)), captions, min(len(chosen), max(10, round(len(chosen) ** 0.5)))
    )
    if output is not None:
        files.write(output, to_png(sheet))
    return sheet


def _evenly_by_class(labels: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(labels, kind="stable")
    rank_in_class = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return order[np.sort(np.argsort(rank_in_class, kind="stable")[:count])]
