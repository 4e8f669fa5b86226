"""Predictions as a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.loading import Target, read_part
from deltaprop.errors import SettingError
from deltaprop.models import Model
from deltaprop.models.tables.model import TableModel


def predictions(
    model: Model, data: Any, target: Target, ahead: int | None, scheduler: Any, **reading: Any
) -> Iterator[pl.DataFrame]:
    """A row for each sample, in order, a piece at a time."""
    if isinstance(model, TableModel):
        return model.predict_pieces(data, ahead, scheduler, **reading)
    if ahead is not None:
        raise SettingError("Only a model of a series can look ahead: train one with --lags N.")
    if scheduler is not None:
        raise SettingError("Only tables are predicted on a cluster: leave out --scheduler.")
    return iter([_of_samples(model, data, target)])


def _of_samples(model: Model, data: Any, target: Target) -> pl.DataFrame:
    samples = read_part(data, target, form=model.encoding.form)
    if model.classes is None:
        outputs = model.predict(samples)
        names = (
            ["prediction"] if outputs.ndim == 1 else [f"prediction_{at}" for at in range(outputs.shape[1])]
        )
        return pl.DataFrame(outputs.reshape(len(outputs), -1), names, orient="row")
    probabilities = model.predict_proba(samples)
    confidence = probabilities.max(axis=1).astype(np.float64).round(4)
    named = {} if samples.files is None else {"file": samples.files}
    return pl.DataFrame(
        {**named, "prediction": model.classes[probabilities.argmax(axis=1)], "confidence": confidence}
    )
