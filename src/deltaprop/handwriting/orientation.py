"""This module finds which way up the writing is.

Neighbouring characters show the direction of the lines, but not where the top is. So a sample of the ink is
read in all four orientations, and it is turned only if that reads clearly better.
"""

import math

import numpy as np
from PIL import Image

from deltaprop.handwriting.classes import BARE_STROKES
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.layout import find_layout
from deltaprop.handwriting.lines import LineReading, read_line
from deltaprop.handwriting.reading import Character
from deltaprop.handwriting.unread import component_boxes, looks_like_writing
from deltaprop.images.binarisation import find_ink
from deltaprop.images.ink import Ink, weighted_median

SAMPLE_COMPONENTS = 30
MIN_RELATIVE_SIZE = 0.5  # This and the next are multiples of the usual component's size.
MAX_RELATIVE_SIZE = 3
SAMPLE_SIZE = 36  # A larger usual component is reduced to about this many pixels.

MIN_COMPONENTS_FOR_SLANT = 4
MIN_AGREEMENT = 0.5  # This is the length of the mean of the neighbours' directions, as unit vectors.
MAX_LEVEL_SLANT = math.radians(20)  # Lines with less slant are read well as they are.

# A sample's score is the sum of the log-odds that its characters are right, within these limits.
MIN_LOG_ODDS = -2
MAX_LOG_ODDS = 7
MAX_LOG_ODDS_OF_BARE_STROKE = 4  # Any scratch reads as 1 or I.
LINE_COST = 1.5  # A line on its side falls into many short ones.
UPRIGHT_MEAN_SCORE = 4  # Ink that reads this well needs no other look.
MIN_MEAN_SCORE = 1.25  # Ink that reads badly every way up isn't turned.
# A turn must gain this much on one character, and more on many. A sheet on a desk often lies any way up.
MIN_GAIN = 4.5
GAIN_GROWTH = 0.3
DESK_DISCOUNT = 0.3


def find_angle(ink: Ink, classifier: Classifier, is_on_desk: bool) -> float:
    """Returns the radians by which the ink should be turned anticlockwise. On weak evidence that is 0."""
    chosen = choose_sample(ink, looks_like_writing(ink))
    if not len(chosen):
        return 0.0
    slant = _slant(component_boxes(ink)[chosen])
    sample = draw_sample(ink, chosen, slant)
    return slant + _choose_turns(sample, len(chosen), classifier, is_on_desk) * math.pi / 2


def find_quarter_turns(ink: Ink, classifier: Classifier) -> int:
    """Returns how many quarter turns anticlockwise make level ink upright."""
    chosen = choose_sample(ink, looks_like_writing(ink))
    return _choose_turns(draw_sample(ink, chosen), len(chosen), classifier, False) if len(chosen) else 0


def _choose_turns(sample: Image.Image, size: int, classifier: Classifier, is_on_desk: bool) -> int:
    """Returns the number of quarter turns for a level sample of `size` components."""
    scores = [_score(read_sample(sample, classifier), size)]
    if scores[0] > UPRIGHT_MEAN_SCORE * size:
        return 0
    for turns in (1, 2, 3):
        scores.append(_score(read_sample(sample.rotate(90 * turns, expand=True), classifier), size))
    best = int(np.argmax(scores))
    min_gain = MIN_GAIN * size**GAIN_GROWTH
    may_be_six_or_nine = size == 1 and best == 2
    if is_on_desk and not may_be_six_or_nine:
        min_gain *= DESK_DISCOUNT
    if scores[best] < max(scores[0] + min_gain, MIN_MEAN_SCORE * size):
        return 0
    # Upright letters read badly as digits, but some look like digits when turned: E like 3, and L like 7.
    as_any_character = _score(read_sample(sample, Classifier("mixed")), size)
    return best if scores[best] > as_any_character else 0


