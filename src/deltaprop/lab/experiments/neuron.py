"""One sigmoid unit with no bias learns from four rows, and answers a fifth.

The target is simply the first input. Watch that input's weight grow, while the third input, which
is always 1, does the work of a bias.
"""

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr


def run(epochs: int = 10_000, rate: float = 1.0, seed: int = 0) -> Result:
    x = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 1], [0, 1, 1]])
    y = np.array([1, 0, 1, 0])

    net = dp.Network([3, 1], output="sigmoid", loss="squared", bias=False, seed=seed)
    history = net.fit(x, y, epochs=epochs, batch=None, rate=rate)

    for row, target in zip(x, y, strict=True):
        print(
            tr(
                "{row} -> {output:.4f} (target {target})",
                row=row,
                output=net.forward(row).item(),
                target=target,
            )
        )
    accuracy = net.accuracy(x, y)
    unseen = net.forward([1, 1, 0]).item()
    print(tr("[1 1 0] -> {unseen:.4f} (never seen)", unseen=unseen))
    print(
        tr(
            "Accuracy {accuracy:.0%}, with the weights {weights}",
            accuracy=accuracy,
            weights=net.weights[0].ravel().round(2),
        )
    )

    pictures = {"loss": plots.curves({"train": history.loss}, log=True)}
    return Result("neuron", {"accuracy": accuracy, "unseen": unseen}, pictures)


if __name__ == "__main__":
    run().save()
