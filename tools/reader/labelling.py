"""This module gives each of the reader's candidates its true class, by its overlap with the true figures."""

import figures
import numpy as np

from deltaprop.handwriting.classes import CANDIDATE_CLASSES, DIRT, MARKS, OTHER, WRONG_CUT

UNCLEAR = -1  # Such a candidate is neither clearly right nor clearly wrong, and is not trained on.

# An overlap is the ink that a candidate and a character share, over the ink that either has.
RIGHT_OVERLAP = 0.93
RIGHT_OVERLAP_IF_BEST = 0.7  # This is enough if no other candidate fits the character better.
WRONG_OVERLAP = 0.8
TYPICAL_OVERLAP = 0.78
BEST_TOLERANCE = 0.01

DIRT_WEIGHT = 0.6  # Dirt in a candidate spoils it less than another character's ink does.
MIN_WRITTEN_SHARE = 0.15  # A candidate with less writing is dirt.
SWALLOWED_SHARE = 0.7
SWALLOWED_MARK_FACTOR = 0.72  # To take in a decimal point or a sign is wrong, however small it is.
SIDE_SPECK_FACTOR = 0.75  # So is to take in a separate speck at the side.
EPSILON = 1e-6


def label_candidates(segments, owners, texts):
    """Returns each candidate's class, and whether it is the one typical example of its character.

    `owners` holds the number of the figure that owns each pixel, and `texts` holds each figure's text.
    """
    texts = [*texts, figures.DIRT]  # Pixels with the owner -1 count as dirt.
    ink_before = _ink_before_segments(segments, owners, len(texts))
    held = ink_before[segments.stops] - ink_before[segments.firsts]
    is_dirt = np.array([text == figures.DIRT for text in texts])
    is_written = np.array([text not in (figures.DIRT, figures.LIGATURE) for text in texts])
    written_ink = held[:, is_written].sum(axis=1)
    candidate_ink = written_ink + DIRT_WEIGHT * held[:, is_dirt].sum(axis=1)
    figure_ink = ink_before[-1]
    overlaps = np.where(is_written, held / (candidate_ink[:, None] + figure_ink - held + EPSILON), 0)

    is_mark = np.array([text in MARKS for text in texts])
    is_swallowed = is_mark & (held > SWALLOWED_SHARE * figure_ink + EPSILON)
    swallowed_count = is_swallowed.sum(axis=1, keepdims=True)
    swallows_another = np.where(is_swallowed, swallowed_count > 1, swallowed_count > 0)
    overlaps[swallows_another] *= SWALLOWED_MARK_FACTOR
    is_all_dirt = np.diff(ink_before, axis=0)[:, ~is_dirt].sum(axis=1) == 0
    is_speck = is_all_dirt & (segments.cut_before == 0) & (segments.cut_after == 0)
    overlaps[is_speck[segments.firsts] | is_speck[segments.stops - 1]] *= SIDE_SPECK_FACTOR

    nearest_figure = overlaps.argmax(axis=1)
    overlap = overlaps.max(axis=1)
    is_best = overlap >= overlaps.max(axis=0)[nearest_figure] - BEST_TOLERANCE
    is_right = (overlap > RIGHT_OVERLAP) | (is_best & (overlap > RIGHT_OVERLAP_IF_BEST))
    figure_classes = np.array([_class_number(text) for text in texts])
    classes = np.where(overlap < WRONG_OVERLAP, WRONG_CUT, UNCLEAR)
    classes[is_right] = figure_classes[nearest_figure[is_right]]
    classes[written_ink < MIN_WRITTEN_SHARE * held.sum(axis=1)] = DIRT

    is_typical = np.zeros(len(classes), bool)
    is_typical[overlaps.argmax(axis=0)] = True
    return classes, is_typical & (overlap > TYPICAL_OVERLAP)


def _ink_before_segments(segments, owners, figure_count):
    """Returns a row before each segment and one after the last, with each figure's ink up to there."""
    height, width = owners.shape
    x, y = np.rint(segments.picture_points).astype(int)
    point_owners = owners[y.clip(0, height - 1), x.clip(0, width - 1)].astype(int)
    point_segments = np.repeat(np.arange(segments.count), np.diff(segments.starts))
    ink = np.zeros((segments.count + 1, figure_count))
    np.add.at(ink, (point_segments + 1, point_owners), segments.points[2])
    return ink.cumsum(axis=0)


def _class_number(text):
    return CANDIDATE_CLASSES.index(text if text in CANDIDATE_CLASSES else OTHER)
