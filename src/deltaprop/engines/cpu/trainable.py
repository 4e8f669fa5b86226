"""This module holds the working copy of one array of weights or biases."""

import numpy as np

from deltaprop.engines.cpu.allocation import MAX_LANES, padded_zeros, round_up


class Trainable:
    """This holds weights or biases, the optimizer's state for them, and their gradients.

    Each share that finds the gradient for its own rows has a copy of the gradient. The copies lie
    one below another in `gradients`, and `gradient_spacing` rows apart.
    """

    def __init__(self, shape: tuple[int, int], dtype: np.dtype, slots: int, gradient_count: int) -> None:
        rows, columns = shape
        self.values = padded_zeros(rows, columns, dtype)
        self.state = [padded_zeros(rows, columns, dtype) for _ in range(slots)]
        self.gradient_count = gradient_count
        self.gradient_spacing = round_up(rows, MAX_LANES)
        self.gradients = padded_zeros(gradient_count * self.gradient_spacing, columns, dtype)

    def gradient(self, share: int) -> np.ndarray:
        """Returns one share's copy of the gradient."""
        start = share * self.gradient_spacing
        return self.gradients[start : start + len(self.values)]

    def total_gradient(self) -> np.ndarray:
        """Returns the sum of all shares' gradients. It may be a view of the buffer."""
        total = self.gradient(0)
        for share in range(1, self.gradient_count):
            total = total + self.gradient(share)
        return total
