"""This module writes the numbers behind a report's scores and charts as one workbook."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.table import distinct_names
from deltaprop.data.writing import MAX_EXCEL_COLUMNS, sheet_names, write_workbook
from deltaprop.language import tr, translatable
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.backtest import Backtest
from deltaprop.metrics.comparison import describe_verdicts
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import describe_scores
from deltaprop.report.chart import Numbers
from deltaprop.report.contents import TRAINING_CAUTION, Report, scores_by_class
from deltaprop.report.labels import class_labels, target_names, true_and_predicted_labels

MAX_SHEET_ROWS = 100_000  # A longer sheet would take minutes to write and to open.
MAX_PROBABILITY_COLUMNS = 100
SCORE_NAMES = ("accuracy", "errors", "rmse", "spread", "nrmse", "mae", "mape", "r2", "rows")
COMPARISON_FIELDS = (
    *("name", "accuracy", "errors", "precision", "recall", "f1", "auc", "nrmse", "rmse", "mae", "mape", "r2"),
    *("rows", "spread", "spread_over", "seconds", "settings", "note"),
)


class ResultSheet(NamedTuple):
    name: str
    frame: pl.DataFrame
    description: str


def write_report_workbook(report: Report, path: Path) -> Path:
    """The first sheet has the scores in words, and says what each other sheet holds."""
    evaluation = report.evaluation
    sheets = _score_sheets(report.scores, evaluation)
    if evaluation.classes is not None:
        sheets.append(
            ResultSheet("by class", _to_frame(scores_by_class(evaluation)), tr("The scores of each class."))
        )
    description = tr(
        "The truth and the prediction for each scored row. Rows are counted as in the data's file."
    )
    sheets.append(ResultSheet("predictions", _to_frame(_predictions(evaluation)), description))
    sheets += [
        ResultSheet(name, _to_frame(chart.numbers), chart.caption) for name, chart in report.charts.items()
    ]

    first_name, *names = sheet_names(["summary", *(sheet.name for sheet in sheets)])
    facts = [*describe_scores(report.scores), *describe_verdicts(report.scores), *report.model_facts]
    frames = {}
    for name, sheet in zip(names, sheets, strict=True):
        frames[name] = sheet.frame[:MAX_SHEET_ROWS, :MAX_EXCEL_COLUMNS]
        cut = (
            tr(" It has the first {max_sheet_rows:,} rows.", max_sheet_rows=MAX_SHEET_ROWS)
            if len(sheet.frame) > MAX_SHEET_ROWS
            else ""
        )
        facts.append((tr("Sheet: {name}", name=name), sheet.description + cut))
    summary = pl.DataFrame(facts, schema=["subject", "summary"], orient="row")
    return write_workbook(path, {first_name: summary} | frames, as_text=True)


def _score_sheets(scores: Scores, evaluation: Evaluation) -> list[ResultSheet]:
    rows: list[Scores] = [{"name": tr("this model")} | scores]
    rows += [
        {"name": tr("target {name}", name=name)} | own for name, own in scores.get("targets", {}).items()
    ]
    if "other_split" in scores:
        rows.append(
            {"name": tr("this model, {split} split", split=scores["other_split"]["split"])}
            | scores["other_split"]
        )
    for key in ("linear", "baseline", "season"):
        if key in scores:
            rows.append({"name": scores[key].get("rule", tr("a linear model"))} | scores[key])
    description = tr("The scores above, as numbers.")
    if training := scores.get("training"):
        rows.append({"name": tr("this model, on its training rows")} | training)
        rows += [
            {"name": tr("target {name}, on the training rows", name=name)} | own
            for name, own in training.get("targets", {}).items()
        ]
        description += f" {tr(TRAINING_CAUTION)}"
    sheets = [ResultSheet("scores", _from_rows(rows, ("name", *SCORE_NAMES)), description)]

    measure = evaluation.criterion if "comparison" in scores else evaluation.headline
    models: list[Scores] = scores.get("comparison", [{"name": translatable("this model")} | scores])
    if "folds" in scores:
        columns = [(model["name"], np.array(model["folds"])) for model in models if "folds" in model]
        folds = _to_frame([("fold", np.arange(1, len(scores["folds"]) + 1)), *columns])
        sheets.append(ResultSheet("folds", folds, tr("The score ({measure}) on each fold.", measure=measure)))
    if "comparison" in scores:
        rows = []
        for model in models:
            rows.append(model)
            rows += [
                own | {"name": f"{model['name']}: {name}"} for name, own in model.get("targets", {}).items()
            ]
        description = tr(
            "Other models on the same rows. The spread is that of the {measure}.", measure=measure
        )
        if evaluation.classes is not None:
            description += tr(" Precision, recall, F1 and AUC are macro averages.")
        sheets.append(ResultSheet("comparison", _from_rows(rows, COMPARISON_FIELDS), description))
        if seeded := [(model["name"], np.array(model["seeds"])) for model in models if "seeds" in model]:
            sheets.append(
                ResultSheet(
                    "seeds", _to_frame(seeded), tr("The score ({measure}) with each seed.", measure=measure)
                )
            )
    return sheets


def _predictions(evaluation: Evaluation) -> Numbers:
    """Returns a row for each scored row, in the order of the file. It has every target, however many."""
    sizes = [len(fold.examples) for fold in evaluation.folds]
    numbers = [("row", evaluation.row_numbers), ("fold", np.repeat(np.arange(len(sizes)) + 1, sizes))]
    if isinstance(evaluation, Backtest):
        numbers.append(("steps ahead", evaluation.steps + 1))
    if evaluation.classes is None:
        for name, y, outputs in zip(
            target_names(evaluation), evaluation.y.T, evaluation.outputs.T, strict=True
        ):
            numbers += [(f"true {name}", y), (f"predicted {name}", outputs), (f"error {name}", outputs - y)]
    else:
        numbers += zip(("true", "predicted"), true_and_predicted_labels(evaluation), strict=True)
        numbers.append(("confidence", evaluation.outputs.max(axis=1)))
        if len(evaluation.classes) <= MAX_PROBABILITY_COLUMNS:
            names = [f"probability of {label}" for label in class_labels(evaluation)]
            numbers += zip(names, evaluation.outputs.T, strict=True)
    order = np.argsort(evaluation.positions, kind="stable")
    return [(name, values[order]) for name, values in numbers]


def _to_frame(numbers: Numbers) -> pl.DataFrame:
    names = distinct_names(name for name, _ in numbers)
    return pl.DataFrame({name: values for name, (_, values) in zip(names, numbers, strict=True)})


def _from_rows(rows: Sequence[Scores], fields: Sequence[str]) -> pl.DataFrame:
    """Returns a column for each of the fields that some row has."""
    used = [field for field in fields if any(field in row for row in rows)]
    return pl.DataFrame({field: [row.get(field) for row in rows] for field in used}, strict=False)
