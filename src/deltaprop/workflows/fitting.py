"""Fitting a model to images, and scoring it on others that it never saw."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deltaprop.checks import check_count
from deltaprop.data import Samples
from deltaprop.errors import DataError, DivergenceError, SettingError
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.models import Model
from deltaprop.models.encodings import Encoding
from deltaprop.models.model import sample_fingerprints
from deltaprop.models.recipes import Recipe, choose_encoding, choose_recipe
from deltaprop.models.sources import ImageBatchSource
from deltaprop.network import Network
from deltaprop.training.run import Run
from deltaprop.training.sharded import ShardedRows
from deltaprop.workflows.means import Means
from deltaprop.workflows.reporting import Reporter

HELD_OUT = 0.1  # of the samples, when there is no test part
FEWEST_TO_SCORE = 50
FIT_OPTIONS = ("epochs", "batch", "solver", "rate", "schedule", "dropout", "weight_decay")
RUNAWAY_LOSS = 30  # times the root of the number of classes, which is about the loss of guessing


def find_classes(training: Samples, earlier: Model | None) -> np.ndarray:
    labels = training.labels
    if labels.ndim != 1 or labels.dtype.kind not in "biuU":
        raise DataError(
            f"The labels of {training.name} must be one whole number or name for each sample: "
            "to predict quantities, give --task regression."
        )
    classes = np.unique(labels)
    if earlier is not None:
        if earlier.classes is None or len(earlier.networks) > 1:
            raise SettingError("Only a model with classes and one network can go on here: use Network.fit.")
        if not set(classes.tolist()) <= set(earlier.classes.tolist()):
            raise DataError("The data has classes that the earlier model lacks: train a new model instead.")
        return earlier.classes
    if len(classes) < 2:
        raise DataError(
            f"Every sample in {training.name} has the label {classes[0]}: give at least two classes."
        )
    if len(classes) > max(100, len(labels) // 2):
        raise DataError(
            f"{training.name} has {len(classes):,} different labels among {len(labels):,} samples, "
            "so they aren't classes: name the label column with --target."
        )
    return classes


def _hold_out(samples: Samples, seed: int) -> tuple[Samples, Samples] | None:
    """Splits by a hash of the values, so that identical samples stay on one side."""
    hashes = sample_fingerprints(samples.x)
    distinct = np.random.default_rng(seed).permutation(np.unique(hashes))
    if len(distinct) < FEWEST_TO_SCORE:
        return None
    aside = np.isin(hashes, distinct[: round(HELD_OUT * len(distinct))])
    return samples.select(~aside), samples.select(aside)


def image_job(
    data: Any,
    training: Samples,
    testing: Samples | None,
    test_last: int | None,
    earlier: Model | None,
    *settings: Any,
) -> "Job":
    if test_last is not None:
        if check_count("test_last", test_last) >= len(training):
            raise SettingError("--test-last must leave some images to train on.")
        training, testing = map(training.select, np.split(np.arange(len(training)), [-test_last]))
    job = Job(training, testing, find_classes(training, earlier), earlier, *settings)
    job.reporter.data(data, training, testing, len(job.classes))
    return job


@dataclass
class Job:
    training: Samples
    testing: Samples | None
    classes: np.ndarray
    earlier: Model | None
    given: dict[str, Any]
    preset: str
    plain: bool
    seed: int
    reporter: Reporter
    means: Means
    model: Model | None = None  # the best so far, which is what an interruption keeps

    def run(self) -> None:
        training, testing = self.training, self.testing
        self.means.begin(training.x, training.labels)
        if testing is not None:
            self._fit(training, testing).scores["scored_on"] = "test"
            return
        # An earlier model may have seen any of these samples, so none of them can score it.
        split = None if self.earlier is not None else _hold_out(training, self.seed)
        scores: dict[str, Any] = {"accuracy": None, "scored_on": None}
        assessment = None
        if split is not None:
            self.reporter.say(
                f"No test data: scoring on {len(split[1]):,} held-out samples, then training on all."
            )
            scored = self._fit(*split)
            scores, assessment = {**scored.scores, "scored_on": "held-out"}, scored.assessment
        model = self._fit(training, None)
        model.scores, model.assessment = scores, assessment

    def _fit(self, training: Samples, testing: Samples | None) -> Model:
        order = np.argsort(self.classes)
        numbers = order[np.searchsorted(self.classes, training.labels, sorter=order)]
        encoding = (
            self.earlier.encoding
            if self.earlier
            else choose_encoding(training.x, numbers, self.plain, training.form)
        )
        x = encoding.shaped(training.x)
        if self.earlier is None:
            recipe, network = self._begin(encoding, len(x))
        else:
            recipe, network = self._go_on(self.earlier, len(x))
        facts = {**recipe.as_dict(), "encoding": encoding.kind, "seed": self.seed}
        # With a test part, `evaluate` reads that one, so it needn't know the training images again.
        seen = sample_fingerprints(x) if self.testing is None and testing is None else None
        model = Model(network, encoding, self.classes, facts, None, seen)
        if testing is not None:
            model.evaluate(testing)  # test data that doesn't suit fails now, not after training
        self.reporter.recipe(network, recipe, encoding, self.seed)
        targets = numbers if network.sizes[-1] > 1 else numbers[:, None].astype(network.dtype)
        source: Any = ImageBatchSource(x, targets, encoding, recipe.distortion, network.random)
        if self.means.cluster and recipe.solver in FULL_BATCH_NAMES:
            source = ShardedRows.of_rows(self.means.cluster, source.whole())
        elif self.means.cluster:
            self.reporter.say(
                "One network in mini-batches can't be spread over a cluster, so it trains here."
            )

        def advance(fraction: float) -> None:
            self.model = self.model or model  # from its first steps on, it is worth keeping
            bar.advance(fraction)

        with self.reporter.progress(recipe.epochs) as bar, self.means.lent_to(network):
            options = {name: getattr(recipe, name) for name in FIT_OPTIONS}
            watchers = self.reporter.watchers(recipe.epochs, lambda: model)
            callbacks = [self._check_runaway, bar.end_epoch, *watchers]
            network.fit(
                source,
                **options,
                callbacks=callbacks,
                on_progress=advance,
                checkpoint_slot=self.means.checkpoint_slot(),
            )
        self.model = model
        if testing is not None:
            model.assessment = model.assess(testing)
            model.scores = model.assessment.scores
        return model

    def _begin(self, encoding: Encoding, rows: int) -> tuple[Recipe, Network]:
        recipe = choose_recipe(encoding, rows, self.plain, self.preset, self.given)
        sizes = [encoding.width, *recipe.hidden, len(self.classes)]
        output = "sigmoid" if recipe.loss == "binary_cross_entropy" else "softmax"
        network = Network(
            sizes,
            recipe.activation,
            output,
            recipe.loss,
            label_smoothing=recipe.label_smoothing,
            seed=self.seed,
        )
        return recipe, network

    def _go_on(self, earlier: Model, rows: int) -> tuple[Recipe, Network]:
        network = copy.deepcopy(earlier.networks[0])
        network.random = np.random.default_rng(self.seed)
        fixed: dict[str, Any] = {
            "hidden": tuple(network.sizes[1:-1]),
            "activation": network.activations[0],
            "loss": network.loss_function.name,
        }
        if fixed.keys() & self.given.keys():
            raise SettingError(
                "A model keeps its layers, activation and loss when it goes on: leave those options out."
            )
        fixed["label_smoothing"] = getattr(network.loss_function, "label_smoothing", 0.0)
        recipe = choose_recipe(earlier.encoding, rows, self.plain, self.preset, self.given | fixed)
        if "rate" not in self.given:  # a gentler one refines what the model knows, and doesn't overwrite it
            recipe = replace(recipe, rate=recipe.rate / 4)
        return recipe, network

    def _check_runaway(self, run: Run) -> None:
        """Adam's bounded steps keep a hopeless run finite, so it needs a tighter limit than overflow."""
        if run.history.loss[-1] > RUNAWAY_LOSS * len(self.classes) ** 0.5:
            raise DivergenceError(
                f"Training diverged in epoch {run.epoch}, with a loss of {run.history.loss[-1]:.3g}: "
                "lower the rate."
            )
