"""The recipes for images follow what the images look like, and never their name."""

import math
from dataclasses import replace

from deltaprop.encoding import Encoding
from deltaprop.images.encoding import Handwriting
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.recipe import DataShape, Recipe, RecipeOptions, round_rate

# A small data set gets more epochs, so that it has this many steps.
MIN_STEPS = {"fast": 600, "default": 2000, "best": 6000}
MAX_EPOCHS = 300
MIN_BATCH = 32
MIN_BATCHES_PER_EPOCH = 64
FULL_BATCH_ITERATIONS = 200
# Adam's bounded steps keep a hopeless run finite, so divergence needs a tighter limit than overflow.
# The limit is this factor times the root of the number of classes, far above the loss of guessing.
DIVERGENCE_FACTOR = 30

# These values were chosen on rows held out from the training parts of MNIST and Fashion-MNIST.
_PIXELS = Recipe(
    hidden=(512, 256),
    activation="relu",
    solver="adamw",
    epochs=20,
    batch=256,
    rate=0.002,
    weight_decay=0.1,
    loss="cross_entropy",
    label_smoothing=0.05,
    init="glorot",
    betas=(0.9, 0.999),
)
_HANDWRITING = replace(
    _PIXELS,
    hidden=(384,),
    epochs=10,
    batch=512,
    rate=0.008,
    weight_decay=0.05,
    label_smoothing=0.01,
    distortion=1.0,
)
PIXEL_RECIPES = {
    "fast": replace(_PIXELS, epochs=6),
    "default": _PIXELS,
    "best": replace(_PIXELS, hidden=(1024, 512), epochs=60),
}
HANDWRITING_RECIPES = {
    "fast": replace(_HANDWRITING, hidden=(128,), epochs=2, batch=128, rate=0.01, distortion=0.0),
    "default": _HANDWRITING,
    "best": replace(_HANDWRITING, hidden=(1024,), epochs=60, rate=0.004, distortion=1.1),
}


def image_recipe(encoding: Encoding, shape: DataShape, options: RecipeOptions) -> Recipe:
    """Returns the preset's recipe with the user's overrides, and with the fields that depend on those."""
    overrides = options.overrides
    uses_edges = isinstance(encoding, Handwriting) and not options.plain
    preset = (HANDWRITING_RECIPES if uses_edges else PIXEL_RECIPES)[options.preset]
    solver = overrides.get("solver", preset.solver)
    if solver in FULL_BATCH_NAMES:
        recipe = replace(preset, epochs=FULL_BATCH_ITERATIONS, batch=None, rate=None, distortion=0.0)
    else:
        recipe = _scale_to_rows(preset, solver, shape.row_count, options)
    if solver != "adamw":
        recipe = replace(recipe, weight_decay=0.0)
    if "cross_entropy" not in overrides.get("loss", "cross_entropy"):
        recipe = replace(recipe, label_smoothing=0.0)
    return replace(recipe, max_loss=DIVERGENCE_FACTOR * math.sqrt(shape.outputs), **overrides)


def _scale_to_rows(preset: Recipe, solver: str, rows: int, options: RecipeOptions) -> Recipe:
    """Gives small data smaller batches, a lower rate and more epochs."""
    assert preset.batch is not None and preset.rate is not None
    usual_batch = min(preset.batch, max(MIN_BATCH, rows // MIN_BATCHES_PER_EPOCH))
    batch = min(rows, options.overrides.get("batch", usual_batch))
    epochs_for_min_steps = math.ceil(MIN_STEPS[options.preset] * batch / rows)
    epochs = min(MAX_EPOCHS, max(preset.epochs, epochs_for_min_steps))
    # A smaller batch has a noisier gradient, so the rate falls with the root of its size.
    if solver == "sgd":
        rate = 0.03 * math.sqrt(min(batch, 128))
    else:
        rate = preset.rate * math.sqrt(min(1, batch / preset.batch))
    return replace(preset, batch=batch, epochs=epochs, rate=round_rate(rate))
