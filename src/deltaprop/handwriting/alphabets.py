"""What a character probably is, given the alphabet that was asked for and its neighbours."""

import numpy as np

from deltaprop.handwriting.classes import CHARACTERS, DIGITS, LETTERS

ALPHABETS = {"digits": DIGITS, "letters": LETTERS, "mixed": DIGITS + LETTERS}
FAMILY = np.array([0] * len(DIGITS) + [1] * len(LETTERS) + [2])  # digit, capital, other writing
IN_TRAINING = np.array([0.6, 0.35, 0.05])

# The chances of each family: at the start, and after a character of each family.
_CHANCES = {
    "digits": [(0.975, 0.018, 0.007), (0.99, 0.005, 0.005), (0.35, 0.6, 0.05), (0.5, 0.2, 0.3)],
    "letters": [(0.005, 0.985, 0.01), (0.6, 0.35, 0.05), (0.002, 0.993, 0.005), (0.1, 0.6, 0.3)],
    "mixed": [(0.49, 0.49, 0.02), (0.96, 0.03, 0.01), (0.03, 0.96, 0.01), (0.35, 0.35, 0.3)],
}
CODES = 0.3  # the share of mixed groups, such as A1B2, in which a neighbour says nothing
# Twins, with how much of the networks' preference is believed, and the most that it may count.
_TWINS = [
    (CHARACTERS.index("0"), CHARACTERS.index("O"), 0.15, 2),
    (CHARACTERS.index("1"), CHARACTERS.index("I"), 0.4, 20),
]
_DIGIT_ODDS = (IN_TRAINING[0] / len(DIGITS)) / (IN_TRAINING[1] / len(LETTERS))


def prior(alphabet: str) -> np.ndarray:
    """A factor on each of the networks' probabilities."""
    factors: np.ndarray = (np.array(_CHANCES[alphabet][0]) / IN_TRAINING)[FAMILY]
    return factors


def in_context(probabilities: np.ndarray, starts_group: list[bool], alphabet: str) -> np.ndarray:
    """From the networks' probabilities for a line's characters, to those that heed the neighbours."""
    evidence = probabilities / IN_TRAINING[FAMILY] + 1e-9
    for digit, letter, trust, most in _TWINS:
        odds = ((probabilities[:, digit] + 1e-9) / (probabilities[:, letter] + 1e-9) / _DIGIT_ODDS) ** trust
        both, odds = (
            evidence[:, digit] + evidence[:, letter] * (IN_TRAINING[1] / IN_TRAINING[0]),
            odds.clip(1 / most, most),
        )
        evidence[:, digit], evidence[:, letter] = both * np.minimum(odds, 1), both * np.minimum(1 / odds, 1)
    families = evidence @ np.eye(3)[FAMILY]
    start, *following = np.array(_CHANCES[alphabet])
    is_mixed = alphabet == "mixed"
    beliefs = []
    for group in np.split(families, np.flatnonzero(starts_group)[1:]) if is_mixed else [families]:
        belief, likelihood = _chain(group, start, np.array(following))
        if is_mixed:
            unrelated, other_likelihood = _chain(group, start, np.tile(start, (3, 1)))
            share = CODES / (CODES + (1 - CODES) * np.exp(min(50, likelihood - other_likelihood)))
            belief += share * (unrelated - belief)
        beliefs.append(belief)
    result: np.ndarray = evidence * (np.concatenate(beliefs) / families)[:, FAMILY]
    return result


def _chain(evidence: np.ndarray, start: np.ndarray, following: np.ndarray) -> tuple[np.ndarray, float]:
    """Forward and backward through a Markov chain: each state's probability, and the log likelihood."""
    beliefs, likelihood, expected = np.empty_like(evidence), 0.0, start
    for at, row in enumerate(evidence):
        total = expected @ row
        beliefs[at], likelihood = expected * row / total, likelihood + np.log(total)
        expected = beliefs[at] @ following
    for at in range(len(evidence) - 2, -1, -1):
        beliefs[at] *= following @ (beliefs[at + 1] / (beliefs[at] @ following))
    return beliefs, likelihood
