"""This module finds mistyped times. Once the rows are sorted, such a time would end its series."""

import numpy as np

from deltaprop.data.table import Table
from deltaprop.errors import DataError
from deltaprop.language import tr
from deltaprop.series.steps import MAX_SLOTS_PER_ROW, are_mostly_even

MIN_OTHER_TIMES = 10
MAX_STRAY_SHARE = 0.05
MAX_EXAMINED_SERIES = 200


def refuse_mistyped_times(table: Table, rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> None:
    """Raises an error for a few times beyond a long gap. The arrays are sorted by series and time."""
    gaps = np.where(np.diff(series) == 0, np.diff(times), 0)
    if len(rows) <= MIN_OTHER_TIMES or not gaps.any():
        return
    is_long = gaps > MAX_SLOTS_PER_ROW * np.median(gaps[gaps > 0])
    for number in np.unique(series[1:][is_long])[:MAX_EXAMINED_SERIES]:
        start, stop = np.searchsorted(series, [number, number + 1])
        row = _find_stray_row(rows[start:stop], times[start:stop], is_only_series=stop - start == len(rows))
        if row is not None:
            raise DataError(
                tr(
                    "The time in row {row} of {table_name} lies far from all the others: mend it, "
                    "or remove the row.",
                    row=table.row_numbers[row],
                    table_name=table.name,
                )
            )


def _find_stray_row(rows: np.ndarray, times: np.ndarray, is_only_series: bool) -> int | None:
    """Times are stray if the file has them between others that are in order, or if one lies very far out."""
    gaps = np.diff(times)
    cut = gaps.argmax() + 1
    strays, others = sorted((slice(0, cut), slice(cut, None)), key=lambda side: len(rows[side]))
    stray_rows, other_rows = rows[strays], rows[others]
    distinct = np.unique(times[others])
    if len(distinct) < MIN_OTHER_TIMES or len(stray_rows) > max(1, MAX_STRAY_SHARE * len(rows)):
        return None
    is_in_order = len(np.unique(np.sign(np.diff(other_rows)))) == 1
    is_between = other_rows.min() < stray_rows.min() and stray_rows.max() < other_rows.max()
    # Among many series, one may well have had a single early sale.
    is_far = is_only_series and len(stray_rows) == 1 and gaps.max() > np.ptp(distinct)
    is_stray = (is_in_order and is_between) or is_far
    return int(stray_rows.min()) if is_stray and are_mostly_even(distinct) else None
