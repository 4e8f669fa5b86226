"""Temperature scaling makes a classifier's probabilities its chances of being right (Guo and others, 2017).

It divides the output layer by one number, the temperature. So the likeliest class stays the same.
"""

import numpy as np

from deltaprop.models.model import Model
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.scoring import score_splits

TEMPERATURES = np.geomspace(1 / 4, 4, 41)
MIN_PROBABILITY = 1e-30  # It keeps logarithms finite.


def calibrate_confidence(model: Model, problem: Problem) -> None:
    """Fits the temperature to examples that weren't learnt from. The user's test examples play no part."""
    (network,) = model.networks
    if network.activations[-1] != "softmax" or problem.job.options.start_from is not None:
        return
    held_out = model.evaluation
    if model.scores["scored_on"] == "test":  # We train one more network, just to see its errors.
        scored = score_splits(model, problem, [problem.splitter.split_for_score(problem.training)])
        held_out = scored[0].evaluation if scored else None
    if held_out is not None:
        temperature = fit_temperature(held_out.outputs, held_out.y[:, 0].astype(np.int64))
        network.weights[-1] /= temperature
        network.biases[-1] /= temperature


def fit_temperature(probabilities: np.ndarray, classes: np.ndarray) -> float:
    """Returns the temperature that gives the least cross-entropy."""
    count, class_count = probabilities.shape
    # Even if every example is right, the next may be wrong. Platt's soft targets allow for that.
    doubt = 1 / (count + 2)
    targets = np.full(probabilities.shape, doubt / (class_count - 1))
    targets[np.arange(count), classes] = 1 - doubt
    logits = np.log(np.maximum(probabilities, MIN_PROBABILITY), dtype=np.float64)

    def cross_entropy(temperature: float) -> float:
        scaled = logits / temperature
        return float(np.log(np.exp(scaled).sum(axis=1)).sum() - (targets * scaled).sum())

    return min(TEMPERATURES.tolist(), key=cross_entropy)
