"""A Gaussian process predicts a row from the training rows that lie near it.

Its kernel says what "near" means, with a scale for each column. This module learns those scales, and the
noise, by raising the marginal likelihood (Rasmussen and Williams 2006, section 5.4.1).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deltaprop.errors import DivergenceError
from deltaprop.language import tr
from deltaprop.maths.activations import get_activation
from deltaprop.runtime.lapack import lapack_routine

# A kernel is an activation of the squared distance times this factor. With "exp", it is a Gaussian bell.
DISTANCE_FACTORS = {"exp": -0.5, "matern": 3.0}
# The noise is a share of the kernel's height. With less, rounding would spoil the solution.
MIN_NOISE = {"exp": 1e-9, "matern": 1e-4}
MAX_TRIES = 12
BLOCK_CELLS = 2**15  # The activation's temporary arrays stay in the processor's cache at this size.
BLOCK_ROWS = 128

STEPS = 40
RATE = 0.4
# With few rows, further steps soon fit the scales to chance. So they end once the log-likelihood rises by
# little, and to get that far they are longer. Only a few columns are better off with all the steps,
# since a wave in them may pass for noise at first.
MIN_COLUMNS_TO_END_EARLY = 4
EARLY_ENDING_RATE = 0.5
MIN_GAIN = 0.5
MIN_STEPS = 4
CLOSING_STEPS = 2
# A step takes time with the cube of its rows, so it gets only a share of them.
BATCH_SHARE = 0.2
MIN_BATCH_ROWS = 300
MAX_BATCH_ROWS = 600

# The parameters are logarithms, and each has a normal prior. A feature's squared scale is the product of
# one factor for its kind, which is plain or piecewise-linear, and one for its column.
NOISE = 0
KINDS = slice(1, 3)
COLUMNS = slice(3, None)
USUAL_LOG_NOISE = -2.5
NOISE_DEVIATION = 4.0
KIND_DEVIATION = 2.0
COLUMN_DEVIATION = 2.0
USUAL_SPREAD = 0.25  # At the start, the variances of the scaled features add up to this.


class FeatureGroups(NamedTuple):
    """These arrays say which features share a factor of their scale. Each has a number for each feature."""

    kinds: np.ndarray  # This is 1 for a piecewise-linear feature, and 0 for a plain one.
    columns: np.ndarray


class Kernel(NamedTuple):
    activation: str
    scales: np.ndarray  # Each feature is multiplied by its scale before distances are measured.
    noise: float


def squared_distances(points: np.ndarray, centres: np.ndarray, factor: float = 1.0) -> np.ndarray:
    """Returns the squared distance from each point to each centre, times the factor."""
    distances = (-2 * factor * points) @ centres.T
    distances += factor * np.vecdot(centres, centres)
    distances += factor * np.vecdot(points, points)[:, None]
    return distances


def likeness_of(activation: str, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Returns the kernel's value for each point and each centre."""
    likeness = squared_distances(points, centres, DISTANCE_FACTORS[activation])
    for block in np.array_split(likeness, 1 + likeness.size // BLOCK_CELLS):
        block[...] = get_activation(activation).value(block)
    return likeness


def learn_kernel(activation: str, groups: FeatureGroups, x: np.ndarray, y: np.ndarray, seed: int) -> Kernel:
    """Takes steps of Adam on batches of rows. `y` has a column for each output."""
    random = np.random.default_rng(seed)
    # Half the precision takes half the time, and it is enough where the noise can't get very small.
    dtype = np.float32 if MIN_NOISE[activation] > 1e-5 else np.float64
    x = (x - x.mean(axis=0)).astype(dtype)
    y = (y - y.mean(axis=0)).astype(dtype)
    kinds, columns = groups
    usual_scale = np.sqrt(USUAL_SPREAD / max(float(x.var(axis=0).sum()), 1e-9))

    def kernel_of(parameters: np.ndarray) -> Kernel:
        scales = usual_scale * np.exp((parameters[KINDS][kinds] + parameters[COLUMNS][columns]) / 2)
        noise = float(np.exp(parameters[NOISE])) + MIN_NOISE[activation]
        return Kernel(activation, scales.astype(dtype), noise)

    column_count = columns.max() + 1
    usual = np.array([USUAL_LOG_NOISE, 0, 0] + [0] * column_count)
    deviations = np.array(
        [NOISE_DEVIATION, KIND_DEVIATION, KIND_DEVIATION] + [COLUMN_DEVIATION] * column_count
    )
    parameters = usual.copy()
    mean = np.zeros_like(parameters)
    mean_square = np.zeros_like(parameters)
    ends_early = len(x) <= MIN_BATCH_ROWS and column_count >= MIN_COLUMNS_TO_END_EARLY
    rate = EARLY_ENDING_RATE if ends_early else RATE
    rates = [rate * min(1, 2 * steps_left / STEPS) for steps_left in range(STEPS, 0, -1)]
    step = 0
    while step < len(rates):
        step += 1
        kernel = kernel_of(parameters)
        rows = _draw_batch(x, kernel, random, are_neighbours=step % 2 == 0)
        by_noise, by_feature = likelihood_gradient(kernel, x[rows], y[rows])
        by_noise *= 1 - MIN_NOISE[activation] / kernel.noise
        gradient = np.concatenate(
            [[by_noise], np.bincount(kinds, by_feature, 2), np.bincount(columns, by_feature)]
        )
        gradient = gradient * len(x) / len(rows) + (parameters - usual) / deviations**2

        mean = 0.7 * mean + 0.3 * gradient
        mean_square = 0.9 * mean_square + 0.1 * gradient**2
        # The 1 in the divisor keeps a parameter still while the rows say little about it.
        divisor = np.sqrt(mean_square / (1 - 0.9**step)) + 1
        direction = mean / (1 - 0.7**step)
        change = direction / divisor
        change[NOISE] *= 2  # The noise may have the longest way to go.
        if ends_early and MIN_STEPS <= step < len(rates) - CLOSING_STEPS:
            # Where the steps turn round after going too far, only the gradient shows what is left to gain.
            gain = rate * max(direction @ change, gradient @ (gradient / divisor))
            if gain < MIN_GAIN:
                rates[step - 1 :] = np.linspace(rate, 0, CLOSING_STEPS + 1, endpoint=False)
        parameters -= rates[step - 1] * change
    return kernel_of(parameters)


def leave_one_out_residuals(
    activation: str, points: np.ndarray, y: np.ndarray, noises: np.ndarray
) -> np.ndarray:
    """Returns, for each noise, what each row's prediction misses when it comes from all the other rows."""
    points = points.astype(np.float64)
    # One factorisation serves every noise.
    eigenvalues, eigenvectors = np.linalg.eigh(likeness_of(activation, points, points) + 1)
    residuals = []
    for noise in noises:
        scaled = eigenvectors / (np.maximum(eigenvalues, 0) + noise)
        weights = scaled @ (eigenvectors.T @ y)
        residuals.append(weights / np.sum(scaled * eigenvectors, axis=1)[:, None])
    return np.array(residuals)


def likelihood_gradient(kernel: Kernel, x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the slopes of the negative log marginal likelihood, at the kernel's most likely height.

    They are by the logarithm of the noise, and by that of each feature's squared scale.
    """
    activation = get_activation(kernel.activation)
    points = x * kernel.scales
    sums = squared_distances(points, points, DISTANCE_FACTORS[kernel.activation])
    likeness = activation.value(sums)
    factor = _cholesky(likeness.copy, kernel.noise)
    triangle, _ = lapack_routine("potri", factor.dtype)(factor, lower=True, overwrite_c=True)
    inverse = triangle + triangle.T
    _diagonal_of(inverse)[:] /= 2

    weights = inverse @ y
    # The slopes by the covariance are `outputs / 2` times this matrix, which takes the inverse's place.
    outputs = y.shape[1]
    height = float(np.vdot(weights, y)) / y.size + 1e-12
    slopes = inverse
    slopes -= np.dot(weights / (outputs * height), weights.T)
    by_noise = outputs / 2 * kernel.noise * float(slopes.trace())
    slopes *= activation.slope(sums, likeness)
    _diagonal_of(slopes)[:] = 0
    # This adds up each feature's squared differences over all pairs of rows, without listing the pairs.
    by_feature = np.einsum("ij,ij->j", points, slopes.sum(axis=1)[:, None] * points - slopes @ points)
    return by_noise, outputs * DISTANCE_FACTORS[kernel.activation] * by_feature


def factorise(activation: str, points: np.ndarray, noise: float) -> np.ndarray:
    """Returns the lower Cholesky factor of the points' covariance."""
    return _cholesky(lambda: _upper_likeness(activation, points), noise)


def _upper_likeness(activation: str, points: np.ndarray) -> np.ndarray:
    """Returns the points' likeness to each other. It is symmetric, so the lower triangle is left out."""
    likeness = np.zeros((len(points), len(points)), points.dtype)
    for start in range(0, len(points), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        likeness[rows, start:] = likeness_of(activation, points[rows], points[start:])
    return likeness


def _cholesky(make_likeness: Callable[[], np.ndarray], noise: float) -> np.ndarray:
    """Returns the lower Cholesky factor of the covariance, in the memory that the likeness had.

    The covariance is the rows' likeness, plus 1 for an unknown mean, plus the noise on the diagonal.
    """
    for tries in range(MAX_TRIES):  # A very small noise can be lost in rounding.
        covariance = make_likeness()
        covariance += 1
        _diagonal_of(covariance)[:] += noise * 10**tries
        cholesky = lapack_routine("potrf", covariance.dtype)
        # LAPACK stores matrices by columns, so the transpose needs no copy.
        factor, has_failed = cholesky(covariance.T, lower=True, overwrite_a=True)
        if not has_failed:
            return factor
    raise DivergenceError(tr("The distances between the rows can't be computed: try --hidden 64."))


def solve(factor: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Returns the weights that the covariance with this Cholesky factor turns into `y`."""
    weights, _ = lapack_routine("potrs", factor.dtype)(factor, y.astype(factor.dtype), lower=True)
    return weights


def _diagonal_of(matrix: np.ndarray) -> np.ndarray:
    """Returns a view of the diagonal that can be written to."""
    return np.einsum("ii->i", matrix)


def _draw_batch(
    x: np.ndarray, kernel: Kernel, random: np.random.Generator, are_neighbours: bool
) -> np.ndarray:
    """Scattered rows show how the target changes over long distances, and neighbours show the detail."""
    if len(x) <= MIN_BATCH_ROWS:
        return np.arange(len(x))
    size = int(np.clip(BATCH_SHARE * len(x), MIN_BATCH_ROWS, MAX_BATCH_ROWS))
    if not are_neighbours:
        return random.choice(len(x), size, replace=False)
    distances = (x - x[random.integers(len(x))]) ** 2 @ kernel.scales**2
    return np.argsort(distances, kind="stable")[:size]
