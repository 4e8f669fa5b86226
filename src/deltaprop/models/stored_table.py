"""This module restores a table's encoding from a model file, and checks that its parts agree."""

from typing import Any

import numpy as np

from deltaprop.checks import check_count
from deltaprop.data.columns import Column
from deltaprop.series.schema import SeriesSchema
from deltaprop.tables.encoding import TableEncoding
from deltaprop.tables.features import Feature
from deltaprop.tables.schema import Schema


def restore_table_encoding(fields: dict[str, Any], outputs: int) -> TableEncoding:
    """Returns the encoding for networks with this many outputs, or raises an error if the file is damaged."""
    schema = _restore_schema(fields["schema"])
    encoding = TableEncoding(
        shape=fields["shape"],
        schema=schema,
        features=tuple(Feature(*feature) for feature in fields["features"]),
        ranges=tuple(map(tuple, fields["ranges"])),
        centres=tuple(map(float, fields["centres"])),
        scales=tuple(map(float, fields["scales"])),
    )
    columns = len(schema.inputs)
    if encoding.shape != (columns,) or np.shape(encoding.ranges) != (columns, 2):
        raise ValueError("its columns don't add up")
    if not schema.classifies and {len(schema.targets), len(encoding.centres), len(encoding.scales)} != {
        outputs
    }:
        raise ValueError("its targets don't add up")
    encoding.encode(np.zeros((1, columns)))  # This tries every feature.
    return encoding


def _restore_schema(fields: dict[str, Any]) -> Schema:
    inputs = tuple(Column(**column) for column in fields["inputs"])
    targets = tuple(Column(**column) for column in fields["targets"])
    lags = check_count("lags", fields["lags"], least=0)
    if not targets or (lags and lags * len(targets) != len(inputs)):
        raise ValueError("its targets don't match its inputs")
    clock = None if fields["clock"] is None else Column(**fields["clock"])
    schema_class = SeriesSchema if lags else Schema
    layout = tuple(map(str, fields["layout"]))
    return schema_class(layout, fields["named"], inputs, targets, fields["classifies"], lags, clock)
