"""The tuner validates one recipe after another until its time is up, and keeps the best."""

import math
import time
from dataclasses import dataclass

from deltaprop.arithmetic import ceil_div
from deltaprop.errors import DataError
from deltaprop.language import tr, translatable
from deltaprop.models.model import Model
from deltaprop.pipeline.encoded_rows import ArrayRows, ValidatedRows
from deltaprop.pipeline.ensemble_trainer import build_model, describe_members
from deltaprop.pipeline.executor import Executor
from deltaprop.pipeline.fitting import calibrate
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.kernel_members import KernelCandidate, validate_kernels
from deltaprop.pipeline.member import Member, StopTraining, new_member
from deltaprop.pipeline.progress import ProgressBar
from deltaprop.pipeline.selection import (
    Selection,
    distinct_recipes,
    select_winners,
    validation_outputs,
    validation_truth,
    with_best_epochs,
)
from deltaprop.pipeline.series_problem import SeriesProblem
from deltaprop.pipeline.splitting import Split
from deltaprop.pipeline.table_problem import TableProblem
from deltaprop.pipeline.weighting import weigh_recipes
from deltaprop.recipe import EnsemblePlan, Recipe
from deltaprop.runtime.cores import usable_cores
from deltaprop.tables.proposals import Proposer
from deltaprop.tables.recipes import MANY_ROWS, kernel_recipes, linear_recipe

FOLDS = 4
FINALISTS = 5
# A cluster's workers idle between two rounds, so a round has at least this many networks.
MIN_CLUSTER_ROUND = 12
MAX_REFIT_SHARE = 1 / 3  # At most this share of the time is set aside for training the winners again.


@dataclass
class Trial:
    """This is one recipe that was tried."""

    recipe: Recipe
    error: float
    members: list[Member]
    ended: float  # This is in seconds from the start of the search.


