"""A table, read and understood: the rows to learn from, those to test on, and what was inferred."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deltaprop.checks import check_choice, check_count
from deltaprop.data.chunks import Pieces, in_pieces
from deltaprop.data.frames import with_targets
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.sampling import survey
from deltaprop.data.table import Table
from deltaprop.errors import MissingTargetError, SettingError
from deltaprop.models.tables.examples import read_examples
from deltaprop.models.tables.inference import infer_schema
from deltaprop.models.tables.schema import Examples, Schema, notes_of, series_schema
from deltaprop.runtime.cluster import Cluster

MOST_LAGS = 2000


@dataclass(frozen=True)
class Wishes:
    """What the user said about a table."""

    target: ColumnNames = None
    test: Any = None
    test_last: int | None = None
    task: str | None = None
    drop: ColumnNames = None
    keep: ColumnNames = None
    lags: int | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)


@dataclass
class Problem:
    name: str
    schema: Schema
    training: Examples
    testing: Examples | None
    dropped: dict[str, str]
    notes: list[str]
    rows: int  # to learn from
    pieces: Pieces | None = None  # of a large table, of which `training` is a sample
    last: int = 0  # rows at the end of those pieces that are to be tested on
    large_test: Pieces | None = None  # `testing` is then its first piece

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "task": "classification" if self.schema.classifies else "regression",
            "targets": [column.name for column in self.schema.targets],
            "inputs": [column.name for column in self.schema.inputs],
            "dropped": self.dropped,
        }

    def lines(self) -> list[tuple[str, str]]:
        tested = self.last or (0 if self.testing is None or self.large_test else len(self.testing.y))
        schema, tests = self.schema, f", and {tested:,} to test" * bool(tested)
        targets, classes = ", ".join(column.name for column in schema.targets), schema.classes
        task = "regression" if classes is None else f"classification into {len(classes)} classes"
        kinds = {
            kind: [each.name for each in schema.inputs if each.kind == kind]
            for kind in ("number", "boolean", "category", "date")
        }
        inputs = [("", f"{kind}: {_some(names)}") for kind, names in kinds.items() if names]
        inputs = [("", f"its last {schema.lags} values")] if schema.lags else inputs
        dropped = _some([f"{name} ({why})" for name, why in self.dropped.items()])
        return [
            ("Data", f"{self.name}: {self.rows:,} rows{tests}"),
            ("Target", f"{targets}: {'forecasting' if schema.lags else task}"),
            ("Inputs", inputs[0][1]),
            *inputs[1:],
            *([("Dropped", dropped)] if dropped else []),
            *(("Note", note) for note in self.notes),
        ]


def _some(names: list[str], most: int = 30) -> str:
    return "; ".join(names[:most]) + f"; and {len(names) - most:,} more" * (len(names) > most)


def understand(
    data: Any,
    wishes: Wishes,
    schema: Schema | None = None,
    cluster: Cluster | None = None,
    streams: bool = True,
) -> Problem:
    """With a `schema`, that of an earlier model, nothing is inferred."""
    last = 0 if wishes.test_last is None else check_count("test_last", wishes.test_last)
    is_series = bool(wishes.lags or (schema and schema.lags))
    pieces = in_pieces(data, wishes.reading, cluster) if streams and not is_series else None
    if pieces:
        named = wishes.target if schema is None else [column.name for column in schema.targets]
        table, positions, total, targets = survey(pieces, named)
        pieces = pieces if len(table) < total else None
    else:
        table, targets = with_targets(data, wishes.reading)
        positions, total = np.arange(len(table)), len(table)
    if last >= total:
        raise SettingError(f"{table.name} has {total:,} rows: --test-last must leave some to train on.")
    whole = table
    if last and not is_series:
        table = whole.select(np.flatnonzero(positions < total - last))
    dropped, remarks = dict[str, str](), list[str]()
    if schema is None:
        schema, dropped, remarks = _infer(table, targets or table.find(wishes.target), wishes, total - last)
    elif (
        any(each is not None for each in (wishes.task, wishes.drop, wishes.keep))
        or wishes.lags not in (None, schema.lags)
        or (wishes.target is not None and table.find(wishes.target) != schema.locate(table, schema.targets))
    ):
        raise SettingError(
            "A model keeps its target and its inputs when it goes on: leave those options out."
        )
    (training, troubles), testing, large_test = schema.read_examples(table), None, None
    if last and is_series:  # the test rows look back into the training rows
        if last >= len(training.y):
            raise SettingError(
                f"The series has {len(training.y):,} usable steps: --test-last must leave some."
            )
        training, testing = training.select(slice(-last)), training.select(slice(-last, None))
    elif last and not pieces:
        testing = schema.read_examples(whole.select(np.arange(total - last, total)))[0]
    notes = [*table.notes, *notes_of([] if pieces else troubles)]
    if wishes.test is not None:
        large_test = None if is_series else in_pieces(wishes.test, wishes.reading, cluster)
        test = next(large_test.map(lambda piece, start: piece)) if large_test else wishes.test
        testing, troubles = read_examples(schema, test, wishes.reading, is_piece=bool(large_test))
        notes += notes_of([] if large_test else troubles)
    rows, last = (total - last, last) if pieces else (len(training.y), 0)
    return Problem(
        table.name, schema, training, testing, dropped, notes + remarks, rows, pieces, last, large_test
    )


def _infer(
    table: Table, targets: list[str], wishes: Wishes, rows: int
) -> tuple[Schema, dict[str, str], list[str]]:
    task = (
        None if wishes.task is None else check_choice("task", wishes.task, ("regression", "classification"))
    )
    targets = targets or (table.columns if wishes.lags and len(table.columns) == 1 else [])
    if len(table.columns) == 1 and wishes.lags is None:
        raise MissingTargetError(
            f"{table.name} has only one column: to forecast it from its last N values, give --lags N."
        )
    if not targets:
        raise MissingTargetError(
            f"The columns of {table.name} are {table.listing()}. Say which to predict, with --target.",
            table.columns,
        )
    if wishes.lags is None:
        return infer_schema(table, targets, task, table.find(wishes.drop), table.find(wishes.keep), rows)
    if (
        check_count("lags", wishes.lags) > min(MOST_LAGS, len(table) - 2)
        or task == "classification"
        or wishes.keep
    ):
        raise SettingError(
            f"A series is forecast from its last values, at most {min(MOST_LAGS, len(table) - 2):,} here: "
            "lower --lags, and leave out --task and --keep."
        )
    schema, dropped, notes = series_schema(table, targets, wishes.lags), table.find(wishes.drop), []
    if set(dropped) & set(targets):
        raise SettingError("The target is named in --drop too: choose one.")
    if schema.clock and schema.clock.name in dropped:
        schema = replace(schema, clock=None)
    reasons = {name: "unknown for the future" for name in table.columns if name not in targets}
    if schema.clock:
        reasons[schema.clock.name] = "it only orders the rows"
        if table.column(schema.clock.name).n_unique() < len(table):
            notes.append(
                f"Rows with the same {schema.clock.name} count as steps in turn: keep one series to a file."
            )
    return schema, reasons, notes
