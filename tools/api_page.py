"""Writes docs/api.md from the signatures and docstrings of the public API.

Run `python tools/api_page.py` after you change one of them. A test fails while the page is out of date.
"""

import inspect
import re
import textwrap
from pathlib import Path

import deltaprop as dp

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
WIDTH = 100
FIRST_NAMES = ["train", "search", "load", "Model", "Progress", "load_data", "show", "read", "Network"]
MODULE_FUNCTIONS = {
    "lab": ["run", "Scoreboard"],
    "plots": ["curves", "fits", "boundary", "images", "weights", "mistakes", "of_classifier"],
}
# These members serve other parts of the package, or other libraries.
INTERNAL_MEMBERS = {
    "Activation": {"is_built_in"},
    "Model": {"combine", "contribution", "count_seen", "factor", "link", "open_data", "outputs"},
    "Network": {"parameters"},
}
HIDDEN_PREFIXES = ("_", "onnx_", "set_")
INTRODUCTION = """\
# Python API

<!-- tools/api_page.py writes this page from the docstrings. Edit those, and run it again. -->

This page lists the public functions and classes. To use them, write `import deltaprop as dp`.
`help()` shows the same text in Python, with an example for most methods too.
For an introduction, see [Tables](tables.md#from-python) or [Network](network.md)."""


def signature(name: str, function) -> str:
    """Returns a code block with the arguments and their defaults. Type annotations are left out."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    line = f"{name}{inspect.Signature(parameters)}"
    return code_block("text", textwrap.fill(line, WIDTH, subsequent_indent="    "))


def code_block(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"


def bullet_list(entries: str) -> str:
    """Turns entries such as "x, y: Meaning." into bullets. An indented line continues its entry."""
    bullets = []
    for entry in re.split(r"\n(?=\S)", entries):
        names, _, meaning = " ".join(entry.split()).partition(": ")
        quoted_names = ", ".join(f"`{name}`" for name in names.split(", "))
        bullets.append(f"- {quoted_names}: {meaning}")
    return "\n".join(bullets)


def docstring(item: object, has_example: bool) -> list[str]:
    """Returns the paragraphs of a docstring in Markdown."""
    text, *sections = re.split(r"^(\w+):\n", inspect.getdoc(item) or "", flags=re.MULTILINE)
    paragraphs = [text.strip()]
    for title, indented_body in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented_body).strip()
        if title == "Example":
            if has_example:
                paragraphs.append(code_block("pycon", body))
        elif title == "Args":
            paragraphs.append(bullet_list(body))
        elif title in ("Attributes", "Raises"):
            paragraphs += [f"**{title}:**", bullet_list(body)]
        else:
            paragraphs.append(f"**{title}:** {body}")
    return paragraphs


def is_own_method(name: str, member: object) -> bool:
    """Tells whether a member is a method of ours, and not scikit-learn's or a second name for a method."""
    return (
        inspect.isfunction(member) and member.__module__.startswith("deltaprop") and member.__name__ == name
    )


def members(cls: type) -> list[str]:
    """Returns the paragraphs about a class's public methods and properties."""
    paragraphs = []
    for name, member in inspect.getmembers(cls):
        if name.startswith(HIDDEN_PREFIXES) or name in INTERNAL_MEMBERS.get(cls.__name__, ()):
            continue
        heading = f"### {cls.__name__}.{name}"
        if isinstance(member, property):
            paragraphs += [heading, *docstring(member, has_example=False)]
        elif is_own_method(name, member):
            paragraphs += [heading, signature(name, member), *docstring(member, has_example=False)]
    return paragraphs


def describe(name: str, item: object) -> list[str]:
    is_error = inspect.isclass(item) and issubclass(item, Exception)
    paragraphs = [] if is_error else [signature(f"dp.{name}", item)]
    return paragraphs + docstring(item, has_example=True)


def page() -> str:
    names = FIRST_NAMES + sorted(set(dp.__all__) - set(FIRST_NAMES))
    contents = ", ".join(f"[`{name}`](#{name.lower()})" for name in [*names, *MODULE_FUNCTIONS])
    paragraphs = [INTRODUCTION, contents]
    for name in names:
        item = getattr(dp, name)
        paragraphs += [f"## {name}", *describe(name, item)]
        if inspect.isclass(item):
            paragraphs += members(item)
    for module, functions in MODULE_FUNCTIONS.items():
        paragraphs.append(f"## {module}")
        for name in functions:
            item = getattr(getattr(dp, module), name)
            paragraphs += [f"### {module}.{name}", *describe(f"{module}.{name}", item)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
