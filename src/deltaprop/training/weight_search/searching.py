"""This module runs a weight search on a network, and reports its generations to the run."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.parameters import Parameters, flatten
from deltaprop.training.batches import BatchSource, PartitionedRows
from deltaprop.training.run import Run, total_count
from deltaprop.training.weight_search.fitness_rows import count_fitness_rows, sample_rows
from deltaprop.training.weight_search.population import Landscape, WeightSearch

MAX_POPULATION_WEIGHTS = 20_000_000  # All members together have at most this many weights.

# By default the bounds are this number over the root of a layer's inputs. Wider bounds would make the
# weighted sums of a large layer so large that its units could no longer learn.
BOUND_FACTOR = 3


def check_population_size(search: WeightSearch, parameters: Parameters) -> None:
    """Raises `SettingError` if the population would take too much memory."""
    if search.population * parameters.count > MAX_POPULATION_WEIGHTS:
        raise SettingError(
            tr(
                "The search for starting weights holds {population:,} networks of {count:,} weights, "
                "and its limit is {max_population_weights:,} weights in all: "
                "make the network or the population smaller, or choose another init.",
                population=search.population,
                count=parameters.count,
                max_population_weights=MAX_POPULATION_WEIGHTS,
            )
        )


def search_weights(
    run: Run, source: BatchSource | PartitionedRows, search: WeightSearch, random: np.random.Generator
) -> None:
    """Puts the best weights that the search finds into `run.parameters`, and fills `history.fitness`."""
    parameters = run.parameters
    check_population_size(search, parameters)
    rows = sample_rows(source, count_fitness_rows(parameters.count), random)
    low, high = _choose_bounds(search, parameters)
    landscape = Landscape(low, high, _PopulationLoss(run, rows), random)

    members = low + landscape.width * landscape.uniform((search.population, len(low)))
    # The network's own weights compete too, so the search ends no worse than an ordinary start.
    members[0] = landscape.clip(flatten(parameters.arrays))
    try:
        for fittest in islice(search._evolve(members, landscape), search.generations):
            parameters.assign(parameters.unflatten(fittest.weights))
            run.history.fitness.append(fittest.loss)
            if run.on_progress:
                run.on_progress(0.0)  # No epoch is done yet, but the caller gets its chance to stop the fit.
    except KeyboardInterrupt:
        run.stop("interrupted")
        raise


def _choose_bounds(search: WeightSearch, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lowest and the highest value of each element of a member."""
    dtype = parameters.weights[0].dtype
    sizes = [array.size for array in parameters.arrays]
    if search.bounds is not None:
        low, high = search.bounds
        return np.full(sum(sizes), low, dtype), np.full(sum(sizes), high, dtype)
    array_bounds = [BOUND_FACTOR / math.sqrt(len(weights)) for weights in parameters.weights]
    if parameters.biases:
        array_bounds += array_bounds  # A layer's biases have the bounds of its weights.
    bounds = np.repeat(np.array(array_bounds, dtype), sizes)
    return -bounds, bounds


class _PopulationLoss:
    """This function returns the mean loss of each member. The run's engine computes it."""

    def __init__(self, run: Run, rows: Rows) -> None:
        # The members take turns in a network of their own, whose arrays are views of one vector.
        self._vector = flatten(run.parameters.arrays).astype(run.parameters.weights[0].dtype)
        arrays = run.parameters.unflatten(self._vector)
        layers = len(run.parameters.weights)
        network = replace(run.parameters, weights=arrays[:layers], biases=arrays[layers:])
        self._evaluator = replace(run, parameters=network).loss_evaluator()
        self._rows = rows
        self._row_count = total_count(rows) or 1  # Every row of a sample may have a weight of zero.

    def __call__(self, members: np.ndarray) -> np.ndarray:
        losses = np.empty(len(members))
        for number, member in enumerate(members):
            self._vector[:] = member
            losses[number] = self._evaluator.loss(self._rows) / self._row_count
        losses[np.isnan(losses)] = np.inf  # A member whose outputs overflow must lose every comparison.
        return losses
