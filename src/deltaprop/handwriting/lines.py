"""Reading one line: the likeliest run of candidates that uses each piece once."""

import math
from typing import NamedTuple

import numpy as np

from deltaprop.handwriting.classes import MARKS, OTHER
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.reading import Character
from deltaprop.handwriting.segments import Segments
from deltaprop.handwriting.spaces import group_starts
from deltaprop.images.ink import Ink
from deltaprop.images.strips import HEIGHT

SURE = 0.985  # ink that reads so well uncut isn't cut
ALONE = 1.0  # added to the score of all the ink as one character, which is what many pictures hold
ODDS = 0.3  # how much it counts against a run that it passes over a likely candidate
FOREIGN = 0.93  # a character this likely to lie outside the alphabet gets no guess


class LineReading(NamedTuple):
    characters: list[Character]  # with boxes in the ink's own pixels
    score: float  # the log of how likely it is that the ink is cut right, and is in the alphabet
    dirt: float  # the share of the ink that is left unread
    pixels: np.ndarray
    height: float

    @property
    def written(self) -> list[Character]:
        return [character for character in self.characters if character.text not in tuple(MARKS)]


def _judged(pieces: Segments, classifier: Classifier) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The candidates that matter, with their verdicts and their labels' probabilities."""
    firsts, stops = pieces.firsts, pieces.stops
    is_uncut = pieces.is_uncut
    (chosen,) = np.nonzero(is_uncut | (not is_uncut.any()))
    verdicts, labels = classifier.verdicts(pieces, chosen)
    sure_until, is_unsure = 0, np.ones(pieces.count + 1, int)
    for each in chosen[verdicts[:, : len(classifier.labels)] @ classifier.is_wanted > SURE]:
        if firsts[each] >= sure_until:
            is_unsure[firsts[each] + 1 : stops[each] + 1], sure_until = 0, stops[each]
    unsure = is_unsure.cumsum()
    # Cuts are tried where most of a candidate is in doubt.
    (more,) = np.nonzero(
        ~is_uncut & (2 * (unsure[stops] - unsure[firsts]) >= stops - firsts) & is_uncut.any()
    )
    if not len(more):
        return chosen, verdicts, labels
    order = np.concatenate([chosen, more]).argsort()
    parts = zip((chosen, verdicts, labels), (more, *classifier.verdicts(pieces, more)), strict=True)
    chosen, verdicts, labels = (np.concatenate(part)[order] for part in parts)
    return chosen, verdicts, labels


def best_path(firsts: list[int], stops: list[int], scores: list[float]) -> tuple[list[int], np.ndarray]:
    """Of candidates in the order of their firsts: the best run, and each candidate's share of all runs."""
    count = max(stops)
    best, forward, backward = ([-math.inf] * (count + 1) for _ in range(3))
    best[0] = forward[0] = backward[count] = 0.0
    last = [0] * (count + 1)
    for at, (first, stop, score) in enumerate(zip(firsts, stops, scores, strict=True)):
        forward[stop] = _log_sum(forward[stop], forward[first] + score)
        if best[first] + score > best[stop]:
            best[stop], last[stop] = best[first] + score, at
    for first, stop, score in zip(firsts[::-1], stops[::-1], scores[::-1], strict=True):
        backward[first] = _log_sum(backward[first], backward[stop] + score)
    path = [last[count]]
    while firsts[path[-1]]:
        path.append(last[firsts[path[-1]]])
    path.reverse()
    shares = np.exp(
        np.array([forward[first] + backward[stop] for first, stop in zip(firsts, stops, strict=True)])
        + scores
        - forward[count]
    )
    return path, shares


