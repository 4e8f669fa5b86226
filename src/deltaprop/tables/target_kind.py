"""This module decides whether a target of numbers holds classes or quantities."""

import numpy as np

from deltaprop.language import tr
from deltaprop.tables.words import ends_with_word

CLASS_WORDS = (
    "class|labels?|category|type|kind|species|digit|group|cluster|fault|code|类别|分类|标签|类型|种类"
)
MAX_CLASSES = 200
MAX_COUNTED_CLASSES = 10


def why_classes(name: str, y: np.ndarray) -> str | None:
    """Returns the reason why the numbers `y` are classes, or None if they are quantities.

    Whole numbers are classes if there are two of any kind, or at most ten that count up from 0 or 1.
    So are whole numbers that repeat under a name such as "label".
    """
    values = np.unique(y)
    if (values % 1).any():
        return None
    if len(values) <= 2:
        return tr("it has two values")
    counts_up = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts_up and len(values) <= MAX_COUNTED_CLASSES:
        return tr("it counts from {first:.0f} to {last:.0f}", first=values[0], last=values[-1])
    if ends_with_word(CLASS_WORDS, name) and len(values) <= min(MAX_CLASSES, len(y) / 2):
        return tr("its name says so")
    return None
