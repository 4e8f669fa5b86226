"""Rows form groups if they repeat a specimen, a patient or a batch, and new rows will come from new ones.

A column's name may say so. Otherwise the measurements must: they cluster by some column, or form twins.
"""

import numpy as np

from deltaprop.data.columns import Column
from deltaprop.language import tr
from deltaprop.tables.dependence.row_evidence import Certainty, Dependence, Evidence
from deltaprop.tables.dependence.twins import find_twins
from deltaprop.tables.likeness import (
    count_runs,
    measure_likeness,
    number_values,
    subtract_block_means,
    to_ranks,
)
from deltaprop.tables.words import ends_with_word, has_time_name, has_word

GROUP_WORDS = (
    "specimen|sample|patient|subject|participant|person|animal|batch|lot|run|trial|session|experiment"
    "|recording|试样|试件|样品|样本|患者|病人|受试者|批次|批号|炉号"
)
# These may be specimens too, but a table may as well be about a fixed set of them.
THING_WORDS = (
    "unit|engine|wafer|heat|coil|battery|cell|tool|part|piece|device|serial|sn|well|mouse|rat|plot"
    "|电池|工件|钻孔"
)
# These come again in new rows.
RECURRING_WORDS = (
    "shop|store|product|item|brand|city|country|region|state|district|zip|postcode|postal|station|machine"
    "|series|material|category|cat|type|kind|class|grade|model"
    "|店|城市|地区|省|品牌|产品|设备|材料|类别|类型|型号"
)
NUMBER_WORDS = "id|no|nr|num|number|code|name|编号|号"
# These names say "group" only when they stand alone, since an "age group" or a "shop id" comes back.
BARE_GROUP_NAMES = ("id", "group", "group id", "group_id", "编号")
MIN_POSSIBLE_NAMED_GROUPS = 3
MIN_NAMED_GROUPS = 5
MIN_CLUSTERS = 6
MIN_UNNAMED_GROUPS = 10
MIN_POSSIBLE_SHARE = 0.2  # Doubtful groups matter only if they explain this much of the target.
MAX_SETTINGS = 10
MIN_REPEATED_SHARE = 0.5  # This share of the rows must have another row in their group.
MAX_LARGEST_SHARE = 0.5
MIN_GROUPS_PER_CLASS = 2
MAX_RUNS_PER_GROUP = 1.25  # With this few runs, each group's rows stand together.
# Larger groups that are mixed all through a file, such as cities, may come again in new rows.
MAX_MIXED_GROUP_SIZE = 25
MIN_CLUSTERING_SHARE = 0.5
MAX_CHANCE = 0.01  # There is other evidence for the groups, so a weaker likeness of their targets will do.


def find_groups(evidence: Evidence) -> Dependence | None:
    """Returns the groups that have the best evidence, if there are any."""
    labels = _label_columns(evidence)
    return (
        _named_groups(evidence, labels) or _clusters(evidence, labels) or _possible_groups(evidence, labels)
    )


def _named_groups(evidence: Evidence, labels: dict[str, np.ndarray]) -> Dependence | None:
    shares = {
        name: _shared_by_targets(evidence, groups)
        for name, groups in labels.items()
        if _has_group_name(name) and _can_split(evidence, groups, MIN_NAMED_GROUPS)
    }
    if not any(shares.values()):
        return None
    name = max(shares, key=lambda name: shares[name])
    return by_group(evidence, [name], tr("rows repeat each {name}", name=name))._replace(
        certainty=Certainty.NAMED
    )


def _clusters(evidence: Evidence, labels: dict[str, np.ndarray]) -> Dependence | None:
    """Returns the groups within which the measurements are nearly the same."""
    if evidence.combinations_recur:
        return None
    for name, groups in labels.items():
        are_specimens = _can_split(evidence, groups, MIN_UNNAMED_GROUPS) and _are_small_or_together(groups)
        if are_specimens and _clusters_measurements(evidence, name, groups):
            return by_group(evidence, [name], tr("rows of one {name} have nearly the same inputs", name=name))
    for groups in find_twins(evidence):
        if _can_split(evidence, groups, MIN_CLUSTERS):
            twins = Dependence("group", groups, (), tr("rows come in sets with nearly the same inputs"))
            return twins if _are_small_or_together(groups) else _judge_large_twins(evidence, twins)
    return None


def _possible_groups(evidence: Evidence, labels: dict[str, np.ndarray]) -> Dependence | None:
    """Returns the groups of a column that may hold batches, or may as well hold shops that come again."""
    shares = {}
    for name, groups in labels.items():
        if _has_group_name(name) or _ends_with_noun(THING_WORDS, name):
            is_plausible = _can_split(
                evidence, groups, MIN_POSSIBLE_NAMED_GROUPS if _has_group_name(name) else MIN_UNNAMED_GROUPS
            )
        else:
            may_be_new = stand_together(groups) or (
                _are_small_or_together(groups) and not has_word(RECURRING_WORDS, name)
            )
            is_plausible = may_be_new and _can_split(evidence, groups, MIN_UNNAMED_GROUPS)
        if is_plausible and (share := _shared_by_targets(evidence, groups)) > MIN_POSSIBLE_SHARE:
            shares[name] = share
    if not shares:
        return None
    name = max(shares, key=lambda name: shares[name])
    groups_found = by_group(evidence, [name], tr("rows repeat each {name}", name=name))
    # Numbered things that follow each other, such as engines 1 to 20, are tested one after another.
    are_tested_in_turn = _ends_with_noun(THING_WORDS, name) and stand_together(labels[name])
    return groups_found._replace(certainty=Certainty.SHOWN if are_tested_in_turn else Certainty.POSSIBLE)


