"""Noticing that training has stopped helping."""

import math
from dataclasses import dataclass, field

import numpy as np

from deltaprop.parameters import Parameters


@dataclass
class EarlyStoppingState:
    """Follows a number that should fall, and remembers the weights at its lowest."""

    best: float = math.inf
    waited: int = 0  # epochs since it last fell by the tolerance
    best_arrays: list[np.ndarray] = field(default_factory=list)

    def see(self, value: float, tolerance: float, parameters: Parameters | None = None) -> None:
        self.waited = self.waited + 1 if value > self.best - tolerance else 0
        if value < self.best:
            self.best = value
            if parameters is not None:
                self.remember(parameters)

    def remember(self, parameters: Parameters) -> None:
        self.best_arrays = [array.copy() for array in parameters.arrays]

    def restore(self, parameters: Parameters) -> None:
        if self.best_arrays:
            parameters.assign(self.best_arrays)
