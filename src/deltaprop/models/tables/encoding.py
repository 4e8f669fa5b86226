"""All that stands between a table and its networks, as learnt from the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deltaprop.models.encodings import CHUNK_CELLS, Encoding
from deltaprop.models.tables import features
from deltaprop.models.tables.features import Feature, Group
from deltaprop.models.tables.schema import Examples, Schema

FAR = 0.25  # of its training range: a number further outside than this is flagged


@dataclass(frozen=True)
class TableEncoding(Encoding):
    """A sample is a number for each of `schema.inputs`."""

    kind = "table"
    schema: Schema
    features: tuple[Feature, ...]
    ranges: tuple[tuple[float, ...], ...]  # the lowest and the highest of each input
    centres: tuple[float, ...]  # a quantity is its centre plus its scale times the output
    scales: tuple[float, ...]

    @classmethod
    def learn(cls, schema: Schema, examples: Examples, ramps: bool, rows: int = 0) -> "TableEncoding":
        raw, y = examples.raw, examples.y
        found = features.learn(schema.inputs, raw, ramps, not schema.lags, rows or len(raw))
        ranges = np.nan_to_num([np.fmin.reduce(raw), np.fmax.reduce(raw)]).T.tolist()
        scales = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.maximum(np.abs(y[0]), 1) * 1e-9)
        of_targets = (
            ((), ()) if schema.classifies else (tuple(y.mean(axis=0).tolist()), tuple(scales.tolist()))
        )
        return cls((len(schema.inputs),), schema, found, tuple(map(tuple, ranges)), *of_targets)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "TableEncoding":
        schema, found = (
            Schema.from_fields(fields["schema"]),
            tuple(Feature(*each) for each in fields["features"]),
        )
        parts = (tuple(map(float, fields[name])) for name in ("centres", "scales"))
        encoding = cls(tuple(fields["shape"]), schema, found, tuple(map(tuple, fields["ranges"])), *parts)
        quantities = len(schema.targets) * (not schema.classifies)
        if np.shape(encoding.ranges) != (*encoding.shape, 2) or encoding.shape != (len(schema.inputs),):
            raise ValueError("its columns don't add up")
        if (len(encoding.centres), len(encoding.scales)) != (quantities, quantities):
            raise ValueError("its targets don't add up")
        encoding.encode(np.zeros((1, len(schema.inputs))))  # which tries every feature
        return encoding

    @property
    def width(self) -> int:
        return len(self.features)

    @property
    def smooth_width(self) -> int:
        """The features before the ramps."""
        return sum(feature.formula != "ramp" for feature in self.features)

    @np.errstate(over="ignore", invalid="ignore")
    def encode(self, raw: np.ndarray) -> np.ndarray:
        result, rows = np.empty((len(raw), self.width), np.float32), max(1, CHUNK_CELLS // 8 // self.width)
        for start in range(0, len(raw), rows):
            result[start : start + rows] = self.formula(raw[start : start + rows]).clip(-1e9, 1e9)
        return result

    def encoder(self, x: np.ndarray) -> Any:
        return lambda chosen: self.encode(x[chosen])

    def formula(self, rows: Any) -> Any:
        return features.compute(self._groups, rows)

    @cached_property
    def _groups(self) -> list[Group]:
        return features.grouped(self.features)

    def targets(self, y: np.ndarray) -> np.ndarray:
        """As a network learns them."""
        return (
            y[:, 0].astype(np.int64)
            if self.schema.classifies
            else ((y - self.centres) / self.scales).astype("f4")
        )

    def decode(self, outputs: Any) -> Any:
        return outputs if self.schema.classifies else outputs * np.array(self.scales) + np.array(self.centres)

    def far_outside(self, raw: np.ndarray) -> np.ndarray:
        low, high = np.transpose(self.ranges)
        measured = [column.kind in ("number", "date") for column in self.schema.inputs]
        return ((raw < low - FAR * (high - low)) | (raw > high + FAR * (high - low))) & measured
