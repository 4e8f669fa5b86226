"""This module decides whether a target of numbers holds classes or quantities."""

from itertools import combinations

import numpy as np

from deltaprop.tables.words import ends_with_word, has_word

CLASS_WORDS = (
    "class|labels?|category|type|kind|species|digit|group|cluster|fault|code|类别|分类|标签|类型|种类"
)
QUANTITY_WORDS = "quality|score|rating|count|number|age|years?|days?|price|amount|评分|得分|数量|年龄|价格"
MAX_CLASSES = 200
FEW_CLASSES = 10
MAX_UNEVEN_CLASSES = 30  # More values than this are classes only if they are equally common codes.
MAX_CODE_SPAN = 1.3  # Codes count up with few gaps, so their range is below this times their number.
MAX_EVEN_RATIO = 1.5  # Values are equally common if the commonest is at most this times the rarest.
MIN_BELL_VALUES = 5
MIN_BELL_RATIO = 4  # The peak of a bell is over this times its lowest count.
MIN_ORDERED_SHARE = 0.7  # This many triples of values lie in order for a quantity. By chance, a third do.
MAX_COMPARED_VALUES = 20


def holds_classes(name: str, y: np.ndarray, x: np.ndarray) -> bool:
    """Returns whether the target `y` holds classes. `x` has the other columns, with NaN in empty cells.

    Fractions, and whole numbers that are mostly different, are quantities. Two values are classes. Otherwise
    the name decides if it can, and codes that count up from 0 or 1 are classes if there are three or if they
    are equally common. The rest are classes unless they look like measurements.
    """
    values, value_of_row, counts = np.unique(y, return_inverse=True, return_counts=True)
    if (values % 1).any() or len(values) > MAX_CLASSES:
        return False
    if len(values) <= 2:
        return True
    if len(values) > len(y) / 2:
        return False
    if ends_with_word(CLASS_WORDS, name):
        return True
    if has_word(QUANTITY_WORDS, name):
        return False

    are_codes = values[0] in (0, 1) and values[-1] - values[0] < MAX_CODE_SPAN * len(values)
    are_even_codes = are_codes and counts.max() <= MAX_EVEN_RATIO * counts.min()
    are_few = len(values) <= FEW_CLASSES
    if (are_codes and len(values) == 3) or (are_even_codes and are_few):
        return True
    could_be_classes = are_few or are_even_codes or (are_codes and len(values) <= MAX_UNEVEN_CLASSES)
    if not could_be_classes or _form_a_bell(counts):
        return False
    return _share_in_order(value_of_row, counts, x) < MIN_ORDERED_SHARE


def _form_a_bell(counts: np.ndarray) -> bool:
    """Returns whether the counts rise and then fall, as those of measurements do."""
    peak = int(counts.argmax())
    if len(counts) < MIN_BELL_VALUES or peak in (0, len(counts) - 1):
        return False
    rises_towards_peak = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, 1, -1)
    noise = 2 * np.sqrt(counts[1:])
    return bool((rises_towards_peak > -noise).all() and counts.max() > MIN_BELL_RATIO * counts.min())


def _share_in_order(value_of_row: np.ndarray, counts: np.ndarray, x: np.ndarray) -> float:
    """Returns how often, among three values, the rows of the lowest and the highest lie furthest apart."""
    filled = np.where(np.isnan(x), np.nanmedian(x, axis=0), x)
    standardised = (filled - filled.mean(axis=0)) / np.maximum(filled.std(axis=0), 1e-300)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_COMPARED_VALUES])
    centres = np.stack([standardised[value_of_row == value].mean(axis=0) for value in commonest])
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)

    low, middle, high = np.array(list(combinations(range(len(commonest)), 3))).T
    is_in_order = distances[low, high] >= np.maximum(distances[low, middle], distances[middle, high])
    rarest_counts = counts[commonest][[low, middle, high]].min(axis=0)
    return float(np.average(is_in_order, weights=rarest_counts))
