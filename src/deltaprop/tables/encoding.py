"""A table's encoding is all that stands between its columns and the networks, learnt from training rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from deltaprop.encoding import CACHE_CELLS, NO_LIMIT, Encoder, Encoding
from deltaprop.examples import Examples
from deltaprop.language import tr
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
    sort_features,
)
from deltaprop.tables.intervals import Intervals
from deltaprop.tables.schema import Schema
from deltaprop.tables.target_encoding import cross_fit, fit_target_encodings
from deltaprop.tables.target_transform import TargetTransform, fit_target_transform

MAX_FEATURE = 1e9  # Larger values are cut, so that the networks' sums stay finite.
CONSTANT_TARGET_SCALE = 1e-9  # A target that never changes is predicted to within this share of itself.
FAR_OUTSIDE = 0.25  # A number is doubted when it lies outside its training range by this share of that range.
MIN_REMAINDER_SCALE = 1e-9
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
        transform: What is done to the quantities before they are centred and scaled.
        intervals: What turns a prediction into an interval, if there were held-out errors to learn it from.
        columns_with_gaps: The input columns that had empty cells in training, if no feature marks those.
    """

    kind = "table"
    schema: Schema
    features: tuple[Feature, ...]
    ranges: tuple[tuple[float, ...], ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]
    transform: TargetTransform = field(default_factory=TargetTransform)
    intervals: Intervals | None = None
    columns_with_gaps: tuple[int, ...] = ()

    def __str__(self) -> str:
        if self.schema.lags:
            return tr("{width:,} features of past values", width=self.width)
        if self.shape[0] == 1:
            return tr("{width:,} features of 1 column", width=self.width)
        return tr("{width:,} features of {shape:,} columns", width=self.width, shape=self.shape[0])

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

    def encode_training(self, examples: Examples) -> np.ndarray:
        """Returns the features of the examples that this encoding was fitted to."""
        encoded = self.encode(examples.x)
        cross_fit(
            self.schema, self.features, examples.x, self.encode_targets(examples.x, examples.y), encoded
        )
        return encoded

    def stops_at_range(self) -> np.ndarray:
        """Returns a mask of the features that stay flat beyond the training range."""
        is_date = [self.schema.inputs[feature.column].kind == "date" for feature in self.features]
        formulas = np.array([feature.formula for feature in self.features])
        has_limits = [feature.b < NO_LIMIT for feature in self.features]
        return (formulas == PIECEWISE_LINEAR) | ((formulas == "line") & is_date & has_limits)

    def describe_targets(self) -> list[str]:
        return self.transform.describe(self.schema.input_names, self.schema.target_names)

    def at_level(self, level: float) -> Encoding:
        if self.intervals is None:
            return super().at_level(level)
        return replace(self, intervals=replace(self.intervals, level=level))

    def bounds(self, x: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the lower and the upper end of each prediction's interval."""
        assert self.intervals is not None
        middles = self.transform.logarithms(predictions)
        widths = self.intervals.half_widths(x, middles)
        return self.transform.exponentials(middles - widths), self.transform.exponentials(middles + widths)

    def encode_targets(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns quantities transformed and standardised, and classes as they are."""
        if not self.schema.classifies:
            y = (self.transform.apply(x, y) - self.centres) / self.scales
        return y.astype(np.float32)

    def encoder(self, x: np.ndarray) -> Encoder:
        return lambda positions: self.encode(x[positions])

    def narrowed(self, width: int) -> "TableEncoding":
        return replace(self, features=self.features[:width])

    def formula(self, rows: Array) -> Array:
        return compute_features(self._feature_groups, rows)

    def decode(self, outputs: Array, rows: Array) -> Array:
        if self.schema.classifies:
            return outputs
        return self.transform.undo(rows, outputs * np.array(self.scales) + np.array(self.centres))

    @cached_property
    def trusted_ranges(self) -> np.ndarray:
        """These two rows bound each input column's usual values: its training range and a margin."""
        low, high = np.transpose(self.ranges)
        is_measured = np.array([column.kind in ("number", "date") for column in self.schema.inputs])
        margins = np.where(is_measured, FAR_OUTSIDE * (high - low), np.inf)
        return np.array([low - margins, high + margins])

    @cached_property
    def had_empty_cells(self) -> np.ndarray:
        """This is a mask of the input columns that had empty cells in training."""
        columns = [feature.column for feature in self.features if feature.formula == "empty"]
        return np.isin(np.arange(len(self.schema.inputs)), [*columns, *self.columns_with_gaps])

    @cached_property
    def _feature_groups(self) -> list[FeatureGroup]:
        return group_features(self.features)


def fit_table_encoding(schema: Schema, examples: Examples, is_plain: bool, total_rows: int) -> TableEncoding:
    """Learns the encoding from training rows, which may be a sample from a table of `total_rows`.

    A plain encoding has no piecewise-linear features, and it only standardises the targets.
    """
    x, y = examples.x, examples.y
    intervals = 0 if is_plain else count_intervals(schema.inputs, len(x), total_rows)
    features = fit_features(schema.inputs, x, intervals, is_series=schema.lags > 0)
    encoding = TableEncoding((len(schema.inputs),), schema, features, column_ranges(x), (), ())
    if not schema.classifies:
        transform = TargetTransform() if is_plain else fit_target_transform(schema.inputs, features, x, y)
        remainders = transform.apply(x, y)
        # An exact trend leaves nothing but rounding errors, which the networks needn't learn.
        min_scales = np.maximum(np.ptp(transform.logarithms(y), axis=0) * MIN_REMAINDER_SCALE, 1e-300)
        constant_scales = np.maximum(np.abs(y[0]), 1) * CONSTANT_TARGET_SCALE
        scales = np.where(
            np.ptp(y, axis=0) > 0, np.maximum(remainders.std(axis=0), min_scales), constant_scales
        )
        centres = remainders.mean(axis=0)
        encoding = replace(
            encoding, centres=tuple(centres.tolist()), scales=tuple(scales.tolist()), transform=transform
        )
    effects = fit_target_encodings(schema, features, x, encoding.encode_targets(x, y))
    return replace(encoding, features=sort_features([*features, *effects]))


def column_extremes(x: np.ndarray) -> np.ndarray:
    """Returns two rows, with each column's lowest and highest value. They are NaN for an empty column."""
    return np.array([np.fmin.reduce(x, initial=np.nan), np.fmax.reduce(x, initial=np.nan)])


def column_ranges(x: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """Returns each column's extremes as the model file stores them, with zeros for an empty column."""
    return tuple(map(tuple, np.nan_to_num(column_extremes(x)).T.tolist()))
