"""A 2-30-1 network tells two irises apart by their sepals; then a second learns all three species.

The second is scored by cross-validation: each fifth of the flowers is held out in turn, since one
small test set would make the score a matter of luck. The data is Anderson's, published by Fisher.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.datasets import load_iris

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result, Scoreboard
from deltaprop.language import tr

FOLDS = 5


def standardise(x: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Scales each column of x by the mean and the standard deviation that it has in `like`."""
    return (x - like.mean(axis=0)) / like.std(axis=0)


def run(epochs: int = 300, rate: float = 1.0, hidden: Sequence[int] = (30,), seed: int = 0) -> Result:
    iris = load_iris()

    is_in_pair = iris.target < 2
    sepals = iris.data[is_in_pair, :2]
    species = iris.target[is_in_pair]
    pair = dp.Network([2, *hidden, 1], "sigmoid", output="sigmoid", seed=seed)
    pair.fit(standardise(sepals, sepals), species, epochs=epochs, batch=10, rate=rate)
    accuracy = pair.accuracy(standardise(sepals, sepals), species)
    print(tr("Setosa or versicolor, from the sepals: {accuracy:.1%} of the training rows", accuracy=accuracy))

    x = iris.data
    y = iris.target
    fold = np.random.default_rng(seed).permutation(len(y)) % FOLDS
    boards = []
    for number in range(FOLDS):
        is_held_out = fold == number
        scaled = standardise(x, like=x[~is_held_out])
        train = (scaled[~is_held_out], y[~is_held_out])
        held_out = (scaled[is_held_out], y[is_held_out])
        net = dp.Network([4, *hidden, 3], "sigmoid", output="sigmoid", seed=seed)
        board = Scoreboard(net, verbose=False, train=train, test=held_out)
        net.fit(*train, epochs=epochs, batch=10, rate=rate, callbacks=[board])
        boards.append(board)
    means = {
        "train": np.mean([board.accuracy["train"] for board in boards], axis=0),
        "test": np.mean([board.accuracy["test"] for board in boards], axis=0),
    }
    held_out_accuracy = float(means["test"][-1])
    print(
        tr(
            "All three species, from four columns: {held_out_accuracy:.1%} of the held-out rows",
            held_out_accuracy=held_out_accuracy,
        )
    )

    pictures = {
        "loss": plots.curves(
            {tr("two species"): pair.history.loss, tr("three species"): net.history.loss}, log=True
        ),
        "accuracy": plots.curves(means, tr("accuracy"), title=tr("Three species: the mean of the folds")),
        "boundary": plots.boundary(
            lambda points: pair.classify(standardise(points, sepals)),
            sepals,
            species,
            labels=[tr("sepal length (cm)"), tr("sepal width (cm)")],
            classes=[tr("setosa"), tr("versicolor")],
        ),
    }
    return Result("iris", {"accuracy": accuracy, "held_out_accuracy": held_out_accuracy}, pictures)


if __name__ == "__main__":
    run().save()
