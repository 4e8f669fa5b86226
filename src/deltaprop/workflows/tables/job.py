"""From a `Problem` to a scored model."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from deltaprop.errors import DataError, SettingError
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.examples import fingerprints
from deltaprop.models.tables.model import TableModel
from deltaprop.models.tables.schema import Examples
from deltaprop.workflows.means import Means
from deltaprop.workflows.reporting import Reporter
from deltaprop.workflows.tables import candidates, scoring, splits
from deltaprop.workflows.tables.candidates import Candidate, Portfolio
from deltaprop.workflows.tables.committee import Committee
from deltaprop.workflows.tables.members import BETAS, Arrays, Member, Supply
from deltaprop.workflows.tables.problem import Problem

Advance = Callable[[float], None]
GOING_ON = {"epochs": 30, "rate": 5e-4, "batch": 32}


def members_of(portfolio: Portfolio, examples: Examples, seed: int, in_time: bool) -> list[Member]:
    """Those that validate."""
    folds = (
        splits.folds(examples, portfolio.folds, seed, in_time)[-portfolio.tried :] if portfolio.tried else []
    )
    pairs = ((candidate, rows) for candidate in portfolio.candidates for rows in folds)
    return [Member(candidate, rows, 1000 * seed + number) for number, (candidate, rows) in enumerate(pairs)]


def copies_of(kinds: list[Candidate], count: int, seed: int) -> list[Member]:
    """At least `count` that learn from all rows, the kinds in turn."""
    numbers = range(max(count, len(kinds)) if count else 0)
    return [Member(kinds[number % len(kinds)], None, 1000 * seed + 500 + number) for number in numbers]


@dataclass
class TableJob:
    problem: Problem
    given: dict[str, Any]
    preset: str
    plain: bool
    seed: int
    reporter: Reporter
    means: Means
    earlier: TableModel | None = None
    model: TableModel | None = None  # the best so far, which is what an interruption keeps

    def run(self) -> None:
        """The model that is kept comes first, so that Ctrl-C during the scoring runs doesn't cost it."""
        problem = self.problem
        self.reporter.facts(problem.lines())
        self.means.begin(problem.training.raw, problem.training.y)
        tried, scored_on = self._splits()
        extra = tried if problem.testing is None else []
        with self.reporter.progress(0) as bar:
            first, *later = _in_parts(bar.advance, 1 + len(extra))
            if self.earlier:
                encoding, (raw, y, _) = self.earlier.encoding, problem.training
                supply = Arrays(encoding.encode(raw), encoding.targets(y))
                model = self._go_on(self.earlier, supply, fingerprints(problem.training), first)
            else:
                model = self._fit(problem.training, first, True)
            models = [] if extra else [model] * len(tried)
            for number, ((training, _), advance) in enumerate(zip(extra, later, strict=True), 1):
                bar.describe(f"scoring on unseen rows, {number}/{len(extra)}")
                models.append(self._fit(training, advance))
        self._score(model, models, tried, scored_on)

    def _score(
        self, model: TableModel, models: list[TableModel], tried: list[scoring.Split], scored_on: str | None
    ) -> None:
        """Gives `model` the scores of `models`, each of which learnt from its split's first part."""
        schema = self.problem.schema
        self.reporter.facts(_describe(model))
        model.scores = {"accuracy" if schema.classifies else "rmse": None, "scored_on": scored_on}
        if self.problem.large_test:
            whole = model.assess(self.problem.large_test)
            sample = tried[0][0], Examples(*whole.trials[0][1:])
            model.assessment = whole
            model.scores |= scoring.assess(schema, models, [sample])[1] | whole.scores
        elif tried:
            model.assessment, scores = scoring.assess(schema, models, tried)
            seen = model.count_seen(lambda: fingerprints(tried[0][1])) if scored_on == "test" else 0
            model.scores |= scores | ({"seen_rows": seen} if seen else {})

    def _splits(self) -> tuple[list[scoring.Split], str | None]:
        problem = self.problem
        if problem.testing is not None:
            return [(problem.training, problem.testing)], "test"
        if self.earlier is not None:  # it may have seen any of these rows
            return [], None
        return scoring.own_splits(problem.schema, problem.training, self.seed)

    @property
    def _has_ramps(self) -> bool:
        return not (self.given or self.plain or self.problem.schema.lags)

    def _fit(self, examples: Examples, advance: Advance, keeps: bool = False) -> TableModel:
        schema = self.problem.schema
        committee = Committee(TableEncoding.learn(schema, examples, self._has_ramps), examples, self.means)
        distinct = int(splits.groups_of(examples).max()) + 1
        portfolio = candidates.choose(committee.shape, distinct, self.preset, self.plain, self.given)
        members = members_of(portfolio, examples, self.seed, bool(schema.lags))
        with self._trainer(
            committee.train, committee.model, len(members) + portfolio.copies, advance, keeps
        ) as train:
            winners = committee.best_kinds(train(members))
            kinds = list(dict.fromkeys(member.candidate for member in winners)) or portfolio.candidates
            model = committee.model(winners + train(copies_of(kinds, portfolio.copies, self.seed)))
        return self._keep(model) if keeps else model

    @contextmanager
    def _trainer(
        self,
        train: Callable[[list[Member], Callable[[], None]], None],
        model_of: Callable[[list[Member]], TableModel],
        total: int,
        advance: Advance,
        keeps: bool,
    ) -> Iterator[Callable[[list[Member]], list[Member]]]:
        """Adds progress and the user's callback to `train`, and keeps the furthest members after Ctrl-C."""
        begun: list[Member] = []

        def watched(members: list[Member]) -> list[Member]:
            begun.extend(members)
            for first in members[:keeps]:
                snapshot = partial(
                    lambda each: model_of([replace(each, network=copy.deepcopy(each.network))]), first
                )
                first.callbacks = self.reporter.watchers(first.candidate.epochs, snapshot)
            train(members, lambda: advance(min(1, sum(member.done for member in begun) / total)))
            return members

        try:
            yield watched
        except KeyboardInterrupt:
            furthest = max((member.done for member in begun), default=0)
            if keeps and furthest:
                self._keep(model_of([member for member in begun if member.done == furthest]))
            raise
        advance(1)

    def _keep(self, model: TableModel) -> TableModel:
        model.recipe |= self.problem.facts | {"seed": self.seed}
        self.model = model
        return model

    def _go_on(self, earlier: TableModel, supply: Supply, seen: np.ndarray, advance: Advance) -> TableModel:
        if {"hidden", "activation", "loss"} & set(self.given):
            raise SettingError(
                "A model keeps its layers, activation and loss when it goes on: leave those options out."
            )
        if earlier.classes is not None and self.problem.training.y.min() < 0:
            raise DataError("The data has classes that the earlier model lacks: train a new model instead.")
        seen = np.concatenate([seen, [] if earlier.fingerprints is None else earlier.fingerprints])
        model = TableModel(
            copy.deepcopy(earlier.networks),
            earlier.encoding,
            earlier.classes,
            dict(earlier.recipe),
            None,
            seen,
        )
        options: dict[str, Any] = {
            "solver": "adam",
            "betas": BETAS,
            "schedule": "one_cycle",
            **GOING_ON,
            **self.given,
        }
        networks = self._keep(model).networks
        for network, part in zip(networks, _in_parts(advance, len(networks)), strict=True):
            network.random = np.random.default_rng(self.seed)
            watchers = self.reporter.watchers(options["epochs"], lambda: model) * (network is networks[0])
            x, y, _ = supply.give(
                network, None, self.means.cluster if options["solver"] in FULL_BATCH_NAMES else None
            )
            with self.means.lent_to(network):
                network.fit(
                    x,
                    y,
                    **options,
                    callbacks=watchers,
                    on_progress=part,
                    checkpoint_slot=self.means.checkpoint_slot(),
                )
        return model


def _in_parts(advance: Advance, count: int) -> list[Advance]:
    """A function for each of several equal parts of the work, which takes the fraction done of that part."""
    return [partial(lambda number, done: advance((number + done) / count), number) for number in range(count)]


def _describe(model: TableModel) -> list[tuple[str, str]]:
    count, lines = len(model.networks), []
    for member in model.recipe["members"]:
        kind = Candidate(**{name: value for name, value in member.items() if name != "count"})
        lines.append(("", f"{member['count']} x {kind}"))
    summary = f"the mean of {count} networks" if count > 1 else "one network"
    return [("Recipe", f"{summary}, seed {model.recipe['seed']}"), *lines]
