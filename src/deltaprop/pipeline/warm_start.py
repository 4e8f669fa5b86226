"""A warm start goes on training each network of an earlier model, with that model's encoding and classes."""

import copy
from dataclasses import replace

import numpy as np

from deltaprop.errors import DataError, SettingError
from deltaprop.examples import UNKNOWN_CLASS
from deltaprop.models.model import Model
from deltaprop.network import Network
from deltaprop.pipeline.encoded_rows import EncodedRows
from deltaprop.pipeline.member import Member
from deltaprop.pipeline.problem import Problem
from deltaprop.recipe import EnsemblePlan, Recipe


def plan_warm_start(earlier: Model, problem: Problem, encoded: EncodedRows) -> EnsemblePlan:
    """Returns a recipe for each of the earlier networks. All of them learn from all rows."""
    options = problem.job.options.recipe_options
    if {"hidden", "activation", "loss"} & set(options.overrides):
        raise SettingError(
            "A model keeps its layers, activation and loss when it goes on: leave those options out."
        )
    if options.plain and len(earlier.networks) > 1:
        raise SettingError(
            f"The model keeps its {len(earlier.networks)} networks when it goes on: leave out --plain."
        )
    if earlier.classes is not None and (problem.training.y == UNKNOWN_CLASS).any():
        raise DataError("The data has classes that the earlier model lacks: train a new model instead.")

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
    return EnsemblePlan(recipes, refit_count=len(recipes), start_networks=earlier.networks)


def warm_member(recipe: Recipe, earlier_network: Network, seed: int) -> Member:
    """Returns a member that starts from a copy of a network, so that the earlier model stays unchanged."""
    network = copy.deepcopy(earlier_network)
    network.random = np.random.default_rng(seed)
    return Member(recipe, network)
