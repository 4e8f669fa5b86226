"""This module finds the columns that tell a model nothing, identify rows, or leak the target."""

import re

import numpy as np

from deltaprop.data.columns import Column
from deltaprop.language import translatable
from deltaprop.tables.likeness import count_runs, has_alike_neighbours, number_values, to_indicators, to_ranks
from deltaprop.tables.linear_probe import fit_linear_probe
from deltaprop.tables.words import ends_with_word, has_time_name, has_word

KEY_WORDS = "id|uid|uuid|编号|学号|工号"
COUNTER_WORDS = (
    "idx|index|row|rownames|line|no|nr|num|serial|sample|specimen|record|run|unnamed|序号|行号|样本"
)
MIN_ROWS = 8  # In fewer rows, a pattern may be chance.
MIN_ROWS_FOR_WARNING = 32
FREE_TEXT_SHARE = 0.9  # Text that is different in more of the rows than this holds no categories.
IDENTIFIER_SHARE = 0.98  # An identifier is different in at least this many of the rows.
MAX_COUNTER_SPAN = 1.3  # A counter has few gaps, so its range is below this times the number of rows.
NEAR_COPY_CORRELATION = 0.995
# A near copy makes this many times fewer mistakes than guessing the commonest class.
NEAR_COPY_ERROR_RATIO = 20
MIN_ROWS_PER_VALUE = 4  # With fewer, one value for each class could be chance.
MAX_DECIMALS = 7
DECIMALS_SAMPLE = 99  # This many values show how many decimals a column has.
FLOAT32_PRECISION = 2e-7  # Many programs keep numbers only to this share of their size.
# Rounding errors have a root mean square of 0.29 units. Anything that is really there adds to that.
MAX_ROUNDING_RMS = 0.35
MIN_ROUNDING_STEPS = 20  # A rounded copy tells at least about this many levels of the target apart.
UNCERTAIN = 0.02  # A likeness that chance gives this often is enough to keep a column.
# Other inputs that explain a sorted target exactly were computed from the swept one.
MIN_UNEXPLAINED_SHARE = 0.01
MAX_UNEXPLAINED_SHARE = 0.9
IDENTIFIER = translatable("a row identifier")
TARGET_COPY = translatable("it repeats the target")


def why_uninformative(column: Column, values: np.ndarray) -> str | None:
    """Returns the reason why a column can tell a model nothing, if there is one."""
    filled = values[~np.isnan(values)]
    if not len(filled):
        return translatable("empty")
    if len(filled) == len(values) and filled.min() == filled.max():
        return translatable("the same in every row")
    if column.kind == "category" and len(column.categories) > max(MIN_ROWS, FREE_TEXT_SHARE * len(filled)):
        return translatable("an identifier or free text")
    return None


