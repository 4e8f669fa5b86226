"""This module tells the user how the rows are split, and which question a score answers."""

from collections.abc import Sequence

import numpy as np

from deltaprop.data.columns import UNSEEN
from deltaprop.data.table import Table
from deltaprop.language import tr
from deltaprop.tables.dependence.row_evidence import Dependence
from deltaprop.tables.options import AS_ASKED


def describe_split(dependence: Dependence, has_test_rows: bool) -> str:
    """Returns the split, the evidence for it, and the options that change it."""
    names = _names(dependence)
    if dependence.split == "time":
        split = (
            tr("later rows are held out, by {names}", names=names)
            if names
            else tr("later rows are held out, in the file's order")
        )
        if dependence.is_within_classes:
            split = tr("{split}, within each class or series", split=split)
        options = tr("--split random, --time NAME or --group NAME")
    elif dependence.split == "group":
        split = tr("whole groups are held out")
        options = tr("--split random, --group NAME or --time NAME")
    else:
        split = tr("rows are held out at random")
        options = tr("--time NAME, --group NAME or --split time")
    if has_test_rows:
        split = tr("for validation, {split}", split=split)
    if dependence.reason == AS_ASKED:
        return tr("{split}, as asked.", split=split)
    return tr(
        "{split}, since {reason}. {options} changes that.",
        split=split,
        reason=dependence.reason,
        options=options,
    )


def ask_question(dependence: Dependence, all_dependences: Sequence[Dependence]) -> str:
    """Returns the question that a score answers. That of a random split depends on what it is set against."""
    if dependence.split == "time":
        return tr("How well will it predict later rows?")
    if dependence.split == "group" and not dependence.columns:
        return tr("How well will it predict a new specimen?")
    if dependence.split == "group":
        return tr("How well will it predict a new {names}?", names=_names(dependence))
    for other in all_dependences:
        if other.split == "time":
            return tr("How well can it fill in rows between the known ones?")
        if other.split == "group" and not other.columns:
            return tr("How well will it predict more rows of a known specimen?")
        if other.split == "group":
            return tr(
                "How well will it predict more rows of a known {names}?",
                names=_names(other),
            )
    return tr("How well will it predict new rows like these?")


def warn_of_test_rows(dependence: Dependence, training: Table, test: Table) -> list[str]:
    """Returns a note if the user's test rows are closer to the training rows than new rows will be."""
    if len(dependence.columns) != 1 or dependence.columns[0].name not in test.columns:
        return []
    (column,) = dependence.columns
    known, tested = (column.read(table, column.name).values for table in (training, test))
    if dependence.split == "group":
        count = np.count_nonzero(np.isin(tested, known))
        warning = tr(
            "{count:,} of the {test_count:,} test rows have a {column_name} that is in the training rows "
            "too, so the score may flatter the model.",
            count=count,
            test_count=len(test),
            column_name=column.name,
        )
    else:
        # A period that the training rows lack counts as a later one.
        count = np.count_nonzero(
            (tested < np.nanmax(known)) & ((tested != UNSEEN) | (column.kind != "category"))
        )
        warning = tr(
            "{count:,} of the {test_count:,} test rows are earlier than the last training row, "
            "by {column_name}, so the score may flatter the model.",
            count=count,
            test_count=len(test),
            column_name=column.name,
        )
    return [warning] if count else []


def _names(dependence: Dependence) -> str:
    return tr(" and ").join(column.name for column in dependence.columns)
