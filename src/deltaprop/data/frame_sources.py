"""These sources read tables that a Python program holds: data frames, dictionaries and arrays."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from deltaprop.data.frames import (
    from_polars,
    is_memory_mapped,
    number_rows,
    read_frame,
    read_pair,
    slice_rows,
)
from deltaprop.data.image_source import ImageSource
from deltaprop.data.read_options import ColumnNames, ReadOptions
from deltaprop.data.source import is_dask_frame
from deltaprop.data.table import Table
from deltaprop.data.table_source import Result, TableSource
from deltaprop.errors import ShapeError
from deltaprop.language import tr
from deltaprop.runtime.cluster import Cluster

if TYPE_CHECKING:
    import dask.dataframe as dd
    from dask.delayed import Delayed


def table_in_memory(
    x: object, y: object, options: ReadOptions, target: ColumnNames, cluster: Cluster | None
) -> TableSource:
    """Returns the source that suits x. `y` is None unless the data is a pair (x, y)."""
    if isinstance(x, pl.LazyFrame) and y is None:
        return LazyFrameSource(x, options, target)
    if is_dask_frame(x) and (y is None or is_dask_frame(y)):
        return DaskSource(x, y, options, target, cluster)
    return FrameSource(x, y, options, target)


class FrameSource(TableSource):
    """This is a data frame, a dictionary or an array, perhaps with its targets in a second one."""

    def __init__(self, x: object, y: object, options: ReadOptions, target: ColumnNames) -> None:
        is_frame = hasattr(x, "columns")
        super().__init__(tr("the data frame") if is_frame else tr("the data"), options, target)
        self.is_in_memory = not is_memory_mapped(x)
        self._x = x
        self._y = y

    def usable_options(self) -> Collection[str]:
        return super().usable_options() if self._y is None else ("decimal", "dates")

    def _count_cells(self) -> int:
        # Lists and dictionaries have no shape. They can't be sliced by rows, so they are read whole.
        shape = getattr(self._x, "shape", (0,))
        y_shape = shape if self._y is None else getattr(self._y, "shape", (0,))
        can_be_sliced = not is_dask_frame(self._x) and not is_dask_frame(self._y) and shape[:1] == y_shape[:1]
        return math.prod(shape) if can_be_sliced else 0

    def _read_whole(self) -> Table:
        return read_pair(self._x, self._y, self.options)

    def _read_chunks(self, cells: int) -> Iterator[Table]:
        return slice_rows(self._x, self._y, self.options, cells)


class ImagesAsTable(FrameSource):
    """These are images as a table with a column for each pixel, which is how quantities are learnt."""

    def __init__(self, images: ImageSource) -> None:
        samples = images.read()
        super().__init__(samples.x.reshape(len(samples), -1), samples.y, images.options, None)
        self.name = images.name
        self.path = images.path
        self.is_known_to_lack_labels = samples.y is None
        self._images = images

    def _read_whole(self) -> Table:
        return replace(super()._read_whole(), name=self.name)

    def own_files(self) -> Iterator[Path]:
        return self._images.own_files()

    def usable_options(self) -> Collection[str]:
        return self._images.usable_options()


class TableWithTargets(FrameSource):
    """This is a pair (x, y) whose x is in files."""

    def __init__(self, inputs: TableSource, y: object) -> None:
        super().__init__(inputs.read(), y, inputs.options, inputs.target)
        self.name = inputs.name
        self._inputs = inputs

    def own_files(self) -> Iterator[Path]:
        return self._inputs.files()

    def usable_options(self) -> Collection[str]:
        return set(self._inputs.usable_options()) - {"target"}


class LazyFrameSource(TableSource):
    """This is a query of Polars, which is run anew for each pass."""

    def __init__(self, query: pl.LazyFrame, options: ReadOptions, target: ColumnNames) -> None:
        super().__init__(tr("the data frame"), options, target)
        self._query = query
        self._width = len(query.collect_schema())

    def _count_cells(self) -> int:
        return self._query.select(pl.len()).collect().item() * self._width

    def _read_whole(self) -> Table:
        return read_frame(self._query, self.options)

    def _read_chunks(self, cells: int) -> Iterator[Table]:
        frames = self._query.collect_batches(chunk_size=max(1, cells // self._width))
        return number_rows(from_polars(frame, self.name, self.options) for frame in frames)


class DaskSource(FrameSource):
    """This is a Dask frame, or a pair of them. Each partition is computed where the work on it is done."""

    def __init__(
        self,
        x: "dd.DataFrame",
        y: "dd.DataFrame | None",
        options: ReadOptions,
        target: ColumnNames,
        cluster: Cluster | None,
    ) -> None:
        super().__init__(x, y, options, target)
        if y is not None and x.npartitions != y.npartitions:
            raise ShapeError(tr("x and y have different partitions: give one frame, and name its target."))
        self.is_in_memory = False
        self._frames = [x] if y is None else [x, y]
        self._cluster = cluster

    def map(self, work: Callable[[Table], Result], cluster: Cluster | None = None) -> Iterator[Result]:
        """By default, the work is done on the cluster that the partitions lie on."""
        cluster = cluster or self._cluster
        if cluster is None or not self.is_large:
            return super().map(work)
        return cluster.map(work, self.delayed_chunks())

    def delayed_chunks(self) -> Iterator["Delayed"]:
        """Yields a delayed `Table` for each partition that has rows."""
        from dask import delayed  # Dask is optional.

        start = 0
        partitions = zip(*(frame.to_delayed() for frame in self._frames), strict=True)
        for partition, length in zip(partitions, self._lengths, strict=True):
            if length:
                yield delayed(partial(_read_partition, self.options, self.target, start))(*partition)
                start += length

    @cached_property
    def _lengths(self) -> list[int]:
        scheduler = None if self._cluster is None else self._cluster.client
        return [int(length) for length in self._frames[0].map_partitions(len).compute(scheduler=scheduler)]

    def _count_cells(self) -> int:
        return sum(self._lengths) * len(getattr(self._x, "columns", ()))

    def _read_chunks(self, cells: int) -> Iterator[Table]:
        return (chunk.compute() for chunk in self.delayed_chunks())


def _read_partition(
    options: ReadOptions, target: ColumnNames, start: int, x: object, y: object = None
) -> Table:
    table = read_pair(x, y, options)
    return replace(table, row_numbers=table.row_numbers + start, start=start).with_targets(target)
