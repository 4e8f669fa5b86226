"""This module rates how likely each candidate is to be each character, a punctuation mark, or dirt.

Two networks ship with the package. The cuts network sees a candidate's glyph and its context, and also knows
marks, dirt and wrong cuts. The glyph network sees only the glyph, and is better at naming a character.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deltaprop.engines.cpu.direct import FEW_ROWS
from deltaprop.handwriting import alphabets
from deltaprop.handwriting.classes import CHARACTERS, MARKS, WRONG_CUT
from deltaprop.handwriting.segments import Segments
from deltaprop.models.model import Model, load

MODELS = Path(__file__).parent / "models"
MIN_CHARACTER_PROBABILITY = 0.03  # A less likely candidate isn't worth the glyph network's time.
GLYPH_NETWORK_WEIGHT = 0.7  # This is its share of the say on which character it is.
MARK_FACTOR = 1.5  # Marks are favoured, because a lost decimal point costs more than a false one.
# A candidate that needs a cut through ink is this much more likely to be wrong. Capitals seldom touch.
WRONG_CUT_FACTORS = {"digits": 1.3, "letters": 3.0, "mixed": 3.0}
# These are the slope and the offset on a confidence's logit. tools/reader/check.py fits them.
CALIBRATION = 0.84, 1.11
MIN_PROBABILITY = np.float64(1e-9)  # Adding it also turns float32 into float64.
MAX_PROBABILITY = 1 - 1e-6

# These are the columns of `Predictions.probabilities`.
LABEL_COLUMNS = slice(None, -1 - len(MARKS))
MARK_COLUMNS = slice(-1 - len(MARKS), -1)
DIRT_COLUMN = -1


class Predictions(NamedTuple):
    """Each array has a row for each candidate that was classified.

    Attributes:
        candidates: The candidates' numbers, in order.
        probabilities: A column for each label, for each mark, and for dirt. What a row lacks of 1 is the
            probability that the candidate is a wrong cut.
        label_probabilities: The probability of each label if the candidate is a character. The alphabet has
            no say in these.
        glyphs: The pictures that were classified.
    """

    candidates: np.ndarray
    probabilities: np.ndarray
    label_probabilities: np.ndarray
    glyphs: np.ndarray

    def merge(self, other: "Predictions") -> "Predictions":
        """Returns the rows of both, in the order of the candidates."""
        order = np.concatenate([self.candidates, other.candidates]).argsort()
        return Predictions(*(np.concatenate(pair)[order] for pair in zip(self, other, strict=True)))


class Classifier:
    """This classifier uses the shipped networks.

    Attributes:
        labels: The characters that it can name.
        in_alphabet: Whether each label is one that the user asked for.
        model: The model that names the characters.
    """

    def __init__(self, alphabet: str) -> None:
        self.labels = CHARACTERS
        self.in_alphabet = np.array([label in alphabets.ALPHABETS[alphabet] for label in CHARACTERS])
        self.model = _shipped_model("glyphs")
        self._alphabet = alphabet
        # Dirt and wrong cuts, which come last, keep their probabilities.
        mark_factors = [MARK_FACTOR] * len(MARKS)
        self._class_factors = np.concatenate([alphabets.prior_factors(alphabet), mark_factors, [1, 1]])

    def classify(self, segments: Segments, candidates: np.ndarray) -> Predictions:
        """Classifies some of a line's candidates."""
        glyphs, features, context = segments.describe(candidates)
        probabilities = _predict("cuts", np.hstack([features, context]))
        characters = slice(len(CHARACTERS))
        character_probability = probabilities[:, characters].sum(axis=1, keepdims=True)
        label_probabilities = probabilities[:, characters] / character_probability

        # The two networks name each likely character together, by a weighted geometric mean.
        is_likely = character_probability[:, 0] > MIN_CHARACTER_PROBABILITY
        if is_likely.any():
            by_cuts = label_probabilities[is_likely] ** (1 - GLYPH_NETWORK_WEIGHT)
            by_glyph = _predict("glyphs", features[is_likely]) ** GLYPH_NETWORK_WEIGHT
            combined = by_cuts * by_glyph
            label_probabilities[is_likely] = combined / combined.sum(axis=1, keepdims=True)
        probabilities[:, characters] = character_probability * label_probabilities

        probabilities *= self._class_factors
        probabilities[~segments.is_uncut[candidates], WRONG_CUT] *= WRONG_CUT_FACTORS[self._alphabet]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Predictions(candidates, probabilities[:, :WRONG_CUT], label_probabilities, glyphs)

    def apply_context(self, label_probabilities: np.ndarray, starts_group: list[bool]) -> np.ndarray:
        """Returns the probabilities of a line's characters, given the alphabet and their neighbours."""
        return alphabets.apply_context(label_probabilities, starts_group, self._alphabet)

    def calibrate(self, confidences: np.ndarray) -> np.ndarray:
        """Turns raw confidences into the chances of being right, by Platt scaling."""
        slope, offset = CALIBRATION
        right = confidences.clip(MIN_PROBABILITY, MAX_PROBABILITY)
        wrong = 1 - confidences.clip(0, MAX_PROBABILITY)
        odds = (right / wrong) ** slope * np.exp(offset)
        return odds / (1 + odds)


@cache
def _shipped_model(name: str) -> Model:
    return load(MODELS / f"{name}.safetensors")


def _predict(name: str, rows: np.ndarray) -> np.ndarray:
    """Returns a shipped network's probabilities, none of which is quite zero.

    It asks for a few rows at a time, because the engine serves those straight from the weights.
    """
    network = _shipped_model(name).networks[0]
    batches = [network.forward(rows[start : start + FEW_ROWS]) for start in range(0, len(rows), FEW_ROWS)]
    return np.concatenate(batches) + MIN_PROBABILITY
