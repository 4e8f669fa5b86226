"""A large table as a row of small ones, read anew for each pass."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.formats.csv_file import read_csv_chunks
from deltaprop.data.formats.matrices import variables_in
from deltaprop.data.formats.parquet import parquet_cells, parquet_frames
from deltaprop.data.frames import from_polars, kind_of, read_file, read_table
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.sorting import is_dask_frame, is_paths, is_table, table_files
from deltaprop.data.table import Table
from deltaprop.data.unpacking import unpacked, unpacked_size
from deltaprop.errors import ShapeError
from deltaprop.runtime.cluster import Cluster, in_order
from deltaprop.runtime.cores import usable_cores

LARGE_CELLS = 2**24  # from here on, a table comes in pieces
PIECE_CELLS = 2**20
BYTES_IN_A_CELL = 8  # of text, about
MOST_THREADS = 4  # each holds a piece

Piece = Table | tuple[Table, ...]  # the second for a pair (x, y)
Work = Callable[[Any, int], Any]  # on a piece, and the position of its first row


@dataclass
class Pieces:
    name: str
    _read: Callable[[], Iterator[Piece]]
    is_in_memory: bool = False

    def map(self, work: Work, cluster: Cluster | None = None) -> Iterator[Any]:
        """In order: on the cluster, or on some threads."""
        if cluster is not None:
            yield from cluster.map(lambda placed: work(*placed), self._placed())
            return
        with ThreadPoolExecutor(threads := min(usable_cores(), MOST_THREADS)) as pool:
            yield from in_order(lambda placed: pool.submit(work, *placed), self._placed(), threads)

    def _placed(self) -> Iterator[tuple[Piece, int]]:
        start = 0
        for piece in self._read():
            if count := len(piece[0] if isinstance(piece, tuple) else piece):
                yield piece, start
                start += count


class Partitions(Pieces):
    """Of Dask frames: one, or a pair. Each is computed where the work on it is done."""

    def __init__(self, frames: tuple[Any, ...], options: ReadOptions, cluster: Cluster | None) -> None:
        if len({frame.npartitions for frame in frames}) > 1:
            raise ShapeError("x and y have different partitions: give one frame, and name its target.")
        self.name, self._cluster, self._frames, self._reading = "the data frame", cluster, frames, options
        lengths = frames[0].map_partitions(len).compute(scheduler=cluster and cluster.client)
        self.lengths: list[int] = list(map(int, lengths))

    def tasks(self) -> Iterator[Any]:
        """Delayed values, each a piece with its start."""
        from dask import delayed

        groups = zip(*(frame.to_delayed() for frame in self._frames), strict=True)
        for parts, start, length in zip(groups, accumulate([0, *self.lengths]), self.lengths, strict=False):
            if length:
                yield delayed(partial(_piece, options=self._reading, start=start, placed=True))(*parts)

    def map(self, work: Work, cluster: Cluster | None = None) -> Iterator[Any]:
        """By default, on the cluster that they lie on."""
        if cluster := cluster or self._cluster:
            return cluster.map(lambda placed: work(*placed), self.tasks())
        return (work(*task.compute()) for task in self.tasks())


def in_pieces(data: Any, options: ReadOptions, cluster: Cluster | None = None) -> Pieces | None:
    """None for a table that is small enough to be read whole."""
    if isinstance(data, Pieces | Table):
        return data if isinstance(data, Pieces) else None
    if is_paths(data):
        paths = table_files(data) if is_table(data) else []
        if not any(cells > LARGE_CELLS for cells in accumulate(map(_cells_in, paths))):
            return None
        name = str(paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1:,} more")
        return Pieces(name, lambda: (piece for path in paths for piece in _file_pieces(path, options)))
    if isinstance(data, pl.LazyFrame):
        width, name = len(data.collect_schema()), "the data frame"
        batches = partial(data.collect_batches, chunk_size=max(1, PIECE_CELLS // max(1, width)))
        is_large = data.select(pl.len()).collect().item() * width > LARGE_CELLS
        return Pieces(name, lambda: _numbered(batches(), name, options)) if is_large else None
    parts = data if isinstance(data, tuple) and len(data) == 2 else (data,)
    if all(map(is_dask_frame, parts)):
        found = Partitions(parts, options, cluster)
        return found if sum(found.lengths) * (len(getattr(parts[0], "columns", ""))) > LARGE_CELLS else None
    if any(map(is_dask_frame, parts)) or not all(len(getattr(part, "shape", ())) in (1, 2) for part in parts):
        return None
    if np.prod(parts[0].shape) <= LARGE_CELLS or parts[0].shape[0] != parts[-1].shape[0]:
        return None
    is_frame = hasattr(parts[0], "columns")
    is_in_memory = is_frame or (type(parts[0]) is np.ndarray and _mapping_of(parts[0]) is None)
    return Pieces(
        "the data frame" if is_frame else "the data", partial(_slices, parts, options), is_in_memory
    )


def _cells_in(path: Path) -> int:
    kind = kind_of(path)
    if kind == "parquet":
        return parquet_cells(path)
    if kind == "text":
        with unpacked(path) as stream:
            return unpacked_size(stream, 2 * LARGE_CELLS * BYTES_IN_A_CELL) // BYTES_IN_A_CELL
    return path.stat().st_size // 4 if path.suffix.lower() == ".npy" else 0


def _file_pieces(path: Path, options: ReadOptions) -> Iterator[Table]:
    kind = kind_of(path)
    if kind == "text":
        yield from read_csv_chunks(path, options)
    elif kind == "parquet":
        yield from _numbered(parquet_frames(path, PIECE_CELLS), str(path), options)
    elif path.suffix.lower() == ".npy" and (array := variables_in(path)[path.stem]).ndim == 2:
        rows = array if len(array) >= array.shape[1] else array.T
        yield from (replace(piece, name=str(path)) for piece in _slices((rows,), options))
    else:
        yield read_file(path, options)


def _numbered(frames: Iterable[pl.DataFrame], name: str, options: ReadOptions) -> Iterator[Table]:
    start = 0
    for frame in frames:
        yield _from(from_polars(frame, name, options), start)
        start += len(frame)


def _from(table: Table, start: int) -> Table:
    return replace(table, rows=table.rows + start)


def _piece(*parts: Any, options: ReadOptions, start: int, placed: bool = False) -> Any:
    tables = tuple(_from(read_table(part, options), start) for part in parts)
    piece = tables if len(tables) > 1 else tables[0]
    return (piece, start) if placed else piece


def _slices(parts: tuple[Any, ...], options: ReadOptions) -> Iterator[Any]:
    count, *width = parts[0].shape
    for start in range(0, count, step := max(1, PIECE_CELLS // max(width, default=1))):
        rows = [getattr(part, "iloc", part)[start : start + step] for part in parts]
        yield _piece(*rows, options=options, start=start)
        for mapping in filter(None, map(_mapping_of, parts)):
            if hasattr(mmap, "MADV_DONTNEED"):  # else the pages that were read would count as ours
                mapping.madvise(mmap.MADV_DONTNEED)


def _mapping_of(array: Any) -> Any:
    """The file's memory behind an array, unless that holds changes which the file doesn't."""
    while isinstance(array, np.ndarray) and not isinstance(array.base, mmap.mmap):
        array = array.base
    return array.base if isinstance(array, np.memmap) and array.mode != "c" else None