def by_group(evidence: Evidence, names: list[str], reason: str) -> Dependence:
    """Returns a group for each combination of the columns' values. A row with none is a group by itself."""
    cells = np.column_stack([evidence.values[name] for name in names])
    numbered = np.column_stack([number_values(column) for column in cells.T])
    groups = np.unique(numbered, axis=0, return_inverse=True)[1]
    groups = np.where(np.isnan(cells).all(axis=1), -1 - np.arange(len(groups)), groups)
    columns = tuple(evidence.columns[name] for name in names)
    return Dependence("group", number_values(groups), columns, reason)


def come_again(groups: Dependence) -> bool:
    """Returns whether the groups' name, such as "shop", says that new rows will have the same ones."""
    return any(has_word(RECURRING_WORDS, column.name) for column in groups.columns)


def stand_together(groups: np.ndarray) -> bool:
    return count_runs(groups) <= MAX_RUNS_PER_GROUP * (groups.max() + 1)


def holds_labels(column: Column, values: np.ndarray) -> bool:
    """Returns whether a column holds names or identifying numbers, and not amounts."""
    is_named_so = ends_with_word(f"{NUMBER_WORDS}|{THING_WORDS}", column.name) or _has_group_name(column.name)
    are_identifiers = column.kind == "number" and is_named_so and not np.nansum(values % 1)
    return column.kind == "category" or are_identifiers


def _label_columns(evidence: Evidence) -> dict[str, np.ndarray]:
    """Returns the columns that may name groups, with their values numbered."""
    return {
        name: by_group(evidence, [name], "").keys
        for name, column in evidence.columns.items()
        if holds_labels(column, evidence.values[name]) and not has_time_name(name)
    }


def _has_group_name(name: str) -> bool:
    """A "patient", a "patient_id" or a "PatientNo" has such a name, but a "patient age" doesn't."""
    is_bare = name.lower() in BARE_GROUP_NAMES
    return is_bare or _ends_with_noun(GROUP_WORDS, name)


def _ends_with_noun(words: str, name: str) -> bool:
    return ends_with_word(f"(?:{words})(?:[\\W_]*(?:{NUMBER_WORDS}))?", name)


def _can_split(evidence: Evidence, groups: np.ndarray, min_groups: int) -> bool:
    """Returns whether there are enough groups, and whether holding one out leaves every class to learn."""
    sizes = np.bincount(groups)
    if len(sizes) < min_groups or sizes.max() > MAX_LARGEST_SHARE * len(groups):
        return False
    if sizes[sizes > 1].sum() < MIN_REPEATED_SHARE * len(groups):
        return False
    if not evidence.classifies:
        return True
    classes = number_values(evidence.y[:, 0])
    groups_per_class = np.bincount(np.unique(classes * len(sizes) + groups) // len(sizes))
    return bool(np.mean(groups_per_class[classes] >= MIN_GROUPS_PER_CLASS) > 0.9)


def _are_small_or_together(groups: np.ndarray) -> bool:
    return stand_together(groups) or len(groups) <= MAX_MIXED_GROUP_SIZE * (groups.max() + 1)


def _judge_large_twins(evidence: Evidence, twins: Dependence) -> Dependence | None:
    """Large sets that are mixed through a file are specimens only if they share exact properties."""
    all_levels = {name: number_values(evidence.values[name]) for name in evidence.examined_inputs}
    changing = {
        name: levels
        for name, levels in all_levels.items()
        if subtract_block_means(levels[:, None], twins.keys).any()
    }
    properties = len(set(evidence.measurements) - set(changing))
    # If only a few settings change within the sets, those are one factor of a design.
    is_design = len(changing) >= 2 and all(levels.max() < MAX_SETTINGS for levels in changing.values())
    if is_design or properties < 2:
        return None
    return twins if properties > 2 else twins._replace(certainty=Certainty.POSSIBLE)  # Two may locate a city.


def _shared_by_targets(evidence: Evidence, groups: np.ndarray) -> float:
    """Returns the share of the targets' variance that the groups explain, or 0 if that may be chance."""
    likenesses = [measure_likeness(signal, groups) for signal in evidence.signals]
    return max(each.share if each.is_real(max_chance=MAX_CHANCE) else 0 for each in likenesses)


def _clusters_measurements(evidence: Evidence, name: str, groups: np.ndarray) -> bool:
    """Returns whether most measurements vary less within the groups than between them."""
    others = [values for other, values in evidence.measurements.items() if other != name]
    clustered = sum(
        measure_likeness(to_ranks(values[:, None]), groups).is_real(MIN_CLUSTERING_SHARE) for values in others
    )
    return clustered > len(others) / 2
