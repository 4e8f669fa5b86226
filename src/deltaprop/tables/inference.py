"""This module infers what a training table means: the task, the inputs, and how its rows are related."""

from typing import NamedTuple

import numpy as np

from deltaprop.arithmetic import ceil_div
from deltaprop.data.columns import Column, as_classes, infer_column
from deltaprop.data.table import Table
from deltaprop.errors import DataError, MissingTargetError, SettingError
from deltaprop.language import tr, translatable
from deltaprop.tables.column_roles import IDENTIFIER, LeakCheck, why_uninformative
from deltaprop.tables.dependence.choice import choose_dependences
from deltaprop.tables.dependence.clocks import find_clocks
from deltaprop.tables.dependence.groups import holds_labels
from deltaprop.tables.dependence.row_evidence import Dependence, Evidence
from deltaprop.tables.options import AS_ASKED, TableOptions
from deltaprop.tables.schema import Schema
from deltaprop.tables.target_kind import MAX_CLASSES, why_classes

MAX_CHECKED_ROWS = 50_000  # Looking for leaks in more rows would only take longer.
MIN_ROWS_PER_CLASS = 20  # This applies beyond `MAX_CLASSES`.
ALWAYS_ALLOWED_CLASSES = 20
MAX_NEAR_COPY_NOTES = 5
MAX_EXAMINED_OTHERS = 100  # This many of the columns that the user left out may still tell the time or group.


class Inference(NamedTuple):
    schema: Schema
    dropped: dict[str, str]  # This gives the reason for each column that was left out.
    notes: list[str]
    dependences: list[Dependence]  # Their keys have an element for each row of the table.
    task_reason: str = ""  # This is empty unless the task was a choice.


class _Targets(NamedTuple):
    columns: tuple[Column, ...]
    classifies: bool
    reason: str
    rows: np.ndarray  # These are the positions of the rows that have a target.
    y: np.ndarray  # This holds the targets of those rows.


class _NamedColumns(NamedTuple):
    """These are the columns that the user's options name."""

    drop: list[str]
    keep: list[str]
    time: list[str]
    group: list[str]


def infer_schema(table: Table, options: TableOptions, total_rows: int) -> Inference:
    """Infers the schema of a table, which may be a sample from one of `total_rows`."""
    if len(table.columns) == 1:
        raise MissingTargetError(
            tr(
                "{table_name} has only one column: to forecast its next N steps, give --ahead N.",
                table_name=table.name,
            )
        )
    check_has_targets(table)
    named = _find_named_columns(table, options)
    columns, values = _read_columns(table, named, options.task)
    dropped = dict.fromkeys(named.drop, AS_ASKED)
    kept = set(named.keep)
    candidates = [name for name in columns if name not in table.targets and name not in dropped]
    reasons = {
        name: why_uninformative(columns[name], values[name]) for name in candidates if name not in kept
    }
    dropped |= {name: reason for name, reason in reasons.items() if reason}
    inputs = [name for name in candidates if name not in dropped]
    if not inputs:
        raise _no_inputs(table, dropped)

    targets = _infer_targets(table, columns, values, options.task)
    checks = _prepare_leak_checks(columns, values, inputs, targets)
    checks = {name: check for name, check in checks.items() if name not in kept}
    dropped |= _misleading_columns(checks, len(inputs), total_rows)
    inputs = [name for name in inputs if name not in dropped]

    others = {name: column for name, column in columns.items() if name not in table.targets}
    labelled = (
        values if len(targets.rows) == len(table) else {name: values[name][targets.rows] for name in others}
    )
    evidence = Evidence(others, labelled, inputs, targets.y, targets.classifies)
    dependences = choose_dependences(evidence, options.split, named.time, named.group)
    group_name = _name_of_groups(dependences[0], evidence)
    if group_name in inputs and group_name not in kept and len(inputs) > 1:
        dropped[group_name] = translatable("it names the groups, and new rows will have new ones")
        inputs.remove(group_name)

    clocks = set(find_clocks(evidence))  # New rows will have these, however closely a trend follows them.
    near_copies = [
        name
        for name, check in checks.items()
        if len(inputs) > 1 and name not in dropped and name not in clocks and check.nearly_repeats_target()
    ]
    used = tuple(columns[name] for name in inputs)
    schema = Schema(tuple(table.columns), table.named, used, targets.columns, targets.classifies)
    dependences = [_for_all_rows(dependence, targets.rows, len(table)) for dependence in dependences]
    return Inference(schema, dropped, _describe_near_copies(near_copies), dependences, targets.reason)


