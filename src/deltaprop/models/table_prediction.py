"""This module applies an ensemble to a table, a chunk at a time if the table is large."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeGuard

import numpy as np
import polars as pl

from deltaprop.data.frames import rename_columns, without_unknown_index
from deltaprop.data.image_source import ImageSource
from deltaprop.data.opening import Opener, as_table
from deltaprop.data.paths import is_paths
from deltaprop.data.sampling import GrowingSample, SampledChunk, sample_chunk
from deltaprop.data.sheet_numbers import with_plain_numbers
from deltaprop.data.table import Table, distinct_names
from deltaprop.data.table_source import Result, TableSource
from deltaprop.errors import DataError, SettingError
from deltaprop.examples import Examples, join_examples
from deltaprop.language import tr
from deltaprop.metrics.accumulator import MetricAccumulator, accumulate_errors
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.models.column_shuffling import outputs_with_each_column_shuffled
from deltaprop.models.ensemble import Ensemble, check_some_class_is_known
from deltaprop.models.predictor import NOT_A_SERIES, prediction_columns, prediction_names
from deltaprop.runtime.cluster import Cluster
from deltaprop.tables.encoding import TableEncoding
from deltaprop.tables.hashing import fingerprint_rows
from deltaprop.tables.remarks import Remark, merge_remarks
from deltaprop.tables.row_warnings import summarise_doubts, warn_of_rows
from deltaprop.tables.schema import Schema, describe_errors


class TablePredictor:
    """This is the `Predictor` for tables."""

    def __init__(self, ensemble: Ensemble, source: TableSource) -> None:
        self.source = source
        self._ensemble = ensemble
        self._schema = table_encoding(ensemble).schema
        self._part = source.test_part or source
        self._is_streamed = self._part.is_large

    def outputs(self) -> np.ndarray:
        return np.concatenate(list(self._map(_predict_chunk)))

    def frames(
        self, ahead: int | None, cluster: Cluster | None, for_sheet: bool = False
    ) -> Iterator[pl.DataFrame]:
        if ahead is not None:
            raise SettingError(tr(NOT_A_SERIES))
        yield from self._map(partial(_tabulate_chunk, for_sheet=for_sheet), cluster)

    def evaluate(self) -> Evaluation:
        ensemble, schema = self._ensemble, self._schema
        if self._is_streamed:
            examples, totals, seen_rows, notes = self._score_in_chunks()
        else:
            examples, notes = read_all_examples(schema, self._part.read())
            totals = None
            seen_rows = ensemble.count_seen(fingerprint_rows(examples))
        check_some_class_is_known(examples.y, ensemble.classes, self._part.name)
        fold = scored_fold(ensemble, examples)
        return Evaluation(
            [fold], ensemble.classes, schema.input_names, schema.target_names, seen_rows, notes, totals
        )

    def forecast(self, ahead: int) -> np.ndarray:
        raise SettingError(tr(NOT_A_SERIES))

    def forecast_frame(self, ahead: int | None) -> pl.DataFrame:
        raise SettingError(tr(NOT_A_SERIES))

    def _map(
        self, work: Callable[[Ensemble, Table], Result], cluster: Cluster | None = None
    ) -> Iterator[Result]:
        if self._is_streamed:
            yield from self._part.map(partial(work, self._ensemble), cluster)
        else:
            yield work(self._ensemble, self._part.read())

    def _score_in_chunks(self) -> tuple[Examples, MetricAccumulator, int, list[str]]:
        """Returns a sample for the charts, the sums over all rows, the number of seen rows, and notes."""
        sample = GrowingSample[Examples]()
        remarks: list[Remark] = []
        totals = None
        seen_rows = 0
        for chunk_remarks, scored in self._map(_score_chunk):
            remarks += chunk_remarks
            if scored is not None:
                sample.add(scored.sample)
                totals = scored.sums if totals is None else totals + scored.sums
                seen_rows += scored.seen_rows
        if totals is None:
            raise _no_examples(self._part.name)
        return (
            join_examples([chunk.rows for chunk in sample.chunks()]),
            totals,
            seen_rows,
            merge_remarks(remarks),
        )


def scored_fold(ensemble: Ensemble, examples: Examples) -> ScoredFold:
    return ScoredFold(ensemble.outputs, examples, partial(outputs_with_each_column_shuffled, ensemble))


def open_table_for(ensemble: Ensemble, data: object, opener: Opener) -> TablePredictor:
    """Opens data as the table that an ensemble takes."""
    schema = table_encoding(ensemble).schema
    if _is_one_row(data) and len(schema.inputs) > 1:
        data = data[None] if isinstance(data, np.ndarray) else [list(data)]
    return TablePredictor(ensemble, open_for_schema(data, schema, opener))


def open_for_schema(data: object, schema: Schema, opener: Opener) -> TableSource:
    """Opens data as a table in which the schema can find its columns.

    A model of pixels may be given a file of images with another layout than its training data.
    That file is opened as images first, so that its label column is found wherever it stands.
    """
    if not (schema.could_be_of_images and is_paths(data)):
        return opener.open_table(without_unknown_index(data, schema.layout))
    source = opener.open(data)
    if schema.named and isinstance(source, ImageSource):
        table = opener.open_table(data)
        if schema.has_same_names(next(table.chunks())):
            return table
    return as_table(source)


def read_all_examples(schema: Schema, table: Table) -> tuple[Examples, list[str]]:
    """Returns the examples of a whole table, of which there must be some, and notes for the user."""
    examples, remarks = schema.read_examples(table)
    if not len(examples):
        raise _no_examples(table.name)
    return examples, [*table.notes, *merge_remarks(remarks)]


class _ScoredChunk(NamedTuple):
    sums: MetricAccumulator
    seen_rows: int
    sample: SampledChunk[Examples]


def _score_chunk(ensemble: Ensemble, chunk: Table) -> tuple[list[Remark], _ScoredChunk | None]:
    schema = table_encoding(ensemble).schema
    examples, remarks = schema.read_examples(chunk)
    if not len(examples):
        return remarks, None
    sums = accumulate_errors(examples.y, ensemble.outputs(examples.x), schema.classifies)
    seen_rows = ensemble.count_seen(fingerprint_rows(examples))
    sample = sample_chunk(examples, chunk.start, len(examples), len(schema.inputs))
    return remarks, _ScoredChunk(sums, seen_rows, sample)


def _predict_chunk(ensemble: Ensemble, chunk: Table) -> np.ndarray:
    """Returns the outputs, with Python warnings for unreadable cells and for doubtful rows."""
    encoding = table_encoding(ensemble)
    schema = encoding.schema
    _warn_of_notes(chunk)
    x, errors = schema.read_inputs(chunk)
    if errors.any():
        names = schema.find_columns(chunk, schema.inputs)
        for remark in describe_errors(chunk, schema.inputs, names, errors):
            warnings.warn(str(remark), stacklevel=2)
    if summary := summarise_doubts(encoding, x, errors, chunk.row_numbers):
        warnings.warn(summary, stacklevel=2)
    return ensemble.outputs(x)


def _tabulate_chunk(ensemble: Ensemble, chunk: Table, for_sheet: bool) -> pl.DataFrame:
    """Returns the chunk's own columns, followed by the predictions and a warning for each doubtful row."""
    encoding = table_encoding(ensemble)
    _warn_of_notes(chunk)
    x, errors = encoding.schema.read_inputs(chunk)
    outputs = ensemble.outputs(x)
    targets = encoding.schema.target_names
    if ensemble.classes is None:
        predictions = quantity_columns(
            outputs, encoding.bounds(x, outputs) if encoding.intervals else None, targets
        )
    else:
        added = prediction_columns(outputs, ensemble.classes, targets)
        for label, probabilities in zip(ensemble.classes, outputs.T, strict=True):
            added[f"probability_{label}"] = probabilities.astype(np.float64).round(4)
        predictions = pl.DataFrame(added).fill_nan(None)
    if for_sheet:
        inputs = encoding.schema.inputs
        names = encoding.schema.find_columns(chunk, inputs)
        chunk = with_plain_numbers(chunk, dict(zip(names, inputs, strict=True)))
    return append_columns(chunk, predictions.with_columns(warning=warn_of_rows(encoding, x, errors)))


