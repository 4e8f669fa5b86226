"""This module lets a user's own model name the characters."""

import numpy as np
from PIL import Image

from deltaprop.errors import SettingError
from deltaprop.handwriting.classes import CHARACTERS, DIGITS, LETTERS, OTHER
from deltaprop.handwriting.classifiers import MIN_PROBABILITY, Classifier, Predictions
from deltaprop.handwriting.segments import Segments
from deltaprop.images.encoding import Pixels
from deltaprop.images.strips import GLYPH_SIDE, HEIGHT
from deltaprop.models.model import Model

# The shipped networks can't cut a script that they don't know. There, a character is taken to be about as
# wide as the line is tall, and its probability is exp(-cost). Lengths are in heights of the line.
CHARACTER_COST = 0.1
CUT_COST = 1.5
OVERLAP_COST = 5  # This cost and those below are for each height by which a limit is passed.
MIN_SIZE, TOO_SMALL_COST = 0.55, 12
MIN_WIDTH, TOO_NARROW_COST = 0.5, 2
MAX_WIDTH, TOO_WIDE_COST = 1.3, 10
TOO_WIDE_COST_ALONE = 4  # It is lower for all the ink of a line, which is often one wide character.
MAX_INNER_GAP, INNER_GAP_COST = 0.4, 6

# In such a script, only small things may be marks or dirt. Even they are more often part of a character.
MAX_MARK_SIZE = 0.35
MARK_AND_DIRT_FACTOR = 0.3


class CustomClassifier(Classifier):
    """A user's model names the characters. Digits and capitals are still cut by the shipped networks."""

    def __init__(self, model: Model) -> None:
        if model.classes is None or not _takes_pictures(model):
            raise SettingError(
                "That model doesn't classify written characters: train one on mnist or class folders."
            )
        labels = [str(label) for label in model.classes]
        super().__init__(_nearest_alphabet(labels))
        self.model = model
        self.labels = [*labels, OTHER]
        self.in_alphabet = np.array([True] * len(labels) + [False])
        self._is_latin = set(labels) <= set(DIGITS + LETTERS)
        self._is_unknown_to_model = np.array([character not in labels for character in CHARACTERS])

    def classify(self, segments: Segments, candidates: np.ndarray) -> Predictions:
        """Classifies some of a line's candidates."""
        shipped = super().classify(segments, candidates)
        characters, marks_and_dirt = np.split(shipped.probabilities, [len(CHARACTERS)], axis=1)
        if self._is_latin:
            character_probability = characters.sum(axis=1, keepdims=True)
            other = (
                characters[:, self._is_unknown_to_model].sum(axis=1, keepdims=True) / character_probability
            )
        else:
            left, top, right, bottom = segments.boxes(candidates).T / HEIGHT
            widths = right - left
            sizes = np.maximum(widths, bottom - top)
            character_probability = np.exp(-_shape_costs(segments, candidates, widths, sizes))[:, None]
            other = np.zeros_like(character_probability)
            marks_and_dirt = np.where(
                sizes[:, None] < MAX_MARK_SIZE, marks_and_dirt * MARK_AND_DIRT_FACTOR, 0
            )

        outputs = self.model.outputs(self._to_model_inputs(shipped.glyphs)) + MIN_PROBABILITY
        outputs /= outputs.sum(axis=1, keepdims=True)
        label_probabilities = np.hstack([outputs * (1 - other), other])
        # A candidate that the model is unsure of is more likely to be a wrong cut.
        sureness = label_probabilities.max(axis=1, keepdims=True) ** 0.5
        probabilities = np.hstack([label_probabilities * character_probability * sureness, marks_and_dirt])
        return Predictions(candidates, probabilities, label_probabilities, shipped.glyphs)

    def apply_context(self, label_probabilities: np.ndarray, starts_group: list[bool]) -> np.ndarray:
        """Changes nothing, because nothing is known of how the model's labels follow each other."""
        return label_probabilities

    def calibrate(self, confidences: np.ndarray) -> np.ndarray:
        """Changes nothing, because the calibration was fitted to the shipped networks."""
        return confidences

    def _to_model_inputs(self, glyphs: np.ndarray) -> np.ndarray:
        """Returns the glyphs at the size and on the scale that the model was trained on."""
        encoding = self.model.encoding
        if len(encoding.shape) == 2 and encoding.shape != glyphs.shape[1:]:
            height, width = encoding.shape
            resized = [
                Image.fromarray(glyph).resize((width, height), Image.Resampling.BILINEAR) for glyph in glyphs
            ]
            glyphs = np.stack([np.asarray(picture) for picture in resized])
        if encoding.kind == "handwriting":
            return glyphs
        low, high = (encoding.low, encoding.high) if isinstance(encoding, Pixels) else (0, 1)
        return encoding.shaped(low + glyphs * np.float32((high - low) / 255))


def _takes_pictures(model: Model) -> bool:
    shape = model.encoding.shape
    has_picture_shape = len(shape) == 2 or shape == (GLYPH_SIDE**2,)
    return has_picture_shape and model.encoding.kind in ("handwriting", "pixels", "raw")


def _nearest_alphabet(labels: list[str]) -> str:
    """Returns the alphabet with which the shipped networks should cut these labels."""
    digits = set(labels) & set(DIGITS)
    if not digits:
        return "letters"
    return "digits" if digits == set(labels) else "mixed"


def _shape_costs(
    segments: Segments, candidates: np.ndarray, widths: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Returns how unlike one character of an unknown script each candidate is."""
    firsts, stops = segments.firsts[candidates], segments.stops[candidates]
    cut_count = np.count_nonzero([segments.cut_before[firsts], segments.cut_after[stops - 1]], axis=0)
    gaps = segments.gaps()
    overlaps = np.maximum(0, -gaps[firsts]) + np.maximum(0, -gaps[stops])
    inner_gaps = np.array(
        [gaps[first + 1 : stop].max(initial=0) for first, stop in zip(firsts, stops, strict=True)]
    )
    too_wide_cost = np.where(segments.is_whole_line(candidates), TOO_WIDE_COST_ALONE, TOO_WIDE_COST)

    costs = CHARACTER_COST + CUT_COST * cut_count + OVERLAP_COST * overlaps
    costs += TOO_SMALL_COST * np.maximum(0, MIN_SIZE - sizes)
    costs += (
        too_wide_cost * np.maximum(0, widths - MAX_WIDTH)
        + INNER_GAP_COST * np.maximum(0, inner_gaps - MAX_INNER_GAP)
        + TOO_NARROW_COST * np.maximum(0, MIN_WIDTH - widths)
    )
    return costs
