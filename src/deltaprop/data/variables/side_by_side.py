"""This module puts variables side by side, as the columns of one table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltaprop.data.formats.matrices import NamedArray
from deltaprop.data.from_arrays import from_columns
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.table_size import check_width
from deltaprop.errors import DataError
from deltaprop.language import tr, translatable

_OBJECT_ADVICE = translatable(
    "in MATLAB, turn a table into an array with table2array, or save it with writetable"
)


class SampleMatrix(NamedTuple):
    """These are a variable's values, with a row for each sample."""

    name: str
    values: np.ndarray
    is_turned: bool

    def column_names(self) -> list[str]:
        width = self.values.shape[1]
        return [self.name] if width == 1 else [f"{self.name}[{index}]" for index in range(width)]


def arrange(
    variables: Sequence[NamedArray], needed: Sequence[str], name: str
) -> tuple[list[SampleMatrix], list[str]]:
    """Returns the variables that make one table, and notes on the others.

    Plain arrays of numbers must all fit the table, and so must the variables that are `needed`.
    Texts and the fields of structs often describe the data, so they are left out if they don't fit.
    """
    arrays = [variable for variable in variables if variable.has_several_values]
    required = [array for array in arrays if _is_plain(array) or array.name in needed]
    rows = _count_rows(arrays, required)
    unreadable = ", ".join(variable.name for variable in variables if variable.values is None)
    if unreadable and not arrays:
        raise DataError(
            tr(
                "{name} holds only objects that can't be read ({unreadable}): {object_advice}.",
                name=name,
                unreadable=unreadable,
                object_advice=tr(_OBJECT_ADVICE),
            )
        )
    if rows is None:
        raise DataError(
            tr(
                "The arrays in {name} don't make one table ({variables}): choose some with --sheet A,B.",
                name=name,
                variables=_describe(arrays or variables),
            )
        )

    matrices = [_with_rows(array, rows) for array in arrays if rows in _sides(array)]
    notes = []
    if unreadable:
        notes.append(
            tr(
                "These variables can't be read, and were left out: {unreadable}. To use one, "
                "{object_advice}.",
                unreadable=unreadable,
                object_advice=tr(_OBJECT_ADVICE),
            )
        )
    if misfits := [array for array in arrays if rows not in _sides(array)]:
        notes.append(
            tr(
                "These variables don't have {rows:,} samples, and were left out: {variables}.",
                rows=rows,
                variables=_describe(misfits),
            )
        )
    if len(matrices) == 1 and matrices[0].is_turned and matrices[0].values.shape[1] > 1:
        notes.append(
            tr(
                "{matrices_name} has more columns than rows, so each column was read as a sample.",
                matrices_name=matrices[0].name,
            )
        )
    return matrices, notes


def arrange_like(variable: NamedArray, model: SampleMatrix, name: str) -> SampleMatrix:
    """Returns test data under the name of its training data, and with as many columns."""
    values = variable.values
    width = model.values.shape[1]
    if values is not None and values.size and values.ndim <= 2:
        # If the values fit either way round, they run the way that the training data does.
        for is_turned in (model.is_turned, not model.is_turned):
            matrix = np.atleast_2d(values).T if is_turned else np.atleast_2d(values)
            if matrix.shape[1] == width:
                return SampleMatrix(model.name, matrix, is_turned)
    raise DataError(
        tr(
            "{variables} in {name} doesn't have the {width} columns of {model_name}: "
            "choose the variables with --sheet A,B, and their test set with --test-sheet C,D.",
            variables=_describe([variable]),
            name=name,
            width=width,
            model_name=model.name,
        )
    )


def as_table(matrices: Sequence[SampleMatrix], name: str, options: ReadOptions) -> Table:
    """The columns of a single matrix have no names. With several, they are named like x[0], x[1] and y."""
    check_width(sum(matrix.values.shape[1] for matrix in matrices), name)
    named = len(matrices) > 1
    columns = [column for matrix in matrices for column in matrix.values.T]
    names = [column for matrix in matrices for column in matrix.column_names()]
    labels: Sequence[object] = names if named else range(len(columns))
    return from_columns(list(zip(labels, columns, strict=True)), name, named, options)


def _is_plain(array: NamedArray) -> bool:
    """Returns whether an array holds numbers, and is no field of a struct."""
    is_field = array.is_from_matlab and "." in array.name
    return array.values is not None and array.values.dtype.kind not in "OSU" and not is_field


def _sides(array: NamedArray) -> set[int]:
    """Returns the numbers of samples that an array could hold."""
    is_complex = array.values is not None and array.values.dtype.kind == "c"
    is_complex_field = is_complex and not _is_plain(array)
    return set() if len(array.shape) > 2 or is_complex_field else set(array.shape)


def _count_rows(arrays: Sequence[NamedArray], required: Sequence[NamedArray]) -> int | None:
    """Returns the number of samples, which is a side that all the required arrays have."""
    if not arrays:
        return None
    # The largest array stands in where nothing is required, as in a file that holds only a struct.
    deciding = required or [max(arrays, key=lambda array: np.prod(array.shape))]
    shared = set.intersection(*map(_sides, deciding))
    # NumPy keeps a sample in each row, so its arrays are turned only if they fit in no other way.
    lengths = {array.shape[0] for array in deciding}
    if len(lengths) == 1 and lengths <= shared and not any(array.is_from_matlab for array in deciding):
        return lengths.pop()
    if required:
        return max(shared - {1}, default=None)
    fitting = {side: sum(side in _sides(array) for array in arrays) for side in shared - {1}}
    return max(fitting, key=lambda side: (fitting[side], side), default=None)


def _with_rows(array: NamedArray, rows: int) -> SampleMatrix:
    assert array.values is not None
    is_turned = len(array.values) != rows
    values = array.values.T if is_turned else array.values
    return SampleMatrix(array.name, values.reshape(rows, -1), is_turned)


def _describe(variables: Sequence[NamedArray]) -> str:
    return ", ".join(f"{variable.name} {variable.shape}" for variable in variables) or "nothing"
