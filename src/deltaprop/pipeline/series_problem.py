"""This module plugs series into the pipeline. An example is a slot, and `x` holds its position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltaprop.data.table import Table
from deltaprop.data.table_source import TableSource
from deltaprop.errors import DataError
from deltaprop.examples import Examples
from deltaprop.language import tr
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import Fact
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.forecaster import fingerprint_slots, run_backtest
from deltaprop.pipeline.encoded_rows import EncodedRows
from deltaprop.pipeline.ensemble_trainer import build_model
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.member import new_member
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.series_calibration import SeriesCalibration
from deltaprop.pipeline.splitting import TIME_STRETCHES, FoldMasks, Split, Splitter
from deltaprop.pipeline.table_facts import describe_columns, record_columns
from deltaprop.pipeline.table_problem import earlier_encoding, keep_earlier_schema
from deltaprop.pipeline.window_rows import WindowRows
from deltaprop.recipe import EnsemblePlan, Recipe
from deltaprop.series.backtesting import find_examples
from deltaprop.series.encoding import WindowEncoding, fit_window_encoding
from deltaprop.series.inference import infer_series_schema
from deltaprop.series.panel import Panel, without_last_steps
from deltaprop.series.recipes import MANY_STEPS, linear_forecaster, plan_for_series
from deltaprop.series.schema import SeriesSchema
from deltaprop.tables import recipes
from deltaprop.tables.encoding import TableEncoding, fit_table_encoding
from deltaprop.tables.inference import Inference
from deltaprop.tables.linear_probe import probe_rows
from deltaprop.tables.plain_inputs import keep_plain_inputs

MIN_STEPS_TO_SCORE = 10
MIN_TRAINING_SHARE = 0.4
MAX_PAIRS = 400_000
MAX_LINEAR_PAIRS = 40_000


@dataclass(frozen=True)
class SeriesSplitter(Splitter):
    """This holds out the last sixth of the series, and for short ones the two before it too.

    A stretch is at least as long as the horizon, if that leaves enough to learn from.
    """

    horizon: int = 1

    def fold_masks(self, examples: Examples, count: int) -> list[FoldMasks]:
        times = self.keys(examples)
        distinct = np.unique(times)
        length = max(1, len(distinct) // (2 * TIME_STRETCHES), min(self.horizon, len(distinct) // 3))
        count = min(count, TIME_STRETCHES if len(examples) < MANY_STEPS else 1)
        firsts = [len(distinct) - length * number for number in range(count, 0, -1)]
        return [
            FoldMasks(times < distinct[first], np.isin(times, distinct[first : first + length]))
            for first in firsts
            if first >= MIN_TRAINING_SHARE * len(distinct)
        ]


class SeriesProblem(Problem):
    """These are one or many series. Everything is inferred from their training steps alone."""

    def __init__(self, table: Table, test_source: TableSource | None, job: Job) -> None:
        self.job = job
        self.name = table.name
        self.classes = None
        self.table = table
        options = job.options
        earlier_schema = keep_earlier_schema(table, options)
        if earlier_schema is None:
            self._inference = infer_series_schema(table, options.table, options.test_last)
        else:
            self._inference = Inference(earlier_schema, dropped={}, notes=[], dependences=[])
        assert isinstance(self._inference.schema, SeriesSchema)
        self.schema = self._inference.schema

        self.panel, _, _, self.notes = self.schema.read_panel(table, self.schema.horizon)
        self._training_panel = without_last_steps(self.panel, options.test_last, table.name)
        self.training = _examples(table, self._training_panel, self.schema.min_history)
        self._test_table = table
        self._test_panel = self.panel
        self.test = None
        if options.test_last:
            everything = _examples(table, self.panel, 1)
            positions = _positions(everything)
            self.test = everything.select(
                positions >= self._training_panel.ends[self.panel.series_of(positions)]
            )
        elif test_source is not None:
            self._test_table = test_source.read()
            self._test_panel, _, _, test_notes = self.schema.read_panel(self._test_table)
            self.notes += test_notes
            self.test = _examples(self._test_table, self._test_panel, self.schema.min_history)

        sizes = TIME_STRETCHES, MIN_STEPS_TO_SCORE
        self.splitter = SeriesSplitter(
            job.seed, self._steps_to_end, *sizes, kind="time", horizon=self.schema.horizon
        )
        self.calibration = SeriesCalibration(self, table, self.panel)

    def facts_for_user(self) -> list[Fact]:
        panel, schema = self.panel, self.schema

        rows = np.count_nonzero(~np.isnan(self._training_panel.y).all(axis=1))
        size = tr("{name}: {rows:,} rows", name=self.name, rows=rows)
        if schema.series:
            size = tr(
                "{name}: {rows:,} rows in {count:,} series", name=self.name, rows=rows, count=len(panel.ends)
            )
        if self.test is not None:
            size = tr("{size}, and {count:,} to test", size=size, count=len(self.test))
        order = tr(" and ").join(column.name for column in schema.clock_columns) or tr("the file's order")
        seasons = (
            tr("seasons of {seasons} steps", seasons=tr(" and ").join(map(str, schema.seasons)))
            if schema.seasons
            else tr("no season")
        )
        facts = [(tr("Data"), size), *describe_columns(self._inference)]
        facts.append(
            (
                tr("Time"),
                tr(
                    "{order}, in steps of {step}; {seasons}. --time NAME changes that.",
                    order=order,
                    step=schema.step or tr("the data"),
                    seasons=seasons,
                ),
            )
        )
        notes = list(self.notes)
        if gaps := int(
            (panel.ends - panel.starts[:-1]).sum() - np.count_nonzero(~np.isnan(panel.y).all(axis=1))
        ):
            notes.append(
                tr(
                    "{gaps:,} steps have no value. In a window, each is filled from the values before it.",
                    gaps=gaps,
                )
            )
        return facts + [(tr("Note"), note) for note in notes]

    def record_for_model(self) -> dict[str, object]:
        return record_columns(self._inference) | {
            "split": "time",
            "ahead": self.schema.horizon,
            "lags": self.schema.lags,
        }

    def encode(self, examples: Examples, max_pairs: int = MAX_PAIRS) -> WindowRows:
        positions = _positions(examples)
        panel = self._training_panel
        fingerprints = fingerprint_slots(self.schema, panel, positions)
        return WindowRows(
            self._fit_encoding(positions), panel, positions, fingerprints, self.job.seed, max_pairs
        )

    def choose_recipes(self, examples: Examples, encoded: EncodedRows) -> EnsemblePlan:
        options = self.job.options.recipe_options
        if isinstance(encoded.encoding, WindowEncoding):
            return plan_for_series(encoded.shape, len(examples), encoded.encoding.main_width, options)
        plan = recipes.plan_for_table(encoded.shape, recipes.TrainingRows(len(examples)), options)
        return EnsemblePlan(plan.recipes, refit_count=max(plan.refit_count, plan.validation_fold_count))

    def fine_tuning_recipe(self, encoded: EncodedRows) -> Recipe:
        recipe = recipes.fine_tuning_recipe(self.job.options.recipe_options)
        usual = linear_forecaster(encoded.shape, len(self.training))
        gentle = replace(recipe, epochs=min(recipe.epochs, usual.epochs), batch=recipe.batch and usual.batch)
        return replace(gentle, **self.job.options.recipe_options.overrides)

    def evaluate(self, models: Sequence[Ensemble], split: Split) -> Evaluation:
        is_test = split.scored_on == "test"
        panel, table = (self._test_panel, self._test_table) if is_test else (self.panel, self.table)
        stretches = [_positions(fold.test) for fold in split.folds]
        backtest = run_backtest(models, panel, stretches, table.row_numbers)
        if panel is not self.panel:
            seen = models[0].count_seen(fingerprint_slots(self.schema, panel, stretches[0]))
            backtest.seen_rows = round(len(backtest.y) * seen / len(stretches[0]))
        return backtest

    def score_baselines(self, split: Split, evaluation: Evaluation) -> Scores:
        """A backtest has the trivial guesses already, so only the linear model is left."""
        models = []
        for fold in split.folds:
            encoded = self.encode(fold.training, MAX_LINEAR_PAIRS)
            member = new_member(linear_forecaster(encoded.shape, len(fold.training)), encoded.shape, seed=0)
            member.train(encoded.fit_data(member, cluster=None))
            models.append(build_model([member], encoded, self))
        scores = self.evaluate(models, split).scores
        return {"linear": {name: scores[name] for name in ("rmse", "mae", "scaled_mae")}}

    def _fit_encoding(self, positions: np.ndarray) -> TableEncoding:
        schema, panel = self.schema, self._training_panel
        if encoding := earlier_encoding(self.job.options):
            return encoding
        is_textbook = self.job.options.recipe_options.is_shaped_by_user
        if schema.ahead or schema.series or schema.covariates or not is_textbook:
            return fit_window_encoding(schema, panel, positions)
        # With --lags alone, a network that the user shaped has exactly those inputs, as in a textbook.
        some = positions[probe_rows(len(positions))]
        samples = Examples(schema.samples(panel, some, np.zeros(len(some), int)), panel.y[some], some)
        encoding = fit_table_encoding(schema, samples, is_plain=True, total_rows=len(positions))
        return keep_plain_inputs(encoding)

    def _steps_to_end(self, examples: Examples) -> np.ndarray:
        """Series may end at different times, so a slot's time is counted back from its series' end."""
        positions = _positions(examples)
        return positions - self._training_panel.ends[self.panel.series_of(positions)]


def _examples(table: Table, panel: Panel, min_history: int) -> Examples:
    positions = find_examples(panel, min_history)
    if not len(positions):
        raise DataError(
            tr(
                "{table_name} has no row with a target and {min_history:,} rows before it: give more rows.",
                table_name=table.name,
                min_history=min_history,
            )
        )
    return Examples(positions[:, None], panel.y[positions], table.row_numbers[panel.rows[positions]])


def _positions(examples: Examples) -> np.ndarray:
    return examples.x[:, 0]
