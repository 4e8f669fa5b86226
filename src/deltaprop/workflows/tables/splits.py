"""Folds of rows. Rows with the same inputs stay together, or a score would reward memory."""

import numpy as np

from deltaprop.models.tables.examples import fingerprints
from deltaprop.models.tables.schema import Examples


def groups_of(examples: Examples) -> np.ndarray:
    return np.unique(fingerprints(examples._replace(y=examples.y[:, :0])), return_inverse=True)[1]


def folds(examples: Examples, count: int, seed: int, in_time: bool) -> list[np.ndarray]:
    """For each fold, which rows are in it. Each gets its share of every class, or of the target's range."""
    if in_time:  # neighbours in a series are alike, so a fold is one stretch
        numbers = np.arange(len(examples.y)) * count // len(examples.y)
    else:
        groups, random = groups_of(examples), np.random.default_rng(seed)
        level = np.zeros(groups.max() + 1)
        level[groups] = examples.y[:, 0]
        dealt = random.permuted(np.tile(np.arange(count), (-(-len(level) // count), 1)), axis=1).ravel()
        numbers = np.empty(len(level), int)
        numbers[np.lexsort((random.random(len(level)), level))] = dealt[: len(level)]
        numbers = numbers[groups]
    return [numbers == fold for fold in range(count)]
