"""These functions list a column's categories, and decide which spellings are one category."""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import polars as pl

from deltaprop.data.cells import MAX_SHORT_COLUMN, DistinctCells
from deltaprop.data.many_texts import find_lone_words
from deltaprop.data.spellings.word_text import clean_cell, exact_key, word_key

MAX_SLIP_RATIO = 0.1  # A spelling is a slip of typing if it is this rare beside the word's commonest one.
MIN_HABIT_RATIO = 0.02  # A rarer spelling says nothing about how the column's other words were typed.
MIN_EXTRA_SPELLINGS = 2  # With this many, as in Male, male and MALE, nobody cared about letter case.
MIN_PADDED_SHARE = 0.02  # If fewer numbers have a leading zero, those may be slips of typing.
MIN_CODE_DIGITS = 3

LEADING_ZERO = re.compile(r"0[0-9]+")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_TWO_CAPITALS = re.compile("[A-Z]{2}")


class _Category(NamedTuple):
    """Categories are sorted by these fields."""

    value: float  # For a word, this is infinity.
    key: str
    text: str


def list_categories(cells: DistinctCells) -> tuple[str, ...]:
    """Lists each category in its commonest spelling. Numbers come first, by value, and then the words."""
    keep_na = _are_two_letter_codes(cells.texts)
    if len(cells.texts) <= MAX_SHORT_COLUMN:
        return tuple(category.text for category in _choose_spellings(cells.counts(), keep_na))

    # A word with only one spelling is a category as it stands.
    words = find_lone_words(cells.texts)
    key = pl.col("key")
    is_number = key.str.contains(f"^{_NUMBER.pattern}$")
    value = pl.when(is_number).then(key).cast(pl.Float64).fill_null(math.inf)
    lone = words.filter("is_lone").select(value.alias("value"), "key", "text")
    others = cells.select(~words["is_lone"].to_numpy()[cells.inverse])
    chosen = pl.DataFrame(_choose_spellings(others.counts(), keep_na), lone.schema, orient="row")
    # Two stable sorts by one column are several times as fast as one sort by all three.
    categories = pl.concat([lone, chosen]).sort("key", maintain_order=True).sort("value", maintain_order=True)
    return tuple(categories["text"].to_list())


def _choose_spellings(counts: dict[str, int], keep_na: bool) -> list[_Category]:
    """Returns the categories among texts that come this often, in order."""
    words: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for text, count in _count_spellings(counts, keep_na).most_common():
        words[word_key(text)][text] = count
    is_case_mixed = sum(map(_count_extra_spellings, words.values())) >= MIN_EXTRA_SPELLINGS

    categories = []
    for key, spellings in words.items():
        commonest, *others = spellings
        are_slips = all(_is_slip(spellings[other], spellings[commonest]) for other in others)
        value = float(key) if _NUMBER.fullmatch(key) else math.inf
        for text in [commonest] if is_case_mixed or are_slips else spellings:
            categories.append(_Category(value, key, text))
    return sorted(categories)


def has_padded_codes(cells: DistinctCells) -> bool:
    """Tells whether a column of whole numbers holds codes with leading zeros, such as the zip code 01234."""
    counts = _count_spellings(cells.counts(), _are_two_letter_codes(cells.texts))
    padded_count = sum(count for text, count in counts.items() if LEADING_ZERO.fullmatch(text))
    lengths = {len(text) for text in counts if text.isdecimal()}
    have_one_length = len(lengths) == 1 and min(lengths) >= MIN_CODE_DIGITS
    return padded_count > (0 if have_one_length else MIN_PADDED_SHARE * counts.total())


def _are_two_letter_codes(texts: list[str]) -> bool:
    """Among two-letter codes such as EU and AS, NA is a code too."""
    return all(map(_TWO_CAPITALS.fullmatch, filter(None, map(clean_cell, texts))))


def _count_spellings(counts: dict[str, int], keep_na: bool) -> Counter[str]:
    """Counts the filled cells. Those that differ only as 3.0 and 3 do count for their commonest form."""
    forms: dict[str, str] = {}
    spellings: Counter[str] = Counter()
    for cell, count in Counter(counts).most_common():
        if text := clean_cell(cell, keep_na):
            spellings[forms.setdefault(exact_key(text), text)] += count
    return spellings


def _is_slip(count: int, commonest_count: int) -> bool:
    """A spelling is a slip if it is rare. Even in a short column, one that comes only once is rare."""
    is_lone = count == 1 and commonest_count > 1
    return is_lone or count <= MAX_SLIP_RATIO * commonest_count


def _count_extra_spellings(spellings: dict[str, int]) -> int:
    """Counts the usual ways in which a word is written, beyond the first: male, Male and MALE give 2."""
    if len(spellings) == 1:
        return 0
    min_count = MIN_HABIT_RATIO * max(spellings.values())
    usual = [
        text
        for text, count in spellings.items()
        if count >= min_count and text in (text.lower(), text.upper(), text.title(), text.capitalize())
    ]
    return max(0, len(usual) - 1)
