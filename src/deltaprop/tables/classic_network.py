"""The classic BP network of the papers has one small tanh layer, and stops early on validation rows.

It is what MATLAB's `fitnet` and `patternnet` build. `--compare` scores one, and `--init ga` starts from one.
"""

from deltaprop.language import tr
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.metrics.summary import list_in_words
from deltaprop.recipe import DataShape, EnsemblePlan, Overrides, Recipe, RecipeOptions

HIDDEN = (10,)
ACTIVATION = "tanh"
FOLD_COUNT = 6  # One of these folds is for validation, which is about the usual 15% of the rows.
MAX_MARQUARDT_WEIGHTS = 1000
MAX_MARQUARDT_WORK = 5e9  # This bounds the rows times the outputs times the square of the weights.


def classic_recipe(shape: DataShape, hidden: tuple[int, ...] = HIDDEN) -> Recipe:
    """Quantities get Levenberg-Marquardt where it is affordable, and the rest scaled conjugate gradients."""
    marquardt = Recipe(hidden, ACTIVATION, "lm", epochs=200)
    weights = marquardt.count_weights(shape)
    work = shape.row_count * shape.outputs * weights**2
    if shape.classifies or weights > MAX_MARQUARDT_WEIGHTS or work > MAX_MARQUARDT_WORK:
        return Recipe(hidden, ACTIVATION, "scg", epochs=1000)
    return marquardt


def choose_layers(overrides: Overrides, plain: bool) -> Overrides | None:
    """Returns what the classic network adds to the user's options, or None if they don't ask for it.

    A search for starting weights suits only a small network, so it brings the classic one, as in GA-BP and
    PSO-BP. But with --plain and --hidden, the user has described a network, and only its start changes.
    """
    if "init_search" not in overrides or (plain and "hidden" in overrides):
        return None
    choices = Overrides()
    if "hidden" not in overrides:
        choices["hidden"] = HIDDEN
    if "activation" not in overrides and overrides.get("hidden", HIDDEN):
        choices["activation"] = ACTIVATION
    return choices


def is_asked_for(options: RecipeOptions) -> bool:
    return options.classic_choices is not None


def describe_choices(options: RecipeOptions, solver: str, is_table: bool) -> str:
    """Says what came with the search, so that nobody takes the gain of another network for the search's."""
    choices = options.classic_choices
    if choices is None:
        return ""
    parts = [tr("{hidden} hidden units", hidden=HIDDEN[0])] if "hidden" in choices else []
    if "activation" in choices:
        parts.append(tr("the activation {activation}", activation=ACTIVATION))
    if "solver" not in options.overrides and solver in FULL_BATCH_NAMES:
        parts.append(tr("the solver {solver}", solver=solver))
    if is_table and not options.plain:
        parts.append(tr("a single network on just the columns"))
    if not parts:
        return ""
    advice = tr("Give --plain and --hidden to see what the start alone changes.")
    if is_table:
        advice = tr("Use --compare, or give --plain and --hidden, to see what the start alone changes.")
    return tr(
        "--init {init} also chose {parts}, as in the classic BP network. {advice}",
        init=options.overrides["init"],
        parts=list_in_words(parts),
        advice=advice,
    )


def with_classic_solver(overrides: Overrides, shape: DataShape) -> Overrides:
    """Adds the classic solver, unless the user named one, or gave an option that needs mini-batches."""
    if {"solver", "rate", "batch", "dropout"} & set(overrides):
        return overrides
    return overrides | {"solver": classic_recipe(shape, overrides.get("hidden", HIDDEN)).solver}


def plan_one_network(recipe: Recipe, stops_early: bool) -> EnsemblePlan:
    """Returns the plan of a single network. Without early stopping, it learns from all rows."""
    if stops_early:
        return EnsemblePlan([recipe], FOLD_COUNT, validation_fold_count=1)
    return EnsemblePlan([recipe], refit_count=1)