def infer_dependences(table: Table, schema: Schema) -> list[Dependence]:
    """Returns how the rows are related, for a table whose schema comes from an earlier model."""
    examples, _ = schema.read_examples(table)
    if not len(examples):
        return []
    assert examples.positions is not None
    columns = {column.name: column for column in schema.inputs}
    values = dict(zip(columns, examples.x.T, strict=True))
    evidence = Evidence(columns, values, schema.input_names, examples.y, schema.classifies)
    dependences = choose_dependences(evidence, split=None, time=[], group=[])
    return [_for_all_rows(dependence, examples.positions, len(table)) for dependence in dependences]


def _find_named_columns(table: Table, options: TableOptions) -> _NamedColumns:
    """Finds the columns of each option. Those of --inputs count as kept, and all others as dropped."""
    found = {name: table.find(getattr(options, name)) for name in ("drop", "keep", "inputs", "time", "group")}
    found["target"] = list(table.targets)
    conflicts = [("drop", "keep"), *(("target", name) for name in ("drop", "inputs", "time", "group"))]
    for first, second in conflicts:
        if in_both := sorted(set(found[first]) & set(found[second])):
            raise SettingError(
                tr(
                    "Column {column!r} is named in --{first} and in --{second}: choose one.",
                    column=in_both[0],
                    first=first,
                    second=second,
                )
            )
    drop = found["drop"]
    keep = found["keep"]
    if options.inputs is not None:
        wanted = (set(found["inputs"]) - set(drop)) | set(keep) | set(table.targets)
        drop = [name for name in table.columns if name not in wanted]
        keep = [name for name in table.columns if name in wanted]
    return _NamedColumns(drop, keep, found["time"], found["group"])


def _read_columns(
    table: Table, named: _NamedColumns, task: str | None
) -> tuple[dict[str, Column], dict[str, np.ndarray]]:
    """Returns each column's kind and its values. One that the user left out may be unreadable."""
    left_out = [name for name in named.drop if name not in named.time + named.group]
    optional = set(left_out)
    skipped = set(left_out[MAX_EXAMINED_OTHERS:])
    columns = {}
    values = {}
    for name in table.columns:
        if name in skipped:
            continue
        try:
            column = infer_column(table, name, is_quantity=task == "regression" and name in table.targets)
            values[name] = column.read(table, name).values
            columns[name] = column
        except DataError:
            if name not in optional:
                raise
    return columns, values


def _prepare_leak_checks(
    columns: dict[str, Column], values: dict[str, np.ndarray], inputs: list[str], targets: _Targets
) -> dict[str, LeakCheck]:
    step = ceil_div(len(targets.rows), MAX_CHECKED_ROWS)
    checked = {name: values[name][targets.rows[::step]] for name in inputs}
    some_inputs = list(checked.values())[:MAX_EXAMINED_OTHERS]
    y = targets.y[::step]
    target_names = [column.name for column in targets.columns]
    return {
        name: LeakCheck(columns[name], checked[name], y, targets.classifies, some_inputs, target_names)
        for name in inputs
    }


def _name_of_groups(dependence: Dependence, evidence: Evidence) -> str | None:
    """Returns the column that only names the groups, and so can tell nothing about a new one."""
    if dependence.split != "group" or len(dependence.columns) != 1:
        return None
    (column,) = dependence.columns
    return column.name if holds_labels(column, evidence.values[column.name]) else None


def _for_all_rows(dependence: Dependence, rows: np.ndarray, row_count: int) -> Dependence:
    """Gives a key to the rows without a target too, so that a row's position finds its key."""
    keys = np.zeros(row_count)
    keys[rows] = dependence.keys
    return dependence._replace(keys=keys)


def check_has_targets(table: Table) -> None:
    if not table.targets:
        raise MissingTargetError(
            tr(
                "The columns of {table_name} are {listing}. Say which to predict, with --target.",
                table_name=table.name,
                listing=table.listing(),
            ),
            table.columns,
        )


