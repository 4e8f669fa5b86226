"""Levenberg-Marquardt, and Bayesian regularisation on top of it (MacKay 1992; Foresee and Hagan 1997)."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from deltaprop.errors import SettingError
from deltaprop.training.full_batch.objective import Objective, Point

MAX_WEIGHTS = 5000
FIRST_DAMPING, MIN_DAMPING, MAX_DAMPING = 1e-2, 1e-15, 1e10  # times the mean curvature at the start
FIRST_PRIOR = 1.0  # on the summed loss
EVIDENCE_EVERY = 4  # iterations; it costs as much as one


def levenberg_marquardt(
    objective: Objective, start: Point, tolerance: float, bayesian: bool = False
) -> Iterator[Point]:
    """Steps solve (JᵀJ + damping I) step = -gradient. With `bayesian`, the data sets `objective.l2`."""
    point, solver_state = start, objective.solver_state
    if len(start.weights) > MAX_WEIGHTS:
        raise SettingError(
            f"lm and br solve an equation for each weight, up to {MAX_WEIGHTS:,}, and this network has "
            f"{len(start.weights):,}: make it smaller, or use scg, lbfgs or adam."
        )
    if bayesian and not solver_state:
        objective.l2[:] = FIRST_PRIOR / objective.count
    done, gradient, damping, scale = solver_state.get("own") or (
        0,
        _slope(objective, start.weights)[1],
        FIRST_DAMPING,
        0,
    )
    for iteration in count(done + 1):
        curvature = objective.curvature(point.weights)
        scale = scale or float(curvature.diagonal().mean())
        if bayesian and iteration % EVIDENCE_EVERY == 0:
            _weigh_evidence(objective, point, curvature)
        found = _step(objective, point, gradient, curvature, scale, damping, tolerance)
        if found is not None:
            point, gradient, damping = found
        elif not (bayesian and _weigh_evidence(objective, point, curvature)):
            return
        solver_state["own"] = iteration, gradient, damping, scale
        yield point


def _slope(objective: Objective, weights: np.ndarray) -> tuple[Point, np.ndarray]:
    """The gradient is that of the loss alone, as the L2 strength may change."""
    loss, gradient = objective.loss_and_gradient(weights)
    return Point(weights, loss), gradient - objective.l2 * weights


def _step(
    objective: Objective,
    point: Point,
    gradient: np.ndarray,
    curvature: np.ndarray,
    scale: float,
    damping: float,
    tolerance: float,
) -> tuple[Point, np.ndarray, float] | None:
    """A lower point, its gradient and the next damping, if there is one."""
    gradient, growth = gradient + objective.l2 * point.weights, 2
    value = point.loss + objective.penalty(point.weights)
    while damping < MAX_DAMPING and np.abs(gradient).max() > tolerance:
        factor = _cholesky(curvature.copy(), objective.l2 + damping * scale)
        if factor is not None:
            step = _lapack("potrs", factor)(factor, -gradient)[0].astype(np.float64)
            trial, slope = _slope(objective, point.weights + step)
            gain = value - trial.loss - objective.penalty(trial.weights)
            if gain > 0:
                # Nielsen's rule rejects far fewer steps than multiplying and dividing by ten does.
                agreement = gain / (step @ (damping * scale * step - gradient) / 2)
                return trial, slope, max(MIN_DAMPING, damping * max(1 / 3, 1 - (2 * agreement - 1) ** 3))
        damping, growth = damping * growth, growth * 2
    return None


def _lapack(name: str, matrix: np.ndarray) -> Any:
    from scipy.linalg import lapack

    return getattr(lapack, ("s" if matrix.dtype == np.float32 else "d") + name)


def _cholesky(matrix: np.ndarray, diagonal: np.ndarray) -> np.ndarray | None:
    """The upper factor, in place. LAPACK sees the transpose, and so our lower triangle as its upper."""
    matrix.ravel()[:: len(matrix) + 1] += diagonal
    factor, failed = _lapack("potrf", matrix)(matrix.T, overwrite_a=True)
    return None if failed else factor


def _weigh_evidence(objective: Objective, point: Point, curvature: np.ndarray) -> bool:
    """Sets the L2 strength to the noise's variance over the weights', and says whether that moved it."""
    strength, size = objective.l2[0], float(point.weights @ point.weights)
    factor = _cholesky(curvature.astype(np.float64), objective.l2)
    if factor is None or not size:
        objective.l2 *= 10  # it was lost in rounding
        return False
    inverse = _lapack("trtri", factor)(factor, overwrite_c=True)[0]
    determined = max(1.0, len(point.weights) - strength * float(np.einsum("ij,ij->", inverse, inverse)))
    freedom = max(1.0, objective.count * objective.outputs - determined)
    noise = 2 * point.loss * objective.count / freedom if objective.has_own_noise else 1.0
    # Early on, a poor fit looks like noise. Growing slowly keeps that from crushing the weights.
    objective.l2[:] = np.clip(
        determined / size * noise / objective.count, max(strength / 10, 1e-14), strength * 3
    )
    return bool(abs(objective.l2[0] / strength - 1) > 1e-4)
