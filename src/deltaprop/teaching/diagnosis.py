"""This module says what is wrong with one array of a user's gradient, given the true slopes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deltaprop.language import tr
from deltaprop.teaching.finite_differences import MIN_DIVISOR, Slopes

# The epsilon in a loss like log(p + 1e-7) usually changes a slope by less than this share.
EPSILON_ERROR = 1e-3
NEAR_MISS_ERROR = 50 * EPSILON_ERROR  # A smaller error is wrong, but may still come from an epsilon.
WHOLE_NUMBER_TOLERANCE = 1e-3  # A factor this near to a whole number may be a count of rows.
MIN_SIGN_AGREEMENT = 0.8  # With more right signs than this share, the formula is probably almost right.


@dataclass(frozen=True)
class Finding:
    """This is the result of `check_gradient` for one array.

    Attributes:
        fault: It is None if nothing is wrong. Otherwise it is "shape", "sign", "factor", "values",
            "not finite" or "missing".
        message: It says what was found, and what the cause may be.
        where: This is the index of the entry that is furthest off, or None.
        factor: This is your gradient divided by the true one, or None if that isn't constant.
    """

    fault: str | None
    message: str
    where: tuple[int, ...] | None = None
    factor: float | Any = None  # With `float | None`, a type checker would refuse `round(finding.factor)`.


def diagnose(claimed: np.ndarray, parameter: np.ndarray, slopes: Slopes) -> Finding:
    """Compares the gradient that the user claims for a parameter with the measured slopes."""
    if claimed.shape != parameter.shape:
        return Finding("shape", _describe_wrong_shape(claimed, parameter.shape, slopes))
    is_finite = np.isfinite(claimed)
    if not is_finite.all():
        where = _unravel(np.argmin(is_finite), claimed.shape)
        message = tr(
            "is {claimed}: look for 0 / 0, log(0) or an exp that overflows",
            claimed=tr("{value} at {where}", value=claimed[where], where=list(where)) if where else claimed,
        )
        return Finding("not finite", message, where)
    if slopes.agree_with(claimed):
        return Finding(
            None,
            tr(
                "agrees with finite differences (entries: {checked})",
                checked=_count_checked(claimed, slopes),
            ),
        )
    return _diagnose_mismatch(claimed, parameter, slopes)


def _diagnose_mismatch(claimed: np.ndarray, parameter: np.ndarray, slopes: Slopes) -> Finding:
    """Looks for the usual mistakes, one after another, in a gradient whose values are wrong."""
    yours = claimed.ravel()[slopes.indices]
    true = slopes.values
    mismatches = slopes.mismatches(claimed)
    worst = np.argmax(np.where(mismatches, np.abs(yours - true), -1))
    where = _unravel(slopes.indices[worst], claimed.shape)
    evidence = tr(
        "yours is {yours:.6g}, and the true slope is {true:.6g}", yours=yours[worst], true=true[worst]
    )
    if where:  # A single number has no index.
        evidence = tr("at {where} {evidence}", where=list(where), evidence=evidence)

    if slopes.agree_with(-claimed):
        advice = tr("The gradient points uphill: it has a - y, not y - a")
        return Finding(
            "sign",
            tr("has the wrong sign: {evidence}. {advice}", evidence=evidence, advice=advice),
            where,
            -1.0,
        )

    factor = _fit_ratio(yours, true, slopes.margins)
    is_notable_factor = factor != 0 and abs(factor - 1) > EPSILON_ERROR / 2
    if is_notable_factor and slopes.agree_with(claimed / factor):
        advice = _advise_on_factor(factor, len(true))
        return Finding(
            "factor",
            tr(
                "is off by a constant factor of {factor:.4g}: {evidence}{advice}",
                factor=factor,
                evidence=evidence,
                advice=advice,
            ),
            where,
            factor,
        )

    is_square = claimed.ndim == 2 and claimed.shape[0] == claimed.shape[1]
    if is_square and slopes.agree_with(claimed.T):
        return Finding("shape", tr("is transposed: {evidence}", evidence=evidence), where)

    error = _relative_error(yours, slopes)
    if error < EPSILON_ERROR:
        message = tr(
            "agrees to {error:.1g} of its size, as it would with an epsilon in the loss's logarithm",
            error=error,
        )
        return Finding(None, message)
    if error < NEAR_MISS_ERROR:
        advice = tr("That is close: does the loss have an epsilon or a clip that the gradient ignores?")
    else:
        advice = _advise_on_values(yours, parameter.ravel()[slopes.indices], slopes)
    message = tr(
        "differs in {count:,} of the {checked:,} entries checked: {evidence}. {advice}",
        count=mismatches.sum(),
        checked=len(true),
        evidence=evidence,
        advice=advice,
    )
    return Finding("values", message, where)


def _unravel(flat_index: np.integer, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Turns an index into the flattened array into an index for each axis."""
    return tuple(int(index) for index in np.unravel_index(flat_index, shape))


