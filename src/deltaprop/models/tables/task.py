"""Whether a column of whole numbers holds classes or quantities."""

import re
from itertools import combinations

import numpy as np

CLASS_WORDS = (
    "class|labels?|category|type|kind|species|digit|group|cluster|fault|code|类别|分类|标签|类型|种类"
)
QUANTITY_WORDS = r"quality|score|rating|count|number|age|years?|days?|price|amount|评分|得分|数量|年龄|价格"
MOST_CLASSES = 200
ORDERED = 0.7  # of triples of values; by chance it would be a third


def has_word(words: str, name: str) -> bool:
    """English words count whole, in any usual style of joining them; Chinese ones anywhere."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", parted))


def ends_with_word(words: str, name: str) -> bool:
    """The last word says what a name is: a "fault type" is a type, and a "fault current" a current."""
    return has_word(f"(?:{words})(?=[\\W\\d_]*$)", name)


def holds_classes(name: str, y: np.ndarray, x: np.ndarray) -> bool:
    """`x` has the other columns as numbers, with NaN in empty cells."""
    values, numbers, counts = np.unique(y, return_inverse=True, return_counts=True)
    if (values % 1).any() or len(values) > MOST_CLASSES:
        return False
    if len(values) <= 2:
        return True
    if len(values) > len(y) / 2 or has_word(QUANTITY_WORDS, name) > ends_with_word(CLASS_WORDS, name):
        return False
    are_codes = values[0] in (0, 1) and values[-1] - values[0] < 1.3 * len(values)
    if ends_with_word(CLASS_WORDS, name) or (are_codes and len(values) == 3):
        return True
    is_even = counts.max() <= 1.5 * counts.min()
    if are_codes and is_even and len(values) <= 10:
        return True
    if len(values) > 30 and not (are_codes and is_even):
        return False
    is_ordered = _is_bell(counts) or _order(numbers, counts, x) >= ORDERED
    return bool(not is_ordered and (are_codes or len(values) <= 10))


def _is_bell(counts: np.ndarray) -> bool:
    """Rising and then falling, as measurements and counts of things do."""
    peak, slack = int(counts.argmax()), 2 * np.sqrt(counts[1:])
    rises = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, 1, -1)
    return (
        len(counts) >= 5
        and 0 < peak < len(counts) - 1
        and (rises > -slack).all()
        and counts.max() > 4 * counts.min()
    )


def _order(numbers: np.ndarray, counts: np.ndarray, x: np.ndarray) -> float:
    """Among the rows of three values, how often those of the outer two lie furthest apart."""
    filled = np.where(np.isnan(x), np.nanmedian(x, axis=0), x)
    scaled = (filled - filled.mean(axis=0)) / np.maximum(filled.std(axis=0), 1e-300)
    chosen = np.sort(np.argsort(-counts, kind="stable")[:20])
    means = np.stack([scaled[numbers == number].mean(axis=0) for number in chosen])
    gaps = np.linalg.norm(means[:, None] - means, axis=2)
    low, middle, high = np.array(list(combinations(range(len(chosen)), 3))).T
    in_order = gaps[low, high] >= np.maximum(gaps[low, middle], gaps[middle, high])
    return float(np.average(in_order, weights=counts[chosen][[low, middle, high]].min(axis=0)))
