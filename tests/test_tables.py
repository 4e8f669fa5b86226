"""From a table to a scored model, and on to predictions."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of, write
from numpy.testing import assert_allclose, assert_array_equal
from python_calamine import CalamineWorkbook
from sklearn import metrics

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.errors import DataError, MissingTargetError, SettingError
from deltaprop.pipeline.progress import ProgressBar
from deltaprop.recipe import DataShape
from deltaprop.tables.proposals import Proposer

QUIET = {"seed": 0, "verbose": False}
FAST = {"preset": "fast", **QUIET}


def run(capsys, line):
    assert main(line.split()) == 0
    return capsys.readouterr()


def test_the_defaults_learn_a_mixed_table_down_to_its_noise(mixes, mix_model):
    scores = mix_model.scores
    assert (scores["scored_on"], len(scores["folds"]), scores["rows"]) == ("cross-validation", 5, len(mixes))
    assert 0.45 < scores["rmse"] < 0.8 < scores["linear"]["rmse"] < scores["baseline"]["rmse"]
    assert scores["baseline"]["rmse"] == pytest.approx(mixes["强度"].std(), rel=0.02)
    assert mix_model.recipe["dropped"] == {"id": "a row identifier", "psi": "it repeats the target"}


def test_evaluate_knows_the_training_rows_in_any_format(mixes, mix_model, capsys):
    mixes[::-1].to_csv("same.csv", sep=";", decimal=",")
    assert "trained on all of these rows" in run(capsys, f"evaluate {mix_model.save('m')} same.csv").out
    new = mixes.assign(water=mixes["water"] + 0.001)
    scores, predicted = dp.load("m").evaluate(new), mix_model.predict(new)
    assert "seen_rows" not in scores
    names = ("root_mean_squared_error", "mean_absolute_error", "mean_absolute_percentage_error", "r2_score")
    assert_allclose(
        [scores[k] for k in ("rmse", "mae", "mape", "r2")],
        [getattr(metrics, n)(new["强度"], predicted) for n in names],
    )


def test_predict_matches_columns_and_flags_doubtful_rows(mixes, mix_model):
    rows, expected = mixes[:5].drop(columns=["强度", "psi"]), mix_model.predict(mixes[:5])
    for same in (
        rows[rows.columns[::-1]].rename(columns=str.upper),
        rows.drop(columns="id").to_numpy(),
        mixes[:5].to_numpy(),
    ):
        assert_allclose(mix_model.predict(same), expected)
    for one in (rows.iloc[0], rows.iloc[0].to_dict(), rows.iloc[0].tolist()[1:]):
        assert_allclose(mix_model.predict(one), expected[:1])
    rows = rows.astype({"water": object})
    rows.loc[1, "kind"], rows.loc[2, "water"], rows.loc[3, "water"] = "new", 9.0, "oops"
    assert mix_model.predict_table(rows)["warning"].to_list() == [
        None,
        "kind is a new category",
        "water is far outside the training range",
        "water is no number",
        None,
    ]
    with pytest.raises(DataError, match="lacks 'water'"):
        mix_model.predict(rows.drop(columns="water"))


def test_outputs_keep_the_columns_and_nothing_becomes_a_formula(capsys):
    frame = pd.DataFrame({"x": np.arange(60) % 3 - 1.5, "=code": ["007", "=1+1", "猫"] * 20})
    dp.train(frame.assign(y=["@a", "b", "b"] * 20), "y", keep="=code", output="m", **FAST)
    frame[:3].to_csv("new.csv", index=False)
    run(capsys, "predict m new.csv -o out.xlsx")
    header, *rows = (
        CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert header == ["x", "=code", "prediction", "confidence", "probability_@a", "probability_b", "warning"]
    assert [row[:3] for row in rows] == [[-1.5, "007", "@a"], [-0.5, "=1+1", "b"], [0.5, "猫", "b"]]
    run(capsys, "predict m new.csv -o out.csv")
    lines = [line.split(",")[:3] for line in Path("out.csv").read_text("utf-8").splitlines()]
    assert lines[:3] == [["\ufeffx", "'=code", "prediction"], ["-1.5", "007", "'@a"], ["-0.5", "'=1+1", "b"]]


def test_decimal_commas_become_numbers_in_a_workbook(capsys):
    rows = [f"{row},25;{row % 7},500;{row},5" for row in range(60)]
    dp.train(write("t.csv", "\n".join(["a;b;y", *rows])), "y", output="m", **FAST)
    rows = ["-1,5;2,500;1,10;0,5 kg", "1.234,5;3,000;a;1 kg", "2.000;;b;2,5 kg", "7;1,250;c;3 kg"]
    write("new.csv", "\n".join(["a;b;answer;mass", *rows]))
    run(capsys, "predict m new.csv -o out.xlsx")
    sheet = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [row[:4] for row in sheet.to_python()[1:]] == [
        [-1.5, 2.5, "1,10", "0,5 kg"],
        [1234.5, 3, "a", "1 kg"],
        [2000, "", "b", "2,5 kg"],
        [7, 1.25, "c", "3 kg"],
    ]
    assert '"1.234,5"' in run(capsys, "predict m new.csv").out


@pytest.mark.parametrize(
    ("cell", "problem"),
    [(np.inf, "is too large"), ("-inf", "is too large"), (1e200, "is too large"), ("many", "is no number")],
)
def test_a_column_that_cannot_be_used_is_refused_for_the_right_reason(cell, problem):
    model = dp.train({"x": np.arange(40) / 3, "y": np.arange(40) ** 2}, "y", **FAST)
    with pytest.raises(DataError, match=f"{problem}, and 3 cells in rows 1 to 4 can't be used"):
        model.predict({"x": [cell, cell, cell, type(cell)(2)]})


def test_copies_of_rows_cannot_flatter_the_score():
    random = np.random.default_rng(0)
    x, y = np.tile(random.normal(size=(150, 8)), (4, 1)), np.tile(random.normal(size=150), 4)
    model = dp.train((x, y), plain=True, hidden=[64, 64], epochs=100, **QUIET)
    assert model.evaluate(x, y)["rmse"] < 0.3 < 0.9 < model.scores["rmse"]


def test_test_rows_have_no_influence_on_the_model(mixes):
    odd = mixes.copy()
    odd.loc[250:, ["water", "强度"]] *= 100
    odd.loc[250:, "kind"] = "new"
    first, second = (dp.train(each, "强度", test_last=50, **FAST) for each in (mixes, odd))
    third = dp.train(mixes[:250], "强度", test=mixes[250:], **FAST)
    assert first.encoding == second.encoding
    assert_array_equal(first.predict(mixes), second.predict(mixes))
    assert first.scores["rmse"] == third.scores["rmse"] == first.evaluate(mixes[250:])["rmse"]


def test_several_targets_in_their_own_units():
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    frame = pd.DataFrame(
        {"a": x[:, 0], "b": x[:, 1], "big": 1e9 + x[:, 0] * x[:, 1], "tiny": 1e-9 * np.sin(x.sum(1))}
    )
    model = dp.train(frame, ["big", "tiny"], **FAST)
    assert min(each["r2"] for each in model.scores["targets"].values()) > 0.99
    assert model.predict_table(frame).columns[4:] == [
        "prediction_big",
        "prediction_tiny",
        "lower_big",
        "upper_big",
        "lower_tiny",
        "upper_tiny",
        "warning",
    ]


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs", "lm", "br", "scg", "rprop"])
def test_each_solver_learns_with_its_defaults(solver, mixes):
    model = dp.train(mixes, "强度", solver=solver, **FAST)
    assert model.scores["rmse"] < model.scores["baseline"]["rmse"] / 2
    assert [each["solver"] for each in model.recipe["members"]] == [solver]


def test_tiny_tables_are_learnt_but_not_scored():
    model = dp.train({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}, "y", **QUIET)
    assert model.scores["accuracy"] is None
    assert model.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [0, 1, 1, 0]


def inferred(frame, target="y", **keywords):
    return problem_of(pd.DataFrame(frame), target, **keywords)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", [0, 1, 2], "classification"),
        ("rating", range(1, 11), "classification"),
        ("y", [-7, 300], "classification"),
        ("fault type", [1, 2, 3, 5, 60], "classification"),
        ("故障类别", range(30), "classification"),
        ("y", range(11), "regression"),
        ("y", range(3, 9), "regression"),
        ("y", [1, 2, 5, 10], "regression"),
        ("y", [0.5, 1.5], "regression"),
        ("fault current", [1, 2, 3, 5, 60], "regression"),
        ("label", range(0, 3000, 7), "regression"),
    ],
)
def test_whole_numbers_are_classes_by_one_short_rule(name, values, task):
    random = np.random.default_rng(0)
    frame = {"x": random.normal(size=300), name: random.choice(values, 300)}
    assert inferred(frame, name).record_for_model()["task"] == task
    other = "regression" if task == "classification" else "classification"
    if len(values) < 100:
        assert inferred(frame, name, task=other).record_for_model()["task"] == other


def test_identifiers_and_copies_are_dropped_but_a_sweep_is_not():
    count, noise = np.arange(1, 101), np.random.default_rng(0).normal(size=100)
    assert inferred({"speed": count, "u": noise, "y": np.sin(count / 9) + noise / 9}).dropped == {}
    assert inferred({"x": count, "u": noise, "y": 2 * count}).dropped == {}
    assert inferred({"No.": count, "y": count**2}).dropped == {}
    assert inferred({"c": noise, "y": 1.8 * noise + 32}).dropped == {}
    labels = np.where(count > 50, "a", "b")
    frame = {
        "q": count,
        "序号": count + 7,
        "name": [f"n{n}" for n in count],
        "u": noise + (count > 50),
        "k": 1,
        "alive": count > 50,
        "y": labels,
    }
    assert set(inferred(frame).dropped) == {"q", "序号", "name", "k", "alive"}
    assert inferred(frame, keep=["q", "alive"], drop="u").record_for_model()["inputs"] == ["q", "alive"]


def test_names_and_order_tell_a_sweep_from_an_identifier():
    random, count = np.random.default_rng(0), np.arange(1, 101)
    noise, shuffled = random.normal(size=100), random.permutation(count)
    for name in ("run time", "sample length (mm)", "Pipe ID (mm)"):
        assert inferred({name: count, "u": noise, "y": np.sqrt(count)}).dropped == {}
    assert inferred({"temperature": count, "u": noise, "y": count > 40}).dropped == {}
    assert inferred({"q": shuffled, "u": noise, "y": shuffled > 40}).dropped == {}
    problem = inferred(
        {
            "No": 3 * count,
            "r": np.sort(noise).round(1),
            "e": np.exp(np.sort(noise)),
            "u": noise,
            "y": np.sort(noise),
        }
    )
    assert (list(problem.dropped), problem.notes[0][:7]) == (["No", "r"], "e alone")


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["0", "1.0", "1", "0"] * 5 + ["oops"], [0, 1]),
        (["Yes", "N", "y", "No"] * 5, ["N", "Yes"]),
        ([True, False] * 9, [False, True]),
        ([0.5, 1, 1.5] * 9, [0.5, 1, 1.5]),
        (["007", "012"] * 9, ["007", "012"]),
        (pd.Categorical([10, 20, 30] * 9), [10, 20, 30]),
    ],
)
def test_classes_go_by_value(cells, classes):
    schema = inferred({"x": np.linspace(0, 1, len(cells)), "y": cells}, task="classification").schema
    assert_array_equal(schema.classes, np.array(classes), strict=True)


def test_large_values_do_not_make_rows_identical():
    frame = {"t": 1_700_000_000 + 5 * np.arange(100), "y": np.sin(np.arange(100) / 9)}
    assert dp.train(frame, "y", plain=True, split="random", **QUIET).scores["scored_on"] == "cross-validation"


def test_a_series_that_runs_backwards_is_turned_round():
    hours = np.arange(96.0)
    for clock in ({"day": pd.Timestamp("2024") + pd.to_timedelta(hours // 24, "D")}, {"year": 1900 + hours}):
        assert_array_equal(
            inferred(pd.DataFrame({**clock, "y": hours})[::-1], lags=2).training.y[:, 0], hours[2:]
        )
    indexed = pd.DataFrame({"y": hours}, pd.date_range("2024", periods=96))[::-1]
    assert_array_equal(inferred(indexed, lags=2).training.y[:, 0], hours[2:])


def test_lists_of_columns_may_come_before_the_data(capsys):
    write("t.csv", "a,b,c,y\n" + "".join(f"{n % 7},{n % 5},{n % 3},{n**0.5}\n" for n in range(9)))
    assert json.loads(run(capsys, "train --plain --json --target y --drop a b t.csv").out)["inputs"] == ["c"]
    assert main(["train", "t.csv", "--from", "t.safetensors", "--target", "a"]) == 1


def test_a_stray_word_is_named_and_the_column_stays_numbers():
    problem = inferred({"x": [*np.linspace(0, 1, 20), "broken"], "y": [None, *np.arange(20.0) ** 1.5]})
    assert [column.kind for column in problem.schema.inputs] == ["number"]
    assert "'broken' in row 21, column 'x'" in problem.notes[0]
    assert (len(problem.training.y), "no target" in problem.notes[1]) == (19, True)


def test_the_target_is_asked_for_only_at_a_terminal(capsys, monkeypatch):
    write("t.csv", "a,b\n" + "".join(f"{n % 7},{n % 7 * 1.5 + n % 2}\n" for n in range(30)))
    with pytest.raises(MissingTargetError, match="0: a; 1: b"):
        dp.train("t.csv")
    monkeypatch.setattr("sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda self: True})("1\n"))
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert json.loads(run(capsys, "train t.csv --preset fast --json").out)["recipe"]["targets"] == ["b"]


def test_a_series_is_split_in_time_and_goes_on_past_its_end(capsys):
    steps = np.arange(420)
    series = 0.05 * steps + np.sin(steps / 3) + np.random.default_rng(0).normal(0, 0.02, 420)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "load": series[:400]})
    frame[::-1].to_csv("s.csv", index=False)  # the newest first
    scores = json.loads(run(capsys, "train s.csv --target load --lags 12 --seed 0 -o m --json").out)
    assert (scores["scored_on"], scores["rmse"] < 0.05 < scores["baseline"]["rmse"]) == ("last", True)
    assert_allclose(
        json.loads(run(capsys, "predict m s.csv --ahead 20 --json").out)["prediction"],
        series[400:],
        atol=0.25,
    )
    one_step = dp.load("m").predict("s.csv")[::-1]
    assert np.isnan(one_step[:12]).all()
    assert_allclose(one_step[12:], series[12:400], atol=0.15)
    assert dp.train(series, lags=3, test_last=30, **FAST).scores["rows"] == 30


def test_a_model_of_a_table_comes_back_whole_and_goes_on(mixes, mix_model):
    loaded = dp.load(mix_model.save("m"))
    assert loaded.encoding == mix_model.encoding
    assert_array_equal(loaded.predict(mixes), mix_model.predict(mixes))
    shifted = mixes.assign(强度=mixes["强度"] + 2)
    refined = dp.train(shifted[:200], start_from="m", test=shifted[200:], **QUIET)
    assert refined.scores["rmse"] < loaded.evaluate(shifted[200:])["rmse"] / 2


def test_ctrl_c_keeps_the_model_so_far(mixes):
    def interrupt(progress):
        if progress.epoch == progress.epochs - 1:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="interrupted"):
        model = dp.train(mixes, "强度", output="m", callback=interrupt, **FAST)
    assert dp.load(model.path).evaluate(mixes)["r2"] > 0.8


def test_ctrl_c_during_the_scoring_keeps_the_whole_model(mixes, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    unbroken = dp.train(mixes, "强度", **FAST)
    monkeypatch.setattr(ProgressBar, "next_part", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = dp.train(mixes, "强度", output="m", **FAST)
    assert_array_equal(dp.load(model.path).predict(mixes), unbroken.predict(mixes))


def test_search_tries_the_textbook_sizes_and_is_scored_on_unseen_rows(mixes, a_second_a_round):
    model = dp.search(mixes, "强度", seconds=3, **QUIET)
    board = model.recipe["search"]
    assert [row["validation"] for row in board] == sorted(row["validation"] for row in board)
    assert (model.scores["scored_on"], model.scores["rows"]) == ("held-out", 60)
    assert model.evaluate(mixes)["seen_rows"] == len(mixes)
    with pytest.raises(SettingError, match="for tables"):
        dp.search("mnist")


def test_the_textbook_sizes_are_among_the_candidates():
    proposals = Proposer(DataShape(500, 8, 82, 1, False), seed=0).propose(12, tried=[])
    assert {(17,), (8,), (13,), (4,), (3,), (6,)} <= {recipe.hidden for recipe in proposals}
