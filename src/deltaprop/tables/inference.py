"""This module infers a schema from a training table: the task, and which columns are inputs."""

from typing import NamedTuple

import numpy as np

from deltaprop.arithmetic import ceil_div
from deltaprop.data.columns import Column, as_classes, infer_column
from deltaprop.data.table import Table
from deltaprop.errors import DataError, MissingTargetError, SettingError
from deltaprop.tables.column_roles import IDENTIFIER, LeakCheck, why_uninformative
from deltaprop.tables.options import TableOptions
from deltaprop.tables.schema import Schema
from deltaprop.tables.target_kind import MAX_CLASSES, holds_classes

MAX_CHECKED_ROWS = 50_000  # Looking for leaks in more rows would only take longer.
MIN_ROWS_PER_CLASS = 20  # This applies beyond `MAX_CLASSES`.
ALWAYS_ALLOWED_CLASSES = 20
MAX_NEAR_COPY_NOTES = 5


class Inference(NamedTuple):
    schema: Schema
    dropped: dict[str, str]  # This gives the reason for each column that was left out.
    notes: list[str]


class _Targets(NamedTuple):
    columns: tuple[Column, ...]
    classifies: bool
    checked_rows: np.ndarray  # These are the positions of the rows in which the inputs are checked for leaks.
    y: np.ndarray  # This holds the targets of those rows.


def infer_schema(table: Table, options: TableOptions, total_rows: int) -> Inference:
    """Infers the schema of a table, which may be a sample from one of `total_rows`."""
    if len(table.columns) == 1:
        raise MissingTargetError(
            f"{table.name} has only one column: to forecast it from its last N values, give --lags N."
        )
    check_has_targets(table)
    drop = table.find(options.drop)
    keep = table.find(options.keep)
    named = [*table.targets, *drop, *keep]
    for name in named:
        if named.count(name) > 1:
            raise SettingError(f"Column {name!r} is named in two of --target, --drop and --keep: choose one.")

    columns = {name: infer_column(table, name) for name in table.columns if name not in drop}
    values = {name: column.read(table, name)[0] for name, column in columns.items()}
    reasons = {name: why_uninformative(columns[name], values[name]) for name in columns}
    uninformative = {name: reason for name, reason in reasons.items() if reason and name not in named}
    inputs = [name for name in columns if name not in table.targets and name not in uninformative]
    if not inputs:
        raise _no_inputs(table, uninformative)

    targets = _infer_targets(table, columns, values, inputs, options.task)
    checks = {
        name: LeakCheck(columns[name], values[name][targets.checked_rows], targets.y, targets.classifies)
        for name in inputs
        if name not in keep
    }
    misleading = _misleading_columns(checks, len(inputs), table.named, total_rows)
    used = tuple(columns[name] for name in inputs if name not in misleading)
    near_copies = [
        name
        for name, check in checks.items()
        if len(used) > 1 and name not in misleading and check.nearly_repeats_target()
    ]
    notes = _describe_near_copies(near_copies)
    schema = Schema(tuple(table.columns), table.named, used, targets.columns, targets.classifies)
    return Inference(schema, dict.fromkeys(drop, "as asked") | uninformative | misleading, notes)


def check_has_targets(table: Table) -> None:
    if not table.targets:
        raise MissingTargetError(
            f"The columns of {table.name} are {table.listing()}. Say which to predict, with --target.",
            table.columns,
        )


def _describe_near_copies(names: list[str]) -> list[str]:
    """Returns a note for each column that nearly gives the target. A spectrum's many bands share one."""
    notes = [
        f"{name} alone nearly gives the target away: --drop it, if new rows won't have it."
        for name in names[:MAX_NEAR_COPY_NOTES]
    ]
    if others := names[MAX_NEAR_COPY_NOTES:]:
        notes.append(f"The same holds for {len(others):,} more of the columns, from {others[0]} on.")
    return notes


def _misleading_columns(
    checks: dict[str, LeakCheck], input_count: int, named: bool, total_rows: int
) -> dict[str, str]:
    """Returns the identifiers and the copies of the target, which are to be dropped.

    If that would drop every input, the copies are kept. If it still would, nothing is dropped.
    """
    reasons = {name: check.why_misleading(named, total_rows) for name, check in checks.items()}
    misleading = {name: reason for name, reason in reasons.items() if reason}
    if len(misleading) == input_count:  # With y = 2x, the copy is all that there is to learn from.
        misleading = {name: reason for name, reason in misleading.items() if reason == IDENTIFIER}
    return misleading if len(misleading) < input_count else {}


def _no_inputs(table: Table, uninformative: dict[str, str]) -> DataError:
    if len(table) == 1:
        return DataError(f"{table.name} has only one row: give more to learn from.")
    reasons = "".join(f" ({name!r} is {reason})" for name, reason in list(uninformative.items())[:3])
    return DataError(
        f"{table.name} has no column to predict from{reasons}: give some, or --lags N for a series."
    )


def _infer_targets(
    table: Table,
    columns: dict[str, Column],
    values: dict[str, np.ndarray],
    inputs: list[str],
    task: str | None,
) -> _Targets:
    y = np.stack([values[name] for name in table.targets], axis=1)
    rows = np.flatnonzero(~np.isnan(y).any(axis=1))
    if not len(rows):
        raise DataError(f"The target is empty in every row of {table.name}: choose another with --target.")
    y = y[rows]
    x = np.stack([values[name][rows] for name in inputs], axis=1)
    targets = tuple(columns[name] for name in table.targets)
    classifies = _classifies(table, targets, y, x[:, ~np.isnan(x).all(axis=0)], task)
    if classifies:
        if len(targets) == 1:
            targets = (as_classes(table, targets[0]),)
        else:
            y = y.argmax(axis=1)[:, None]
        _check_class_count(table, len(np.unique(y)), len(y))
    step = ceil_div(len(rows), MAX_CHECKED_ROWS)
    return _Targets(targets, classifies, rows[::step], y[::step])


def _classifies(
    table: Table, targets: tuple[Column, ...], y: np.ndarray, x: np.ndarray, task: str | None
) -> bool:
    """Returns whether the task is classification, and refuses a task that the targets don't allow."""
    are_words = any(column.kind in ("category", "date") for column in targets)
    if len(targets) > 1:
        is_one_hot = np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()
        if is_one_hot:
            return task != "regression"
        if are_words or task == "classification":
            raise SettingError(
                "A model predicts several quantities, or one column of classes: train one for each."
            )
        return False
    (target,) = targets
    if target.kind == "date" or (are_words and task == "regression"):
        raise DataError(
            f"Column {target.name!r} of {table.name} holds no numbers to predict: choose another."
        )
    if task is not None:
        return task == "classification"
    return target.kind != "number" or holds_classes(target.name, y[:, 0], x)


def _check_class_count(table: Table, classes: int, rows: int) -> None:
    name = table.targets[0]
    if classes < 2:
        raise DataError(f"Every row of {table.name} has the same {name!r}: give at least two classes.")
    are_too_many = classes > max(MAX_CLASSES, rows // MIN_ROWS_PER_CLASS)
    are_mostly_single_rows = classes > max(ALWAYS_ALLOWED_CLASSES, rows / 2)
    if are_too_many or are_mostly_single_rows:
        raise DataError(
            f"Column {name!r} has {classes:,} different values in {rows:,} rows, so they aren't classes: "
            "choose another --target, or mend the cells that aren't numbers."
        )
