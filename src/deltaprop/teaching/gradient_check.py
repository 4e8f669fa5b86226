"""`check_gradient`: your own gradient against finite differences of your own loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from deltaprop.checks import check_count
from deltaprop.teaching import trees
from deltaprop.teaching.diagnosis import Finding
from deltaprop.teaching.user_functions import UserFunctions

_OF_THE_POINT = ("values", "factor", "sign")  # faults that a kink can feign
_TOO_COARSE = Finding(None, "can't be judged, as rounding hides its slopes: use float64 throughout")
_TOO_FLAT = Finding(None, "can't be judged, as the loss barely changes with it here: try other parameters")


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """True if no array is wrong, or hidden by rounding. `findings` has one for each array, by name."""

    findings: dict[str, Finding]

    @property
    def wrong(self) -> list[str]:
        return [name for name, finding in self.findings.items() if finding.fault]

    @property
    def passed(self) -> bool:
        return not self.wrong and _TOO_COARSE not in self.findings.values()

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"GradientCheck(passed={self.passed}, wrong={self.wrong})"

    def __str__(self) -> str:
        unjudged = ", ".join(
            name for name, finding in self.findings.items() if finding in (_TOO_FLAT, _TOO_COARSE)
        )
        verdict = (
            f"No mistake showed, but {unjudged} couldn't be judged." if unjudged else "The gradient is right."
        )
        lines = [f"The gradient is wrong for {', '.join(self.wrong)}." if self.wrong else verdict]
        for name, finding in self.findings.items():
            mark = "WRONG" if finding.fault else "?" if finding in (_TOO_FLAT, _TOO_COARSE) else "ok"
            end = "" if finding.message.endswith("?") else "."
            lines.append(f"  {mark:5}  {name} {finding.message}{end}")
        return "\n".join(lines)


def check_gradient(
    loss: Callable[..., Any], gradient: Any, parameters: Any, *, entries: int = 50, verbose: bool = True
) -> GradientCheck:
    """Says which arrays of a gradient are wrong, where and how. The parameters end as they began.

    loss: a function of the parameters that returns one number.
    gradient: a function of the parameters that returns arrays laid out like them; or those arrays.
    parameters: an array, or lists, tuples and dictionaries of arrays.
    entries: how many of a larger array to check singly; the rest are checked together.
    verbose: print the report.
    """
    entries = check_count("entries", entries, least=2)
    with UserFunctions(loss, gradient, parameters).restoring() as subject:
        findings, blind = subject.examine(list(subject.arrays), entries)
        # Exactly on kinks there is no slope to find, and at zero weights most mistakes don't show.
        doubtful = [path for path, each in findings.items() if each.fault in _OF_THE_POINT or path in blind]
        if doubtful and callable(gradient) and subject.sidestep():
            nearby, blind = subject.examine(doubtful, entries)
            findings |= {path: _settle(findings[path], nearby[path], path in blind) for path in doubtful}
        for path in blind:
            findings[path] = (
                findings[path] if findings[path].fault else _TOO_COARSE if subject.is_coarse else _TOO_FLAT
            )
    result = GradientCheck({trees.name_of(path): finding for path, finding in findings.items()})
    if verbose:
        print(result)
    return result


def _same_factor(here: Finding, nearby: Finding) -> bool:
    return here.factor is not None and math.isclose(here.factor, nearby.factor or 0, rel_tol=0.01)


def _settle(here: Finding, nearby: Finding, blind_nearby: bool) -> Finding:
    if not here.fault:
        return nearby
    if nearby.fault or blind_nearby:  # a kink can make one fault look like another
        return (
            here
            if blind_nearby or nearby.fault == here.fault == "values" or _same_factor(here, nearby)
            else nearby
        )
    return replace(nearby, message=f"{nearby.message}, just beside the kink that these parameters sit on")
