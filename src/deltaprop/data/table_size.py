"""This module refuses a table that has no rows, or too many columns."""

from deltaprop.errors import DataError
from deltaprop.language import tr

MAX_COLUMNS = 100_000


class NoRowsError(DataError):
    """A table has no rows. Among several files of one table, such a file is passed over."""


def check_width(columns: int, name: str) -> None:
    """Refuses a table with too many columns. Readers call this before they work on each column."""
    if columns > MAX_COLUMNS:
        raise DataError(
            tr(
                "{name} has {columns:,} columns, over the limit of {max_columns:,}: use some of them or, "
                "if each sample is a column, save the table with a row for each sample.",
                name=name,
                columns=columns,
                max_columns=MAX_COLUMNS,
            )
        )
