"""This module draws how much each input matters."""

import numpy as np

from deltaprop.language import tr, translatable
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.plots import chart
from deltaprop.report.chart import Chart
from deltaprop.report.labels import shorten_apart

MAX_BARS = 20


def importance_chart(evaluation: Evaluation) -> Chart:
    """Plots the permutation importance of the inputs of a table, or of the parts of an image."""
    importance = evaluation.importance
    error = evaluation.criterion.upper() if evaluation.classes is None else translatable("error")
    column_name = translatable("growth of the {error} when shuffled")
    label = tr(column_name, error=tr(error))
    if importance.ndim > 1:
        plot, axes = chart(tr("Which parts of the picture matter"), "", "")
        plot.colorbar(axes.imshow(importance, "Oranges"), label=label)
        axes.set_axis_off()
        numbers = [(f"column {number}", column) for number, column in enumerate(importance.T, 1)]
        return Chart(
            plot, numbers, tr("The error grows most when the dark parts are swapped between pictures.")
        )

    ranking = np.argsort(-importance, kind="stable")
    names = np.array(evaluation.inputs or range(len(importance)), str)[ranking]
    shown = ranking[:MAX_BARS]
    title = tr("Which inputs matter")
    if len(shown) < len(ranking):
        title = tr(
            "Which inputs matter: the first {count} of {ranking_count:,}",
            count=len(shown),
            ranking_count=len(ranking),
        )
    plot, axes = chart(title, label, "")
    axes.barh(range(len(shown)), importance[shown])
    axes.set_yticks(range(len(shown)), shorten_apart(names[:MAX_BARS].tolist(), 28), size=9)
    axes.invert_yaxis()
    caption = tr("An input matters if the error grows when its column is shuffled (permutation importance).")
    return Chart(plot, [("input", names), (column_name.format(error=error), importance[ranking])], caption)
