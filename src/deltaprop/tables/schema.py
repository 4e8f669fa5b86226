"""A schema says which columns a model takes and predicts, and reads them from any table that has them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deltaprop.data.cells import DistinctCells
from deltaprop.data.columns import KIND_NAMES, Column, parse_columns
from deltaprop.data.pixel_evidence import PIXELS
from deltaprop.data.reading_notes import describe_reading
from deltaprop.data.spellings.number_text import LARGEST
from deltaprop.data.table import Table, name_key
from deltaprop.data.variables.partners import find_test_partners
from deltaprop.errors import DataError, ShapeError
from deltaprop.examples import UNKNOWN_CLASS, Examples
from deltaprop.language import tr, translatable
from deltaprop.tables.remarks import CellsRead, ParseErrors, Remark, SkippedRows

MAX_MISSING_LISTED = 10


@dataclass(frozen=True)
class Schema:
    """The fields are what the model file stores.

    Attributes:
        layout: Every column of the training table, by which a table without names is matched.
        named: Whether the training table had names.
        inputs: The columns that the model takes.
        targets: The columns that it predicts. Classes are one column, or several with a 1 in each row.
        classifies: Whether the targets are classes.
        lags: For a series, the number of past values that the model takes.
        clock: For a series, the column that puts the rows in order.
    """

    layout: tuple[str, ...]
    named: bool
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]
    classifies: bool
    lags: int = 0
    clock: Column | None = None

    @cached_property
    def input_names(self) -> list[str]:
        return [column.name for column in self.inputs]

    @cached_property
    def target_names(self) -> list[str]:
        return [column.name for column in self.targets]

    @property
    def classes(self) -> np.ndarray | None:
        if not self.classifies:
            return None
        return self.targets[0].labels if len(self.targets) == 1 else np.array(self.target_names)

    @cached_property
    def _layout_without_targets(self) -> list[str]:
        targets = set(self.target_names)
        return [name for name in self.layout if name not in targets]

    @property
    def could_be_of_images(self) -> bool:
        """Whether the training table had a column for each pixel of an image, and a label."""
        if len(self.targets) != 1 or len(self._layout_without_targets) != PIXELS:
            return False
        # A model of a file without names expects the columns of that file, in the same order.
        was_trained_on_arrays = self.target_names == ["y"]
        return self.named or was_trained_on_arrays

    def has_same_names(self, table: Table) -> bool:
        """Returns whether a table has a column named like each of the training table's, targets aside."""
        return table.named and set(self._layout_without_targets) <= set(table.columns)

    def read_inputs(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Returns a row of numbers for each row, and a mask of the cells that couldn't be parsed."""
        return read_columns(table, self.inputs, self.find_columns(table, self.inputs))

    def read_examples(self, table: Table) -> tuple[Examples, list[Remark]]:
        """Returns the rows that can be learnt from or scored, and remarks on how the cells were read."""
        names = self.find_columns(table, self.inputs)
        x, errors = read_columns(table, self.inputs, names)
        y, target_remarks = self.read_targets(table)
        remarks = [
            *target_remarks,
            *_describe_readings(table, self.inputs, names, are_targets=False),
            *describe_errors(table, self.inputs, names, errors),
        ]
        has_target = ~np.isnan(y).any(axis=1)
        has_input = ~np.isnan(x).all(axis=1)  # A row of totals may have a target but no inputs.
        remarks += _describe_skipped(translatable("input"), table.row_numbers[has_target & ~has_input])
        new_labels = None
        if self.classifies and len(self.targets) > 1:
            y = _classes_of_one_hot(y)
        elif self.classifies and (y == UNKNOWN_CLASS).any():
            texts, inverse = DistinctCells.of(table.column(self.find_targets(table)[0]))
            labels = np.array([text.strip() for text in texts], object)[inverse]
            new_labels = np.where(y[:, 0] == UNKNOWN_CLASS, labels, "")
        examples = Examples(x, y, table.row_numbers, table.start + np.arange(len(table)), new_labels)
        is_usable = has_target & has_input
        return (examples if is_usable.all() else examples.select(is_usable)), remarks

    def read_targets(self, table: Table) -> tuple[np.ndarray, list[Remark]]:
        """Returns a column for each target, and remarks on its cells and on the rows that have none."""
        names = self.find_targets(table)
        y, errors = read_columns(table, self.targets, names)
        skipped = _describe_skipped(translatable("target"), table.row_numbers[np.isnan(y).any(axis=1)])
        readings = _describe_readings(table, self.targets, names, are_targets=True)
        return y, [*readings, *describe_errors(table, self.targets, names, errors), *skipped]

    def find_targets(self, table: Table) -> list[str]:
        """Returns the table's name for each target. Targets that the user named are taken in their order."""
        if not table.targets:
            return self.find_columns(table, self.targets)
        if len(table.targets) != len(self.targets):
            raise ShapeError(
                tr(
                    "The data has {count} target columns, but the model has {targets_count}.",
                    count=len(table.targets),
                    targets_count=len(self.targets),
                )
            )
        return list(table.targets)

    def find_columns(self, table: Table, columns: Sequence[Column]) -> list[str]:
        """Finds columns by name if both tables have names, and otherwise by position."""
        wanted = [column.name for column in columns]
        targets = set(table.targets)
        available = [name for name in table.columns if name not in targets]
        if table.named and set(wanted) <= set(available):
            return wanted
        if table.named and self.named:
            if taken := [name for name in wanted if name in targets]:
                raise DataError(
                    tr(
                        "The model needs {taken!r} as an input: name another column as the target.",
                        taken=taken[0],
                    )
                )
            return _find_by_name(table, wanted, available)

        used = self.target_names if self.lags else self.input_names
        for layout in (self.layout, self._layout_without_targets, used):
            if len(layout) == len(available) and set(wanted) <= set(layout):
                names = dict(zip(layout, available, strict=True))
                return [names[name] for name in wanted]
        raise ShapeError(
            tr(
                "{table_name} has {count} columns, which go by position for lack of names: "
                "give the {layout_count} of the training data or, to predict, the {used_count} that count.",
                table_name=table.name,
                count=len(available),
                layout_count=len(self.layout),
                used_count=len(used),
            )
        )


def _find_by_name(table: Table, wanted: list[str], available: list[str]) -> list[str]:
    """Finds each column by its exact name, or else whatever its letter case and spacing."""
    names = {name_key(name): name for name in available} | {name: name for name in available}
    # A model that learnt from P_train takes P_test in its place.
    partners = find_test_partners(available, [name for name in wanted if "train" in name.lower()])
    names = {training_name: name for name, training_name in partners.items()} | names
    keys = [name if name in names else name_key(name) for name in wanted]
    missing = [repr(name) for name, key in zip(wanted, keys, strict=True) if key not in names]
    if missing:
        listed = ", ".join(missing[:MAX_MISSING_LISTED])
        raise DataError(
            tr(
                "{table_name} lacks {listed}: its columns are {listing}.",
                table_name=table.name,
                listed=listed,
                listing=table.listing(),
            )
        )
    return [names[key] for key in keys]


def read_columns(table: Table, columns: Sequence[Column], names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns a number for each cell of the named columns, and a mask of those that couldn't be parsed."""
    values, errors = parse_columns(table, columns, names)
    is_mostly_errors = errors.sum(axis=0) > max(2, len(table) / 2)
    for index in np.flatnonzero(is_mostly_errors).tolist():
        if columns[index].kind != "category":  # A new category is no error, however common it is.
            raise _unreadable_column(table, columns[index], names[index], errors[:, index])
    return values, errors


def _unreadable_column(table: Table, column: Column, name: str, is_error: np.ndarray) -> DataError:
    row = int(is_error.argmax())
    cell = table.describe_cell(name, row)
    first, last = table.row_numbers[[0, -1]]
    # The table may be only one chunk of a file, so the message says which rows were counted.
    extent = tr(
        "{count:,} cells in rows {first:,} to {last:,} can't be used",
        count=is_error.sum(),
        first=first,
        last=last,
    )
    if column.kind == "number" and _is_too_large(table.column(name)[row]):
        return DataError(
            tr(
                "{cell} is too large, and {extent}: give finite numbers of at most {largest:g}.",
                cell=cell,
                extent=extent,
                largest=LARGEST,
            )
        )
    return DataError(
        tr(
            "{cell} is no {cell_name}, and {extent}: the model needs {kind}s there.",
            cell=cell,
            cell_name=column.cell_name,
            extent=extent,
            kind=tr(KIND_NAMES[column.kind]),
        )
    )


def _is_too_large(cell: object) -> bool:
    with suppress(ValueError):
        return abs(float(str(cell))) > LARGEST
    return False


def describe_errors(
    table: Table, columns: Sequence[Column], names: list[str], errors: np.ndarray
) -> list[ParseErrors]:
    """Returns a remark for each column with cells that couldn't be parsed. New categories don't count."""
    remarks = []
    for index in np.flatnonzero(errors.any(axis=0)).tolist():
        column, name, is_error = columns[index], names[index], errors[:, index]
        if column.kind != "category":
            first_cell = table.describe_cell(name, int(is_error.argmax()))
            remarks.append(ParseErrors(name, column.cell_name, first_cell, int(is_error.sum())))
    return remarks


def _describe_readings(
    table: Table, columns: Sequence[Column], names: list[str], are_targets: bool
) -> list[Remark]:
    return [
        CellsRead(name, note.topic, are_targets, note.clause)
        for column, name in zip(columns, names, strict=True)
        for note in describe_reading(table, column, name, are_targets)
    ]


def _describe_skipped(lacking: str, row_numbers: np.ndarray) -> list[Remark]:
    return [SkippedRows(lacking, int(row_numbers[0]), len(row_numbers))] if len(row_numbers) else []


def _classes_of_one_hot(y: np.ndarray) -> np.ndarray:
    has_one_class = np.nansum(y, axis=1) == 1
    classes = np.where(has_one_class, np.nan_to_num(y).argmax(axis=1), UNKNOWN_CLASS)
    return classes[:, None].astype(float)
