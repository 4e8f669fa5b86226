"""This module finds and names the characters of one line, with the networks of `networks.py`."""

from typing import NamedTuple

import numpy as np

from deltaprop.handwriting import alphabets
from deltaprop.handwriting.classes import CHARACTERS, NOTHING, SLASH, SMALL_MARKS, TURNED, WINDOW_CLASSES
from deltaprop.handwriting.line_ink import MIN_BODY_HEIGHT, CharacterInks, LineInk
from deltaprop.handwriting.networks import MIN_PROBABILITY, name_glyphs, shipped_model, slide_window
from deltaprop.handwriting.peaks import Hills, find_hills
from deltaprop.handwriting.windows import STRIDE
from deltaprop.images.strips import HEIGHT

GLYPH_NETWORK_WEIGHT = 0.4  # This is its share of the say on which character it is.
SLASH_FACTOR = 0.3  # Slashes are rarer than they were in training, and a leaning 1 looks like one.
DATE_SLASH_FACTOR = 3  # But a date has two, so each speaks for the other.
MIN_SLASH_OF_DATE = 0.25

# A hill counts from this height on. Marks are favoured, as a lost decimal point costs more than a false one.
MIN_CHARACTER_HEIGHT = 0.65
MIN_MARK_HEIGHT = 0.4
MIN_HEIGHT_WITHOUT_INK = 0.9  # The band may show a faint stroke that the line's ink lacks.
MIN_BODY_IN_STROKES = 0.5  # With less ink than this share of a 1, a character may be another line's.

# A lower hill counts too if it lies on a body of ink that no character is near. These are in windows.
MAX_DISTANCE_TO_OWN_BODY = 2.5
MIN_DISTANCE_TO_OTHER_BODY = 8
MAX_DOUBT_DISTANCE = 12  # A hill that doesn't count casts doubt on the characters this near.

# These are the slope and the offset on a confidence's logit. tools/reader/check.py fits them.
CALIBRATION = 1.2, 0.75
MAX_PROBABILITY = 1 - 1e-6

# These are the window network's outputs.
_CHARACTERS = slice(len(CHARACTERS))
_TURNED = slice(len(CHARACTERS), len(CHARACTERS) + len(TURNED))
_SLASH = WINDOW_CLASSES.index(SLASH)
_SMALL = slice(NOTHING - len(SMALL_MARKS), NOTHING)
_TALL = slice(_SMALL.start)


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
        self.model = shipped_model("glyphs")
        self._alphabet = alphabet

    def find(self, line: LineInk) -> Findings:
        """Finds the line's characters and marks."""
        hills, presences = _choose_hills(slide_window(line.band), line)
        is_small = hills.classes[:, _SMALL].sum(axis=1) > 0
        inks = line.share(STRIDE * hills.centres, is_small)
        is_kept = _belongs_to_line(hills, is_small, inks, line)
        if not is_kept.all():
            hills, presences, is_small = hills.select(is_kept), presences[is_kept], is_small[is_kept]
            inks = line.share(STRIDE * hills.centres, is_small)

        classes = hills.classes + MIN_PROBABILITY
        marks, mark_shares = _name_marks(classes, is_small)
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


def _choose_hills(probabilities: np.ndarray, line: LineInk) -> tuple[Hills, np.ndarray]:
    """Returns the hills that count, from left to right, and the probability that each is really there.

    Small marks have hills of their own, because a point may lie under a leaning digit.
    """
    is_small_class = np.arange(NOTHING) >= _SMALL.start
    tall = find_hills(probabilities * ~is_small_class)
    small = find_hills(probabilities * is_small_class)
    is_character = _are_characters(tall, line)
    parts = zip(tall.select(is_character), small.select(small.heights > MIN_MARK_HEIGHT), strict=True)
    hills = Hills(*map(np.concatenate, parts))
    hills = hills.select(hills.centres.argsort())

    # A hill that is too low may still be a character. If so, its neighbours' reading is incomplete.
    left_out = tall.select(~is_character)
    is_near = np.abs(np.subtract.outer(hills.centres, left_out.centres)) < MAX_DOUBT_DISTANCE
    return hills, hills.heights * (1 - is_near * left_out.heights).prod(axis=1)


def _are_characters(hills: Hills, line: LineInk) -> np.ndarray:
    """Returns whether each hill is high, or is the only one that could explain a tall piece of ink."""
    is_character = hills.heights > MIN_CHARACTER_HEIGHT
    if is_character.all():
        return is_character
    for column in line.body_columns():
        distances = np.abs(hills.centres - column / STRIDE)
        is_unclaimed = (distances[is_character] > MIN_DISTANCE_TO_OTHER_BODY).all()
        if is_unclaimed and distances.min() < MAX_DISTANCE_TO_OWN_BODY:
            is_character[distances.argmin()] = True
    return is_character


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


def _name_marks(classes: np.ndarray, is_small: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Returns each hill's mark, or "" for a character, and the probability that this is the right choice."""
    as_slash = classes[:, _SLASH].copy()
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
    for bare_stroke in "1I":
        probabilities[:, CHARACTERS.index(bare_stroke)] += classes[:, _SLASH] / 2
    if has_glyph.any():
        by_glyph = name_glyphs(glyphs[has_glyph])
        by_window = probabilities[has_glyph]
        probabilities[has_glyph] = by_window ** (1 - GLYPH_NETWORK_WEIGHT) * by_glyph**GLYPH_NETWORK_WEIGHT
    return probabilities / probabilities.sum(axis=1, keepdims=True)
