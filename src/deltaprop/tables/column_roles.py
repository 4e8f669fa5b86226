"""This module finds the columns that tell a model nothing, identify rows, or leak the target."""

import numpy as np

from deltaprop.data.columns import Column
from deltaprop.tables.words import ends_with_word, has_word

KEY_WORDS = "id|uid|uuid|编号|学号|工号"
COUNTER_WORDS = (
    f"{KEY_WORDS}|idx|index|row|rownames|no|nr|num|serial|sample|specimen|record|run|unnamed|序号|样本"
)
# An experiment may sweep one of these through evenly spaced values, which then look like a counter.
SWEEP_WORDS = (
    "[xtnk]|time|step|year|month|day|hour|cycles?|age|angle|temp|temperature|speed|rpm|load|pressure|voltage"
    "|frequency|dose|length|depth|时间|年份|温度|转速|压力"
)
MIN_ROWS = 8  # In fewer rows, a pattern may be chance.
MIN_ROWS_FOR_WARNING = 32
FREE_TEXT_SHARE = 0.9  # Text that is different in more of the rows than this holds no categories.
IDENTIFIER_SHARE = 0.98  # An identifier is different in at least this many of the rows.
MAX_COUNTER_SPAN = 1.3  # A counter has few gaps, so its range is below this times the number of rows.
COPY_CORRELATION = 0.999999  # Only a change of units reaches this.
NEAR_COPY_CORRELATION = 0.999
# A near copy makes this many times fewer mistakes than guessing the commonest class.
NEAR_COPY_ERROR_RATIO = 20
MIN_ROWS_PER_VALUE = 4  # With fewer, one value for each class could be chance.
MAX_DECIMALS = 7
DECIMALS_SAMPLE = 99  # This many values show how many decimals a column has.
HALF_A_UNIT = 0.50001  # Rounding changes a value by at most this much of its last digit.
MIN_ROUNDING_STEPS = 10  # A rounded copy tells at least about this many levels of the target apart.
CHANCE_DEVIATIONS = 3  # A correlation is real once it is this many standard errors, or once it is strong.
STRONG_CORRELATION = 0.5
IDENTIFIER = "a row identifier"
TARGET_COPY = "it repeats the target"


def why_uninformative(column: Column, values: np.ndarray) -> str | None:
    """Returns the reason why a column can tell a model nothing, if there is one."""
    filled = values[~np.isnan(values)]
    if not len(filled):
        return "empty"
    if len(filled) == len(values) and filled.min() == filled.max():
        return "the same in every row"
    if column.kind == "category" and len(column.categories) > max(MIN_ROWS, FREE_TEXT_SHARE * len(filled)):
        return "an identifier or free text"
    return None


