"""This module walks through trees of arrays, which is how students keep their parameters.

A tree is one array, or a list, tuple or dictionary of trees. The arrays are its leaves.
"""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial

import numpy as np

from deltaprop.errors import DataError, SettingError
from deltaprop.language import tr

# These are the keys that lead from the root to a leaf: ("W", 0) stands for tree["W"][0].
KeyPath = tuple[Hashable, ...]
UserFunction = Callable[..., object]

# A method with one of these arguments expects data, so it must not be given the parameters.
DATA_ARGUMENTS = {"x", "y", "data", "inputs", "targets", "labels"}


def _is_array_of_numbers(tree: object) -> bool:
    """Returns whether the tree is a number, or lists of numbers that make one array."""
    if not isinstance(tree, list | tuple):
        return isinstance(tree, int | float)
    if not all(_is_array_of_numbers(item) for item in tree):
        return False
    shapes = {np.shape(item) for item in tree}
    return len(shapes) == 1


def _children(tree: object) -> dict[Hashable, object]:
    """Returns the branches of a tree, by their keys or positions."""
    if isinstance(tree, Mapping):
        return dict(tree)
    assert isinstance(tree, list | tuple)
    return dict(enumerate(tree))


def leaves(tree: object, path: KeyPath = ()) -> dict[KeyPath, object]:
    """Returns every array in the tree, by its path."""
    if not isinstance(tree, list | tuple | Mapping) or _is_array_of_numbers(tree):
        return {path: tree}
    arrays: dict[KeyPath, object] = {}
    for key, child in _children(tree).items():
        arrays |= leaves(child, (*path, key))
    return arrays


def replace_leaves(tree: object, arrays: Mapping[KeyPath, np.ndarray], path: KeyPath = ()) -> object:
    """Returns a tree of the same layout that holds other arrays."""
    if path in arrays:
        return arrays[path]
    children = {key: replace_leaves(child, arrays, (*path, key)) for key, child in _children(tree).items()}
    if isinstance(tree, Mapping):
        return children
    # A named tuple is built from a list by its method `_make`, and a list or a tuple by its class.
    build: UserFunction = getattr(type(tree), "_make", type(tree))
    return build(list(children.values()))


def find_gradient(gradient: object, parameters: object, path: KeyPath) -> object:
    """Returns the part of `gradient` that belongs to the parameter at `path`, or None if there is none.

    A dictionary may call the gradient of "W1" either "W1" or "dW1". A list is matched by position.
    """
    for key in path:
        children = _children(parameters)
        if isinstance(gradient, Mapping):
            gradient = gradient.get(key, gradient.get(f"d{key}"))
        elif isinstance(gradient, list | tuple | np.ndarray) and len(gradient) == len(children):
            gradient = gradient[list(children).index(key)]
        else:
            return None
        parameters = children[key]
    return gradient


def leaf_name(path: KeyPath) -> str:
    """Returns the name of a leaf in the report, such as "W1" or "parameters[0]"."""
    starts_with_name = len(path) > 0 and isinstance(path[0], str)
    if not starts_with_name:
        path = ("parameters", *path)
    return str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])


def as_floats(name: str, values: object) -> np.ndarray:
    """Copies the values into a float64 array. `name` says what they are, for the error message."""
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(tr("{name} must be an array of numbers ({error}).", name=name, error=error)) from None


def _pass_whole(function: UserFunction, tree: object) -> object:
    return function(tree)


def _pass_by_name(function: UserFunction, tree: object) -> object:
    if not isinstance(tree, Mapping):
        raise TypeError("Only a dictionary has names.")
    return function(**tree)


def _pass_by_position(function: UserFunction, tree: object) -> object:
    if isinstance(tree, Mapping):
        return function(*tree.values())
    if not isinstance(tree, Iterable):
        raise TypeError("A single number has no parts.")
    return function(*tree)


def _pass_nothing(function: UserFunction, tree: object) -> object:
    return function()


def adapt(name: str, function: UserFunction, tree: object) -> Callable[[object], object]:
    """Wraps a user's function, so that it can be called with one tree that is laid out like `tree`.

    The function itself may take the tree whole, its branches by name or by position, or nothing.
    """
    if isinstance(function, np.ufunc):  # A function such as np.sin has no signature to inspect.
        return function
    signature = inspect.signature(function)
    argument_names = {argument.lower() for argument in signature.parameters}
    conventions = [_pass_whole, _pass_by_name, _pass_by_position, _pass_nothing]
    if inspect.ismethod(function) and argument_names & DATA_ARGUMENTS:
        conventions = [_pass_nothing]
    for convention in conventions:
        try:
            convention(signature.bind, tree)  # This tries the arguments without running the function.
        except TypeError:
            continue
        return partial(convention, function)
    raise SettingError(
        tr(
            "{name} must be a function of the parameters alone: wrap it, as in lambda p: {name}(p, x, y), "
            "or for an object's own arrays, lambda: net.{name}(x, y).",
            name=name,
        )
    )
