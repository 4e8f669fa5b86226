"""Slopes by finite differences, each with a margin that covers rounding, curvature and kinks."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RELATIVE_MARGIN = 1e-5
NOISE_MARGIN = 8
SHRINK = 4
MOST_STEPS = 8


class Slopes(NamedTuple):
    """Of the loss, at some flat `places` of one array."""

    places: np.ndarray
    values: np.ndarray
    margins: np.ndarray

    def misses(self, gradient: np.ndarray) -> np.ndarray:
        return ~(np.abs(gradient.ravel()[self.places] - self.values) <= self.margins)


class FiniteDifferences:
    """Nudges `arrays` in place, which `loss` reads, and always puts them back."""

    def __init__(
        self, loss: Callable[[], float], arrays: Sequence[np.ndarray], random: np.random.Generator
    ) -> None:
        self._loss, self._arrays, self._random = loss, arrays, random
        self.centre = loss()
        self._noise = self._measure_noise()
        # The usual balance between rounding, which falls with the step, and curvature, which grows.
        self._step = min(1e-2, (self._noise / max(abs(self.centre), self._noise)) ** (1 / 3))

    def _moved(self, array: np.ndarray, places: np.ndarray, change: np.ndarray) -> float:
        kept = array.flat[places]
        try:
            array.flat[places] = kept + change
            return self._loss()
        finally:
            array.flat[places] = kept

    def _measure_noise(self) -> float:
        """Along a short line a smooth loss has no fourth differences; what is left is rounding."""
        losses, noise = [self.centre], 0.0
        for array in self._arrays:
            places, direction = np.arange(array.size), self._random.normal(0, 1e-7, array.size)
            line = [self._moved(array, places, direction * distance) for distance in range(1, 10)]
            noise = max(noise, float(np.median(np.abs(np.diff(line, 4)))) / 4)
            losses += line
        with np.errstate(over="ignore"):
            is_single = all(float(np.float32(loss)) == loss for loss in losses) and len(set(losses)) < 10
        is_single |= any(array.dtype != np.float64 for array in self._arrays)
        self.is_coarse = is_single or noise > 1e-10 * abs(self.centre)
        epsilon = float(np.finfo(np.float32 if is_single else np.float64).eps)
        return max(noise, epsilon * max(map(abs, losses)), 1e-300)

    def _slope(self, array: np.ndarray, place: int, claimed: float) -> tuple[float, float]:
        """The step shrinks until the slope agrees with the claim, or settles on another value."""
        step, previous = self._step * max(1, abs(float(array.flat[place]))), claimed
        for attempt in range(MOST_STEPS):
            above, below = (self._moved(array, np.array([place]), np.array(each)) for each in (step, -step))
            slope = (above - below) / (2 * step)
            rounding = NOISE_MARGIN * self._noise / step + RELATIVE_MARGIN * abs(slope)
            spread = abs(above - 2 * self.centre + below) / (2 * step)  # reaches both one-sided slopes
            drift = abs(slope - previous)
            margin = rounding + spread + (drift if attempt else 0)
            if drift <= rounding and spread <= SHRINK**2 * rounding:
                break
            step, previous = step / SHRINK, slope
        return (slope, margin) if math.isfinite(margin) else (0.0, math.inf)

    def _suspect(self, array: np.ndarray, claimed: np.ndarray) -> int:
        """Finds a wrong entry among many by halving: a random direction tests a whole half at once."""
        places, signs = np.arange(array.size), self._random.choice([-1.0, 1.0], array.size)

        def gap(part: np.ndarray) -> float:
            change = signs[part] * self._step / len(part) ** 0.25
            rise = (self._moved(array, part, change) - self._moved(array, part, -change)) / 2
            return abs(rise - float(claimed[part] @ change))

        while len(places) > 1:
            places = max(np.array_split(places, 2), key=gap)
        return int(places[0])

    def slopes(self, array: np.ndarray, claimed: np.ndarray, entries: int) -> Slopes:
        """At every entry or, of a larger array, at the largest claimed, at random ones and at a suspect."""
        claimed, places = np.nan_to_num(claimed.ravel()), np.arange(array.size)
        if array.size > entries:
            largest = np.argsort(-np.abs(claimed))[: entries // 4]
            others = self._random.choice(array.size, entries - len(largest) - 1, replace=False)
            places = np.unique([*largest, *others, self._suspect(array, claimed)])
        found = np.array([self._slope(array, place, claimed[place]) for place in places.tolist()]).reshape(
            -1, 2
        )
        return Slopes(places, *found.T)
