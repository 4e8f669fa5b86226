"""From a training table and the user's wishes to a `Schema`."""

import numpy as np

from deltaprop.data.columns import Column, as_classes, infer_column
from deltaprop.data.table import Table
from deltaprop.errors import DataError, SettingError
from deltaprop.models.tables import roles
from deltaprop.models.tables.schema import Schema
from deltaprop.models.tables.task import MOST_CLASSES, holds_classes

JUDGED_ROWS = 50_000  # more would only take longer


def infer_schema(
    table: Table, targets: list[str], task: str | None, drop: list[str], keep: list[str], rows: int
) -> tuple[Schema, dict[str, str], list[str]]:
    """The schema, why each column that it leaves out was dropped, and notes on doubtful ones.

    The table may be a sample of more `rows`.
    """
    if both := [name for name in targets + keep if name in drop] + [name for name in targets if name in keep]:
        raise SettingError(f"Column {both[0]!r} is named in two of --target, --drop and --keep: choose one.")
    dropped = dict.fromkeys(drop, "as asked")
    columns = {name: infer_column(table, name) for name in table.columns if name not in drop}
    values = {name: column.read(table, name)[0] for name, column in columns.items()}
    for name in columns:
        if name not in targets + keep and (reason := roles.tells_nothing(columns[name], values[name])):
            dropped[name] = reason
    inputs = [name for name in columns if name not in targets and name not in dropped]
    if not inputs:
        if len(table) == 1:
            raise DataError(f"{table.name} has only one row: give more to learn from.")
        why = "".join(
            f" ({name!r} is {reason})" for name, reason in list(dropped.items())[:3] if name not in drop
        )
        raise DataError(
            f"{table.name} has no column to predict from{why}: give some, or --lags N for a series."
        )

    y = np.stack([values[name] for name in targets], axis=1)
    judged = np.flatnonzero(~np.isnan(y).any(axis=1))
    if not len(judged):
        raise DataError(f"The target is empty in every row of {table.name}: choose another with --target.")
    x = [values[name][judged] for name in inputs if not np.isnan(values[name][judged]).all()]
    target_columns = [columns[name] for name in targets]
    classifies = _classifies(table, target_columns, y[judged], np.reshape(x, (len(x), len(judged))).T, task)
    if classifies:
        y = y if len(targets) == 1 else np.nan_to_num(y).argmax(axis=1)[:, None]
        target_columns = target_columns if len(targets) > 1 else [as_classes(table, target_columns[0])]
        _check_classes(table, targets[0], len(np.unique(y[judged])), len(judged))

    sample = judged[:: -(-len(judged) // JUDGED_ROWS)]
    suspects = {
        name: roles.misleads(columns[name], values[name][sample], table.named, y[sample], classifies, rows)
        for name in inputs
        if name not in keep
    }
    misleading = {name: reason for name, reason in suspects.items() if reason}
    if len(misleading) == len(inputs):  # y = 2x: then they are all that there is to learn from
        misleading = {name: why for name, why in misleading.items() if "identifier" in why}
    dropped |= misleading if len(misleading) < len(inputs) else {}
    used = tuple(columns[name] for name in inputs if name not in dropped)
    notes = [
        f"{column.name} alone nearly gives the target away: --drop it, if new rows won't have it."
        for column in used * (len(used) > 1)
        if column.name not in keep
        and roles.nearly_decides(values[column.name][sample], y[sample], classifies)
    ]
    return Schema(tuple(table.columns), table.named, used, tuple(target_columns), classifies), dropped, notes


def _classifies(table: Table, targets: list[Column], y: np.ndarray, x: np.ndarray, task: str | None) -> bool:
    if len(targets) > 1 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return task != "regression"
    words = [column for column in targets if column.kind in ("category", "date")]
    if len(targets) > 1 and (words or task == "classification"):
        raise SettingError(
            "A model predicts several quantities, or one column of classes: train one for each."
        )
    if words and (task == "regression" or words[0].kind == "date"):
        raise DataError(
            f"Column {words[0].name!r} of {table.name} holds no numbers to predict: choose another."
        )
    if task is not None:
        return task == "classification"
    return len(targets) == 1 and (targets[0].kind != "number" or holds_classes(targets[0].name, y[:, 0], x))


def _check_classes(table: Table, name: str, classes: int, rows: int) -> None:
    if classes < 2:
        raise DataError(f"Every row of {table.name} has the same {name!r}: give at least two classes.")
    if classes > max(MOST_CLASSES, rows // 20) or classes > max(20, rows / 2):
        raise DataError(
            f"Column {name!r} has {classes:,} different values in {rows:,} rows, so they aren't classes: "
            "choose another --target, or mend the cells that aren't numbers."
        )
