"""These functions tell values from words and units, before anything is known about a cell's column.

A value is a number, a date or a truth value.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from deltaprop.data.spellings.word_text import BLANKS, NO_NUMBERS

# A row is its number in the file, counted from 1, and its cells.
Row = tuple[int, list[str]]

_VALUE = re.compile(
    r"[-+(\N{MINUS SIGN}$€£¥￥<>≤≥ ]*[.,．]?\d[\d\s.,．':/+\-eETZ年月日]*[%)€ ]*([AP]M)?"  # noqa: RUF001
    r"(± ?[\d.,]+)?|(?i:true|false)"
)
_PLAIN_VALUES = re.compile(r"(?:-?[0-9][0-9.,]*+\0?)++")
_FEWER_DIGITS = str.maketrans("23456789", "11111111")
_MISSING_VALUES = {*BLANKS, *NO_NUMBERS, "inf", "-inf"}
# Laboratories write these where they measured nothing. Letter case counts, since Nd is an element.
_NOT_MEASURED = re.compile(
    r"n/[a-z]|N/[A-Z]|ND|nd|[nN]\.[a-zA-Z]\.?|BDL|bdl|< ?(?i:lo[dq]|m?dl)|未检出?|未测"
)
_UNIT = re.compile(
    r"[(\[\N{FULLWIDTH LEFT PARENTHESIS}].*[)\]\N{FULLWIDTH RIGHT PARENTHESIS}]"
    r"|(?![-+<>]?\d).*[/°%²³^℃].*|1/\D.*|10\^.*"
    r"|[kcmnµμMG]?(m|g|s|N|Pa|V|W|J|Hz|[lL]|mol)|min|h|days?|ppm|rpm|bar|天|小时|万?元|吨|米"
)


def count_filled(cells: Sequence[str]) -> int:
    """Counts the cells that hold more than white space."""
    return len(list(filter(str.strip, cells)))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    """Returns whether a cell is neither a value nor a mark for a missing value."""
    text = cell.strip()
    return not (text.lower() in _MISSING_VALUES or is_value(text) or _NOT_MEASURED.fullmatch(text))


def is_unit(cell: str) -> bool:
    """Returns whether a cell is a unit, such as "mm" or "(kg)". A measurement such as "25°C" is none."""
    return is_word(cell) and bool(_UNIT.fullmatch(cell.strip()))


def are_mostly_values(cells: Iterable[str]) -> bool:
    joined = "\0".join(cells)
    if _PLAIN_VALUES.fullmatch(joined):  # One match settles most columns of a wide table.
        return True
    # Digits hardly matter to a vote. With fewer different ones, most cells repeat and are judged only once.
    alike_cells = joined.translate(_FEWER_DIGITS).split("\0")
    return sum(map(_vote, alike_cells)) > 0


@lru_cache(maxsize=4096)
def _vote(cell: str) -> int:
    """Returns a cell's vote on whether its column holds values. One word outweighs two values."""
    if is_value(cell):
        return 1
    return -2 if is_word(cell) else 0
