"""This module draws how the networks trained: their learning curves, and any search for starting weights."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deltaprop.language import tr
from deltaprop.plots import chart
from deltaprop.report.chart import MAX_CURVES, Chart, spread_evenly, stack_rows
from deltaprop.training.history import History

MIN_LOG_RATIO = 10  # Losses that differ by a smaller factor need no logarithmic axis.


def training_charts(histories: Sequence[History]) -> dict[str, Chart]:
    """A model from a file keeps only its fitness curves."""
    by_name = {}
    if any(history.loss for history in histories):
        by_name["learning"] = _learning_curves(histories)
    if any(history.fitness for history in histories):
        by_name["fitness"] = _fitness_curves(histories)
    return by_name


def _learning_curves(histories: Sequence[History]) -> Chart:
    trained = [history for history in histories if history.loss]
    shown = [trained[index] for index in spread_evenly(len(trained), MAX_CURVES)]
    title = tr("Learning curves of {networks}", networks=_count_networks(len(shown), len(histories)))
    plot, axes = chart(title, tr("epoch or iteration"), tr("loss"))
    _draw_curves(axes, [history.loss for history in shown], tr("training"), colour="C0")
    validation = [history.validation_loss for history in shown if history.validation_loss]
    _draw_curves(axes, validation, tr("validation"), colour="C1")
    lowest_loss = min(min(history.loss) for history in shown)
    highest_loss = max(max(history.loss) for history in shown)
    axes.set_yscale("log" if 0 < MIN_LOG_RATIO * lowest_loss < highest_loss else "linear")

    caption = tr("The loss after each pass over the training data.")
    if len(histories) > 1:
        caption = tr(
            "There are several curves because the model averages {count} networks, "
            "which makes its error smaller. Each network is trained by itself. --plain trains a single one.",
            count=len(histories),
        )
    if len(trained) < len(histories):
        caption += tr(" A network whose weights are solved for, such as a kernel network, has no curve.")
    if validation:
        caption += tr(" The validation loss is that of rows which the network doesn't learn from.")
    blocks: list[list[object]] = [
        [number, _steps(history.loss), history.loss, history.validation_loss or np.nan]
        for number, history in enumerate(histories, 1)
        if history.loss
    ]
    return Chart(plot, stack_rows(["network", "epoch", "training loss", "validation loss"], blocks), caption)


def _fitness_curves(histories: Sequence[History]) -> Chart:
    curves = [history.fitness for history in histories if history.fitness]
    shown = [curves[index] for index in spread_evenly(len(curves), MAX_CURVES)]
    title = tr("Fitness curve of the network")
    if len(curves) > 1:
        title = tr("Fitness curves of {networks}", networks=_count_networks(len(shown), len(curves)))
    plot, axes = chart(title, tr("generation"), tr("fitness (training loss)"))
    _draw_curves(axes, shown, tr("best of the population"), colour="C2")
    caption = tr(
        "Before backpropagation, a population searched for good starting weights. A lower loss is fitter. "
        "--compare shows whether that start gives a better model."
    )
    blocks: list[list[object]] = [[number, _steps(curve), curve] for number, curve in enumerate(curves, 1)]
    return Chart(plot, stack_rows(["network", "generation", "best training loss"], blocks), caption)


def _draw_curves(axes: Axes, curves: list[list[float]], name: str, colour: str) -> None:
    """Draws the curves in one colour, with one entry in the legend."""
    alpha = 1 if len(curves) == 1 else 0.5
    for index, values in enumerate(curves):
        marker = "o" if len(values) == 1 else ""
        label = name if index == 0 else None
        axes.plot(_steps(values), values, colour, alpha=alpha, lw=1.2, marker=marker, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.legend(frameon=False)


def _steps(values: list[float]) -> np.ndarray:
    return np.arange(1, len(values) + 1)


def _count_networks(shown: int, total: int) -> str:
    if total == 1:
        return tr("the network")
    return (
        tr("the {total} networks", total=total)
        if shown == total
        else tr("{shown} of the {total} networks", shown=shown, total=total)
    )
