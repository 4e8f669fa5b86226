"""How to train on given data. The choices follow what the samples look like, never their name."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from deltaprop.checks import check_choice, check_count
from deltaprop.data.loading import value_range
from deltaprop.images.strokes import is_handwriting
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES
from deltaprop.models.encodings import Encoding, Handwriting, Pixels

LEAST_STEPS = 2000  # a small data set gets more epochs, up to the most
MOST_EPOCHS = 300
ITERATIONS = 200
PRESETS = {"fast": 0.3, "default": 1, "best": 3}  # factors on the least steps


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    epochs: int
    batch: int
    rate: float
    weight_decay: float
    dropout: float = 0.0
    distortion: float = 0.0
    activation: str = "relu"
    loss: str = "cross_entropy"
    label_smoothing: float = 0.05
    solver: str = "adamw"
    schedule: str = "one_cycle"

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "hidden": list(self.hidden)}


# Chosen on rows held out from the training parts of MNIST and Fashion-MNIST.
_STROKES = Recipe((384,), 10, 512, rate=0.008, weight_decay=0.05, distortion=1.0, label_smoothing=0.01)
_PIXELS = Recipe((512, 256), 20, 256, rate=0.002, weight_decay=0.1)
FOR_HANDWRITING = {
    "fast": replace(_STROKES, hidden=(128,), epochs=2, batch=128, rate=0.01, distortion=0.0),
    "default": _STROKES,
    "best": replace(_STROKES, hidden=(1024,), epochs=60, rate=0.004, distortion=1.1),
}
FOR_PIXELS = {
    "fast": replace(_PIXELS, epochs=6),
    "default": _PIXELS,
    "best": replace(_PIXELS, hidden=(1024, 512), epochs=60),
}


def choose_encoding(x: np.ndarray, classes: np.ndarray, plain: bool, form: str) -> Encoding:
    if not plain and (form == "glyphs" if form else is_handwriting(x, classes)):
        return Handwriting(x.shape[1:])
    return Pixels(x.shape[1:], *value_range(x), form)


def choose_recipe(encoding: Encoding, rows: int, plain: bool, preset: str, given: dict[str, Any]) -> Recipe:
    """`given` holds the fields that the user set; those that depend on them follow."""
    solver = check_choice("solver", given.get("solver", Recipe.solver), SOLVER_NAMES)
    usual = (FOR_HANDWRITING if isinstance(encoding, Handwriting) and not plain else FOR_PIXELS)[preset]
    batch = min(rows, check_count("batch", given.get("batch", min(usual.batch, max(32, rows // 64)))))
    epochs = min(MOST_EPOCHS, max(usual.epochs, math.ceil(LEAST_STEPS * PRESETS[preset] * batch / rows)))
    rate = (
        0.03 * math.sqrt(min(batch, 128))
        if solver == "sgd"
        else usual.rate * math.sqrt(min(1, batch / usual.batch))
    )
    recipe = replace(usual, batch=batch, epochs=epochs, rate=float(f"{rate:.2g}"))
    if solver != "adamw":
        recipe = replace(recipe, weight_decay=0.0)
    if solver in FULL_BATCH_NAMES:
        recipe = replace(recipe, batch=rows, epochs=ITERATIONS, distortion=0.0)
    if "cross_entropy" not in given.get("loss", recipe.loss):
        recipe = replace(recipe, label_smoothing=0.0)
    return replace(recipe, **given)
