"""A model in training, as the numbers that the page draws."""

import base64
from typing import Any

import numpy as np

import deltaprop as dp
from deltaprop.data.frames import read_table
from deltaprop.metrics.evaluation import Evaluation

SHOWN_ROWS, SHOWN_UNITS, SHOWN_CLASSES, GRID = 600, 36, 12, 60


def packed(values: np.ndarray) -> str:
    """From 0..1, as a byte each."""
    return base64.b64encode(
        (np.nan_to_num(values).clip(0, 1) * 255 + 0.5).astype(np.uint8).tobytes()
    ).decode()


def _listed(values: np.ndarray) -> Any:
    return np.nan_to_num(values).tolist()


class DigitView:
    """The test accuracy is only shown: nothing is chosen by it."""

    def __init__(self) -> None:
        self._test = dp.load_data("mnist")[2:]

    def of(self, model: dp.Model) -> tuple[float, dict[str, Any]]:
        weights = model.networks[0].weights[0].T[:SHOWN_UNITS]
        scaled = 0.5 + weights / (2 * np.abs(weights).max(axis=1, keepdims=True) + 1e-30)
        kind = "directions" if model.encoding.kind == "handwriting" else "weights"
        return model.evaluate(*self._test)["accuracy"], {"kind": kind, "units": list(map(packed, scaled))}


class TableView:
    """On some of the training rows."""

    def __init__(self, path: str) -> None:
        table = read_table(path)
        self._rows = table.select(np.sort(np.random.default_rng(0).permutation(len(table))[:SHOWN_ROWS]))

    def of(self, model: Any) -> tuple[float, dict[str, Any]]:
        assessment = model.assess(self._rows)
        is_plane = model.classes is not None and [each.kind for each in model.schema.inputs] == ["number"] * 2
        view = _boundary(model, assessment) if is_plane else outcomes(assessment)
        return float(np.nan_to_num(assessment.scores[assessment.headline])), view


def outcomes(assessment: Evaluation) -> dict[str, Any]:
    """Predicted against true."""
    if assessment.classes is not None:
        counts = assessment.confusion
        common = np.sort(np.argsort(-counts.sum(axis=1))[:SHOWN_CLASSES])
        return {
            "kind": "confusion",
            "classes": assessment.classes[common].tolist(),
            "counts": counts[common][:, common].tolist(),
        }
    pairs = np.column_stack([assessment.y[:, 0], assessment.outputs[:, 0]])
    return {
        "kind": "scatter",
        "points": _listed(pairs[:: 1 + len(pairs) // (2 * SHOWN_ROWS)]),
        "name": assessment.targets[0],
    }


def _boundary(model: dp.Model, assessment: Evaluation) -> dict[str, Any]:
    assert model.classes is not None
    points = assessment.trials[0].x
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    low, high = low - 0.06 * (high - low), high + 0.06 * (high - low)
    across, up = np.linspace(low, high, GRID).T
    probabilities = model.predict_proba(np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2))
    chance = 1 / len(model.classes)
    return {
        "kind": "boundary",
        "names": list(assessment.inputs),
        "classes": model.classes.tolist(),
        "range": _listed(np.array([low, high]).T),
        "winners": probabilities.argmax(axis=1).tolist(),
        "margins": packed((probabilities.max(axis=1) - chance) / (1 - chance)),
        "points": _listed(np.column_stack([points, assessment.y])[~np.isnan(points).any(axis=1)]),
    }
