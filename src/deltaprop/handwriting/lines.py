"""This module reads one line of writing.

draw it level → find its characters and marks → find the spaces → name the characters in their context
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deltaprop.handwriting.classes import MARKS, OTHER
from deltaprop.handwriting.classifiers import Classifier, Findings
from deltaprop.handwriting.line_ink import LineInk
from deltaprop.handwriting.reading import Character
from deltaprop.handwriting.spaces import find_group_starts
from deltaprop.images.ink import Ink

# These are probabilities that a character lies outside the alphabet.
MAX_OUTSIDE_FOR_GUESS = 0.93  # Above this, it reads as "?".
MIN_OUTSIDE_FOR_HINT = 0.1


class LineReading(NamedTuple):
    """This is what one line reads as.

    Attributes:
        characters: Its characters. Their boxes are in the pixels of the ink, which may have been reduced.
        score: The logarithm of the probability that each of its characters is really there.
        unread_share: The share of its ink that was taken for dirt.
        pixels: The indices of its pixels in the ink.
        height: The height of its writing, in the pixels of the ink.
    """

    characters: list[Character]
    score: float
    unread_share: float
    pixels: np.ndarray
    height: float

    @property
    def written(self) -> list[Character]:
        """Returns its characters without the punctuation marks."""
        return [character for character in self.characters if character.text not in MARKS]


def read_line(ink: Ink, pixels: np.ndarray, tilt: float, classifier: Classifier) -> LineReading:
    """Reads these pixels of the ink as one line."""
    line = LineInk(ink, pixels, tilt)
    found = classifier.find(line) if line.points.size else None
    if found is None or all(found.marks):  # Marks alone are not writing.
        return LineReading([], 0.0, 1.0, pixels, line.height)
    starts_group = find_group_starts(found.inks.boxes(line.course.slant), found.marks)
    characters = _drop_stray_marks(_name_characters(found, starts_group, classifier), found.marks)
    score = float(np.log(found.presences).sum())
    unread_share = 1 - found.inks.sizes.sum() / line.points.shape[1]
    return LineReading(characters, score, unread_share, pixels, line.height)


def _name_characters(found: Findings, starts_group: list[bool], classifier: Classifier) -> list[Character]:
    """Gives each finding its text and its confidence."""
    probabilities = _probabilities_in_context(found, starts_group, classifier)
    inside = np.where(classifier.in_alphabet, probabilities, 0)
    outside = np.where(classifier.in_alphabet, 0, probabilities)

    # A character is right if it is really there, and has the right label.
    label_confidences = np.where([bool(mark) for mark in found.marks], 1, inside.max(axis=1))
    confidences = classifier.calibrate(found.presences * label_confidences)
    confidences = np.minimum(
        confidences, 1 - outside.sum(axis=1)
    )  # What looks like other writing is doubtful.

    boxes = found.inks.picture_boxes().tolist()
    characters = []
    for index, mark in enumerate(found.marks):
        outside_probability = outside[index].sum()
        if mark:
            text = mark
        elif outside_probability > MAX_OUTSIDE_FOR_GUESS:
            text = OTHER
        else:
            text = classifier.labels[inside[index].argmax()]
        resembles = None
        if outside_probability > MIN_OUTSIDE_FOR_HINT:
            resembles = classifier.labels[outside[index].argmax()]
        by_label = dict(zip(classifier.labels, probabilities[index].tolist(), strict=True))
        character = Character(
            text=text,
            confidence=float(confidences[index]),
            box=tuple(boxes[index]),
            starts_group=starts_group[index],
            resembles=resembles,
            probabilities={} if mark else by_label,
            glyph=found.glyphs[index],
        )
        characters.append(character)
    return characters


def _probabilities_in_context(
    found: Findings, starts_group: list[bool], classifier: Classifier
) -> np.ndarray:
    """Returns each finding's probability of each label, given its neighbours. A mark's row is zero."""
    written = [index for index, mark in enumerate(found.marks) if not mark]
    # A mark may start a group, as in -3. Without the marks, the group's first character starts it.
    group_numbers = np.cumsum(starts_group)[written]
    written_starts_group = (np.diff(group_numbers, prepend=0) > 0).tolist()
    probabilities = np.zeros_like(found.label_probabilities)
    probabilities[written] = classifier.apply_context(
        found.label_probabilities[written], written_starts_group
    )
    return probabilities


def _drop_stray_marks(characters: list[Character], marks: list[str]) -> list[Character]:
    """Leaves out each group that has only marks, if those are points, commas or doubtful. They are specks."""
    kept = []
    starts = [index for index, character in enumerate(characters) if character.starts_group]
    for start, stop in pairwise([*starts, len(characters)]):
        group = characters[start:stop]
        could_be_specks = all(character.text in (".", ",") or character.doubtful for character in group)
        if not (all(marks[start:stop]) and could_be_specks):
            kept += group
    return kept
