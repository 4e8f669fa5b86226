"""This module reads one line of writing.

cut into segments → classify the candidates → take the best path → drop dirt → find spaces → name
"""

from typing import NamedTuple

import numpy as np

from deltaprop.handwriting.classes import MARKS, OTHER
from deltaprop.handwriting.classifiers import (
    DIRT_COLUMN,
    LABEL_COLUMNS,
    MARK_COLUMNS,
    Classifier,
    Predictions,
)
from deltaprop.handwriting.lattice import best_path, path_posteriors
from deltaprop.handwriting.reading import Character
from deltaprop.handwriting.segments import Segments
from deltaprop.handwriting.spaces import find_group_starts
from deltaprop.images.ink import Ink
from deltaprop.images.strips import HEIGHT

SURE_WITHOUT_CUTS = 0.985  # Ink that is so likely to be a character of the alphabet isn't cut.
# Many pictures hold only one character, so all the ink as one candidate scores higher.
WHOLE_LINE_BONUS = 1.0
# A candidate's score is log(p) - ODDS_WEIGHT * log(1 - p), so a very sure candidate gains extra.
ODDS_WEIGHT = 0.3
MIN_AGREEING_OVERLAP = 0.5  # Two candidates are the same character if they share this much of their width.
TINY = 1e-30  # It keeps logarithms finite.

# These are probabilities that a character lies outside the alphabet.
MAX_OUTSIDE_FOR_GUESS = 0.93  # Above this, it reads as "?".
MIN_OUTSIDE_FOR_HINT = 0.1


class LineReading(NamedTuple):
    """This is what one line reads as.

    Attributes:
        characters: Its characters. Their boxes are in the pixels of the ink, which may have been reduced.
        score: The logarithm of the probability that no character was cut wrongly.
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


class _Choice(NamedTuple):
    """A choice is a candidate on the best path.

    Attributes:
        prediction: Its index in the predictions.
        mark: Its text if it is a punctuation mark, and "" if it is a character to be named.
        role_probability: The probability that it really is a mark, or really is a character.
    """

    prediction: int
    mark: str
    role_probability: float


def read_line(ink: Ink, pixels: np.ndarray, tilt: float, classifier: Classifier) -> LineReading:
    """Reads these pixels of the ink as one line."""
    segments = Segments(ink, pixels, tilt)
    ink_pixels_per_strip_pixel = float(np.hypot(*segments.strip.to_picture[0, :2]))
    height = HEIGHT * ink_pixels_per_strip_pixel
    if not segments.count:
        return LineReading([], score=0.0, unread_share=1.0, pixels=pixels, height=height)

    predictions = _classify_candidates(segments, classifier)
    well_cut = predictions.probabilities.sum(axis=1) + TINY  # This is the probability of no wrong cut.
    path, posteriors = _search_lattice(segments, predictions.candidates, well_cut)
    score = float(np.log(well_cut[path]).sum())

    choices = _drop_dirt(path, predictions, well_cut)
    if all(choice.mark for choice in choices):  # Marks alone are not writing.
        return LineReading([], score=score, unread_share=1.0, pixels=pixels, height=height)
    chosen = [choice.prediction for choice in choices]
    unread_share = 1 - segments.point_share(predictions.candidates[chosen])

    boxes = segments.boxes(predictions.candidates)
    starts_group = find_group_starts(boxes[chosen], [choice.mark for choice in choices])
    # The agreement depends on `well_cut` already, so that counts here only by its root.
    cut_confidences = _agreement(chosen, boxes, predictions, posteriors) * well_cut[chosen] ** 0.5
    characters = _name_characters(choices, starts_group, cut_confidences, segments, predictions, classifier)
    return LineReading(_drop_lone_points(characters, choices), score, unread_share, pixels, height)


def _classify_candidates(segments: Segments, classifier: Classifier) -> Predictions:
    """Classifies the uncut candidates first. To save time, it tries cuts only where those leave doubt."""
    firsts, stops = segments.firsts, segments.stops
    if not segments.is_uncut.any():
        return classifier.classify(segments, np.arange(len(firsts)))
    uncut = classifier.classify(segments, np.flatnonzero(segments.is_uncut))

    in_alphabet = uncut.probabilities[:, LABEL_COLUMNS] @ classifier.in_alphabet
    is_in_doubt = np.ones(segments.count, bool)
    sure_until = 0
    for candidate in uncut.candidates[in_alphabet > SURE_WITHOUT_CUTS]:
        if firsts[candidate] >= sure_until:
            is_in_doubt[firsts[candidate] : stops[candidate]] = False
            sure_until = stops[candidate]

    # A running sum gives the number of doubtful segments in each candidate.
    doubts_before = np.append(0, is_in_doubt.cumsum())
    is_mostly_in_doubt = doubts_before[stops] - doubts_before[firsts] >= (stops - firsts) / 2
    worth_cutting = np.flatnonzero(is_mostly_in_doubt & ~segments.is_uncut)
    if not len(worth_cutting):
        return uncut
    return uncut.merge(classifier.classify(segments, worth_cutting))


def _search_lattice(
    segments: Segments, candidates: np.ndarray, well_cut: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Returns the predictions on the best path, and the probability that each is on the true path."""
    wrongly_cut = 1.01 - well_cut  # The extra 0.01 limits the odds to 100.
    scores = np.log(well_cut) - ODDS_WEIGHT * np.log(wrongly_cut)
    scores[segments.is_whole_line(candidates)] += WHOLE_LINE_BONUS
    firsts = segments.firsts[candidates].tolist()
    stops = segments.stops[candidates].tolist()
    return best_path(firsts, stops, scores.tolist()), path_posteriors(firsts, stops, scores.tolist())


