"""A schedule gives the factor on the learning rate, as `progress` goes from 0 to 1 over a fit."""

from collections.abc import Callable

from deltaprop.checks import check_choice
from deltaprop.maths.primitives import Array, minimum, namespace, where

Schedule = Callable[[Array], Array]


def constant(progress: Array) -> Array:
    return namespace(progress).ones_like(progress)


def linear(progress: Array) -> Array:
    return 1 - progress


def cosine(progress: Array) -> Array:
    xp = namespace(progress)
    return (1 + xp.cos(xp.pi * progress)) / 2


def exponential(progress: Array) -> Array:
    return 0.01**progress


def step(progress: Array) -> Array:
    """Divides the rate by ten after half of the steps, and again after three quarters."""
    second_half = where(progress < 0.75, 0.1, 0.01)
    return where(progress < 0.5, 1.0, second_half)


def one_cycle(progress: Array) -> Array:
    """Rises from 0.04 to 1 over the first 15% of the steps, and then falls in a straight line to zero."""
    warm_up = minimum(0.04 + 0.96 * progress / 0.15, 1.0)
    decay = minimum((1 - progress) / 0.85, 1.0)
    return warm_up * decay


SCHEDULES: dict[str, Schedule] = {
    schedule.__name__: schedule for schedule in (constant, linear, cosine, exponential, step, one_cycle)
}


def get_schedule(schedule: str | Schedule) -> Schedule:
    """Returns the schedule of that name, or the argument itself if it is a function."""
    if callable(schedule):
        return schedule
    return SCHEDULES[check_choice("schedule", schedule, SCHEDULES)]
