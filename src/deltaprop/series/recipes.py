"""The recipes for a forecaster follow the number of its training steps.

The values were chosen on earlier windows of hourly, daily, monthly and quarterly series.
"""

import math
from dataclasses import replace

from deltaprop.language import translatable
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.recipe import DataShape, EnsemblePlan, Recipe, RecipeOptions
from deltaprop.tables.recipes import EFFORTS

FEW_STEPS = 400
MANY_STEPS = 3000
MIN_STEPS_TO_VALIDATE = 12
SHORT_SERIES_FOLDS = 3
HUGE_STEPS = 100_000
SAMPLES_SEEN = 6e5  # A network of a long series sees about this many samples,
HUGE_SAMPLES_SEEN = 2e6  # and one of a huge panel this many.
# A network of a short series sees this many for each step, or it would learn the series by heart.
SAMPLES_PER_STEP = 120
FEW_SAMPLES_PER_STEP = 24
LINEAR_SAMPLES_PER_STEP = 200
TINY_SERIES_EPOCHS = 600  # In fewer, a tiny series' model would stop short of even a plain trend.
LINEAR_DECAY = 0.05
REFITS = {"fast": 2, "default": 6, "best": 12}

# These "networks" copy one feature, and are never trained.
LAST_VALUE = Recipe((), "identity", translatable("the last value"), epochs=0)
LAST_SEASON = Recipe((), "identity", translatable("the last season"), epochs=0)


def plan_for_series(shape: DataShape, steps: int, main_width: int, options: RecipeOptions) -> EnsemblePlan:
    """Returns the recipes that compete on a history of this many steps. The winners then learn from all."""
    factor = EFFORTS[options.preset].epochs_factor
    samples = HUGE_SAMPLES_SEEN if steps >= HUGE_STEPS else SAMPLES_SEEN
    network = _recipe(shape, steps, min(factor * samples, SAMPLES_PER_STEP * steps))
    if options.is_shaped_by_user:
        if options.overrides.get("solver") in FULL_BATCH_NAMES:
            network = Recipe((10,), "tanh", "lm", epochs=200)
        return EnsemblePlan(
            [replace(network, **options.overrides)], refit_count=1 if options.plain else REFITS["fast"]
        )
    linear = linear_forecaster(shape, steps)
    classical = replace(linear, first_features=main_width)
    if steps < MIN_STEPS_TO_VALIDATE:
        return EnsemblePlan([replace(classical, epochs=TINY_SERIES_EPOCHS)], refit_count=1)
    if steps >= MANY_STEPS:
        return EnsemblePlan([network, linear], 1, 1, refit_count=REFITS[options.preset])
    brief = _recipe(shape, steps, FEW_SAMPLES_PER_STEP * steps)
    recipes = list(dict.fromkeys([network, classical, brief]))
    favourites = [classical] if steps < FEW_STEPS else recipes
    folds = SHORT_SERIES_FOLDS
    return EnsemblePlan(recipes, folds, folds, refit_count=REFITS[options.preset], favourites=favourites)


def linear_forecaster(shape: DataShape, steps: int) -> Recipe:
    recipe = _recipe(shape, steps, min(SAMPLES_SEEN / 2, LINEAR_SAMPLES_PER_STEP * steps))
    return replace(
        recipe, hidden=(), activation="identity", dropout=0.0, weight_decay=LINEAR_DECAY, init="zeros"
    )


def _recipe(shape: DataShape, steps: int, samples: float) -> Recipe:
    """The absolute loss aims at the median, which outliers hardly move. Fewer steps need more restraint."""
    recipe = Recipe(
        hidden=(128, 128),
        activation="relu",
        solver="adamw",
        epochs=math.ceil(samples / shape.row_count),
        batch=128,
        rate=0.006,
        weight_decay=0.3,
        dropout=0.05,
        loss="absolute",
    )
    if steps >= HUGE_STEPS:
        return replace(recipe, rate=0.003, weight_decay=0.05, dropout=0.0)
    return recipe if steps >= MANY_STEPS else replace(recipe, batch=32, rate=0.004, dropout=0.1)
