"""JᵀJ, the Gauss-Newton approximation of the loss's second derivatives.

J has a row for each output of each sample: the gradient that `Loss.curvature_delta` sends back.
"""

import numpy as np

from deltaprop.engines.reference.backpropagation import backward, forward
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array
from deltaprop.parameters import Parameters


def curvature(
    parameters: Parameters, loss: Loss, x: Array, y: Array, row_weights: Array | None = None
) -> Array:
    """Summed over the rows, in the order of `flatten`. For NumPy arrays only."""
    passes, total = forward(parameters, x.toarray() if hasattr(x, "toarray") else x), 0
    for unit in np.eye(y.shape[1], dtype=y.dtype):
        delta = loss.curvature_delta(parameters.activations[-1], passes[-1].z, y, unit * np.ones_like(y))
        deltas = backward(
            parameters, passes, delta if row_weights is None else delta * row_weights[:, None] ** 0.5
        )
        products = [layer.x[:, :, None] * delta[:, None] for layer, delta in zip(passes, deltas, strict=True)]
        jacobian = np.hstack(
            [part.reshape(len(y), -1) for part in products + deltas * bool(parameters.biases)]
        )
        total = total + jacobian.T @ jacobian
    return total
