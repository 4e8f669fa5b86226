"""An initialiser draws the weights and biases that a layer starts with."""

import math
from collections.abc import Callable

import numpy as np

from deltaprop.checks import check_choice, check_number

Random = np.random.Generator | np.random.RandomState
# Both take a layer's numbers of inputs and outputs. An initialiser returns weights and biases.
Variance = Callable[[int, int], float]
Initialiser = Callable[[Random, int, int], tuple[np.ndarray, np.ndarray]]

VARIANCES: dict[str, Variance] = {
    "glorot": lambda inputs, outputs: 2 / (inputs + outputs),
    "he": lambda inputs, outputs: 2 / inputs,
    "lecun": lambda inputs, outputs: 1 / inputs,
}
INITIALISER_NAMES = (*VARIANCES, *(f"{name}_uniform" for name in VARIANCES), "nguyen_widrow", "zeros")


def _normal(variance: Variance) -> Initialiser:
    def draw(random: Random, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
        deviation = math.sqrt(variance(inputs, outputs))
        return random.normal(0, deviation, (inputs, outputs)), np.zeros(outputs)

    return draw


def uniform(variance: Variance, random_biases: bool = False) -> Initialiser:
    """Returns an initialiser that draws from the uniform distribution of this variance."""

    def draw(random: Random, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
        bound = math.sqrt(3 * variance(inputs, outputs))
        weights = random.uniform(-bound, bound, (inputs, outputs))
        biases = random.uniform(-bound, bound, outputs) if random_biases else np.zeros(outputs)
        return weights, biases

    return draw


def nguyen_widrow(random: Random, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Spreads the steep parts of tanh units evenly over inputs that run from -1 to 1."""
    length = 0.7 * outputs ** (1 / inputs)
    weights = random.uniform(-1, 1, (inputs, outputs))
    weights *= length / np.linalg.norm(weights, axis=0)
    spread = length if outputs > 1 else 0.0  # A single unit stays in the middle.
    biases = spread * np.linspace(-1, 1, outputs) * np.sign(weights[0])
    return weights, biases


def for_last_layer(initialiser: Initialiser) -> Initialiser:
    """Returns the last layer's initialiser. Nguyen and Widrow's method is only for hidden layers."""
    return uniform(VARIANCES["glorot"]) if initialiser is nguyen_widrow else initialiser


def get_initialiser(init: str | float) -> Initialiser:
    """Returns the initialiser for a name, or for the standard deviation of normally distributed weights."""
    if not isinstance(init, str):
        deviation = check_number("init", init)
        return _normal(lambda inputs, outputs: deviation**2)
    name = check_choice("init", init, INITIALISER_NAMES)
    if name == "nguyen_widrow":
        return nguyen_widrow
    if name == "zeros":
        return get_initialiser(0)
    if name.endswith("_uniform"):
        return uniform(VARIANCES[name.removesuffix("_uniform")])
    return _normal(VARIANCES[name])
