"""This module loads the labelled real pictures, and sets a third of each set aside.

The reader is tuned on the other two thirds. Published figures come from the third that is set aside.
"""

import csv
import zipfile
from pathlib import Path
from typing import NamedTuple

ARCHIVES = ("pages", "amounts", "photos", "grids")
TABLE_SETS = ("grids", "photos/tables")  # These are scored by their cells, and not as lines.


class Case(NamedTuple):
    """A case is a picture file's name and bytes, with its true text. `|` parts the lines of that text."""

    name: str
    content: bytes
    text: str
    alphabet: str
    is_set_aside: bool


def read_sets(folder, set_aside):
    """Returns the cases of each set, by its name: those that are set aside, or else the others."""
    sets = {}
    for archive_name in ARCHIVES:
        for case in _read_archive(Path(folder, f"{archive_name}.zip")):
            subfolder, _, _ = case.name.rpartition("/")
            name = f"{archive_name}/{subfolder}" if subfolder else archive_name
            if case.is_set_aside == set_aside:
                sets.setdefault(name, []).append(case)
    return sets


def _read_archive(path):
    with zipfile.ZipFile(path) as archive:
        rows = list(csv.DictReader(archive.read("labels.csv").decode().splitlines()))
        groups = [_group(path.stem, row) for row in rows]
        groups_set_aside = sorted(set(groups) - {None})[::3]
        for index, (row, group) in enumerate(zip(rows, groups, strict=True)):
            is_set_aside = index % 3 == 2 if group is None else group in groups_set_aside
            content = archive.read(row["file"])
            yield Case(row["file"], content, row["text"], row.get("alphabet", "digits"), is_set_aside)


def _group(archive_name, row):
    """Returns what a picture shares with others that must stay on its side, or None if it stands alone."""
    if archive_name == "grids":
        puzzle, _ = row["file"].split("-")
        return puzzle
    if row["file"].startswith("pages/"):
        return row["source"]
    return None
