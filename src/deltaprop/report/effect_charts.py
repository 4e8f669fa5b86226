"""This module draws how the prediction follows each important input of a table."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from deltaprop.language import tr, translatable
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.partial_dependence import (
    commonest_values,
    partial_dependence,
    skipped_cycle,
    usual_values,
)
from deltaprop.plots import Plot, chart
from deltaprop.report.chart import (
    MAX_CURVES,
    MAX_TARGETS,
    Chart,
    add_legend_below,
    as_dates,
    label_dates,
    label_numbers,
)
from deltaprop.report.labels import (
    character_widths,
    class_labels,
    fold_in_two,
    shorten,
    shorten_apart,
    target_names,
)

if TYPE_CHECKING:  # Importing it would load Polars, which images don't need.
    from deltaprop.data.columns import Column

MAX_EFFECTS = 6
MIN_IMPORTANCE_SHARE = 0.02  # An input with less than this share of the greatest importance gets no curve.
MAX_CATEGORIES = 12
MAX_MARKERS = 12
MAX_LEVEL_CHARACTERS = 48  # Wider names don't fit side by side, and are slanted.
PANEL_INCHES = 1.8
EFFECT_CAPTION = translatable("The mean prediction for each value of this input (partial dependence).")
EFFECT_EXPLANATION = translatable(
    "The rows were given each value in turn, and kept their other inputs. This shows what the model learnt, "
    "which need not be a cause."
)


class _Effect(NamedTuple):
    column: "Column"
    cells: np.ndarray
    values: np.ndarray
    means: np.ndarray  # This has a row for each of the values, and a column for each target or class.


def effect_charts(
    evaluation: Evaluation, predict: Callable[[np.ndarray], np.ndarray], columns: Sequence["Column"]
) -> dict[str, Chart]:
    """Returns the partial dependence of a table's model on each of its most important inputs."""
    importance = evaluation.importance
    effects = []
    for position in np.argsort(-importance, kind="stable")[:MAX_EFFECTS]:
        cells = evaluation.x[:, position]
        matters = importance[position] > MIN_IMPORTANCE_SHARE * importance.max()
        column = columns[position]
        values = commonest_values(cells, MAX_CATEGORIES) if _has_names(column) else usual_values(cells)
        if matters and len(values) > 1:
            cycle = skipped_cycle(values) if column.kind == "date" else 0
            means = partial_dependence(predict, evaluation.x, position, values, cycle)
            effects.append(_Effect(column, cells, values, means))

    by_name: dict[str, Chart] = {}
    for effect in effects:
        caption = tr(EFFECT_CAPTION) if by_name else f"{tr(EFFECT_CAPTION)} {tr(EFFECT_EXPLANATION)}"
        by_name[f"effect {effect.column.name}"] = _effect_chart(evaluation, effect, caption)
    _share_vertical_scales([each.plot for each in by_name.values()])
    return by_name


def _effect_chart(evaluation: Evaluation, effect: _Effect, caption: str) -> Chart:
    column = effect.column
    if evaluation.classes is None:
        names = [f"predicted {name}" for name in target_names(evaluation)]
        labels = [tr("predicted {name}", name=name) for name in target_names(evaluation)]
        plot = _draw_quantities(effect, labels[:MAX_TARGETS])
    else:
        labels = class_labels(evaluation)
        names = [f"probability of {label}" for label in labels]
        plot = _draw_classes(effect, labels)
        if len(labels) > MAX_CURVES:
            caption += tr(
                " Of the {count:,} classes, it shows the {max_curves} that change most.",
                count=len(labels),
                max_curves=MAX_CURVES,
            )
    plot.axes[0].set_title(tr("The effect of {column}", column=shorten(column.name, 36)))
    _label_values(plot.axes[-1], effect)
    numbers = [(column.name, _cells(column, effect.values)), *zip(names, effect.means.T, strict=True)]
    return Chart(plot, numbers, caption)


def _share_vertical_scales(plots: list[Plot]) -> None:
    """On a scale of its own, a slight effect would look as strong as the greatest one."""
    for panels in zip(*(plot.axes for plot in plots), strict=True):
        limits = np.array([axes.get_ylim() for axes in panels])
        for axes in panels:
            axes.set_ylim(limits.min(), limits.max())


def _draw_quantities(effect: _Effect, names: list[str]) -> Plot:
    """Gives each target a panel of its own, since their units differ."""
    plot = Plot(height=max(4, 1 + PANEL_INCHES * len(names)))
    panels = plot.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    labels = shorten_apart(names, 38 if len(names) == 1 else 18, fold_in_two)
    for target, (axes, name) in enumerate(zip(panels, names, strict=True)):
        _draw_effect(axes, effect, target, name)
        axes.set_ylabel(labels[target])
        axes.spines[["top", "right"]].set_visible(False)
    return plot


def _draw_classes(effect: _Effect, labels: list[str]) -> Plot:
    if len(labels) == 2:  # The curve of the first class would only mirror that of the second.
        plot, axes = chart("", "", tr("probability of class {name}", name=shorten_apart(labels, 18)[1]))
        _draw_effect(axes, effect, 1, labels[1])
        return plot
    plot, axes = chart("", "", tr("probability"))
    shown = np.sort(np.argsort(-np.ptp(effect.means, axis=0), kind="stable")[:MAX_CURVES])
    names = shorten_apart(labels, 12)
    for position in shown:
        _draw_effect(axes, effect, position, tr("class {names}", names=names[position]))
    are_short = max(len(labels[position]) for position in shown) <= 3
    add_legend_below(axes, columns=5 if are_short else 3)
    return plot


def _draw_effect(axes: Axes, effect: _Effect, output: int, name: str) -> None:
    values = effect.values
    means = effect.means[:, output]
    if _has_names(effect.column):  # Nothing lies between two categories, so their points aren't joined.
        axes.plot(range(len(values)), means, "o", markersize=8, label=name)
    else:
        axes.plot(values, means, marker="o" if len(values) <= MAX_MARKERS else "", markersize=4, label=name)
    axes.grid(alpha=0.3)


def _label_values(axes: Axes, effect: _Effect) -> None:
    column, values = effect.column, effect.values
    label = fold_in_two(column.name, 56)
    if _has_names(column):
        names = shorten_apart(_cells(column, values).tolist(), 16)
        if len(names) * max(sum(character_widths(name)) for name in names) > MAX_LEVEL_CHARACTERS:
            axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
        else:
            axes.set_xticks(range(len(names)), names)
        axes.set_xlim(-0.5, len(names) - 0.5)
        if len(names) < len(column.categories):
            label = tr(
                "{label} (the commonest {count} of {categories_count:,})",
                label=label,
                count=len(names),
                categories_count=len(column.categories),
            )
    elif column.kind == "date":
        label_dates(axes)
    elif len(values) == 2:
        axes.set_xticks(values)
    else:
        label_numbers(axes, effect.cells)
    axes.set_xlabel(label)


def _has_names(column: "Column") -> bool:
    return column.kind in ("category", "boolean")


def _cells(column: "Column", values: np.ndarray) -> np.ndarray:
    """Turns a column's numbers back into what its cells would say."""
    if _has_names(column):
        return np.array(column.categories or column.words)[values.astype(int)]
    return as_dates(values) if column.kind == "date" else values
