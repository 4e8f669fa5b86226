"""This module settles a doubt between capitals by their neighbours, as in QUEEN against QVEEN.

It knows only how often one letter follows another, in names and words of many languages. It has no
dictionary, and it never overrules a letter that is clearly written.
"""

from functools import cache
from pathlib import Path

import numpy as np

from deltaprop.handwriting.classes import LETTERS
from deltaprop.handwriting.markov import word_or_code_posteriors

# The first row counts the first letters of words. The other rows count the letters that follow A to Z.
LETTER_PAIRS_FILE = Path(__file__).parent / "models" / "letter_pairs.csv"
MIN_WORD_LENGTH = 3
MIN_LETTER_PROBABILITY = 0.5  # A group is a word only if each of its characters is a letter.
CODE_SHARE = 0.2  # This many groups of letters follow no spelling.
RANDOM_LETTER_SHARE = 0.15  # Any letter may follow any other, which limits the say that spelling has.

_ANY_LETTER = np.full(len(LETTERS), 1 / len(LETTERS))


def weigh_by_spelling(probabilities: np.ndarray) -> np.ndarray:
    """Returns the probabilities of A to Z for each character of one group, given its neighbours."""
    as_letter = probabilities.sum(axis=1, keepdims=True)
    if len(probabilities) < MIN_WORD_LENGTH or as_letter.min() < MIN_LETTER_PROBABILITY:
        return probabilities
    chain = _letter_chain()
    return as_letter * word_or_code_posteriors(probabilities, chain[0], chain[1:], _ANY_LETTER, CODE_SHARE)


@cache
def _letter_chain() -> np.ndarray:
    counts = np.loadtxt(LETTER_PAIRS_FILE, delimiter=",")
    shares = counts / counts.sum(axis=1, keepdims=True)
    return shares + RANDOM_LETTER_SHARE * (_ANY_LETTER - shares)
