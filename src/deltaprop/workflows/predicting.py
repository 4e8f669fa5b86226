"""Predictions as a table that a spreadsheet opens safely."""

import csv
import io
import re
from typing import Any

import numpy as np

from deltaprop.data.loading import Target
from deltaprop.models import Model

_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")


def prediction_columns(model: Model, data: Any, target: Target = None) -> dict[str, list[Any]]:
    """A value in each column for each sample, in order."""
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


def to_csv(columns: dict[str, list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    risky = (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and not _NUMBER.fullmatch(cell)
    )
    return f"'{cell}" if risky else cell
