"""A 784-100-10 network reads MNIST with sigmoids throughout and squared error.

The output's slope makes every delta small, so this needs a far higher rate than cross-entropy does.
Large starting weights would saturate the outputs, and some digits might never be learnt.
"""

from collections.abc import Sequence

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result, Scoreboard


def run(epochs: int = 10, rate: float = 3.0, hidden: Sequence[int] = (100,), seed: int = 0) -> Result:
    x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)

    net = dp.Network([784, *hidden, 10], "sigmoid", output="sigmoid", loss="squared", seed=seed)
    board = Scoreboard(net, train=(x, y), test=(x_test, y_test))
    net.fit(x, y, epochs=epochs, batch=10, rate=rate, callbacks=[board])

    return Result("quadratic", board.report(), plots.of_classifier(net, board.accuracy, x_test, y_test))


if __name__ == "__main__":
    run().save()
