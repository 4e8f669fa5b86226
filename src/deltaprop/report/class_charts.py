"""This module draws the charts of classes: the confusion matrix, the ROC curves, and the worst mistakes."""

import numpy as np
from matplotlib.axes import Axes

from deltaprop import plots
from deltaprop.language import tr
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.plots import chart
from deltaprop.report.chart import MAX_CURVES, Chart, stack_rows
from deltaprop.report.labels import character_widths, class_labels, shorten_apart, true_and_predicted_labels

MAX_MISTAKES = 40

# These decide how a confusion matrix is drawn. Sizes are in points, of which an inch has 72.
MAX_SMALL_MATRIX_CLASSES = 6
MAX_LABELLED_CLASSES = 40
MAX_LEVEL_CHARACTERS = 32  # Labels with more characters in all don't fit side by side, and are slanted.
MIN_DARK_SHARE = 0.35  # A cell with a larger share of its row is dark, and needs white text.
MATRIX_MARGIN = 65  # The title and the names of the axes take this much of the figure.
CHARACTER_WIDTH = 0.72  # A character and a little space around it take this share of the font's size.
MIN_COUNT_SIZE = 3


def class_charts(evaluation: Evaluation) -> dict[str, Chart]:
    """Returns the confusion matrix and the ROC curves and, for square images, the worst mistakes."""
    by_name = {
        "confusion": _confusion_matrix(evaluation.confusion, evaluation.labels),
        "roc": _roc(evaluation, class_labels(evaluation)),
    }
    shape = evaluation.folds[0].examples.x.shape
    are_square_images = len(shape) == 3 and shape[1] == shape[2]
    if are_square_images:
        by_name["mistakes"] = _mistakes(evaluation)
    return by_name


def _confusion_matrix(counts: np.ndarray, labels: list[str]) -> Chart:
    height = 4 if len(labels) <= MAX_SMALL_MATRIX_CLASSES else 6
    plot, axes = chart(tr("Confusion matrix"), tr("predicted"), tr("true"), height=height)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    # The square root makes the rare mistakes visible beside the diagonal.
    axes.imshow(np.sqrt(shares), "Blues", vmin=0, vmax=1, interpolation="nearest")
    caption = tr("Each cell counts the samples of a true class that were given a predicted class.")
    has_counts = False
    if len(labels) <= MAX_LABELLED_CLASSES:
        label_width = _label_classes(axes, labels)
        cell_size = (72 * height - MATRIX_MARGIN - label_width) / len(labels)
        has_counts = _write_counts(axes, counts, shares, cell_size)
    if not has_counts:
        caption += tr(" The counts don't fit here, but the workbook has them.")
    columns = [(f"predicted {label}", column) for label, column in zip(labels, counts.T, strict=True)]
    return Chart(plot, [("true", np.array(labels)), *columns], caption)


def _label_classes(axes: Axes, labels: list[str]) -> float:
    """Writes the names of the classes along both axes, and returns the width of the longest."""
    font_size = float(np.clip(200 / len(labels), 7, 10))
    names = shorten_apart(labels, 16)
    longest = max(sum(character_widths(name)) for name in names)
    positions = range(len(names))
    are_words = longest > 2  # One or two characters always fit under their column.
    if are_words and longest * len(names) > MAX_LEVEL_CHARACTERS:
        axes.set_xticks(positions, names, size=font_size, rotation=40, ha="right")
    else:
        axes.set_xticks(positions, names, size=font_size)
    axes.set_yticks(positions, names, size=font_size)
    return longest * CHARACTER_WIDTH * font_size


def _write_counts(axes: Axes, counts: np.ndarray, shares: np.ndarray, cell_size: float) -> bool:
    """Writes the counts at a size at which the longest fits its cell. Returns whether that is legible."""
    digits = max(2, len(str(counts.max())))
    size = min(10, cell_size / (CHARACTER_WIDTH * digits))
    if size < MIN_COUNT_SIZE:
        return False
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > MIN_DARK_SHARE else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", size=size, color=colour)
    return True


def _roc(evaluation: Evaluation, labels: list[str]) -> Chart:
    """Plots each class against the rest. Of many classes, it shows the hardest, and says so."""
    curves = dict(evaluation.roc_curves)
    if len(labels) == 2:  # The curve of the first class would only mirror that of the second.
        curves.pop(0, None)
    title = tr("ROC curves")
    caption = tr(
        "Each curve sets one class against the rest. The area under it (AUC) is 1 for a perfect model."
    )
    if len(curves) > MAX_CURVES:
        title = tr(
            "ROC curves of the {max_curves} hardest of {count:,} classes",
            max_curves=MAX_CURVES,
            count=len(labels),
        )
        caption += tr(" The scores by class give the AUC of every class.")
    plot, axes = chart(title, tr("false positive rate"), tr("true positive rate"))
    names = shorten_apart(labels, 24)
    for position in sorted(curves, key=lambda position: curves[position].area)[:MAX_CURVES]:
        curve = curves[position]
        label = tr("class {name} (AUC = {area:.4f})", name=names[position], area=curve.area)
        axes.plot(curve.false_rates, curve.true_rates, label=label)
    axes.plot([0, 1], [0, 1], color="0.7", lw=1, ls="--", label=tr("chance"))
    axes.legend(loc="lower right", fontsize=8, edgecolor="none")
    blocks: list[list[object]] = [
        [labels[position], curve.false_rates, curve.true_rates] for position, curve in curves.items()
    ]
    return Chart(plot, stack_rows(["class", "false positive rate", "true positive rate"], blocks), caption)


def _mistakes(evaluation: Evaluation) -> Chart:
    worst = evaluation.worst_rows(MAX_MISTAKES)
    truth, predicted = (labels[worst] for labels in true_and_predicted_labels(evaluation))
    names = shorten_apart(evaluation.labels, 6)
    pairs = zip(evaluation.true_positions[worst], evaluation.outputs[worst].argmax(axis=1), strict=True)
    captions = [tr("{name} as {predicted}", name=names[true], predicted=names[read]) for true, read in pairs]
    # Negative pixels would be drawn in colour, so the darkest pixel becomes zero.
    images = evaluation.x[worst] - float(evaluation.x.min())
    plot = plots.images(images, captions, title=tr("The most confident mistakes"))
    numbers = [("row", evaluation.row_numbers[worst]), ("true", truth), ("predicted", predicted)]
    return Chart(
        plot, numbers, tr("Under each picture stand its true class, and the class that it was read as.")
    )
