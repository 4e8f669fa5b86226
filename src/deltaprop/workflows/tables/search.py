"""Tuning size, rate and regularisation by validation, within a time budget."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from deltaprop.errors import DataError
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.schema import Examples
from deltaprop.runtime.cores import usable_cores
from deltaprop.workflows.reporting import Bar
from deltaprop.workflows.tables import candidates, scoring, splits
from deltaprop.workflows.tables.candidates import Candidate, Portfolio, Shape
from deltaprop.workflows.tables.committee import Committee
from deltaprop.workflows.tables.job import TableJob, copies_of, members_of
from deltaprop.workflows.tables.members import Member, Stop

FINALISTS = 5
FOLDS = 4


def textbook_sizes(inputs: int, outputs: int) -> dict[int, str]:
    """Rules for one hidden layer, from n inputs and m outputs."""
    root = math.sqrt(inputs + outputs)
    rules = {
        "2n + 1": 2 * inputs + 1,
        "sqrt(n + m) + 5": root + 5,
        "sqrt(n + m) + 10": root + 10,
        "sqrt(n + m) + 1": root + 1,
        "2n / 3 + m": 2 * inputs / 3 + outputs,
        "(n + m) / 2": (inputs + outputs) / 2,
        "sqrt(n m)": math.sqrt(inputs * outputs),
        "log2(n)": math.log2(inputs),
    }
    sizes: dict[int, str] = {}
    for rule, size in rules.items():
        sizes.setdefault(max(1, round(size)), rule)
    return sizes


@dataclass
class SearchJob(TableJob):
    seconds: float = 60.0
    _found: dict[Candidate, tuple[float, list[Member]]] = field(default_factory=dict)
    _ended: dict[Candidate, float] = field(default_factory=dict)  # seconds from the start
    _rules: dict[Candidate, str] = field(default_factory=dict)

    def run(self) -> None:
        """The search sees only the rows that aren't scored. Its winners then learn from all."""
        problem, schema, started = self.problem, self.problem.schema, time.perf_counter()
        self.reporter.facts(problem.lines())
        tried, scored_on = self._splits()
        refits = problem.testing is None and bool(tried)
        examples = tried[0][0] if tried else problem.training
        if splits.groups_of(examples).max() + 1 < 2 * FOLDS:
            raise DataError(f"{problem.name} has too few distinct rows to compare networks on: use train.")
        committee = Committee(
            TableEncoding.learn(schema, examples, ramps=not schema.lags), examples, self.means
        )
        with self.reporter.progress(0) as bar:
            try:
                self._search(committee, examples, started, refits, bar)
            finally:
                ranked = sorted(self._found.values(), key=lambda found: found[0])
                winners = committee.best_kinds(
                    [member for _, members in ranked[:FINALISTS] for member in members]
                )
                if winners:
                    self._keep(committee.model(winners))
            scored = self.model
            assert scored is not None
            if refits or len(winners) == 1:
                self._refit(list(dict.fromkeys(member.candidate for member in winners)), committee.shape)
            bar.advance(1)
        assert self.model is not None
        self.model.recipe["search"] = board = self._leaderboard()
        places = [("", f"{row['validation']:.4f}  {row['description']}") for row in board[:FINALISTS]]
        self.reporter.facts(
            [("Tried", f"{len(board)} candidates; the best, by their validation error:"), *places]
        )
        self._score(self.model, [scored if refits else self.model], tried, scored_on)

    def _splits(self) -> tuple[list[scoring.Split], str | None]:
        if self.problem.testing is not None:
            return super()._splits()
        return scoring.own_splits(self.problem.schema, self.problem.training, self.seed, cross_validate=False)

    def _search(
        self, committee: Committee, examples: Examples, started: float, refits: bool, bar: Bar
    ) -> None:
        folds = splits.folds(examples, FOLDS, self.seed, bool(self.problem.schema.lags))
        folds = folds[-1:] if len(examples.y) >= candidates.MANY_ROWS else folds
        # A cluster gets longer rounds, since its workers idle between two.
        slots = max(3 * FOLDS, 2 * self.means.cluster.slots) if self.means.cluster else usable_cores()
        at_once, proposals = -(-slots // len(folds)), self._proposals(committee.shape)
        longest = 0.0

        def watch() -> None:
            spent = time.perf_counter() - started
            bar.advance(min(0.99, spent / self.seconds))
            reserved = 2 * longest if refits or len(folds) == 1 else 0  # for the winners, on all the rows
            if spent + reserved > self.seconds:
                stopped.append(True)
                raise Stop

        stopped: list[bool] = []
        while not stopped:
            kinds, began = list(dict.fromkeys(islice(proposals, at_once))), time.perf_counter()
            members = [Member(kind, rows, self.seed + at) for kind in kinds for at, rows in enumerate(folds)]
            committee.train(members, watch)
            longest = max(longest, min((time.perf_counter() - began) / at_once, self.seconds / 6))
            for kind in kinds:
                own = [member for member in members if member.candidate == kind]
                if self._found and not all(member.is_trained for member in own):
                    continue
                self._found[kind] = committee.error(committee.held_out_outputs(own)), own
                self._ended[kind] = round(time.perf_counter() - started, 3)
            for kind, (error, _) in sorted(self._found.items(), key=lambda item: item[1][0])[FINALISTS:]:
                self._found[kind] = error, []  # their networks would only fill memory
            bar.describe(f"{len(self._found)} tried")

    def _proposals(self, shape: Shape) -> Iterator[Candidate]:
        """The usual candidates and the textbook's, and then changes to the best so far."""
        usual = candidates.choose(shape, shape.rows, "default", False, {}).candidates
        for size, rule in textbook_sizes(shape.smooth_width, shape.outputs).items():
            small = Candidate((size,), "tanh", "br", 100)
            stepping = replace(
                candidates.deep(shape, 1, False),
                hidden=(size,),
                activation="tanh",
                weight_decay=0.01,
                dropout=0.0,
            )
            self._rules[small if candidates.affordable(small, shape, 1) else stepping] = rule
        yield from dict.fromkeys(each for pair in zip_longest(usual, self._rules) for each in pair if each)
        random = np.random.default_rng(self.seed)
        while True:
            best = sorted(
                (kind for kind in self._found if kind.hidden), key=lambda kind: self._found[kind][0]
            )[:3]
            parents = [*best, candidates.deep(shape, 1)]
            proposal = _varied(parents[random.integers(len(parents))], shape, random)
            if proposal not in self._found:
                yield proposal

    def _refit(self, kinds: list[Candidate], shape: Shape) -> None:
        schema, examples = self.problem.schema, self.problem.training
        committee = Committee(
            TableEncoding.learn(schema, examples, ramps=not schema.lags), examples, self.means
        )
        members = copies_of(kinds, 1, self.seed)
        if shape.rows < candidates.MANY_ROWS:
            members = members_of(Portfolio(kinds, FOLDS, FOLDS), examples, self.seed, bool(schema.lags))
        committee.train(members)
        self._keep(committee.model(members))

    def _leaderboard(self) -> list[dict[str, Any]]:
        """The error is the RMSE of the probabilities, or of the targets in their own deviations."""
        rows = []
        for kind, (error, _) in sorted(self._found.items(), key=lambda item: item[1][0]):
            rule = f" (the rule {self._rules[kind]})" if kind in self._rules else ""
            rows.append(
                {
                    "validation": math.sqrt(error),
                    "description": f"{kind}{rule}",
                    "ended": self._ended[kind],
                    **kind.as_dict(),
                }
            )
        return rows


def _varied(parent: Candidate, shape: Shape, random: np.random.Generator) -> Candidate:
    def near(value: float, deviation: float) -> float:
        return float(f"{value * random.lognormal(0, deviation):.2g}")

    hidden = [int(np.clip(near(size, 0.5), 2, 1024)) for size in parent.hidden]
    hidden = [hidden[:-1] or hidden, hidden, hidden, [*hidden, hidden[-1]][:4]][random.integers(4)]
    child = replace(parent, hidden=tuple(hidden), epochs=int(np.clip(near(parent.epochs, 0.3), 3, 1000)))
    if parent.rate is None:
        return child if candidates.affordable(child, shape, 4) else replace(parent, epochs=child.epochs)
    return replace(
        child,
        rate=min(0.05, near(parent.rate, 0.6)),
        weight_decay=min(2.0, near(parent.weight_decay or 0.01, 1.0)),
        dropout=round(float(np.clip(parent.dropout + random.normal(0, 0.1), 0, 0.6)), 2),
        ramps=shape.width > shape.smooth_width and parent.ramps != (random.random() < 0.2),
        activation=str(random.choice([parent.activation] * 4 + ["relu", "silu", "tanh"])),
    )
