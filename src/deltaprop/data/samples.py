"""These types hold samples and their labels, as they were stored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deltaprop.errors import DataError
from deltaprop.language import tr

MNIST_SHAPE = (28, 28)
MAX_EXACT_INTEGER = 2**53  # A float holds every whole number below this.


class Dataset(NamedTuple):
    """This is what `load_data` returns. Labels or a test part that the data lacks are None."""

    x: np.ndarray
    # With `| None` here, type checkers would make every user of MNIST test for it.
    y: np.ndarray | Any
    x_test: np.ndarray | Any
    y_test: np.ndarray | Any


@dataclass(frozen=True)
class Samples:
    """These are images or, for a `Model` of the user's own network, samples of any shape."""

    x: np.ndarray
    y: np.ndarray | None
    name: str
    form: str = ""  # Picture files are made into "glyphs" or "thumbnails".
    files: np.ndarray | None = None  # These are the names of those picture files.

    def __len__(self) -> int:
        return len(self.x)

    @property
    def labels(self) -> np.ndarray:
        """This is `y`, for the callers that can't do without it."""
        if self.y is None:
            raise DataError(
                tr(
                    "There are no labels in {name}, so it can only be predicted: "
                    "give a folder for each class, CSV with a label column, "
                    "or IDX images beside their labels.",
                    name=self.name,
                )
            )
        return self.y


def whole_if_possible(labels: np.ndarray) -> np.ndarray:
    """Returns integers if all labels are whole numbers, so that a label stored as 3.0 is the class 3."""
    if labels.dtype.kind not in "iuf":
        return labels
    are_exact = np.abs(labels.astype(np.float64)) < MAX_EXACT_INTEGER
    return labels.astype(np.int64) if are_exact.all() and (labels % 1 == 0).all() else labels
