"""This is backpropagation, written to be read. It runs on any Array API library.

Rows are samples. For each layer, with inputs x, weights W, biases b and activation f:

    z = x W + b                       weighted sums
    a = f(z)                          outputs, which are the next layer's inputs
    delta = dLoss/dz                  what backpropagation carries from the last layer to the first
    dLoss/dW = xᵀ delta               dLoss/db = the sum of delta over the rows
    dLoss/dx = delta Wᵀ               and the layer below turns that into its own delta
"""

from collections.abc import Sequence
from typing import NamedTuple

from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters


class LayerPass(NamedTuple):
    """This holds what the forward pass computed in one layer."""

    x: Array
    z: Array
    a: Array


def forward(parameters: Parameters, x: Array, masks: Sequence[Array] = ()) -> list[LayerPass]:
    """Runs every layer. With dropout, each hidden layer has a mask that sets some outputs to zero."""
    passes = []
    for layer, activation in enumerate(parameters.activations):
        z = x @ parameters.weights[layer]
        if parameters.biases:
            z = z + parameters.biases[layer]
        a = activation.value(z)
        passes.append(LayerPass(x, z, a))
        x = a * masks[layer] if layer < len(masks) else a
    return passes


def output_error(
    parameters: Parameters, loss: Loss, z: Array, y: Array, row_weights: Array | None = None
) -> tuple[Array, Array]:
    """Returns the loss, summed over outputs and rows, and the last layer's delta."""
    losses, delta = loss.value_and_delta(parameters.activations[-1], z, y)
    if row_weights is not None:
        losses = losses * row_weights[:, None]
        delta = delta * row_weights[:, None]
    return namespace(z).sum(losses), delta


def backward(
    parameters: Parameters, passes: Sequence[LayerPass], delta: Array, masks: Sequence[Array] = ()
) -> list[Array]:
    """Returns every layer's delta, starting from the last layer's."""
    deltas = [delta]
    for layer in reversed(range(len(passes) - 1)):
        upstream = delta @ parameters.weights[layer + 1].T
        if masks:
            upstream = upstream * masks[layer]
        delta = parameters.activations[layer].backward(passes[layer].z, passes[layer].a, upstream)
        deltas.insert(0, delta)
    return deltas


def gradients(parameters: Parameters, passes: Sequence[LayerPass], deltas: Sequence[Array]) -> list[Array]:
    """Returns dLoss/dW for every layer, and then dLoss/db."""
    for_weights = [layer.x.T @ delta for layer, delta in zip(passes, deltas, strict=True)]
    if not parameters.biases:
        return for_weights
    for_biases = [namespace(delta).sum(delta, axis=0) for delta in deltas]
    return for_weights + for_biases


def backpropagate(
    parameters: Parameters,
    loss: Loss,
    x: Array,
    y: Array,
    row_weights: Array | None = None,
    masks: Sequence[Array] = (),
) -> tuple[Array, list[Array]]:
    """Returns the loss and its gradient, both summed over the rows."""
    passes = forward(parameters, x, masks)
    total, delta = output_error(parameters, loss, passes[-1].z, y, row_weights)
    deltas = backward(parameters, passes, delta, masks)
    return total, gradients(parameters, passes, deltas)