class LeakCheck:
    """This compares one input with the targets, in the rows where that input isn't empty."""

    def __init__(
        self,
        column: Column,
        values: np.ndarray,
        y: np.ndarray,
        classifies: bool,
        inputs: list[np.ndarray],
        target_names: list[str],
    ) -> None:
        """`inputs` holds the values of some of the inputs, perhaps also of this one."""
        is_filled = ~np.isnan(values)
        self._is_filled = is_filled
        self._target_names = target_names
        self._other_inputs = [other for other in inputs if other is not values]
        self._column = column
        self._values = values[is_filled]
        self._y = y if is_filled.all() else y[is_filled]  # Most columns can share one copy.
        self._classifies = classifies
        self._distinct = np.unique(self._values)

    def why_misleading(self, total_rows: int) -> str | None:
        """Returns the reason why the column would mislead a model, if there is one.

        The rows may be a sample, in order, from a table of `total_rows`.
        """
        if not self._is_distinct_whole_numbers():
            return TARGET_COPY if self._repeats_target() else None
        steps = np.diff(self._values)
        is_sorted = bool((steps > 0).all() or (steps < 0).all())
        rows_to_count = total_rows if is_sorted else len(self._values)
        is_counter = bool(np.ptp(self._values) < MAX_COUNTER_SPAN * rows_to_count)
        starts_at_first_row = 0 <= self._values[0] < 2 * total_rows / len(self._values)
        numbers_the_rows = is_counter and is_sorted and starts_at_first_row
        if self._has_identifier_name(is_counter, is_sorted) or (numbers_the_rows and self._is_no_sweep()):
            return IDENTIFIER
        # An input that an experiment swept is no copy, even if the target follows it exactly.
        return TARGET_COPY if not is_counter and self._repeats_target() else None

    def nearly_repeats_target(self) -> bool:
        """Returns whether the column alone nearly gives the target. It may be a leak, or a good input."""
        values, y = self._values, self._y
        if len(values) < MIN_ROWS_FOR_WARNING:
            return False
        if not self._classifies:
            return any(
                _correlation(number_values(values), number_values(target)) > NEAR_COPY_CORRELATION
                for target in y.T
            )
        classes = len(np.unique(y))
        if len(self._distinct) > 2 * classes:
            # A few thresholds give the classes if, in the column's order, each class is one block.
            changes = int(np.count_nonzero(np.diff(y[np.argsort(values), 0])))
            return self._column.kind != "category" and 0 < changes < classes
        error_of_guessing = 1 - _purity(np.zeros_like(values), y)
        return 1 - _purity(values, y) < error_of_guessing / NEAR_COPY_ERROR_RATIO

    def _is_distinct_whole_numbers(self) -> bool:
        values = self._values
        hardly_repeats = len(values) > 2 and len(self._distinct) >= IDENTIFIER_SHARE * len(values)
        return self._column.kind == "number" and hardly_repeats and not (values % 1).any()

    def _has_identifier_name(self, is_counter: bool, is_sorted: bool) -> bool:
        """A name such as "id" is enough. With one such as "sample", the values must count or be sorted."""
        name = self._column.name
        if has_time_name(name):  # A "cycle no." measures time.
            return False
        has_counter_name = (is_counter or is_sorted) and ends_with_word(COUNTER_WORDS, name)
        return has_counter_name or ends_with_word(KEY_WORDS, name)

    def _is_no_sweep(self) -> bool:
        """Returns whether a column that counts the rows from 0 or 1 is certainly no input that was swept.

        That is so if the target doesn't change along it, or if the rows were sorted by their target and then
        numbered. The other inputs show that, since sorting by the target has half sorted them too.
        """
        if len(self._values) < MIN_ROWS_FOR_WARNING or has_time_name(self._column.name):
            return False
        targets = to_indicators(self._y[:, 0]) if self._classifies else to_ranks(self._y)
        # A sweep's effect may be hidden by those of the other inputs, so those are taken out.
        residuals = self._residuals(targets)
        if not (has_alike_neighbours(targets, 0, UNCERTAIN) or has_alike_neighbours(residuals, 0, UNCERTAIN)):
            return True
        if self._classifies:
            is_sorted = count_runs(self._y[:, 0]) == len(np.unique(self._y))
        else:
            is_sorted = any((steps >= 0).all() or (steps <= 0).all() for steps in np.diff(self._y, axis=0).T)
        unexplained_share = self._unexplained_share(targets)
        are_computed = unexplained_share < MIN_UNEXPLAINED_SHARE and not self._classifies
        return bool(is_sorted and unexplained_share < MAX_UNEXPLAINED_SHARE and not are_computed)

    def _may_be_the_cause(self) -> bool:
        """Returns whether an exact input may be the only cause, as a force is of a spring's length.

        A copy would share the target's name or values, or stand beside inputs that tell something.
        """
        own_words = set(re.findall(r"[^\W_]+", self._column.name.lower()))
        shares_a_word = any(
            has_word(re.escape(word), name) for word in own_words for name in self._target_names
        )
        has_same_values = any(
            np.allclose(self._values, target, atol=np.ptp(target) / 10) for target in self._y.T
        )
        return (
            not shares_a_word
            and not has_same_values
            and self._unexplained_share(to_ranks(self._y)) > MAX_UNEXPLAINED_SHARE
        )

    def _residuals(self, targets: np.ndarray) -> np.ndarray:
        """Returns what a linear model of the other inputs leaves of the targets."""
        others = to_ranks(np.column_stack([self._is_filled, *self._other_inputs])[self._is_filled])
        return fit_linear_probe(others, targets).residuals

    def _unexplained_share(self, targets: np.ndarray) -> float:
        return float(self._residuals(targets).var() / max(targets.var(axis=0).mean(), 1e-300))

    def _repeats_target(self) -> bool:
        """Returns whether the column is the target again: in other words, in other units, or rounded."""
        values, y = self._values, self._y
        distinct = len(self._distinct)
        if len(values) < MIN_ROWS or distinct < 2:
            return False
        if not self._classifies:
            is_number = self._column.kind == "number" and distinct > 2
            is_same = is_number and any(_is_same_but_for_units(values, target) for target in y.T)
            return is_same and not self._may_be_the_cause()
        has_a_value_per_class = distinct == len(np.unique(y))
        return (
            has_a_value_per_class and distinct <= len(values) / MIN_ROWS_PER_VALUE and _purity(values, y) == 1
        )


def _purity(values: np.ndarray, y: np.ndarray) -> float:
    """Returns the accuracy of guessing, for each value, the commonest class among its rows."""
    groups = number_values(values)
    classes = number_values(y[:, 0])
    class_count = classes.max() + 1
    pairs, pair_counts = np.unique(groups * class_count + classes, return_counts=True)
    commonest_counts = np.zeros(groups.max() + 1)
    np.maximum.at(commonest_counts, pairs // class_count, pair_counts)
    return float(commonest_counts.sum() / len(values))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Returns the size of the correlation. Dividing by the ranges keeps huge values from overflowing."""
    if not (np.ptp(a) and np.ptp(b)):
        return 0.0
    a = (a - a.mean()) / np.ptp(a)
    b = (b - b.mean()) / np.ptp(b)
    return float(abs(a @ b) / np.sqrt((a @ a) * (b @ b)))


def _is_same_but_for_units(a: np.ndarray, b: np.ndarray) -> bool:
    """Returns whether a straight line takes `a` to `b`, with no more error than their last digits explain."""
    if _correlation(a, b) < 0.99:
        return False
    # Both columns are measured in their own ranges here.
    last_digits = np.array([_last_digit(a) / np.ptp(a), _last_digit(b) / np.ptp(b)])
    a = (a - a.mean()) / np.ptp(a)
    b = (b - b.mean()) / np.ptp(b)
    errors = b - a * (a @ b) / (a @ a)
    is_fine_enough = last_digits.max() < 1 / MIN_ROUNDING_STEPS
    is_exact = errors.std() < FLOAT32_PRECISION
    return bool(is_exact or (is_fine_enough and errors.std() < MAX_ROUNDING_RMS * np.hypot(*last_digits)))


def _last_digit(values: np.ndarray) -> float:
    """Returns what the last digit of the values is worth, such as 0.01 for 2.75."""
    sample = values[:DECIMALS_SAMPLE]
    for decimals in range(MAX_DECIMALS):
        if (sample.round(decimals) == sample).all():
            return 10.0**-decimals
    return FLOAT32_PRECISION * float(np.abs(sample).max())
