"""A step is the distance between two rows of a series. It numbers the times, so that gaps can be seen."""

from dataclasses import dataclass

import numpy as np

from deltaprop.checks import check_choice, check_number
from deltaprop.language import tr, translatable
from deltaprop.series.periods import SECONDS_PER_DAY, first_days, month_of, to_dates

UNITS = ("seconds", "open", "months", "month_days", "number", "rows")
SHORTEST_MONTH = 28
EVERY_DAY = "1111111"
# With less evidence than this, a weekday or a time of day may have no rows by chance.
MIN_DAYS_FOR_CLOSED_WEEKDAYS = 14
MIN_DAYS_FOR_CLOSED_HOURS = 4
MIN_FILLED_SHARE = 0.7
MIN_GAPS_TO_SHOW_STEP = 5
MAX_MONTH_DAYS = 6
MIN_MONTHS_FOR_MONTH_DAYS = 4
MIN_EVEN_SHARE = 0.7
MIN_ON_GRID_SHARE = 0.9
GRID_TOLERANCE = 0.25  # A logger's clock may be early or late by this share of a step.
MAX_SLOTS_PER_ROW = 10
_UNIT_WORDS = {
    "week": (translatable("one week"), translatable("{count:g} weeks")),
    "day": (translatable("one day"), translatable("{count:g} days")),
    "hour": (translatable("one hour"), translatable("{count:g} hours")),
    "minute": (translatable("one minute"), translatable("{count:g} minutes")),
    "second": (translatable("one second"), translatable("{count:g} seconds")),
    "year": (translatable("one year"), translatable("{count:g} years")),
    "quarter": (translatable("one quarter"), translatable("{count:g} quarters")),
    "month": (translatable("one month"), translatable("{count:g} months")),
}
_NAMED_SECONDS = {
    "week": 7 * SECONDS_PER_DAY,
    "day": SECONDS_PER_DAY,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}
_NAMED_MONTHS = {"year": 12, "quarter": 3, "month": 1}


