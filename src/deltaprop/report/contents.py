"""A report's contents are worked out once. The page, the workbook and the figures only present them."""

from dataclasses import dataclass

import numpy as np

from deltaprop.language import translatable
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.class_scores import score_each_class
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import Fact
from deltaprop.report.chart import Chart, Numbers

TRAINING_CAUTION = translatable(
    "The model has learnt the training rows, so its score on them says nothing about new rows. "
    "A wide gap to the held-out rows is a sign of overfitting."
)


@dataclass(frozen=True)
class Report:
    evaluation: Evaluation
    scores: Scores
    charts: dict[str, Chart]
    model_facts: list[Fact]


def scores_by_class(evaluation: Evaluation) -> Numbers:
    """Returns each class's rows, precision, recall, F1 score and AUC. One that isn't defined is NaN."""
    names = (translatable("Rows"), translatable("Precision"), translatable("Recall"), "F1", "AUC")
    return [
        (translatable("Class"), np.array(evaluation.labels)),
        *zip(names, score_each_class(evaluation), strict=True),
    ]
