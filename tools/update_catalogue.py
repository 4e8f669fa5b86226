"""Brings the catalogues up to date with the source. Run it after you add, change or remove a message."""

import ast
import json
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "src" / "deltaprop"
MARKERS = {"tr": None, "translatable": None}


def extract_messages() -> Catalog:
    """Returns all the messages of the package, without translations."""
    template = Catalog()
    for path in sorted(PACKAGE.rglob("*.py")):
        place = [(path.relative_to(PACKAGE).as_posix(), 0)]
        if path.parent.name == "experiments" and path.stem != "__init__":
            docstring = ast.get_docstring(ast.parse(path.read_text("utf-8"))) or ""
            template.add(docstring.splitlines()[0], locations=place)  # `deltaprop lab` prints this line.
        for _, message, _, _ in extract_from_file("python", path, MARKERS):
            template.add(message, locations=place)

    page_texts = "studio/page/texts.json"
    for key, text in json.loads((PACKAGE / page_texts).read_text("utf-8")).items():
        template.add(text, locations=[(page_texts, 0)], context=key)
    return template


def update(path: Path, template: Catalog) -> None:
    with path.open("rb") as file:
        catalogue = read_po(file)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for message in catalogue:
        if "%(" not in message.id:
            message.flags.discard("python-format")  # Babel takes the per cent sign of {share:.0%} for one.
    with path.open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)
    missing = [message.id for message in catalogue if not message.string]
    print(f"{path.name}: {len(missing)} to translate", *missing, sep="\n  ")


if __name__ == "__main__":
    messages = extract_messages()
    for catalogue_file in (PACKAGE / "locales").glob("*.po"):
        update(catalogue_file, messages)
