"""JᵀJ, the Gauss-Newton approximation of the loss's second derivatives.

J has a row for each output of each sample: the gradient that `Loss.curvature_delta` sends back.
"""

from deltaprop.engines.reference.backpropagation import backward, forward
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters


def curvature(
    parameters: Parameters, loss: Loss, x: Array, y: Array, row_weights: Array | None = None
) -> Array:
    """Summed over the rows, in the order of `flatten`."""
    passes, xp, total = forward(parameters, x.toarray() if hasattr(x, "toarray") else x), namespace(y), 0
    units = xp.eye(y.shape[1], dtype=y.dtype, device=y.device)
    for unit in xp.unstack(units):
        delta = loss.curvature_delta(parameters.activations[-1], passes[-1].z, y, unit * xp.ones_like(y))
        deltas = backward(
            parameters, passes, delta if row_weights is None else delta * row_weights[:, None] ** 0.5
        )
        pairs = zip(passes, deltas, strict=True)
        parts = [layer.x[:, :, None] * delta[:, None, :] for layer, delta in pairs]
        parts += deltas * bool(parameters.biases)
        jacobian = xp.concat([xp.reshape(part, (y.shape[0], -1)) for part in parts], axis=1)
        total = total + jacobian.T @ jacobian
    return total
