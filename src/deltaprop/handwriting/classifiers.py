"""How likely each candidate is to be each character, a punctuation mark, or dirt."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from deltaprop.engines.cpu.direct import FEW_ROWS
from deltaprop.errors import SettingError
from deltaprop.handwriting import alphabets
from deltaprop.handwriting.classes import CHARACTERS, DIGITS, MARKS, OTHER
from deltaprop.handwriting.segments import Segments
from deltaprop.images.strips import HEIGHT
from deltaprop.models import Model, load
from deltaprop.models.encodings import Pixels

MODELS = Path(__file__).parent / "models"
HOPELESS = 0.03  # a candidate that the cutting network rates lower isn't shown to the other
GLYPH_SHARE = 0.7  # of the say on which character it is
MARK_BIAS = 1.5  # a lost decimal point costs more than a stray one
CUT_DOUBT = {"digits": 1.3, "letters": 3.0, "mixed": 3.0}  # against a candidate that needs a cut
CALIBRATION = 0.84, 1.11  # the slope and offset on a confidence's logit; tools/reader/check.py fits them


@cache
def shipped(name: str) -> Model:
    return load(MODELS / f"{name}.safetensors")


def _probabilities(name: str, rows: np.ndarray) -> np.ndarray:
    """A few rows at a time, which the engine serves straight from the weights. None is quite zero."""
    forward = shipped(name).networks[0].forward
    return np.concatenate(
        [forward(rows[at : at + FEW_ROWS]) for at in range(0, len(rows), FEW_ROWS)]
    ) + np.float64(1e-9)


class Classifier:
    """The shipped networks. A verdict has a column for each label, then for each mark, then for dirt."""

    def __init__(self, alphabet: str) -> None:
        self.alphabet, self.labels, self.model = alphabet, CHARACTERS, shipped("glyphs")
        self.is_wanted = np.array([label in alphabets.ALPHABETS[alphabet] for label in CHARACTERS])
        self._factors = np.concatenate([alphabets.prior(alphabet), [MARK_BIAS] * len(MARKS), [1, 1]])

    def verdicts(self, pieces: Segments, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a verdict lacks of 1 is a wrong cut. Also gives the labels' probabilities, in any alphabet."""
        _, features, settings = pieces.describe(chosen)
        kinds = _probabilities("cuts", np.hstack([features, settings]))
        whole = kinds[:, : len(CHARACTERS)].sum(axis=1, keepdims=True)
        labels, hopeful = kinds[:, : len(CHARACTERS)] / whole, whole[:, 0] > HOPELESS
        if hopeful.any():
            by_glyph = _probabilities("glyphs", features[hopeful])
            agreed = labels[hopeful] ** (1 - GLYPH_SHARE) * by_glyph**GLYPH_SHARE
            labels[hopeful] = agreed / agreed.sum(axis=1, keepdims=True)
        kinds[:, : len(CHARACTERS)] = whole * labels
        kinds *= self._factors
        kinds[~pieces.is_uncut[chosen], -1] *= CUT_DOUBT[self.alphabet]
        return kinds[:, :-1] / kinds.sum(axis=1, keepdims=True), labels

    def in_context(self, probabilities: np.ndarray, starts_group: list[bool]) -> np.ndarray:
        return alphabets.in_context(probabilities, starts_group, self.alphabet)

    def calibrated(self, confidence: np.ndarray) -> np.ndarray:
        slope, offset = CALIBRATION
        odds = (confidence.clip(1e-9, 1 - 1e-6) / (1 - confidence.clip(0, 1 - 1e-6))) ** slope * np.exp(
            offset
        )
        result: np.ndarray = odds / (1 + odds)
        return result


class CustomClassifier(Classifier):
    """A user's model names the characters. Digits and capitals are still cut by the shipped networks."""

    def __init__(self, model: Model) -> None:
        shape = model.encoding.shape
        if (
            model.classes is None
            or model.encoding.kind not in ("handwriting", "pixels", "raw")
            or (len(shape) != 2 and shape != (784,))
        ):
            raise SettingError(
                "That model doesn't classify written characters: train one on mnist or class folders."
            )
        labels = [str(label) for label in model.classes]
        self._is_latin = set(labels) <= set(CHARACTERS) - {OTHER}
        digits = [label in tuple(DIGITS) for label in labels]
        super().__init__("digits" if all(digits) else "mixed" if any(digits) else "letters")
        self.model = model
        self._is_known = np.array([each in labels for each in CHARACTERS])
        self.labels, self.is_wanted = [*labels, OTHER], np.array([True] * len(labels) + [False])

    def verdicts(self, pieces: Segments, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shipped_verdicts, _ = super().verdicts(pieces, chosen)
        characters, rest = np.split(shipped_verdicts, [len(CHARACTERS)], axis=1)
        whole = characters.sum(axis=1, keepdims=True)
        glyphs = pieces.glyphs(chosen)
        labels = self.model.outputs(self._as_trained(glyphs)) + np.float64(1e-9)
        labels /= labels.sum(axis=1, keepdims=True)
        if self._is_latin:
            foreign = characters[:, ~self._is_known].sum(axis=1, keepdims=True) / whole
        else:
            whole, rest, foreign = *self._by_shape(pieces, chosen, rest), 0 * whole
        labels = np.hstack([labels * (1 - foreign), foreign])
        return np.hstack([labels * whole * labels.max(axis=1, keepdims=True) ** 0.5, rest]), labels

    def _by_shape(
        self, pieces: Segments, chosen: np.ndarray, rest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In an unknown script, a character is about as wide as the line is tall, and seldom needs a cut."""
        firsts, stops = pieces.firsts[chosen], pieces.stops[chosen]
        left, top, right, bottom = pieces.boxes(chosen).T / HEIGHT
        width, size = right - left, np.maximum(right - left, bottom - top)
        cuts = (pieces.cut_before[firsts] > 0) * 1.0 + (pieces.cut_after[stops - 1] > 0)
        is_all = stops - firsts == pieces.count
        gaps = pieces.gaps()
        inner = np.array(
            [gaps[first + 1 : stop].max(initial=0) for first, stop in zip(firsts, stops, strict=True)]
        )
        overlap = np.maximum(0, -gaps[firsts]) + np.maximum(0, -gaps[stops])
        cost = 0.1 + 1.5 * cuts + 5 * overlap + 12 * np.maximum(0, 0.55 - size)
        cost += (
            np.where(is_all, 4, 10) * np.maximum(0, width - 1.3)
            + 6 * np.maximum(0, inner - 0.4)
            + 2 * np.maximum(0, 0.5 - width)
        )
        rest = rest * (size < 0.35)[:, None] * 0.3
        return np.exp(-cost)[:, None], rest

    def _as_trained(self, glyphs: np.ndarray) -> np.ndarray:
        encoding = self.model.encoding
        if len(encoding.shape) == 2 and encoding.shape != glyphs.shape[1:]:
            size = encoding.shape[1], encoding.shape[0]
            glyphs = np.stack(
                [np.asarray(Image.fromarray(each).resize(size, Image.Resampling.BILINEAR)) for each in glyphs]
            )
        if encoding.kind == "handwriting":
            return glyphs
        low, high = (encoding.low, encoding.high) if isinstance(encoding, Pixels) else (0, 1)
        return encoding.shaped(low + glyphs * np.float32((high - low) / 255))

    def in_context(self, probabilities: np.ndarray, starts_group: list[bool]) -> np.ndarray:
        return probabilities

    def calibrated(self, confidence: np.ndarray) -> np.ndarray:
        return confidence
