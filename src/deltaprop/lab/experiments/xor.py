"""A hidden layer of 4 sigmoid units learns XOR, with squared error and with cross-entropy.

Squared error multiplies the output's delta by the sigmoid's slope, which is at most 1/4 and far less
near 0 and 1. In cross-entropy that slope cancels. Both runs start from the same weights.
"""

from collections.abc import Sequence

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr

CLOSE = 0.1  # A run has converged once every output is this near its target.


def run(epochs: int = 5000, rate: float = 2.0, hidden: Sequence[int] = (4,), seed: int = 0) -> Result:
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    y = np.array([0, 1, 1, 0])

    def train(loss: str) -> tuple[dp.Network, np.ndarray]:
        """Returns the trained network, and how far each output was from its target after each epoch."""
        net = dp.Network([2, *hidden, 1], "sigmoid", output="sigmoid", loss=loss, seed=seed)
        errors = []

        def record(run: object) -> None:
            errors.append(np.abs(net.forward(x).ravel() - y))

        net.fit(x, y, epochs=epochs, batch=None, rate=rate, callbacks=[record])
        return net, np.array(errors)

    # The two losses have different scales, so the runs are compared by their largest error.
    nets = {}
    largest = {}
    accuracies = {}
    converged = {}
    for loss in ("squared", "cross_entropy"):
        nets[loss], errors = train(loss)
        largest[loss] = errors.max(axis=1)
        accuracies[loss] = np.mean(errors < 0.5, axis=1)
        outcome = tr("did not converge")
        if largest[loss][-1] < CLOSE:
            close_epochs = np.flatnonzero(largest[loss] < CLOSE) + 1
            converged[loss] = int(close_epochs[0])
            outcome = tr("converged in epoch {converged}", converged=converged[loss])
        outputs = " ".join(f"{output:.3f}" for output in nets[loss].forward(x).ravel())
        print(
            tr(
                "{loss:13}  outputs {outputs}, accuracy {accuracy:.0%}, {outcome}",
                loss=loss,
                outputs=outputs,
                accuracy=nets[loss].accuracy(x, y),
                outcome=outcome,
            )
        )
    sooner = min(converged, key=lambda loss: converged[loss], default=None)
    print(
        tr("{sooner} converges sooner.", sooner=sooner)
        if sooner
        else tr("Try more epochs, another rate or another seed.")
    )

    accuracy = min(net.accuracy(x, y) for net in nets.values())
    pictures = {
        "loss": plots.curves({loss: net.history.loss for loss, net in nets.items()}, log=True),
        "error": plots.curves(largest, tr("largest error of an output")),
        "accuracy": plots.curves(accuracies, tr("accuracy")),
        "boundary": plots.boundary(nets["cross_entropy"].classify, x, y, title=tr("XOR, by cross-entropy")),
    }
    return Result("xor", {"accuracy": accuracy, "converged_in": converged, "sooner": sooner}, pictures)


if __name__ == "__main__":
    run().save()
