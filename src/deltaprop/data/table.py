"""A table whose cells are as they were stored, with enough about its source to point at one."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.errors import DataError

MOST_LISTED = 40


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str
    named: bool  # without a header, columns are called by their positions
    rows: np.ndarray  # each row's number in its source, from 1
    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str = ""  # of a text file
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def column(self, name: str) -> pl.Series:
        return self.frame.to_series(self.frame.get_column_index(name))

    def select(self, chosen: np.ndarray) -> "Table":
        return replace(self, frame=self.frame[chosen], rows=self.rows[chosen])

    def place(self, column: str, row: int) -> str:
        return f"{self.column(column)[int(row)]!r} in row {self.rows[row]}, column {column!r} of {self.name}"

    def listing(self) -> str:
        shown = [f"{position}: {name}" if self.named else name for position, name in enumerate(self.columns)]
        return "; ".join(
            shown if len(shown) <= MOST_LISTED else [*shown[: MOST_LISTED - 5], "...", *shown[-5:]]
        )

    def find(self, names: ColumnNames) -> list[str]:
        """Columns by name, by part of a name, or by position from 0; -1 is the last."""
        given = [] if names is None else [names] if np.ndim(names) == 0 else list(names)  # type: ignore[arg-type]
        return list(dict.fromkeys(column for name in given for column in self._find(name)))

    def _find(self, name: object) -> list[str]:
        text, keys = str(name), {column: name_key(column) for column in self.columns}
        is_position = re.fullmatch(r"\s*-?\d+\s*", text) and -len(keys) <= int(text) < len(keys)
        if is_position and not (isinstance(name, str) and text in keys):
            return [self.columns[int(text)]]
        wanted = name_key(text)
        for found in (
            [text] * (text in keys),
            [column for column, key in keys.items() if key == wanted],
            [
                column for column in keys if re.fullmatch(re.escape(text) + r"\[\d+\]", column)
            ],  # a whole matrix
        ):
            if found:
                return found
        parts = [part for part in re.split("[,\N{FULLWIDTH COMMA}]", text) if part.strip()]
        # A whole word, so that "x1" never means "x10". Chinese has no spaces between words.
        word = re.compile(rf"(?<![a-z0-9]){re.escape(_folded(text))}(?![a-z0-9])")
        found = [column for column in keys if wanted and self.named and word.search(_folded(column))]
        if len(found) != 1 and len(parts) > 1:
            return self.find([part.strip() for part in parts])
        if len(found) != 1:
            problem = "several columns like" if found else "no column"
            raise DataError(
                f"{self.name} has {problem} {text!r}: give a name or a position from {self.listing()}."
            )
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def name_key(name: str) -> str:
    """Names that differ only in case, width, spaces or underscores are the same."""
    return re.sub(r"[\s_]+", "", _folded(name))


def distinct_names(names: Iterable[object]) -> list[str]:
    """A column with no name goes by its position, and a repeated name gets a number."""
    found: dict[str, None] = {}
    for position, given in enumerate(names):
        name = stem = " ".join(str(given).split()) or str(position)
        copy = 1
        while name in found:
            name = f"{stem} ({(copy := copy + 1)})"
        found[name] = None
    return list(found)