def _count_checked(claimed: np.ndarray, slopes: Slopes) -> str:
    """Says how many entries were checked, and of how many if some were not."""
    checked = len(slopes.indices)
    if checked < claimed.size:
        return tr("{checked:,} checked, of {claimed_size:,}", checked=checked, claimed_size=claimed.size)
    return f"{checked:,}"


def _relative_error(yours: np.ndarray, slopes: Slopes) -> float:
    """Returns the largest error beyond the margin, as a share of the true slope."""
    excess = np.abs(yours - slopes.values) - slopes.margins
    sizes = np.abs(slopes.values)
    # A slope near zero would make a tiny error look huge, so it counts as a tenth of the largest.
    min_size = sizes.max() / 10 or MIN_DIVISOR
    return float(np.max(excess / np.maximum(sizes, min_size)))


def _fit_ratio(numerators: np.ndarray, denominators: np.ndarray, margins: np.ndarray) -> float:
    """Fits one ratio to all entries by least squares. Entries with small margins count the most."""
    weighted = denominators * (margins.min() / margins) ** 2
    divisor = denominators @ weighted
    if divisor == 0:
        return 0.0
    return float(numerators @ weighted / divisor)


def _describe_wrong_shape(claimed: np.ndarray, shape: tuple[int, ...], slopes: Slopes) -> str:
    """Tries the usual repairs of a wrong shape, and names the one that makes the gradient right."""
    repairs = {}
    if claimed.T.shape == shape:
        repairs[tr("transpose it")] = claimed.T
    repairs[tr("reshape it")] = claimed
    for axis in range(claimed.ndim):
        rows = claimed.shape[axis]
        repairs[
            tr("sum it over axis {axis}, which looks like a batch of {rows} rows", axis=axis, rows=rows)
        ] = claimed.sum(axis)
        repairs[
            tr("average it over axis {axis}, which looks like a batch of {rows} rows", axis=axis, rows=rows)
        ] = claimed.mean(axis)
    possible = [repair for repair, array in repairs.items() if array.size == np.prod(shape)]

    message = tr(
        "has shape {claimed_shape}, but the parameter has shape {shape}",
        claimed_shape=claimed.shape,
        shape=shape,
    )
    if not possible:
        return message
    for repair in possible:
        if slopes.agree_with(repairs[repair]):
            return tr("{message}: {repair}, and it is right", message=message, repair=repair)
    return tr("{message}: {possible}, and check again", message=message, possible=possible[0])


def _advise_on_factor(factor: float, entries: int) -> str:
    """Guesses the cause of a constant factor. The text continues the message, and may be empty."""
    if factor < 0:
        return tr(". Is this the step, which is minus the rate times the gradient?")
    ratio = max(factor, 1 / factor)
    count = round(ratio)
    may_be_count = count > 1 and abs(ratio - count) <= WHOLE_NUMBER_TOLERANCE * ratio
    if not may_be_count:
        return "" if entries > 1 else tr(". With one entry, though, any mistake looks like a factor")
    if count == 2:
        return tr(". Does the squared loss have a 1/2 that the gradient lacks, or the reverse?")
    if factor > 1:
        return tr(
            ". Perhaps the gradient sums over {count} rows or outputs where the loss averages (or half or "
            "twice as many, if the two also differ by the 1/2 of squared error)",
            count=count,
        )
    return tr(
        ". Perhaps the gradient averages over {count} rows or outputs where the loss sums (or half or twice "
        "as many, if the two also differ by the 1/2 of squared error)",
        count=count,
    )


def _advise_on_values(yours: np.ndarray, parameter: np.ndarray, slopes: Slopes) -> str:
    """Guesses the cause of wrong values that no sign, factor or transposition explains."""
    true = slopes.values
    is_nonzero = np.abs(true) > slopes.margins
    if not is_nonzero.any():
        return tr("The loss doesn't change with this array: does it use the one that it is given?")
    if not yours.any():
        return tr("Yours is zero at every entry checked: is it ever filled in?")

    l2 = _fit_ratio(true - yours, parameter, slopes.margins)
    l2_explains_all = (np.abs(true - yours - l2 * parameter) <= slopes.margins).all()
    if l2_explains_all and len(yours) > 2:  # One or two entries could fit by chance.
        return tr("It lacks {l2:.4g} times the parameter: is the L2 term the same in both functions?", l2=l2)

    sign_agreement = np.mean(np.sign(yours[is_nonzero]) == np.sign(true[is_nonzero]))
    if sign_agreement > MIN_SIGN_AGREEMENT:
        # The slope of an activation is usually below 1, so applying it twice makes a gradient too small.
        if np.abs(yours).sum() < np.abs(true).sum():
            return tr(
                "The signs mostly agree, but no constant factor fits: is a slope applied twice, "
                "or a term missing?"
            )
        return tr(
            "The signs mostly agree, but no constant factor fits: is a slope left out, or a term missing?"
        )
    return tr(
        "No constant factor fits: does its delta take in the next layer's weights, every slope and every row?"
    )
