"""This module checks the sizes of a new `Network`, and chooses its activations and its loss."""

from collections.abc import Sequence

import numpy as np

from deltaprop.checks import check_count
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.losses import Loss, get_loss
from deltaprop.training.choices import check_loss_suits_output, choose_activations

DEFAULT_HUBER_DELTA = 1.0


def check_sizes(sizes: Sequence[int]) -> list[int]:
    """Returns the sizes of the layers as plain integers, or raises `SettingError`."""
    if np.ndim(sizes) != 1 or len(sizes) < 2:
        raise SettingError(
            tr(
                "sizes must list at least the inputs and the outputs, like [2, 4, 1], not {sizes!r}.",
                sizes=sizes,
            )
        )
    return [check_count(tr("Each layer's size"), size) for size in sizes]


def choose_activations_and_loss(
    sizes: Sequence[int],
    activation: str | Activation | Sequence[str | Activation],
    output: str | Activation | None,
    loss_name: str | None,
    label_smoothing: float,
    huber_delta: float,
) -> tuple[tuple[Activation, ...], Loss]:
    """Returns every layer's activation, and the loss. The output and the loss each default from the other."""
    layers = len(sizes) - 1
    outputs = sizes[-1]
    if output is None and isinstance(activation, list | tuple) and len(activation) == layers:
        output = activation[-1]
        activation = activation[:-1]
    output_name = None if output is None else get_activation(output).name

    if not loss_name:
        loss_name = "cross_entropy" if output_name == "softmax" else "squared"
    # Several outputs are classes that exclude each other, unless their activation treats each by itself.
    are_exclusive = outputs > 1 and output_name in (None, "softmax", "identity")
    loss = get_loss(loss_name, are_exclusive, label_smoothing, huber_delta)
    if huber_delta != DEFAULT_HUBER_DELTA and loss.name != "huber":
        raise SettingError(
            tr(
                'The {loss_name} loss has no huber_delta: leave it out, or use loss="huber".',
                loss_name=loss.name,
            )
        )

    activations = choose_activations(activation, output or loss.usual_output, layers - 1)
    check_loss_suits_output(loss, activations[-1], outputs)
    return activations, loss
