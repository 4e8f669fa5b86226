"""This module chooses the language of messages, and translates them.

The source is written in English. Each other language has one gettext catalogue in the folder `locales`.
"""

import gettext
import io
import locale
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import ParamSpec, TypeVar

from deltaprop.errors import SettingError

ENGLISH = "en"
LANGUAGES = (ENGLISH, "zh")
CATALOGUES = Path(__file__).parent / "locales"
# The first of these that is set decides. After our own, they come in the order that gettext gives them.
LANGUAGE_VARIABLES = ("DELTAPROP_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_CHINESE_CHARACTER = r"[\u4e00-\u9fff]"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_chosen: ContextVar[str | None] = ContextVar("language", default=None)


def tr(message: str, /, **values: object) -> str:
    """Translates a message, and fills in its placeholders. The values are never formatted again."""
    if not message:  # For an empty text, gettext would return the header of the catalogue.
        return message
    text = catalogue(current_language()).gettext(message)
    if not values:
        return text
    if not text.isascii():
        text = _join_chinese_values(text, values)
    return text.format(**values)


def _join_chinese_values(text: str, values: dict[str, object]) -> str:
    """Chinese sets a space beside a Latin word or a number, but none between two of its own words."""
    for name, value in values.items():
        if not isinstance(value, str):
            continue
        if re.match(_CHINESE_CHARACTER, value[:1]):
            text = re.sub(rf"(?<={_CHINESE_CHARACTER}) (?=\{{{name}\}})", "", text)
        if re.match(_CHINESE_CHARACTER, value[-1:]):
            text = re.sub(rf"(?<=\{{{name}\}}) (?={_CHINESE_CHARACTER})", "", text)
    return text


def translatable(message: str) -> str:
    """Marks a constant for the catalogue. It stays in English until it is given to `tr`."""
    return message


def current_language() -> str:
    return _chosen.get() or system_language()


@cache
def system_language() -> str:
    """Returns the language of the user's system, or English if there is no catalogue for it."""
    name = next(filter(None, map(os.environ.get, LANGUAGE_VARIABLES)), "")
    if not name and sys.platform == "win32":
        import ctypes

        name = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    codes = map(language_code, name.split(":"))  # LANGUAGE may list several, with the favourite first.
    return next((code for code in codes if code in LANGUAGES), ENGLISH)


def language_code(name: str) -> str:
    """Returns zh for a name such as zh_CN.UTF-8 or ZH-hans."""
    return re.split(r"[-_.]", name.lower())[0]


@contextmanager
def using_language(language: str | None) -> Iterator[None]:
    """Within this block, messages are in this language. Other threads keep their own.

    None stands for the language that is in use already.
    """
    if language is not None and language not in LANGUAGES:
        raise SettingError(tr("Unknown language {name!r}: choose en or zh.", name=language))
    token = _chosen.set(language or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def keeping_language(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Returns a function that speaks the present language, even in another thread or process."""
    return partial(_call_in, current_language(), function)


def _call_in(language: str, function: Callable[..., Result], /, *values: object, **named: object) -> Result:
    with using_language(language):
        return function(*values, **named)


@cache
def catalogue(language: str) -> gettext.NullTranslations:
    """Compiles a catalogue in memory, so that no compiled file can fall behind its source."""
    if language == ENGLISH:
        return gettext.NullTranslations()

    from babel.messages.mofile import write_mo  # English needs no Babel, and so starts sooner.
    from babel.messages.pofile import read_po

    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as file:
        write_mo(compiled, read_po(file))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
