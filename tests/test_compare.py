"""`--compare` scores other models on our own splits, and `--init` chooses the starting weights."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from workbooks import read_workbook

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.errors import DataError, SettingError
from deltaprop.metrics.comparison import judge_start, name_winner
from deltaprop.pipeline import comparing, peers

QUICK = {"plain": True, "epochs": 3, "seed": 0, "verbose": False}
NAMES = [
    "this model",
    "classic BP network",
    "linear model (ridge)",
    "random forest",
    "gradient boosting",
    "SVM",
]


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(peers, "TREES", 25)


def curve(rows=90):
    """The columns' scales are far apart, so a model that isn't scaled fails."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, rows))
    return pd.DataFrame({"a": 1e4 * a, "b": 1e-3 * b, "y": 500 + 100 * (a + np.sin(b) + noise / 10)})


def by_name(model):
    return {entry["name"]: entry for entry in model.scores["comparison"]}


def test_the_command_prints_and_writes_the_same_comparison(capsys):
    curve().to_csv("t.csv", index=False)
    line = "train t.csv --target y --plain --epochs 1 --seed 0 --compare --report r.html --report r.xlsx -o m"
    assert main([*line.split(), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    ours, *others = entries = scores["comparison"]
    assert [entry["name"] for entry in entries] == NAMES
    assert (ours["rmse"], ours["folds"]) == (scores["rmse"], scores["folds"])
    for entry in others:
        assert entry["r2"] > 0.7, entry["name"]
        assert entry["spread"] == pytest.approx(np.std(entry["folds"], ddof=1))
        assert entry["seconds"] >= 0
    winner = min(others, key=lambda entry: entry["rmse"])
    assert scores["comparison_verdict"].startswith(f"Another model wins: {winner['name']}")
    assert dp.load("m").scores["comparison"] == entries
    assert_allclose(read_workbook("r.xlsx")["comparison"]["rmse"], [entry["rmse"] for entry in entries])

    assert main(line.split()) == 0
    for text in (capsys.readouterr().out, Path("r.html").read_text("utf-8")):
        assert scores["comparison_verdict"] in text
        assert all(f"{entry['rmse']:.5g} +/- " in text for entry in entries)


def test_a_peer_is_scaled_and_fitted_on_the_training_rows_alone():
    training, test = curve()[:60], curve()[60:].assign(a=lambda rows: rows["a"] + 9e4)
    entry = by_name(dp.train(training, "y", test=test, compare=True, **QUICK))["linear model (ridge)"]
    ridge = make_pipeline(StandardScaler(), RidgeCV(peers.RIDGE_PENALTIES))
    errors = ridge.fit(training[["a", "b"]], training["y"]).predict(test[["a", "b"]]) - test["y"]
    assert entry["rmse"] == pytest.approx(root_mean_squared_error(errors, 0 * errors), rel=1e-5)
    # One test set has no folds. The delta method gives the standard error of its RMSE.
    assert entry["spread"] == pytest.approx(np.std(errors**2) / 30**0.5 / (2 * entry["rmse"]), rel=0.2)


@pytest.mark.parametrize(
    "options", [{"split": "random"}, {"time": "day"}, {"group": "batch"}, {"test_last": 20}]
)
def test_the_peers_get_the_folds_of_our_own_score(options, monkeypatch):
    seen = []

    def spy(problem, training):
        seen.append(training.positions)
        return lambda rows: np.zeros((len(rows), 1))

    monkeypatch.setattr(comparing, "usual_peers", lambda schema: [peers.Peer("zero", "", spy)])
    frame = curve().assign(day=pd.date_range("2024-01-01", periods=90), batch=np.arange(90) % 15)
    model = dp.train(frame, "y", compare=True, **options, **QUICK)
    folds = [fold.examples for fold in model.evaluation.folds]
    assert by_name(model)["zero"]["rmse"] == pytest.approx(np.sqrt(np.mean(model.evaluation.y**2)))
    for learnt, scored in zip(seen, folds, strict=True):
        assert not np.isin(scored.y, frame["y"][learnt]).any()
        if "time" in options:
            assert learnt.max() < scored.positions.min()
        else:
            assert len(learnt) + len(scored) == 90
        if "group" in options:
            assert not set(learnt % 15) & set(scored.positions % 15)


def test_classes_with_text_gaps_and_a_single_rare_row_are_compared(mixes):
    frame = mixes[:100].drop(columns="psi").assign(强度=np.where(mixes["强度"][:100] > 37, "强", "弱"))
    frame.loc[7, "强度"] = "rare"
    frame.loc[::9, "age"] = None
    model = dp.train(frame, "强度", compare=True, **QUICK)
    assert len(model.scores["comparison"]) == 6
    assert all(entry["accuracy"] > 0.75 for entry in model.scores["comparison"][1:])


def test_each_of_several_targets_is_scaled_and_scored():
    frame = curve().assign(small=lambda rows: rows["b"] * 1e-3 - rows["a"] * 1e-10)
    model = dp.train(frame, ["y", "small"], test_last=20, compare=True, **QUICK)
    for entry in model.scores["comparison"][1:]:
        assert min(own["r2"] for own in entry["targets"].values()) > 0.6, entry["name"]


def test_the_unit_of_one_target_changes_no_ranking():
    a, b, noise = np.random.default_rng(1).uniform(-2, 2, (3, 80))
    results = []
    for unit in (2**-10, 2**20):  # A power of two changes no digit of a standardised number.
        rows = {"a": a, "b": b, "force": 1000 * a + 100 * noise, "strain": unit * np.sin(2 * b)}
        options = {"hidden": 6, "solver": "br", "epochs": 40, "test_last": 20, "compare": True}
        model = dp.train(rows, ["force", "strain"], **QUICK | options)
        assert {"effect a", "effect b"} <= set(model.plots())
        numbers = [(entry["nrmse"], entry["spread"]) for entry in model.scores["comparison"]]
        sentences = model.scores["comparison_verdict"], model.scores["verdict"]
        results.append((sentences, [*np.ravel(numbers), *model.evaluation.importance]))
    assert results[0][0] == results[1][0]
    assert_allclose(results[0][1], results[1][1], rtol=1e-4)
    r2 = metrics.r2_score(model.evaluation.y, model.evaluation.outputs)
    assert model.scores["nrmse"] == pytest.approx((1 - r2) ** 0.5)


def test_the_verdict_and_the_table_have_one_linear_model():
    model = dp.train(curve(), "y", compare=True, **QUICK | {"epochs": 1})
    assert model.scores["linear"]["rmse"] == pytest.approx(by_name(model)["linear model (ridge)"]["rmse"])
    assert "a linear model (ridge) did better" in model.scores["verdict"]


@pytest.mark.parametrize("classes", [2, 4])
def test_classes_get_scikit_learns_macro_scores(classes, monkeypatch):
    monkeypatch.setattr(peers, "SVM_PENALTIES", (1,))
    a, b, noise = np.random.default_rng(0).normal(size=(3, 160))
    x = np.column_stack([a, b])
    y = np.digitize(a + noise, [1.5, -0.5, -1][: classes - 1])
    options = {"task": "classification", "test_last": 60, "compare": True, "report": "r.xlsx"}
    entries = by_name(dp.train((x, y), **options, **QUICK))
    sheet = read_workbook("r.xlsx")["comparison"].set_index("name")
    for name, estimator in (("linear model (logistic)", LogisticRegression()), ("SVM", SVC(break_ties=True))):
        fitted = make_pipeline(StandardScaler(), estimator).fit(x[:100], y[:100])
        ranks = fitted.decision_function(x[100:]) if name == "SVM" else fitted.predict_proba(x[100:])
        ranks = np.column_stack([-ranks, ranks]) if ranks.ndim == 1 else ranks
        *expected, _ = metrics.precision_recall_fscore_support(
            y[100:], fitted.predict(x[100:]), average="macro", zero_division=0
        )
        expected.append(metrics.roc_auc_score(np.eye(classes)[y[100:]], ranks))
        keys = ["precision", "recall", "f1", "auc"]
        assert [entries[name][key] for key in keys] == pytest.approx(expected, abs=2e-3)
        assert sheet.loc[name, keys].tolist() == pytest.approx(expected, abs=2e-3)


def test_a_cap_applies_and_is_named(monkeypatch):
    monkeypatch.setattr(peers, "MAX_SVM_ROWS", 40)
    monkeypatch.setattr(peers, "MAX_TREE_FEATURES", 2)
    monkeypatch.setattr(comparing, "MAX_SCORED_ROWS", 15)
    frame = curve().assign(idle=np.random.default_rng(1).normal(size=90))
    entries = by_name(dp.train(frame, "y", test_last=20, compare=True, report="r.html", **QUICK))
    assert {entry["rows"] for entry in entries.values()} == {15}
    assert "note" not in entries["linear model (ridge)"]
    page = Path("r.html").read_text("utf-8")
    for name, words in (
        ("SVM", "only 40 of"),
        ("random forest", "2 of 3 features"),
        ("this model", "15 of the 20"),
    ):
        assert words in entries[name]["note"]
        assert words in page


def test_a_streamed_table_is_compared_on_its_sample(sorted_rows, small_chunks, monkeypatch):
    monkeypatch.setattr(peers, "MAX_SVM_ROWS", 300)
    model = dp.train(sorted_rows, "z", inputs="x,y", compare=True, **QUICK)
    for entry in model.scores["comparison"][1:]:
        assert entry["r2"] > 0.8
        assert "learnt from only" in entry["note"]


def test_what_cannot_be_compared_is_refused_before_training(mnist, monkeypatch):
    options = {"compare": True, "callback": lambda progress: pytest.fail("It trained."), "verbose": False}
    with pytest.raises(SettingError, match="not for images"):
        dp.train((mnist.x[:100], mnist.y[:100]), **options)
    with pytest.raises(SettingError, match="or forecasts"):
        dp.train(curve(), "y", ahead=2, **options)
    with pytest.raises(DataError, match="give --test"):
        dp.train(curve(8), "y", **options)
    monkeypatch.delitem(sys.modules, "deltaprop.pipeline.comparing")
    monkeypatch.delitem(sys.modules, "deltaprop.pipeline.peers")
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)
    with pytest.raises(SettingError, match="pip install scikit-learn"):
        dp.train(curve(), "y", **options)


def test_ctrl_c_in_the_comparison_keeps_the_model_and_its_score(monkeypatch):
    def interrupt(task):
        raise KeyboardInterrupt

    monkeypatch.setattr(peers, "_forest", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        dp.train(curve(), "y", compare=True, output="m", report="r.html", **QUICK)
    assert dp.load("m").scores["rmse"] == dp.train(curve(), "y", **QUICK).scores["rmse"]
    assert "RMSE" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("key", "ours", "theirs", "winner", "start"),
    [
        ("rmse", 0.5, 0.7, ("This model is the best", "larger than"), "is better"),
        ("rmse", 0.5, 0.45, ("Another model wins: SVM", "may be luck"), "no gain"),
        ("accuracy", 0.5, 0.7, ("Another model wins: SVM", "larger than"), "is worse"),
        ("accuracy", 0.7, 0.7, ("ties with SVM",), "no gain"),
    ],
)
def test_the_sentences_follow_the_gap_and_the_spread(key, ours, theirs, winner, start):
    first = {"name": "GA start", key: ours, "spread": 0.1, "rows": 50, "seeds": [ours] * 5}
    second = {"name": "SVM", key: theirs, "spread": 0.02}
    assert all(words in name_winner(first, [second]) for words in winner)
    assert start in judge_start(first, second, "GA")


@pytest.mark.parametrize("init", ["ga", "pso"])
def test_a_search_alone_gives_the_classic_network_and_its_fitness_curve(init):
    model = dp.train(curve(), "y", init=init, test_last=20, seed=0, verbose=False)
    (network,) = model.networks
    assert (network.sizes, network.activations[0]) == ([2, 10, 1], "tanh")
    assert (model.recipe["init"], model.recipe["solver"]) == (init, "lm")
    assert network.history.validation_loss
    assert model.scores["r2"] > 0.9
    assert_array_equal(model.plots()["fitness"].axes[0].lines[0].get_ydata(), network.history.fitness)
    sheet = read_workbook(model.report("r.xlsx"))["fitness"]
    assert_allclose(sheet["best training loss"], network.history.fitness)


def test_other_options_shape_the_searched_network():
    recipe = dp.train(curve(), "y", init="ga", hidden=4, rate=0.02, test_last=20, **QUICK).recipe
    assert (recipe["hidden"], recipe["solver"], recipe["rate"]) == ([4], "adamw", 0.02)


def test_a_search_changes_only_the_start_of_a_described_network():
    options = {"hidden": 4, "test_last": 20, **QUICK}
    usual, searched = (dp.train(curve(), "y", init=init, **options).recipe for init in (None, "ga"))
    assert {key for key in searched if searched[key] != usual.get(key)} == {"init", "init_search", "members"}


def test_a_search_says_what_else_it_chose(capsys):
    dp.train(curve(), "y", init="pso", hidden=3, generations=2, test_last=20, report="r.html")
    printed = capsys.readouterr()
    for text in (printed.out + printed.err, Path("r.html").read_text("utf-8")):
        assert "also chose the activation tanh, the solver lm, and a single network" in text


def test_the_settings_of_a_search_reach_it_and_stay_with_the_model():
    curve().to_csv("t.csv", index=False)
    line = "train t.csv --target y --init ga --population 7 --generations 9 --test-last 20 --seed 0 -o m"
    assert main(line.split()) == 0
    loaded = dp.load("m")
    search = dp.GeneticAlgorithm(population=7, generations=9)
    model = dp.train("t.csv", "y", init=search, test_last=20, seed=0, verbose=False)
    assert len(model.networks[0].history.fitness) == 9
    fitness = loaded.plots("t.csv")["fitness"].axes[0].lines[0].get_ydata()
    assert_array_equal(fitness, model.networks[0].history.fitness)
    assert loaded.recipe == model.recipe
    assert "population 7, generations 9, crossover 0.8" in loaded.report("r.html", "t.csv").read_text("utf-8")
    with pytest.raises(SettingError, match="add --init ga"):
        dp.train(curve(), "y", population=7)
    with pytest.raises(SettingError, match="population must be"):
        dp.train(curve(), "y", init="pso", population=1)


@pytest.mark.parametrize(
    "options", [{"test_last": 20}, {"plain": True, "epochs": 5}, {"time": "day"}, {"group": "batch"}]
)
def test_the_first_seed_of_the_searched_start_is_the_models_own(options, monkeypatch):
    monkeypatch.setattr(comparing, "SEEDS", 2)
    frame = curve().assign(day=np.arange(90), batch=np.arange(90) % 15)
    search = dp.ParticleSwarm(population=5, generations=3)
    model = dp.train(frame, "y", init=search, hidden=2, compare=True, seed=3, verbose=False, **options)
    assert by_name(model)["same network, PSO start"]["seeds"][0] == pytest.approx(model.scores["rmse"])


def test_hidden_0_means_no_hidden_layer():
    assert dp.train(curve(), "y", hidden=0, test_last=20, **QUICK).networks[0].sizes == [2, 1]


def test_a_named_initialiser_reaches_the_network():
    model = dp.train(curve(), "y", init="zeros", hidden=3, activation="tanh", test_last=20, **QUICK)
    assert not model.networks[0].weights[0].any()  # From zeros, a tanh layer gets no gradient.
    assert "fitness" not in model.plots()
    with pytest.raises(SettingError, match=r"choose from .*ga, pso"):
        dp.train(curve(), "y", init="genetic")
    with pytest.raises(SettingError, match="leave out --init"):
        dp.train(curve(), "y", init="ga", start_from=model)


def test_a_searched_start_is_set_beside_a_random_one_over_several_seeds(capsys):
    curve().to_csv("t.csv", index=False)
    line = (
        "train t.csv --target y --init GA --hidden 3 --test-last 20 --seed 0 --compare --report r.html --json"
    )
    assert main(line.split()) == 0
    scores = json.loads(capsys.readouterr().out)
    *_, searched, random = scores["comparison"]
    assert (searched["name"], random["name"]) == ("same network, GA start", "same network, random start")
    for entry in (searched, random):
        assert len(set(entry["seeds"])) == 5
        assert entry["rmse"] == pytest.approx(np.mean(entry["seeds"]))
        assert entry["spread"] == pytest.approx(np.std(entry["seeds"], ddof=1))
    assert searched["seeds"] != random["seeds"]
    is_beyond = abs(searched["rmse"] - random["rmse"]) > max(searched["spread"], random["spread"])
    assert ("no gain" in scores["init_verdict"]) != is_beyond
    page = Path("r.html").read_text("utf-8")
    assert scores["init_verdict"] in page
    assert "Fitness curve" in page
