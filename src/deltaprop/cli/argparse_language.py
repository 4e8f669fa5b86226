"""This module makes argparse speak the user's language, since Python ships no translation of it."""

import argparse

from deltaprop.language import tr, translatable

# These are the texts of argparse that a user can meet. They stand here so that the catalogue has them.
ARGPARSE_MESSAGES = (
    translatable("usage: "),
    translatable("%(heading)s:"),
    translatable("options"),
    translatable("positional arguments"),
    translatable("show this help message and exit"),
    translatable("argument %(argument_name)s: %(message)s"),
    translatable("unrecognized arguments: %s"),
    translatable("the following arguments are required: %s"),
    translatable("expected one argument"),
    translatable("expected at most one argument"),
    translatable("expected at least one argument"),
    translatable("ignored explicit argument %r"),
    translatable("ambiguous option: %(option)s could match %(matches)s"),
    translatable("invalid %(type)s value: %(value)r"),
    translatable("invalid choice: %(value)r (choose from %(choices)s)"),
)


def translate_argparse() -> None:
    """Argparse looks its texts up with the function `_`, and has no setting for another catalogue."""
    vars(argparse)["_"] = tr


class WideHelpFormatter(argparse.HelpFormatter):
    """This wraps the help by the columns that it fills, and not by its number of characters."""

    def _split_lines(self, text: str, width: int) -> list[str]:
        if text.isascii():
            return super()._split_lines(text, width)

        from wcwidth import wrap  # Plain English starts sooner without it.

        return wrap(text, width)