def _describe_near_copies(names: list[str]) -> list[str]:
    """Returns a note for each column that nearly gives the target. A spectrum's many bands share one."""
    notes = [
        tr("{name} alone nearly gives the target away: --drop it, if new rows won't have it.", name=name)
        for name in names[:MAX_NEAR_COPY_NOTES]
    ]
    if others := names[MAX_NEAR_COPY_NOTES:]:
        notes.append(
            tr(
                "The same holds for {count:,} more of the columns, from {others} on.",
                count=len(others),
                others=others[0],
            )
        )
    return notes


def _misleading_columns(checks: dict[str, LeakCheck], input_count: int, total_rows: int) -> dict[str, str]:
    """Returns the identifiers and the copies of the target, which are to be dropped.

    If that would drop every input, the copies are kept. If it still would, nothing is dropped.
    """
    reasons = {name: check.why_misleading(total_rows) for name, check in checks.items()}
    misleading = {name: reason for name, reason in reasons.items() if reason}
    if len(misleading) == input_count:  # With y = 2x, the copy is all that there is to learn from.
        misleading = {name: reason for name, reason in misleading.items() if reason == IDENTIFIER}
    return misleading if len(misleading) < input_count else {}


def _no_inputs(table: Table, dropped: dict[str, str]) -> DataError:
    if len(table) == 1:
        return DataError(tr("{table_name} has only one row: give more to learn from.", table_name=table.name))
    useless = [
        tr(" ({name!r} is {reason})", name=name, reason=tr(reason))
        for name, reason in dropped.items()
        if reason != AS_ASKED
    ]
    return DataError(
        tr(
            "{table_name} has no column to predict from{useless}: give some, or --ahead N for a series.",
            table_name=table.name,
            useless="".join(useless[:3]),
        )
    )


def _infer_targets(
    table: Table, columns: dict[str, Column], values: dict[str, np.ndarray], task: str | None
) -> _Targets:
    y = np.stack([values[name] for name in table.targets], axis=1)
    rows = np.flatnonzero(~np.isnan(y).any(axis=1))
    if not len(rows):
        raise DataError(
            tr(
                "The target is empty in every row of {table_name}: choose another with --target.",
                table_name=table.name,
            )
        )
    y = y[rows]
    targets = tuple(columns[name] for name in table.targets)
    classifies, reason = _choose_task(table, targets, y, task)
    if classifies:
        if len(targets) == 1:
            targets = (as_classes(table, targets[0]),)
        else:
            y = y.argmax(axis=1)[:, None]
        _check_class_count(table, len(np.unique(y)), len(y))
    return _Targets(targets, classifies, reason, rows, y)


def _choose_task(
    table: Table, targets: tuple[Column, ...], y: np.ndarray, task: str | None
) -> tuple[bool, str]:
    """Returns whether the task is classification and, if we chose that ourselves, why."""
    are_words = any(column.kind in ("category", "date") for column in targets)
    if len(targets) > 1:
        is_one_hot = np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()
        if is_one_hot:
            return task != "regression", "" if task else tr("each row has one 1")
        if are_words or task == "classification":
            raise SettingError(
                tr("A model predicts several quantities, or one column of classes: train one for each.")
            )
        return False, ""
    (target,) = targets
    if target.kind == "date" or (are_words and task == "regression"):
        raise DataError(
            tr(
                "Column {target_name!r} of {table_name} holds no numbers to predict: choose another.",
                target_name=target.name,
                table_name=table.name,
            )
        )
    if task is not None:
        return task == "classification", ""
    if target.kind != "number":
        return True, ""
    if reason := why_classes(target.name, y[:, 0]):
        return True, reason
    could_be_classes = not (y % 1).any() and len(np.unique(y)) <= min(MAX_CLASSES, len(y) / 2)
    return False, tr("its whole numbers are taken as amounts") if could_be_classes else ""


def _check_class_count(table: Table, classes: int, rows: int) -> None:
    name = table.targets[0]
    if classes < 2:
        raise DataError(
            tr(
                "Every row of {table_name} has the same {name!r}: give at least two classes.",
                table_name=table.name,
                name=name,
            )
        )
    are_too_many = classes > max(MAX_CLASSES, rows // MIN_ROWS_PER_CLASS)
    are_mostly_single_rows = classes > max(ALWAYS_ALLOWED_CLASSES, rows / 2)
    if are_too_many or are_mostly_single_rows:
        raise DataError(
            tr(
                "Column {name!r} has {classes:,} different values in {rows:,} rows, so they aren't classes: "
                "choose another --target, or mend the cells that aren't numbers.",
                name=name,
                classes=classes,
                rows=rows,
            )
        )
