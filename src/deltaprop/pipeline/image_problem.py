"""This module plugs images into the pipeline. Their ensemble is a single network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deltaprop.data.image_source import ImageSource
from deltaprop.encoding import Encoding
from deltaprop.errors import DataError, SettingError
from deltaprop.examples import Examples, count_training_rows
from deltaprop.images.encoding import fit_image_encoding, hash_images
from deltaprop.images.recipes import image_recipe
from deltaprop.language import tr
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.metrics.summary import Fact
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.image_prediction import image_examples
from deltaprop.models.model import Model
from deltaprop.pipeline.encoded_rows import EncodedRows, ImageRows
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.splitting import Split, Splitter
from deltaprop.pipeline.temperature import calibrate_confidence
from deltaprop.recipe import DataShape, EnsemblePlan, Recipe

SCORING_FOLDS = 10  # Without test images, one of this many folds is held out for the score.
MIN_IMAGES_TO_SCORE = 50
ALWAYS_ALLOWED_CLASSES = 100
FINE_TUNING_FACTOR = 0.25  # A warm start has this share of the rate, so that it keeps what the model knows.


class ImageProblem(Problem):
    """These are labelled images, which are classified."""

    classes: np.ndarray

    def __init__(self, source: ImageSource, job: Job) -> None:
        self.job = job
        self.splitter = Splitter(
            job.seed, lambda examples: hash_images(examples.x), SCORING_FOLDS, MIN_IMAGES_TO_SCORE
        )
        earlier = job.options.start_from
        samples = source.read("" if earlier is None else earlier.encoding.form)
        self._name = source.name
        self._form = samples.form
        training_rows = count_training_rows(len(samples), job.options.test_last, source.name)

        labels = _checked_labels(samples.labels[:training_rows], source.name)
        if earlier is None:
            self.classes = _find_classes(labels, source.name)
        elif earlier.classes is not None:
            self.classes = earlier.classes
        else:
            raise SettingError(tr("Only a model with classes can go on from images: use Network.fit."))
        encoding = Encoding(samples.x.shape[1:]) if earlier is None else earlier.encoding
        examples = image_examples(samples, encoding, self.classes)
        self.training = examples.select(slice(training_rows))
        self.test = examples.select(slice(training_rows, None)) if job.options.test_last else None

        if source.test_part is not None:
            test_samples = source.test_part.read(samples.form)
            # Kaggle's folder has a test file without labels, which can't be scored.
            if test_samples.y is not None or job.options.test is not None:
                self.test = image_examples(test_samples, encoding, self.classes)

    def facts_for_user(self) -> list[Fact]:
        size = "x".join(map(str, self.training.x.shape[1:])) or "1"
        text = tr(
            "{name}: {count:,} images of {size} in {classes_count} classes",
            name=self._name,
            count=len(self.training),
            size=size,
            classes_count=len(self.classes),
        )
        if self.test is not None:
            text = tr("{text}, and {count:,} to test", text=text, count=len(self.test))
        return [(tr("Data"), text)]

    def encode(self, examples: Examples) -> EncodedRows:
        earlier = self.job.options.start_from
        if earlier is None:
            encoding = fit_image_encoding(
                examples.x, examples.y[:, 0], self._form, self.job.options.recipe_options.plain
            )
            outputs = len(self.classes)
        else:
            encoding = earlier.encoding
            outputs = earlier.networks[0].sizes[-1]
        shape = DataShape(len(examples), encoding.width, 0, outputs, classifies=True)
        if self.test is not None:  # Test images on another scale are refused now, and not after training.
            encoding.check_scale(self.test.x)
        # Of data with a test part of its own, `evaluate` reads only that part, which needs no fingerprints.
        options = self.job.options
        has_own_test_part = self.test is not None and options.test is None and not options.test_last
        fingerprints = None if has_own_test_part else hash_images(examples.x)
        return ImageRows(encoding, shape, fingerprints, examples)

    def choose_recipes(self, examples: Examples, encoded: EncodedRows) -> EnsemblePlan:
        return EnsemblePlan(
            [image_recipe(encoded.encoding, encoded.shape, self.job.options.recipe_options)], refit_count=1
        )

    def fine_tuning_recipe(self, encoded: EncodedRows) -> Recipe:
        options = self.job.options.recipe_options
        recipe = image_recipe(encoded.encoding, encoded.shape, options)
        if recipe.rate is None or "rate" in options.overrides:
            return recipe
        return replace(recipe, rate=recipe.rate * FINE_TUNING_FACTOR)

    def evaluate(self, models: Sequence[Ensemble], split: Split) -> Evaluation:
        folds = [
            ScoredFold(model.outputs, fold.test) for model, fold in zip(models, split.folds, strict=True)
        ]
        return Evaluation(folds, self.classes)

    def finish_model(self, model: Model) -> None:
        if self._form == "glyphs":  # `read` prints such a model's probabilities as chances of being right.
            calibrate_confidence(model, self)


def _checked_labels(labels: np.ndarray, name: str) -> np.ndarray:
    if labels.ndim != 1 or labels.dtype.kind not in "biuU":
        raise DataError(
            tr(
                "The labels of {name} must be one whole number or name for each sample: "
                "to predict quantities, give --task regression.",
                name=name,
            )
        )
    return labels


def _find_classes(labels: np.ndarray, name: str) -> np.ndarray:
    classes = np.unique(labels)
    if len(classes) < 2:
        raise DataError(
            tr(
                "Every sample in {name} has the label {classes}: give at least two classes.",
                name=name,
                classes=classes[0],
            )
        )
    if len(classes) > max(ALWAYS_ALLOWED_CLASSES, len(labels) // 2):
        raise DataError(
            tr(
                "{name} has {count:,} different labels among {labels_count:,} samples, "
                "so they aren't classes: name the label column with --target.",
                name=name,
                count=len(classes),
                labels_count=len(labels),
            )
        )
    return classes
