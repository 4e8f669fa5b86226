"""These sources read tables. A large table is read in chunks, anew for each pass over it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from deltaprop.data.data_file import DataFile
from deltaprop.data.joining import align_columns, join_tables
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.source import Source
from deltaprop.data.table import Table
from deltaprop.data.table_files import count_cells, read_file, read_file_in_chunks
from deltaprop.data.table_size import NoRowsError
from deltaprop.language import keeping_language, tr
from deltaprop.runtime.cluster import Cluster, results_in_order
from deltaprop.runtime.cores import usable_cores

LARGE_CELLS = 2**24  # A table with more cells than this is read in chunks.
CHUNK_CELLS = 2**20
MAX_THREADS = 4  # Each thread holds a chunk in memory.

Result = TypeVar("Result")
_FILE_OPTIONS = {
    "text": ("encoding", "header"),
    "workbook": ("sheet", "test_sheet", "header"),
    "html": ("sheet", "test_sheet", "header", "encoding"),
    "matrices": ("sheet", "test_sheet"),
}


class TableSource(Source):
    """This is a table. Whatever is read from it knows its targets, if the user named any."""

    is_in_memory = False

    @cached_property
    def is_large(self) -> bool:
        """Whether the table is too large to be read whole."""
        return self._count_cells() > LARGE_CELLS

    def read(self) -> Table:
        """Reads the whole table."""
        return self._read_whole().with_targets(self.target)

    def chunks(self) -> Iterator[Table]:
        """Yields a large table in chunks, and a small one whole."""
        if not self.is_large:
            yield self.read()
            return
        start = 0
        for chunk in self._read_chunks(CHUNK_CELLS):
            if len(chunk):
                yield replace(chunk, start=start).with_targets(self.target)
                start += len(chunk)

    def map(self, work: Callable[[Table], Result], cluster: Cluster | None = None) -> Iterator[Result]:
        """Yields the result of `work` for each chunk, in order. It runs on threads, or on the cluster."""
        if not self.is_large:
            yield work(self.read())
        elif cluster is not None:
            yield from cluster.map(work, self.chunks())
        else:
            threads = min(usable_cores(), MAX_THREADS)
            with ThreadPoolExecutor(threads) as pool:
                yield from results_in_order(
                    lambda chunk: pool.submit(keeping_language(work), chunk), self.chunks(), threads
                )

    def usable_options(self) -> Collection[str]:
        return ("target", "decimal", "dates")

    def _count_cells(self) -> int:
        """Returns about how many cells there are. Counting may stop above `LARGE_CELLS`."""
        raise NotImplementedError

    def _read_whole(self) -> Table:
        raise NotImplementedError

    def _read_chunks(self, cells: int) -> Iterable[Table]:
        """Yields the table in chunks of about this many cells."""
        raise NotImplementedError


class FileTableSource(TableSource):
    """This is a table in one file, or in several files of one layout."""

    def __init__(self, files: list[DataFile], options: ReadOptions, target: ColumnNames) -> None:
        first = str(files[0].path)
        name = (
            tr("{first} and {count:,} more", first=first, count=len(files) - 1) if len(files) > 1 else first
        )
        super().__init__(name, options, target)
        self._files = files

    def own_files(self) -> Iterator[Path]:
        return (file.path for file in self._files)

    def usable_options(self) -> Collection[str]:
        names = set(super().usable_options())
        for file in self._files:
            names.update(_FILE_OPTIONS.get(file.format, ()))
        return names

    def _count_cells(self) -> int:
        total = 0
        for file in self._files:
            if total <= LARGE_CELLS:
                total += count_cells(file, enough=2 * LARGE_CELLS)
        return total

    def _read_whole(self) -> Table:
        tables = self._read_each(lambda file: [read_file(file, self.options)])
        return join_tables(list(tables), self.name)

    def _read_chunks(self, cells: int) -> Iterator[Table]:
        return align_columns(self._read_each(lambda file: read_file_in_chunks(file, self.options, cells)))

    def _read_each(self, read: Callable[[DataFile], Iterable[Table]]) -> Iterator[Table]:
        """Yields the tables of each file. Spark and Dask leave files without rows, which are passed over."""
        errors = []
        for file in self._files:
            try:
                yield from read(file)
            except NoRowsError as error:
                errors.append(error)
        if len(errors) == len(self._files):
            raise errors[0]
