"""This module makes a table of Arrow's columns, in types that Polars and the rest of deltaprop know.

pyarrow is slow to import, so import this module only where there is Arrow data.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.data.from_arrays import TIME_INDEX, from_columns
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.errors import DataError
from deltaprop.language import tr

# The names that pandas and Dask give to an index without a name start like this.
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_PANDAS_PERIOD = "pandas.period"


def from_arrow(data: "pa.Table | pa.RecordBatch", name: str, options: ReadOptions) -> Table:
    """Returns a table of the columns that have one value in each cell, with a note on any others."""
    index = []
    columns = []
    left_out = []
    for field, values in zip(data.schema, data.columns, strict=True):
        array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        for column_name, cells in _columns(field, array):
            if column_name.startswith(_UNNAMED_INDEX):
                # Times put the rows in order. Any other index without a name only labels them.
                if cells is not None and cells.dtype in (pl.Date, pl.Datetime):
                    index.append((TIME_INDEX, cells))
            elif cells is None:
                left_out.append(column_name)
            else:
                columns.append((column_name, cells))
    table = from_columns(index + columns, name, True, options)
    if not left_out:
        return table
    note = tr(
        "These columns hold several values in each cell, and were left out: {left_out}.",
        left_out=", ".join(left_out),
    )
    return replace(table, notes=(note,))


def arrow_series(array: pa.Array) -> pl.Series | None:
    """Returns the values as a column, or None if a cell holds several values, as a list does."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return arrow_series(array.storage)
    if pa.types.is_run_end_encoded(kind):
        return arrow_series(pc.run_end_decode(array))
    if pa.types.is_dictionary(kind):
        categories = arrow_series(array.dictionary)
        cells = None if categories is None else categories.gather(pl.Series(array.indices))
        return cells.cast(pl.Categorical) if cells is not None and cells.dtype == pl.String else cells
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        return None
    if pa.types.is_timestamp(kind) and kind.tz and kind.tz.startswith(("+", "-")):
        # Polars has no zone for an offset such as +05:30, so we keep the time that the clock showed.
        array = pc.local_timestamp(array)
    elif pa.types.is_float16(kind):
        array = array.cast(pa.float32())
    elif pa.types.is_decimal(kind) and not (
        pa.types.is_decimal128(kind) and 0 <= kind.scale <= kind.precision
    ):
        array = array.cast(pa.float64())
    cells = pl.Series(array)
    if cells.dtype == pl.Binary:  # Older programs store text without saying that it is text.
        return pl.Series(
            [(cell and cell.decode(errors="backslashreplace")) or None for cell in cells], dtype=pl.String
        )
    return cells


def _columns(field: pa.Field, array: pa.Array) -> Iterator[tuple[str, pl.Series | None]]:
    """Yields a column with its name. Each field of a struct is a column, with a name such as "s.x"."""
    if pa.types.is_struct(array.type):
        for child, values in zip(field.flatten(), array.flatten(), strict=True):
            yield from _columns(child, values)
        return
    try:
        yield field.name, arrow_series(_periods_as_times(field, array))
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            tr(
                "Column {field_name!r} can't be read ({reason}): save it with another type.",
                field_name=field.name,
                reason=reason,
            )
        ) from None


def _periods_as_times(field: pa.Field, array: pa.Array) -> pa.Array:
    """Turns pandas' periods, such as months, into their first moments. Without pandas, they stay numbers."""
    metadata = field.metadata or {}
    if getattr(field.type, "extension_name", None) == _PANDAS_PERIOD:
        frequency = field.type.freq
        array = array.storage
    elif metadata.get(b"ARROW:extension:name") == _PANDAS_PERIOD.encode():
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    else:
        return array
    with suppress(ImportError):
        import pandas as pd

        counts = array.fill_null(pd.NaT.value).to_numpy()
        return pa.array(pd.PeriodIndex.from_ordinals(counts, freq=frequency).to_timestamp())
    return array
