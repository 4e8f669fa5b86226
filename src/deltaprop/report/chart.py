"""A chart is a figure together with the numbers that it draws, so the workbook can't differ from it."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from deltaprop.language import ENGLISH, current_language
from deltaprop.plots import Plot

# This is a table as a list of columns, each with its name. The user's names may repeat ours.
Numbers = list[tuple[str, np.ndarray]]

# These limits keep the figures readable, and the page small.
MAX_CURVES = 10
MAX_TARGETS = 6
SECONDS_PER_DAY = 86_400
# Matplotlib names the months in English. These formats are for ticks that are years, months, days,
# hours, minutes or seconds apart. The first tick of a new year or day, and the corner, get the next two.
_NUMERIC_DATE_FORMATS = {
    "formats": ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y-%m", "%m-%d", "%m-%d", "%H:%M", "%H:%M"],
    "offset_formats": ["", "", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"],
}


class Chart(NamedTuple):
    """The numbers are complete, even where the figure has room for only some of them."""

    plot: Plot
    numbers: Numbers
    caption: str  # This tells the reader what the figure shows, and what it leaves out.


def spread_evenly(count: int, limit: int) -> np.ndarray:
    """Returns up to `limit` of the positions below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def as_dates(days: np.ndarray) -> np.ndarray:
    """Turns days since 1970 into dates. They get a time of day only if one of them needs it."""
    seconds = np.round(days * SECONDS_PER_DAY)
    dates = (seconds * 1000).astype("datetime64[ms]")
    has_times = np.nan_to_num(seconds % SECONDS_PER_DAY).any()
    return dates if has_times else dates.astype("datetime64[D]")


def label_dates(axes: Axes) -> None:
    """Writes dates along the horizontal axis, whose values are days since 1970, as in Matplotlib."""
    locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formats = {} if current_language() == ENGLISH else _NUMERIC_DATE_FORMATS
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, **formats))  # type: ignore[no-untyped-call]


def label_numbers(axes: Axes, values: np.ndarray) -> None:
    """Gives the horizontal axis whole ticks if its values are whole, since there is no year 2015.5."""
    if not (values[np.isfinite(values)] % 1).any():
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.ticklabel_format(axis="x", useOffset=False)


def add_legend_below(axes: Axes, columns: int) -> None:
    """Puts the legend under the axes, where it can't hide a line."""
    axes.figure.legend(
        *axes.get_legend_handles_labels(),
        frameon=False,
        ncols=columns,
        fontsize=9,
        loc="outside lower center",
    )


def stack_rows(names: list[str], blocks: list[list[object]]) -> Numbers:
    """Returns one table of several blocks of rows.

    A block has an entry for each name: an array, or a single value that all its rows share.
    """
    filled = [np.broadcast_arrays(*map(np.asarray, block)) for block in blocks]
    if not filled:
        return []
    return list(zip(names, map(np.concatenate, zip(*filled, strict=True)), strict=True))
