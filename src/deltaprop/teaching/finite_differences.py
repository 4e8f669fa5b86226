"""This module measures the slopes of a loss by finite differences.

Each slope comes with a margin of error, which covers rounding, curvature and kinks. A kink is a
point where the slope jumps, as ReLU's does at zero.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RELATIVE_MARGIN = 1e-5  # Every slope may be off by this share of its size.
NOISE_MARGIN = 8  # Rounding may be this many times larger than it was measured to be.
MAX_STEP = 1e-2
STEP_DIVISOR = 4  # Each new attempt divides the step by this.
MAX_ATTEMPTS = 8

# Rounding noise is measured at a few points, very close together, on a random line.
NOISE_POINTS = 9
NOISE_SPACING = 1e-7
MAX_PRECISE_NOISE = 1e-10  # More noise than this share of the loss means less precision than float64.
MIN_DIVISOR = 1e-300  # This stands in for zero in a division.


class Slopes(NamedTuple):
    """These are the measured slopes of the loss at some entries of one array."""

    indices: np.ndarray  # They count through the flattened array.
    values: np.ndarray
    margins: np.ndarray

    def mismatches(self, gradient: np.ndarray) -> np.ndarray:
        """Returns True for each measured entry at which the gradient is outside the margin, or is NaN."""
        errors = np.abs(gradient.ravel()[self.indices] - self.values)
        return ~(errors <= self.margins)

    def agree_with(self, gradient: np.ndarray) -> bool:
        """Returns whether the gradient is within the margin at every measured entry."""
        return not self.mismatches(gradient).any()


class FiniteDifferences:
    """This class changes `arrays` a little, in place, to see how `loss` responds. It always undoes that."""

    def __init__(
        self, loss: Callable[[], float], arrays: Sequence[np.ndarray], random: np.random.Generator
    ) -> None:
        self._loss = loss
        self._arrays = arrays
        self._random = random
        self._centre = loss()
        self._noise, self.is_low_precision = self._measure_noise()
        # The cube root is the usual balance between rounding, which harms a short step, and
        # curvature, which harms a long one.
        relative_noise = self._noise / max(abs(self._centre), self._noise)
        self._step = min(MAX_STEP, relative_noise ** (1 / 3))

    def slopes(self, array: np.ndarray, claimed: np.ndarray, entries: int) -> Slopes:
        """Measures the slopes at up to `entries` entries of an array. `claimed` is the user's gradient.

        Of a larger array, it takes the entries with the largest claimed slopes, some random entries,
        and the entry that is most likely to be wrong.
        """
        claimed = np.nan_to_num(claimed.ravel())
        indices = np.arange(array.size)
        if array.size > entries:
            largest = np.argsort(-np.abs(claimed))[: entries // 4]
            others = self._random.choice(array.size, entries - len(largest) - 1, replace=False)
            indices = np.unique([*largest, *others, self._find_worst_entry(array, claimed)])
        measurements = [self._slope(array, index, claimed[index]) for index in indices.tolist()]
        values, margins = np.array(measurements).reshape(-1, 2).T
        return Slopes(indices, values, margins)

    def _loss_after(self, array: np.ndarray, indices: np.ndarray, change: np.ndarray | float) -> float:
        """Returns the loss while `change` is added to some entries of the array."""
        original = array.flat[indices]
        try:
            array.flat[indices] = original + np.asarray(change)  # As an array, it is added in float64.
            return self._loss()
        finally:
            array.flat[indices] = original

    def _measure_noise(self) -> tuple[float, bool]:
        """Returns how much rounding disturbs the loss, and whether that is more than in float64.

        Along a very short line, the fourth differences of a smooth loss are zero. Whatever remains
        of them comes from rounding.
        """
        losses = [self._centre]
        noise = 0.0
        for array in self._arrays:
            indices = np.arange(array.size)
            direction = self._random.normal(0, NOISE_SPACING, array.size)
            distances = range(1, NOISE_POINTS + 1)
            line = [self._loss_after(array, indices, direction * distance) for distance in distances]
            fourth_differences = np.abs(np.diff(line, 4))
            noise = max(noise, float(np.median(fourth_differences)) / 4)
            losses += line
        is_float32 = _look_like_float32(losses) or any(array.dtype != np.float64 for array in self._arrays)
        is_low_precision = is_float32 or noise > MAX_PRECISE_NOISE * abs(self._centre)
        epsilon = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
        largest_loss = max(abs(loss) for loss in losses)
        return max(noise, epsilon * largest_loss, MIN_DIVISOR), is_low_precision

    def _slope(self, array: np.ndarray, index: int, claimed: float) -> tuple[float, float]:
        """Returns the central difference at one entry, and its margin.

        The step shrinks until the slope agrees with the claimed one, or settles on another value.
        """
        indices = np.array([index])
        step = self._step * max(1, abs(float(array.flat[index])))
        previous = claimed
        for attempt in range(MAX_ATTEMPTS):
            above = self._loss_after(array, indices, step)
            below = self._loss_after(array, indices, -step)
            slope = (above - below) / (2 * step)
            rounding = NOISE_MARGIN * self._noise / step + RELATIVE_MARGIN * abs(slope)
            # The slope to the left and the slope to the right are both this far from the central one.
            spread = abs(above - 2 * self._centre + below) / (2 * step)
            drift = abs(slope - previous)
            margin = rounding + spread
            if attempt > 0:  # At first `previous` is the user's number, which must not widen the margin.
                margin += drift
            has_settled = drift <= rounding
            is_smooth = spread <= STEP_DIVISOR**2 * rounding
            if has_settled and is_smooth:
                break
            step /= STEP_DIVISOR
            previous = slope
        if not math.isfinite(margin):
            return 0.0, math.inf
        return slope, margin

    def _find_worst_entry(self, array: np.ndarray, claimed: np.ndarray) -> int:
        """Finds a wrong entry among many by bisection. A random direction tests a whole half at once."""
        signs = self._random.choice([-1.0, 1.0], array.size)

        def error(half: np.ndarray) -> float:
            """Returns how far the real change of the loss is from the change that the gradient predicts."""
            change = signs[half] * self._step / len(half) ** 0.25
            above = self._loss_after(array, half, change)
            below = self._loss_after(array, half, -change)
            return abs((above - below) / 2 - float(claimed[half] @ change))

        indices = np.arange(array.size)
        while len(indices) > 1:
            indices = max(np.array_split(indices, 2), key=error)
        return int(indices[0])


def _look_like_float32(losses: list[float]) -> bool:
    """Returns whether the losses fit into float32 exactly, and rounding has made many of them equal."""
    with np.errstate(over="ignore"):
        fit_exactly = all(float(np.float32(loss)) == loss for loss in losses)
    return fit_exactly and len(set(losses)) <= NOISE_POINTS
