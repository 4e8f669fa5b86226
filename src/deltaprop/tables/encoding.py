"""A table's encoding is all that stands between its columns and the networks, learnt from training rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deltaprop.encoding import CACHE_CELLS, Encoder, Encoding
from deltaprop.examples import Examples
from deltaprop.maths.primitives import Array
from deltaprop.recipe import DataShape
from deltaprop.tables.features import (
    PIECEWISE_LINEAR,
    Feature,
    FeatureGroup,
    compute_features,
    count_intervals,
    fit_features,
    group_features,
)
from deltaprop.tables.schema import Schema

MAX_FEATURE = 1e9  # Larger values are cut, so that the networks' sums stay finite.
CONSTANT_TARGET_SCALE = 1e-9  # A target that never changes is predicted to within this share of itself.
TEMPORARY_ARRAYS = 8  # Computing the features takes about this many arrays of their size.


@dataclass(frozen=True)
class TableEncoding(Encoding):
    """A sample is a number for each of `schema.inputs`.

    Attributes:
        schema: The columns that the model takes and predicts.
        features: The networks' inputs.
        ranges: The lowest and the highest training value of each input column.
        centres: The mean of each quantity. A prediction is this plus the scale times the network's output.
        scales: The standard deviation of each quantity.
    """

    kind = "table"
    schema: Schema
    features: tuple[Feature, ...]
    ranges: tuple[tuple[float, ...], ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]

    def __str__(self) -> str:
        if self.schema.lags:
            return f"{self.width:,} features of past values"
        return f"{self.width:,} features of {self.shape[0]:,} column{'s' if self.shape[0] > 1 else ''}"

    @property
    def width(self) -> int:
        return len(self.features)

    def data_shape(self, rows: int) -> DataShape:
        """Returns the sizes of this many rows, once they are encoded. Two classes need only one output."""
        classes = self.schema.classes
        outputs = len(self.scales)
        if classes is not None:
            outputs = len(classes) if len(classes) > 2 else 1
        piecewise = sum(feature.formula == PIECEWISE_LINEAR for feature in self.features)
        return DataShape(rows, self.width - piecewise, piecewise, outputs, classes is not None)

    @np.errstate(over="ignore", invalid="ignore")
    def encode(self, x: np.ndarray) -> np.ndarray:
        """Returns a row of features for each row of x."""
        encoded = np.empty((len(x), self.width), np.float32)
        step = max(1, CACHE_CELLS // TEMPORARY_ARRAYS // self.width)
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            encoded[block] = self.formula(x[block]).clip(-MAX_FEATURE, MAX_FEATURE)
        return encoded

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Returns quantities standardised, and classes as they are."""
        standardised = y if self.schema.classifies else (y - self.centres) / self.scales
        return standardised.astype(np.float32)

    def encoder(self, x: np.ndarray) -> Encoder:
        return lambda positions: self.encode(x[positions])

    def narrowed(self, width: int) -> "TableEncoding":
        return replace(self, features=self.features[:width])

    def formula(self, rows: Array) -> Array:
        return compute_features(self._feature_groups, rows)

    def decode(self, outputs: Array) -> Array:
        return outputs if self.schema.classifies else outputs * np.array(self.scales) + np.array(self.centres)

    @cached_property
    def _feature_groups(self) -> list[FeatureGroup]:
        return group_features(self.features)


def fit_table_encoding(
    schema: Schema, examples: Examples, piecewise_linear: bool, total_rows: int
) -> TableEncoding:
    """Learns the encoding from training rows, which may be a sample from a table of `total_rows`."""
    x, y = examples.x, examples.y
    intervals = count_intervals(schema.inputs, len(x), total_rows) if piecewise_linear else 0
    features = fit_features(schema.inputs, x, intervals, is_series=schema.lags > 0)
    centres = scales = np.empty(0)
    if not schema.classifies:
        centres = y.mean(axis=0)
        constant_scales = np.maximum(np.abs(y[0]), 1) * CONSTANT_TARGET_SCALE
        scales = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), constant_scales)
    shape = (len(schema.inputs),)
    return TableEncoding(
        shape, schema, features, column_ranges(x), tuple(centres.tolist()), tuple(scales.tolist())
    )


def column_extremes(x: np.ndarray) -> np.ndarray:
    """Returns two rows, with each column's lowest and highest value. They are NaN for an empty column."""
    return np.array([np.fmin.reduce(x, initial=np.nan), np.fmax.reduce(x, initial=np.nan)])


def column_ranges(x: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """Returns each column's extremes as the model file stores them, with zeros for an empty column."""
    return tuple(map(tuple, np.nan_to_num(column_extremes(x)).T.tolist()))
