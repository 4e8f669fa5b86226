"""This module proposes recipes for `search`: the usual ones, the textbook's, and then mutations."""

import math
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from deltaprop.language import tr
from deltaprop.recipe import DataShape, Recipe, RecipeOptions, round_rate
from deltaprop.tables.recipes import TrainingRows, deep_recipe, is_affordable, plan_for_table

PARENTS = 3  # Mutations start from this many of the best recipes, or from the usual deep one.
MAX_LAYERS = 4


class Proposer:
    """This proposes each recipe once."""

    def __init__(self, shape: DataShape, seed: int) -> None:
        self._shape = shape
        self._random = np.random.default_rng(seed)
        sizes = textbook_sizes(shape.inputs, shape.outputs)
        self._textbook_rules = {self._one_layer_recipe(size): rule for size, rule in sizes.items()}
        usual = plan_for_table(shape, TrainingRows(shape.row_count), RecipeOptions()).recipes
        in_turns = [recipe for pair in zip_longest(usual, self._textbook_rules) for recipe in pair if recipe]
        self._waiting = list(dict.fromkeys(in_turns))

    def propose(self, count: int, tried: list[Recipe]) -> list[Recipe]:
        """Returns `count` new recipes. `tried` holds the earlier ones, with the best first."""
        proposals = self._waiting[:count]
        del self._waiting[:count]
        best = [recipe for recipe in tried if recipe.hidden][:PARENTS]
        parents = [*best, deep_recipe(self._shape)]
        while len(proposals) < count:
            child = self._mutate(parents[self._random.integers(len(parents))])
            if child not in tried + proposals:
                proposals.append(child)
        return proposals

    def describe(self, recipe: Recipe) -> str:
        rule = self._textbook_rules.get(recipe)
        return str(recipe) if rule is None else tr("{recipe} (the rule {rule})", recipe=recipe, rule=rule)

    def _one_layer_recipe(self, size: int) -> Recipe:
        bayesian = Recipe((size,), "tanh", "br", epochs=100)
        if is_affordable(bayesian, self._shape, budget_factor=1):
            return bayesian
        usual = deep_recipe(self._shape, piecewise_linear=False)
        return replace(usual, hidden=(size,), activation="tanh", weight_decay=0.01, dropout=0.0)

    def _mutate(self, parent: Recipe) -> Recipe:
        """Returns a recipe whose numbers lie near those of the parent."""
        random = self._random
        hidden = [int(np.clip(self._near(size, 0.5), 2, 1024)) for size in parent.hidden]
        depth_change = random.choice([-1, 0, 0, 1])
        if depth_change < 0 and len(hidden) > 1:
            hidden.pop()
        elif depth_change > 0 and len(hidden) < MAX_LAYERS:
            hidden.append(hidden[-1])
        epochs = int(np.clip(self._near(parent.epochs, 0.3), 3, 1000))
        child = replace(parent, hidden=tuple(hidden), epochs=epochs)
        if parent.rate is None:  # A full-batch solver has no other numbers.
            return (
                child
                if is_affordable(child, self._shape, budget_factor=4)
                else replace(parent, epochs=epochs)
            )

        switches_features = self._shape.piecewise_inputs > 0 and random.random() < 0.2
        return replace(
            child,
            rate=min(0.05, self._near(parent.rate, 0.6)),
            weight_decay=min(2.0, self._near(parent.weight_decay or 0.01, 1.0)),
            dropout=round(float(np.clip(parent.dropout + random.normal(0, 0.1), 0, 0.6)), 2),
            piecewise_linear=not parent.piecewise_linear if switches_features else parent.piecewise_linear,
            activation=str(random.choice([parent.activation] * 4 + ["relu", "silu", "tanh"])),
        )

    def _near(self, value: float, deviation: float) -> float:
        """Returns the value times a random factor, whose logarithm has this standard deviation."""
        return round_rate(value * self._random.lognormal(0, deviation))


def textbook_sizes(inputs: int, outputs: int) -> dict[int, str]:
    """Returns the sizes that textbooks give for one hidden layer.

    Each comes with its rule for n inputs and m outputs.
    """
    root = math.sqrt(inputs + outputs)
    rules = {
        "2n + 1": 2 * inputs + 1,
        "sqrt(n + m) + 5": root + 5,
        "sqrt(n + m) + 10": root + 10,
        "sqrt(n + m) + 1": root + 1,
        "2n / 3 + m": 2 * inputs / 3 + outputs,
        "(n + m) / 2": (inputs + outputs) / 2,
        "sqrt(n m)": math.sqrt(inputs * outputs),
        "log2(n)": math.log2(inputs),
    }
    sizes: dict[int, str] = {}
    for rule, size in rules.items():
        sizes.setdefault(max(1, round(size)), rule)
    return sizes
