"""One splitter cuts examples into folds for early stopping, for selection and for the score.

Examples with the same inputs stay on one side of a split, or a score would reward a good memory.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltaprop.arithmetic import ceil_div
from deltaprop.errors import SettingError
from deltaprop.examples import Examples
from deltaprop.tables.hashing import hash_rows_64

# If the same inputs occur this often in the sample, holding out all their rows would hide them from training.
COMMON_INPUTS = 5
FRACTION_BITS = 53  # A float holds this many bits exactly.


class Fold(NamedTuple):
    training: Examples
    test: Examples


class Split(NamedTuple):
    """This says where the score comes from. Without folds, there is no score."""

    scored_on: str | None  # This is "test", "cross-validation", "held-out" or "last".
    folds: list[Fold]
    needs_fold_models: bool = False  # This is true if the saved model learns from the folds' test examples.


class HoldOutRule(NamedTuple):
    """This holds out a share of a streamed table.

    Each row's hash decides, so no row depends on the others.
    """

    share: float
    common_hashes: np.ndarray

    def holds_out(self, examples: Examples, hashes_64: np.ndarray | None = None) -> np.ndarray:
        """Returns a mask of the held-out examples. `hashes_64` saves hashing the inputs again."""
        hashes = hash_rows_64(examples.x) if hashes_64 is None else hashes_64.copy()
        # Each row with common inputs is decided by itself, through its row number.
        is_common = np.isin(hashes, self.common_hashes)
        hashes[is_common] = hash_rows_64(
            examples.row_numbers[is_common, None].astype(float), hashes[is_common]
        )
        uniform_draws = (hashes >> (64 - FRACTION_BITS)) / 2**FRACTION_BITS
        return uniform_draws < self.share


@dataclass(frozen=True)
class Splitter:
    """This splits at random, or by time.

    Attributes:
        seed: Fixes the random folds.
        hash_inputs: Returns a number for each example, which is the same for equal inputs.
        scoring_folds: One of this many folds is held out for the score.
        min_rows_to_score: Fewer distinct examples than this are not scored.
        max_rows_to_cross_validate: Up to this many examples, every fold is held out in turn.
        by_time: Whether the examples are in the order of time, so that a fold is one stretch of them.
    """

    seed: int
    hash_inputs: Callable[[np.ndarray], np.ndarray]
    scoring_folds: int
    min_rows_to_score: int
    max_rows_to_cross_validate: int = 0
    by_time: bool = False

    def fold_masks(self, examples: Examples, count: int) -> list[np.ndarray]:
        """Returns a mask for each of `count` folds."""
        if self.by_time:
            fold_of_row = np.arange(len(examples)) * count // len(examples)
        else:
            fold_of_row = self._stratified_folds(examples, count)
        return [fold_of_row == fold for fold in range(count)]

    def split_for_score(self, examples: Examples, cross_validate: bool) -> Split:
        """Returns the split for data without a test part."""
        if self.count_distinct(examples) < self.min_rows_to_score:
            return Split(None, [])
        masks = self.fold_masks(examples, self.scoring_folds)
        scored_on = "cross-validation"
        if not cross_validate or len(examples) > self.max_rows_to_cross_validate:
            masks = masks[-1:]
            scored_on = "last" if self.by_time else "held-out"
        folds = [Fold(examples.select(~mask), examples.select(mask)) for mask in masks]
        return Split(scored_on, folds, needs_fold_models=True)

    def hold_out_rule(self, sample: Examples, share: float) -> HoldOutRule:
        """Returns the split for a streamed table, of which only a sample is known so far."""
        hashes, counts = np.unique(hash_rows_64(sample.x), return_counts=True)
        return HoldOutRule(share, hashes[counts >= COMMON_INPUTS])

    def count_distinct(self, examples: Examples) -> int:
        return len(np.unique(self.hash_inputs(examples.x)))

    def _stratified_folds(self, examples: Examples, count: int) -> np.ndarray:
        """Returns each example's fold. Every fold gets its share of each class, or of the target's range."""
        hashes, group_of_row = np.unique(self.hash_inputs(examples.x), return_inverse=True)
        groups = len(hashes)
        target_of_group = np.zeros(groups)
        target_of_group[group_of_row] = examples.y[:, 0]

        # The groups are sorted by their target, and dealt out like cards. Each round has a new order of
        # folds.
        random = np.random.default_rng(self.seed)
        rounds = random.permuted(np.tile(np.arange(count), (ceil_div(groups, count), 1)), axis=1)
        tie_breakers = random.random(groups)
        fold_of_group = np.empty(groups, int)
        fold_of_group[np.lexsort((tie_breakers, target_of_group))] = rounds.ravel()[:groups]
        return fold_of_group[group_of_row]


def count_training_rows(rows: int, test_last: int, name: str) -> int:
    """Returns the number of rows that remain before the last ones, which the user set aside."""
    if test_last >= rows:
        raise SettingError(f"{name} has {rows:,} rows: --test-last must leave some to train on.")
    return rows - test_last
