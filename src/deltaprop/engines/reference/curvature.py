"""This module computes JᵀJ, the Gauss-Newton approximation of the loss's second derivatives.

The Jacobian J has a row for each output of each sample. That row is the gradient which comes from
backpropagating `Loss.curvature_delta`.
"""

from deltaprop.engines.reference.backpropagation import backward, forward
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters


def curvature(
    parameters: Parameters, loss: Loss, x: Array, y: Array, row_weights: Array | None = None
) -> Array:
    """Returns JᵀJ, summed over the rows, in the order of `flatten`."""
    xp = namespace(y)
    samples, outputs = y.shape
    passes = forward(parameters, x.toarray() if hasattr(x, "toarray") else x)
    total = 0
    for unit in xp.unstack(xp.eye(outputs, dtype=y.dtype, device=y.device)):
        last_delta = loss.curvature_delta(parameters.activations[-1], passes[-1].z, y, unit * xp.ones_like(y))
        if row_weights is not None:
            last_delta = last_delta * row_weights[:, None] ** 0.5  # J appears twice in JᵀJ.
        deltas = backward(parameters, passes, last_delta)

        # These gradients are not summed: each sample keeps its own.
        gradients = [
            layer.x[:, :, None] * delta[:, None, :] for layer, delta in zip(passes, deltas, strict=True)
        ]
        if parameters.biases:
            gradients += deltas
        jacobian = xp.concat([xp.reshape(gradient, (samples, -1)) for gradient in gradients], axis=1)
        total = total + jacobian.T @ jacobian
    return total
