"""Levenberg-Marquardt, and Bayesian regularisation on top of it (MacKay 1992; Foresee and Hagan 1997)."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from deltaprop.errors import SettingError
from deltaprop.training.full_batch.objective import Objective, Point

MOST_WEIGHTS = 5000
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-2, 1e-15, 1e10  # times the mean curvature at the start
FIRST_PRIOR = 0.01  # on the summed loss
EVIDENCE_EVERY = 4  # iterations; it costs as much as one


def levenberg_marquardt(
    objective: Objective, start: Point, tolerance: float, bayesian: bool = False
) -> Iterator[Point]:
    """Steps solve (JᵀJ + damping I) step = -gradient. With `bayesian`, the data sets `objective.l2`."""
    point, damping, scale = start, FIRST_DAMPING, 0.0
    if len(start.weights) > MOST_WEIGHTS:
        raise SettingError(
            f"lm and br solve an equation for each weight, up to {MOST_WEIGHTS:,}, and this network has "
            f"{len(start.weights):,}: make it smaller, or use scg, lbfgs or adam."
        )
    if bayesian:
        objective.l2[:] = FIRST_PRIOR / objective.count
    for iteration in count(1):
        gradient, curvature = objective.gradient_and_curvature(point.weights)
        scale = scale or float(curvature.diagonal().mean())
        if bayesian and iteration % EVIDENCE_EVERY == 0:
            _weigh_evidence(objective, point, curvature)
        found = _step(objective, point, gradient, curvature, scale, damping, tolerance)
        if found is not None:
            point, damping = found
        elif not (bayesian and _weigh_evidence(objective, point, curvature)):
            return
        yield point


def _step(
    objective: Objective,
    point: Point,
    gradient: np.ndarray,
    curvature: np.ndarray,
    scale: float,
    damping: float,
    tolerance: float,
) -> tuple[Point, float] | None:
    """A lower point and the next damping, if there is one."""
    from scipy.linalg.lapack import dpotrs

    gradient, value, growth = (
        gradient + objective.l2 * point.weights,
        point.loss + objective.penalty(point.weights),
        2,
    )
    while damping < MOST_DAMPING and np.abs(gradient).max() > tolerance:
        factor = _cholesky(curvature, objective.l2 + damping * scale)
        if factor is not None:
            step = dpotrs(factor, -gradient, lower=True)[0]
            trial = Point(point.weights + step, objective.loss(point.weights + step))
            gain = value - trial.loss - objective.penalty(trial.weights)
            if gain > 0:
                # Nielsen's rule rejects far fewer steps than multiplying and dividing by ten does.
                agreement = gain / (step @ (damping * scale * step - gradient) / 2)
                return trial, max(LEAST_DAMPING, damping * max(1 / 3, 1 - (2 * agreement - 1) ** 3))
        damping, growth = damping * growth, growth * 2
    return None


def _cholesky(curvature: np.ndarray, diagonal: np.ndarray) -> np.ndarray | None:
    from scipy.linalg.lapack import dpotrf

    matrix = curvature.astype(np.float64)
    matrix.flat[:: len(matrix) + 1] += diagonal
    factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failed else factor


def _weigh_evidence(objective: Objective, point: Point, curvature: np.ndarray) -> bool:
    """Sets the L2 strength to the noise's variance over the weights', and says whether that moved it."""
    from scipy.linalg.lapack import dtrtri

    strength, size = objective.l2[0], float(point.weights @ point.weights)
    factor = _cholesky(curvature, objective.l2)
    if factor is None or not size:
        objective.l2 *= 10  # it was lost in rounding
        return False
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
    determined = max(1.0, len(point.weights) - strength * float(np.einsum("ij,ij->", inverse, inverse)))
    freedom = max(1.0, objective.count * objective.outputs - determined)
    noise = 2 * point.loss * objective.count / freedom if objective.has_own_noise else 1.0
    # Early on, a poor fit looks like noise. Growing slowly keeps that from crushing the weights.
    objective.l2[:] = np.clip(
        determined / size * noise / objective.count, max(strength / 10, 1e-14), strength * 3
    )
    return bool(abs(objective.l2[0] / strength - 1) > 1e-4)
