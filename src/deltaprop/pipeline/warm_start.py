"""A warm start goes on training each network of an earlier model, with that model's encoding and classes."""

import copy
from dataclasses import replace

import numpy as np

from deltaprop.errors import DataError, SettingError
from deltaprop.examples import UNKNOWN_CLASS
from deltaprop.language import tr
from deltaprop.models.model import Model
from deltaprop.network import Network
from deltaprop.pipeline.encoded_rows import ArrayRows, EncodedRows
from deltaprop.pipeline.member import Member
from deltaprop.pipeline.problem import Problem
from deltaprop.recipe import KERNEL_SOLVER, EnsemblePlan, Recipe
from deltaprop.tables.kernel_network import extend_kernel_network, is_kernel_network

MAX_NEW_UNITS = 2000  # A kernel network grows by a unit for each new row, up to this many.
LOGITS_PER_PROBABILITY = 4  # The sigmoid's steepest slope is a quarter, so this step never overshoots.


def plan_warm_start(earlier: Model, problem: Problem, encoded: EncodedRows) -> EnsemblePlan:
    """Returns a recipe for each of the earlier networks. All of them learn from all rows."""
    options = problem.job.options.recipe_options
    if {"hidden", "activation", "loss"} & set(options.overrides):
        raise SettingError(
            tr("A model keeps its layers, activation and loss when it goes on: leave those options out.")
        )
    if options.plain and len(earlier.networks) > 1:
        raise SettingError(
            tr(
                "The model keeps its {count} networks when it goes on: leave out --plain.",
                count=len(earlier.networks),
            )
        )
    if earlier.classes is not None and (problem.training.y == UNKNOWN_CLASS).any():
        raise DataError(tr("The data has classes that the earlier model lacks: train a new model instead."))

    fine_tuning = problem.fine_tuning_recipe(encoded)
    recipes = [
        replace(
            fine_tuning,
            hidden=tuple(network.sizes[1:-1]),
            activation=network.activations[0],
            loss=network.loss_function.name,
            label_smoothing=getattr(network.loss_function, "label_smoothing", 0.0),
            piecewise_linear=encoded.shape.piecewise_inputs > 0,
        )
        for network in earlier.networks
    ]
    for position, network in enumerate(earlier.networks):
        if is_kernel_network(network):
            kernel = network.activations[1]
            recipes[position] = Recipe(recipes[position].hidden, kernel, KERNEL_SOLVER, epochs=0)
    return EnsemblePlan(recipes, refit_count=len(recipes), start_networks=earlier.networks)


def warm_member(recipe: Recipe, earlier_network: Network, seed: int, problem: Problem) -> Member:
    """Returns a member that starts from a copy of a network, so that the earlier model stays unchanged."""
    network = copy.deepcopy(earlier_network)
    network.random = np.random.default_rng(seed)
    if recipe.solver != KERNEL_SOLVER:
        return Member(recipe, network)
    _extend_with_new_rows(network, problem)
    return Member(replace(recipe, hidden=tuple(network.sizes[1:-1])), network, progress=1.0)


def _extend_with_new_rows(network: Network, problem: Problem) -> None:
    from deltaprop.models.table_prediction import (
        table_encoding,  # Images don't need Polars, which this loads.
    )

    assert problem.job.options.start_from is not None
    examples = problem.training.select(network.random.permutation(len(problem.training))[:MAX_NEW_UNITS])
    rows = ArrayRows(table_encoding(problem.job.options.start_from), examples, None, is_new=False)
    residuals = rows.target_columns(rows.y) - network.forward(rows.x)
    if rows.shape.classifies:
        residuals *= LOGITS_PER_PROBABILITY
    extend_kernel_network(network, rows.x, residuals)
