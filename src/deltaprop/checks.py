"""These functions check single options, so that every interface words a bad one alike."""

import math
from collections.abc import Collection
from functools import cache
from numbers import Integral, Real

from deltaprop.errors import SettingError
from deltaprop.language import tr


def check_count(name: str, value: object, least: int = 1) -> int:
    """Returns the value as an int, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingError(
            tr(
                "{name} must be a whole number of at least {least}, not {value!r}.",
                name=name,
                least=least,
                value=value,
            )
        )
    return int(value)


def check_number(name: str, value: object, interval: str = "[0, inf)") -> float:
    """Returns the value as a float, if it lies in the interval. A square bracket includes its end."""
    low, high = _ends_of(interval)
    number = float(value) if isinstance(value, (float, Real)) else math.nan  # A float is the quick case.
    is_above_low = number >= low if interval[0] == "[" else number > low
    is_below_high = number <= high if interval[-1] == "]" else number < high
    if not (is_above_low and is_below_high):
        raise SettingError(
            tr(
                "{name} must be a number in {interval}, not {value!r}.",
                name=name,
                interval=interval,
                value=value,
            )
        )
    return number


@cache
def _ends_of(interval: str) -> tuple[float, ...]:
    return tuple(map(float, interval[1:-1].split(",")))


def check_level(level: object) -> float | None:
    """Returns an interval's level as a share, if one is given. Both 0.9 and 90 mean 90%."""
    if level is None:
        return None
    if isinstance(level, Real) and 50 <= float(level) < 100:
        return float(level) / 100
    return check_number("level", level, "(0, 1)")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Returns the value, if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise SettingError(
            tr(
                "Unknown {name} {value!r}: choose from {choices}.",
                name=name,
                value=value,
                choices=", ".join(choices),
            )
        )
    return value
