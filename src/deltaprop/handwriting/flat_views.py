"""This module relates the reading of a flat view to the whole picture. Photos and forms both need that."""

import numpy as np
from PIL import Image

from deltaprop.handwriting.classes import BARE_STROKES, MARKS
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.evidence import sure_count
from deltaprop.handwriting.orientation import (
    choose_sample,
    draw_sample,
    read_sample,
)
from deltaprop.handwriting.page import clip_box
from deltaprop.handwriting.reading import Box, Reading
from deltaprop.handwriting.unread import component_boxes, join_boxes, looks_like_writing
from deltaprop.images.binarisation import find_ink, reduce_picture, reduction_factor
from deltaprop.images.perspective import Warp, contains
from deltaprop.images.sheet_outline import Outline

# Beyond the outline, writing is ink that has about the size of that on the sheet, and that reads well.
MAX_SIZE_RATIO = 2
MIN_SURE_SHARE = 0.3


def to_picture(reading: Reading, warp: Warp, picture: Image.Image) -> Reading:
    """Moves the boxes of a view's reading to the picture."""
    return reading.with_boxes(lambda box: clip_box(warp.to_picture_box(box), picture))


def surely_right(reading: Reading) -> float:
    """Returns about how many characters are surely right, without those that any ruling reads as."""
    written = [each for each in reading.characters if each.text not in (*MARKS, *BARE_STROKES)]
    return sum(max(0, 2 * character.confidence - 1) for character in written)


def find_writing_beyond(
    picture: Image.Image, outline: Outline, reading: Reading, angle: float, classifier: Classifier
) -> tuple[float, list[Box]]:
    """Returns about how many characters are beyond the outline, and their boxes.

    The outline may be only a shadow or a fold, or another sheet may lie beside this one.
    """
    ink = find_ink(reduce_picture(picture))
    if ink is None:
        return 0, []
    boxes = component_boxes(ink) * reduction_factor(picture.size)
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    read_boxes = np.array([character.box for character in reading.characters])
    ratios = sizes / max(1, np.median((read_boxes[:, 2:] - read_boxes[:, :2]).max(axis=1)))
    is_beyond = ~contains(outline.corners, (boxes[:, :2] + boxes[:, 2:]) / 2) & ~ink.components.at_border
    is_alike = (ratios > 1 / MAX_SIZE_RATIO) & (ratios < MAX_SIZE_RATIO)
    is_candidate = is_beyond & is_alike & looks_like_writing(ink)
    chosen = choose_sample(ink, is_candidate)
    if not len(chosen):
        return 0, []
    lines = read_sample(draw_sample(ink, chosen, angle), classifier)
    sure_share = sum(map(sure_count, lines)) / len(chosen)
    if sure_share < MIN_SURE_SHARE:
        return 0, []
    joined = [clip_box(np.array(box), picture) for box in join_boxes(boxes[is_candidate])]
    return sure_share * np.count_nonzero(is_candidate), list(joined)
