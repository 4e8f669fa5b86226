"""This module has `check_gradient`, which tests a user's gradient against finite differences."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from deltaprop.checks import check_count
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr, translatable
from deltaprop.runtime.terminal import pad
from deltaprop.teaching import trees
from deltaprop.teaching.diagnosis import Finding
from deltaprop.teaching.user_functions import UserFunctions

# A right gradient can seem to have one of these faults when the parameters sit on a kink.
KINK_FAULTS = ("values", "factor", "sign")
SAME_FACTOR_TOLERANCE = 0.01

_LOW_PRECISION = Finding(
    None, translatable("can't be judged, as rounding hides its slopes: use float64 throughout")
)
_FLAT_LOSS = Finding(
    None, translatable("can't be judged, as the loss barely changes with it here: try other parameters")
)
_INCONCLUSIVE = (_FLAT_LOSS, _LOW_PRECISION)


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """This is the result of `check_gradient`. It is true if the check passed, and prints as the report.

    Attributes:
        findings: It holds a `Finding` for each array of the parameters, by the array's name.

    Example:
        >>> import deltaprop as dp
        >>> check = dp.check_gradient(lambda w: w @ w, lambda w: -2 * w, [1.0, 2.0], verbose=False)
        >>> check
        GradientCheck(passed=False, wrong=['parameters'])
        >>> check.findings["parameters"].fault
        'sign'
    """

    findings: dict[str, Finding]

    @property
    def wrong(self) -> list[str]:
        """Returns the names of the arrays whose gradient is wrong."""
        return [name for name, finding in self.findings.items() if finding.fault]

    @property
    def passed(self) -> bool:
        """Returns whether no array is wrong, and rounding hides the slopes of none."""
        return not self.wrong and _LOW_PRECISION not in self.findings.values()

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"GradientCheck(passed={self.passed}, wrong={self.wrong})"

    def __str__(self) -> str:
        lines = [_report_line(name, finding) for name, finding in self.findings.items()]
        return "\n".join([self._headline(), *lines])

    def _headline(self) -> str:
        if self.wrong:
            return tr("The gradient is wrong for {wrong}.", wrong=", ".join(self.wrong))
        inconclusive = [name for name, finding in self.findings.items() if finding in _INCONCLUSIVE]
        if inconclusive:
            return tr(
                "No mistake showed, but {inconclusive} couldn't be judged.",
                inconclusive=", ".join(inconclusive),
            )
        return tr("The gradient is right.")


def _report_line(name: str, finding: Finding) -> str:
    if finding.fault:
        mark = tr("WRONG")
    elif finding in _INCONCLUSIVE:
        mark = "?"
    else:
        mark = tr("ok")
    message = tr(finding.message)  # The constant findings are still in English.
    if not message.endswith(("?", "\N{FULLWIDTH QUESTION MARK}")):
        message = tr("{sentence}.", sentence=message)
    return f"  {pad(mark, 5)}  {name} {message}"


@checks_keywords
def check_gradient(
    loss: Callable[..., object],
    gradient: object,
    parameters: object,
    *,
    entries: int = 50,
    verbose: bool = True,
) -> GradientCheck:
    """Says which arrays of a gradient are wrong, where and how. The parameters end as they began.

    Args:
        loss: A function of the parameters that returns one number.
        gradient: A function of the parameters that returns arrays laid out like them. It may also be
            those arrays themselves.
        parameters: An array, or lists, tuples and dictionaries of arrays.
        entries: How many entries of a large array to check one by one. The rest are checked together.
        verbose: Whether to print the report.

    Returns:
        A `GradientCheck`, which is true if the gradient is right.

    Example:
        >>> import deltaprop as dp
        >>> check = dp.check_gradient(lambda w: w @ w, lambda w: 2 * w, [1.0, 2.0])
        The gradient is right.
          ok     parameters agrees with finite differences (entries: 2).
        >>> check.passed
        True
    """
    entries = check_count("entries", entries, least=2)
    with UserFunctions(loss, gradient, parameters).restoring() as functions:
        findings, unmeasurable = functions.check(list(functions.arrays), entries)

        # On a kink there is no slope to find, and at zero weights most mistakes don't show.
        # So the doubtful arrays are checked again at a point nearby.
        doubtful = [path for path in findings if findings[path].fault in KINK_FAULTS or path in unmeasurable]
        can_check_again = bool(doubtful) and callable(gradient)
        if can_check_again and functions.move_nearby():
            nearby, unmeasurable = functions.check(doubtful, entries)
            for path in doubtful:
                findings[path] = _combine(findings[path], nearby[path], path in unmeasurable)

        for path in unmeasurable:
            if not findings[path].fault:
                findings[path] = _LOW_PRECISION if functions.is_low_precision else _FLAT_LOSS
    result = GradientCheck({trees.leaf_name(path): finding for path, finding in findings.items()})
    if verbose:
        print(result)
    return result


def _combine(here: Finding, nearby: Finding, is_unmeasurable_nearby: bool) -> Finding:
    """Chooses between the finding at the user's parameters and the finding at a point nearby."""
    if not here.fault:
        return nearby
    if is_unmeasurable_nearby:
        return here
    if not nearby.fault:
        return replace(
            nearby,
            message=tr(
                "{message}, just beside the kink that these parameters sit on", message=tr(nearby.message)
            ),
        )
    # A kink can make one fault look like another. If the two findings differ, the nearby one is right.
    both_have_wrong_values = here.fault == "values" and nearby.fault == "values"
    if both_have_wrong_values or _have_same_factor(here, nearby):
        return here
    return nearby


def _have_same_factor(here: Finding, nearby: Finding) -> bool:
    if here.factor is None or nearby.factor is None:
        return False
    return math.isclose(here.factor, nearby.factor, rel_tol=SAME_FACTOR_TOLERANCE)
