"""This module turns models and tables into the numbers that the page shows."""

import base64
from typing import NamedTuple

import numpy as np
import polars as pl

import deltaprop as dp
from deltaprop.data.opening import Opener
from deltaprop.data.read_options import ReadOptions
from deltaprop.metrics.backtest import Backtest, Outlook
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.tables.encoding import TableEncoding

JsonObject = dict[str, object]

# These limits keep a view quick to make and to draw.
MAX_SCORED_ROWS = 600
MAX_SCATTER_POINTS = 1200
MAX_SHOWN_UNITS = 36
MAX_SHOWN_CLASSES = 64
SHOWN_DIGITS = 6
BOUNDARY_GRID = 60  # A decision boundary is drawn with this many cells along each side.
BOUNDARY_MARGIN = 0.06  # It reaches beyond the points by this share of their range.


class ScoredView(NamedTuple):
    """This is what the page shows of a model at one moment."""

    score: float  # It is the accuracy or the RMSE.
    view: JsonObject


def pack(values: np.ndarray) -> str:
    """Rounds values from 0 to 1 to one byte each, and returns the bytes in Base64."""
    shares = np.nan_to_num(values).clip(0, 1)
    rounded = (shares * 255 + 0.5).astype(np.uint8)
    return base64.b64encode(rounded.tobytes()).decode()


def pack_signed(values: np.ndarray) -> str:
    """Packs values of either sign. Zero becomes the middle byte, and the largest value reaches an end."""
    width = 2 * np.abs(values).max() + 1e-30  # The tiny term prevents a division by zero.
    return pack(0.5 + values / width)


class DigitViewer:
    """This class shows the first layer's weights of a model for MNIST.

    Its score is the test accuracy. That is only shown, and nothing is chosen by it.
    """

    def __init__(self) -> None:
        _, _, self._x_test, self._y_test = dp.load_data("mnist")

    def look_at(self, model: dp.Model) -> ScoredView:
        """Returns the model's score and its view."""
        weights_by_unit = model.networks[0].weights[0].T[:MAX_SHOWN_UNITS]
        kind = "directions" if model.encoding.kind == "handwriting" else "weights"
        units = [pack_signed(weights) for weights in weights_by_unit]
        accuracy = model.evaluate(self._x_test, self._y_test)["accuracy"]
        return ScoredView(accuracy, {"kind": kind, "units": units})


class TableViewer:
    """This class shows a model's predictions for a random sample of the training rows."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        table = Opener(options).open_table(path).read()
        sample = np.random.default_rng(0).permutation(len(table))[:MAX_SCORED_ROWS]
        self._rows = table.select(np.sort(sample))

    def look_at(self, model: dp.Model) -> ScoredView:
        """Returns the model's score and its view."""
        evaluation = model.open_data(self._rows, None, ReadOptions()).evaluate()
        if model.classes is not None and _has_two_numeric_inputs(model):
            view = _boundary_view(model, model.classes, evaluation)
        else:
            view = prediction_view(evaluation)
        score = evaluation.scores[evaluation.headline]
        return ScoredView(float(np.nan_to_num(score)), view)


def final_view(model: dp.Model, viewer: DigitViewer | TableViewer | None) -> JsonObject | None:
    """Returns the view of a model whose training has ended."""
    evaluation = model.evaluation
    if isinstance(evaluation, Backtest) and evaluation.outlooks:
        return _forecast_view(evaluation.outlooks[0])
    if viewer is None:
        return None
    view = viewer.look_at(model).view
    if evaluation is not None and view["kind"] in ("scatter", "confusion"):
        # The training rows flatter the model, so the last view shows the rows that it has not seen.
        return prediction_view(evaluation) | {"unseen": True}
    return view


def first_rows(frame: pl.DataFrame, count: int) -> JsonObject:
    """Returns a table's size, its names, and its first cells as text."""
    cells = [[_cell_text(cell) for cell in row] for row in frame.head(count).rows()]
    return {"rows": len(frame), "columns": frame.columns, "cells": cells}


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        is_large = abs(cell) >= 10**SHOWN_DIGITS  # An exponent would be harder to read than all its digits.
        return f"{cell:.0f}" if is_large else f"{cell:.{SHOWN_DIGITS}g}"
    return str(cell).removesuffix(" 00:00:00")


def _forecast_view(outlook: Outlook) -> JsonObject:
    """Shows the end of a series, the forecasts that were scored on it, and the forecast of its future."""

    def as_points(rows: np.ndarray) -> list[list[float]]:
        return _to_json(rows.T[np.isfinite(rows).all(axis=0)])

    return {
        "kind": "forecast",
        "name": outlook.title,
        "is_calendar": outlook.is_calendar,
        "history": as_points(outlook.history),
        "backtests": [as_points(backtest) for backtest in outlook.backtests],
        "forecast": as_points(outlook.forecast),
    }


def prediction_view(evaluation: Evaluation) -> JsonObject:
    """Compares the predictions with the truth, in a confusion matrix or in a scatter plot."""
    if evaluation.classes is not None:
        counts = evaluation.confusion
        commonest_first = np.argsort(-counts.sum(axis=1))
        shown = np.sort(commonest_first[:MAX_SHOWN_CLASSES])
        classes = [*evaluation.classes.tolist(), *evaluation.new_classes]
        return {
            "kind": "confusion",
            "classes": [classes[position] for position in shown],
            "class_count": len(classes),
            "counts": counts[shown][:, shown].tolist(),
        }
    points = np.column_stack([evaluation.y[:, 0], evaluation.outputs[:, 0]])
    stride = 1 + len(points) // MAX_SCATTER_POINTS
    return {"kind": "scatter", "points": _to_json(points[::stride]), "name": evaluation.targets[0]}


def _has_two_numeric_inputs(model: dp.Model) -> bool:
    assert isinstance(model.encoding, TableEncoding)
    kinds = [column.kind for column in model.encoding.schema.inputs]
    return kinds == ["number", "number"]


def _boundary_view(model: dp.Model, classes: np.ndarray, evaluation: Evaluation) -> JsonObject:
    """Predicts the class of every cell in a grid around the points."""
    points = evaluation.folds[0].examples.x
    smallest = np.nanmin(points, axis=0)
    largest = np.nanmax(points, axis=0)
    margin = BOUNDARY_MARGIN * (largest - smallest)
    low = smallest - margin
    high = largest + margin
    horizontal, vertical = np.linspace(low, high, BOUNDARY_GRID).T
    # The page draws the rows of the grid from the top down.
    grid = np.stack(np.meshgrid(horizontal, vertical[::-1]), axis=-1).reshape(-1, 2)
    probabilities = model.predict_proba(grid)
    chance = 1 / len(classes)
    confidence = (probabilities.max(axis=1) - chance) / (1 - chance)  # It is 0 for a guess, and 1 if sure.
    is_complete = ~np.isnan(points).any(axis=1)
    return {
        "kind": "boundary",
        "names": list(evaluation.inputs),
        "classes": classes.tolist(),
        "range": _to_json(np.column_stack([low, high])),
        "winners": probabilities.argmax(axis=1).tolist(),
        "margins": pack(confidence),
        "points": _to_json(np.column_stack([points, evaluation.y])[is_complete]),
    }


def _to_json(matrix: np.ndarray) -> list[list[float]]:
    """Returns the rows as lists. JSON has no NaN and no infinity, so finite numbers replace them."""
    return np.nan_to_num(matrix).tolist()
