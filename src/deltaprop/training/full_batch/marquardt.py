"""This module holds the Levenberg-Marquardt solver, with or without Bayesian regularisation.

Each step solves `(JᵀJ + damping I) step = -gradient`. With little damping, that is a Gauss-Newton step.
With much damping, it is a short step straight downhill.

Bayesian regularisation (MacKay 1992; Foresee and Hagan 1997) also estimates the L2 strength from the data.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.parameters import Parameters
from deltaprop.runtime.lapack import lapack_routine
from deltaprop.training.full_batch.objective import Objective, Point

MAX_WEIGHTS = 5000  # JᵀJ has a row and a column for each weight.

# The damping is measured in units of the mean curvature at the start.
FIRST_DAMPING = 1e-2
MIN_DAMPING = 1e-15
MAX_DAMPING = 1e10

FIRST_PRIOR = 1.0  # This is the L2 strength at the start, on the summed loss.
MIN_L2 = 1e-14
MIN_L2_CHANGE = 1e-4  # A smaller relative change means that the L2 strength has settled.
L2_UPDATE_INTERVAL = 4  # An update costs as much as an iteration, so only every fourth iteration has one.


class _Iterate(NamedTuple):
    """One iteration hands these values to the next."""

    point: Point
    loss_gradient: np.ndarray  # This leaves out the L2 term, whose strength may change between iterations.
    damping: float


def check_size_suits_solver(parameters: Parameters, solver: str) -> None:
    """Raises `SettingError` if the solver is lm or br, and the network is too large for it."""
    count = sum(array.size for array in parameters.arrays)
    if solver in ("lm", "br") and count > MAX_WEIGHTS:
        raise SettingError(
            tr(
                "lm and br solve an equation for each weight, up to {max_weights:,}, "
                "and this network has {count:,}: make it smaller, or use scg, lbfgs or adam.",
                max_weights=MAX_WEIGHTS,
                count=count,
            )
        )


def levenberg_marquardt(
    objective: Objective, start: Point, tolerance: float, bayesian: bool = False
) -> Iterator[Point]:
    """Yields the point after each iteration. With `bayesian`, it also sets `objective.l2` from the data."""
    state = objective.solver_state
    if not state:  # The fit is new, and not resumed from a checkpoint.
        if bayesian:
            objective.l2[:] = FIRST_PRIOR / objective.row_count
        _, gradient = _evaluate(objective, start.weights)
        state.update(iteration=0, gradient=gradient, damping=FIRST_DAMPING, damping_unit=0)
    current = _Iterate(start, state["gradient"], state["damping"])
    damping_unit = state["damping_unit"]

    for iteration in count(state["iteration"] + 1):
        curvature = objective.curvature(current.point.weights)
        if damping_unit == 0:
            damping_unit = float(curvature.diagonal().mean())
        if bayesian and iteration % L2_UPDATE_INTERVAL == 0:
            _update_l2(objective, current.point, curvature)
        lower = _find_lower_point(objective, current, curvature, damping_unit, tolerance)
        if lower is not None:
            current = lower
        else:
            # Only a new L2 strength can move the minimum away from this point.
            l2_has_changed = bayesian and _update_l2(objective, current.point, curvature)
            if not l2_has_changed:
                return
        state.update(
            iteration=iteration,
            gradient=current.loss_gradient,
            damping=current.damping,
            damping_unit=damping_unit,
        )
        yield current.point


def _evaluate(objective: Objective, weights: np.ndarray) -> tuple[Point, np.ndarray]:
    """Returns the point at these weights, and the gradient of its loss without the L2 term."""
    loss, gradient = objective.loss_and_gradient(weights)
    return Point(weights, loss), gradient - objective.l2 * weights


def _find_lower_point(
    objective: Objective, current: _Iterate, curvature: np.ndarray, damping_unit: float, tolerance: float
) -> _Iterate | None:
    """Tries steps with more and more damping until one lowers the objective. Returns None if none does."""
    weights = current.point.weights
    value = current.point.loss + objective.penalty(weights)
    gradient = current.loss_gradient + objective.l2 * weights
    damping = current.damping
    damping_growth = 2
    while damping < MAX_DAMPING and np.abs(gradient).max() > tolerance:
        factor = _cholesky(curvature.copy(), objective.l2 + damping * damping_unit)
        if factor is not None:
            step = _solve(factor, -gradient)
            trial, trial_gradient = _evaluate(objective, weights + step)
            actual_gain = value - trial.loss - objective.penalty(trial.weights)
            if actual_gain > 0:
                predicted_gain = step @ (damping * damping_unit * step - gradient) / 2
                return _Iterate(trial, trial_gradient, _adapt_damping(damping, actual_gain / predicted_gain))
        damping *= damping_growth
        damping_growth *= 2
    return None


def _adapt_damping(damping: float, gain_ratio: float) -> float:
    """Returns less damping after a step that gained about what was predicted, and more after a poor one.

    This is Nielsen's rule. It rejects far fewer steps than multiplying and dividing by ten does.
    """
    factor = max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3)
    return max(MIN_DAMPING, damping * factor)


def _update_l2(objective: Objective, point: Point, curvature: np.ndarray) -> bool:
    """Sets the L2 strength to the noise's variance over the weights'. Returns whether it has changed."""
    old_l2 = objective.l2[0]
    squared_weights = float(point.weights @ point.weights)
    factor = _cholesky(curvature.astype(np.float64), objective.l2)
    if factor is None or squared_weights == 0:
        objective.l2 *= 10  # The L2 term was so small that it was lost in rounding.
        return False

    # The effective weights are those that the data determines, and not the L2 term.
    effective_weights = max(1.0, len(point.weights) - old_l2 * _trace_of_inverse(factor))
    noise_variance = 1.0
    if objective.has_unknown_noise:
        degrees_of_freedom = max(1.0, objective.row_count * objective.outputs - effective_weights)
        noise_variance = 2 * point.loss * objective.row_count / degrees_of_freedom
    estimate = effective_weights / squared_weights * noise_variance / objective.row_count

    # Early on, a poor fit looks like noise. The strength may only grow slowly, or it would crush the weights.
    lowest = max(old_l2 / 10, MIN_L2)
    highest = old_l2 * 3
    objective.l2[:] = np.clip(estimate, lowest, highest)
    return bool(abs(objective.l2[0] / old_l2 - 1) > MIN_L2_CHANGE)


def _cholesky(matrix: np.ndarray, diagonal: np.ndarray) -> np.ndarray | None:
    """Adds to the matrix's diagonal, and overwrites the matrix with its upper Cholesky factor.

    Returns the factor, or None if the sum is not positive definite.
    """
    matrix.ravel()[:: len(matrix) + 1] += diagonal
    # LAPACK stores matrices by columns, so the transpose needs no copy. Our lower triangle is its upper.
    factor, error_code = lapack_routine("potrf", matrix.dtype)(matrix.T, overwrite_a=True)
    return None if error_code else factor


def _solve(factor: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Solves `A solution = right_side`, given the Cholesky factor of A."""
    solution, _ = lapack_routine("potrs", factor.dtype)(factor, right_side)
    return solution.astype(np.float64)


def _trace_of_inverse(factor: np.ndarray) -> float:
    """Returns the trace of A⁻¹, given the Cholesky factor of A. It overwrites the factor."""
    inverse_factor, _ = lapack_routine("trtri", factor.dtype)(factor, overwrite_c=True)
    return float(np.einsum("ij,ij->", inverse_factor, inverse_factor))
