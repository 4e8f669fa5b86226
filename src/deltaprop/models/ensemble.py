"""An ensemble computes predictions from samples that are numbers already.

`Model` adds the reading of data.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.checks import check_number
from deltaprop.encoding import Encoding
from deltaprop.errors import DataError, SettingError, ShapeError
from deltaprop.examples import UNKNOWN_CLASS
from deltaprop.language import tr
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.primitives import Array, namespace
from deltaprop.network import Network

MAX_FINGERPRINTS = 20_000
MAX_CLASSES_LISTED = 10


class Ensemble:
    """These networks share an encoding, and their outputs are averaged. There may be just one.

    Attributes:
        networks: The networks.
        encoding: What makes their inputs of a sample.
        classes: The label of each output, or None for quantities. A single output has two labels.
        fingerprints: Hashes of the training examples, or None. Only the lowest are kept: a fair sample.
        shares: Each network's share of the average. They add up to 1. With None, all are equal.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        encoding: Encoding,
        classes: ArrayLike | None,
        fingerprints: np.ndarray | None,
        shares: Sequence[float] | None = None,
    ) -> None:
        self.networks = list(networks)
        self.encoding = encoding
        self.classes = None if classes is None else np.asarray(classes)
        self.fingerprints = None if fingerprints is None else np.unique(fingerprints)[:MAX_FINGERPRINTS]
        self.shares = None if shares is None else _check_shares(shares, len(self.networks))
        self._check_sizes()

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Returns the probabilities or the quantities for samples, which it encodes in blocks."""
        encode = self.encoding.encoder(x)
        block_rows = self.encoding.block_rows
        totals = []
        with np.errstate(over="ignore"):
            for start in range(0, len(x), block_rows):
                inputs = encode(np.arange(start, min(len(x), start + block_rows)))
                outputs = (network.forward(inputs) for network in self.networks)
                totals.append(sum(self.contribution(position, each) for position, each in enumerate(outputs)))
        return self.combine(np.concatenate(totals), x)

    def contribution(self, position: int, outputs: Array) -> Array:
        """Returns what a network adds to the sum that `combine` takes. Export runs this on symbols."""
        outputs = self.link(self.networks[position]).value(outputs)
        return outputs if self.shares is None else outputs * self.factor(position)

    def factor(self, position: int) -> float:
        """Returns what a network's outputs are multiplied by, so that a plain mean gives it its share."""
        return 1.0 if self.shares is None else self.shares[position] * len(self.networks)

    def link(self, network: Network) -> Activation:
        """Returns the function that makes probabilities of a network's outputs, if those are logits."""
        are_logits = self.classes is not None and network.activations[-1] == "identity"
        return get_activation(network.loss_function.usual_output if are_logits else "identity")

    def combine(self, total: Array, rows: Array) -> Array:
        """Returns the prediction for the sum of the networks' outputs. Export runs this on symbols."""
        outputs = self.encoding.decode(total / len(self.networks), rows)
        if self.classes is not None and self.networks[0].sizes[-1] == 1:
            return namespace(outputs).concat([1 - outputs, outputs], axis=1)
        return outputs

    def count_seen(self, fingerprints: np.ndarray) -> int:
        """Returns how many of the examples with these fingerprints were trained on.

        Of many, it is an estimate.
        """
        if self.fingerprints is None:
            return 0
        comparable = fingerprints
        if len(self.fingerprints) == MAX_FINGERPRINTS:
            comparable = fingerprints[fingerprints <= self.fingerprints[-1]]
        matches = int(np.isin(comparable, self.fingerprints).sum())
        return round(len(fingerprints) * matches / max(1, len(comparable)))

    def _check_sizes(self) -> None:
        ends = {(network.sizes[0], network.sizes[-1]) for network in self.networks}
        if len(ends) != 1:
            raise ShapeError(tr("A model's networks must have the same inputs and outputs."))
        inputs, outputs = ends.pop()
        if inputs != self.encoding.width:
            raise ShapeError(
                tr(
                    "A network with {inputs} inputs can't take samples of shape {encoding_shape}.",
                    inputs=inputs,
                    encoding_shape=self.encoding.shape,
                )
            )
        if self.classes is not None and self.classes.shape != (max(2, outputs),):
            raise ShapeError(
                tr(
                    "A network with {outputs} outputs can't tell {classes_size} classes apart.",
                    outputs=outputs,
                    classes_size=self.classes.size,
                )
            )


def _check_shares(shares: Sequence[float], count: int) -> tuple[float, ...]:
    checked = tuple(check_number("A share", share, "(0, 1]") for share in shares)
    if len(checked) != count or abs(sum(checked) - 1) > 1e-6:
        raise SettingError(
            tr("Give one share for each of the {count} networks, so that they add up to 1.", count=count)
        )
    return checked


def check_some_class_is_known(y: np.ndarray, classes: np.ndarray | None, name: str) -> None:
    """Refuses data whose labels are all new, since it must be labelled in some other way."""
    if classes is not None and (y == UNKNOWN_CLASS).all():
        listed = ", ".join(map(str, classes[:MAX_CLASSES_LISTED]))
        raise DataError(
            tr(
                "None of the labels in {name} is among the model's classes ({listed}): "
                "give data that is labelled the same way.",
                name=name,
                listed=listed,
            )
        )