class Tuner:
    """This searches on the examples that the split doesn't score."""

    def __init__(self, problem: TableProblem | SeriesProblem, split: Split, job: Job, seconds: float) -> None:
        self._started = time.perf_counter()
        self._problem = problem
        self._job = job
        self._seconds = seconds
        examples = split.folds[0].training if split.folds else problem.training
        if problem.splitter.count_distinct(examples) < 2 * FOLDS:
            raise DataError(
                tr(
                    "{problem_name} has too few distinct rows to compare networks on: use train.",
                    problem_name=problem.name,
                )
            )
        self._examples = examples
        encoded = problem.encode(examples)
        assert isinstance(encoded, ValidatedRows)
        self._encoded = encoded
        self._executor = Executor(self._encoded, job.resources)
        self._has_many_rows = len(examples) >= MANY_ROWS
        folds = problem.splitter.fold_masks(examples, FOLDS)
        self._folds = folds[-1:] if self._has_many_rows else folds
        # The winners train again on all rows, if the search left some rows out altogether.
        self.needs_refit = split.needs_fold_models or self._has_many_rows or problem.splitter.kind == "time"
        self._proposer = Proposer(self._encoded.shape, job.seed)
        self._trials: list[Trial] = []  # These are sorted, with the best first.
        self._winners = Selection([])
        has_kernels = isinstance(encoded, ArrayRows) and not self._has_many_rows
        self._kernel_recipes = kernel_recipes(encoded.shape) if has_kernels else []
        self._kernels: list[KernelCandidate] = []
        self._kernel_seconds = 0.0
        self._refit_seconds = 0.0
        self._is_time_up = False

    def run(self) -> Model:
        """Returns the ensemble of the best recipes. After Ctrl-C, the job keeps that of the best so far."""
        try:
            with self._job.printer.progress_bar(translatable("Searching")) as bar:
                self._run_round(bar)  # After this, Ctrl-C leaves a model.
                self._validate_kernels()
                while not self._is_time_up:
                    self._run_round(bar)
                bar.advance(1)
        finally:
            self._winners = self._select()
            members = self._winners.members
            shares = self._winners.shares_of(members)
            if members:
                self._job.model = build_model(members, self._encoded, self._problem, shares)
                final_winners = Selection([]) if self.needs_refit else self._winners
                calibrate(self._job.model, self._problem, self._examples, final_winners, self._encoded)
        facts = [
            (
                tr("Tried"),
                tr("{count} candidates; the best, by their validation error:", count=len(self._trials)),
            )
        ]
        facts += [
            ("", f"{row['validation']:.4f}  {row['description']}") for row in self.leaderboard()[:FINALISTS]
        ]
        if not self.needs_refit:
            facts += describe_members(members, self._encoded, self._job.seed, shares)
        self._job.printer.print_facts(facts)
        assert self._job.model is not None
        return self._job.model

    def plan_for_refit(self) -> EnsemblePlan:
        recipes = distinct_recipes(self._winners.members)
        if self._kernel_recipes:  # The shares are found afresh, so the simple rivals must compete again.
            trained = [recipe for recipe in recipes if recipe.epochs]
            trained = list(dict.fromkeys([*trained, linear_recipe(self._encoded.shape)]))
            all_rows = self._encoded.shape._replace(row_count=len(self._problem.training))
            return EnsemblePlan(trained, FOLDS, FOLDS, kernel_recipes=kernel_recipes(all_rows))
        if self._has_many_rows or not all(recipe.epochs for recipe in recipes):
            if self._problem.splitter.kind != "random":
                recipes = [with_best_epochs(recipe, self._winners.members) for recipe in recipes]
            return EnsemblePlan(recipes, refit_count=len(recipes))
        return EnsemblePlan(recipes, FOLDS, validation_fold_count=FOLDS)

    def leaderboard(self) -> list[dict[str, object]]:
        """Returns every trial. Its error is the RMSE of the probabilities, or of the standardised targets."""
        return [
            {
                "validation": math.sqrt(trial.error),
                "description": self._proposer.describe(trial.recipe),
                "ended": trial.ended,
                **trial.recipe.as_dict(),
            }
            for trial in self._trials
        ]

    def _validate_kernels(self) -> None:
        """The kernel networks learn their own scales, so they are tried only once."""
        if not self._kernel_recipes:
            return
        assert isinstance(self._encoded, ArrayRows)
        began = self._elapsed()
        self._kernels = validate_kernels(self._kernel_recipes, self._encoded, self._folds, self._job.seed)
        if self.needs_refit:
            self._kernel_seconds = self._elapsed() - began

    def _select(self) -> Selection:
        finalists = [member for trial in self._trials for member in trial.members]
        if not self._kernels:
            return Selection(select_winners(finalists, self._encoded))
        assert isinstance(self._encoded, ArrayRows)
        return weigh_recipes(finalists, self._kernels, self._encoded, self._problem.splitter, self._examples)

    def _run_round(self, bar: ProgressBar) -> None:
        """Tries as many recipes as keep all cores or workers busy."""
        cluster = self._job.resources.cluster
        networks = usable_cores() if cluster is None else max(MIN_CLUSTER_ROUND, 2 * cluster.slots)
        count = ceil_div(networks, len(self._folds))
        tried = [trial.recipe for trial in self._trials]
        members_by_recipe = {
            recipe: self._members_for(recipe) for recipe in self._proposer.propose(count, tried)
        }

        began = self._elapsed()
        all_members = [member for members in members_by_recipe.values() for member in members]
        self._executor.train(all_members, lambda: self._stop_if_time_is_up(bar))
        if self.needs_refit:  # Training the winners again takes about as long as two of the slowest recipes.
            estimate = min(2 * (self._elapsed() - began) / count, MAX_REFIT_SHARE * self._seconds)
            self._refit_seconds = max(self._refit_seconds, estimate)

        for recipe, members in members_by_recipe.items():
            # A recipe that was cut short counts only if there is no other.
            if not self._trials or all(member.is_trained for member in members):
                outputs = validation_outputs(members, self._encoded)
                error = self._encoded.validation_error(outputs, validation_truth(members, self._encoded))
                self._trials.append(Trial(recipe, error, members, round(self._elapsed(), 3)))
        self._trials.sort(key=lambda trial: trial.error)
        for trial in self._trials[FINALISTS:]:
            trial.members = []  # Their networks would only fill the memory.
        bar.set_caption(tr("{count} tried", count=len(self._trials)))

    def _members_for(self, recipe: Recipe) -> list[Member]:
        """Every recipe gets the same seeds, which makes the comparison fairer."""
        shape = self._encoded.shape
        return [
            new_member(recipe, shape, self._job.seed + number, fold)
            for number, fold in enumerate(self._folds)
        ]

    def _stop_if_time_is_up(self, bar: ProgressBar) -> None:
        elapsed = self._elapsed()
        bar.advance(min(0.99, elapsed / self._seconds))
        if elapsed + self._refit_seconds + self._kernel_seconds > self._seconds:
            self._is_time_up = True
            raise StopTraining

    def _elapsed(self) -> float:
        return time.perf_counter() - self._started
