"""This module chooses how to split a table, from the user's options or else from the evidence.

The result has one or two dependences. Training follows the first, and each of them gets a score.
"""

import numpy as np

from deltaprop.errors import DataError, SettingError
from deltaprop.language import tr
from deltaprop.tables.dependence.clocks import find_clocks, holds_periods, is_calendar
from deltaprop.tables.dependence.drift import MIN_TIMES, by_time, find_drift
from deltaprop.tables.dependence.groups import by_group, come_again, find_groups, stand_together
from deltaprop.tables.dependence.row_evidence import Certainty, Dependence, Evidence
from deltaprop.tables.likeness import MIN_SHARE, block_means, measure_likeness
from deltaprop.tables.options import AS_ASKED

MIN_ROWS = 20  # Fewer rows can't show any dependence.
MIN_SERIES = 2
GROUPS_PER_BLOCK = 3
MIN_SHARE_AMONG_GROUPS = 0.5  # Without a column of times, similar specimens may just be listed together.
MAX_CHANCE_AMONG_GROUPS = 0.005  # There are few groups, so a drift among them is hard to prove.


def choose_dependences(
    evidence: Evidence, split: str | None, time: list[str], group: list[str]
) -> list[Dependence]:
    """`split`, `time` and `group` are the user's options."""
    stated = []
    if group or split == "group":
        stated.append(_stated_groups(evidence, group))
    if time or split == "time":
        stated.append(_stated_time(evidence, time))
    if stated:
        return sorted(stated, key=lambda dependence: dependence.split != split)
    if split == "random":
        return [_independent(evidence, AS_ASKED)]
    return _infer_dependences(evidence)


def _infer_dependences(evidence: Evidence) -> list[Dependence]:
    independent = _independent(evidence, tr("they show no drift and no groups"))
    if len(evidence) < MIN_ROWS:
        return [independent]
    drift = find_drift(evidence)
    groups = find_groups(evidence)
    if groups is None:
        return [independent] if drift is None else [drift, independent]

    if drift is not None and drift.is_within_classes and come_again(groups):
        return [drift, independent]
    if drift is not None:
        overlap_in_time = not stand_together(groups.keys[np.argsort(drift.keys, kind="stable")])
        if overlap_in_time and (dependences := _choose_for_series(evidence, groups, drift, independent)):
            return dependences
        if _groups_drift(evidence, groups, drift):
            return [_keep_groups_whole(drift, groups), groups]
        # Otherwise, neighbours are alike only because they share a group.
    if groups.certainty is Certainty.POSSIBLE:
        if _run_side_by_side(evidence, groups):
            return [independent]
        return [
            independent._replace(reason=tr("{reason}, but those may come again", reason=groups.reason)),
            groups,
        ]
    if groups.keys.max() == independent.keys.max() and not independent.is_replicated_design:
        return [groups]  # The rows of a group have equal inputs, so a random split would be the same.
    return [groups, independent]


def _choose_for_series(
    evidence: Evidence, groups: Dependence, drift: Dependence, independent: Dependence
) -> list[Dependence]:
    """The groups run side by side in time. New rows may go on with them, or belong to new ones."""
    if groups.certainty is Certainty.NAMED:
        return [groups, drift]
    if drift.columns and (is_calendar(evidence, drift.columns[0].name) or come_again(groups)):
        return [drift, independent]
    if groups.certainty is Certainty.POSSIBLE:
        return [drift, groups]
    # Without a clock, twins that lie scattered through the file are no sign of series.
    return [groups, drift] if drift.columns else []


def _run_side_by_side(evidence: Evidence, groups: Dependence) -> bool:
    """Returns whether the groups share their times, as series do that go on in the new rows."""
    all_times = [evidence.values[name] for name in find_clocks(evidence)]
    return any(
        len(np.unique(times)) <= len(times) / MIN_SERIES
        and not stand_together(groups.keys[np.argsort(times, kind="stable")])
        for times in all_times
    )


def _independent(evidence: Evidence, reason: str) -> Dependence:
    """Copies of a row stay together, or the score would reward a good memory."""
    are_dealt_singly = evidence.combinations_recur and not evidence.is_replicated_design
    keys = np.arange(len(evidence)) if are_dealt_singly else evidence.combinations
    return Dependence("random", keys, (), reason, is_replicated_design=evidence.is_replicated_design)


def _groups_drift(evidence: Evidence, groups: Dependence, drift: Dependence) -> bool:
    """Returns whether groups that follow each other in time are alike."""
    order = np.argsort(_first_times(drift, groups), kind="stable")
    min_share = MIN_SHARE if drift.columns else MIN_SHARE_AMONG_GROUPS
    blocks = np.arange(len(order)) // GROUPS_PER_BLOCK
    means = (block_means(signal, groups.keys)[order] for signal in evidence.signals)
    is_sorted_by_target = drift.is_within_classes or _is_monotonic(
        block_means(evidence.y, groups.keys)[order]
    )
    return not is_sorted_by_target and any(
        measure_likeness(signal, blocks).is_real(min_share, MAX_CHANCE_AMONG_GROUPS) for signal in means
    )


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values[:, 0])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _first_times(drift: Dependence, groups: Dependence) -> np.ndarray:
    first_times = np.full(groups.keys.max() + 1, np.inf)
    np.minimum.at(first_times, groups.keys, drift.keys)
    return first_times


def _keep_groups_whole(drift: Dependence, groups: Dependence) -> Dependence:
    return drift._replace(keys=_first_times(drift, groups)[groups.keys])


def _stated_groups(evidence: Evidence, names: list[str]) -> Dependence:
    groups = by_group(evidence, names, AS_ASKED) if names else find_groups(evidence)
    if groups is None:
        raise SettingError(tr("The rows form no groups that can be found: name their column with --group."))
    if groups.keys.max() == 0:
        raise DataError(
            tr(
                "Every row has the same {names!r}, so no group can be held out: leave out --group.",
                names=names[0],
            )
        )
    return groups._replace(reason=AS_ASKED, certainty=Certainty.NAMED)


def _stated_time(evidence: Evidence, names: list[str]) -> Dependence:
    if len(names) > 1:
        raise SettingError(tr("--time takes one column, not {count}.", count=len(names)))
    name = names[0] if names else next(find_clocks(evidence), None)
    if (
        name is not None
        and evidence.columns[name].kind not in ("date", "number")
        and not holds_periods(evidence, name)
    ):
        raise DataError(
            tr(
                "Column {name!r} holds no dates or numbers, so it can't order the rows: "
                "if the file is in the order of time, give --split time instead.",
                name=name,
            )
        )
    drift = by_time(evidence, name, AS_ASKED)
    if len(np.unique(drift.keys)) < MIN_TIMES:
        raise DataError(
            tr(
                "A split by time needs at least {min_times} different times: try --group instead.",
                min_times=MIN_TIMES,
            )
        )
    return drift
