"""Samples as they were stored, and where they came from."""

from dataclasses import dataclass

import numpy as np

from deltaprop.errors import DataError

MNIST_SHAPE = (28, 28)


@dataclass(frozen=True)
class Samples:
    x: np.ndarray
    y: np.ndarray | None
    name: str
    form: str = ""  # what was made of picture files: "glyphs" or "thumbnails"
    files: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def labels(self) -> np.ndarray:
        if self.y is None:
            raise DataError(
                f"There are no labels in {self.name}, so it can only be predicted: "
                "give a folder for each class, CSV with a label column, or IDX images beside their labels."
            )
        return self.y

    def select(self, chosen: np.ndarray) -> "Samples":
        y, files = (None if each is None else each[chosen] for each in (self.y, self.files))
        return Samples(self.x[chosen], y, self.name, self.form, files)


def whole_if_possible(labels: np.ndarray) -> np.ndarray:
    """Labels stored as 3.0 are the class 3."""
    if (
        labels.dtype.kind in "iuf"
        and (np.abs(labels.astype(np.float64)) < 2**53).all()
        and (labels % 1 == 0).all()
    ):
        return labels.astype(np.int64)
    return labels
