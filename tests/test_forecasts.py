"""From series to forecasts with dates and intervals."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exports import by_c, by_matlab, by_onnx, by_python
from helpers import problem_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.data.read_options import ReadOptions
from deltaprop.errors import DataError, SettingError
from deltaprop.models.forecaster import Forecaster

QUIET = {"seed": 0, "verbose": False}
FAST = {"preset": "fast", **QUIET}


@pytest.fixture(scope="module")
def days():
    """The load follows the week, the temperature and the orders of two days before, with noise of 1."""
    random, steps = np.random.default_rng(0), np.arange(800)
    temperature, orders, other, noise = random.normal(size=(4, 800))
    shift = random.choice(["one", "two", "none"], 800)
    load = (
        100 + 10 * (steps % 7 < 5) + 5 * temperature + 4 * np.roll(orders, 2) - 8 * (shift == "none") + noise
    )
    columns = {"temperature": temperature, "shift": shift, "orders": orders, "other": other, "load": load}
    return pd.DataFrame({"date": pd.date_range("2022-01-03", periods=800), **columns})


@pytest.fixture(scope="module")
def model(days):
    return dp.train(days[:600], "load", ahead=4, known="temperature,shift", **FAST)


def with_future(days, origin, steps=4):
    future = days[origin : origin + steps].drop(columns=["load", "orders", "other"])
    return pd.concat([days[:origin], future])


def test_other_columns_help_and_the_score_and_intervals_hold_on_later_rows(days, model):
    assert model.recipe["dropped"] == {"other": "its past tells nothing more"}
    forecasts = pd.concat(
        model.forecast_table(with_future(days, origin)).to_pandas() for origin in range(600, 796, 2)
    )
    truth = days.set_index("date")["load"][forecasts["date"]].to_numpy()
    errors = np.abs(forecasts["prediction"].to_numpy() - truth).reshape(-1, 4).mean(axis=0)
    # The orders are known for two steps. With them the error is about 0.8, and without them 3.3.
    assert errors[:2].max() < 2.5 and errors[2:].max() < 4
    assert_allclose(model.scores["by_step"], errors, rtol=0.35)
    assert 0.82 < ((forecasts["lower"] <= truth) & (truth <= forecasts["upper"])).mean() < 0.96
    assert model.scores["rmse"] < model.scores["season"]["rmse"] / 2


@settings(max_examples=20)
@given(origin=st.integers(1, 790), gaps=st.lists(st.integers(0, 12), max_size=5))
def test_no_value_from_after_the_origin_reaches_a_forecast(days, model, origin, gaps):
    days = days.copy()
    days.loc[[origin - 1 - gap for gap in gaps if origin - 1 - gap > 0], ["load", "orders"]] = np.nan
    forecaster = Forecaster(model)
    for step in range(4):
        changed = days.copy()
        changed.loc[origin:, ["load", "orders"]] = 999
        changed.loc[origin + step + 1 :, ["temperature", "shift"]] = [999, "none"]
        results = []
        for frame in (days, changed):
            table = model.open_data(frame, None, ReadOptions()).source.read()
            panel = forecaster.schema.read_panel(table).panel
            results.append(forecaster.from_origins(panel, np.array([origin]), np.array([step])).values)
        assert_array_equal(*results)


def test_test_rows_have_no_influence_on_a_forecaster(days):
    changed = days[:300].copy()
    changed.loc[260:, ["load", "orders", "temperature"]] *= 50
    first, second = (
        dp.train(each, "load", ahead=2, known="temperature", test_last=40, **FAST)
        for each in (days[:300], changed)
    )
    assert first.encoding == second.encoding
    assert_array_equal(first.predict(days[:99]), second.predict(days[:99]))
    assert (first.scores["scored_on"], first.scores["rows"]) == ("test", 78)


def test_the_commands_take_the_future_as_people_type_it(days, capsys):
    with_future(days, 200, 3).to_excel("load.xlsx", index=False, engine="xlsxwriter")
    line = "train load.xlsx --target load --ahead 4 --known temperature,shift --report r.html"
    assert main([*line.split(), "--preset", "fast", "--seed", "0"]) == 0
    printed = capsys.readouterr()
    assert "in steps of one day; seasons of 7 steps" in printed.err
    assert "at step 4" in printed.out and "the last season" in printed.out
    assert [
        word
        for word in ("backtest", "interval", "Error by step")
        if word not in Path("r.html").read_text("utf-8")
    ] == []
    assert main(["predict", "load.safetensors", "load.xlsx", "--json"]) == 0
    forecast = json.loads(capsys.readouterr().out)
    assert list(forecast) == ["date", "prediction", "lower", "upper", "rows"]
    assert [day[:10] for day in forecast["date"]] == ["2022-07-22", "2022-07-23", "2022-07-24"]
    assert_allclose(forecast["prediction"], days["load"][200:203], atol=8)


def test_missing_known_values_are_named(days, model):
    frame = with_future(days, 700)
    frame.loc[702, "temperature"] = np.nan
    with pytest.raises(
        DataError, match="lacks 'temperature' for 1 of the 4 steps to forecast, from 2023-12-06"
    ):
        model.forecast_table(frame)
    with pytest.raises(DataError, match="lacks 'temperature' and 'shift' for 4 of the 4 steps"):
        model.forecast_table(days)


def test_a_forecast_goes_on_past_the_horizon_with_wider_intervals(days, model):
    frame = with_future(days, 700, 10)
    forecast = model.forecast_table(frame)
    assert_array_equal(forecast["prediction"][:4], model.forecast(frame, 4))
    assert_allclose(model.predict(frame)[700:], forecast["prediction"])
    assert np.abs(forecast["prediction"].to_numpy() - days["load"][700:710]).mean() < 5
    widths = (forecast["upper"] - forecast["lower"]).to_numpy()
    assert widths[9] > widths[1]


def shop(name, size, length, seed=0):
    steps = np.arange(100 - length, 108)
    sales = size * (
        3 + np.sin(steps * np.pi / 6) + steps / 100 + np.random.default_rng(seed).normal(0, 0.03, len(steps))
    )
    return pd.DataFrame(
        {"month": pd.date_range("2010", periods=108, freq="MS")[steps], "shop": name, "sales": sales}
    )


def test_series_of_any_size_share_a_model_and_a_new_or_short_one_is_forecast():
    shops = [shop(f"s{number}", 10.0 ** (number - 3), 100 - 8 * number, number) for number in range(8)]
    training = pd.concat(each[:-8] for each in shops).sample(frac=1, random_state=0)
    model = dp.load(dp.train(training, "sales", ahead=8, series="shop", output="m", **FAST).path)
    shops += [shop("new", 777, 30), shop("tiny", 5, 1)]
    forecast = model.forecast_table(pd.concat(each[:-8] for each in shops)).to_pandas()
    truth = pd.concat(each[-8:] for each in shops)
    assert list(forecast) == ["month", "shop", "prediction", "lower", "upper"]
    assert_array_equal(forecast[["month", "shop"]], truth[["month", "shop"]])
    assert_allclose(forecast["prediction"][:-8], truth["sales"][:-8], rtol=0.08)
    assert_allclose(forecast["prediction"][-8:], shops[-1]["sales"][0], rtol=0.01)


def test_several_targets():
    frame = shop("s", 1, 100).drop(columns="shop")
    frame["cost"] = 1e6 - 1e4 * np.cos(np.arange(108) * np.pi / 6)
    forecast = dp.train(frame[:-8], ["sales", "cost"], ahead=8, **FAST).forecast_table(frame[:-8])
    assert_allclose(forecast["prediction_sales"], frame["sales"][-8:], atol=0.2)
    assert_allclose(forecast["prediction_cost"], frame["cost"][-8:], atol=500)
    assert forecast.columns[-2:] == ["lower_cost", "upper_cost"]
    assert (forecast["lower_cost"] <= forecast["upper_cost"]).all()


@pytest.mark.parametrize("options", [{"lags": 3}, {"ahead": 1}])
def test_a_series_that_climbs_to_a_new_level_is_followed(options):
    noise = np.random.default_rng(0).normal(0, 0.3, 150)
    series = 40 + np.maximum(0, np.arange(150) - 120) * 1.5 + noise
    scores = dp.train(series, **options, test_last=30, **QUIET).scores
    assert scores["rmse"] < 1.5 * scores["baseline"]["rmse"]


def weekly(length, seed=0):
    steps = np.arange(length)
    values = 100 + 20 * np.sin(2 * np.pi * steps / 7) + np.random.default_rng(seed).normal(size=length)
    return pd.DataFrame({"day": pd.date_range("2022", periods=length), "y": values})


@pytest.fixture(scope="module")
def weekly_model():
    return dp.train(weekly(300).set_index("day")["y"], ahead=7, **FAST)


@pytest.mark.parametrize(
    ("ago", "lasts"), [(1, False), (2, False), (2, True), (20, False), (3, True), (10, True), (30, True)]
)
def test_a_spike_is_ignored_and_a_shift_is_followed(weekly_model, ago, lasts):
    truth = weekly(307, seed=1)
    truth.loc[300 - ago : None if lasts else 300 - ago, "y"] += 300
    assert_allclose(weekly_model.forecast(truth[:300], 7), truth["y"][300:], atol=7)


@pytest.mark.parametrize("run", [by_python, by_onnx, by_c])
def test_exports_mend_outliers_and_know_the_month_ends(run):
    frame = weekly(396)  # It ends on the last day of January.
    model = dp.train(frame, "y", ahead=1, hidden=4, epochs=2, **QUIET)
    frame.loc[380:, "y"] += 300
    sample = {f"y (t-{lag})": [frame["y"].iloc[-lag]] for lag in range(1, 57)}
    sample["time"] = [pd.Timestamp("2023-02-01")]
    assert_allclose(np.ravel(run(model, pd.DataFrame(sample))), model.forecast(frame, 1), rtol=1e-4)


@pytest.mark.parametrize("length", [1, 3, 8, 12])
def test_a_short_history_gets_wide_intervals(weekly_model, length):
    truth = weekly(length + 7, seed=1)
    forecast = weekly_model.forecast_table(truth[:length]).to_pandas()
    assert truth["y"][length:].reset_index(drop=True).between(forecast["lower"], forecast["upper"]).sum() >= 6


def test_one_late_series_leaves_the_others_their_forecasts():
    frame = pd.concat([weekly(60, seed).assign(shop=f"s{seed}") for seed in range(3)], ignore_index=True)
    frame.loc[59, "y"] = np.nan
    forecast = dp.train(frame, "y", ahead=4, series="shop", **FAST).forecast_table(frame)
    assert forecast["shop"].to_list() == np.repeat(["s0", "s1", "s2"], 4).tolist()


def test_in_a_known_column_that_is_mostly_empty_an_empty_cell_is_a_value():
    frame = weekly(500)
    is_holiday = np.random.default_rng(1).random(500) < 0.1
    is_holiday[-3:] = [False, True, False]
    frame = frame.assign(holiday=np.where(is_holiday, "yes, closed", None), y=frame["y"] - 50 * is_holiday)
    typed = frame.assign(y=frame["y"][:-3])
    model = dp.load(dp.train(typed, "y", ahead=3, known="holiday", output="m", **FAST).path)
    assert_allclose(model.forecast_table(typed)["prediction"], frame["y"][-3:], atol=4)
    in_words = typed.fillna({"holiday": "无"})
    assert model.forecast_table(in_words).equals(model.forecast_table(typed))
    with pytest.raises(DataError, match="lacks 'holiday' for 3 of the 3 steps"):
        model.forecast_table(typed[:-3])


def test_a_dozen_years_show_their_trend():
    series = 100 + 10.0 * np.arange(12)
    assert_allclose(dp.train(series, ahead=3, **QUIET).forecast(series, 3), [220, 230, 240], atol=6)


def test_two_years_of_months_show_their_season():
    truth = shop("s", 1, 24).drop(columns="shop")
    forecast = dp.train(truth[:-8], "sales", ahead=8, **FAST).forecast_table(truth[:-8])
    assert_allclose(forecast["prediction"], truth["sales"][-8:], atol=0.3)
    assert (forecast["lower"] < forecast["upper"]).all()


def test_a_random_walk_gets_no_model_that_loses_to_its_last_value():
    walks = np.random.default_rng(0).normal(size=(4, 500)).cumsum(axis=1)
    scores = [dp.train(walk, ahead=5, test_last=200, **FAST).scores for walk in walks]
    assert np.mean([each["rmse"] / each["baseline"]["rmse"] for each in scores]) < 1.08


def test_a_chaotic_map_is_learnt():
    series = [0.3]
    for _ in range(500):
        series.append(3.9 * series[-1] * (1 - series[-1]))
    assert dp.train(series, lags=2, **QUIET).scores["r2"] > 0.99


@pytest.mark.parametrize("series", [[5.0] * 30, [0.0] * 30, list(range(6)), [0, 0, 0, 7] * 9])
def test_flat_tiny_and_sparse_series(series):
    forecast = dp.train({"y": series}, ahead=2, **FAST).forecast({"y": series}, 2)
    assert_allclose(
        forecast, {6: [6, 7], 36: [0, 0]}.get(len(series), series[:2]), atol=2.1 if len(series) == 6 else 0.1
    )


@pytest.mark.parametrize("run", [by_python, by_onnx, by_c, by_matlab])
def test_exports_forecast_one_step_from_a_sample(days, model, run):
    frame = with_future(days, 700)
    samples = []
    for step in range(1, 5):
        sample = {"time": days["date"][699 + step], "step": step}
        for name in model.encoding.schema.input_names[:-2]:
            column, offset = name.removesuffix(")").split(" (t")
            sample[name] = days[column][700 + int(offset)]
        samples.append(sample)
    assert_allclose(run(model, pd.DataFrame(samples)).ravel(), model.forecast(frame, 4), rtol=1e-5)


def test_lags_alone_export_a_function_of_the_last_values():
    series = np.sin(np.arange(200) / 3)
    for options in (FAST, {"hidden": 3, "solver": "lm", "plain": True, **QUIET}):
        model = dp.train(series, lags=4, **options)
        assert_allclose(by_python(model, [series[:-5:-1]]).ravel(), model.forecast(series, 1), atol=1e-5)
    assert model.networks[0].sizes == [4, 3, 1]


def test_a_forecaster_is_evaluated_goes_on_and_can_be_searched(days, model, a_second_a_round):
    scores = model.evaluate(days)
    assert scores["seen_rows"] == pytest.approx(scores["rows"] * 593 / 793, rel=0.02)
    assert scores["by_step"][0] < 2.5
    assert list(model.plots(days))[:2] == ["forecast", "steps"]
    refined = dp.train(days, start_from=model, **FAST)
    assert refined.forecast_table(with_future(days, 700)).columns[-1] == "upper"
    assert dp.search(days[["date", "load"]], "load", lags=7, seconds=1, **QUIET).scores["scored_on"] == "last"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"known": "orders"}, SettingError, "say how many steps with --ahead"),
        ({"ahead": 0}, SettingError, "ahead must be"),
        ({"ahead": 5000}, SettingError, "at most 2,000"),
        ({"ahead": 2, "known": "load"}, SettingError, "named in two of"),
        ({"ahead": 2, "known": "date"}, DataError, "calendar is always known"),
        ({"ahead": 2, "group": "shift"}, SettingError, "split by time"),
        ({"ahead": 2, "lags": 799}, SettingError, "at most 798 here"),
        ({"ahead": 2, "test_last": 800}, SettingError, "must leave some"),
    ],
)
def test_options_that_cannot_work_are_refused(days, options, error, message):
    with pytest.raises(error, match=message):
        problem_of(days, "load", **options)
