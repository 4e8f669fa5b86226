"""This module refuses a misspelt keyword, and names the nearest right one."""

import inspect
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar, get_args

from deltaprop.errors import UnknownKeywordError
from deltaprop.language import tr, using_language

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Each row holds the names that different libraries give to one option.
SYNONYMS = (
    ("rate", "learning_rate_init", "learning_rate", "lr", "eta"),
    ("epochs", "max_iter", "iterations", "n_iter"),
    ("hidden", "hidden_layer_sizes", "sizes", "layers", "neurons"),
    ("seed", "random_state"),
    ("solver", "optimizer", "optimiser"),
    ("l2", "alpha"),
    ("target", "label", "y"),
    ("threads", "n_jobs"),
)
CLOSE_SPELLING = 0.8
DISTANT_SPELLING = 0.6


def nearest_name(name: str, known: Collection[str]) -> str | None:
    """Returns the known name that the user most likely meant, or None if none is near."""
    name = name.lower()
    synonyms = [other for names in SYNONYMS if name in names for other in names]
    close = get_close_matches(name, known, cutoff=CLOSE_SPELLING)
    words = name.split("_")
    # Distant names that start differently, such as steps and dates, are only alike by chance.
    same_start = [other for other in known if other[:1] == name[:1]]
    distant = get_close_matches(name, same_start, cutoff=DISTANT_SPELLING)
    return next((guess for guess in [*synonyms, *close, *words, *distant] if guess in known), None)


def check_keywords(function_name: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raises `UnknownKeywordError` for the first of the given names that is not known."""
    for name in given:
        if name not in known:
            nearest = nearest_name(name, known)
            if nearest:
                raise UnknownKeywordError(
                    tr(
                        "{function_name} has no option {name!r}: did you mean {nearest!r}?",
                        function_name=function_name,
                        name=name,
                        nearest=nearest,
                    )
                )
            options = ", ".join(known) or tr("none")
            raise UnknownKeywordError(
                tr(
                    "{function_name} has no option {name!r}: it takes {options}.",
                    function_name=function_name,
                    name=name,
                    options=options,
                )
            )


def checks_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates a public function, so that it refuses an unknown keyword before it does anything.

    If the function takes `**keywords`, they must be annotated as `Unpack` of a `TypedDict`.
    """
    known = _keywords_of(function)
    # Users call a constructor by the name of its class.
    function_name = function.__qualname__.removesuffix(".__init__").split(".")[-1]

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if keywords:
            check_keywords(function_name, keywords, known)
        return function(*arguments, **keywords)

    return checked


def obeys_lang(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a function run in the language that its keyword `lang` names."""

    @wraps(function)
    def in_language(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        language = keywords.get("lang")
        with using_language(None if language is None else str(language)):
            return function(*arguments, **keywords)

    return in_language


def _keywords_of(function: Callable[..., object]) -> list[str]:
    names: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (typed_dictionary,) = get_args(parameter.annotation)
            names += typed_dictionary.__annotations__
        elif parameter.name != "self":
            names.append(parameter.name)
    return names
