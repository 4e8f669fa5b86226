"""One self-contained HTML page. All of the user's text goes through `escape`, or through Matplotlib's own."""

import io
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import matplotlib
import numpy as np

from deltaprop.metrics import summary
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.network import Network
from deltaprop.plots import Plot
from deltaprop.report.charts import pictures, worst_rows

WORST_ROWS = 10
STYLE = """
body { font: 15px/1.5 system-ui, "Microsoft YaHei", "PingFang SC", sans-serif; color: #1c2430;
  background: #fff; max-width: 1080px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid #dde2e8; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem 1.4rem .25rem 0; text-align: left; vertical-align: top; overflow-wrap: anywhere; }
th { color: #566273; font-weight: 600; overflow-wrap: normal; }
.score { background: #f2f6fb; border-radius: 8px; padding: .8rem 1.2rem; }
.score tr:first-child { font-size: 1.15rem; font-weight: 600; }
.plots { display: grid; gap: 1.2rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 440px), 1fr)); }
svg { width: 100%; height: auto; overflow: visible; }
"""


def page(
    assessment: Evaluation, scores: dict[str, Any], recipe: dict[str, Any], networks: Sequence[Network]
) -> str:
    title = escape(f"Predicting {', '.join(assessment.targets)}" if assessment.targets else "Model report")
    drawn = pictures(assessment, [network.history for network in networks])
    plots = "".join(f"<div>{_svg(picture)}</div>" for picture in drawn.values())
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{STYLE}</style></head><body>",
        f'<h1>{title}</h1><div class="score">{_facts(summary.lines(scores))}</div>',
        f'<h2>Plots</h2><div class="plots">{plots}</div>',
        "" if assessment.classes is None else f"<h2>Scores by class</h2>{_by_class(assessment)}",
        f"<h2>Worst mistakes</h2>{_worst(assessment)}",
        f"<h2>The model</h2>{_facts(_about(assessment, recipe, networks))}",
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _svg(picture: Plot) -> str:
    """Text stays text, so the browser finds a font for Chinese even where Matplotlib has none."""
    content = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        picture.savefig(content, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + content.getvalue().split("<svg", 1)[1]


def _facts(pairs: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in pairs)
    return f"<table>{rows}</table>"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
    lines += ["".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _by_class(assessment: Evaluation) -> str:
    counts, labels = assessment.confusion, np.asarray(assessment.classes)

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%}" if whole else "n/a"

    rows = (
        (label, f"{true:,}", share(right, said), share(right, true), share(2 * right, true + said))
        for label, right, true, said in zip(
            labels, counts.diagonal(), counts.sum(1), counts.sum(0), strict=True
        )
    )
    return _table(("Class", "Rows", "Precision", "Recall", "F1"), rows)


def _worst(assessment: Evaluation) -> str:
    worst, classes = worst_rows(assessment, WORST_ROWS), assessment.classes
    cases = zip(assessment.rows[worst], assessment.y[worst], assessment.outputs[worst], strict=True)
    if not len(worst):
        return "<p>None.</p>"
    if classes is None:
        texts = (
            (row, *(", ".join(f"{v:.6g}" for v in each) for each in (y, a, a - y))) for row, y, a in cases
        )
        return _table(("Row", "True", "Predicted", "Error"), texts)
    labels = [*classes, "a new class"]
    texts = ((row, labels[int(y[0])], labels[a.argmax()], f"{a.max():.1%}") for row, y, a in cases)
    return _table(("Row", "True", "Predicted", "Confidence"), texts)


def _about(
    assessment: Evaluation, recipe: dict[str, Any], networks: Sequence[Network]
) -> list[tuple[str, str]]:
    kinds = Counter(
        f"{'-'.join(map(str, each.sizes))} ({', '.join(dict.fromkeys(each.activations))})"
        for each in networks
    )
    facts = {
        "Networks": "; ".join(f"{count} of {kind}" for kind, count in kinds.items()),
        "Inputs": "; ".join(assessment.inputs),
        "Dropped": "; ".join(f"{name} ({why})" for name, why in recipe.get("dropped", {}).items()),
        "Solver": ", ".join(
            dict.fromkeys(str(each.get("solver", "")) for each in recipe.get("members", [recipe]))
        ),
        "Seed": str(recipe.get("seed", "")),
    }
    return [(name, text) for name, text in facts.items() if text]
