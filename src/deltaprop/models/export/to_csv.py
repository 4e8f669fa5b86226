"""The weights, a row for each. For a table, the rows that scale its inputs and targets come too."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from deltaprop.data.writing import csv_bytes
from deltaprop.models.model import Model

HEADER = ("network", "layer", "activation", "from", "to", "weight")


def _scaling(model: Model) -> tuple[list[str], list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """The names of the first layer's inputs, and the rows that go before and after the networks'."""
    encoding: Any = model.encoding
    if encoding.kind != "table":
        return [], [], []
    from deltaprop.models.tables.features import describe

    names = [describe(feature, encoding.schema.inputs[feature.column]) for feature in encoding.features]
    before, after = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
    for name, feature in zip(names, encoding.features, strict=True):
        shift = -feature.centre * feature.gain
        before += [
            ("", "input", "identity", name, name, feature.gain),
            ("", "input", "identity", "bias", name, shift),
        ]
    for unit, (target, centre, scale) in enumerate(
        zip(encoding.schema.targets, encoding.centres, encoding.scales, strict=False), 1
    ):
        after += [
            ("", "output", "identity", unit, target.name, scale),
            ("", "output", "identity", "bias", target.name, centre),
        ]
    return names, before, after


def _rows(model: Model) -> Iterator[tuple[Any, ...]]:
    names, before, after = _scaling(model)
    yield from before
    for number, network in enumerate(model.networks, 1):
        for layer, (weights, activation) in enumerate(zip(network.weights, network.activations, strict=True)):
            sources = [*(names if names and not layer else range(1, len(weights) + 1)), "bias"]
            for source, row in zip(sources, [*weights, *network.biases[layer : layer + 1]], strict=False):
                yield from (
                    (number, layer + 1, activation, source, unit, weight)
                    for unit, weight in enumerate(row, 1)
                )
    yield from after


def write(model: Model) -> bytes:
    rows = [list(map(str, row)) if row[0] else [None, *map(str, row[1:])] for row in _rows(model)]
    return b"".join(csv_bytes([pl.DataFrame(rows, dict.fromkeys(HEADER, pl.String), orient="row")]))
