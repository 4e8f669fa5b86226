"""A model whose samples are the rows of a table."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from deltaprop.checks import check_count
from deltaprop.data.cells import LARGEST
from deltaprop.data.chunks import PIECE_CELLS, Pieces, in_pieces
from deltaprop.data.columns import UNSEEN
from deltaprop.data.frames import read_table
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.sorting import is_dask_frame, is_paths
from deltaprop.data.table import Table, distinct_names
from deltaprop.errors import DataError, SettingError
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.models.model import Model
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.examples import fingerprints, read_examples
from deltaprop.models.tables.large import assess_pieces, by_partitions, in_one_layout
from deltaprop.models.tables.schema import Schema, notes_of, windows
from deltaprop.runtime.cluster import Cluster, connected

MOST_AHEAD = 100_000


class TableModel(Model):
    """`data` is a file, a data frame, a dictionary, or rows of cells. `reading` is as for `train`."""

    encoding: TableEncoding

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    def predict(self, data: Any, target: Any = None, **reading: Any) -> Any:
        if self._is_lazy(data):
            return by_partitions(super().predict, data, self._prediction_names)
        return super().predict(data, target, **reading)

    def predict_proba(self, data: Any, target: Any = None, **reading: Any) -> Any:
        if self._is_lazy(data) and self.classes is not None:
            return by_partitions(super().predict_proba, data, list(map(str, self.classes)))
        return super().predict_proba(data, target, **reading)

    def predict_table(self, data: Any, ahead: int | None = None, **reading: Any) -> Any:
        """The table's own columns, the predictions, any probabilities, and a `warning` where in doubt."""
        if self._is_lazy(data):
            return by_partitions(self._predict_table, data)
        return pl.concat(self.predict_pieces(data, ahead, **reading), how="vertical_relaxed")

    def predict_pieces(
        self, data: Any, ahead: int | None = None, scheduler: Any = None, **reading: Any
    ) -> Iterator[pl.DataFrame]:
        """`predict_table` a piece at a time, for a table that memory can't hold."""
        with connected(scheduler) as cluster:
            if ahead is None and (pieces := self._pieces(data, reading, cluster)):
                yield from in_one_layout(pieces.map(lambda piece, start: self._predict_table(piece), cluster))
            else:
                yield self._predict_table(data, ahead, **reading)

    def _is_lazy(self, data: Any) -> bool:
        return is_dask_frame(data) and not self.schema.lags

    @property
    def _prediction_names(self) -> list[str]:
        names = [f"prediction_{column.name}" for column in self.schema.targets]
        return names if len(names) > 1 and self.classes is None else ["prediction"]

    def _predict_table(self, data: Any, ahead: int | None = None, **reading: Any) -> pl.DataFrame:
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

    def assess(self, data: Any, y: Any = None, target: Any = None, **reading: Any) -> Evaluation:
        data, how, schema = data if y is None else (data, y), ReadOptions(**reading), self.schema
        if pieces := self._pieces(data, reading):
            examples, tally, seen, notes = assess_pieces(self, pieces)
        else:
            examples, remarks = read_examples(schema, data, how)
            tally, seen, notes = None, self.count_seen(lambda: fingerprints(examples)), notes_of(remarks)
        if schema.classifies and (examples.y == UNSEEN).all():
            raise self._no_known_label("the data")
        inputs, targets = ([column.name for column in part] for part in (schema.inputs, schema.targets))
        return Evaluation(
            [ScoredFold(self.outputs, *examples)], self.classes, inputs, targets, seen, notes, tally
        )

    def _pieces(self, data: Any, reading: dict[str, Any], cluster: Cluster | None = None) -> Pieces | None:
        return None if self.schema.lags else in_pieces(data, ReadOptions(**reading), cluster)

    def _outputs_for(self, data: Any, target: Any, reading: dict[str, Any]) -> np.ndarray:
        if self._are_plain_inputs(data):
            return self.outputs(data.astype(np.float64))
        if pieces := self._pieces(data, reading):
            return np.concatenate(list(pieces.map(lambda piece, start: self._outputs_for(piece, None, {}))))
        raw, strays = self.schema.read_inputs(table := self._table(data, reading))
        strays = strays & [column.kind != "category" for column in self.schema.inputs]
        if strays.any():
            row, index = np.argwhere(strays)[0]
            column = self.schema.inputs[index]
            place = table.place(self.schema.locate(table, [column])[0], row)
            warnings.warn(f"{place} is no {column.kind}, and counts as empty.", stacklevel=3)
        return self._on_rows(raw)

    def _are_plain_inputs(self, data: Any) -> bool:
        """A small array with nothing to look up or to mend. A table of it would take most of the time."""
        inputs = self.schema.inputs
        return (
            type(data) is np.ndarray
            and data.dtype.kind in "iuf"
            and data.shape[1:] == (len(inputs),)
            and 0 < data.size < PIECE_CELLS
            and not self.schema.lags
            and all(column.kind == "number" for column in inputs)
            and bool(np.isfinite(data).all())
            and float(np.abs(data).max()) <= LARGEST
        )

    def _on_rows(self, raw: np.ndarray) -> np.ndarray:
        outputs = self.outputs(raw)
        if self.schema.lags:
            outputs[np.isnan(raw).any(axis=1)] = np.nan  # too early in the series
        return outputs

    def _table(self, data: Any, reading: dict[str, Any]) -> Table:
        if not self.schema.lags and len(self.schema.inputs) > 1 and is_one_row(data):
            data = [list(data)]
        table = read_table(data, ReadOptions(**reading))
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
        return dict(zip(self._prediction_names, outputs.T, strict=True))

    def _warnings(self, raw: np.ndarray, strays: np.ndarray) -> pl.Series:
        was_ever_empty = {feature.column for feature in self.encoding.features if feature.formula == "empty"}
        far, found = self.encoding.far_outside(raw), []
        for index, column in enumerate(self.schema.inputs):
            stray = "is a new category" if column.kind == "category" else f"is no {column.kind}"
            kinds = {
                "is far outside the training range": far[:, index],
                stray: strays[:, index],
                "is empty": np.isnan(raw[:, index]) & ~strays[:, index] & (index not in was_ever_empty),
            }
            found += [
                pl.DataFrame({"row": np.flatnonzero(rows)}).with_columns(
                    text=pl.lit(f"{column.name} {trouble}")
                )
                for trouble, rows in kinds.items()
                if rows.any()
            ]
        texts = pl.repeat(None, len(raw), dtype=pl.String, eager=True)
        if not found:
            return texts
        by_row = pl.concat(found).group_by("row").agg(pl.col("text").head(3).str.join("; ")).sort("row")
        return texts.scatter(by_row["row"], by_row["text"])


def is_one_row(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 1
    return isinstance(data, list | tuple) and not is_paths(data) and all(map(_is_cell, data))


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not np.iterable(value)
