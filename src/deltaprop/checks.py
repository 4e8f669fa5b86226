"""Checks of single options, so that every interface words a bad one alike."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from deltaprop.errors import SettingError


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, interval: str = "[0, inf)") -> float:
    """`interval` is written as in mathematics: a square bracket includes its end."""
    low, high = map(float, interval[1:-1].split(","))
    number = float(value) if isinstance(value, Real) else math.nan
    above = number >= low if interval[0] == "[" else number > low
    below = number <= high if interval[-1] == "]" else number < high
    if not (above and below):
        raise SettingError(f"{name} must be a number in {interval}, not {value!r}.")
    return number


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"Unknown {name} {value!r}: choose from {', '.join(choices)}.")
    return value
