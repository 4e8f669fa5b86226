"""The report's charts show the right numbers, and its page, workbook and figures agree with each other."""

import re
import shutil
import warnings
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import metrics
from workbooks import read_workbook
from xlsxwriter import Workbook

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.data.writing import sheet_names
from deltaprop.errors import SettingError
from deltaprop.examples import Examples
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.metrics.partial_dependence import partial_dependence, skipped_cycle, usual_values
from deltaprop.metrics.roc import roc_curve
from deltaprop.metrics.summary import format_quantity
from deltaprop.report.class_charts import class_charts
from deltaprop.report.labels import shorten_apart

FAST = {"preset": "fast", "seed": 0, "verbose": False}
QUICK = {"plain": True, "epochs": 3, "seed": 0, "verbose": False}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def plane(rows=80):
    """The target is 3a - 2b, and 4 more for the kind "x". It doesn't depend on `idle`."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(size=(rows, 3)), columns=["a", "b", "idle"])
    frame["kind"] = random.choice(["x", "y", "z"], rows)
    return frame.assign(y=3 * frame["a"] - 2 * frame["b"] + 4 * (frame["kind"] == "x"))


@pytest.fixture(scope="module")
def plane_model():
    return dp.train(plane(), "y", hidden=[], solver="lm", **QUICK | {"epochs": 20})


def evaluation_of(truth, probabilities, labels):
    examples = Examples(np.zeros((len(truth), 1)), truth[:, None], np.arange(len(truth)) + 1)
    return Evaluation([ScoredFold(lambda x: probabilities, examples)], np.array(labels))


def test_a_report_is_self_contained_and_keeps_text_as_text(mixes, mix_model, digit_model, mnist):
    odd = "<script>$x^$</script>"
    frame = (
        mixes.rename(columns={"water": odd})
        .assign(强度=np.where(mixes["强度"] > 40, odd, "弱"))
        .drop(columns="psi")
    )
    dp.train(frame, "强度", report="classes.html", **FAST)
    digit_model.report("digits.html", (mnist.x_test[:300], mnist.y_test[:300]))
    expected = {
        mix_model.report("mix.html"): [
            "Learning curves",
            "Errors in 强度",
            "MAPE",
            "Which inputs matter",
            "linear model",
        ],
        "classes.html": ["Confusion matrix", "ROC curves", "Recall", "Worst mistakes", "&lt;script&gt;"],
        "digits.html": ["most confident mistakes", "Which parts of the picture matter"],
    }
    for path, phrases in expected.items():
        page = Path(path).read_text("utf-8")
        assert [phrase for phrase in phrases if phrase not in page] == []
        assert not re.search(r'<script|(src|href)="(?!#|data:)', page)
    assert list(mix_model.plots())[:5] == ["learning", "samples", "predicted", "errors", "importance"]
    ranked = np.array(mix_model.evaluation.inputs)[np.argsort(mix_model.evaluation.importance)]
    assert ranked[0] == "made"


def test_the_roc_curve_is_scikit_learns():
    random = np.random.default_rng(0)
    y, scores = random.random(200) < 0.3, random.random(200).round(2)
    curve = roc_curve(y, scores)
    assert_allclose(curve, metrics.roc_curve(y, scores)[:2])
    assert curve.area == pytest.approx(metrics.roc_auc_score(y, scores))


def test_the_line_chart_has_the_samples_in_the_order_of_their_file(plane_model):
    frame = plane()
    truth, predictions = plane_model.plots()["samples"].axes[0].lines  # These rows were scored in five folds.
    assert_array_equal(truth.get_xdata(), np.arange(80) + 1)
    assert_allclose(truth.get_ydata(), frame["y"])
    assert_allclose(predictions.get_ydata(), frame["y"], atol=0.3)
    _, predictions = plane_model.plots(frame[:9])["samples"].axes[0].lines
    assert_allclose(predictions.get_ydata(), plane_model.predict(frame[:9]))


def test_a_line_chart_of_some_samples_says_so_and_its_sheet_has_them_all(plane_model):
    axes = plane_model.plots(plane(1200))["samples"].axes[0]
    assert f"{len(axes.lines[0].get_xdata())} of 1,200" in axes.get_xlabel()
    assert len(read_workbook(plane_model.report("r.xlsx", plane(1200)))["samples"]) == 1200


@pytest.mark.parametrize("options", [{"time": "day"}, {"time": "day", "drop": "day"}, {"split": "random"}])
def test_the_line_chart_runs_over_time(options):
    frame = plane().assign(day=pd.date_range("2024-01-01", periods=80))
    model = dp.train(frame.sample(frac=1, random_state=0), "y", **options, **QUICK)
    scored = frame[-model.scores["rows"] :]
    axes = model.plots()["samples"].axes[0]
    assert axes.get_xlabel() == "day"
    assert_allclose(axes.lines[0].get_xdata(), (scored["day"] - pd.Timestamp("1970-01-01")).dt.days)
    assert_allclose(axes.lines[0].get_ydata(), scored["y"])
    assert read_workbook(model.report("r.xlsx"))["samples"]["day"].iloc[-1] == date(2024, 3, 20)


def test_a_saved_model_remembers_its_column_of_times():
    frame = plane().assign(year=np.arange(1940, 2020))
    model = dp.load(dp.train(frame, "y", time="year", **QUICK).save("m.safetensors"))
    assert_array_equal(model.plots(frame[::-1])["samples"].axes[0].lines[0].get_xdata(), frame["year"])


def test_the_effects_are_the_true_slopes_and_steps(plane_model):
    figures = plane_model.plots()
    assert [name for name in figures if name.startswith("effect")] == ["effect kind", "effect a", "effect b"]
    for name, slope in (("a", 3), ("b", -2)):
        values, means = figures[f"effect {name}"].axes[0].lines[0].get_data()
        assert np.polyfit(values, means, 1)[0] == pytest.approx(slope, abs=0.1)
        assert means[0] == pytest.approx(plane_model.predict(plane().assign(**{name: values[0]})).mean())
    axes = figures["effect kind"].axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["x", "y", "z"]
    assert_allclose(np.diff(axes.lines[0].get_ydata()), [-4, 0], atol=0.15)
    assert axes.get_ylim() == figures["effect b"].axes[0].get_ylim()


def test_the_effect_of_a_date_has_no_false_waves():
    def predict(rows):
        return rows / 100 + np.sin(2 * np.pi * rows) + np.sin(2 * np.pi * rows / 7)

    days = np.arange(0, 364, 1 / 24)[:, None]
    values = usual_values(days[:, 0])
    means = partial_dependence(predict, days, 0, values, skipped_cycle(values))
    assert np.ptp(means[:, 0] - values / 100) < 0.02  # The waves add only their mean over the sample.


def test_the_workbook_has_the_numbers_of_the_scores_and_of_every_figure(plane_model):
    sheets = read_workbook(plane_model.report("numbers.xlsx"))
    figures = plane_model.plots()
    assert list(sheets) == ["summary", "scores", "folds", "predictions", *figures]
    rows = sheets["predictions"]
    rmse = metrics.root_mean_squared_error(rows["true y"], rows["predicted y"])
    assert sheets["scores"]["rmse"][0] == pytest.approx(rmse)
    assert rmse == pytest.approx(plane_model.scores["rmse"])
    by_fold = (rows["error y"] ** 2).groupby(rows["fold"]).mean() ** 0.5
    assert_allclose(sheets["folds"]["this model"], by_fold)
    assert_allclose(sheets["effect a"].T, figures["effect a"].axes[0].lines[0].get_data())
    assert_allclose(sheets["samples"]["predicted"], figures["samples"].axes[0].lines[1].get_ydata())
    assert_allclose(sheets["errors"]["rows"], [bar.get_height() for bar in figures["errors"].axes[0].patches])


def test_the_workbook_of_classes_agrees_with_scikit_learn_and_keeps_text_as_text():
    frame = plane().rename(columns={"a": "=A1/[x]'s", "b": "true"})
    frame["y"] = np.array(["007", "=1+1", "高"])[np.digitize(frame["y"], [0.5, 3])]
    sheets = read_workbook(dp.train(frame, "y", **QUICK).report("r.xlsx"))
    truth, predicted = sheets["predictions"]["true"], sheets["predictions"]["predicted"]
    assert truth.tolist() == frame["y"].tolist()
    assert_array_equal(sheets["confusion"].iloc[:, 1:], metrics.confusion_matrix(truth, predicted))
    assert_allclose(sheets["by class"]["Recall"], metrics.recall_score(truth, predicted, average=None))
    area = metrics.roc_auc_score(truth == "高", sheets["predictions"]["probability of 高"])
    assert sheets["by class"]["AUC"][2] == pytest.approx(area)
    assert "=A1/[x]'s" in sheets["importance"]["input"].tolist()


def test_images_and_forecasts_have_a_workbook_too(digit_model, mnist):
    sheets = read_workbook(digit_model.report("digits.xlsx", (mnist.x_test[:200], mnist.y_test[:200])))
    assert sheets["confusion"].iloc[:, 1:].to_numpy().sum() == 200
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "load": np.sin(np.arange(90))})
    model = dp.train(days, "load", ahead=3, report="load.xlsx", **QUICK)
    sheets = read_workbook("load.xlsx")
    forecast = sheets["forecast"].query("line == 'forecast'")
    assert forecast["time"].iloc[0] == date(2024, 3, 31)
    assert_allclose(forecast["load"], model.forecast(days, 3), rtol=1e-5)
    assert_allclose(sheets["steps"]["the model"], model.scores["by_step"])


def test_a_forecast_lists_each_of_its_worst_rows_once_with_the_step():
    sales = 2e6 + 1e5 * np.sin(np.arange(90))
    sales[85] += 3e5
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "sales": sales})
    dp.train(days, "sales", ahead=3, report=["sales.html", "sales.xlsx"], **QUICK)
    table = Path("sales.html").read_text("utf-8").split("Worst mistakes")[1].split("</table>")[0]
    rows = [re.findall("<td>(.*?)</td>", row) for row in table.split("<tr>")[2:]]
    assert len({row[0] for row in rows}) == len(rows) == 10
    predictions = read_workbook("sales.xlsx")["predictions"]
    worst = predictions.loc[predictions["error sales"].abs().idxmax()]
    assert rows[0][:3] == ["86", str(int(worst["steps ahead"])), f"{sales[85]:,.0f}"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(1.234567, "1.2346"), (99999.7, "100,000"), (-315812.4, "-315,812"), (2e-7, "2e-07"), (3e20, "3e+20")],
)
def test_only_extreme_quantities_have_an_exponent(value, text):
    assert format_quantity(value) == text


@given(st.lists(st.text(max_size=40) | st.sampled_from(["a" * 40, "A" * 40, "'"]), max_size=12))
def test_any_names_become_names_of_sheets(wanted):
    book = Workbook("unused.xlsx")
    for name in sheet_names(wanted):
        book.add_worksheet(name)  # This refuses what Excel would.
    assert len(book.worksheets()) == len(wanted)


def test_figures_are_saved_at_print_quality_and_replace_nothing(plane_model):
    figures = plane_model.plots()
    picture = Image.open(figures["samples"].save("one.PNG"))
    assert (picture.size, round(picture.info["dpi"][0])) == ((1800, 1200), 300)
    assert b"/Type3" not in figures["samples"].save("one.pdf").read_bytes()
    with pytest.raises(SettingError, match="choose from"):
        figures["samples"].save("one.docx")
    Path("out").mkdir()
    Path("out/errors.svg").write_text("mine")
    paths = figures.save("out", "svg")
    assert len(paths) == len(figures)
    assert Path("out/errors.svg").read_text() == "mine"
    assert ">Errors in y</text>" in Path("out/errors-2.svg").read_text("utf-8")


def test_a_missing_font_is_mentioned_once_and_a_name_makes_no_path():
    rare = "\U00013000"  # This is a hieroglyph, which none of the fonts has.
    frame = plane().rename(columns={"y": rare, "kind": "../$k^$"})
    figures = dp.train(frame, rare, inputs="../$k^$", **QUICK | {"epochs": 30}).plots()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figures.save("out", "svg")
        assert [str(warning.message) for warning in caught] == []
        paths = figures.save("out", "pdf")
    assert ["No font" in str(warning.message) for warning in caught] == [True]
    assert paths[-1] == Path("out/effect-k.pdf")


def test_the_commands_write_the_page_the_workbook_and_the_figures(capsys):
    plane().to_csv("t.csv", index=False)
    outputs = "--report {0}.html --report {0}.xlsx --figures {0} --figure-format svg,PDF"
    train = "train t.csv --target y --inputs a --plain --epochs 2 -o m "
    for name, line in (("one", train), ("two", "evaluate m t.csv ")):
        assert main((line + outputs.format(name)).split()) == 0
        assert "True and predicted values" in Path(f"{name}.html").read_text("utf-8")
        assert len(read_workbook(f"{name}.xlsx")["samples"]) == 80
        assert Path(name, "samples.pdf").read_bytes().startswith(b"%PDF")
        assert Path(name, "samples.svg").exists()
    assert "Workbook: one.xlsx" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"report": ["r.html", "t.xlsx"]}, "is an input"),
        ({"report": "r.pdf"}, "give --figures"),
        ({"report": ["r.html", "s.html"]}, "one page"),
        ({"report": "m.xlsx", "output": "m.xlsx"}, "both the model and the workbook"),
        ({"figures": "t.xlsx"}, "name a folder"),
        ({"figures": "all.png"}, "name a folder"),
        ({"figures": "no/such"}, "doesn't exist"),
        ({"figures": "out", "figure_format": "gif"}, "choose from png, svg, pdf"),
        ({"figure_format": "svg"}, "is for --figures"),
    ],
)
def test_a_bad_destination_is_refused_before_training(options, words):
    plane().to_excel("t.xlsx", index=False, engine="xlsxwriter")
    with pytest.raises(SettingError, match=words):
        dp.train("t.xlsx", "y", callback=lambda progress: pytest.fail("It trained."), **options)
    assert [path.name for path in Path().iterdir()] == ["t.xlsx"]


def test_the_roc_chart_names_its_classes_and_says_what_it_leaves_out():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(12), 240)
    axes = class_charts(evaluation_of(np.arange(240) % 12, probabilities, range(12)))["roc"].plot.axes[0]
    assert "10 hardest of 12 classes" in axes.get_title()
    areas = [metrics.roc_auc_score(np.arange(240) % 12 == n, probabilities[:, n]) for n in range(12)]
    assert axes.lines[0].get_label() == f"class {np.argmin(areas)} (AUC = {min(areas):.4f})"


@pytest.mark.parametrize(
    ("classes", "count", "stem"), [(10, 1135, ""), (26, 150, ""), (6, 12345, "a long name")]
)
def test_every_count_fits_its_cell_of_the_confusion_matrix(classes, count, stem):
    truth = np.arange(classes * count) % classes
    labels = [f"{stem}{number}" for number in range(classes)]
    plot = class_charts(evaluation_of(truth, np.eye(classes)[truth], labels))["confusion"].plot
    FigureCanvasAgg(plot).draw()
    axes = plot.axes[0]
    assert len(axes.texts) == classes
    assert max(text.get_window_extent().width for text in axes.texts) < axes.bbox.width / classes


@pytest.mark.parametrize(
    "pattern", ["fault class number {}", "a bearing with a fault {} mm deep in its ring"]
)
def test_long_names_stay_apart_in_every_chart(pattern):
    frame = plane().assign(kind=lambda rows: rows["kind"].map(pattern.format))
    frame["y"] = [pattern.format(number) for number in np.digitize(frame["y"], [0.5, 3]) + 7]
    figures = dp.train(frame, "y", **QUICK | {"epochs": 40}).plots()
    for labels, own_parts in (
        (figures["confusion"].axes[0].get_yticklabels(), "789"),
        (figures["samples"].axes[0].get_yticklabels(), "789"),
        (figures["effect kind"].axes[0].get_xticklabels(), "xyz"),
        (figures["effect kind"].legends[0].get_texts(), "789"),
    ):
        assert all(part in label.get_text() for part, label in zip(own_parts, labels, strict=True))


@given(st.lists(st.text("ab 1强_$", max_size=30), unique=True, max_size=8), st.integers(6, 20))
def test_different_texts_get_different_labels(texts, width):
    assert len(set(shorten_apart(texts, width))) == len(texts)


@pytest.mark.parametrize(("known", "new"), [(["low", "high"], "新的"), ([0, 1], 7)])
def test_a_class_that_only_the_test_rows_have_is_reported(known, new):
    frame = plane().assign(y=lambda rows: np.array(known, object)[(rows["y"] > 1) * 1])
    frame.loc[[70, 75], "y"] = new
    model = dp.train(frame.infer_objects(), "y", test_last=20, report=["r.xlsx", "r.html"], **QUICK)
    sheets = read_workbook("r.xlsx")
    truth, predicted = sheets["predictions"]["true"], sheets["predictions"]["predicted"]
    assert truth.tolist() == list(map(str, frame["y"][60:]))
    labels = sheets["confusion"]["true"].tolist()
    assert_array_equal(
        sheets["confusion"].iloc[:, 1:], metrics.confusion_matrix(truth, predicted, labels=labels)
    )
    assert sheets["by class"].iloc[-1][["Class", "Rows", "Recall"]].tolist() == [str(new), 2, 0]
    assert sheets["by class"]["Rows"].sum() == 20
    assert model.scores["notes"][-1].endswith(f"count as wrong: {new}.")


def test_new_classes_of_images_and_of_a_streamed_table_keep_their_labels(
    digit_model, mnist, sorted_rows, small_chunks
):
    labels = np.where(np.arange(50) < 3, 12, mnist.y_test[:50])
    assert (
        read_workbook(digit_model.report("r.xlsx", (mnist.x_test[:50], labels)))["confusion"].iloc[-1, 0]
        == "12"
    )
    model = dp.train(sorted_rows.filter(sorted_rows["kind"] < "c")[::100], "kind", inputs="x,y", **QUICK)
    assert model.evaluate(sorted_rows)["notes"][-1].startswith(
        "Rows of a class that the model never learnt count as wrong: c"
    )


def test_yes_and_no_are_drawn_in_the_tables_own_words():
    frame = plane().assign(kind=lambda rows: np.where(rows["kind"] == "x", "是", "否"))
    model = dp.load(dp.train(frame, "y", **QUICK | {"epochs": 30}).save("m"))
    assert [label.get_text() for label in model.plots(frame)["effect kind"].axes[0].get_xticklabels()] == [
        "否",
        "是",
    ]


def test_years_get_whole_ticks():
    years = np.repeat(np.arange(2014, 2019), 8)
    figures = dp.train({"year": years, "y": years + np.arange(40) / 50}, "y", split="random", **QUICK).plots()
    frame = plane(40).assign(year=np.arange(1980, 2020))
    later = dp.train(frame, "y", time="year", test_last=4, **QUICK).plots()
    for plot in (figures["effect year"], later["samples"]):
        FigureCanvasAgg(plot).draw()
        assert all(re.fullmatch(r"20\d\d", label.get_text()) for label in plot.axes[0].get_xticklabels())


def test_predicted_against_true_has_equal_axes_and_the_scores():
    model = dp.train(plane(), "y", **QUICK)
    axes = model.plots()["predicted"].axes[0]
    assert (axes.get_xlim(), axes.get_aspect()) == (axes.get_ylim(), 1)
    assert f"R² = {model.scores['r2']:.4f}" in axes.texts[0].get_text()


def test_the_training_rows_are_scored_beside_the_held_out_ones():
    frame = plane()
    model = dp.train(frame, "y", test_last=20, report=["r.html", "r.xlsx"], **QUICK)
    rmse = metrics.root_mean_squared_error(frame["y"][:60], model.predict(frame[:60]))
    sheet = read_workbook("r.xlsx")["scores"].set_index("name")
    assert sheet.loc["this model, on its training rows", ["rmse", "rows"]].tolist() == pytest.approx(
        [rmse, 60]
    )
    headline, rest = Path("r.html").read_text("utf-8").split("<h2>", 1)
    assert f"{rmse:.5g}" not in headline
    assert f"<td>training</td><td>60</td><td>{rmse:.5g}</td>" in rest


def test_the_page_explains_the_inputs_and_the_learning_curves(mix_model):
    page = mix_model.report("r.html").read_text("utf-8")
    assert f"the model averages {len(mix_model.networks)} networks" in page
    total, parts = re.search(r"its inputs are (\d+) features of 5 columns: (.*?)</dd>", page).groups()
    counts = re.findall(r"(\d+) (?:for|of other)", parts)
    assert int(total) == sum(map(int, counts)) == mix_model.networks[0].sizes[0]


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")
def test_no_number_breaks_on_a_phone():
    from playwright.sync_api import sync_playwright

    frame = plane().assign(
        **{"很长的名字" * 8: lambda rows: rows["a"] * 1e-7, "y": lambda rows: rows["y"] * 1e-5}
    )
    dp.train(frame, ["y", "很长的名字" * 8], compare=True, test_last=20, report="r.html", **QUICK)
    find_broken_numbers = r"""() => {
        const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) for (const match of texts.currentNode.data.matchAll(/-?\d[\d.,e%+-]*/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, match.index);
            range.setEnd(texts.currentNode, match.index + match[0].length);
            const isInChart = texts.currentNode.parentElement.closest("svg");
            if (!isInChart && range.getClientRects().length > 1) broken.push(match[0]);
        }
        return broken;
    }"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto(Path("r.html").resolve().as_uri())
        for width in range(320, 420, 11):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate(find_broken_numbers) == []
            assert page.evaluate("document.documentElement.scrollWidth") == width
