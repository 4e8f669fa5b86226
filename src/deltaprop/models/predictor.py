"""A predictor applies an ensemble to one kind of data. Each method of `Model` hands its work to one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np

from deltaprop.data.source import Source
from deltaprop.language import translatable
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.runtime.cluster import Cluster

if TYPE_CHECKING:
    import polars as pl

NOT_A_SERIES = translatable("Only a model of a series can look ahead: train one with --ahead N.")


class Predictor(Protocol):
    """This is an ensemble together with opened data. Of data with a test part, it uses that part."""

    @property
    def source(self) -> Source: ...

    def outputs(self) -> np.ndarray:
        """Returns a row of probabilities or quantities for each sample."""

    def frames(
        self, ahead: int | None, cluster: Cluster | None, for_sheet: bool = False
    ) -> Iterator["pl.DataFrame"]:
        """Yields the table of predictions, a chunk at a time.

        With `ahead`, that is the table of a forecast. With `for_sheet`, the data's own numbers get decimal
        points, so that a workbook can store them as numbers.
        """

    def forecast(self, ahead: int) -> np.ndarray:
        """Returns a row for each step after the end of a series."""

    def forecast_frame(self, ahead: int | None) -> "pl.DataFrame":
        """Returns the table of a forecast."""

    def evaluate(self) -> Evaluation:
        """Returns the predictions beside the truth."""


def prediction_columns(
    outputs: np.ndarray, classes: np.ndarray | None, targets: list[str]
) -> dict[str, np.ndarray]:
    """Returns the columns that every table of predictions has, by name."""
    if classes is not None:
        confidence = outputs.max(axis=1).astype(np.float64).round(4)
        return {"prediction": classes[outputs.argmax(axis=1)], "confidence": confidence}
    return dict(zip(prediction_names(targets), outputs.T, strict=True))


def prediction_names(targets: list[str], prefix: str = "prediction") -> list[str]:
    return [prefix] if len(targets) == 1 else [f"{prefix}_{name}" for name in targets]
