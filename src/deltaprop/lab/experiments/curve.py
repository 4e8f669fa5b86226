"""One hidden layer fits a wavy function, more closely as it gets wider.

Each tanh unit adds one smooth step, so a curve with many bends needs many units. Here `hidden`
lists the widths to compare.
"""

from collections.abc import Sequence

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr


def wave(x: np.ndarray) -> np.ndarray:
    return np.sin(6 * x) + 0.5 * np.cos(14 * x) + x


def run(
    epochs: int = 3000, rate: float = 0.02, hidden: Sequence[int] = (1, 3, 8, 32), seed: int = 0
) -> Result:
    x = np.linspace(-1, 1, 200)
    x_test = np.random.default_rng(seed).uniform(-1, 1, 1000)

    nets = {}
    errors = []
    for width in hidden:
        net = dp.Network([1, width, 1], "tanh", seed=seed)
        nets[tr("width {width}", width=width)] = net
        # From small weights, every unit would start as the same line. So the units start as steep
        # steps, whose centres are spread evenly from -1 to 1.
        centres = 2 * (np.arange(width) + 0.5) / width - 1
        net.weights[0][:] = 6
        net.biases[0][:] = -6 * centres
        net.fit(x, wave(x), epochs=epochs, batch=20, solver="adam", rate=rate, schedule="cosine")
        residuals = net.forward(x_test).ravel() - wave(x_test)
        errors.append(float(np.sqrt(np.mean(residuals**2))))
        print(tr("width {width:3}: RMSE {errors:.4f} on new points", width=width, errors=errors[-1]))

    pictures = {
        "fits": plots.fits(x, wave(x), {name: net.forward for name, net in nets.items()}),
        "error": plots.curves(
            {tr("new points"): errors}, "RMSE", log=True, x=hidden, xlabel=tr("hidden units")
        ),
        "loss": plots.curves({name: net.history.loss for name, net in nets.items()}, log=True),
    }
    return Result("curve", {"rmse": errors[-1], "widths": list(hidden), "rmse_by_width": errors}, pictures)


if __name__ == "__main__":
    run().save()
