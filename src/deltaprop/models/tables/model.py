"""A model whose samples are the rows of a table."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.sorting import is_paths
from deltaprop.data.tables import Reading, Table, read_table, with_targets
from deltaprop.data.tables.columns import UNSEEN
from deltaprop.data.tables.table import distinct_names
from deltaprop.errors import DataError, SettingError, ShapeError
from deltaprop.models.model import Model
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.schema import Examples, Schema, windows
from deltaprop.report import Assessment, Trial
from deltaprop.settings import check_count

MOST_AHEAD = 100_000


def fingerprints(examples: Examples) -> np.ndarray:
    """32 bits for each row, the same in whatever format the table is saved."""
    cells = np.nan_to_num(np.hstack([examples.raw, examples.y]), nan=1e300) + 0.0
    state = np.zeros(len(cells), np.uint64)
    for bits in ((cells.view(np.uint64) + 2**11) >> 12).T:  # twelve digits, as text may round the last few
        state = (state ^ state >> 29 ^ bits) * np.uint64(0x9E3779B97F4A7C15)
    return (state >> 32).astype(np.int64)


def read_examples(schema: Schema, data: Any, reading: Reading) -> tuple[Examples, list[str]]:
    """The rows that have targets, as numbers, and notes on the others."""
    table, names = with_targets(data, reading)
    if names is None:
        return schema.read_examples(table)
    # A pair (x, y): x is matched by itself, and y by position.
    if len(names) != len(schema.targets):
        raise ShapeError(f"y has {len(names)} columns, but the model has {len(schema.targets)} targets.")
    found = schema.locate(replace(table, frame=table.frame.drop(names)), schema.inputs) + names
    pairs = zip(schema.inputs + schema.targets, found, strict=True)
    frame = pl.DataFrame({column.name: table.column(name) for column, name in pairs})
    return schema.read_examples(replace(table, frame=frame, named=True))


class TableModel(Model):
    """`data` is a file, a data frame, a dictionary, or rows of cells. `reading` is as for `train`."""

    encoding: TableEncoding

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    def predict_table(self, data: Any, ahead: int | None = None, **reading: Any) -> pl.DataFrame:
        """The table's own columns, the predictions, any probabilities, and a `warning` where in doubt."""
        table = self._table(data, reading)
        if ahead is not None:
            steps = {"step": np.arange(1, check_count("ahead", ahead) + 1)}
            return pl.DataFrame(steps | self._named(self.forecast(table, ahead).reshape(ahead, -1)))
        raw, strays = self.schema.read_inputs(table)
        added = self._named(self._on_rows(raw)) | {"warning": self._warnings(raw, strays)}
        own = distinct_names([*added, *table.columns])[len(added) :]
        kept = table.frame.rename(dict(zip(table.columns, own, strict=True)))
        return kept.hstack(pl.DataFrame(added).fill_nan(None))

    def forecast(self, data: Any, ahead: int, **reading: Any) -> np.ndarray:
        """The next values after the last row. Each is fed back in, so errors grow with the distance."""
        if not self.schema.lags:
            raise SettingError("Only a model of a series can look ahead: train one with --lags N.")
        if check_count("ahead", ahead) > MOST_AHEAD:
            raise SettingError(f"A forecast goes at most {MOST_AHEAD:,} steps ahead: ask for fewer.")
        table, values = self._table(data, reading), []
        window = windows(self.schema.series(table), self.schema.lags)[-1:]
        if np.isnan(window).any():
            raise DataError(
                f"{table.name} has too few values to go on from: give the last {self.schema.lags}."
            )
        for _ in range(ahead):
            values.append(self.outputs(window))
            window = np.hstack([values[-1], window])[:, : window.shape[1]]
        return np.concatenate(values)[:, 0] if len(self.schema.targets) == 1 else np.concatenate(values)

    def assess(self, data: Any, y: Any = None, target: Any = None, **reading: Any) -> Assessment:
        examples, notes = read_examples(self.schema, data if y is None else (data, y), Reading(**reading))
        if self.schema.classifies and (examples.y == UNSEEN).all():
            raise self._no_known_label("the data")
        inputs, targets = (
            [column.name for column in part] for part in (self.schema.inputs, self.schema.targets)
        )
        seen = self.count_seen(lambda: fingerprints(examples))
        return Assessment([Trial(self.outputs, *examples)], self.classes, inputs, targets, seen, notes)

    def _outputs_for(self, data: Any, target: Any, reading: dict[str, Any]) -> np.ndarray:
        raw, strays = self.schema.read_inputs(table := self._table(data, reading))
        strays = strays & [column.kind != "category" for column in self.schema.inputs]
        if strays.any():
            row, index = np.argwhere(strays)[0]
            column = self.schema.inputs[index]
            place = table.place(self.schema.locate(table, [column])[0], row)
            warnings.warn(f"{place} is no {column.kind}, and counts as empty.", stacklevel=3)
        return self._on_rows(raw)

    def _on_rows(self, raw: np.ndarray) -> np.ndarray:
        outputs = self.outputs(raw)
        if self.schema.lags:
            outputs[np.isnan(raw).any(axis=1)] = np.nan  # too early in the series
        return outputs

    def _table(self, data: Any, reading: dict[str, Any]) -> Table:
        if not self.schema.lags and len(self.schema.inputs) > 1 and is_one_row(data):
            data = [list(data)]
        table = read_table(data, Reading(**reading))
        for note in table.notes:
            warnings.warn(note, stacklevel=4)
        return table

    def _named(self, outputs: np.ndarray) -> dict[str, Any]:
        if self.classes is not None:
            shares = outputs.astype(np.float64).round(4)
            columns = {"prediction": self.classes[outputs.argmax(axis=1)], "confidence": shares.max(axis=1)}
            return columns | {
                f"probability_{label}": each for label, each in zip(self.classes, shares.T, strict=True)
            }
        names = [f"prediction_{column.name}" for column in self.schema.targets]
        return dict(zip(names if len(names) > 1 else ["prediction"], outputs.T, strict=True))

    def _warnings(self, raw: np.ndarray, strays: np.ndarray) -> pl.Series:
        was_ever_empty = {feature.column for feature in self.encoding.features if feature.formula == "empty"}
        far, found = self.encoding.far_outside(raw), dict[int, list[str]]()
        for index, column in enumerate(self.schema.inputs):
            kinds = {
                "is far outside the training range": far[:, index],
                "is a new category" if column.kind == "category" else f"is no {column.kind}": strays[
                    :, index
                ],
                "is empty": np.isnan(raw[:, index]) & ~strays[:, index] & (index not in was_ever_empty),
            }
            for trouble, rows in kinds.items():
                for row in np.flatnonzero(rows).tolist():
                    found.setdefault(row, []).append(f"{column.name} {trouble}")
        return pl.Series(
            [("; ".join(found[row][:3]) if row in found else None) for row in range(len(raw))],
            dtype=pl.String,
        )


def is_one_row(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 1
    return isinstance(data, list | tuple) and not is_paths(data) and all(map(_is_cell, data))


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not np.iterable(value)
