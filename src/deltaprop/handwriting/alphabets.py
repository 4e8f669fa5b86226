"""This module weighs digits against letters, by the alphabet that was asked for and by the neighbours.

Each character belongs to a family: digits, capitals or other writing. A line is a hidden Markov model whose
states are the families, so that the O in "2O34" becomes a zero.
"""

from typing import NamedTuple

import numpy as np

from deltaprop.handwriting.classes import CHARACTERS, DIGITS, LETTERS
from deltaprop.handwriting.markov import forward_backward, word_or_code_posteriors
from deltaprop.handwriting.spelling import weigh_by_spelling

ALPHABETS = {"digits": DIGITS, "letters": LETTERS, "mixed": DIGITS + LETTERS}

FAMILY_COUNT = 3
DIGIT_FAMILY, LETTER_FAMILY, OTHER_FAMILY = range(FAMILY_COUNT)
FAMILY = np.array([DIGIT_FAMILY] * len(DIGITS) + [LETTER_FAMILY] * len(LETTERS) + [OTHER_FAMILY])
_IS_IN_FAMILY = np.eye(FAMILY_COUNT)[FAMILY]
TRAINING_SHARES = np.array([0.49, 0.48, 0.03])  # The networks saw the families this often.

# These are the probabilities of the three families for a line's first character.
START = {
    "digits": np.array([0.975, 0.018, 0.007]),
    "letters": np.array([0.005, 0.985, 0.01]),
    "mixed": np.array([0.49, 0.49, 0.02]),
}
# Alone in the mixed alphabet, 0 is likelier than O, but it is still doubtful.
LONE_LOOK_ALIKE = np.array([0.68, 0.3, 0.02])
# These are their probabilities after a digit, after a capital, and after other writing.
TRANSITIONS = {
    "digits": np.array([(0.99, 0.005, 0.005), (0.35, 0.6, 0.05), (0.5, 0.2, 0.3)]),
    "letters": np.array([(0.6, 0.35, 0.05), (0.002, 0.993, 0.005), (0.1, 0.6, 0.3)]),
    "mixed": np.array([(0.96, 0.03, 0.01), (0.03, 0.96, 0.01), (0.35, 0.35, 0.3)]),
}
# This many groups in the mixed alphabet are codes, such as A1B2, whose neighbours say nothing.
CODE_SHARE = 0.3
EPSILON = 1e-9


class _LookAlike(NamedTuple):
    """A digit and a letter are written alike, so the networks' preference between them is weakened.

    Attributes:
        digit: The digit's class.
        letter: The letter's class.
        trust: The networks' odds are raised to this power.
        max_odds: The result is limited to these odds, either way.
    """

    digit: int
    letter: int
    trust: float
    max_odds: float


_LOOK_ALIKES = [
    _LookAlike(CHARACTERS.index("0"), CHARACTERS.index("O"), trust=0.15, max_odds=2),
    _LookAlike(CHARACTERS.index("1"), CHARACTERS.index("I"), trust=0.4, max_odds=20),
]


def prior_factors(alphabet: str) -> np.ndarray:
    """Returns a factor for each class, which turns the prior of training into the alphabet's."""
    return (START[alphabet] / TRAINING_SHARES)[FAMILY]


def apply_context(probabilities: np.ndarray, starts_group: list[bool], alphabet: str) -> np.ndarray:
    """Turns the networks' probabilities for a line's characters into ones that heed the neighbours."""
    likelihoods = _likelihoods(probabilities)
    family_likelihoods = likelihoods @ _IS_IN_FAMILY
    group_starts = np.flatnonzero(starts_group)[1:]
    if alphabet == "mixed":  # A space may part a word from a number, so each group stands alone.
        posteriors = np.concatenate(list(map(_mixed_group_posteriors, np.split(likelihoods, group_starts))))
    else:
        posteriors, _ = forward_backward(family_likelihoods, START[alphabet], TRANSITIONS[alphabet])
    result = likelihoods * (posteriors / family_likelihoods)[:, FAMILY]
    if alphabet != "digits":
        for letters in np.split(result[:, len(DIGITS) : len(DIGITS + LETTERS)], group_starts):
            letters[:] = weigh_by_spelling(letters)
    return result


def _likelihoods(probabilities: np.ndarray) -> np.ndarray:
    """Divides the prior of training out of the probabilities, and evens out the look-alikes."""
    likelihoods = probabilities / TRAINING_SHARES[FAMILY] + EPSILON
    digit_share, letter_share, _ = TRAINING_SHARES
    training_odds = (digit_share / len(DIGITS)) / (letter_share / len(LETTERS))
    for digit, letter, trust, max_odds in _LOOK_ALIKES:
        odds = (probabilities[:, digit] + EPSILON) / (probabilities[:, letter] + EPSILON) / training_odds
        odds = (odds**trust).clip(1 / max_odds, max_odds)
        either = likelihoods[:, digit] + likelihoods[:, letter] * (letter_share / digit_share)
        likelihoods[:, digit] = either * np.minimum(odds, 1)
        likelihoods[:, letter] = either * np.minimum(1 / odds, 1)
    return likelihoods


def _mixed_group_posteriors(likelihoods: np.ndarray) -> np.ndarray:
    """Returns the probability of each family, for each character of one group."""
    family_likelihoods = likelihoods @ _IS_IN_FAMILY
    # A group such as 100 has nothing but look-alikes. It is far likelier than IOO.
    if all(CHARACTERS[best] in "0O1I" for best in likelihoods.argmax(axis=1)):
        start = START["digits"] if len(likelihoods) > 1 else LONE_LOOK_ALIKE
        return forward_backward(family_likelihoods, start, TRANSITIONS["digits"])[0]
    start = START["mixed"]
    return word_or_code_posteriors(family_likelihoods, start, TRANSITIONS["mixed"], start, CODE_SHARE)
