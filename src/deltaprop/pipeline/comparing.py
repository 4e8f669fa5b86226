"""`--compare` scores other models on exactly the rows and the folds that our own score comes from."""

import time
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from deltaprop.errors import DataError, DivergenceError, SettingError
from deltaprop.language import tr, translatable
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.class_scores import macro_scores
from deltaprop.metrics.comparison import judge_start, name_winner
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.metrics.summary import give_verdict
from deltaprop.models.model import Model
from deltaprop.pipeline.baselines import fit_linear_encoding, score_rule
from deltaprop.pipeline.peers import LINEAR_MODEL, MIN_ROW_LIMIT, Peer, same_network, usual_peers
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.progress import ProgressBar
from deltaprop.pipeline.scoring import ScoredSplit, leading_split
from deltaprop.pipeline.splitting import Fold, Split
from deltaprop.pipeline.streamed_problem import StreamedProblem
from deltaprop.pipeline.table_problem import MIN_ROWS_TO_SCORE, TableProblem

# `_rival_starts` makes these names. They stand here so that the catalogue has them.
START_NAMES = (
    translatable("same network, GA start"),
    translatable("same network, PSO start"),
    translatable("same network, random start"),
)
SEEDS = 5
RESAMPLES = 200
MAX_SCORED_ROWS = 20_000  # This holds for each fold. An SVM is slow to predict.
MAX_CELLS = 10_000_000  # A wide table gets fewer training rows.
MIN_CELLS_FOR_THREADS = 1_000_000  # On less, threads mostly wait for each other.


class _PeerRun(NamedTuple):
    """This is one peer's work on all the folds."""

    evaluation: Evaluation
    seconds: float
    note: str


