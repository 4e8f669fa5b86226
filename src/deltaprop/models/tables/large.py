"""Scoring and predicting a table that comes in pieces."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.chunks import Pieces
from deltaprop.data.sampling import Sample, draw, sample_rows
from deltaprop.data.table import name_key
from deltaprop.errors import DataError
from deltaprop.metrics.accumulator import MetricAccumulator
from deltaprop.models.tables.examples import fingerprints, read_examples
from deltaprop.models.tables.schema import Examples, notes_of


def assess_pieces(model: Any, pieces: Pieces) -> tuple[Examples, MetricAccumulator, int, list[str]]:
    """A sample for the plots; the sums over all rows; how many the model was trained on; and notes."""
    schema, size = model.schema, sample_rows(len(model.schema.inputs))

    def assess(piece: Any, start: int) -> Any:
        examples, remarks = read_examples(schema, piece, is_piece=True)
        if not len(examples.y):
            return remarks, None
        tally = MetricAccumulator.of(examples.y, model.outputs(examples.raw), schema.classifies)
        seen = model.count_seen(lambda: fingerprints(examples))
        return remarks, (tally, seen, draw(examples, start, len(examples.y), size))

    remarks, tallies, seen, sample = [], [], 0, Sample[Examples]()
    for more, scored in pieces.map(assess):
        remarks += more
        if scored:
            tallies.append(scored[0])
            seen += scored[1]
            sample.add(scored[2])
    if not tallies:
        raise DataError(f"{pieces.name} has no row with a target in it: give more rows.")
    examples = Examples.joined(drawn.rows for drawn in sample.parts())
    return examples, sum(tallies[1:], tallies[0]), seen, notes_of(remarks)


def in_one_layout(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Files of one table may order and spell their columns differently."""
    names = None
    for frame in frames:
        names = names or frame.columns
        if frame.columns != names:
            theirs = {name_key(name): name for name in frame.columns}
            if set(theirs) != set(map(name_key, names)):
                raise DataError("The files have different columns: give files of one layout.")
            frame = pl.DataFrame({name: frame[theirs[name_key(name)]] for name in names})
        yield frame


def by_partitions(predict: Callable[[Any], Any], frame: Any, names: list[str] | None = None) -> Any:
    """A Dask frame or, for one name, a series, with the same index. Nothing is computed yet."""
    import pandas as pd
    from dask.dataframe.utils import make_meta, meta_nonempty

    def labelled(partition: Any) -> Any:
        found = predict(partition)
        result = (
            found.to_pandas()
            if names is None
            else pd.DataFrame(np.reshape(found, (-1, len(names))), None, names)
        )
        result.index = partition.index
        return result[names[0]] if names and len(names) == 1 else result

    with warnings.catch_warnings(action="ignore"):  # about Dask's made-up rows
        empty = labelled(meta_nonempty(make_meta(frame))).iloc[:0]
    return frame.map_partitions(
        lambda partition: labelled(partition) if len(partition) else empty, meta=empty
    )
