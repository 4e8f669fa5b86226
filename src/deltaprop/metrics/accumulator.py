"""Sums from which the scores follow. Those of a table's pieces add up to the table's."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class MetricAccumulator:
    """The arrays have a number for each quantity, and are empty for classes."""

    rows: int
    wrong: int
    errors: np.ndarray  # three rows: squared, absolute, and relative to the truth
    mean: np.ndarray  # of the truth
    scatter: np.ndarray  # its squared distances from that mean

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def of(cls, y: np.ndarray, outputs: np.ndarray, classifies: bool) -> "MetricAccumulator":
        if classifies:
            wrong = int(np.count_nonzero(outputs.argmax(axis=1) != y[:, 0]))
            return cls(len(y), wrong, np.empty((3, 0)), np.empty(0), np.empty(0))
        sizes = np.abs(outputs - y)
        errors = np.array([each.sum(axis=0) for each in (sizes**2, sizes, sizes / np.abs(y))])
        return cls(len(y), 0, errors, y.mean(axis=0), y.var(axis=0) * len(y))

    def __add__(self, other: "MetricAccumulator") -> "MetricAccumulator":
        rows, gap = self.rows + other.rows, other.mean - self.mean
        scatter = self.scatter + other.scatter + gap**2 * (self.rows * other.rows / rows)
        mean = self.mean + gap * (other.rows / rows)
        return MetricAccumulator(rows, self.wrong + other.wrong, self.errors + other.errors, mean, scatter)

    def scores(self, chosen: list[int] | slice = slice(None)) -> dict[str, Any]:
        if not self.mean.size:
            return {"accuracy": (self.rows - self.wrong) / self.rows, "errors": self.wrong}
        errors, scatter = self.errors[:, chosen], self.scatter[chosen]
        squared, absolute, relative = (errors.mean(axis=1) / self.rows).tolist()
        return {
            "rmse": squared**0.5,
            "mae": absolute,
            "mape": relative if np.isfinite(relative) else None,
            "r2": float(np.mean(1 - errors[0] / scatter)) if scatter.all() else None,
        }
