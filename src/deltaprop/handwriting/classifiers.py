"""This module finds and names the characters of one line, with the networks of `networks.py`."""

from typing import NamedTuple

import numpy as np

from deltaprop.handwriting import alphabets
from deltaprop.handwriting.classes import (
    BARE_STROKES,
    CHARACTERS,
    NOTHING,
    SLASH,
    SMALL_MARKS,
    TURNED,
    WINDOW_CLASSES,
)
from deltaprop.handwriting.hill_choice import choose_hills
from deltaprop.handwriting.line_ink import MIN_BODY_HEIGHT, CharacterInks, LineInk
from deltaprop.handwriting.networks import MIN_PROBABILITY, name_glyphs, shipped_model, slide_window
from deltaprop.handwriting.peaks import Hills
from deltaprop.handwriting.window_features import STRIDE
from deltaprop.images.strips import HEIGHT

GLYPH_NETWORK_WEIGHT = 0.4  # This is its share of the say on which character it is.
SLASH_FACTOR = 0.3  # Slashes are rarer than they were in training, and a leaning 1 looks like one.
DATE_SLASH_FACTOR = 3  # But a date has two, so each speaks for the other.
MIN_SLASH_OF_DATE = 0.25

MIN_HEIGHT_WITHOUT_INK = 0.9  # The band may show a faint stroke that the line's ink lacks.
MIN_BODY_IN_STROKES = 0.5  # With less ink than this share of a 1, a character may be another line's.
LONE_PRESENCE = 0.5  # This is the chance that a picture's ink is one character, if the window doubts it.
MIN_LONE_CHANCE = 0.3
MIN_SLASH_LEAN = 0.2  # This is its width over its height.
# A mark that is joined to a character may be a part of it, or a line that strikes it out.
JOINED_MARK_FACTOR = 0.6

# These are the slope and the offset on a confidence's logit. tools/reader/check.py fits them.
CALIBRATION = 1.2, 0.75
MAX_PROBABILITY = 1 - 1e-6

# These are the window network's outputs.
_CHARACTERS = slice(len(CHARACTERS))
_TURNED = slice(len(CHARACTERS), len(CHARACTERS) + len(TURNED))
_SLASH = WINDOW_CLASSES.index(SLASH)
_SMALL = slice(NOTHING - len(SMALL_MARKS), NOTHING)


class Findings(NamedTuple):
    """These are the characters and marks of one line, from left to right.

    Attributes:
        inks: The points of each.
        marks: The text of each punctuation mark, and "" for each character.
        presences: The probability that each is really there, as one character or as that mark.
        label_probabilities: A row for each, with the probability of each label if it is a character. The
            alphabet has no say in these.
        glyphs: The picture of each.
    """

    inks: CharacterInks
    marks: list[str]
    presences: np.ndarray
    label_probabilities: np.ndarray
    glyphs: np.ndarray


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
        self._in_shipped_alphabet = self.in_alphabet  # A user's model has labels of its own.
        self.model = shipped_model("glyphs")
        self._alphabet = alphabet

    def find(self, line: LineInk) -> Findings:
        """Finds the line's characters and marks."""
        found = self._find_by_window(line)
        has_one_likely_character = found.marks == [""] and found.presences[0] > LONE_PRESENCE
        if has_one_likely_character or not line.could_be_lone_character():
            return found

        # A wide character alone has no neighbours to show its size, so the window may split it or miss it.
        inks = line.as_one_character()
        glyphs = inks.glyphs()
        lone = Findings(inks, [""], np.array([LONE_PRESENCE]), name_glyphs(glyphs), glyphs)
        return lone if self._chance(lone) > max(self._chance(found), MIN_LONE_CHANCE) else found

    def _chance(self, found: Findings) -> float:
        """Returns the probability that all the findings are right."""
        if not found.marks:
            return 0.0
        in_alphabet = found.label_probabilities[:, self._in_shipped_alphabet].max(axis=1)
        is_mark = [bool(mark) for mark in found.marks]
        return float(np.prod(found.presences * np.where(is_mark, 1, in_alphabet)))

    def _find_by_window(self, line: LineInk) -> Findings:
        hills, presences = choose_hills(slide_window(line.band), line)
        is_small = hills.classes[:, _SMALL].sum(axis=1) > 0
        inks = line.share(STRIDE * hills.centres, is_small)
        is_kept = _belongs_to_line(hills, is_small, inks, line)
        if not is_kept.all():
            hills, presences, is_small = hills.select(is_kept), presences[is_kept], is_small[is_kept]
            inks = line.share(STRIDE * hills.centres, is_small)

        classes = hills.classes + MIN_PROBABILITY
        marks, mark_shares = _name_marks(classes, is_small, _do_lean(inks, line.strip.pen))
        for index in np.flatnonzero(is_small):
            if line.is_joined_at(STRIDE * hills.centres[index]):
                mark_shares[index] *= JOINED_MARK_FACTOR
        glyphs = inks.glyphs()
        label_probabilities = _name_characters(classes, glyphs, ~is_small & (inks.sizes > 0))
        return Findings(inks, marks, presences * mark_shares, label_probabilities, glyphs)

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


