"""Softmax regression reads MNIST, at a rate that is too high and at a well-chosen one.

At 0.3 each single sample knocks the weights about, and the accuracy never settles. `rate` sets the
other run's; the default did best on images held out from the training set.
"""

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result, Scoreboard
from deltaprop.language import tr

TOO_HIGH = 0.3


def run(epochs: int = 15, rate: float = 0.002, seed: int = 0) -> Result:
    x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)

    losses = {}
    accuracies = []
    curves: dict[str, list[float]] = {}
    for tried_rate in (TOO_HIGH, rate):
        net = dp.Network([784, 10], output="softmax", loss="cross_entropy", seed=seed)
        board = Scoreboard(net, verbose=False, train=(x, y), test=(x_test, y_test))
        history = net.fit(x, y, epochs=epochs, batch=1, rate=tried_rate, callbacks=[board])
        losses[tr("rate {tried_rate}", tried_rate=tried_rate)] = history.loss
        curves |= {
            tr("rate {tried_rate}, {part}", tried_rate=tried_rate, part=part): values
            for part, values in board.accuracy.items()
        }
        accuracies.append(board.accuracy["test"][-1])
        print(
            tr(
                "Rate {tried_rate}: test accuracy {accuracies:.2%}, after {seconds:.1f} s of training",
                tried_rate=tried_rate,
                accuracies=accuracies[-1],
                seconds=board.seconds,
            )
        )

    pictures = {
        "loss": plots.curves(losses),
        "accuracy": plots.curves(curves, tr("accuracy")),
        "weights": plots.weights(net.weights[0]),
        "mistakes": plots.mistakes(x_test, y_test, net.classify(x_test)),
    }
    scores = {"accuracy": accuracies[1], "high_rate_accuracy": accuracies[0], "seconds": board.seconds}
    return Result("softmax", scores, pictures)


if __name__ == "__main__":
    run().save()
