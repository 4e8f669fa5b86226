"""This module deals with columns' names: it looks for telling words in them, such as "id", and lists them."""

import re

from deltaprop.language import tr

TIME_WORDS = (
    "time|timestamp|date|step|cycles?|period|seconds?|minutes?|hours?|days?|weeks?|months?|years?"
    "|时间|时刻|日期|年份|月份|周期"
)


def has_word(words: str, name: str) -> bool:
    """Returns whether the name has one of the words, which are separated by bars as in "class|label".

    An English word must stand whole, as in "row_id" or "RowId". A Chinese one may stand anywhere.
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))


def ends_with_word(words: str, name: str) -> bool:
    """The last word says what a name is: a "fault type" is a type, but a "fault current" is a current."""
    return has_word(f"(?:{words})(?=[\\W\\d_]*$)", name)


def has_time_name(name: str) -> bool:
    """A small t is a time, but a capital T is a temperature."""
    return has_word(TIME_WORDS, name) or bool(re.fullmatch(r"t(\W.*)?", name))


def list_some(names: list[str], most: int = 30, separator: str = "; ") -> str:
    listed = separator.join(names[:most])
    return (
        tr(
            "{listed}{separator}and {count:,} more",
            listed=listed,
            separator=separator,
            count=len(names) - most,
        )
        if len(names) > most
        else listed
    )
