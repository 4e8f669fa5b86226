"""This module looks for telling words, such as "id" or "label", in a column's name."""

import re


def has_word(words: str, name: str) -> bool:
    """Returns whether the name has one of the words, which are separated by bars as in "class|label".

    An English word must stand whole, as in "row_id" or "RowId". A Chinese one may stand anywhere.
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))


def ends_with_word(words: str, name: str) -> bool:
    """The last word says what a name is: a "fault type" is a type, but a "fault current" is a current."""
    return has_word(f"(?:{words})(?=[\\W\\d_]*$)", name)
