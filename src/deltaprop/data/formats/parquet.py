"""Parquet, through Arrow's reader, which needs no room for a whole row group."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from deltaprop.errors import DataError

_INDEX = r"^__(null_dask_index|index_level_\d+)__$"  # pandas' and Dask's


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=2**18, pre_buffer=False) as file:
            yield file
    except (ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(f"{path} is a damaged Parquet file ({reason}): copy or save it again.") from None


def parquet_cells(path: Path) -> int:
    with _opened(path) as file:
        return int(file.metadata.num_rows * file.metadata.num_columns)


def parquet_frames(path: Path, cells: int) -> Iterator[pl.DataFrame]:
    """Spark and Dask keep a column in the names of a file's folders, as in year=2024."""
    folders = list(takewhile(bool, (re.fullmatch(r"(\w+)=(.*)", folder.name) for folder in path.parents)))
    with _opened(path) as file:
        names = file.schema_arrow.names
        added = {found[1]: pl.lit(unquote(found[2])) for found in folders if found and found[1] not in names}
        for batch in file.iter_batches(max(1, cells // max(1, len(names)))):
            yield pl.DataFrame(batch).select(pl.exclude(_INDEX)).with_columns(**added)
