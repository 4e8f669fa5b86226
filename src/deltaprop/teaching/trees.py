"""Arrays as students keep them: alone, or nested in lists, tuples and dictionaries."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from deltaprop.errors import DataError, SettingError

KeyPath = tuple[Any, ...]


def _is_plain(nest: Any) -> bool:
    """Whether it is a number, or lists of numbers that make one array."""
    if not isinstance(nest, list | tuple):
        return isinstance(nest, int | float)
    return all(map(_is_plain, nest)) and len({np.shape(each) for each in nest}) == 1


def _is_leaf(nest: Any) -> bool:
    return not isinstance(nest, list | tuple | Mapping) or _is_plain(nest)


def leaves(nest: Any, path: KeyPath = ()) -> dict[KeyPath, Any]:
    if _is_leaf(nest):
        return {path: nest}
    items = nest.items() if isinstance(nest, Mapping) else enumerate(nest)
    return {at: leaf for key, inner in items for at, leaf in leaves(inner, (*path, key)).items()}


def refilled(nest: Any, arrays: Mapping[KeyPath, Any], path: KeyPath = ()) -> Any:
    """The same nest around other arrays."""
    if path in arrays:
        return arrays[path]
    if isinstance(nest, Mapping):
        return {key: refilled(inner, arrays, (*path, key)) for key, inner in nest.items()}
    items = [refilled(inner, arrays, (*path, key)) for key, inner in enumerate(nest)]
    return getattr(type(nest), "_make", type(nest))(items)


def counterpart(gradient: Any, parameters: Any, path: KeyPath) -> Any:
    """The part of `gradient` for the parameter at `path`, or None. "dW1" serves for "W1"."""
    for key in path:
        keys = list(parameters) if isinstance(parameters, Mapping) else range(len(parameters))
        if isinstance(gradient, Mapping):
            gradient = gradient.get(key, gradient.get(f"d{key}"))
        elif isinstance(gradient, list | tuple | np.ndarray) and len(gradient) == len(keys):
            gradient = gradient[keys.index(key)]
        else:
            return None
        parameters = parameters[key]
    return gradient


def name_of(path: KeyPath) -> str:
    first, *rest = path if path and isinstance(path[0], str) else ("parameters", *path)
    return str(first) + "".join(f"[{key!r}]" for key in rest)


def as_floats(name: str, values: Any) -> np.ndarray:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of numbers ({error}).") from None


def caller(name: str, function: Callable[..., Any], nest: Any) -> Callable[[Any], Any]:
    """Passes a nest as the function wants it: whole, by names, in pieces, or not at all."""
    ways: list[Callable[[Callable[..., Any], Any], Any]] = [
        lambda call, nest: call(nest),
        lambda call, nest: call(**nest),
        lambda call, nest: call(*(nest.values() if isinstance(nest, Mapping) else nest)),
        lambda call, nest: call(),
    ]
    if isinstance(function, np.ufunc):  # which has no signature to go by
        return function
    names = {name.lower() for name in inspect.signature(function).parameters}
    wants_data = inspect.ismethod(function) and names & {"x", "y", "data", "inputs", "targets", "labels"}
    for way in ways[-1:] if wants_data else ways:
        try:
            way(inspect.signature(function).bind, nest)
        except TypeError:
            continue
        return lambda nest: way(function, nest)
    raise SettingError(
        f"{name} must be a function of the parameters alone: wrap it, as in lambda p: {name}(p, x, y), "
        f"or for an object's own arrays, lambda: net.{name}(x, y)."
    )
