"""What is wrong with one array of a gradient, given the true slopes."""

from dataclasses import dataclass

import numpy as np

from deltaprop.teaching.finite_differences import Slopes

GUARD = 1e-3  # the most that the epsilon in log(p + 1e-7) usually changes a slope by


@dataclass(frozen=True)
class Finding:
    """`fault` is None, "shape", "sign", "factor", "values", "not finite" or "missing"."""

    fault: str | None
    message: str
    where: tuple[int, ...] | None = None  # the entry that is furthest off
    factor: float | None = None  # yours over the true one, if that is constant


def diagnose(claimed: np.ndarray, parameter: np.ndarray, slopes: Slopes) -> Finding:
    if claimed.shape != parameter.shape:
        return Finding("shape", _wrong_shape(claimed, parameter.shape, slopes))
    misses = slopes.misses(claimed)
    checked = f"{len(misses):,}" + (f" checked, of {claimed.size:,}" if len(misses) < claimed.size else "")
    if not np.isfinite(claimed).all():
        where = _index(np.argmin(np.isfinite(claimed)), claimed.shape)
        message = f"is {claimed[where]} at {list(where)}: look for 0 / 0, log(0) or an exp that overflows"
        return Finding("not finite", message, where)
    if not misses.any():
        return Finding(None, f"agrees with finite differences (entries: {checked})")

    yours, true = claimed.ravel()[slopes.places], slopes.values
    worst = np.argmax(np.where(misses, np.abs(yours - true), -1))
    where = _index(slopes.places[worst], claimed.shape)
    evidence = f"at {list(where)} yours is {yours[worst]:.6g}, and the true slope is {true[worst]:.6g}"
    if not slopes.misses(-claimed).any():
        advice = "The gradient points uphill: it has a - y, not y - a"
        return Finding("sign", f"has the wrong sign: {evidence}. {advice}", where, -1.0)
    factor = _ratio(yours, true, slopes.margins)
    if factor and abs(factor - 1) > GUARD / 2 and not slopes.misses(claimed / factor).any():
        message = f"is off by a constant factor of {factor:.4g}: {evidence}{_about_factor(factor, len(true))}"
        return Finding("factor", message, where, factor)
    if claimed.ndim == 2 and claimed.shape == claimed.T.shape and not slopes.misses(claimed.T).any():
        return Finding("shape", f"is transposed: {evidence}", where)
    gap = float(
        np.max(
            (np.abs(yours - true) - slopes.margins)
            / np.maximum(np.abs(true), np.abs(true).max() / 10 or 1e-300)
        )
    )
    if gap < GUARD:
        return Finding(
            None, f"agrees to {gap:.1g} of its size, as it would with an epsilon in the loss's logarithm"
        )
    advice = _about_values(yours, parameter.ravel()[slopes.places], slopes)
    if gap < 50 * GUARD:
        advice = "That is close: does the loss have an epsilon or a clip that the gradient ignores?"
    return Finding(
        "values", f"differs in {misses.sum():,} of its entries ({checked}): {evidence}. {advice}", where
    )


def _index(place: np.integer, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(place, shape)))


def _ratio(numerators: np.ndarray, denominators: np.ndarray, margins: np.ndarray) -> float:
    """By least squares, trusting the precise entries most."""
    weighted = denominators * (margins.min() / margins) ** 2
    return float(numerators @ weighted / (denominators @ weighted)) if denominators @ weighted else 0.0


def _wrong_shape(claimed: np.ndarray, shape: tuple[int, ...], slopes: Slopes) -> str:
    repairs = {"transpose it": claimed.T} if claimed.T.shape == shape else {}
    repairs["reshape it"] = claimed
    for axis in range(claimed.ndim):
        batch = f"over axis {axis}, which looks like a batch of {claimed.shape[axis]} rows"
        repairs |= {f"sum it {batch}": claimed.sum(axis), f"average it {batch}": claimed.mean(axis)}
    fitting = {repair: array for repair, array in repairs.items() if array.size == np.prod(shape)}
    message = f"has shape {claimed.shape}, but the parameter has shape {shape}"
    for repair, array in fitting.items():
        if not slopes.misses(array).any():
            return f"{message}: {repair}, and it is right"
    return f"{message}: {next(iter(fitting))}, and check again" if fitting else message


def _about_factor(factor: float, entries: int) -> str:
    if factor < 0:
        return ". Is this the step, which is minus the rate times the gradient?"
    count = max(abs(factor), 1 / abs(factor))
    if abs(count - round(count)) > 1e-3 * count or round(count) == 1:
        return "" if entries > 1 else ". With one entry, though, any mistake looks like a factor"
    if round(count) == 2:
        return ". Does the squared loss have a 1/2 that the gradient lacks, or the reverse?"
    yours, theirs = ("sums", "averages") if abs(factor) > 1 else ("averages", "sums")
    return (
        f". Perhaps the gradient {yours} over {round(count)} rows or outputs where the loss {theirs}"
        " (or half or twice as many, if the two also differ by the 1/2 of squared error)"
    )


def _about_values(yours: np.ndarray, parameter: np.ndarray, slopes: Slopes) -> str:
    true, margins = slopes.values, slopes.margins
    clear = np.abs(true) > margins
    if not clear.any():
        return "The loss doesn't change with this array: does it use the one that it is given?"
    if not yours.any():
        return "Yours is zero at every entry checked: is it ever filled in?"
    strength = _ratio(true - yours, parameter, margins)
    if len(yours) > 2 and (np.abs(true - yours - strength * parameter) <= margins).all():
        return f"It lacks {strength:.4g} times the parameter: is the L2 term the same in both functions?"
    if np.mean(np.sign(yours[clear]) == np.sign(true[clear])) > 0.8:
        fault = "applied twice" if np.abs(yours).sum() < np.abs(true).sum() else "left out"
        return f"The signs mostly agree, but no constant factor fits: is a slope {fault}, or a term missing?"
    return (
        "No constant factor fits: does its delta take in the next layer's weights, every slope and every row?"
    )