def _belongs_to_line(hills: Hills, is_small: np.ndarray, inks: CharacterInks, line: LineInk) -> np.ndarray:
    """Returns whether each hill is this line's. The band also shows ink of other lines, and erased ink."""
    belongs = inks.sizes > 0
    _, top, _, bottom = inks.boxes().T
    is_slight = inks.sizes < MIN_BODY_IN_STROKES * HEIGHT * line.strip.pen
    is_flat = bottom - top < MIN_BODY_HEIGHT * HEIGHT
    for index in np.flatnonzero(~is_small & (is_slight | is_flat)):
        is_likely = belongs[index] or hills.heights[index] > MIN_HEIGHT_WITHOUT_INK
        belongs[index] = is_likely and not line.has_mostly_other_ink(STRIDE * hills.centres[index])
    return belongs


def _do_lean(inks: CharacterInks, pen: float) -> np.ndarray:
    """Returns whether each character is wide enough to be a slash."""
    left, top, right, bottom = inks.boxes().T
    return right - left - pen > MIN_SLASH_LEAN * (bottom - top)


def _name_marks(
    classes: np.ndarray, is_small: np.ndarray, do_lean: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Returns each hill's mark, or "" for a character, and the probability that this is the right choice."""
    as_slash = classes[:, _SLASH] * do_lean
    as_slash[[0, -1][: len(classes)]] = 0  # A slash stands between two things. At an end, it is a 1.
    may_be_date = np.count_nonzero(as_slash > MIN_SLASH_OF_DATE) > 1
    as_slash *= DATE_SLASH_FACTOR if may_be_date else SLASH_FACTOR
    as_slash /= as_slash + classes[:, :_SLASH].sum(axis=1)
    marks = []
    shares = []
    for index, row in enumerate(classes):
        if is_small[index]:
            marks.append(SMALL_MARKS[row[_SMALL].argmax()])
            shares.append(row[_SMALL].max())
        elif as_slash[index] > 0.5:
            marks.append(SLASH)
            shares.append(as_slash[index])
        else:
            marks.append("")
            shares.append((1 - as_slash[index]) * (1 - row[_TURNED].sum()) ** 0.5)
    return marks, np.array(shares)


def _name_characters(classes: np.ndarray, glyphs: np.ndarray, has_glyph: np.ndarray) -> np.ndarray:
    """Returns the probability of each label. The two networks agree on it by a weighted geometric mean."""
    probabilities = classes[:, _CHARACTERS].copy()
    for bare_stroke in BARE_STROKES:
        probabilities[:, CHARACTERS.index(bare_stroke)] += classes[:, _SLASH] / 2
    if has_glyph.any():
        by_glyph = name_glyphs(glyphs[has_glyph])
        by_window = probabilities[has_glyph]
        probabilities[has_glyph] = by_window ** (1 - GLYPH_NETWORK_WEIGHT) * by_glyph**GLYPH_NETWORK_WEIGHT
    return probabilities / probabilities.sum(axis=1, keepdims=True)
