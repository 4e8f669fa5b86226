"""This module writes a report as one HTML page that needs no other file.

All of the user's text is escaped, either here or by Matplotlib.
"""

import io
import re
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from deltaprop.language import ENGLISH, current_language, tr
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.backtest import Backtest
from deltaprop.metrics.comparison import comparison_table, describe_verdicts
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import Fact, describe_scores, format_quantity, format_score
from deltaprop.plots import Plot
from deltaprop.report.chart import MAX_TARGETS
from deltaprop.report.contents import TRAINING_CAUTION, Report, scores_by_class
from deltaprop.report.labels import target_names, true_and_predicted_labels
from deltaprop.runtime.output_kinds import PAGE_MARK

MAX_WORST_ROWS = 10
# A browser would break a line inside each of these: 4.2 +/- 0.3, 1e-05, -0.5, 8-10-1 and --plain.
BREAKABLE = re.compile(r"--[a-z]+|\d[\d.,e+%-]* \+/- \d[\d.,e+%-]*|(?:\d[\d.]*e?)?(?:-\d[\d.]*){1,6}")
STYLE = """
body { font: 15px/1.5 system-ui, "Microsoft YaHei", "PingFang SC", sans-serif; color: #1c2430;
  background: #fff; max-width: 1080px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; }
h2 { font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid #dde2e8; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .4rem 1.4rem; margin: 1rem 0; }
dd { margin: 0; }
dt, th { color: #566273; font-weight: 600; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem 1.4rem .25rem 0; text-align: left; }
th, td, .whole { white-space: nowrap; }
.score { background: #f2f6fb; border-radius: 8px; padding: .1rem 1.2rem; }
.score dt:first-of-type, .score dd:first-of-type { font-size: 1.15rem; font-weight: 600; }
.plots { display: grid; gap: 1.6rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 440px), 1fr)); }
figure { margin: 0; break-inside: avoid; }
figcaption, .note { color: #566273; font-size: .87rem; }
svg { width: 100%; height: auto; overflow: visible; }
@media (max-width: 560px) {
  dl { display: block; }
  dd { margin-bottom: .5rem; }
  table { font-size: .87rem; }
  th, td { padding-right: .7rem; }
  .models table { display: grid; grid-template-columns: repeat(var(--scores), auto); font-size: .78rem; }
  .models tbody, .models tr { display: contents; }
  .models th, .models td { padding: 0 .4rem 0 0; }
  .models td:first-child { grid-column: 1 / -1; padding-top: .5rem; font-weight: 600; }
  .models th:first-child { display: none; }
}
"""


