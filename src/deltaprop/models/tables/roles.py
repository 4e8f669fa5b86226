"""Which columns would mislead a model, or tell it nothing."""

import numpy as np

from deltaprop.data.tables.columns import Column
from deltaprop.models.tables.task import has_word

KEY_WORDS = "id|uid|uuid|编号|学号|工号"
ID_WORDS = f"{KEY_WORDS}|idx|index|row|rownames|no|nr|serial|sample|specimen|record|run|unnamed|序号|样本"
SWEEP_WORDS = r"[xtnk]|time|step|year|month|day|hour|cycles?|age|angle|时间|年份"
FEWEST_ROWS = 8  # in which a pattern isn't chance
SAME_LINE = 0.999999  # a correlation that only a change of units reaches


def tells_nothing(column: Column, values: np.ndarray) -> str | None:
    """Why, if so."""
    filled = values[~np.isnan(values)]
    if not len(filled):
        return "empty"
    if len(filled) == len(values) and filled.min() == filled.max():
        return "the same in every row"
    if column.kind == "category" and len(column.categories) > max(FEWEST_ROWS, 0.9 * len(filled)):
        return "an identifier or free text"
    return None


def misleads(column: Column, values: np.ndarray, named: bool, y: np.ndarray, classifies: bool) -> str | None:
    """Why, if so. `y` has a column for each target."""
    filled = ~np.isnan(values)
    values, y = values[filled], y[filled]
    distinct = len(np.unique(values))
    if column.kind == "number" and distinct >= 0.98 * len(values) > 2 and not (values % 1).any():
        is_counter = np.ptp(values) < 1.3 * len(values)
        if named and has_word(ID_WORDS, column.name) and (is_counter or has_word(KEY_WORDS, column.name)):
            return "a row identifier"
        if is_counter and len(values) >= FEWEST_ROWS:
            is_sweep = (named and has_word(SWEEP_WORDS, column.name)) or _is_swept(
                y[np.argsort(values)], classifies
            )
            return None if is_sweep and not (named and column.name == "0") else "a row identifier"
    if len(values) < FEWEST_ROWS or distinct < 2:
        return None
    if classifies:
        pairs = len(np.unique(np.stack([values, y[:, 0]]), axis=1).T)
        repeats = pairs == distinct == len(np.unique(y)) <= len(values) / 4
    else:
        repeats = distinct > 2 and any(
            np.ptp(each) and abs(np.corrcoef(values, each)[0, 1]) > SAME_LINE for each in y.T
        )
    return "it repeats the target" if repeats else None


def _is_swept(y: np.ndarray, classifies: bool) -> bool:
    """Whether the targets, in a counter's order, change gradually. Classes in blocks mean a sorted file."""
    centred = y - y.mean(axis=0)
    likeness = np.sum(centred[1:] * centred[:-1], axis=0) / np.maximum(np.sum(centred**2, axis=0), 1e-300)
    return not classifies and bool((likeness > min(0.5, 3 / np.sqrt(len(y)))).any())
