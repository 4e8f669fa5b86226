"""This module predicts a Dask frame lazily, one partition at a time. It needs Dask, which is optional."""

import warnings
from collections.abc import Callable

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from dask.dataframe.utils import make_meta, meta_nonempty


def map_partitions(
    predict: Callable[[object], np.ndarray | pl.DataFrame], frame: dd.DataFrame, names: list[str]
) -> dd.DataFrame:
    """Returns a lazy result with the frame's index. `names` are for the columns of a result that has none.

    With a single name, the result is a series.
    """

    def predict_partition(partition: pd.DataFrame) -> pd.DataFrame:
        predicted = predict(partition)
        if isinstance(predicted, pl.DataFrame):
            return predicted.to_pandas().set_index(partition.index)
        result = pd.DataFrame(predicted, index=partition.index, columns=names)
        return result[names[0]] if len(names) == 1 else result

    # Dask wants to know the result's types, and made-up rows show them. Their warnings mean nothing.
    with warnings.catch_warnings(action="ignore"):
        empty = predict_partition(meta_nonempty(make_meta(frame))).iloc[:0]
    return frame.map_partitions(
        lambda partition: predict_partition(partition) if len(partition) else empty, meta=empty
    )
