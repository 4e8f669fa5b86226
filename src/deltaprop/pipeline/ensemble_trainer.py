"""This module trains the members of one ensemble, and makes a model of them, also after Ctrl-C."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from deltaprop.language import tr
from deltaprop.metrics.summary import Fact
from deltaprop.models.model import Model
from deltaprop.pipeline.encoded_rows import EncodedRows
from deltaprop.pipeline.executor import Executor
from deltaprop.pipeline.member import Member
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.progress import Progress, ProgressBar
from deltaprop.recipe import EnsemblePlan, Recipe


class EnsembleTrainer:
    """This trains the members of one ensemble, moves the progress bar, and calls the user's callback."""

    def __init__(
        self, problem: Problem, encoded: EncodedRows, plan: EnsemblePlan, bar: ProgressBar, is_final: bool
    ) -> None:
        self._problem = problem
        self._job = problem.job
        self._encoded = encoded
        self._plan = plan
        self._bar = bar
        self.is_final = is_final
        self._executor = Executor(encoded, problem.job.resources)
        self._planned_members = len(plan.recipes) * plan.validation_fold_count + plan.refit_count
        self._members: list[Member] = []

    def train(self, members: list[Member], meanwhile: Callable[[], object] = lambda: None) -> None:
        """Trains those of the members that aren't ready already, and does some other work meanwhile."""
        untrained = [member for member in members if not member.progress]
        if not untrained:
            meanwhile()
            return
        for member in untrained:
            member.stop_after = self._job.options.stop_after
        if self._plan.kernel_recipes:  # Without them, the curves take part in choosing among the recipes.
            for member in untrained:
                member.draws_curve = self.is_final
        if self.is_final and not self._members:
            self._watch(untrained[0])
        self._members += members if self._plan.start_networks else untrained
        self._executor.train(untrained, self._show_progress, meanwhile)
        self._show_progress()

    def train_longer(self, members: list[Member]) -> None:
        """Trains members that the plan didn't count on."""
        self._bar.set_caption(tr("training for longer"))
        self.train(members)
        self._bar.set_caption("")

    @contextmanager
    def keeping_model_so_far(self) -> Iterator[None]:
        """After Ctrl-C, this gives the job a model of what has been trained."""
        try:
            yield
        except KeyboardInterrupt:
            if self.is_final and self._members and self._job.model is None:
                self._job.model = self._model_so_far()
            raise

    def _watch(self, first: Member) -> None:
        """Gives the user's callback the ensemble's first network after each epoch."""
        callback = self._job.options.callback

        def snapshot() -> Model:
            return build_model(
                [replace(first, network=copy.deepcopy(first.network))], self._encoded, self._problem
            )

        if callback is not None:
            first.callbacks.append(lambda run: callback(Progress(first.recipe.epochs, run.history, snapshot)))
        if self._job.resources.cluster and self._planned_members == 1 and not first.recipe.is_full_batch:
            note = tr("One network in mini-batches can't be spread over a cluster, so it trains here.")
            self._job.printer.print_facts([(tr("Note"), note)])

    def _show_progress(self) -> None:
        self._bar.advance(min(1, sum(member.progress for member in self._members) / self._planned_members))
        first = self._members[0]
        losses = first.network.history.loss
        if self._planned_members == 1 and losses:
            self._bar.set_caption(
                tr(
                    "epoch {count}/{epochs}, loss {losses:.4f}",
                    count=len(losses),
                    epochs=first.recipe.epochs,
                    losses=losses[-1],
                )
            )

    def _model_so_far(self) -> Model | None:
        """Returns a model of the members that got furthest.

        After a warm start, every member is worth keeping.
        """
        furthest = max(member.progress for member in self._members)
        earlier = self._job.options.start_from
        if earlier is not None:
            return build_model(self._members, self._encoded, self._problem, earlier.shares)
        if not furthest:
            return None
        leaders = [member for member in self._members if member.progress == furthest]
        return build_model(leaders, self._encoded, self._problem)


def build_model(
    members: Sequence[Member], encoded: EncodedRows, problem: Problem, shares: Sequence[float] | None = None
) -> Model:
    """Returns the model of some trained members, whose networks it takes over."""
    networks = [member.network for member in members]
    encoding = encoded.encoding.narrowed(max(network.sizes[0] for network in networks))
    for network in networks:
        # All networks share one encoding, so each gets zero weights for the features that it doesn't use.
        network.weights[0] = np.pad(network.weights[0], ((0, encoding.width - network.sizes[0]), (0, 0)))
        network.threads = None
        network.device = "cpu"

    counts = Counter(member.recipe for member in members)
    record = members[0].recipe.as_dict() if len(counts) == 1 else {}
    totals = _shares_of_recipes(members, shares)
    record["members"] = [
        {"count": count, "share": totals[recipe], **recipe.as_dict()} for recipe, count in counts.items()
    ]
    record |= {"encoding": encoded.encoding.kind, "seed": problem.job.seed, **problem.record_for_model()}

    fingerprints = encoded.fingerprints
    earlier = problem.job.options.start_from
    if fingerprints is not None and earlier is not None and earlier.fingerprints is not None:
        fingerprints = np.concatenate([fingerprints, earlier.fingerprints])
    return Model(networks, encoding, problem.classes, record, fingerprints=fingerprints, shares=shares)


def describe_members(
    members: Sequence[Member], encoded: EncodedRows, seed: int, shares: Sequence[float] | None = None
) -> list[Fact]:
    ensemble = tr("one network")
    if len(members) > 1 and shares is None:
        ensemble = tr("the mean of {count} networks", count=len(members))
    elif len(members) > 1:
        ensemble = tr("the weighted mean of {count} networks", count=len(members))
    inputs = encoded.encoding.narrowed(max(member.network.sizes[0] for member in members))
    counts = Counter(member.recipe for member in members)
    facts = [
        (tr("Recipe"), tr("{ensemble} on {inputs}, seed {seed}", ensemble=ensemble, inputs=inputs, seed=seed))
    ]
    for recipe, total in _shares_of_recipes(members, shares).items():
        share = "" if shares is None else tr("{total:4.0%} from ", total=total)
        facts.append(("", f"{share}{counts[recipe]} x {recipe}"))
    return facts + [(tr("Note"), sentence) for sentence in encoded.encoding.describe_targets()]


def _shares_of_recipes(members: Sequence[Member], shares: Sequence[float] | None) -> dict[Recipe, float]:
    totals = dict.fromkeys((member.recipe for member in members), 0.0)
    for member, share in zip(members, shares or [1 / len(members)] * len(members), strict=True):
        totals[member.recipe] += share
    return {recipe: round(total, 6) for recipe, total in totals.items()}
