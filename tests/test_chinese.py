"""What a user sees in Chinese."""

import json
import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from helpers import run_python
from matplotlib.font_manager import fontManager
from wcwidth import width

import deltaprop as dp
from deltaprop import plots
from deltaprop.cli import main
from deltaprop.language import LANGUAGE_VARIABLES, current_language, keeping_language, tr, using_language
from deltaprop.report.chart import label_dates

QUICK = ["--plain", "--hidden", "4", "--epochs", "3", "--seed", "0"]
# Two English words in a row are a sentence that was missed. Options and names don't stand so.
ENGLISH_WORDS = re.compile(r"(?<![-\w])(?!deltaprop)[A-Za-z]{2,} [a-z]{2,}\b")


@pytest.fixture
def table(mixes):
    renamed = mixes.rename(columns={"water": "水{0}%s", "psi": "磅"})
    renamed.replace({"fly ash": "粉煤灰"}).to_csv("配比.csv", index=False)
    return ["配比.csv", "--target", "强度"]


def printed(capsys, *words, status=0):
    assert main(words) == status
    return "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_TW:en"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "DELTAPROP_LANG": "en"}, "en"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
        ({"LANGUAGE": "fr:zh_CN"}, "zh"),
        ({"LANGUAGE": "en:zh"}, "en"),
    ],
)
def test_the_system_chooses_the_language(variables, expected):
    others = {name: value for name, value in os.environ.items() if name not in LANGUAGE_VARIABLES}
    script = "from deltaprop.language import current_language; print(current_language())"
    assert run_python(script, env=others | variables).stdout.strip() == expected


def test_english_help_loads_no_library_for_chinese():
    script = """
import sys
from deltaprop.cli import main
main([])
print(sorted({"babel", "wcwidth", "numpy"} & set(sys.modules)))
"""
    assert run_python(script).stdout.endswith("[]\n")


@pytest.mark.parametrize("command", ["", "train", "predict", "read", "lab", "explain", "studio"])
def test_the_help_is_chinese_and_fits_the_terminal(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit):
        main([*command.split(), "--help", "--lang=zh"])
    text = capsys.readouterr().out
    assert text.startswith("用法")
    assert "show " not in text.replace("    show ", "")
    assert max(width(line) for line in text.splitlines() if not line.startswith("示例")) <= 80
    assert current_language() == "en"


def test_mistakes_are_explained_in_chinese(capsys, table):
    assert "没有 '{价格}' 列" in printed(
        capsys, "--lang", "zh", "train", table[0], "--target", "{价格}", status=1
    )
    with pytest.raises(SystemExit):
        main(["train", "--lang", "zh_CN"])
    assert "缺少必需的参数" in capsys.readouterr().err


def test_training_speaks_chinese_in_straight_columns(capsys, table):
    assert main(["train", *table, *QUICK, "--compare", "--lang", "zh"]) == 0
    text = "".join(capsys.readouterr()).partition("接下来")[0].replace("\r", "\n")
    assert ENGLISH_WORDS.findall(text) == []
    assert "水{0}%s" in text
    assert "行编号" in text
    headings = re.findall(r"^\w+\N{FULLWIDTH COLON} *", text, re.MULTILINE)
    assert len(headings) > 5
    assert set(map(width, headings)) == {10}
    scores = re.findall(r"^( {10}\S.*?  +)\S+ \+/-", text, re.MULTILINE)
    assert len(scores) == 6
    assert len(set(map(width, scores))) == 1


def test_keys_and_columns_stay_and_each_language_replaces_the_others_files(capsys, table):
    outputs = ["-o", "m.safetensors", "--report", "r.html", "--report", "r.xlsx", "--json"]
    results = []
    for language in ("zh", "en", "zh"):
        assert main(["train", *table, *QUICK, *outputs, "--lang", language]) == 0
        scores = json.loads(capsys.readouterr().out)
        assert main(["predict", "m.safetensors", table[0], "-o", "p.csv", "--lang", language]) == 0
        assert main(["explain", "-o", "step.md", "--lang", language]) == 0
        capsys.readouterr()
        sheets = pd.read_excel("r.xlsx", sheet_name=None, engine="calamine")
        columns = {name: list(sheet) for name, sheet in sheets.items()}
        results.append((set(scores), scores["recipe"], columns, list(pd.read_csv("p.csv"))))
    assert results[0] == results[1]
    assert "一步反向传播" in Path("step.md").read_text("utf-8")
    page = Path("r.html").read_text("utf-8")
    assert '<html lang="zh">' in page
    visible = re.sub(r"<style.*?</style>|<[^>]*>", "\n", page, flags=re.DOTALL)
    assert ENGLISH_WORDS.findall(visible) == []
    # The model was trained in Chinese, and works in English.
    assert "RMSE:" in printed(capsys, "evaluate", "m.safetensors", table[0])


def test_train_takes_the_language_as_a_keyword(mixes):
    model = dp.train(mixes, "强度", plain=True, epochs=2, seed=0, verbose=False, lang="zh")
    assert model.scores["verdict"].startswith("模型")
    with pytest.raises(dp.DeltapropError, match="choose en or zh"):
        dp.search(mixes, "强度", lang="fr")
    with pytest.raises(dp.DeltapropError, match="没有"):
        dp.train(mixes, targt="强度", lang="zh")


@pytest.mark.parametrize(
    ("name", "title"),
    [("强度", "强度的预测报告"), ("psi", "psi 的预测报告"), ("水 胶 比", "水 胶 比的预测报告")],
)
def test_a_space_stands_only_beside_a_latin_value(name, title):
    with using_language("zh"):
        assert tr("Predicting {targets}", targets=name) == title


def test_a_chart_has_no_english_months():
    plot, axes = plots.chart("", "", "")
    axes.plot([19_700, 19_900], [1, 2])
    with using_language("zh"):
        label_dates(axes)
    plot.draw_without_rendering()
    assert "2024-03" in [label.get_text() for label in axes.get_xticklabels()]


def test_redirected_errors_are_utf_8_like_the_output():
    command = [sys.executable, "-m", "deltaprop", "export", "无", "-o", "m.c", "--lang", "zh"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "gbk"})
    assert "无" in result.stderr.decode("utf-8")


def test_another_thread_or_process_gets_the_language_only_with_its_task():
    with using_language("zh"), ThreadPoolExecutor(1) as pool:
        task = pickle.loads(pickle.dumps(keeping_language(current_language)))
        assert pool.submit(task).result() == "zh"
    assert (task(), current_language()) == ("zh", "en")


def test_a_chart_says_that_it_has_no_chinese_font(monkeypatch):
    monkeypatch.setattr(plots, "CHINESE_FONTS", ())
    with using_language("zh"), pytest.warns(UserWarning, match="中文字体"):
        dp.plots.curves({"train": [3, 2, 1]}).save("loss.png")


@pytest.mark.filterwarnings("error")
def test_a_chart_finds_a_font_that_is_newer_than_matplotlibs_list(monkeypatch):
    if not plots._find_chinese_fonts():
        pytest.skip("No Chinese font is installed")
    older_list = [font for font in fontManager.ttflist if font.name.startswith("DejaVu")]
    monkeypatch.setattr(fontManager, "ttflist", older_list)
    plots._add_new_fonts.cache_clear()
    with using_language("zh"):
        assert dp.plots.curves({"train": [3, 2, 1]}).save("loss.png").exists()
