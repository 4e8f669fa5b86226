"""A series is a table whose inputs are the last values of its own targets."""

import numpy as np
import polars as pl

from deltaprop.data.table import Table, name_key
from deltaprop.examples import Examples
from deltaprop.tables.remarks import Remark
from deltaprop.tables.schema import Schema, read_columns


class SeriesSchema(Schema):
    """The inputs are the targets one step ago, then two steps ago, and so on for `lags` steps."""

    def read_inputs(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Returns the window before each row, in the table's order. The first windows hold NaN."""
        order = self.time_order(table)
        y, _ = self.read_targets(table)
        x = np.empty((len(table), len(self.inputs)))
        x[order] = past_windows(y[order], self.lags)[:-1]
        return x, np.zeros(x.shape, bool)

    def read_examples(self, table: Table) -> tuple[Examples, list[Remark]]:
        """Returns the rows that have a target and a whole window before them, in the order of time."""
        order = self.time_order(table)
        y, remarks = self.read_targets(table)
        examples = Examples(past_windows(y[order], self.lags)[:-1], y[order], table.row_numbers[order])
        is_usable = ~np.isnan(examples.y).any(axis=1)
        is_usable[: self.lags] = False
        return examples.select(is_usable), remarks

    def last_window(self, table: Table) -> np.ndarray:
        """Returns the one row of inputs from which the step after the table's end is forecast."""
        y, _ = self.read_targets(table)
        return past_windows(y[self.time_order(table)], self.lags)[-1:]

    def time_order(self, table: Table) -> np.ndarray:
        """Returns the rows' positions from the oldest to the newest.

        Files often list the newest row first.
        """
        positions = np.arange(len(table))
        if self.clock is None or not self._has_clock(table, self.clock.name):
            return positions
        times, _ = read_columns(table, [self.clock], self.find_columns(table, [self.clock]))
        times = pl.Series(times[:, 0]).fill_nan(None).forward_fill().backward_fill().to_numpy()
        # Rows with the same time, such as the hours of a day, then run backwards too.
        if times[0] > times[-1]:
            positions = positions[::-1]
        return positions[np.argsort(times[positions], kind="stable")]

    def _has_clock(self, table: Table, name: str) -> bool:
        if table.named:
            return name_key(name) in map(name_key, table.columns)
        return len(table.columns) == len(self.layout)


def past_windows(series: np.ndarray, lags: int) -> np.ndarray:
    """Returns the values before each step and before one more, the latest first.

    A gap repeats the last value.
    """
    filled = pl.DataFrame(series).fill_nan(None).fill_null(strategy="forward").to_numpy()
    padded = np.concatenate([np.full((lags, series.shape[1]), np.nan), filled])
    steps = len(series) + 1
    return np.concatenate([padded[lags - lag :][:steps] for lag in range(1, lags + 1)], axis=1)
