"""This module sorts variables into the training part and the test part of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from deltaprop.data.formats.matrices import NamedArray
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.variables.partners import find_held_out, find_test_partners
from deltaprop.data.variables.side_by_side import SampleMatrix, arrange, arrange_like, as_table
from deltaprop.errors import DataError
from deltaprop.language import tr


@dataclass(frozen=True)
class VariableSet:
    """These variables make one table. They come from one file, or from files that stand side by side.

    Attributes:
        variables: The variables, in the order of their columns.
        name: What messages call the table.
        options: What the user said about reading it.
        needed: The names of the variables that the user asked for.
        held_out: The variables for testing and validation, which are no part of the table.
        notes: What the user should know about the choice of variables.
        training: For test data, the training matrix whose place each variable takes.
    """

    variables: Sequence[NamedArray]
    name: str
    options: ReadOptions
    needed: Sequence[str] = ()
    held_out: Sequence[NamedArray] = ()
    notes: tuple[str, ...] = ()
    training: Sequence[SampleMatrix] = ()

    @cached_property
    def _arranged(self) -> tuple[list[SampleMatrix], list[str]]:
        if not self.training:
            return arrange(self.variables, self.needed, self.name)
        pairs = zip(self.variables, self.training, strict=True)
        return [arrange_like(variable, matrix, self.name) for variable, matrix in pairs], []

    @property
    def matrices(self) -> list[SampleMatrix]:
        return self._arranged[0]

    def table(self) -> Table:
        matrices, notes = self._arranged
        return replace(as_table(matrices, self.name, self.options), notes=(*self.notes, *notes))

    def own_test_set(self) -> "VariableSet | None":
        """Returns the held-out variables that are named like test data of these. Some may be missing."""
        return self._test_set(self._partners_among(self.held_out), self.name) if self.held_out else None

    def as_test_set_of(self, training: "VariableSet") -> "VariableSet":
        """Returns these variables under the names of the training variables, if they can be paired.

        They are paired by their names. Those that the user listed are otherwise taken in their order.
        """
        partners = training._partners_among(self.variables)
        unpaired = [matrix.name for matrix in training.matrices if matrix.name not in partners]
        paired_names = {variable.name for variable in partners.values()}
        others = [variable for variable in self.variables if variable.name not in paired_names]
        if self.options.sheet is not None and len(others) == len(unpaired):
            partners.update(zip(unpaired, others, strict=True))
        elif unpaired:
            return self
        return training._test_set(partners, self.name) or self

    def _partners_among(self, variables: Sequence[NamedArray]) -> dict[str, NamedArray]:
        """Returns the variable that takes the place of each matrix, as far as there is one."""
        by_name = {variable.name: variable for variable in variables}
        names = [matrix.name for matrix in self.matrices]
        renamed = {name: by_name[test] for test, name in find_test_partners(list(by_name), names).items()}
        return {name: by_name[name] for name in names if name in by_name} | renamed

    def _test_set(self, partners: dict[str, NamedArray], name: str) -> "VariableSet | None":
        matrices = [matrix for matrix in self.matrices if matrix.name in partners]
        if not matrices:
            return None
        variables = [partners[matrix.name] for matrix in matrices]
        notes = _renaming_notes({partners[matrix.name].name: matrix.name for matrix in matrices})
        return VariableSet(variables, name, self.options, notes=notes, training=matrices)


def choose_variables(
    variables: Sequence[NamedArray], name: str, options: ReadOptions, target: ColumnNames = None
) -> VariableSet:
    """Returns the variables that the options name, or else all that aren't test data."""
    test_names = _names(_find(variables, options.test_sheet, name))
    if options.sheet is not None:
        chosen = _find(variables, options.sheet, name)
        if set(test_names) & set(_names(chosen)):
            raise DataError(
                tr("{name} would be tested on a variable that it learns from: name other ones.", name=name)
            )
        return _as_named(chosen, variables, name, options)

    others = [variable for variable in variables if variable.name not in test_names]
    held_out_names = find_held_out(_names(variables))
    held_out = [variable for variable in others if variable.name in held_out_names]
    chosen = [variable for variable in others if variable.name not in held_out_names]
    words = split_names(target)
    needed = _names(variable for variable in chosen if any(map(variable.is_called, words)))
    notes: tuple[str, ...] = ()
    if held_out:
        listed = ", ".join(_names(held_out))
        notes = (
            tr(
                "By their names, these variables are not for training: {listed}. --sheet chooses others.",
                listed=listed,
            ),
        )
    return VariableSet(chosen, name, options, needed, held_out, notes)


def split_names(names: ColumnNames) -> list[str]:
    """Returns each name in a list, or in a text such as "x, y"."""
    if names is None:
        return []
    items = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    return [
        name.strip() for item in items for name in str(item).replace("\N{FULLWIDTH COMMA}", ",").split(",")
    ]


def _as_named(
    chosen: list[NamedArray], variables: Sequence[NamedArray], name: str, options: ReadOptions
) -> VariableSet:
    """Returns the chosen variables. P_test is called P_train, since that is the name that a model knows."""
    others = [other for other in _names(variables) if other not in _names(chosen)]
    partners = find_test_partners(_names(chosen), others)
    renamed = [variable._replace(name=partners.get(variable.name, variable.name)) for variable in chosen]
    # A struct that is named as a whole may have fields that don't fit the table.
    words = split_names(options.sheet)
    needed = [new.name for old, new in zip(chosen, renamed, strict=True) if old.name in words]
    return VariableSet(renamed, name, options, needed, notes=_renaming_notes(partners))


def _find(variables: Sequence[NamedArray], choice: str | int | None, name: str) -> list[NamedArray]:
    """Returns the variables with these names. The name of a struct means all its fields."""
    found: dict[str, NamedArray] = {}
    for word in split_names(choice):
        exact = [variable for variable in variables if variable.name == word]
        matching = exact or [variable for variable in variables if variable.is_called(word)]
        if not matching:
            raise DataError(
                tr(
                    "{name} has no variable {word!r}: choose from {names}.",
                    name=name,
                    word=word,
                    names=", ".join(_names(variables)),
                )
            )
        found.update((variable.name, variable) for variable in matching)
    return list(found.values())


def _names(variables: Iterable[NamedArray]) -> list[str]:
    return [variable.name for variable in variables]


def _renaming_notes(new_names: dict[str, str]) -> tuple[str, ...]:
    changes = [tr("{old} as {new}", old=old, new=new) for old, new in new_names.items() if old != new]
    return (
        (
            tr(
                "The test variables were read in place of the training ones: {changes}.",
                changes=", ".join(changes),
            ),
        )
        if changes
        else ()
    )
