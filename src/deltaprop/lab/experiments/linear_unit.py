"""One linear unit fits a noisy line, and arrives at the least-squares solution.

Squared error is a bowl with one lowest point, so full-batch gradient descent ends where the
normal equations do.
"""

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr


def run(epochs: int = 200, rate: float = 0.3, seed: int = 0) -> Result:
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, 100)
    y = 2 * x + 1 + random.normal(0, 0.3, len(x))

    net = dp.Network([1, 1], seed=seed, dtype="float64")
    history = net.fit(x, y, epochs=epochs, batch=None, rate=rate)

    slope = net.weights[0].item()
    intercept = net.biases[0].item()
    exact = np.polyfit(x, y, 1)
    rmse = float(np.sqrt(np.mean((net.forward(x).ravel() - y) ** 2)))
    print(
        tr(
            "Gradient descent: y = {slope:.6f} x + {intercept:.6f}, RMSE {rmse:.4f}",
            slope=slope,
            intercept=intercept,
            rmse=rmse,
        )
    )
    print(tr("Least squares:    y = {slope:.6f} x + {intercept:.6f}", slope=exact[0], intercept=exact[1]))

    scores = {"rmse": rmse, "slope": slope, "intercept": intercept, "least_squares": exact.tolist()}
    pictures = {
        "fit": plots.fits(x, y, {tr("linear unit"): net.forward}),
        "loss": plots.curves({"train": history.loss}, log=True),
    }
    return Result("linear-unit", scores, pictures)


if __name__ == "__main__":
    run().save()
