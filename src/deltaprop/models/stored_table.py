"""This module restores a table's encoding from a model file, and checks that its parts agree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deltaprop.checks import check_count
from deltaprop.data.columns import Column
from deltaprop.language import tr
from deltaprop.series.clock_parts import ClockPart
from deltaprop.series.encoding import WindowEncoding
from deltaprop.series.inference import MAX_LAGS
from deltaprop.series.schema import Covariate, SeriesSchema
from deltaprop.series.steps import Step
from deltaprop.tables.encoding import TableEncoding
from deltaprop.tables.features import TARGET_ENCODING, Feature
from deltaprop.tables.intervals import ErrorCurve, ErrorModel, Intervals
from deltaprop.tables.schema import Schema
from deltaprop.tables.target_transform import TargetTransform, Trend


def restore_table_encoding(fields: dict[str, Any], outputs: int) -> TableEncoding:
    """Returns the encoding for networks with this many outputs, or raises an error if the file is damaged."""
    schema = _restore_schema(fields["schema"])
    make_encoding: Callable[..., TableEncoding] = TableEncoding
    if "span_days" in fields:
        make_encoding = partial(
            WindowEncoding,
            span_days=float(fields["span_days"]),
            jump_limits=tuple(map(float, fields["jump_limits"])),
            relative_spreads=tuple(map(float, fields["relative_spreads"])),
            effects=tuple(tuple(map(float, slopes)) for slopes in fields["effects"]),
        )
    encoding = make_encoding(
        shape=fields["shape"],
        schema=schema,
        features=tuple(_restore_feature(*feature) for feature in fields["features"]),
        ranges=tuple((float(low), float(high)) for low, high in fields["ranges"]),
        centres=tuple(map(float, fields["centres"])),
        scales=tuple(map(float, fields["scales"])),
        transform=_restore_transform(fields["transform"]),
        intervals=None if fields["intervals"] is None else _restore_intervals(fields["intervals"]),
        columns_with_gaps=_counts("column", fields["columns_with_gaps"], least=0),
    )
    columns = len(schema.inputs)
    if encoding.shape != (columns,) or (
        not schema.classifies and {len(schema.targets), len(encoding.scales)} != {outputs}
    ):
        raise ValueError(tr("its columns don't add up"))
    if not isinstance(encoding, WindowEncoding):
        _check_table_parts(encoding)
    elif len(encoding.relative_spreads) != outputs:
        raise ValueError(tr("its targets don't add up"))
    # One row tries every feature, trend and interval.
    row = np.ones((1, columns))
    encoding.encode(row)
    predictions = encoding.decode(np.zeros((1, outputs)), row)
    if predictions.shape != (1, outputs):
        raise ValueError(tr("its targets don't add up"))
    if encoding.intervals is not None:
        encoding.intervals.half_widths(row[:, :1] if schema.lags else row, predictions)
    return encoding


def _check_table_parts(encoding: TableEncoding) -> None:
    inputs = encoding.schema.inputs
    if len(encoding.ranges) != len(inputs) or len(encoding.centres) != len(encoding.scales):
        raise ValueError(tr("its columns don't add up"))
    for feature in encoding.features:
        if (
            feature.formula == TARGET_ENCODING
            and len(feature.table) != len(inputs[feature.column].categories) + 1
        ):
            raise ValueError(tr("its categories don't add up"))


def _restore_feature(*fields: Any) -> Feature:
    feature = Feature(*fields)
    return feature._replace(table=tuple(feature.table))


def _restore_transform(fields: dict[str, Any]) -> TargetTransform:
    trends = tuple(Trend(*trend) for trend in fields["trends"])
    is_logarithmic = tuple(map(bool, fields["is_logarithmic"]))
    return TargetTransform(is_logarithmic, tuple(map(float, fields["floors"])), trends)


def _restore_intervals(fields: dict[str, Any]) -> Intervals:
    targets = []
    for curves, quantiles in fields["targets"]:
        restored = tuple(
            ErrorCurve(column, tuple(knots), tuple(factors)) for column, knots, factors in curves
        )
        targets.append(ErrorModel(restored, tuple(quantiles)))
    return Intervals(float(fields["level"]), tuple(targets))


def _restore_schema(fields: dict[str, Any]) -> Schema:
    inputs = tuple(Column(**column) for column in fields["inputs"])
    targets = tuple(Column(**column) for column in fields["targets"])
    lags = check_count("lags", fields["lags"], least=0)
    if not targets:
        raise ValueError(tr("it has no target"))
    layout = tuple(map(str, fields["layout"]))
    if not lags:
        return Schema(layout, fields["named"], inputs, targets, fields["classifies"])
    covariates = tuple(
        Covariate(
            Column(**each["column"]),
            bool(each["is_known"]),
            _counts("lag", each["lags"], least=0),
            bool(each["keeps_blanks"]),
            check_count("depth", each["depth"], least=0),
        )
        for each in fields["covariates"]
    )
    schema = SeriesSchema(
        layout=layout,
        named=fields["named"],
        inputs=inputs,
        targets=targets,
        classifies=False,
        lags=lags,
        clock=None if fields["clock"] is None else Column(**fields["clock"]),
        ahead=check_count("ahead", fields["ahead"], least=0),
        series=tuple(Column(**column) for column in fields["series"]),
        clock_parts=tuple(
            ClockPart(**part | {"column": Column(**part["column"])}) for part in fields["clock_parts"]
        ),
        covariates=covariates,
        step=None if fields["step"] is None else Step(**fields["step"]),
        seasons=_counts("season", fields["seasons"], least=2),
        rare_times=_counts(tr("time of the week"), fields["rare_times"], least=0),
    )
    if len(inputs) != schema.covariate_starts[-1] + schema.has_calendar + (schema.horizon > 1):
        raise ValueError(tr("its targets don't match its inputs"))
    if max([schema.ahead, *schema.seasons]) > MAX_LAGS:
        raise ValueError(tr("its horizon or its season is too long"))
    return schema


def _counts(name: str, values: list[object], least: int) -> tuple[int, ...]:
    return tuple(check_count(name, value, least) for value in values)
