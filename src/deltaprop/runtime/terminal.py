"""This module lines text up in a terminal, where a Chinese character is as wide as two letters."""


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)

    from wcwidth import width  # Plain English starts sooner without it.

    return width(text)


def pad(text: str, width: int) -> str:
    """Adds spaces after the text, until it fills this many columns."""
    return text + " " * (width - display_width(text))
