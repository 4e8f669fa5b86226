"""Every message is marked in the source, and has a translation with the same placeholders."""

import ast
import re
import runpy
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import deltaprop as dp
from deltaprop.language import CATALOGUES, ENGLISH, LANGUAGES

SOURCE = Path(dp.__file__).parent
TESTS = Path(__file__).parent
PLACEHOLDER = re.compile(r"(?<!\{)\{\w+[^{}]*\}|%\(\w+\)[sr]|%[sr]")
OPTION = re.compile(r"--[a-z][a-z-]*")
# A text is taken for prose if a word stands beside another word or a placeholder.
PROSE = re.compile(r"[A-Za-z]{2}[,:.;]? \(?(\{\} )?[A-Za-z]|[a-z] \{\}|\{\}[,:.]? \(?[a-z]{2}")
# These folders write code, which stays in English. Only their errors are messages.
CODE_WRITERS = ("jit/", "engines/cpu/", "engines/gpu/", "models/export/", "tables/features.py")
COPIED_INTO_EXPORTS = "models/export/row_reader.py"
USERS_ERRORS = ("SettingError", "DataError", "ShapeError")


@pytest.fixture(scope="module", params=[language for language in LANGUAGES if language != ENGLISH])
def messages(request):
    with (CATALOGUES / f"{request.param}.po").open("rb") as file:
        return [message for message in read_po(file) if message.id]


@pytest.fixture(scope="module")
def modules():
    paths = sorted(SOURCE.rglob("*.py"))
    return {path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text("utf-8")) for path in paths}


def called_name(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def unmarked_prose(node):
    """Yields the texts under a node that look like prose. Docstrings and patterns don't count."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or called_name(node).startswith("re."):
        return
    text = node.value if isinstance(node, ast.Constant) else None
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.JoinedStr):
        text = "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in children)
        children = [part for part in children if not isinstance(part, ast.Constant)]
    if isinstance(text, str) and PROSE.search(text) and not re.search(r"<[a-z!]", text):
        yield text.strip().splitlines()[0]
    if called_name(node) in ("tr", "translatable") and isinstance(node.args[0], ast.Constant):
        children.remove(node.args[0])
    for child in children:
        yield from unmarked_prose(child)


def test_the_catalogue_has_just_the_messages_of_the_source(messages):
    """If this fails, run tools/update_catalogue.py, and translate what it lists."""
    wanted = runpy.run_path(str(TESTS.parent / "tools" / "update_catalogue.py"))["extract_messages"]()
    translated = {(each.context, each.id) for each in messages if each.string and not each.fuzzy}
    assert translated == {(each.context, each.id) for each in wanted if each.id}


@pytest.mark.parametrize("pattern", [PLACEHOLDER, OPTION])
def test_a_translation_keeps_the_placeholders_and_the_options(messages, pattern):
    differing = [
        message.id
        for message in messages
        if set(pattern.findall(message.id)) != set(pattern.findall(message.string))
    ]
    assert differing == []


def test_no_message_is_left_unmarked(modules):
    """If this fails, put the text in `tr`. If it is no message, list it in not_messages.txt."""
    found = set()
    for name, tree in modules.items():
        parts = [tree]
        if name.startswith(CODE_WRITERS):
            parts = [node for node in ast.walk(tree) if called_name(node) in USERS_ERRORS]
        if name != COPIED_INTO_EXPORTS:
            found |= {f"{name}: {text}" for part in parts for text in unmarked_prose(part)}
    lines = (TESTS / "not_messages.txt").read_text("utf-8").splitlines()
    assert found == {line for line in lines if not line.startswith("#")}


def test_the_search_for_unmarked_messages_finds_them():
    code = """
warn(f"Row {row} is empty.")
print(tr("Saved {path}", path=path or "the output"), "utf-8")
print(tr(f"Formatted too early: {path}"))
"""
    expected = ["Row {} is empty.", "the output", "Formatted too early: {}"]
    assert list(unmarked_prose(ast.parse(code))) == expected


def test_each_call_fills_in_just_the_placeholders_of_its_message(modules):
    calls = [node for tree in modules.values() for node in ast.walk(tree) if called_name(node) == "tr"]
    assert len(calls) > 1000
    for call in calls:
        if isinstance(call.args[0], ast.Constant):
            names = set(re.findall(r"(?<!\{)\{(\w+)", call.args[0].value))
            assert names == {keyword.arg for keyword in call.keywords}, call.args[0].value


def test_nothing_is_translated_while_it_is_imported(modules):
    """Such a text would keep the language of the first request. Constants are marked with `translatable`."""

    def runs_on_import(node):
        yield node
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        for child in [node.args] if is_function else ast.iter_child_nodes(node):
            yield from runs_on_import(child)

    early = [name for name, tree in modules.items() if "tr" in map(called_name, runs_on_import(tree))]
    assert early == []
