"""Times in any spelling put the rows of a series on one even grid."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import deltaprop as dp
from deltaprop.errors import DataError
from deltaprop.series.calendar_features import calendar_features
from deltaprop.series.smoothing import FASTEST_LEVEL, SLOPE, SLOWEST_LEVEL, smoothing_matrix
from deltaprop.series.steps import Step

QUICK = {"hidden": (), "epochs": 1, "seed": 0, "verbose": False}
N = np.arange(60)
MONTHS = pd.date_range("2018", periods=60, freq="MS")


def times(frequency, start="2024-01-01", count=60):
    return pd.date_range(start, periods=count, freq=frequency)


@pytest.mark.parametrize(
    ("name", "cells", "step", "following"),
    [
        ("when", times("15min"), "15 minutes", datetime(2024, 1, 1, 15)),
        (
            "when",
            times("h").strftime("%d %b %Y %H:%M"),
            "one hour",
            datetime(2024, 1, 3, 12),
        ),
        ("when", times("D").strftime("%Y-%m-%d"), "one day", date(2024, 3, 1)),
        ("when", times("B").strftime("%Y-%m-%d"), "one business day", date(2024, 3, 25)),
        ("when", times("7D").strftime("%Y-%m-%d"), "one week", date(2025, 2, 24)),
        ("when", times("ME", "2019-02-01").strftime("%Y-%m-%d"), "one month", date(2024, 2, 29)),
        ("when", times("QS", "2000").strftime("%Y-%m-%d"), "one quarter", date(2015, 1, 1)),
        ("month", MONTHS.strftime("%Y%m").astype(int), "one month", 202301),
        ("月份", MONTHS.strftime("%Y.%m").astype(float), "one month", 2023.01),
        ("月份", [f"{month.year}.{month.month}" for month in MONTHS], "one month", "2023.1"),
        ("a", [f"{1960 + n // 4}Q{n % 4 + 1}" for n in N], "one quarter", "1975Q1"),
        ("a", [f"Q{n % 4 + 1} {1960 + n // 4}" for n in N], "one quarter", "Q1 1975"),
        ("a", [f"{1960 + n // 4}年第{n % 4 + 1}季度" for n in N], "one quarter", "1975年第1季度"),
        ("a", [f"{1965 + n}年" for n in N], "one year", "2025年"),
        ("a", MONTHS.strftime("%Y%m").astype(int), "one month", 202301),
        ("Year", 1965 + N, "one year", 2025),
        ("timestamp", 1_600_000_000 + 3600 * N, "one hour", 1_600_216_000),
        ("ts", 1_600_000_000_000 + 60_000 * N, "one minute", 1_600_003_600_000),
        ("a", times("W-MON").strftime("%G-W%V"), "one week", "2025-W09"),
        ("week", times("W-MON", "2019-11-11").strftime("%G%V").astype(int), "one week", 202101),
        ("a", [f"{1950 + n}-{(51 + n) % 100:02}" for n in N], "one year", "2010-11"),
        ("a", MONTHS.strftime("%m/%Y"), "one month", "01/2023"),
        ("a", MONTHS.strftime("%Y %b"), "one month", "2023 Jan"),
        ("a", [f"{1960 + n // 4}年第{'一二三四'[n % 4]}季度" for n in N], "one quarter", "1975年第一季度"),
        ("a", [f"{1960 + n // 2}H{n % 2 + 1}" for n in N], "2 quarters", "1990H1"),
        ("a", pd.to_timedelta(N, "min"), "60", timedelta(hours=1)),
        ("a", times("h").strftime("%Y%m%d%H").astype(int), "one hour", 2024010312),
        ("a", times("10min").strftime("%Y%m%d%H%M"), "10 minutes", "202401011000"),
        ("a", times("SMS").strftime("%Y-%m-%d"), "1/2 of a month", date(2026, 7, 1)),
        ("a", times("SME").strftime("%Y-%m-%d"), "1/2 of a month", date(2026, 7, 15)),
        ("cycle", 5 * N + 5, "5", 305),
    ],
)
def test_a_newest_first_file_with_a_gap_goes_on_into_the_future(name, cells, step, following):
    frame = pd.DataFrame({name: cells, "y": N * 1.0}).drop(30)[::-1]
    model = dp.train(frame, "y", ahead=1, **QUICK)
    assert str(model.encoding.schema.step) == step
    assert model.forecast_table(frame)[name].to_list() == [following]
    assert_array_equal(problem_of(frame, "y", ahead=1).panel.y[:60, 0], np.where(N == 30, np.nan, N))


@pytest.mark.parametrize("start", ["2024-03-25", "2024-10-21"])
def test_clock_changes_keep_each_value_at_its_local_hour(start):
    moments = pd.date_range(start, periods=300, freq="h", tz="Europe/Berlin")
    for cells in (moments, moments.astype(str), moments.tz_localize(None)):
        panel = problem_of({"time": cells, "y": moments.hour * 1.0}, "y", ahead=1).panel
        assert_allclose(panel.filled[: panel.ends[0], 0], np.arange(panel.ends[0]) % 24)


@pytest.mark.parametrize(
    ("frequency", "columns"),
    [
        ("h", lambda t: {"date": t.normalize(), "hour": t.hour}),
        ("h", lambda t: {"date": t.normalize(), "时间": t.hour + 1}),
        ("h", lambda t: {"date": t.normalize(), "hour": [f"{h:02}:00-{h + 1:02}:00" for h in t.hour]}),
        ("30min", lambda t: {"date": t.normalize(), "time": t.strftime("%H:%M")}),
        ("30min", lambda t: {"date": t.normalize(), "period": 2 * t.hour + t.minute // 30 + 1}),
        ("30min", lambda t: {"date": t.normalize(), "hour": t.hour, "minute": t.minute}),
        ("30min", lambda t: {"date": t.normalize(), "time": 100 * t.hour + t.minute}),
        ("D", lambda t: {"Year": t.year, "Month": t.month, "Day": t.day}),
        ("6h", lambda t: {"年": t.year, "月": t.month, "日": t.day, "时": t.hour}),
        ("MS", lambda t: {"year": t.year, "month": t.strftime("%B")}),
        ("QS", lambda t: {"year": t.year, "quarter": [f"Q{quarter}" for quarter in t.quarter]}),
        ("W-MON", lambda t: {name: t.isocalendar()[name].to_numpy(int) for name in ("year", "week")}),
    ],
)
def test_several_columns_make_one_time_and_the_forecast_has_them_too(frequency, columns):
    whole = pd.DataFrame({**columns(times(frequency, count=160)), "y": np.arange(160.0)})
    frame = whole[:154].sample(frac=1, random_state=0)
    model = dp.load(dp.train(frame, "y", ahead=6, output="m", **QUICK).path)
    assert_array_equal(problem_of(frame, "y", ahead=6).panel.y[:154, 0], np.arange(154))
    forecast = model.forecast_table(frame).to_pandas()
    for name in whole.columns[:-1]:
        assert forecast[name].tolist() == whole[name][154:].tolist()


@pytest.mark.parametrize("direction", [1, -1])
def test_a_year_that_changes_in_april_is_fiscal(direction):
    frame = pd.DataFrame({"year": MONTHS.year - (MONTHS.month < 4), "month": MONTHS.month, "y": N})[
        ::direction
    ]
    forecast = dp.train(frame, "y", ahead=4, **QUICK).forecast_table(frame)
    assert forecast.select("year", "month").rows() == [(2022, 1), (2022, 2), (2022, 3), (2023, 4)]
    assert_array_equal(problem_of(frame, "y", ahead=1).panel.y[:60, 0], N)


def test_hours_of_sunshine_are_no_time_of_day():
    sunshine = np.random.default_rng(0).uniform(0, 12, 120).round(1)
    frame = {"date": times("D").repeat(2), "site": ["p", "q"] * 60, "日照时数": sunshine, "y": N.repeat(2)}
    assert not problem_of(frame, "y", ahead=1, series="site").schema.clock_parts


@pytest.mark.parametrize(
    ("frequency", "is_open", "seasons"),
    [
        ("h", lambda t: (t.hour >= 9) & (t.hour < 17), (8, 56)),
        ("h", lambda t: t.hour.isin([9, 10, 13, 14]) & (t.day_of_week < 5), (4, 20)),
        ("D", lambda t: ~t.day_of_week.isin([4, 5]), (5,)),
        ("D", lambda t: t.day_of_week < 6, (6,)),
        ("D", lambda t: t.day_of_week.isin([0, 2, 4]), (3,)),
        ("D", lambda t: t.day.isin([1, 11, 21]), (36,)),
        ("D", lambda t: (t.day_of_week < 5) | (t == "2024-02-04"), (6,)),
        ("h", lambda t: (t.hour >= 9) & (t.hour < np.where(t.day_of_week == 5, 11, 13)), (4, 28)),
    ],
)
def test_times_that_are_always_closed_are_no_steps(frequency, is_open, seasons):
    moments = times(frequency, count=4000)
    moments = moments[is_open(moments)][:300]
    frame = pd.DataFrame({"time": moments, "y": np.arange(300.0)})[:288].drop(30)
    model = dp.load(dp.train(frame, "y", ahead=12, output="m", **QUICK).path)
    assert model.encoding.schema.seasons == seasons
    assert model.forecast_table(frame)["time"].to_list() == moments[288:].tolist()


def test_a_row_at_a_closed_time_is_left_out_and_a_typed_future_may_skip_times():
    frame = pd.DataFrame({"day": times("B"), "heat": N % 3, "y": N % 5 * 1.0})
    model = dp.train(frame, "y", ahead=2, known="heat", **QUICK)
    future = pd.DataFrame({"day": pd.to_datetime(["2024-03-25", "2024-04-08"]), "heat": [1, 2]})
    forecast = model.forecast_table(pd.concat([frame, future]))
    assert forecast["day"].to_list() == future["day"].tolist()
    saturday = pd.DataFrame({"day": [pd.Timestamp("2024-03-16")], "heat": 0, "y": 50})
    with pytest.warns(UserWarning, match="Rows at times that training never had were left out: 1"):
        assert model.forecast_table(pd.concat([frame, saturday, future])).equals(forecast)


def test_a_column_of_times_that_is_mostly_empty_is_refused():
    frame = {"year": np.where(MONTHS.month == 1, MONTHS.year, np.nan), "y": N}
    with pytest.raises(DataError, match=r"Most rows of .* have no time, from row 2"):
        problem_of(frame, "y", ahead=1)


def test_overlapping_exports_count_once_unless_they_differ():
    frame = pd.DataFrame({"day": times("D"), "y": N * 1.0})
    problem = problem_of(pd.concat([frame, frame[20:]]), "y", ahead=1)
    assert_array_equal(problem.panel.y[:, 0], [*N, np.nan])
    assert problem.notes == ["Rows that are copies of others count once: 40, from row 61."]
    with pytest.raises(DataError, match="keep one row for each time"):
        problem_of(pd.concat([frame, frame[20:].assign(y=0)]), "y", ahead=1)


@pytest.mark.parametrize("typo", ["2042-01-31", "2024-04-01", "1924-01-31"])
def test_a_mistyped_date_is_named(typo):
    days = times("D").strftime("%Y-%m-%d").tolist()
    days[30] = typo
    with pytest.raises(DataError, match=r"row 31 .* lies far from all the others"):
        problem_of({"day": days, "y": N}, "y", ahead=1)


def test_series_need_a_name_in_every_row_and_may_need_two_columns():
    frame = pd.DataFrame(
        {"day": times("D").repeat(4), "shop": [*"ppqq"] * 60, "item": [*"abab"] * 60, "y": 1}
    )
    with pytest.raises(DataError, match="train with --series shop,item"):
        problem_of(frame, "y", ahead=1, series="shop")
    frame.loc[5, "shop"] = None
    with pytest.raises(DataError, match=r"Row 6 .* has no 'shop'"):
        problem_of(frame, "y", ahead=1, series="shop,item")


def test_month_ends_agree_with_the_calendar():
    days = pd.date_range("1900-03-01", "2099-12-30")
    numbers = (days - pd.Timestamp("1970")).days.to_numpy()[:, None] * 1.0
    marks = calendar_features(numbers, Step("seconds", 86_400), span_days=400)[1] > 0
    assert_array_equal(marks, np.column_stack([days.is_month_end, days.is_month_start]))


def test_repeated_times_get_a_message_that_names_the_cause():
    frame = pd.DataFrame(
        {"day": np.repeat(times("D"), 3), "rain": N.repeat(3) % 2, "site": ["p", "q", "r"] * 60, "y": 1.0}
    )
    with pytest.raises(
        DataError, match=r"row 2 .* 'site' seems to name several series: train with --series site"
    ):
        problem_of(frame, "y", ahead=3)
    with pytest.raises(DataError, match="keep one row for each time"):
        problem_of(frame[::3].iloc[[*N, 7]].assign(y=range(61)), "y", ahead=3)


def test_times_that_cannot_be_read_are_named():
    with pytest.raises(DataError, match="'w59' in row 1, column 'date' of the data can't be read as a time"):
        problem_of({"date": [f"w{n}" for n in N[::-1]], "y": N}, "y", ahead=1)


def test_data_of_another_step_is_refused():
    model = dp.train({"time": times("D"), "y": N}, "y", ahead=2, **QUICK)
    with pytest.raises(DataError, match=r"step is one day, but that of .* is one hour"):
        model.forecast_table({"time": times("h"), "y": N})


def test_uneven_times_count_as_steps_in_turn():
    days = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(0).exponential(9, 60).cumsum(), "D")
    problem = problem_of({"time": days[::-1], "y": N[::-1]}, "y", ahead=1)
    assert_array_equal(problem.panel.y[:60, 0], N)


@pytest.mark.parametrize(
    ("clock", "period", "seasons"),
    [
        ({}, 11, (11,)),
        ({}, None, ()),
        ({"time": times("D", count=900)}, 10, (10,)),
        ({"time": times("h", count=900)}, 24, (24, 168)),
    ],
)
def test_seasons_are_found(clock, period, seasons):
    random, steps = np.random.default_rng(0), np.arange(900)
    y = random.normal(size=900).cumsum() / 5 + (3 * np.sin(2 * np.pi * steps / period) if period else 0)
    assert problem_of({**clock, "y": y + random.normal(size=900)}, "y", ahead=3).schema.seasons == seasons


@given(
    st.sampled_from(
        [
            Step("seconds", 900),
            Step("seconds", 86_400),
            Step("open", 86_400, "1111100"),
            Step("open", 1800, "1111001", (34_200, 36_000, 46_800)),
            Step("months", 3),
            Step("month_days", 0.5, month_days=(15, 31)),
            Step("number", 0.5),
        ]
    ),
    st.integers(-9000, 30_000),
    st.integers(0, 500),
)
def test_adding_steps_and_counting_them_agree(step, day, count):
    first = step.add(np.array([float(day)]), np.array([0]))
    assert step.count_between(first, step.add(first, np.array([count]))) == pytest.approx(count)


def test_smoothing_recovers_a_trend_under_a_season():
    ages = np.arange(48)
    window = 10 - 0.5 * ages + np.tile([3.0, -1, 0, -2], 12)
    results = window @ smoothing_matrix(48, 4)
    levels = [pd.Series(10 - 0.5 * ages[::-1]).ewm(alpha=rate).mean().iloc[-1] for rate in (0.6, 0.08)]
    assert_allclose(results[[SLOPE, FASTEST_LEVEL, SLOWEST_LEVEL]], [0.5, *levels])
