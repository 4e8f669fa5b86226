"""This module notices when training has stopped helping."""

import math
from dataclasses import dataclass, field

import numpy as np

from deltaprop.parameters import Parameters


@dataclass
class EarlyStoppingState:
    """This state follows a value that should fall, such as a loss, and keeps the weights at its lowest."""

    best_value: float = math.inf
    epochs_without_improvement: int = 0
    best_arrays: list[np.ndarray] = field(default_factory=list)

    def update(self, value: float, tolerance: float, parameters: Parameters | None = None) -> None:
        """Takes in one epoch's value. It is an improvement if it beats the best by at least `tolerance`.

        If `parameters` is given and the value is the lowest so far, a copy of the weights is kept.
        """
        if value > self.best_value - tolerance:
            self.epochs_without_improvement += 1
        else:
            self.epochs_without_improvement = 0
        if value < self.best_value:
            self.best_value = value
            if parameters is not None:
                self.save_weights(parameters)

    def save_weights(self, parameters: Parameters) -> None:
        """Keeps a copy of these weights as the best ones."""
        self.best_arrays = [array.copy() for array in parameters.arrays]

    def restore_weights(self, parameters: Parameters) -> None:
        """Copies the best weights into `parameters`, if any were kept."""
        if self.best_arrays:
            parameters.assign(self.best_arrays)