class Comparison:
    """This is made just before the model trains, so that it refuses what can't work before any long work."""

    def __init__(self, problem: Problem, splits: Sequence[Split]) -> None:
        if not isinstance(problem, TableProblem):
            raise SettingError(
                tr("--compare is for the rows of a table, and not for images or forecasts: leave it out.")
            )
        if not any(split.folds for split in splits):
            raise DataError(
                tr(
                    "--compare needs rows to score on, "
                    "and has none with under {min_rows_to_score} distinct rows, "
                    "or with --from a model that saw them: give --test, or leave --compare out.",
                    min_rows_to_score=MIN_ROWS_TO_SCORE,
                )
            )
        self._problem = problem

    def add_to(self, model: Model, scored: Sequence[ScoredSplit]) -> None:
        """Scores the peers on the split that leads, and adds the comparison to the model's scores."""
        problem = self._problem
        lead = leading_split(scored)
        peers = usual_peers(problem.schema)
        starts = _rival_starts(problem)
        parts = len(lead.split.folds) * (len(peers) + sum(map(len, starts)))
        with (
            problem.job.printer.progress_bar(translatable("Comparing"), parts) as bar,
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", module="sklearn")  # The user can't act on its advice.
            scorer = _PeerScorer(problem, lead, bar)
            ours = scorer.score_ours()
            entries = []
            for peer in peers:
                run = scorer.run(peer)
                entries.append(_entry(peer.name, peer.settings, run))
                if peer.name.startswith(LINEAR_MODEL):
                    _adopt_linear_model(model.scores, peer.name, run.evaluation, lead.evaluation)
            model.scores |= {"comparison": [ours, *entries], "comparison_verdict": name_winner(ours, entries)}
            try:
                start_entries = [scorer.score_over_seeds(seeded_peers) for seeded_peers in starts]
            except DivergenceError as error:  # That must not cost the model, whose own training went well.
                ours["note"] = tr("Its start couldn't be compared with a random one. {error}", error=error)
                return
        if start_entries:
            model.scores["comparison"] += start_entries
            searched, random = start_entries
            search = problem.job.options.recipe_options.overrides["init"].upper()
            model.scores["init_verdict"] = judge_start(searched, random, search)


def _adopt_linear_model(scores: Scores, name: str, linear: Evaluation, ours: Evaluation) -> None:
    """Makes the comparison's linear model that of the verdict too, since two would contradict each other."""
    pairs = zip(linear.folds, ours.folds, strict=True)
    outputs = np.concatenate([fold.predict(scored.examples.x) for fold, scored in pairs])
    scores["linear"] = score_rule(ours, outputs) | {"rule": tr("a {model}", model=tr(name))}
    scores["verdict"] = give_verdict(scores)


def _rival_starts(problem: TableProblem) -> list[list[Peer]]:
    """After a search for starting weights, returns a peer for each seed with that search, and without it."""
    overrides = problem.job.options.recipe_options.overrides
    if "init_search" not in overrides:
        return []
    starts = ((overrides["init"].upper(), True), ("random", False))
    return [
        [same_network(f"same network, {name} start", searches, number) for number in range(SEEDS)]
        for name, searches in starts
    ]


class _PeerScorer:
    """This makes each model's entry in the comparison."""

    def __init__(self, problem: TableProblem, lead: ScoredSplit, bar: ProgressBar) -> None:
        self._problem = problem
        self._lead = lead
        self._bar = bar
        # Of a large test table, the evaluation holds a sample, and the split only its first chunk.
        self._folds = [
            Fold(fold.training, scored.examples.sample(MAX_SCORED_ROWS))
            for fold, scored in zip(lead.split.folds, lead.evaluation.folds, strict=True)
        ]
        self._width = fit_linear_encoding(problem.schema, self._folds[-1].training).width

    def score_ours(self) -> Scores:
        pairs = zip(self._lead.evaluation.folds, self._folds, strict=True)
        evaluation = self._evaluate([ScoredFold(scored.predict, fold.test) for scored, fold in pairs])
        rows = len(evaluation.y)
        all_rows = self._lead.scores["rows"]
        note = (
            tr("It is compared on {rows:,} of the {all_rows:,} scored rows.", rows=rows, all_rows=all_rows)
            if rows < all_rows
            else ""
        )
        return _entry(
            translatable("this model"),
            tr("as its recipe says"),
            _PeerRun(evaluation, self._lead.seconds, note),
        )

    def score_over_seeds(self, peers: list[Peer]) -> Scores:
        """Returns the mean scores of peers that differ only in their seeds, and the spread between those."""
        entries = [_entry(peer.name, peer.settings, self.run(peer)) for peer in peers]
        by_seed = [entry[self._lead.evaluation.criterion] for entry in entries]
        return _average(entries) | {
            "seeds": by_seed,
            "spread": float(np.std(by_seed, ddof=1)),
            "spread_over": "seeds",
        }

    def run(self, peer: Peer) -> _PeerRun:
        max_rows = min(peer.max_rows, max(MIN_ROW_LIMIT, MAX_CELLS // self._width))
        most_rows = max(len(fold.training) for fold in self._folds)
        is_small = min(most_rows, max_rows) * self._width < MIN_CELLS_FOR_THREADS
        seconds = 0.0
        scored_folds = []
        with threadpool_limits(1 if is_small else None):
            for fold in self._folds:
                self._bar.advance(0)
                started = time.perf_counter()
                predict = peer.fit(self._problem, fold.training.sample(max_rows))
                seconds += time.perf_counter() - started
                scored_folds.append(ScoredFold(predict, fold.test))
                self._bar.advance(1)
                self._bar.next_part()
            evaluation = self._evaluate(scored_folds)

        notes = []
        if most_rows > max_rows or isinstance(self._problem, StreamedProblem):
            notes.append(
                tr(
                    "To save time, it learnt from only {rows:,} of the training rows.",
                    rows=min(most_rows, max_rows),
                )
            )
        if peer.max_features is not None and self._width > peer.max_features:
            notes.append(
                tr(
                    "It got the {max_features} of {width:,} features that fit the target best.",
                    max_features=peer.max_features,
                    width=self._width,
                )
            )
        return _PeerRun(evaluation, seconds, " ".join(notes))

    def _evaluate(self, folds: list[ScoredFold]) -> Evaluation:
        ours = self._lead.evaluation
        return Evaluation(folds, ours.classes, ours.inputs, ours.targets, are_stretches=ours.are_stretches)


def _entry(name: str, settings: str, run: _PeerRun) -> Scores:
    evaluation = run.evaluation
    entry = {"name": name, **evaluation.scores}
    entry.pop("notes", None)  # They are about the rows, so the model's own scores have them.
    if evaluation.classes is not None:
        entry |= macro_scores(evaluation)
    if len(evaluation.folds) > 1:
        entry |= evaluation.score_folds(evaluation.criterion) | {"spread_over": "folds"}
    else:
        entry |= {"spread": _bootstrap_spread(evaluation), "spread_over": "resamples"}
    entry |= {"seconds": round(run.seconds, 3), "settings": settings}
    return entry | {"note": run.note} if run.note else entry


def _bootstrap_spread(evaluation: Evaluation) -> float:
    """Returns how much the score of a single fold would vary with other rows like these."""
    random = np.random.default_rng(0)
    count = len(evaluation.y)
    resamples = (random.integers(count, size=count) for _ in range(RESAMPLES))
    scores = [evaluation.score_outputs(evaluation.y[rows], evaluation.outputs[rows]) for rows in resamples]
    return float(np.std([each[evaluation.criterion] for each in scores], ddof=1))


def _average(entries: list[Scores]) -> Scores:
    """Returns the mean of each number in the entries. What they all share stays as it is."""
    average = dict(entries[0])
    for key, first in entries[0].items():
        values = [entry[key] for entry in entries]
        if isinstance(first, dict):
            average[key] = _average(values)
        elif any(value != first for value in values):
            average[key] = np.mean(values, axis=0).tolist()
    return average
