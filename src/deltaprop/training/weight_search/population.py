"""This module holds what the genetic algorithm and the particle swarm share.

A member is one vector of all the weights and biases of a network. A population is a matrix with a row for
each member. A member's fitness is its training loss, so a lower fitness is better.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltaprop.checks import check_count, check_number
from deltaprop.errors import SettingError
from deltaprop.language import tr

DEFAULT_POPULATION = 50
DEFAULT_GENERATIONS = 100


class Fittest(NamedTuple):
    """This is the best member that a search has found so far."""

    weights: np.ndarray
    loss: float

    @classmethod
    def of(cls, members: np.ndarray, losses: np.ndarray) -> "Fittest":
        best = np.argmin(losses)
        return cls(members[best].copy(), float(losses[best]))


@dataclass(frozen=True)
class Landscape:
    """This is where a search takes place.

    Attributes:
        low: The lowest value of each weight.
        high: The highest value of each weight.
        losses: A function from a population to the loss of each member.
        random: The source of the search's random numbers.
    """

    low: np.ndarray
    high: np.ndarray
    losses: Callable[[np.ndarray], np.ndarray]
    random: np.random.Generator

    @property
    def width(self) -> np.ndarray:
        return self.high - self.low

    def uniform(self, shape: tuple[int, ...]) -> np.ndarray:
        """Returns random numbers from 0 to 1, in the number type of the weights."""
        return self.random.random(shape, self.low.dtype)

    def clip(self, members: np.ndarray) -> np.ndarray:
        """Returns the members with every weight that is out of bounds moved to the nearest bound."""
        return np.clip(members, self.low, self.high)


@dataclass
class WeightSearch:
    """A weight search improves a population, generation after generation."""

    population: int
    generations: int
    bounds: tuple[float, float] | None

    def __init__(self, population: int, generations: int, bounds: tuple[float, float] | None) -> None:
        self.population = check_count("population", population, least=2)
        self.generations = check_count("generations", generations)
        self.bounds = None if bounds is None else _check_bounds(bounds)

    def _evolve(self, members: np.ndarray, landscape: Landscape) -> Iterator[Fittest]:
        """Yields the best member of each generation, without end. The first generation is `members`."""
        raise NotImplementedError


def _check_bounds(bounds: object) -> tuple[float, float]:
    message = tr(
        "bounds must be the lowest and the highest weight, like (-1, 1), not {bounds!r}.", bounds=bounds
    )
    if not np.iterable(bounds):
        raise SettingError(message)
    ends = [check_number(tr("Each of the bounds"), end, "[-1e6, 1e6]") for end in bounds]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise SettingError(message)
    return ends[0], ends[1]