@dataclass(frozen=True)
class Step:
    """A step is `size` of a `unit`. With the unit "rows", the times are uneven, and each row is one step.

    The unit "open" is seconds too, but passes over the times of the week at which the series is closed.

    Attributes:
        weekdays: A 1 for each open day of the week, and a 0 for each closed one, from Monday on.
        day_times: The seconds of the day that are open. A daily series has none.
        month_days: For that unit, the days of each month that have a row. The 31st stands for the last.
    """

    unit: str = "rows"
    size: float = 1.0
    weekdays: str = EVERY_DAY
    day_times: tuple[float, ...] = ()
    month_days: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_choice(tr("unit of time"), self.unit, UNITS)
        check_number("step", self.size, "(0, inf)")
        np.busdaycalendar(self.weekdays)  # This refuses the weekdays of a damaged file.
        object.__setattr__(self, "day_times", tuple(map(float, self.day_times)))
        object.__setattr__(self, "month_days", tuple(map(int, self.month_days)))

    def __str__(self) -> str:
        if self.unit == "month_days":
            return tr("1/{count} of a month", count=len(self.month_days))
        if self.unit == "open":
            return (
                tr("{step} of the opening hours", step=Step("seconds", self.size))
                if self.day_times
                else tr("one business day")
            )
        for name, size in {"seconds": _NAMED_SECONDS, "months": _NAMED_MONTHS}.get(self.unit, {}).items():
            if self.size % size == 0:
                one, several = _UNIT_WORDS[name]
                return tr(one) if self.size == size else tr(several, count=self.size / size)
        return tr("one row") if self.unit == "rows" else f"{self.size:g}"

    @property
    def is_calendar(self) -> bool:
        return self.unit in ("seconds", "open", "months", "month_days")

    @property
    def days(self) -> float:
        """This is about how many days a step on the calendar takes."""
        return self.size * (365.25 / 12 if self.unit in ("months", "month_days") else 1 / SECONDS_PER_DAY)

    @property
    def per_open_day(self) -> int:
        return max(1, len(self.day_times))

    def count_between(self, first: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Returns the number of steps from each first time to each time. On the grid, it is whole."""
        if self.unit == "months":
            return (month_of(times) - month_of(first)) / self.size
        if self.unit == "month_days":
            return (
                np.maximum(self._count_month_days(times) - self._count_month_days(first), times > first) * 1.0
            )
        if self.unit == "open":
            days = np.busday_count(to_dates(first), to_dates(times), self.weekdays)
            counts = days * self.per_open_day + self._place_in_day(times) - self._place_in_day(first)
            return np.maximum(counts, times > first)  # A row at a closed time is a step of its own.
        return (times - first) * (SECONDS_PER_DAY if self.unit == "seconds" else 1) / self.size

    def add(self, first: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Returns the times that lie some steps after the first ones."""
        if self.unit == "month_days":
            months, places = np.divmod(self._count_month_days(first) + counts, len(self.month_days))
            return (
                np.minimum(first_days(months) + np.array(self.month_days)[places], first_days(months + 1))
                - 1.0
            )
        if self.unit == "open":
            days, places = np.divmod(self._place_in_day(first).astype(int) + counts, self.per_open_day)
            dates = np.busday_offset(to_dates(first), days, "backward", self.weekdays).astype(np.int64)
            return dates + (
                np.array(self.day_times)[places] / SECONDS_PER_DAY if self.day_times else first % 1
            )
        if self.unit != "months":
            return first + counts * self.size / (SECONDS_PER_DAY if self.unit == "seconds" else 1)
        months = month_of(first) + counts * round(self.size)
        last_days = first_days(months + 1) - 1
        is_end_of_month = month_of(first + 1) > month_of(first)
        same_days = first_days(months) + first - first_days(month_of(first))
        return np.where(is_end_of_month, last_days, np.minimum(same_days, last_days))

    def fits(self, earlier: np.ndarray, later: np.ndarray) -> bool:
        """Returns whether these pairs of neighbouring times lie whole steps apart, and mostly few of them."""
        counts = self.count_between(earlier, later)
        is_on_grid = (np.abs(counts - counts.round()) < GRID_TOLERANCE) & (counts.round() > 0)
        is_coarser = len(counts) >= MIN_GAPS_TO_SHOW_STEP and counts.round().min() > 1
        is_dense = np.median(counts) < MAX_SLOTS_PER_ROW and not is_coarser
        return bool(is_on_grid.mean() >= MIN_ON_GRID_SHARE and is_dense)

    def is_closed(self, times: np.ndarray) -> np.ndarray:
        """Returns whether each time is one that the step passes over."""
        if self.unit != "open":
            return np.zeros(len(times), bool)
        is_open = np.is_busday(to_dates(np.nan_to_num(times)), self.weekdays)
        if self.day_times:
            is_open &= np.isin(_seconds_of_day(times), self.day_times)
        return ~is_open & ~np.isnan(times)

    def _count_month_days(self, times: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.month_days, _day_of_month(times), "right") - 1
        return month_of(times) * len(self.month_days) + places

    def _place_in_day(self, times: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(self.day_times, _seconds_of_day(times), "right") - 1.0, 0)


def infer_step(earlier: np.ndarray, later: np.ndarray, is_calendar: bool) -> Step:
    """Returns the commonest distance between these neighbouring times, if most are multiples of it."""
    if not len(later):
        return Step()
    gaps = later - earlier
    if not is_calendar:
        step = Step("number", _usual(gaps))
    elif (np.median(gaps) >= SHORTEST_MONTH and _usual(gaps) % 7 != 0) or _keep_their_day(earlier, later):
        step = Step("months", max(1, _usual(month_of(later) - month_of(earlier))))
    else:
        step = Step("seconds", max(1e-3, _usual((gaps * SECONDS_PER_DAY).round(3))))
        times = np.unique(np.concatenate([earlier, later]))
        step = _find_month_days(times) or _find_opening_times(step, times) or step
    has_room = step.count_between(earlier, later).mean() <= MAX_SLOTS_PER_ROW
    return step if has_room and step.fits(earlier, later) else Step("rows", float(np.median(gaps)))


def _find_opening_times(step: Step, times: np.ndarray) -> Step | None:
    """Returns a step that passes over the weekdays and the times of day that never have a row, if any do."""
    is_daily = round(step.days, 1) in (1, 2, 3, 4)  # Mondays and Thursdays are three and four days apart.
    days = np.unique(np.floor(times))
    if not (is_daily or step.days < 1) or len(days) < MIN_DAYS_FOR_CLOSED_HOURS:
        return None
    weekdays = EVERY_DAY
    if np.ptp(days) >= MIN_DAYS_FOR_CLOSED_WEEKDAYS and len(days) >= 2 * len(np.unique(days % 7)):
        # Day 0 was a Thursday.
        weekdays = "".join("1" if weekday in (days + 3) % 7 else "0" for weekday in range(7))
    day_times = () if is_daily else tuple(np.unique(_seconds_of_day(times)).tolist())
    has_closed_hours = 0 < len(day_times) < 1 / step.days - 0.5
    if weekdays == EVERY_DAY and not has_closed_hours:
        return None
    found = Step("open", SECONDS_PER_DAY if is_daily else step.size, weekdays, day_times)
    # If a logger's clock wanders, it has many times of day, and each one has few rows.
    return found if len(times) >= MIN_FILLED_SHARE * len(days) * found.per_open_day else None


def _find_month_days(times: np.ndarray) -> Step | None:
    """Returns a step for dates that keep to a few days of each month, such as the 1st, 11th and 21st."""
    if (times % 1).any():
        return None
    days = np.unique(_day_of_month(times))
    months = len(np.unique(month_of(times)))
    is_regular = months >= MIN_MONTHS_FOR_MONTH_DAYS and len(times) >= MIN_FILLED_SHARE * months * len(days)
    is_few = 1 < len(days) <= MAX_MONTH_DAYS
    return Step("month_days", 1 / len(days), month_days=tuple(days)) if is_regular and is_few else None


def _day_of_month(times: np.ndarray) -> np.ndarray:
    months = month_of(times)
    return np.where(month_of(times + 1) > months, 31, np.floor(times) - first_days(months) + 1)


def _seconds_of_day(times: np.ndarray) -> np.ndarray:
    return (times % 1 * SECONDS_PER_DAY).round(3)


def _usual(gaps: np.ndarray) -> float:
    """Returns the commonest gap or, if a logger's clock makes them all differ, the median."""
    values, counts = np.unique(gaps.round(9), return_counts=True)
    return float(values[counts.argmax()] if counts.max() > len(gaps) / 4 else np.median(gaps))


def _keep_their_day(earlier: np.ndarray, later: np.ndarray) -> bool:
    """Returns whether all the times are on one day of their months."""
    times = np.concatenate([earlier, later])
    return bool(np.ptp(times - first_days(month_of(times))) == 0)


def are_mostly_even(distinct: np.ndarray) -> bool:
    """Returns whether most of these rising values are equally far apart, as nearly as months are."""
    gaps = np.diff(distinct)
    return bool(np.isclose(gaps, np.median(gaps), rtol=0.11, atol=0).mean() > MIN_EVEN_SHARE)
