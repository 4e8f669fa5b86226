"""This source reads .mat, .npz and .npy files, whose variables may include a test set."""

from collections.abc import Sequence
from typing import Self

from deltaprop.data.data_file import DataFile
from deltaprop.data.formats.matrices import is_npy, variables_in
from deltaprop.data.joining import join_tables
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.table_source import FileTableSource
from deltaprop.data.variables.partners import find_test_partners
from deltaprop.data.variables.parts import VariableSet, choose_variables, split_names
from deltaprop.data.variables.several_files import pool_variables
from deltaprop.errors import DataError
from deltaprop.language import tr


class MatrixSource(FileTableSource):
    """This is a table of variables that have been loaded. Each set of them gives some of its rows."""

    def __init__(
        self, files: list[DataFile], sets: Sequence[VariableSet], options: ReadOptions, target: ColumnNames
    ) -> None:
        super().__init__(files, options, target)
        self._sets = sets

    def replace_test_part(self, test_part: Self | None) -> None:
        """Test data has variables with other names, so they are paired with those of the training data."""
        if isinstance(test_part, MatrixSource) and test_part.test_part is None:
            test_part._sets = [each.as_test_set_of(self._sets[0]) for each in test_part._sets]
        super().replace_test_part(test_part)

    def _count_cells(self) -> int:
        return 0  # The variables are in memory already, so there is nothing to stream.

    def _read_whole(self) -> Table:
        return join_tables([variables.table() for variables in self._sets], self.name)


def open_matrices(files: list[DataFile], options: ReadOptions, target: ColumnNames) -> FileTableSource:
    """Returns the source for some .mat, .npz or .npy files, with its test part if they hold one."""
    paths = [file.path for file in files]
    variables = {path: variables_in(path) for path in paths}
    wanted = [*split_names(target), *split_names(options.sheet), *split_names(options.test_sheet)]
    pool = pool_variables(variables, wanted)
    if pool is not None:
        name = tr("{paths} (side by side)", paths=", ".join(map(str, paths)))
        sets = [choose_variables(pool, name, options, target)]
    elif all(map(is_npy, paths)):
        return FileTableSource(files, options, target)  # These may be streamed.
    else:
        sets = [choose_variables(variables[path], str(path), options, target) for path in paths]

    target = _full_names(target, sets[0])
    source = MatrixSource(files, sets, options, target)
    tests = [test for each in sets if (test := each.own_test_set())]
    if tests:
        missing = {matrix.name for matrix in sets[0].matrices} - {matrix.name for matrix in tests[0].training}
        # A test set without its targets can still be predicted, but it is no use without its inputs.
        if target is None or missing <= set(split_names(target)):
            source.test_part = MatrixSource(files, tests, options, None if missing else target)
            source.test_part.is_known_to_lack_labels = bool(missing)
    return source


def _full_names(target: ColumnNames, variables: VariableSet) -> ColumnNames:
    """Returns the target as the table calls it: s.y for a struct's field y, and T_train for T_test."""
    words = split_names(target)
    names = [variable.name for variable in variables.variables]
    if words == [matrix.name for matrix in variables.matrices] and len(words) == 1:
        return list(range(variables.matrices[0].values.shape[1]))  # A single matrix has no names.
    partners = find_test_partners([word for word in words if word not in names], names)
    if partners and variables.held_out:
        test = variables.own_test_set()
        if test is None or len(test.training) < len(variables.matrices):
            raise DataError(
                tr(
                    "In {variables_name}, {partners} is named like test data: give another --target, "
                    "or choose the variables with --sheet A,B.",
                    variables_name=variables.name,
                    partners=", ".join(partners),
                )
            )
    full_names = dict(partners)
    for word in words:
        fields = [name for name in names if name.endswith(f".{word}")]
        if len(fields) == 1 and word not in names:
            full_names[word] = fields[0]
    return [full_names.get(word, word) for word in words] if full_names else target
