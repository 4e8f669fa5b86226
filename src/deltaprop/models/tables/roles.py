"""Which columns would mislead a model, or tell it nothing."""

import numpy as np

from deltaprop.data.columns import Column
from deltaprop.models.tables.task import ends_with_word, has_word

KEY_WORDS = "id|uid|uuid|编号|学号|工号"
ID_WORDS = f"{KEY_WORDS}|idx|index|row|rownames|no|nr|num|serial|sample|specimen|record|run|unnamed|序号|样本"
SWEEP_WORDS = (
    "[xtnk]|time|step|year|month|day|hour|cycles?|age|angle|temp|temperature|speed|rpm|load|pressure|voltage"
    "|frequency|dose|length|depth|时间|年份|温度|转速|压力"
)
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


def misleads(
    column: Column, values: np.ndarray, named: bool, y: np.ndarray, classifies: bool, rows: int
) -> str | None:
    """Why, if so. `y` has a column for each target. The values may be a sample, in order, of more `rows`."""
    filled = ~np.isnan(values)
    values, y = values[filled], y[filled]
    distinct = len(np.unique(values))
    if column.kind == "number" and distinct >= 0.98 * len(values) > 2 and not (values % 1).any():
        name, in_order = column.name if named else "", abs(np.sign(np.diff(values)).mean()) == 1
        is_counter = np.ptp(values) < 1.3 * (rows if in_order else len(values))
        if ends_with_word(ID_WORDS if is_counter or in_order else KEY_WORDS, name) or (
            name == "0" and is_counter
        ):
            return "a row identifier"
        if is_counter and len(values) >= FEWEST_ROWS:
            # Classes in blocks along the file's own order only mean that it was sorted.
            is_sweep = not (classifies and in_order) and _changes_gradually(y[np.argsort(values)])
            return (
                None if is_sweep or has_word(SWEEP_WORDS, name) or name.endswith(")") else "a row identifier"
            )
    if len(values) < FEWEST_ROWS or distinct < 2:
        return None
    if classifies:
        repeats = _purity(values, y) == 1 and distinct == len(np.unique(y)) <= len(values) / 4
    else:
        repeats = distinct > 2 and any(
            _correlation(values, each) > SAME_LINE or _rounds(each, values) for each in y.T
        )
    return "it repeats the target" if repeats else None


def nearly_decides(values: np.ndarray, y: np.ndarray, classifies: bool) -> bool:
    """It may be a leak, or just a very good input."""
    values, y = values[~np.isnan(values)], y[~np.isnan(values)]
    if len(values) < 4 * FEWEST_ROWS:
        return False
    if classifies:
        return (
            len(np.unique(values)) <= 2 * len(np.unique(y))
            and 1 - _purity(values, y) < (1 - _purity(0 * values, y)) / 20
        )
    ranks = [np.unique(each, return_inverse=True)[1] for each in (values, *y.T)]
    return any(_correlation(ranks[0], each) > 0.999 for each in ranks[1:])


def _purity(values: np.ndarray, y: np.ndarray) -> float:
    """How often the commonest class of a row's value is its class."""
    groups, classes = (np.unique(each, return_inverse=True)[1] for each in (values, y[:, 0]))
    pairs, counts = np.unique(groups * (classes.max() + 1) + classes, return_counts=True)
    commonest = np.zeros(groups.max() + 1)
    np.maximum.at(commonest, pairs // (classes.max() + 1), counts)
    return float(commonest.sum() / len(values))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return abs(float(np.corrcoef(a / np.ptp(a), b / np.ptp(b))[0, 1])) if np.ptp(a) and np.ptp(b) else 0.0


def _rounds(exact: np.ndarray, rounded: np.ndarray) -> bool:
    decimals = next(
        (count for count in range(7) if np.allclose(rounded[:99].round(count), rounded[:99], 0, 1e-12)), 7
    )
    return bool(np.abs(exact - rounded).max() <= 0.50001 * 10.0**-decimals < np.ptp(exact) / 10)


def _changes_gradually(y: np.ndarray) -> bool:
    centred = y - y.mean(axis=0)
    likeness = np.sum(centred[1:] * centred[:-1], axis=0) / np.maximum(np.sum(centred**2, axis=0), 1e-300)
    return bool((likeness > min(0.5, 3 / np.sqrt(len(y)))).any())