def _drop_dirt(path: list[int], predictions: Predictions, well_cut: np.ndarray) -> list[_Choice]:
    """Decides whether each candidate on the path is a mark, a character or dirt, and leaves out the dirt."""
    as_character = predictions.probabilities[:, LABEL_COLUMNS].sum(axis=1) / well_cut
    as_each_mark = predictions.probabilities[:, MARK_COLUMNS] / well_cut[:, None]
    as_mark = as_each_mark.sum(axis=1)
    as_dirt = predictions.probabilities[:, DIRT_COLUMN] / well_cut
    choices = []
    for prediction in path:
        if as_mark[prediction] > max(as_character[prediction], as_dirt[prediction]):
            choices.append(_Choice(prediction, MARKS[as_each_mark[prediction].argmax()], as_mark[prediction]))
        elif as_character[prediction] > as_dirt[prediction]:
            choices.append(_Choice(prediction, "", as_character[prediction]))
    return choices


def _agreement(
    chosen: list[int], boxes: np.ndarray, predictions: Predictions, posteriors: np.ndarray
) -> np.ndarray:
    """Returns the probability that the true path has the same class in the same place as each chosen one.

    So cuts that differ a little, but that read the same, support each other.
    """
    left, _, right, _ = boxes.T
    own_left, own_right = left[chosen, None], right[chosen, None]
    intersection = np.minimum(own_right, right) - np.maximum(own_left, left)
    union = np.maximum(own_right, right) - np.minimum(own_left, left)
    classes = predictions.probabilities.argmax(axis=1)
    agrees = (intersection > MIN_AGREEING_OVERLAP * union) & (classes[chosen, None] == classes)
    return np.minimum(agrees @ posteriors, 1)


def _name_characters(
    choices: list[_Choice],
    starts_group: list[bool],
    cut_confidences: np.ndarray,
    segments: Segments,
    predictions: Predictions,
    classifier: Classifier,
) -> list[Character]:
    """Gives each choice its text and its confidence."""
    probabilities = _probabilities_in_context(choices, starts_group, predictions, classifier)
    inside = np.where(classifier.in_alphabet, probabilities, 0)
    outside = np.where(classifier.in_alphabet, 0, probabilities)

    # A character is right if it is cut right, is a character at all, and has the right label.
    is_mark = [bool(choice.mark) for choice in choices]
    label_confidences = np.where(is_mark, 1, inside.max(axis=1))
    role_confidences = np.array([choice.role_probability for choice in choices])
    confidences = classifier.calibrate(cut_confidences * (label_confidences * role_confidences))

    characters = []
    for index, choice in enumerate(choices):
        outside_probability = outside[index].sum()
        if choice.mark:
            text = choice.mark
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
            box=segments.picture_box(predictions.candidates[choice.prediction]),
            starts_group=starts_group[index],
            resembles=resembles,
            probabilities={} if choice.mark else by_label,
            # A view would keep every candidate's glyph alive.
            glyph=predictions.glyphs[choice.prediction].copy(),
        )
        characters.append(character)
    return characters


def _probabilities_in_context(
    choices: list[_Choice], starts_group: list[bool], predictions: Predictions, classifier: Classifier
) -> np.ndarray:
    """Returns each choice's probability of each label, given its neighbours. A mark's row is zero."""
    written = [index for index, choice in enumerate(choices) if not choice.mark]
    chosen = [choices[index].prediction for index in written]
    # A mark may start a group, as in -3. Without the marks, the group's first character starts it.
    group_numbers = np.cumsum(starts_group)[written]
    written_starts_group = (np.diff(group_numbers, prepend=0) > 0).tolist()
    probabilities = np.zeros((len(choices), len(classifier.labels)))
    probabilities[written] = classifier.apply_context(
        predictions.label_probabilities[chosen], written_starts_group
    )
    return probabilities


def _drop_lone_points(characters: list[Character], choices: list[_Choice]) -> list[Character]:
    """Leaves out each point or comma that has a space on both sides, because it is only a speck."""
    kept = []
    for index, character in enumerate(characters):
        ends_group = index + 1 == len(characters) or characters[index + 1].starts_group
        is_lone_point = choices[index].mark in (".", ",") and character.starts_group and ends_group
        if not is_lone_point:
            kept.append(character)
    return kept
