"""GA-BP and PSO-BP compete with a random start, over ten seeds.

A genetic algorithm or a particle swarm finds starting weights with a lower loss than random ones. Is the
network still better after backpropagation? One seed can't tell, so each start is tried with ten. A search
also takes time, so one random start may spend about as much on further epochs.
"""

from collections.abc import Sequence

import numpy as np

import deltaprop as dp
from deltaprop import plots
from deltaprop.lab import Result
from deltaprop.language import tr, translatable
from deltaprop.runtime.terminal import pad

SEEDS = 10
NOISE = 0.05
# A search makes 50 * 100 forward passes. An epoch of backpropagation costs about three.
EPOCHS_OF_A_SEARCH = 50 * 100 // 3
# Each start has its `init`, and its number of further epochs.
STARTS = {
    translatable("random"): ("glorot_uniform", 0),
    "ga": ("ga", 0),
    "pso": ("pso", 0),
    translatable("random, longer"): ("glorot_uniform", EPOCHS_OF_A_SEARCH),
}


def make_data(rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns four inputs from -1 to 1, and a smooth function of them with some noise."""
    x = random.uniform(-1, 1, (rows, 4))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2 - x[:, 3] / 2
    return x, y + random.normal(0, NOISE, rows)


def compare(errors: list[float], random_errors: list[float]) -> str:
    """Says whether the errors differ from a random start's by more than chance would explain."""
    gains = np.subtract(random_errors, errors)
    standard_error = gains.std(ddof=1) / np.sqrt(SEEDS)
    verdict = tr("no clear difference")
    if abs(gains.mean()) > 2.26 * standard_error:  # This is a paired t-test of ten seeds, at 5%.
        verdict = tr("better") if gains.mean() > 0 else tr("worse")
    return tr(
        "wins with {wins} of {seeds} seeds: {verdict}", wins=np.sum(gains > 0), seeds=SEEDS, verdict=verdict
    )


def run(epochs: int = 1000, rate: float = 0.05, hidden: Sequence[int] = (10,), seed: int = 0) -> Result:
    random = np.random.default_rng(seed)
    x, y = make_data(300, random)
    x_test, y_test = make_data(2000, random)
    seeds = range(seed, seed + SEEDS)

    errors: dict[str, list[float]] = {name: [] for name in STARTS}
    losses = {}
    fitness = {}
    verdicts = {}
    print(
        tr(
            "RMSE on new points, as the mean and the deviation over {seeds} seeds. The noise is {noise}.",
            seeds=SEEDS,
            noise=NOISE,
        )
    )
    for name, (init, further_epochs) in STARTS.items():
        histories = []
        for network_seed in seeds:
            net = dp.Network([4, *hidden, 1], "tanh", init=init, seed=network_seed)
            histories.append(
                net.fit(x, y, epochs=epochs + further_epochs, batch=None, rate=rate, momentum=0.9)
            )
            residuals = net.forward(x_test).ravel() - y_test
            errors[name].append(float(np.sqrt(np.mean(residuals**2))))
        losses[tr(name)] = np.mean([history.loss for history in histories], axis=0)
        if histories[0].fitness:
            fitness[name] = np.mean([history.fitness for history in histories], axis=0)
        if name != "random":
            verdicts[name] = compare(errors[name], errors["random"])
        spread = np.std(errors[name], ddof=1)
        score = f"{np.mean(errors[name]):.4f} +/- {spread:.4f}"
        print(f"{pad(tr(name), 14)}  {score}  {verdicts.get(name, '')}".rstrip())

    labelled_errors = {tr(name): values for name, values in errors.items()}
    pictures = {
        "fitness": plots.curves(fitness, tr("best training loss"), xlabel=tr("generation")),
        "loss": plots.curves(losses, log=True),
        "error": plots.curves(labelled_errors, tr("RMSE on new points"), x=list(seeds), xlabel=tr("seed")),
    }
    scores = {"rmse": float(np.mean(errors["ga"])), "rmse_by_start": errors, "verdicts": verdicts}
    return Result("evolution", scores, pictures)


if __name__ == "__main__":
    run().save()
