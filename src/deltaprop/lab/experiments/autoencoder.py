"""A 784-32-784 network squeezes each digit through 32 numbers, and rebuilds it.

The target is the input itself, so no labels are needed. Each pixel counts as the probability of ink.
"""

from collections.abc import Sequence

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr


def run(epochs: int = 10, rate: float = 0.003, hidden: Sequence[int] = (32,), seed: int = 0) -> Result:
    x, _, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)

    net = dp.Network([784, *hidden, 784], "relu", output="sigmoid", loss="cross_entropy", seed=seed)
    history = net.fit(x, x, epochs=epochs, batch=100, solver="adam", rate=rate, validation=(x_test, x_test))

    rebuilt = net.forward(x_test)
    rmse = float(np.sqrt(np.mean((rebuilt - x_test) ** 2)))
    guess = float(np.sqrt(np.mean((x.mean(axis=0) - x_test) ** 2)))
    print(
        tr(
            "RMSE {rmse:.4f} on the test pixels, "
            "which run from 0 to 1; the mean image would give {guess:.4f}",
            rmse=rmse,
            guess=guess,
        )
    )

    _, shown = np.unique(y_test, return_index=True)  # This finds the first image of each digit.
    pictures = {
        "digits": plots.images(
            [*x_test[shown], *rebuilt[shown]], title=tr("Test digits, and the same rebuilt")
        ),
        "loss": plots.curves({"train": history.loss, "test": history.validation_loss}),
        "weights": plots.weights(net.weights[0]),
    }
    return Result("autoencoder", {"rmse": rmse}, pictures)


if __name__ == "__main__":
    run().save()