def quantity_columns(
    outputs: np.ndarray, bounds: tuple[np.ndarray, np.ndarray] | None, targets: list[str]
) -> pl.DataFrame:
    columns = prediction_columns(outputs, None, targets)
    if bounds is not None:
        lower_names, upper_names = prediction_names(targets, "lower"), prediction_names(targets, "upper")
        for target in range(len(targets)):
            columns[lower_names[target]] = bounds[0][:, target]
            columns[upper_names[target]] = bounds[1][:, target]
    return pl.DataFrame(columns).fill_nan(None)


def append_columns(table: Table, added: pl.DataFrame) -> pl.DataFrame:
    """Where the table has a column of the same name, the added one keeps the name."""
    own_names = distinct_names([*added.columns, *table.columns])[added.width :]
    return rename_columns(table.frame, own_names).hstack(added)


def table_encoding(ensemble: Ensemble) -> TableEncoding:
    assert isinstance(ensemble.encoding, TableEncoding)
    return ensemble.encoding


def _warn_of_notes(table: Table) -> None:
    for note in table.notes:
        warnings.warn(note, stacklevel=2)


def _no_examples(name: str) -> DataError:
    return DataError(tr("{name} has no row with a target in it: give more rows.", name=name))


def _is_one_row(data: object) -> TypeGuard[Iterable[object]]:
    if isinstance(data, np.ndarray):
        return data.ndim == 1
    if not isinstance(data, list | tuple) or is_paths(data):
        return False
    return all(isinstance(cell, str) or not np.iterable(cell) for cell in data)
