import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import mypy.api
import nbformat
import numpy as np
import pytest
import scipy.io
from drawing import page_of, saved
from helpers import run_python, write
from nbclient import NotebookClient

from deltaprop.cli import main
from deltaprop.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]


NOT_RUN = {"studio", "--scheduler", "--device", "--seconds"}


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(examples(page, "sh")).splitlines()
    return [
        shlex.split(line.partition(" > ")[0], comments=True)[1:]
        for line in lines
        if line.startswith("deltaprop ")
    ]


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.fixture
def users_files():
    """What the manual's examples name: its own example files, and two that a reader would bring."""
    shutil.copytree(ROOT / "docs" / "examples", ".", dirs_exist_ok=True)
    wave = np.sin(np.arange(120) / 4)
    scipy.io.savemat("data.mat", {"x": np.array([np.roll(wave, 1), np.roll(wave, 2)]), "t": wave**2})
    for digit in "24":
        write(f"signs/{digit}/1.png", saved(page_of(digit)))


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run_in_order(page, users_files):
    for words in commands(page):
        assert build_parser().parse_args(words).command if NOT_RUN & set(words) else main(words) == 0, words


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:Rows? [0-9]:UserWarning")  # data.md shows rows that are left out.
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_in_order(page, users_files, capsys):
    names = {}
    for example in examples(page):
        exec(example, names)
    assert "nan" not in capsys.readouterr().out.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([\w.#/-]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in list(map(anchor_of, headings)), link


def test_the_api_page_is_current():
    script = runpy.run_path(str(ROOT / "tools" / "api_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run python tools/api_page.py"


def test_the_notebook_runs_and_shows_its_work():
    notebook = nbformat.read(ROOT / "docs" / "xor-to-mnist.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [kind for output in outputs for kind in output.get("data", {})]
    assert (shown.count("text/markdown"), shown.count("image/png")) == (1, 4)
    printed = "".join(output.get("text", "") for output in outputs)
    assert "The gradient is wrong for W1." in printed
    assert "test 97." in printed


def test_the_examples_in_docstrings_run():
    """They run in a process of their own, since one of them registers an activation."""
    source = ROOT / "src"
    paths = [path for path in source.rglob("*.py") if ">>>" in path.read_text("utf-8")]
    modules = [".".join(path.relative_to(source).with_suffix("").parts) for path in paths]
    script = f"""
import doctest, importlib
results = [doctest.testmod(importlib.import_module(name)) for name in {modules}]
print(sum(result.failed for result in results), "of", sum(result.attempted for result in results))
"""
    output = run_python(script).stdout
    assert re.fullmatch(r"0 of \d{3}\n", output), output


def test_the_examples_pass_mypy():
    """The examples leave their own functions without annotations, as most users do."""
    scripts = [
        str(write(f"example_{page.stem.replace('-', '_')}.py", "".join(examples(page))))
        for page in PAGES
        if examples(page)
    ]
    options = [
        "--check-untyped-defs",
        "--allow-redefinition",
        "--ignore-missing-imports",
        "--follow-imports=silent",
    ]
    report, errors, status = mypy.api.run([*options, f"--cache-dir={os.devnull}", *scripts])
    assert status == 0, report + errors
