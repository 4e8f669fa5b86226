"""JᵀJ, the Gauss-Newton approximation of the loss's second derivatives.

J has a row for each output of each sample: that output's gradient, times the root of the loss's
stiffness there. Backpropagation finds it like any other gradient.
"""

import numpy as np

from deltaprop.engines.reference.backpropagation import backward, forward, gradients, output_error
from deltaprop.maths.activations import get_activation
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array
from deltaprop.parameters import Parameters, flatten


def gradient_and_curvature(
    parameters: Parameters, loss: Loss, x: Array, y: Array, row_weights: Array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Both summed over the rows, in the order of `flatten`. For NumPy arrays only."""
    passes = forward(parameters, x.toarray() if hasattr(x, "toarray") else x)
    z, output = passes[-1].z, parameters.activations[-1]
    delta = output_error(parameters, loss, z, y, row_weights)[1]
    gradient = flatten(gradients(parameters, passes, backward(parameters, passes, delta)))

    output = get_activation(loss.usual_output) if output.name == "identity" else output  # for logits
    a = output.value(z)
    stiffness = loss.stiffness(a, y) * np.ones_like(a)
    roots = np.sqrt(stiffness if row_weights is None else stiffness * row_weights[:, None])
    # Jᵀ is built with the samples along its last axis, where they make long, quick runs.
    transposed = np.empty((len(gradient), a.shape[1], len(a)), a.dtype)
    blocks = np.split(transposed, np.cumsum([array.size for array in parameters.arrays]))
    inputs = [np.ascontiguousarray(layer.x.T)[:, None] for layer in passes]
    for index, unit in enumerate(np.eye(a.shape[1], dtype=a.dtype)):
        for layer, delta in enumerate(backward(parameters, passes, output.backward(z, a, unit * roots))):
            block = blocks[layer].reshape(*parameters.weights[layer].shape, *transposed.shape[1:])
            by_unit = np.ascontiguousarray(delta.T)
            np.multiply(inputs[layer], by_unit, out=block[:, :, index])
            if parameters.biases:
                blocks[len(passes) + layer][:, index] = by_unit
    flat = transposed.reshape(len(gradient), -1)
    return gradient, flat @ flat.T
