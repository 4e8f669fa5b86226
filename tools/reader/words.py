"""This script counts how often one letter follows another, in the names and words that Faker lists.

python tools/reader/words.py
"""

import importlib
import re
import unicodedata
from itertools import pairwise

import numpy as np

from deltaprop.handwriting.classes import LETTERS
from deltaprop.handwriting.spelling import LETTER_PAIRS_FILE

NAME_LOCALES = ("en_US", "en_GB", "en_IN", "fr_FR", "de_DE", "es_ES", "it_IT", "pt_BR", "nl_NL", "id_ID")
NAME_LISTS = {
    **dict.fromkeys(NAME_LOCALES, ("first_names", "last_names")),
    "zh_CN": ("first_romanized_names", "last_romanized_names"),
}
WORD_LOCALES = ("en_US", "fr_FR", "de_DE", "es_ES")
PAIRS_PER_LIST = 10_000  # Every list counts the same, however long it is.
HELD_OUT_EVERY = 5


def read_word_lists(is_held_out):
    """Returns some lists of words, in capitals and without accents. The held-out words are for scoring."""
    lists = [_provider("lorem", locale).word_list for locale in WORD_LOCALES]
    for locale, names in NAME_LISTS.items():
        lists += [getattr(_provider("person", locale), name) for name in names]
    return [
        [
            word
            for index, word in enumerate(_plain_words(words))
            if (index % HELD_OUT_EVERY == 0) == is_held_out
        ]
        for words in lists
    ]


def held_out_words(random):
    """Returns words that weren't counted, with equally many from each list."""
    return [word for words in read_word_lists(is_held_out=True) for word in random.choice(words, 40)]


def _provider(kind, locale):
    return importlib.import_module(f"faker.providers.{kind}.{locale}").Provider


def _plain_words(words):
    text = unicodedata.normalize("NFKD", " ".join(words).upper()).encode("ascii", "ignore").decode()
    return sorted(set(re.findall("[A-Z]{2,}", text)))


def count_pairs(words):
    """Returns a row for the start of a word and one for each letter, with the counts of what follows."""
    counts = np.zeros((1 + len(LETTERS), len(LETTERS)))
    for word in words:
        for first, second in pairwise(" " + word):
            counts[(" " + LETTERS).index(first), LETTERS.index(second)] += 1
    return counts


def main():
    tables = [count_pairs(words) for words in read_word_lists(is_held_out=False)]
    counts = sum(table * (PAIRS_PER_LIST / table.sum()) for table in tables)
    np.savetxt(LETTER_PAIRS_FILE, counts.round(), fmt="%d", delimiter=",")


if __name__ == "__main__":
    main()
