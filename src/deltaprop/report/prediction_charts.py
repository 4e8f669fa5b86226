"""This module draws the predictions beside the truth: along the samples, against it, and as errors."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deltaprop.language import tr
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import format_score
from deltaprop.plots import chart
from deltaprop.report.chart import (
    MAX_TARGETS,
    Chart,
    Numbers,
    add_legend_below,
    as_dates,
    label_dates,
    label_numbers,
    spread_evenly,
)
from deltaprop.report.labels import (
    fold_in_two,
    shorten,
    shorten_apart,
    target_names,
    true_and_predicted_labels,
)

MAX_POINTS = 2000
MAX_SAMPLES = 300  # More unrelated samples than this would make the lines one blot.
MAX_TIMES = 1000
MAX_MARKERS = 150
MAX_LABELLED_CLASSES = 30


class RowTimes(NamedTuple):
    """This is the time of each scored row. A row without one has NaN."""

    values: np.ndarray
    name: str = ""  # Without a name, the values only put the rows in order.
    is_calendar: bool = False  # The values are then days since 1970.


class SampleAxis:
    """This is the horizontal axis of a line chart: the time if there is one, and else the sample number.

    Attributes:
        order: The scored rows in the order of time, or else in that of their file. Without a time, the
            rows of each class stand together, so that the mistakes stand out.
        numbers: The columns that say which row each sample is.
        shown: The positions of the samples that the figure has room for.
    """

    def __init__(self, evaluation: Evaluation, row_times: RowTimes | None) -> None:
        self._row_times = row_times
        self.order = np.argsort(evaluation.positions, kind="stable")
        if row_times is not None:
            self.order = self.order[np.argsort(row_times.values[self.order], kind="stable")]
        elif evaluation.classes is not None:
            self.order = self.order[np.argsort(evaluation.true_positions[self.order], kind="stable")]
        self._name = (
            tr("sample number") if evaluation.classes is None else tr("sample number, sorted by class")
        )
        count = len(self.order)
        self._x = np.arange(1, count + 1)
        self.numbers: Numbers = [("sample", self._x), ("row", evaluation.row_numbers[self.order])]
        self.shown = spread_evenly(count, MAX_SAMPLES)
        if row_times is not None:  # Skipping times would distort a cycle, so we show the latest ones.
            self.shown = np.arange(count)[-MAX_TIMES:]
        if row_times is not None and row_times.name:
            self._x = row_times.values[self.order]
            self.numbers.append((row_times.name, as_dates(self._x) if row_times.is_calendar else self._x))

    @property
    def label(self) -> str:
        label = self._name
        if self._row_times is not None:
            label = shorten(self._row_times.name, 28) or tr("sample number, in the order of time")
        if len(self.shown) == len(self.order):
            return label
        shown = len(self.shown)
        total = len(self.order)
        if self._row_times is None:
            return tr(
                "{label} ({shown:,} of {total:,}, evenly spaced)", label=label, shown=shown, total=total
            )
        return tr("{label} (last {shown:,} of {total:,})", label=label, shown=shown, total=total)

    def draw(self, axes: Axes, truth: np.ndarray, predictions: np.ndarray, has_lines: bool) -> None:
        """Draws both values of each sample. They are in the order of the samples."""
        x = self._x[self.shown]
        has_markers = len(x) <= MAX_MARKERS or not has_lines
        width = 0.9 if has_lines else 0
        for values, label, colour, marker in (
            (truth, tr("true"), "0.3", "o"),
            (predictions, tr("predicted"), "C1", "x"),
        ):
            axes.plot(
                x,
                values[self.shown],
                color=colour,
                lw=width,
                marker=marker if has_markers else "",
                markersize=4,
                markeredgewidth=0.8,
                fillstyle="none",
                label=label,
            )
        if self._row_times is not None and self._row_times.name and self._row_times.is_calendar:
            label_dates(axes)
        else:
            label_numbers(axes, x)
        add_legend_below(axes, columns=2)


def regression_charts(evaluation: Evaluation, sample_axis: SampleAxis | None) -> dict[str, Chart]:
    """Returns the charts of each target. A forecaster has no sample axis, since it has its own line chart."""
    by_name = {}
    names = target_names(evaluation)
    for column, name in enumerate(names[:MAX_TARGETS]):
        suffix = f" {name}" if len(names) > 1 else ""
        y = evaluation.y[:, column]
        outputs = evaluation.outputs[:, column]
        if sample_axis is not None:
            by_name[f"samples{suffix}"] = _quantities_by_sample(sample_axis, y, outputs, name)
        by_name[f"predicted{suffix}"] = _predicted_against_true(evaluation, column, name)
        by_name[f"errors{suffix}"] = _error_histogram(outputs - y, name)
    return by_name


def classes_by_sample(evaluation: Evaluation, sample_axis: SampleAxis) -> Chart:
    order = sample_axis.order
    labels = evaluation.labels
    plot, axes = chart(tr("True and predicted classes"), sample_axis.label, "")
    predicted = evaluation.outputs.argmax(axis=1)
    sample_axis.draw(axes, evaluation.true_positions[order], predicted[order], has_lines=False)
    labelled = spread_evenly(len(labels), MAX_LABELLED_CLASSES)
    names = shorten_apart([labels[position] for position in labelled], 16)
    axes.set_yticks(labelled, names, size=min(10, 200 / len(names)))
    axes.set_ymargin(0.5 / len(labels))

    true_labels, predicted_labels = true_and_predicted_labels(evaluation)
    numbers = [*sample_axis.numbers, ("true", true_labels[order]), ("predicted", predicted_labels[order])]
    return Chart(
        plot, numbers, tr("Each sample has a circle and a cross. They lie apart where the model is wrong.")
    )


def _quantities_by_sample(sample_axis: SampleAxis, y: np.ndarray, outputs: np.ndarray, name: str) -> Chart:
    truth = y[sample_axis.order]
    predictions = outputs[sample_axis.order]
    plot, axes = chart(tr("True and predicted values"), sample_axis.label, fold_in_two(name, 36))
    sample_axis.draw(axes, truth, predictions, has_lines=True)
    numbers = [*sample_axis.numbers, ("true", truth), ("predicted", predictions)]
    return Chart(plot, numbers, tr("The closer the two lines are, the better the model is."))


def _predicted_against_true(evaluation: Evaluation, column: int, name: str) -> Chart:
    y = evaluation.y[:, column]
    outputs = evaluation.outputs[:, column]
    shown = spread_evenly(len(y), MAX_POINTS)
    label = (
        tr("true ({count:,} of {y_count:,} rows)", count=len(shown), y_count=len(y))
        if len(shown) < len(y)
        else tr("true")
    )
    plot, axes = chart(fold_in_two(name, 50), label, tr("predicted"))
    axes.scatter(y[shown], outputs[shown], s=12, alpha=0.5, linewidths=0)
    axes.axline((y[0], y[0]), slope=1, color="0.3", lw=1)
    # On equal axes, the line of perfect predictions is the diagonal.
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    axes.set(xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)), aspect="equal")
    scores = evaluation.score_target(column)
    figures = f"R² = {format_score('r2', scores['r2'])}\nRMSE = {format_score('rmse', scores['rmse'])}"
    axes.text(0.04, 0.97, figures, transform=axes.transAxes, va="top")
    numbers = [("row", evaluation.row_numbers), ("true", y), ("predicted", outputs)]
    return Chart(plot, numbers, tr("Each point is a row. A perfect prediction lies on the line."))


def _error_histogram(errors: np.ndarray, name: str) -> Chart:
    counts, edges = np.histogram(errors, bins=int(np.clip(np.sqrt(len(errors)), 5, 50)))
    plot, axes = chart(
        fold_in_two(tr("Errors in {name}", name=name), 50), tr("predicted less true"), tr("rows")
    )
    axes.bar((edges[:-1] + edges[1:]) / 2, counts, width=0.9 * np.diff(edges))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.axvline(0, color="0.3", lw=1)
    numbers = [("error from", edges[:-1]), ("error to", edges[1:]), ("rows", counts)]
    return Chart(plot, numbers, tr("To the right of the line, the predictions are too high."))