def _score(lines: list[LineReading], size: int) -> float:
    """Returns how well a sample reads. Each line counts by its ink, however many characters it gives."""
    if not lines:
        return MIN_LOG_ODDS * size
    means = []
    for line in lines:
        mean = np.mean([_log_odds(character) for character in line.written] or [MIN_LOG_ODDS])
        means.append(mean + line.unread_share * (MIN_LOG_ODDS - mean))
    mean = np.average(means, weights=[len(line.pixels) for line in lines])
    return float(size * mean - LINE_COST * len(lines))


def _log_odds(character: Character) -> float:
    limit = MAX_LOG_ODDS_OF_BARE_STROKE if character.text in BARE_STROKES else MAX_LOG_ODDS
    odds = character.confidence / (1 - character.confidence + math.exp(-MAX_LOG_ODDS))
    return min(math.log(max(odds, math.exp(MIN_LOG_ODDS))), limit)


def read_sample(sample: Image.Image, classifier: Classifier) -> list[LineReading]:
    """Reads a small and clean picture, with no second tries."""
    ink = find_ink(sample)
    if ink is None:
        return []
    layout = find_layout(ink)
    return [read_line(ink, pixels, layout.tilt, classifier) for pixels in layout.lines]


def choose_sample(ink: Ink, is_candidate: np.ndarray) -> np.ndarray:
    """Returns some candidates of the usual size, from the middle of the writing."""
    candidates = np.flatnonzero(is_candidate)
    if not len(candidates):
        return candidates
    boxes = component_boxes(ink)[candidates]
    sizes = _sizes(boxes)
    usual_size = weighted_median(sizes, np.sqrt(sizes) * ink.components.tone[candidates] ** 2)
    is_usual = (MIN_RELATIVE_SIZE * usual_size < sizes) & (sizes < MAX_RELATIVE_SIZE * usual_size)
    centres = _centres(boxes[is_usual])
    distances = np.abs(centres - np.median(centres.real) - 1j * np.median(centres.imag))
    return candidates[is_usual][distances.argsort()[:SAMPLE_COMPONENTS]]


def draw_sample(ink: Ink, chosen: np.ndarray, angle: float = 0.0) -> Image.Image:
    """Draws these components on clean paper, turned anticlockwise."""
    size = float(np.median(_sizes(component_boxes(ink)[chosen])))
    is_chosen = np.isin(ink.component, chosen)
    margin = round(size / 2)
    x, y = (margin + (values - values.min()).astype(int) for values in (ink.x[is_chosen], ink.y[is_chosen]))
    pixels = np.full((y.max() + margin + 1, x.max() + margin + 1), 255, np.uint8)
    pixels[y, x] = 255 * (1 - ink.value[is_chosen])
    sample = Image.fromarray(pixels).reduce(max(1, int(size / SAMPLE_SIZE)))
    return sample.rotate(math.degrees(angle), Image.Resampling.BILINEAR, expand=True, fillcolor=255)


def _slant(boxes: np.ndarray) -> float:
    """Returns the angle, within 45 degrees, at which rows or columns run. It is 0 if small or unclear."""
    if len(boxes) < MIN_COMPONENTS_FOR_SLANT:
        return 0.0
    centres = _centres(boxes)
    offsets = np.subtract.outer(centres, centres)
    nearest = np.take_along_axis(offsets, np.abs(offsets).argsort(axis=1)[:, 1:3], axis=1)
    # Four times the angle is the same along a row and along a column.
    mean = np.exp(4j * np.angle(nearest)).mean()
    slant = float(np.angle(mean)) / 4
    return slant if abs(mean) > MIN_AGREEMENT and abs(slant) > MAX_LEVEL_SLANT else 0.0


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).max(axis=1)


def _centres(boxes: np.ndarray) -> np.ndarray:
    """Returns the boxes' centres, as complex numbers."""
    return (boxes[:, :2] + boxes[:, 2:]) @ [0.5, 0.5j]
