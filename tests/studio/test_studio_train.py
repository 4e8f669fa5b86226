"""The Train tab as a user meets it."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from babel.messages.pofile import read_po
from drawing import page_of, saved
from pages import PHONE, choose_file, downloaded, fail_next_request, fits_the_window, reload
from playwright.sync_api import expect

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.language import CATALOGUES, LANGUAGES

MARKUP = "<img src=x onerror=alert(1)>"
TRAINING_FILE = "#training-file [type=file]"
NEW_ROWS_FILE = "#new-rows-file [type=file]"
RECORD_CHART_TEXTS = """() => {
  window.chartTexts = [];
  const fillText = CanvasRenderingContext2D.prototype.fillText;
  CanvasRenderingContext2D.prototype.fillText = function (text, ...others) {
    if (this.canvas.id === "view") chartTexts.push(String(text));
    fillText.call(this, text, ...others);
  };
  dispatchEvent(new Event("repaint"));
  return chartTexts;
}"""


@pytest.fixture
def page(open_page):
    return open_page("train")


def field(page, name):
    return page.locator(f"#settings [name={name}]")


def start(page, **fields):
    for name, value in fields.items():
        field(page, name).fill(str(value))
    page.click("#start")


def open_table(page, name, frame, target):
    field(page, "data").select_option("table")
    choose_file(page, TRAINING_FILE, name, frame.to_csv(index=False).encode())
    expect(page.locator("#training-file .note")).to_have_text(f"{name}: {len(frame)} rows")
    field(page, "target").select_option(target)


def workbook_of(**sheets):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


def line_of(target, slope=2.0):
    x = np.random.default_rng(0).uniform(1, 9, 40).round(2)
    return pd.DataFrame({"x": x, "z": np.sin(x).round(2), target: slope * x + np.cos(7 * x)})


def test_pause_stop_download_and_draw_against_it(page, mnist):
    field(page, "data").select_option("mnist")
    start(page, hidden=40, epochs=500)
    expect(page.locator("#score-title")).to_contain_text(re.compile(r": 9\d"))
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("Paused")
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("Epoch")
    page.click("#stop")
    expect(page.locator("#status")).to_contain_text("Stopped")
    model = dp.load(downloaded(page, "#get-model"))
    assert model.networks[0].sizes == [784, 40, 10]
    assert model.evaluate(mnist.x_test, mnist.y_test)["accuracy"] > 0.9
    page.click("#draw-against")
    choose_file(page, "#photo", "zero.png", saved(page_of("0")))
    expect(page.locator("#reading")).to_have_text("0")
    expect(page.locator("#directions-figure")).to_be_hidden()


def test_the_command_and_the_python_repeat_a_stopped_run(page):
    field(page, "data").select_option("circles")
    start(page, epochs=2000)
    page.click("#pause")  # A paused run is between two epochs, however slow the machine is.
    expect(page.locator("#status")).to_contain_text("Paused")
    page.click("#stop")
    expect(page.locator("#repeat-note")).to_contain_text("as this run did")
    expect(page.locator("#legend li")).to_have_text(["blue", "orange"])
    ours = dp.load(downloaded(page, "#get-model"))
    downloaded(page, "#get-toy")
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => (window.copied = text); }")
    copied = {}
    for kind in ("command", "python"):
        page.click(f"#copy-{kind}")
        expect(page.locator(f"#copy-{kind}")).to_have_text("Copied")
        copied[kind] = page.evaluate("window.copied")
    assert main([*shlex.split(copied["command"])[1:], "-o", "again.safetensors"]) == 0
    names = {}
    exec(copied["python"], names)
    for again in (dp.load("again.safetensors"), names["model"]):
        assert (again.networks[0].weights[0] == ours.networks[0].weights[0]).all()


def test_bad_settings_get_plain_messages_and_typed_ones_stay(page):
    for layers in ("", "-5", "8, -5", "1,2,3,4,5", "2000"):
        start(page, hidden=layers)
        expect(page.locator("#trouble")).to_contain_text("“Hidden layers” takes up to 4 sizes")
        page.click("#close-trouble")
    start(page, hidden="8-8", rate="fast")
    expect(page.locator("#trouble")).to_contain_text("“Rate” takes a number")
    field(page, "rate").fill("1000")
    for solver in ("sgd", "adam"):
        field(page, "solver").select_option(solver)
    for data in ("xor", "spirals"):
        field(page, "data").select_option(data)
    reload(page)
    expect(field(page, "rate")).to_have_value("1000")
    fail_next_request(page, "api/runs/")
    start(page, epochs=10)
    expect(page.locator("#advice")).to_contain_text("“Rate” is too high")
    assert page.evaluate("window.hasFailed")
    expect(page.locator("#trouble")).to_be_hidden()
    start(page, hidden=0, rate="0。01")
    expect(page.locator("#code")).to_contain_text("--hidden 0 --solver adam --rate 0.01")
    expect(page.locator("#status")).to_contain_text("Accuracy")


def test_each_tab_has_its_own_table_and_each_run_keeps_its_own(open_page):
    tabs = {"first": open_page("train"), "second": open_page("train")}
    for target, page in tabs.items():
        page.bring_to_front()
        open_table(page, "same name.csv", line_of(target), target)
        field(page, "recipe").select_option("own")
    for page in tabs.values():
        page.bring_to_front()
        start(page, hidden=3, epochs=2000)
        page.click("#pause")
    for target, page in tabs.items():
        page.bring_to_front()
        reload(page)
        expect(page.locator("#status")).to_contain_text("Paused")
        expect(field(page, "target")).to_have_value(target)
        page.click("#stop")
        assert dp.load(downloaded(page, "#get-model")).recipe["targets"] == [target]
    open_table(page, "same name.csv", line_of("latest"), "latest")
    report = downloaded(page, "#get-report").read_text("utf-8")
    assert "second" in report
    assert "latest" not in report


def test_from_a_workbook_to_predictions_without_a_terminal(page, mixes):
    mixes = mixes.drop(columns=["psi", "made"]).rename(columns={"强度": MARKUP})[:60]
    field(page, "data").select_option("table")
    choose_file(page, TRAINING_FILE, "mixes.xlsx", workbook_of(old=line_of("y"), new=mixes))
    field(page, "sheet").select_option("new")
    expect(page.locator("#first-rows th")).to_have_text(list(mixes.columns))
    field(page, "target").select_option(MARKUP)
    inferred = page.locator("#inferred")
    expect(inferred).to_contain_text("Tick one under “Inputs” to keep it")
    expect(page.locator("#input-columns [value=id]")).not_to_be_checked()
    page.locator("#input-columns [value=cured]").uncheck()
    expect(inferred).to_contain_text("cured (as asked)")
    assert "--" not in inferred.inner_text()
    choose_file(page, TRAINING_FILE, "wrong.xlsx", b"PK\x03\x04 is how a workbook starts")
    expect(page.locator("#trouble")).to_contain_text("wrong.xlsx is not a workbook")

    page.click("#start")
    expect(page.locator("#verdict .verdict")).to_contain_text("less error")
    expect(page.locator("#code")).to_contain_text("--sheet=new --drop=cured")
    model_file = downloaded(page, "#get-model")
    new_rows = mixes[["water", "age", "kind"]][:7]
    choose_file(page, NEW_ROWS_FILE, "new.csv", new_rows.drop(columns="age").to_csv(index=False).encode())
    expect(page.locator("#predictions-note")).to_contain_text("age")
    expect(page.locator("#prediction-downloads")).to_be_hidden()
    choose_file(page, NEW_ROWS_FILE, "new.csv", new_rows.to_csv(index=False).encode())
    expect(page.locator("#predictions tbody tr")).to_have_count(7)
    reload(page)
    predictions = pd.read_excel(downloaded(page, "#get-xlsx"), engine="calamine")
    np.testing.assert_allclose(predictions["prediction"], dp.load(model_file).predict(new_rows), rtol=1e-4)
    assert (predictions["lower"] < predictions["upper"]).all()

    assert page.locator("main img").count() == 0
    report = downloaded(page, "#get-report").read_text("utf-8")
    assert "&lt;img src=x" in report
    assert MARKUP not in report
    page.set_viewport_size(PHONE)
    assert fits_the_window(page)


def test_a_forecast_and_the_same_from_the_saved_model(open_page):
    months = np.arange(48)
    sales = pd.DataFrame({"month": pd.date_range("2020-01-01", periods=48, freq="MS")})
    sales["sales"] = 100 + months + 10 * np.sin(months * np.pi / 6).round(2)
    page = open_page("train")
    open_table(page, "sales.csv", sales, "sales")
    field(page, "task").select_option("forecast")
    field(page, "recipe").select_option("own")
    start(page, ahead=3, hidden=8, epochs=20)
    expect(page.locator("#view-title")).to_have_text("Forecast of sales")
    forecast = pd.read_csv(downloaded(page, "#get-csv"))
    assert forecast["month"].tolist() == ["2024-01-01", "2024-02-01", "2024-03-01"]
    model_file = downloaded(page, "#get-model")

    page = open_page("train")
    field(page, "data").select_option("table")
    choose_file(page, "#model-file", model_file.name, model_file.read_bytes())
    page.fill("#forecast-steps", "2")
    choose_file(page, NEW_ROWS_FILE, "again.csv", sales.to_csv(index=False).encode())
    again = pd.read_csv(downloaded(page, "#get-csv"))
    np.testing.assert_allclose(again["prediction"], forecast["prediction"][:2], rtol=1e-5)


def test_earlier_models_stay_and_a_stopped_one_is_marked(page):
    rows = line_of("y")
    open_table(page, "line.csv", rows, "y")
    field(page, "recipe").select_option("own")
    fail_next_request(page, "api/models/")
    start(page, hidden=3, epochs=20)
    choose_file(page, NEW_ROWS_FILE, "new.csv", rows.to_csv(index=False).encode())
    first = pd.read_csv(downloaded(page, "#get-csv"))["prediction"]
    open_table(page, "other.csv", line_of("w"), "w")
    expect(page.locator("#run-title")).to_have_text("line.csv, predicting y")

    start(page, epochs=2000)
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("Paused")
    page.click("#stop")
    expect(page.locator("#unfinished-note")).to_be_visible()
    reload(page)
    names = ["Model 1: y, from line.csv", "Model 2: w, from other.csv (stopped)"]
    expect(page.locator("#models option")).to_have_text(names)
    expect(page.locator("#predictions tbody tr")).to_have_count(len(rows))
    fail_next_request(page, "api/predictions")
    page.select_option("#models", label=names[0])
    page.click("#predict-again")
    expect(page.locator("#unfinished-note")).to_be_hidden()
    assert pd.read_csv(downloaded(page, "#get-csv"))["prediction"].equals(first)
    np.testing.assert_allclose(dp.load(downloaded(page, "#get-chosen-model")).predict(rows), first, rtol=1e-4)


def test_a_new_forecaster_goes_on_from_its_own_table(page):
    small = pd.DataFrame({"month": pd.date_range("2020-01-01", periods=48, freq="MS")})
    small["sales"] = 100 + 10 * np.sin(np.arange(48) * np.pi / 6).round(2)
    open_table(page, "small.csv", small, "sales")
    field(page, "task").select_option("forecast")
    start(page, ahead=3)
    page.fill("#forecast-steps", "2")
    choose_file(page, NEW_ROWS_FILE, "later.csv", small.to_csv(index=False).encode())
    expect(page.locator("#model-note")).to_contain_text("from the end of later.csv")

    open_table(page, "large.csv", small.assign(sales=small["sales"] + 9000), "sales")
    start(page, ahead=4)
    expect(page.locator("#model-note")).to_contain_text("from the end of large.csv")
    forecast = pd.read_csv(downloaded(page, "#get-csv"))["prediction"]
    np.testing.assert_allclose(forecast, [9100] * 4, atol=30)
    open_table(page, "line.csv", line_of("y"), "y")
    expect(field(page, "task")).to_have_value("")


def test_start_waits_for_a_table_that_is_on_its_way(page):
    open_table(page, "old.csv", line_of("y"), "y")
    page.evaluate("window.fetch = () => new Promise(() => {}); 0")
    choose_file(page, TRAINING_FILE, "new.csv", b"x,y")
    expect(page.locator("#training-file .note")).to_have_text("Reading the table…")
    page.click("#start")
    expect(page.locator("#trouble")).to_contain_text("still being read")


def test_charts_show_every_class_and_readable_millions(page):
    letters = [chr(code) for code in range(ord("A"), ord("Z") + 1)]
    numbers = np.random.default_rng(0).normal(size=(130, 3)).round(3)
    open_table(page, "letters.csv", pd.DataFrame(numbers, columns=list("abc")).assign(y=letters * 5), "y")
    field(page, "recipe").select_option("own")
    start(page, hidden=4, epochs=2)
    expect(page.locator("#status")).to_contain_text("Accuracy")
    assert set(letters) <= set(page.evaluate(RECORD_CHART_TEXTS))
    open_table(page, "prices.csv", line_of("price", slope=5e6), "price")
    start(page)
    expect(page.locator("#status")).to_contain_text("RMSE")
    texts = page.evaluate(RECORD_CHART_TEXTS)
    assert "20M" in texts
    assert not any("0000" in text for text in texts)


def messages_about_options(language):
    """Yields each message of the readers of tables that names an option."""
    places = ("data/", "tables/", "series/", "pipeline/table_facts.py", "metrics/summary.py")
    with (CATALOGUES / "zh.po").open("rb") as file:
        messages = list(read_po(file))
    for message in messages:
        paths = [path for path, _ in message.locations if path.startswith(places)]
        # The studio opens no folders, and offers neither --init nor --lags.
        is_reachable = any(Path(path).stem not in ("folders", "classic_network") for path in paths)
        if is_reachable and re.search(r" --[a-z]", message.id) and "--lags alone" not in message.id:
            yield re.sub(r"\{.*?\}", "…", message.id if language == "en" else message.string)


def test_messages_name_the_controls_of_the_page(page):
    reword = "async (texts) => texts.map((await import('/messages.js')).reword)"
    for language in LANGUAGES:
        reworded = page.evaluate(reword, list(messages_about_options(language)))
        assert len(reworded) > 40
        assert [text for text in reworded if re.search("--[a-z]", text)] == []
    assert page.evaluate(reword, ["give --split time"]) == ["give “Held-out rows” = “the latest”"]

    field(page, "data").select_option("table")
    choose_file(page, TRAINING_FILE, "强度.csv", line_of("抗压强度").to_csv(index=False).encode("gbk"))
    page.click("#training-file summary")
    field(page, "encoding").select_option("utf-8")
    expect(page.locator("#training-file .note")).to_contain_text("give its encoding with “Encoding”")
    field(page, "encoding").select_option("gb18030")
    expect(page.locator("#first-rows th").last).to_have_text("抗压强度")


def test_each_tab_has_its_own_language(open_page):
    english = open_page("train")
    chinese = open_page("train")
    for page in (english, chinese):
        open_table(page, "line.csv", line_of("y"), "y")
        expect(page.locator("#inferred")).to_contain_text("regression")
    chinese.click("#language")
    expect(chinese.locator("#inferred")).to_contain_text("回归")
    for page in (english, chinese):
        page.click("#start")
    expect(chinese.locator("#verdict .verdict")).to_contain_text("模型的误差")
    expect(english.locator("#verdict")).to_contain_text("The model has")
    assert "的预测报告" in downloaded(chinese, "#get-report").read_text("utf-8")
    reload(english)
    expect(english.locator("#tab-train")).to_have_text("Train")