def _log_sum(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if min(a, b) > -math.inf else max(a, b)


def read_line(ink: Ink, pixels: np.ndarray, tilt: float, classifier: Classifier) -> LineReading:
    pieces = Segments(ink, pixels, tilt)
    count = len(classifier.labels)
    height = HEIGHT * float(np.hypot(*pieces.strip.to_picture[0, :2]))
    if not pieces.count:
        return LineReading([], 0.0, 1.0, pixels, height)
    chosen, verdicts, labels = _judged(pieces, classifier)
    firsts, stops, totals = pieces.firsts[chosen], pieces.stops[chosen], verdicts.sum(axis=1) + 1e-30
    scores = np.log(totals) - ODDS * np.log(1.01 - totals) + ALONE * (stops - firsts == pieces.count)
    path, shares = best_path(firsts.tolist(), stops.tolist(), scores.tolist())
    score = float(np.log(totals[path]).sum())

    # A character, a mark or dirt?
    sorts = np.column_stack([verdicts[:, :count].sum(axis=1), verdicts[:, count:]]) / totals[:, None]
    is_mark = sorts[:, 1:-1].sum(axis=1) > np.maximum(sorts[:, 0], sorts[:, -1])
    path = [each for each in path if is_mark[each] or sorts[each, 0] > sorts[each, -1]]
    marks = [MARKS[sorts[each, 1:-1].argmax()] if is_mark[each] else "" for each in path]
    if all(marks):
        return LineReading([], score, 1.0, pixels, height)
    dirt = 1 - (pieces.starts[stops[path]] - pieces.starts[firsts[path]]).sum() / pieces.starts[-1]
    boxes = pieces.boxes(chosen)
    overlaps = np.minimum(boxes[path, 2:3], boxes[:, 2]) - np.maximum(boxes[path, :1], boxes[:, 0])
    spans = np.maximum(boxes[path, 2:3], boxes[:, 2]) - np.minimum(boxes[path, :1], boxes[:, 0])
    readings = verdicts.argmax(axis=1)  # cuts that differ a little, but agree on this, support each other
    agreeing = (overlaps > 0.5 * spans) & (readings[path, None] == readings)
    soundness = np.minimum(agreeing @ shares, 1) * totals[path] ** 0.5

    starts = group_starts(boxes[path], marks)
    written = [at for at, mark in enumerate(marks) if not mark]
    parted = [any(starts[before + 1 : at + 1]) for before, at in zip([-1, *written], written, strict=False)]
    probabilities = np.zeros((len(path), count))
    probabilities[written] = classifier.in_context(labels[path][written], [True, *parted[1:]])
    guesses = (probabilities * classifier.is_wanted).argmax(axis=1)
    certainties = np.where(
        is_mark[path],
        sorts[path, 1:-1].sum(axis=1),
        probabilities[range(len(path)), guesses] * sorts[path, 0],
    )
    confidences, glyphs = classifier.calibrated(soundness * certainties), pieces.glyphs(chosen[path])

    characters = []
    for at, each in enumerate(path):
        foreign = probabilities[at] * ~classifier.is_wanted
        places = pieces.in_picture[:, pieces.starts[firsts[each]] : pieces.starts[stops[each]]]
        (left, top), (right, bottom) = places.min(axis=1).tolist(), (places.max(axis=1) + 1).tolist()
        text = marks[at] or (OTHER if foreign.sum() > FOREIGN else classifier.labels[guesses[at]])
        characters.append(
            Character(
                text,
                float(confidences[at]),
                (left, top, right, bottom),
                starts_group=starts[at],
                resembles=classifier.labels[foreign.argmax()] if foreign.sum() > 0.1 else None,
                probabilities={}
                if marks[at]
                else dict(zip(classifier.labels, probabilities[at].tolist(), strict=True)),
                glyph=glyphs[at],
            )
        )
    is_stray = [
        mark in (".", ",") and start and after
        for mark, start, after in zip(marks, starts, [*starts[1:], True], strict=True)
    ]
    return LineReading(
        [each for each, stray in zip(characters, is_stray, strict=True) if not stray],
        score,
        dirt,
        pixels,
        height,
    )
