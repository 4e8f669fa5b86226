"""The pictures of a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from deltaprop import plots
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.plots import Plot, chart
from deltaprop.training.run import History

MOST_POINTS = 2000
MOST_CURVES = 10
MOST_BARS = 20
MOST_TARGETS = 6
MOST_LABELLED_CLASSES = 40


def pictures(assessment: Evaluation, histories: Sequence[History]) -> dict[str, Plot]:
    found = {"learning": _learning(histories)} if any(history.loss for history in histories) else {}
    if assessment.classes is None:
        for at in range(min(assessment.y.shape[1], MOST_TARGETS)):
            name = assessment.targets[at] if assessment.targets else f"output {at}"
            suffix, y, outputs = (
                f" {name}" * (assessment.y.shape[1] > 1),
                assessment.y[:, at],
                assessment.outputs[:, at],
            )
            found |= {
                f"predicted{suffix}": _against_truth(y, outputs, name),
                f"errors{suffix}": _errors(outputs - y, name),
            }
    else:
        labels = list(map(str, assessment.classes))
        found |= {"confusion": _confusion(assessment.confusion, labels), "roc": _roc(assessment, labels)}
        x = np.concatenate([trial.x for trial in assessment.trials]) if not assessment.inputs else np.empty(0)
        if x.ndim == 3 and x.shape[1] == x.shape[2]:
            worst = worst_rows(assessment, 40)
            truth, predicted = assessment.y[worst, 0].astype(int), assessment.outputs[worst].argmax(axis=1)
            captions = [
                f"{labels[t] if t >= 0 else '?'} as {labels[p]}"
                for t, p in zip(truth, predicted, strict=True)
            ]
            found["mistakes"] = plots.images(
                x[worst] - float(x.min()), captions, title="The most confident mistakes"
            )
    return found | {"importance": _importance(assessment)}


def worst_rows(assessment: Evaluation, count: int) -> np.ndarray:
    """Positions of the largest errors, or of the most confident mistakes."""
    y, outputs = assessment.y, assessment.outputs
    if assessment.classes is None:
        badness = np.abs((outputs - y) / np.maximum(y.std(axis=0), 1e-300)).max(axis=1)
    else:
        badness = outputs.max(axis=1) * (outputs.argmax(axis=1) != y[:, 0])
    return np.argsort(-badness, kind="stable")[: min(count, np.count_nonzero(badness))]


def _learning(histories: Sequence[History]) -> Plot:
    picture, axes = chart("Learning curves", "epoch or iteration", "loss")
    for colour, (name, field) in enumerate({"training": "loss", "validation": "validation_loss"}.items()):
        curves = [values for history in histories if (values := getattr(history, field))]
        for number, values in enumerate(curves[:: -(-len(curves) // MOST_CURVES) or 1]):
            epochs, alpha = np.arange(1, len(values) + 1), 1 if len(curves) == 1 else 0.5
            axes.plot(epochs, values, f"C{colour}", alpha=alpha, lw=1.2, label=None if number else name)
    axes.set_yscale("log" if min(min(history.loss, default=1) for history in histories) > 0 else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.legend(frameon=False)
    return picture


def _against_truth(y: np.ndarray, outputs: np.ndarray, name: str) -> Plot:
    picture, axes = chart(_short(name, 50), "true", "predicted")
    shown = slice(None, None, -(-len(y) // MOST_POINTS))
    axes.scatter(y[shown], outputs[shown], 12, alpha=0.5, linewidths=0)
    axes.axline((y[0], y[0]), slope=1, color="0.3", lw=1)
    return picture


def _errors(errors: np.ndarray, name: str) -> Plot:
    picture, axes = chart(f"Errors in {_short(name, 40)}", "predicted less true", "rows")
    axes.hist(errors, int(np.clip(np.sqrt(len(errors)), 5, 50)), rwidth=0.9)
    axes.axvline(0, color="0.3", lw=1)
    return picture


def _confusion(counts: np.ndarray, labels: list[str]) -> Plot:
    picture, axes = chart("Confusion matrix", "predicted", "true", height=4 if len(labels) <= 12 else 6)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    axes.imshow(np.sqrt(shares), "Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(labels) <= MOST_LABELLED_CLASSES:
        short, size = [_short(label, 14) for label in labels], min(10, 100 / len(labels) + 1.5)
        slanted: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if sum(map(len, short)) > 40 and max(map(len, short)) > 2 else {}
        )
        axes.set_xticks(range(len(labels)), short, size=max(size, 7), **slanted)
        axes.set_yticks(range(len(labels)), short, size=max(size, 7))
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.35 else "black"
            axes.text(
                column, row, str(counts[row, column]), ha="center", va="center", size=size, color=colour
            )
    return picture


def roc_curve(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, at each distinct score as the threshold."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(is_positive[order])[ends]
    return np.r_[0, (ends + 1 - hits) / np.sum(~is_positive)], np.r_[0, hits / np.sum(is_positive)]


def _roc(assessment: Evaluation, labels: list[str]) -> Plot:
    """Each class against the rest; of many classes, the hardest."""
    picture, axes = chart("ROC curves", "false positive rate", "true positive rate")
    curves = {}
    for position in range(len(labels) == 2, len(labels)):
        is_positive = assessment.y[:, 0] == position
        if 0 < is_positive.sum() < len(is_positive):
            curves[labels[position]] = roc_curve(is_positive, assessment.outputs[:, position])
    areas = {label: float(np.trapezoid(true, false)) for label, (false, true) in curves.items()}
    for label in sorted(areas, key=areas.__getitem__)[:MOST_CURVES]:
        axes.plot(*curves[label], label=f"AUC {areas[label]:.4f}: {_short(label, 20)}")
    axes.plot([0, 1], [0, 1], color="0.7", lw=1, ls="--", label="chance")
    axes.legend(frameon=False, loc="lower right", fontsize=8)
    return picture


def _importance(assessment: Evaluation) -> Plot:
    growth, error = assessment.importance, "RMSE" if assessment.classes is None else "error"
    if growth.ndim > 1:
        picture, axes = chart("Which parts of the picture matter", "", "")
        picture.colorbar(axes.imshow(growth, "Oranges"), label=f"growth of the {error} when shuffled")
        axes.set_axis_off()
        return picture
    order = np.argsort(growth, kind="stable")[-MOST_BARS:]
    picture, axes = chart("Which inputs matter", f"growth of the {error} when shuffled", "")
    axes.barh(range(len(order)), growth[order])
    names = [_short(assessment.inputs[at] if assessment.inputs else str(at), 28) for at in order]
    axes.set_yticks(range(len(order)), names, size=9)
    return picture


def _short(text: str, columns: int) -> str:
    """Fitted into a width, in which a Chinese character takes two columns; and never read as mathematics."""
    widths = np.cumsum([1 + (character > "\u2e7f") for character in text])
    cut = text if not text or widths[-1] <= columns else text[: np.searchsorted(widths, columns)] + "…"
    return cut.replace("$", r"\$")
