"""This module plugs tables and series into the pipeline, as long as they fit in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deltaprop.data.frame_sources import FrameSource
from deltaprop.data.table import Table
from deltaprop.data.table_source import TableSource
from deltaprop.errors import SettingError
from deltaprop.examples import Examples
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import Fact
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.table_prediction import TablePredictor, read_all_examples
from deltaprop.pipeline.baselines import score_baselines
from deltaprop.pipeline.encoded_rows import ArrayRows, EncodedRows
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.options import JobOptions
from deltaprop.pipeline.problem import Problem, pair_with_folds
from deltaprop.pipeline.splitting import Split, Splitter, count_training_rows
from deltaprop.recipe import EnsemblePlan, Recipe
from deltaprop.series.inference import infer_series_schema
from deltaprop.tables import recipes
from deltaprop.tables.encoding import TableEncoding, fit_table_encoding
from deltaprop.tables.hashing import fingerprint_rows, hash_inputs_32
from deltaprop.tables.inference import Inference, infer_schema
from deltaprop.tables.options import TableOptions
from deltaprop.tables.schema import Schema

SCORING_FOLDS = 5
MIN_ROWS_TO_SCORE = 10
MAX_ROWS_TO_CROSS_VALIDATE = 3000  # Up to here, the score of a single fold would be a matter of luck.
MAX_NAMES_LISTED = 30


class TableProblem(Problem):
    """These are the rows of a table, with the schema that was inferred from the training rows alone."""

    def __init__(
        self, table: Table, test_source: TableSource | None, job: Job, sampled_from: int | None = None
    ) -> None:
        """If the table is only a sample, `sampled_from` is the number of all training rows."""
        self.job = job
        self.splitter = Splitter(
            job.seed, hash_inputs_32, SCORING_FOLDS, MIN_ROWS_TO_SCORE, MAX_ROWS_TO_CROSS_VALIDATE
        )
        self.name = table.name
        self._sampled_from = sampled_from
        self.schema, self.dropped, inference_notes = _schema_for(
            table, job.options, sampled_from or len(table)
        )
        self.classes = self.schema.classes
        self.training, self.notes = read_all_examples(self.schema, table)
        if sampled_from is not None:  # The notes on a sample's cells would give wrong counts.
            self.notes = list(table.notes)
        self.test = None
        self._large_test: TableSource | None = None
        if test_source is not None:
            self._read_test_data(test_source)
        self.notes += inference_notes

    def _read_test_data(self, source: TableSource) -> None:
        if source.is_large and not self.schema.lags:
            # It is scored in chunks at the end. Reading the first chunk now shows whether it suits the model.
            self._large_test = source
            self.test, _ = self.schema.read_examples(next(source.chunks()))
        else:
            self.test, notes = read_all_examples(self.schema, source.read())
            self.notes += notes

    def facts_for_user(self) -> list[Fact]:
        test_rows = self.job.options.test_last
        if self.test is not None and self._large_test is None:
            test_rows = len(self.test)
        tests = f", and {test_rows:,} to test" if test_rows else ""
        facts = [("Data", f"{self.name}: {self._sampled_from or len(self.training):,} rows{tests}")]
        facts += self._describe_columns()
        if self.dropped:
            facts.append(("Dropped", _list_some([f"{name} ({why})" for name, why in self.dropped.items()])))
        return facts + [("Note", note) for note in self.notes]

    def record_for_model(self) -> dict[str, object]:
        return {
            "task": "classification" if self.schema.classifies else "regression",
            "targets": list(self.schema.target_names),
            "inputs": list(self.schema.input_names),
            "dropped": self.dropped,
        }

    def fit_encoding(self, examples: Examples) -> TableEncoding:
        earlier_encoding = _earlier_encoding(self.job.options)
        if earlier_encoding is not None:
            return earlier_encoding
        # A recipe that the user shaped is a textbook network, which gets no piecewise-linear features.
        piecewise_linear = not self.job.options.recipe_options.is_shaped_by_user and not self.schema.lags
        return fit_table_encoding(
            self.schema, examples, piecewise_linear, self._sampled_from or len(examples)
        )

    def encode(self, examples: Examples) -> EncodedRows:
        return ArrayRows(self.fit_encoding(examples), examples, fingerprint_rows(examples))

    def choose_recipes(self, examples: Examples, encoded: EncodedRows) -> EnsemblePlan:
        return recipes.plan_for_table(
            encoded.shape, self.splitter.count_distinct(examples), self.job.options.recipe_options
        )

    def fine_tuning_recipe(self, encoded: EncodedRows) -> Recipe:
        return recipes.fine_tuning_recipe(self.job.options.recipe_options)

    def evaluate(self, models: Sequence[Ensemble], split: Split) -> Evaluation:
        if self._large_test is not None:
            return TablePredictor(models[0], self._large_test).evaluate()
        schema = self.schema
        seen_rows = 0 if self.test is None else models[0].count_seen(fingerprint_rows(self.test))
        return Evaluation(
            pair_with_folds(models, split), self.classes, schema.input_names, schema.target_names, seen_rows
        )

    def score_baselines(self, split: Split, evaluation: Evaluation) -> Scores:
        return score_baselines(self.schema, split, evaluation)

    def _describe_columns(self) -> list[Fact]:
        task = "regression" if self.classes is None else f"classification into {len(self.classes)} classes"
        facts = [("Target", f"{', '.join(self.schema.target_names)}: {task}")]
        heading = "Inputs"
        for kind in ("number", "boolean", "category", "date"):
            names = [column.name for column in self.schema.inputs if column.kind == kind]
            if names:
                facts.append((heading, f"{kind}: {_list_some(names)}"))
                heading = ""
        return facts


class SeriesProblem(TableProblem):
    """These are the steps of a series. Neighbouring steps are alike, so each fold is one stretch of time."""

    def __init__(self, table: Table, test_source: TableSource | None, job: Job) -> None:
        super().__init__(table, test_source, job)
        self.splitter = replace(self.splitter, by_time=True, max_rows_to_cross_validate=0)
        if job.options.test_last:
            # The windows are made before this split, because the test rows look back into the training rows.
            steps = self.training
            training_rows = count_training_rows(
                len(steps), job.options.test_last, f"The series in {table.name}"
            )
            self.training = steps.select(slice(training_rows))
            self.test = steps.select(slice(training_rows, None))

    def _describe_columns(self) -> list[Fact]:
        target = f"{', '.join(self.schema.target_names)}: forecasting"
        return [("Target", target), ("Inputs", f"its last {self.schema.lags} values")]


def read_table_problem(table: Table, test_source: TableSource | None, job: Job) -> TableProblem:
    """Returns the problem for a whole table. Any last rows are set aside before anything is inferred."""
    if job.options.test_last and not is_series(job.options):
        training_rows = count_training_rows(len(table), job.options.test_last, table.name)
        last_rows = replace(table.select(np.arange(training_rows, len(table))), notes=())
        test_source = FrameSource(last_rows, None, table.options, target=None)
        table = table.select(np.arange(training_rows))
    problem_class = SeriesProblem if is_series(job.options) else TableProblem
    problem = problem_class(table, test_source, job)
    problem.announce()
    return problem


def is_series(options: JobOptions) -> bool:
    earlier_encoding = _earlier_encoding(options)
    return bool(options.table.lags if earlier_encoding is None else earlier_encoding.schema.lags)


def _earlier_encoding(options: JobOptions) -> TableEncoding | None:
    encoding = None if options.start_from is None else options.start_from.encoding
    return encoding if isinstance(encoding, TableEncoding) else None


def _schema_for(table: Table, options: JobOptions, total_rows: int) -> Inference:
    """Infers the schema, unless a warm start brings one."""
    earlier_encoding = _earlier_encoding(options)
    if earlier_encoding is not None:
        _check_same_columns(table, options, earlier_encoding.schema)
        return Inference(earlier_encoding.schema, dropped={}, notes=[])
    if options.table.lags is not None:
        return infer_series_schema(table, options.table, options.table.lags)
    return infer_schema(table, options.table, total_rows)


def _check_same_columns(table: Table, options: JobOptions, schema: Schema) -> None:
    changes_inputs = options.table not in (TableOptions(), TableOptions(lags=schema.lags or None))
    changes_target = options.target is not None and list(table.targets) != schema.find_targets(
        replace(table, targets=())
    )
    if changes_inputs or changes_target:
        raise SettingError(
            "A model keeps its target and its inputs when it goes on: leave those options out."
        )


def _list_some(names: list[str]) -> str:
    listed = "; ".join(names[:MAX_NAMES_LISTED])
    return (
        f"{listed}; and {len(names) - MAX_NAMES_LISTED:,} more" if len(names) > MAX_NAMES_LISTED else listed
    )
