"""These functions read the cells that hold words: marks for an empty cell, yes or no, and categories."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

# These texts, in lower case, mean an empty cell in any column.
_EXCEL_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!")
BLANKS = ("", "nan", "na", "n/a", "n.a.", "null", "?", "<na>", "nat", *_EXCEL_ERRORS)
# These mean an empty cell among numbers or dates, but they can be real categories.
NO_NUMBERS = ("none", "-", "--", "\N{EM DASH}", "\N{EN DASH}", "/", ".", "无", "缺失", "missing")
YES = ("true", "yes", "y", "是", "有", "真", "1")
NO = ("false", "no", "n", "否", "无", "假", "0")
BOOLEANS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)

UNSEEN = -1  # This is the position of a category that the column doesn't have.
MAX_CODE_LENGTH = 2
_SHORT_WORDS = ("no", "ok")  # These are as short as codes, but their letter case means nothing.
WITH_ZERO_FRACTION = re.compile(r"([+-]?\d+)[.,]0*")
_REPEATED_LETTERS = re.compile(r"(?:([a-z])\1++\W*)+", re.IGNORECASE)


def clean_cell(cell: str, keep_na: bool = False) -> str:
    """Returns the trimmed text, or "" for a blank cell. Full-width letters and digits become ordinary ones.

    "Na" is never blank, because it is sodium. With `keep_na`, "NA" isn't either: it may be North America.
    """
    text = unicodedata.normalize("NFKC", cell).strip()
    is_real_word = text == "Na" or (keep_na and text == "NA")
    return "" if text.lower() in BLANKS and not is_real_word else text


def holds_no_value(text: str) -> bool:
    """Tells whether a cleaned cell counts as empty among numbers or dates."""
    return not text or text.lower() in NO_NUMBERS


def read_boolean(cell: str) -> float | None:
    """Reads the words for yes as 1, and the words for no as 0."""
    text = clean_cell(cell)
    return BOOLEANS.get(text.lower()) if text else math.nan


def exact_key(text: str) -> str:
    """Returns a key that ignores only what never matters: 3.0 is 3, and two spaces are one."""
    whole_number = WITH_ZERO_FRACTION.fullmatch(text)
    return whole_number[1] if whole_number else " ".join(text.split())


def caseless_key(text: str) -> str:
    """Returns a key that ignores letter case too, except in short codes such as a and A."""
    key = exact_key(text)
    is_short_code = len(key) <= MAX_CODE_LENGTH and key.casefold() not in _SHORT_WORDS
    return key if is_short_code else key.casefold()


def word_key(text: str) -> str:
    """Returns a key that ignores the letter case of words. In a genotype such as AaBb, it always counts."""
    if text.casefold() == "ng":  # Factories write OK and NG, for "no good".
        return "ng"
    return exact_key(text) if _REPEATED_LETTERS.fullmatch(text) else caseless_key(text)


def loose_key(text: str) -> str:
    """Returns a key that ignores leading zeros too, because Excel and pandas turn 01234 into 1234."""
    key = word_key(text)
    return key.lstrip("0") if key.isdecimal() else key


class CategoryFinder:
    """This finds a cell's category: the one that is spelt like it, or else the only one that nearly is."""

    def __init__(self, categories: Sequence[str], old_rules: bool = False) -> None:
        self._categories = categories
        self._keep_na = "NA" in categories
        self._similar_key = caseless_key if old_rules else loose_key

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {exact_key(text): position for position, text in enumerate(self._categories)}

    @cached_property
    def _similar(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, key in enumerate(map(self._similar_key, self._categories)):
            positions[key] = UNSEEN if key in positions else position
        return positions

    def find(self, cell: str) -> float:
        """Returns the category's position, or `UNSEEN` for a new category."""
        text = clean_cell(cell, self._keep_na)
        if not text:
            return math.nan
        position = self._exact.get(exact_key(text))
        return self._similar.get(self._similar_key(text), UNSEEN) if position is None else position
