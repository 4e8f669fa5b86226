"""A source is data whose kind has been decided, and which is ready to be read."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeGuard

from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.errors import SettingError
from deltaprop.language import tr, translatable

if TYPE_CHECKING:
    import dask.dataframe as dd

# For each option that only some data has a use for, this says which data does.
_OPTION_IS_FOR = {
    "target": translatable("a table that holds its targets, or a CSV file of images"),
    "sheet": translatable("workbooks, and .mat and .npz files"),
    "test_sheet": translatable("workbooks, and .mat and .npz files"),
    "encoding": translatable("text files"),
    "header": translatable("text files and workbooks"),
    "decimal": translatable("tables and CSV files"),
    "dates": translatable("tables"),
}


class Source:
    """This is the base class of `TableSource` and `ImageSource`.

    Attributes:
        name: What messages call the data.
        options: How to read it.
        target: The columns that the user named as the target.
        path: The first path that the user gave, after which the outputs are named.
        test_part: The data to score on, if there is any.
        is_known_to_lack_labels: Whether the data has been read, and turned out to be unlabelled images.
    """

    is_known_to_lack_labels = False

    def __init__(self, name: str, options: ReadOptions, target: ColumnNames) -> None:
        self.name = name
        self.options = options
        self.target = target
        self.path: Path | None = None
        self.test_part: Self | None = None
        self._unused_part: Self | None = None

    def replace_test_part(self, test_part: Self | None) -> None:
        """Sets other data to score on. The data's own test part still counts among its files."""
        self._unused_part = self.test_part
        self.test_part = test_part

    def files(self) -> Iterator[Path]:
        """Yields every file of the data and of its test part, so that no output replaces one."""
        yield from self.own_files()
        for part in (self.test_part, self._unused_part):
            if part is not None:
                yield from part.files()

    def own_files(self) -> Iterator[Path]:
        """Yields the files of the data, without those of its test part."""
        return iter(())

    def usable_options(self) -> Collection[str]:
        """Returns the names of the options that make a difference to how this data is read."""
        raise NotImplementedError


def is_dask_frame(data: object) -> "TypeGuard[dd.DataFrame]":
    """Recognises a Dask frame without importing Dask."""
    return hasattr(type(data), "map_partitions")


def refuse_unused_options(sources: Sequence[Source]) -> None:
    """Raises an error for an option of the first source that none of the sources has a use for."""
    first = sources[0]
    for name, value in {"target": first.target, **vars(first.options)}.items():
        if value is not None and not any(name in source.usable_options() for source in sources):
            option = "--" + name.replace("_", "-")
            raise SettingError(
                tr(
                    "{option} is for {option_is_for}, so {first_name} has no use for it: leave it out.",
                    option=option,
                    option_is_for=tr(_OPTION_IS_FOR[name]),
                    first_name=first.name,
                )
            )
