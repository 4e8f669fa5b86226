"""A 784-200-10 network with no biases reads MNIST, learning from one image at a time.

Inputs run from 0.01, since a weight whose input is zero learns nothing. Targets are 0.01 and 0.99,
since a sigmoid reaches 0 and 1 only with infinite weights.
"""

from collections.abc import Sequence

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result, Scoreboard


def run(epochs: int = 5, rate: float = 0.1, hidden: Sequence[int] = (200,), seed: int = 0) -> Result:
    x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)
    x = 0.01 + 0.99 * x
    x_test = 0.01 + 0.99 * x_test
    targets = 0.01 + 0.98 * np.eye(10)[y]

    net = dp.Network([784, *hidden, 10], "sigmoid", "sigmoid", "squared", bias=False, init="lecun", seed=seed)
    board = Scoreboard(net, train=(x, y), test=(x_test, y_test))
    net.fit(x, targets, epochs=epochs, batch=1, rate=rate, callbacks=[board])

    return Result("online", board.report(), plots.of_classifier(net, board.accuracy, x_test, y_test))


if __name__ == "__main__":
    run().save()
