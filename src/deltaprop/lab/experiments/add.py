"""A 2-40-1 network learns to add, from 1,000 pairs of numbers below 10,000.

Sigmoids saturate on large inputs, so the numbers are scaled to 0..1 and the answers scaled back.
The rate falls to zero, or the last few samples would keep shaking the weights.
"""

from collections.abc import Sequence

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr

LIMIT = 10_000


def run(epochs: int = 2000, rate: float = 0.1, hidden: Sequence[int] = (40,), seed: int = 0) -> Result:
    pairs, new_pairs = np.random.default_rng(seed).integers(LIMIT, size=(2, 1000, 2))

    net = dp.Network([2, *hidden, 1], "sigmoid", output="identity", seed=seed)
    x = pairs / LIMIT
    y = pairs.sum(axis=1) / (2 * LIMIT)
    history = net.fit(x, y, epochs=epochs, batch=1, rate=rate, schedule="linear")

    answers = net.forward(new_pairs / LIMIT).ravel() * (2 * LIMIT)
    sums = new_pairs.sum(axis=1)
    for (a, b), answer in zip(new_pairs[:5], answers[:5], strict=True):
        print(tr("{a:4} + {b:4} = {answer:7.1f} (exactly {exact})", a=a, b=b, answer=answer, exact=a + b))
    rmse = float(np.sqrt(np.mean((answers - sums) ** 2)))
    print(tr("RMSE {rmse:.1f} on {count:,} new pairs", rmse=rmse, count=len(new_pairs)))

    pictures = {
        "loss": plots.curves({"train": history.loss}, log=True),
        "errors": plots.fits(
            sums, answers - sums, {tr("exact"): np.zeros_like}, labels=("a + b", tr("error"))
        ),
    }
    return Result("add", {"rmse": rmse}, pictures)


if __name__ == "__main__":
    run().save()
