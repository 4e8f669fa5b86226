"""Examples are rows or images together with their targets, whatever kind of data they came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltaprop.errors import SettingError
from deltaprop.language import tr

UNKNOWN_CLASS = -1  # This stands in `y` for a class that the model doesn't have.


@dataclass(frozen=True, eq=False)
class Examples:
    """These are examples before any encoding, so that each fold can learn an encoding of its own.

    Attributes:
        x: An image for each example or, for a table, a number for each input column.
        y: A column for each quantity. For classes, it is one column that holds the class's position.
        row_numbers: Each example's number in its file, counted from 1.
        positions: Each example's position among the rows of its table, which may join several files.
        new_labels: If some examples have the `UNKNOWN_CLASS`, the label of each of those, and else "".
    """

    x: np.ndarray
    y: np.ndarray
    row_numbers: np.ndarray
    positions: np.ndarray | None = None
    new_labels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def select(self, chosen: np.ndarray | slice) -> "Examples":
        """Returns the examples that a mask, a slice or an array of positions chooses."""
        positions = None if self.positions is None else self.positions[chosen]
        new_labels = None if self.new_labels is None else self.new_labels[chosen]
        return Examples(self.x[chosen], self.y[chosen], self.row_numbers[chosen], positions, new_labels)

    def sample(self, limit: int) -> "Examples":
        """Returns a random choice of at most so many examples, in their own order."""
        if len(self) <= limit:
            return self
        return self.select(np.sort(np.random.default_rng(0).choice(len(self), limit, replace=False)))


def join_examples(parts: Sequence[Examples]) -> Examples:
    positions = [part.positions for part in parts if part.positions is not None]
    return Examples(
        np.concatenate([part.x for part in parts]),
        np.concatenate([part.y for part in parts]),
        np.concatenate([part.row_numbers for part in parts]),
        np.concatenate(positions) if positions else None,
        join_new_labels(parts) if any(part.new_labels is not None for part in parts) else None,
    )


def join_new_labels(parts: Sequence[Examples]) -> np.ndarray:
    labels = [
        np.full(len(part), "", object) if part.new_labels is None else part.new_labels for part in parts
    ]
    return np.concatenate(labels)


def count_training_rows(rows: int, test_last: int, name: str) -> int:
    """Returns the number of rows that remain before the last ones, which the user set aside."""
    if test_last >= rows:
        raise SettingError(
            tr("{name} has {rows:,} rows: --test-last must leave some to train on.", name=name, rows=rows)
        )
    return rows - test_last
