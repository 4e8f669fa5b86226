"""This module joins the rows of several tables, which may order and spell their columns differently."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from deltaprop.data.decimal_marks import with_one_decimal_mark
from deltaprop.data.table import Table, name_key
from deltaprop.errors import DataError
from deltaprop.language import tr


def join_tables(tables: Sequence[Table], name: str) -> Table:
    """Returns one table with all the rows, in the layout of the first table."""
    if len(tables) == 1:
        return tables[0]
    # Each table may have a decimal mark of its own.
    aligned = with_one_decimal_mark(list(align_columns(tables)))
    return replace(
        aligned[0],
        cells=pl.concat([table.frame for table in aligned], how="vertical_relaxed"),
        name=name,
        row_numbers=np.concatenate([table.row_numbers for table in tables]),
        notes=tuple(f"{table.name}: {note}" for table in tables for note in table.notes),
    )


def align_columns(tables: Iterable[Table]) -> Iterator[Table]:
    """Yields each table with its columns named and ordered like those of the first."""
    first = None
    for table in tables:
        if first is None:
            first = replace(table, cells=table.frame.clear())  # Only its layout is kept in memory.
        yield table if table.columns == first.columns else _align(table, first)


def _align(table: Table, first: Table) -> Table:
    """Matches the columns by name if both tables have names, and otherwise by position."""
    keys = [name_key(name) for name in first.columns]
    names_by_key = {name_key(name): name for name in table.columns}
    are_named = first.named and table.named
    if len(table.columns) != len(keys) or (are_named and set(names_by_key) != set(keys)):
        raise DataError(
            tr(
                "{table_name} has other columns ({listing}) than {first_name}: give files of one layout.",
                table_name=table.name,
                listing=table.listing(),
                first_name=first.name,
            )
        )
    names = table.columns
    if are_named and len(names_by_key) == len(keys):
        names = [names_by_key[key] for key in keys]
    columns = {new: table.column(old) for new, old in zip(first.columns, names, strict=True)}
    return replace(table, cells=pl.DataFrame(columns), named=first.named)
