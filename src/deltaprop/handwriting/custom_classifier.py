"""This module lets a user's own model name the characters."""

import numpy as np
from PIL import Image

from deltaprop.errors import SettingError
from deltaprop.handwriting.alphabets import prior_factors
from deltaprop.handwriting.classes import CHARACTERS, DIGITS, LETTERS, OTHER
from deltaprop.handwriting.classifiers import Classifier, Findings
from deltaprop.handwriting.lattice import best_path, path_posteriors
from deltaprop.handwriting.line_ink import LineInk
from deltaprop.handwriting.networks import MIN_PROBABILITY
from deltaprop.handwriting.segments import Segments
from deltaprop.images.encoding import Pixels
from deltaprop.images.strips import GLYPH_SIDE, HEIGHT
from deltaprop.language import tr
from deltaprop.models.model import Model

# In an unknown script, only small things may be marks or dirt. Even they are more often part of a character.
MAX_MARK_SIZE = 0.35  # This and the next are in heights of the line.
MAX_MARK_DISTANCE = 0.15  # A candidate so near to a mark that the shipped networks found is that mark.
MARK_OR_DIRT_PROBABILITY = 0.3
# Many pictures hold only one character, so all the ink as one candidate scores higher.
WHOLE_LINE_BONUS = 1.0


class CustomClassifier(Classifier):
    """A user's model names the characters. Digits and capitals are still found by the shipped networks."""

    def __init__(self, model: Model) -> None:
        if model.classes is None or not _takes_pictures(model):
            raise SettingError(
                tr("That model doesn't classify written characters: train one on mnist or class folders.")
            )
        labels = [str(label) for label in model.classes]
        alphabet = _nearest_alphabet(labels)
        super().__init__(alphabet)
        self._class_factors = prior_factors(alphabet)
        self.model = model
        self.labels = [*labels, OTHER]
        self.in_alphabet = np.array([True] * len(labels) + [False])
        self._is_latin = set(labels) <= set(DIGITS + LETTERS)
        self._is_unknown_to_model = np.array([character not in labels for character in CHARACTERS])

    def find(self, line: LineInk) -> Findings:
        """Finds the line's characters and marks."""
        shipped = super().find(line)
        if not self._is_latin:
            return self._find_in_other_script(line, shipped)
        if not shipped.marks:
            return shipped
        # The shipped networks say whether it is a character that the model doesn't know.
        probabilities = shipped.label_probabilities * self._class_factors
        other = (probabilities @ self._is_unknown_to_model / probabilities.sum(axis=1))[:, None]
        return shipped._replace(
            label_probabilities=np.hstack([self._name(shipped.glyphs) * (1 - other), other])
        )

    def _find_in_other_script(self, line: LineInk, shipped: Findings) -> Findings:
        """Takes the best path through the candidates. The shipped networks supply only the marks."""
        segments = Segments(line)
        candidates = segments.inks()
        glyphs = candidates.glyphs()
        outputs = self._name(glyphs)
        left, top, right, bottom = candidates.boxes().T / HEIGHT
        sizes = np.maximum(right - left, bottom - top)
        # A candidate that the model is unsure of is more likely to be a wrong cut.
        as_character = np.exp(-segments.shape_costs(right - left, sizes)) * outputs.max(axis=1) ** 0.5
        as_mark_or_dirt = MARK_OR_DIRT_PROBABILITY * (sizes < MAX_MARK_SIZE)

        scores = np.log(as_character + as_mark_or_dirt + MIN_PROBABILITY)
        scores[segments.stops - segments.firsts == segments.stops.max()] += WHOLE_LINE_BONUS
        lattice = segments.firsts.tolist(), segments.stops.tolist(), scores.tolist()
        chosen = []
        marks = []
        for candidate in best_path(*lattice):
            is_character = as_character[candidate] > as_mark_or_dirt[candidate]
            mark = "" if is_character else _mark_at((left[candidate] + right[candidate]) / 2, shipped)
            if is_character or mark:
                chosen.append(candidate)
                marks.append(mark)

        label_probabilities = np.pad(outputs[chosen], ((0, 0), (0, 1)))  # No character is "other writing".
        presences = path_posteriors(*lattice)[chosen]
        inks = segments.inks(np.array(chosen, np.int64))
        return Findings(inks, marks, presences, label_probabilities, glyphs[chosen])

    def _name(self, glyphs: np.ndarray) -> np.ndarray:
        """Returns the model's probability of each of its labels."""
        outputs = self.model.outputs(self._to_model_inputs(glyphs)) + MIN_PROBABILITY
        return outputs / outputs.sum(axis=1, keepdims=True)

    def apply_context(self, label_probabilities: np.ndarray, starts_group: list[bool]) -> np.ndarray:
        """Changes nothing, because nothing is known of how the model's labels follow each other."""
        return label_probabilities

    def calibrate(self, confidences: np.ndarray) -> np.ndarray:
        """Changes nothing, because the model was calibrated when it was trained."""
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
    """Returns the alphabet with which the shipped networks should look for these labels."""
    digits = set(labels) & set(DIGITS)
    if not digits:
        return "letters"
    return "digits" if digits == set(labels) else "mixed"


def _mark_at(x: float, shipped: Findings) -> str:
    """Returns the mark that the shipped networks found at this x, in heights of the line, or ""."""
    for mark, (left, _, right, _) in zip(shipped.marks, shipped.inks.boxes() / HEIGHT, strict=True):
        if mark and abs((left + right) / 2 - x) < MAX_MARK_DISTANCE:
            return mark
    return ""