def page(report: Report) -> str:
    """Returns the HTML of a report: the scores, the charts, the worst mistakes and the model."""
    evaluation = report.evaluation
    title = tr("Model report")
    if evaluation.targets:
        title = escape(tr("Predicting {targets}", targets=", ".join(evaluation.targets)))
    figures = "".join(
        f"<figure>{_to_svg(chart.plot)}<figcaption>{_prose(chart.caption)}</figcaption></figure>"
        for chart in report.charts.values()
    )
    parts = [
        f'<!doctype html><html lang="{current_language()}"><head><meta charset="utf-8">',
        # In English the title is enough to recognise an earlier report.
        *([] if current_language() == ENGLISH else [PAGE_MARK]),
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{STYLE}</style></head><body>",
        f'<h1>{title}</h1><div class="score">{_fact_list(describe_scores(report.scores))}</div>',
        _comparison_section(report.scores),
        _heading(tr("Plots")) + f'{_note_on_targets(evaluation)}<div class="plots">{figures}</div>',
        "" if evaluation.classes is None else _heading(tr("Scores by class")) + _class_table(evaluation),
        _training_section(report.scores),
        _heading(tr("Worst mistakes")) + _mistake_table(evaluation),
        _heading(tr("The model")) + _fact_list(report.model_facts),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _to_svg(plot: Plot) -> str:
    """Returns a plot as an SVG element. Its text stays text, so the browser can find a Chinese font."""
    content = io.StringIO()
    no_metadata = {"Date": None, "Creator": None, "Format": None, "Type": None}
    plot.savefig(content, format="svg", metadata=no_metadata)
    document = content.getvalue()
    return document[document.index("<svg") :]  # The XML header before it doesn't belong in HTML.


def _heading(text: str) -> str:
    return f"<h2>{text}</h2>"


def _fact_list(facts: Iterable[Fact]) -> str:
    """Returns each heading beside its text or, on a phone, above it."""
    items = "".join(f"<dt>{escape(heading)}</dt><dd>{_prose(text)}</dd>" for heading, text in facts)
    return f"<dl>{items}</dl>"


def _prose(text: str) -> str:
    """Escapes a text, and keeps each number and each option in it on one line."""
    return BREAKABLE.sub(r'<span class="whole">\g<0></span>', escape(text))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a table with a heading above each column. One that is too wide scrolls sideways."""
    body = "".join(_table_row("td", row) for row in rows)
    return f'<div class="wide"><table>{_table_row("th", header)}{body}</table></div>'


def _table_row(tag: str, values: Sequence[object]) -> str:
    cells = "".join(f"<{tag}>{escape(str(value))}</{tag}>" for value in values)
    return f"<tr>{cells}</tr>"


def _comparison_section(scores: Scores) -> str:
    if "comparison" not in scores:
        return ""
    header, *rows = comparison_table(scores["comparison"])
    settings = [(tr(entry["name"]), entry["settings"]) for entry in scores["comparison"][1:]]
    # On a phone, a model's name stands above its scores, so the style needs to know their number.
    return (
        _heading(tr("Other models on the same rows"))
        + f'<div class="models" style="--scores: {len(header) - 1}">'
        f"{_table(header, rows)}</div>{_fact_list(describe_verdicts(scores))}"
        f'<div class="note">{_fact_list(settings)}</div>'
    )


def _training_section(scores: Scores) -> str:
    if "training" not in scores:
        return ""
    names = ["accuracy"] if "accuracy" in scores else ["rmse", "mae", "mape", "r2"]
    rows = []
    for target in scores.get("targets", [None]):
        for kind, whole in ((tr("held-out"), scores), (tr("training"), scores["training"])):
            own = whole if target is None else whole["targets"][target]
            label = kind if target is None else f"{target}, {kind}"
            rows.append([label, f"{whole['rows']:,}", *(format_score(name, own[name]) for name in names)])
    header = [
        tr("Scored on"),
        tr("Rows"),
        *(tr("Accuracy") if name == "accuracy" else name.upper() for name in names),
    ]
    caution = f'<p class="note">{tr(TRAINING_CAUTION)}</p>'
    return _heading(tr("Held-out and training rows")) + _table(header, rows) + caution


def _note_on_targets(evaluation: Evaluation) -> str:
    targets = evaluation.y.shape[1]
    if targets <= MAX_TARGETS:
        return ""
    note = tr(
        "These show the first {max_targets} of the {targets:,} targets. The workbook has them all.",
        max_targets=MAX_TARGETS,
        targets=targets,
    )
    return f"<p>{note}</p>"


def _class_table(evaluation: Evaluation) -> str:
    header, columns = zip(*scores_by_class(evaluation), strict=True)
    rows = []
    for label, count, *shares, area in zip(*columns, strict=True):
        percentages = [_format_defined(share, ".1%") for share in shares]
        rows.append([label, f"{count:,}", *percentages, _format_defined(area, ".4f")])
    return _table([tr(name) for name in header], rows)


def _format_defined(value: float, number_format: str) -> str:
    return "n/a" if np.isnan(value) else format(value, number_format)


def _mistake_table(evaluation: Evaluation) -> str:
    """Returns a table of the rows that the model got most wrong."""
    worst = evaluation.worst_rows(MAX_WORST_ROWS)
    if len(worst) == 0:
        note = tr("None.")
        return f"<p>{note}</p>"
    row_numbers = evaluation.row_numbers[worst]
    if evaluation.classes is not None:
        truth, predicted = (labels[worst] for labels in true_and_predicted_labels(evaluation))
        confidences = [f"{value:.1%}" for value in evaluation.outputs[worst].max(axis=1)]
        mistakes = zip(row_numbers, truth, predicted, confidences, strict=True)
        return _table([tr("Row"), tr("True"), tr("Predicted"), tr("Confidence")], mistakes)

    # Of several targets, each row shows the one that it got most wrong.
    targets = evaluation.scaled_errors[worst].argmax(axis=1)
    true_values, predictions = evaluation.y[worst, targets], evaluation.outputs[worst, targets]
    columns: dict[str, Iterable[object]] = {tr("Row"): row_numbers}
    if isinstance(evaluation, Backtest) and evaluation.steps.any():
        columns[tr("Steps ahead")] = evaluation.steps[worst] + 1
    columns[tr("True")] = map(format_quantity, true_values)
    columns[tr("Predicted")] = map(format_quantity, predictions)
    columns[tr("Error")] = map(format_quantity, predictions - true_values)
    names = target_names(evaluation)
    if len(names) > 1:
        columns[tr("Target")] = [names[target] for target in targets]
    return _table(list(columns), zip(*columns.values(), strict=True))