class LeakCheck:
    """This compares one input with the targets, in the rows where that input isn't empty."""

    def __init__(self, column: Column, values: np.ndarray, y: np.ndarray, classifies: bool) -> None:
        is_filled = ~np.isnan(values)
        self._column = column
        self._values = values[is_filled]
        self._y = y if is_filled.all() else y[is_filled]  # Most columns can share one copy.
        self._classifies = classifies
        self._distinct = len(np.unique(self._values))

    def why_misleading(self, is_named: bool, total_rows: int) -> str | None:
        """Returns the reason why the column would mislead a model, if there is one.

        The rows may be a sample, in order, from a table of `total_rows`.
        """
        if self._is_distinct_whole_numbers():
            name = self._column.name if is_named else ""
            is_sorted = _is_monotonic(self._values)
            rows_to_count = total_rows if is_sorted else len(self._values)
            is_counter = bool(np.ptp(self._values) < MAX_COUNTER_SPAN * rows_to_count)
            if _has_identifier_name(name, is_counter, is_sorted):
                return IDENTIFIER
            if is_counter and len(self._values) >= MIN_ROWS:
                return None if self._is_swept(name, is_sorted) else IDENTIFIER
        return TARGET_COPY if self._repeats_target() else None

    def nearly_repeats_target(self) -> bool:
        """Returns whether the column alone nearly gives the target.

        It may be a leak, or a very good input.
        """
        values, y = self._values, self._y
        if len(values) < MIN_ROWS_FOR_WARNING:
            return False
        if not self._classifies:
            return any(_correlation(_ranks(values), _ranks(target)) > NEAR_COPY_CORRELATION for target in y.T)
        if self._distinct > 2 * len(np.unique(y)):
            return False
        error_of_guessing = 1 - _purity(np.zeros_like(values), y)
        return 1 - _purity(values, y) < error_of_guessing / NEAR_COPY_ERROR_RATIO

    def _is_distinct_whole_numbers(self) -> bool:
        values = self._values
        hardly_repeats = len(values) > 2 and self._distinct >= IDENTIFIER_SHARE * len(values)
        return self._column.kind == "number" and hardly_repeats and not (values % 1).any()

    def _is_swept(self, name: str, is_sorted: bool) -> bool:
        """Returns whether a column that looks like a counter is a real input, which an experiment swept."""
        has_unit = name.endswith(")")
        if has_unit or has_word(SWEEP_WORDS, name):
            return True
        if self._classifies and is_sorted:  # Classes in blocks down the file only mean that it was sorted.
            return False
        return _changes_gradually(self._y[np.argsort(self._values)])

    def _repeats_target(self) -> bool:
        """Returns whether the column is the target again: in other words, in other units, or rounded."""
        values, y = self._values, self._y
        if len(values) < MIN_ROWS or self._distinct < 2:
            return False
        if self._classifies:
            has_a_value_per_class = self._distinct == len(np.unique(y))
            return (
                has_a_value_per_class
                and self._distinct <= len(values) / MIN_ROWS_PER_VALUE
                and _purity(values, y) == 1
            )
        return self._distinct > 2 and any(
            _correlation(values, target) > COPY_CORRELATION or _is_rounded_copy(values, target)
            for target in y.T
        )


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _has_identifier_name(name: str, is_counter: bool, is_sorted: bool) -> bool:
    """A name such as "id" is enough. One such as "sample" counts only if the values count or are sorted."""
    is_pandas_index = is_counter and name == "0"
    words = COUNTER_WORDS if is_counter or is_sorted else KEY_WORDS
    return is_pandas_index or ends_with_word(words, name)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _purity(values: np.ndarray, y: np.ndarray) -> float:
    """Returns the accuracy of guessing, for each value, the commonest class among its rows."""
    groups = _ranks(values)
    classes = _ranks(y[:, 0])
    class_count = classes.max() + 1
    pairs, pair_counts = np.unique(groups * class_count + classes, return_counts=True)
    commonest_counts = np.zeros(groups.max() + 1)
    np.maximum.at(commonest_counts, pairs // class_count, pair_counts)
    return float(commonest_counts.sum() / len(values))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Returns the size of the correlation.

    Dividing by the ranges first keeps huge values from overflowing.
    """
    if not np.ptp(a) or not np.ptp(b):
        return 0.0
    return abs(float(np.corrcoef(a / np.ptp(a), b / np.ptp(b))[0, 1]))


def _is_rounded_copy(rounded: np.ndarray, exact: np.ndarray) -> bool:
    first_values = rounded[:DECIMALS_SAMPLE]
    decimals = 0
    while decimals < MAX_DECIMALS and not np.allclose(
        first_values.round(decimals), first_values, rtol=0, atol=1e-12
    ):
        decimals += 1
    max_error = HALF_A_UNIT * 10.0**-decimals
    is_fine_enough = max_error < np.ptp(exact) / MIN_ROUNDING_STEPS
    return bool(is_fine_enough and np.abs(exact - rounded).max() <= max_error)


def _changes_gradually(y: np.ndarray) -> bool:
    """Returns whether neighbouring rows have more alike targets than chance would give them."""
    centred = y - y.mean(axis=0)
    autocorrelation = np.sum(centred[1:] * centred[:-1], axis=0) / np.maximum(
        np.sum(centred**2, axis=0), 1e-300
    )
    above_chance = min(STRONG_CORRELATION, CHANCE_DEVIATIONS / np.sqrt(len(y)))
    return bool((autocorrelation > above_chance).any())
