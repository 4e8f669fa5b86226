"""These functions read and write Parquet files, one chunk at a time.

They use pyarrow, because Polars can't yet do this in little memory. Its batches hold several whole row
groups. Its slices are small, but each one reads its row group again from the start, so a large row group
costs both time and memory. Polars also panics on some damaged files, and can't add rows to an open file.

pyarrow is slow to import, so it is imported only when a Parquet file is used.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import polars as pl

from deltaprop.data.frames import number_rows
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.table_size import check_width
from deltaprop.errors import DataError
from deltaprop.language import tr

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

BUFFER_BYTES = 2**18  # Each column is read through a buffer of this size.


def parquet_cells(path: Path) -> int:
    """Counts the file's cells without reading them."""
    with _open(path) as file:
        return file.metadata.num_rows * file.metadata.num_columns


def read_parquet(path: Path, options: ReadOptions) -> Table:
    """Reads a whole file."""
    from deltaprop.data.from_arrow import from_arrow

    with _open(path) as file:
        return from_arrow(file.read(), str(path), options)


def read_parquet_chunks(path: Path, options: ReadOptions, cells: int) -> Iterator[Table]:
    """Yields the file's rows in chunks of about this many cells."""
    from deltaprop.data.from_arrow import from_arrow

    with _open(path) as file:
        rows = max(1, cells // max(1, file.metadata.num_columns))
        yield from number_rows(from_arrow(batch, str(path), options) for batch in file.iter_batches(rows))


def write_parquet(file: IO[bytes], frames: Iterable[pl.DataFrame]) -> None:
    """Writes each chunk as soon as it arrives. So the first chunk decides the type of each column."""
    from pyarrow.parquet import ParquetWriter

    chunks = iter(frames)
    # An empty column may have no type yet. Text can hold whatever comes later.
    first = next(chunks).cast({pl.Null: pl.String})
    # Dictionaries of values would make predictions slower to write, and no smaller.
    with ParquetWriter(file, first.to_arrow().schema, compression="zstd", use_dictionary=False) as writer:
        for chunk in chain([first], chunks):
            columns = [_cast_exactly(cells, first[cells.name].dtype) for cells in chunk]
            writer.write_table(pl.DataFrame(columns).to_arrow())


def _cast_exactly(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Gives the cells another type, and refuses if that would change any of them."""
    with suppress(pl.exceptions.PolarsError):
        converted = cells.cast(dtype)
        if dtype in (cells.dtype, pl.String) or cells.is_null().all():
            return converted
        # Polars takes a date and its number of days for equal, so that case needs its own test.
        is_same_kind = dtype.is_temporal() == cells.dtype.is_temporal()
        if is_same_kind and converted.equals(cells) and converted.cast(cells.dtype).equals(cells):
            return converted
    raise DataError(
        tr(
            "Column {column!r} has the type {first_type} in the first rows and {later_type} later, "
            "but Parquet needs one type: write CSV instead, or give that column the same type in every file.",
            column=cells.name,
            first_type=dtype,
            later_type=cells.dtype,
        )
    )


@contextmanager
def _open(path: Path) -> Iterator["ParquetFile"]:
    """Opens the file. Any failure while it is being read becomes a `DataError`."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            check_width(file.metadata.num_columns, str(path))
            yield file
    except (ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            tr(
                "{path} is a damaged Parquet file ({reason}): copy or save it again.",
                path=path,
                reason=reason,
            )
        ) from None
