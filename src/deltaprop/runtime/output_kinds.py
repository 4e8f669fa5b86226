"""An output replaces only an earlier output of its own kind. Any other file may be the user's own work.

A saved model doesn't know where its training file is now, so the content of a file has to tell what it is.
"""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from deltaprop.language import LANGUAGES, catalogue, translatable

EXPLANATION_TITLE = translatable("One step of backpropagation in a {shape} network")
START_BYTES = 1024
MAX_HEADER_BYTES = 2**24
WORKBOOK_AUTHOR = "deltaprop"  # Excel puts the user's name in its place when it saves the workbook again.
PICTURE_COMMENT = "Drawn by deltaprop"  # It tells our pictures from the user's photos.


PAGE_MARK = '<meta name="generator" content="deltaprop">'  # It tells a translated report from other pages.


class OutputKind(NamedTuple):
    name: str  # A message says that a file "is not an earlier" one of these.
    recognises: Callable[[Path], bool]


def starting_with(name: str, *starts: bytes) -> OutputKind:
    """Returns the kind of the files that begin with one of these."""
    return OutputKind(name, lambda path: _read_start(path).startswith(starts))


def _read_start(path: Path, size: int = START_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size).removeprefix(codecs.BOM_UTF8)


def _is_model(path: Path) -> bool:
    """The name is enough, so that a damaged model can be replaced too."""
    return path.suffix == ".safetensors" or b'{"__metadata__":{"deltaprop":' in _read_start(path)


def _is_page(path: Path) -> bool:
    pattern = rb'<!doctype html><html lang="en">.*<title>(Model report<|Predicting )'
    start = _read_start(path)
    return PAGE_MARK.encode() in start or re.match(pattern, start, re.DOTALL) is not None


def _is_explanation(path: Path) -> bool:
    """Its first line is the title, which may be in any language."""
    first_line = _read_start(path).decode(errors="replace").removeprefix("# ").partition("\n")[0].rstrip()
    title = re.sub(r"\d+(-\d+)+", "{shape}", first_line)
    return any(title == catalogue(language).gettext(EXPLANATION_TITLE) for language in LANGUAGES)


def _is_report_workbook(path: Path) -> bool:
    return _read_workbook_facts(path) == (WORKBOOK_AUTHOR, "summary")


def _is_table_of_predictions(path: Path) -> bool:
    """A table to which the user has added a last column, such as the measured values, no longer counts."""
    if path.suffix.lower() == ".xlsx":  # The first release left the author empty.
        return _read_workbook_facts(path) in [(WORKBOOK_AUTHOR, "predictions"), ("", "predictions")]
    names = _read_column_names(path)
    # The command `read` writes these.
    if [name for name in names if name != "page"] == ["file", "text", "confidence", "doubtful", "note"]:
        return True
    has_prediction = any(re.fullmatch(r"prediction(_.*)?", name, re.DOTALL) for name in names)
    return has_prediction and names[-1].split("_")[0] in ("prediction", "confidence", "upper", "warning")


def _is_workbook_of_read_tables(path: Path) -> bool:
    """Such tables have no header of their own, so as CSV they can't be told from the user's data."""
    author, sheet = _read_workbook_facts(path) or ("", "")
    return author == WORKBOOK_AUTHOR and sheet.startswith("table 1")


def _read_workbook_facts(path: Path) -> tuple[str, str] | None:
    """Returns who saved a workbook last, and the name of its first sheet. An edited one gives None."""
    try:
        with zipfile.ZipFile(path) as book:
            with book.open("docProps/core.xml") as file:
                properties = file.read(START_BYTES)
            with book.open("xl/workbook.xml") as file:
                sheet = re.search(rb'<sheet name="([^"]*)"', file.read(MAX_HEADER_BYTES))
    except Exception:  # A damaged archive can raise errors of many types.
        return None
    author = re.search(rb"<cp:lastModifiedBy>([^<]*)", properties)
    # Some programs keep the author when they save a workbook again, but they change the time.
    times = set(re.findall(rb"<dcterms:(?:created|modified)[^>]*>([^<]*)", properties))
    if author is None or sheet is None or len(times) > 1:
        return None
    return author[1].decode(errors="replace"), sheet[1].decode(errors="replace")


def _read_column_names(path: Path) -> list[str]:
    """Returns the header of a Parquet or text table, or nothing if the file has none."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            from pyarrow.parquet import read_schema  # It is slow to import, and seldom needed.

            return list(read_schema(path).names)
        text = io.StringIO(_read_start(path, MAX_HEADER_BYTES).decode(errors="replace"), newline="")
        return next(csv.reader(text, delimiter="\t" if suffix == ".tsv" else ","), [])
    except (csv.Error, ValueError, OSError):
        return []


MODEL = OutputKind(translatable("model"), _is_model)
PAGE = OutputKind(translatable("report"), _is_page)
REPORT_WORKBOOK = OutputKind(translatable("report"), _is_report_workbook)
PREDICTIONS = OutputKind(translatable("table of predictions"), _is_table_of_predictions)
READ_TABLES = OutputKind(translatable("workbook of read --table"), _is_workbook_of_read_tables)
EXPLANATION = OutputKind(translatable("explanation"), _is_explanation)
PICTURE = OutputKind(
    translatable("picture of deltaprop"), lambda path: PICTURE_COMMENT.encode() in _read_start(path)
)
