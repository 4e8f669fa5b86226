"""This module plugs tables into the pipeline, as long as they fit in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deltaprop.data.frame_sources import FrameSource
from deltaprop.data.table import Table
from deltaprop.data.table_source import TableSource
from deltaprop.errors import SettingError
from deltaprop.examples import Examples, count_training_rows
from deltaprop.language import tr
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import Fact
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.table_prediction import TablePredictor, read_all_examples, scored_fold
from deltaprop.pipeline.baselines import score_baselines
from deltaprop.pipeline.calibration import TableCalibration
from deltaprop.pipeline.encoded_rows import ArrayRows, EncodedRows
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.options import JobOptions
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.splitting import Split, Splitter
from deltaprop.pipeline.table_facts import describe_columns, record_columns
from deltaprop.recipe import EnsemblePlan, Recipe
from deltaprop.tables import classic_network, recipes
from deltaprop.tables.dependence.row_evidence import Dependence
from deltaprop.tables.dependence.wording import ask_question, describe_split, warn_of_test_rows
from deltaprop.tables.encoding import TableEncoding, fit_table_encoding
from deltaprop.tables.hashing import fingerprint_rows
from deltaprop.tables.inference import Inference, infer_dependences, infer_schema
from deltaprop.tables.options import TableOptions
from deltaprop.tables.plain_inputs import keep_plain_inputs
from deltaprop.tables.schema import Schema
from deltaprop.tables.wild_cells import describe_wild_cells, find_cell_limits

SCORING_FOLDS = 5
MIN_ROWS_TO_SCORE = 10
MAX_ROWS_TO_CROSS_VALIDATE = 3000  # Up to here, the score of a single fold would be a matter of luck.


class TableProblem(Problem):
    """These are the rows of a table, with the schema that was inferred from the training rows alone."""

    calibration: TableCalibration | None

    def __init__(
        self, table: Table, test_source: TableSource | None, job: Job, sampled_from: int | None = None
    ) -> None:
        """If the table is only a sample, `sampled_from` is the number of all training rows."""
        self.job = job
        self.name = table.name
        self._sampled_from = sampled_from
        self._inference = _infer(table, job.options, sampled_from or len(table))
        self.schema = self._inference.schema
        self.dropped = self._inference.dropped
        self.classes = self.schema.classes
        if self.classes is not None and job.options.level is not None:
            raise SettingError(
                tr("--level is for the intervals of quantities, and classes have none: leave it out.")
            )
        self.training, self.notes = read_all_examples(self.schema, table)
        self.cell_limits = find_cell_limits(
            self.schema, self.training, set(table.find(job.options.table.keep))
        )
        self.notes += describe_wild_cells(self.schema, self.training, self.cell_limits, are_test_rows=False)
        self.training = self.cell_limits.tame(self.training)
        if sampled_from is not None:  # The notes on a sample's cells would give wrong counts.
            self.notes = list(table.notes)

        self.dependences = self._choose_dependences()
        self.splitter, *self._other_splitters = self._make_splitters()
        self.calibration = None if self.schema.classifies else TableCalibration(self)
        self.test = None
        self._large_test: TableSource | None = None
        if test_source is not None:
            self._read_test_data(test_source, table)
        self.notes += self._inference.notes

    def _choose_dependences(self) -> list[Dependence]:
        return self._inference.dependences

    def _make_splitters(self) -> list[Splitter]:
        """Returns a splitter for each dependence."""
        sizes = SCORING_FOLDS, MIN_ROWS_TO_SCORE, MAX_ROWS_TO_CROSS_VALIDATE
        return [
            Splitter(
                self.job.seed,
                dependence.keys_of,
                *sizes,
                kind=dependence.split,
                question=ask_question(dependence, self.dependences),
                keys_are_replicates=dependence.is_replicated_design,
            )
            for dependence in self.dependences
        ]

    def _read_test_data(self, source: TableSource, training_table: Table) -> None:
        if source.is_large:
            # It is scored in chunks at the end. Reading the first chunk now shows whether it suits the model.
            self._large_test = source
            self.test, _ = self.schema.read_examples(next(source.chunks()))
        else:
            test_table = source.read()
            self.test, notes = read_all_examples(self.schema, test_table)
            self.notes += [note for note in notes if note not in self.notes]
            self.notes += describe_wild_cells(self.schema, self.test, self.cell_limits, are_test_rows=True)
            self.notes += warn_of_test_rows(self.dependences[0], training_table, test_table)

    def facts_for_user(self) -> list[Fact]:
        test_rows = self.job.options.test_last
        if self.test is not None and self._large_test is None:
            test_rows = len(self.test)
        size = tr(
            "{name}: {sampled_from:,} rows",
            name=self.name,
            sampled_from=self._sampled_from or len(self.training),
        )
        facts = [
            (
                tr("Data"),
                tr("{size}, and {test_rows:,} to test", size=size, test_rows=test_rows)
                if test_rows
                else size,
            )
        ]
        facts += describe_columns(self._inference)
        facts.append(
            (
                tr("Split"),
                describe_split(self.dependences[0], has_test_rows=self.test is not None or test_rows > 0),
            )
        )
        return facts + [(tr("Note"), note) for note in self.notes]

    def record_for_model(self) -> dict[str, object]:
        return record_columns(self._inference) | {"split": self.splitter.kind}

    def splits(self, max_folds: int | None = None) -> list[Split]:
        splits = super().splits(max_folds)
        if self.test is None and self._is_new_to_earlier_model():
            splits = [self.splitter.split_for_score(self.training, max_folds)]
        for splitter in self._other_splitters if splits[0].needs_fold_models else []:
            if splitter.kind == "random":  # This score can't lead, so a rough one will do.
                splits.append(splitter.small_split(self.training))
            else:
                splits.append(splitter.split_for_score(self.training, max_folds))
        return splits

    def _is_new_to_earlier_model(self) -> bool:
        earlier = self.job.options.start_from
        if earlier is None or earlier.fingerprints is None:
            return False
        return not earlier.count_seen(fingerprint_rows(self.training))

    def fit_encoding(self, examples: Examples) -> TableEncoding:
        if encoding := earlier_encoding(self.job.options):
            return encoding
        # A recipe that the user shaped is a textbook network, which gets the columns and targets as they are.
        is_plain = self.job.options.recipe_options.is_shaped_by_user
        if not is_plain:
            examples = examples.select(self.splitter.order_of(examples))
        encoding = fit_table_encoding(self.schema, examples, is_plain, self._sampled_from or len(examples))
        options = self.job.options.recipe_options
        is_textbook = options.plain or classic_network.is_asked_for(options)
        return keep_plain_inputs(encoding) if is_textbook else encoding

    def encode(self, examples: Examples) -> EncodedRows:
        is_new = self.job.options.start_from is None
        return ArrayRows(self.fit_encoding(examples), examples, fingerprint_rows(examples), is_new)

    def choose_recipes(self, examples: Examples, encoded: EncodedRows) -> EnsemblePlan:
        distinct_rows = self.splitter.count_distinct(examples)
        is_truth_table = distinct_rows < recipes.TINY_ROWS and _is_truth_table(
            examples, self.schema.classifies
        )
        rows = recipes.TrainingRows(distinct_rows, is_truth_table, are_related=self.splitter.kind != "random")
        shape = encoded.shape
        if len(self.training) >= recipes.MANY_ROWS:  # A fold must get the same kind of model as all rows do.
            shape = shape._replace(row_count=max(shape.row_count, recipes.MANY_ROWS))
        return recipes.plan_for_table(shape, rows, self.job.options.recipe_options)

    def fine_tuning_recipe(self, encoded: EncodedRows) -> Recipe:
        return recipes.fine_tuning_recipe(self.job.options.recipe_options)

    def evaluate(self, models: Sequence[Ensemble], split: Split) -> Evaluation:
        if self._large_test is not None:
            return TablePredictor(models[0], self._large_test).evaluate()
        schema = self.schema
        seen_rows = 0 if self.test is None else models[0].count_seen(fingerprint_rows(self.test))
        folds = [scored_fold(model, fold.test) for model, fold in zip(models, split.folds, strict=True)]
        names = schema.input_names, schema.target_names
        return Evaluation(folds, self.classes, *names, seen_rows, are_stretches=split.kind == "time")

    def score_baselines(self, split: Split, evaluation: Evaluation) -> Scores:
        return score_baselines(self.schema, split, evaluation)


def read_table_problem(table: Table, test_source: TableSource | None, job: Job) -> TableProblem:
    """Returns the problem for a whole table. Any last rows are set aside before anything is inferred."""
    if job.options.test_last:
        training_rows = count_training_rows(len(table), job.options.test_last, table.name)
        last_rows = replace(table.select(np.arange(training_rows, len(table))), notes=())
        test_source = FrameSource(last_rows, None, table.options, target=None)
        table = table.select(np.arange(training_rows))
    return TableProblem(table, test_source, job)


def earlier_encoding(options: JobOptions) -> TableEncoding | None:
    encoding = None if options.start_from is None else options.start_from.encoding
    return encoding if isinstance(encoding, TableEncoding) else None


def keep_earlier_schema(table: Table, options: JobOptions) -> Schema | None:
    """Returns the schema of the model that a warm start goes on from, unless the options would change it."""
    encoding = earlier_encoding(options)
    if encoding is None:
        return None
    schema = encoding.schema
    same_options = [
        TableOptions(),
        TableOptions(lags=schema.lags or None),
        TableOptions(ahead=getattr(schema, "ahead", 0) or None),
    ]
    changes_target = options.target is not None and list(table.targets) != schema.find_targets(
        replace(table, targets=())
    )
    if options.table not in same_options or changes_target:
        raise SettingError(
            tr("A model keeps its target and its inputs when it goes on: leave those options out.")
        )
    return schema


def _infer(table: Table, options: JobOptions, total_rows: int) -> Inference:
    """Infers the schema, unless a warm start brings one."""
    schema = keep_earlier_schema(table, options)
    if schema is None:
        return infer_schema(table, options.table, total_rows)
    return Inference(schema, dropped={}, notes=[], dependences=infer_dependences(table, schema))


def _is_truth_table(examples: Examples, classifies: bool) -> bool:
    """Returns whether every input, and every quantity, has only two values."""
    cells = examples.x if classifies else np.hstack([examples.x, examples.y])
    return all(len(np.unique(column)) <= 2 for column in cells.T)
