"""The textbook 784-50-10 network reads MNIST, after 20,000 steps of mini-batch descent.

Training and test accuracy rise together, so the network has learnt digits and not just these images.
"""

from collections.abc import Sequence

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result, Scoreboard


def run(epochs: int | None = None, rate: float = 0.1, hidden: Sequence[int] = (50,), seed: int = 0) -> Result:
    x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)

    net = dp.Network([784, *hidden, 10], "sigmoid", output="softmax", init=0.01, seed=seed)
    board = Scoreboard(net, train=(x, y), test=(x_test, y_test))
    steps = None if epochs else 20_000  # A number of epochs replaces the textbook's number of steps.
    net.fit(x, y, epochs=epochs, steps=steps, batch=100, rate=rate, callbacks=[board])

    return Result("two-layer", board.report(), plots.of_classifier(net, board.accuracy, x_test, y_test))


if __name__ == "__main__":
    run().save()
