"""This module chooses, by their validation error, which of the competing recipes an ensemble keeps."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from deltaprop.pipeline.encoded_rows import ArrayRows, EncodedRows
from deltaprop.pipeline.member import Member
from deltaprop.recipe import Recipe

MAX_WINNING_RECIPES = 3
EXTRA_RECIPE_PENALTY = 1 / 0.998  # Each extra recipe must lower the validation error by 0.2%.


def select_winners(members: Sequence[Member], encoded: EncodedRows) -> list[Member]:
    """Returns the members of those recipes whose mean does best on the rows that each member held out."""
    recipes = distinct_recipes(members)
    if len(recipes) <= 1:
        return list(members)
    assert isinstance(encoded, ArrayRows)
    outputs = {
        recipe: validation_outputs([member for member in members if member.recipe == recipe], encoded)
        for recipe in recipes
    }

    def penalised_error(mixture: Sequence[Recipe]) -> float:
        mean_outputs = np.mean([outputs[recipe] for recipe in mixture], axis=0)
        return validation_error(mean_outputs, encoded) * EXTRA_RECIPE_PENALTY ** len(mixture)

    mixtures = [
        mixture for size in range(1, MAX_WINNING_RECIPES + 1) for mixture in combinations(recipes, size)
    ]
    winners = min(mixtures, key=penalised_error)
    return [member for member in members if member.recipe in winners]


def distinct_recipes(members: Sequence[Member]) -> list[Recipe]:
    return list(dict.fromkeys(member.recipe for member in members))


def validation_outputs(members: Sequence[Member], encoded: ArrayRows) -> np.ndarray:
    """Returns, for each row, the outputs of the member that held it out. They are NaN if none did."""
    outputs = np.full((encoded.shape.row_count, encoded.shape.outputs), np.nan)
    for member in members:
        outputs[member.validation_mask] = member.network.forward(
            encoded.inputs_for(member)[member.validation_mask]
        )
    return outputs


def validation_error(outputs: np.ndarray, encoded: ArrayRows) -> float:
    """Returns the mean squared error. For probabilities, that is steadier than a count of mistakes."""
    are_class_numbers = encoded.y.ndim == 1
    truth = np.eye(encoded.shape.outputs)[encoded.y] if are_class_numbers else encoded.y
    return float(np.nanmean((outputs - truth) ** 2))
