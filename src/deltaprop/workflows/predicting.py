"""Predictions as a table."""

from typing import Any

import numpy as np

from deltaprop.data.loading import Target
from deltaprop.errors import SettingError
from deltaprop.models import Model


def prediction_columns(
    model: Model, data: Any, target: Target, ahead: int | None, **reading: Any
) -> dict[str, list[Any]]:
    """A value in each column for each sample, in order."""
    if hasattr(model, "predict_table"):
        return dict(model.predict_table(data, ahead, **reading).to_dict(as_series=False))
    if ahead is not None:
        raise SettingError("Only a model of a series can look ahead: train one with --lags N.")
    if model.classes is None:
        outputs = model.predict(data, target)
        if outputs.ndim == 1:
            return {"prediction": outputs.tolist()}
        return {f"prediction_{number}": column.tolist() for number, column in enumerate(outputs.T)}
    probabilities = model.predict_proba(data, target)
    return {
        "prediction": model.classes[probabilities.argmax(axis=1)].tolist(),
        "confidence": probabilities.max(axis=1).astype(np.float64).round(4).tolist(),
    }
