"""This module puts a comparison of models into a table and into sentences, for the terminal and the report.

A comparison is a list with the scores of each model. The first is the user's own.
"""

from deltaprop.language import tr, translatable
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.summary import Fact, criterion_key, format_score, format_with_spread, headline_error
from deltaprop.runtime.terminal import display_width, pad

MIN_ROWS_TO_JUDGE = 10  # The spread of fewer rows is itself a matter of luck.
# The table shows the criterion, and these scores beside it. In mixed units, an MAE would mean nothing.
OTHER_COLUMNS = {"rmse": ("mae", "mape", "r2"), "nrmse": ("mape", "r2"), "accuracy": ("f1", "auc")}
SPREAD_WORDS = {
    "folds": translatable("the folds"),
    "resamples": translatable("resamples of the scored rows (the bootstrap)"),
}


def comparison_table(comparison: list[Scores]) -> list[list[str]]:
    """Returns a header, and a row of texts for each model."""
    key = criterion_key(comparison[0])
    others = OTHER_COLUMNS[key]
    rows = [
        [
            tr("Model"),
            tr("Accuracy") if key == "accuracy" else key.upper(),
            *map(str.upper, others),
            tr("Seconds"),
        ]
    ]
    for entry in comparison:
        other_scores = [format_score(name, entry[name]) for name in others]
        rows.append(
            [tr(entry["name"]), format_with_spread(key, entry), *other_scores, f"{entry['seconds']:.2f}"]
        )
    return rows


def describe_comparison(scores: Scores) -> list[Fact]:
    """Returns the table as lines of text, and then the verdicts."""
    if "comparison" not in scores:
        return []
    rows = comparison_table(scores["comparison"])
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    header, *lines = ("  ".join(map(pad, row, widths)).rstrip() for row in rows)
    return [(tr("Others"), header), *(("", line) for line in lines), *describe_verdicts(scores)]


def describe_verdicts(scores: Scores) -> list[Fact]:
    """Returns what the comparison shows, and what the reader must know to trust it."""
    if "comparison" not in scores:
        return []
    comparison = scores["comparison"]
    facts = [(tr("Winner"), scores["comparison_verdict"])]
    if "init_verdict" in scores:
        facts.append((tr("Start"), scores["init_verdict"]))
    parts = tr(SPREAD_WORDS[comparison[0]["spread_over"]])
    spreads = tr("+/- is the standard deviation over {parts}.", parts=parts)
    if "init_verdict" in scores:
        spreads = tr(
            "+/- is the standard deviation over {parts}, and in the last two rows over the seeds.",
            parts=parts,
        )
    facts.append((tr("Note"), spreads))
    if "f1" in comparison[0]:
        facts.append((tr("Note"), tr("F1 and AUC are macro averages, in which each class counts alike.")))
    return facts + [
        (tr("Note"), f"{tr(entry['name'])}: {entry['note']}") for entry in comparison if "note" in entry
    ]


def name_winner(ours: Scores, peers: list[Scores]) -> str:
    """Returns one sentence on which model has the best score, and whether its lead may be luck."""
    best = min(peers, key=headline_error)
    if _value(best) == _value(ours):
        return tr(
            "This model ties with {name}, at {headline}.", name=tr(best["name"]), headline=_headline(ours)
        )
    if headline_error(best) < headline_error(ours):
        figures = tr(
            "{headline} against {value} for this model", headline=_headline(best), value=_value(ours)
        )
        return tr(
            "Another model wins: {name}, with {figures}. {gap}",
            name=tr(best["name"]),
            figures=figures,
            gap=_judge_gap(ours, best),
        )
    figures = tr(
        "{headline} against {value} for {name}",
        headline=_headline(ours),
        value=_value(best),
        name=tr(best["name"]),
    )
    return tr("This model is the best, with {figures}. {gap}", figures=figures, gap=_judge_gap(ours, best))


def judge_start(searched: Scores, random: Scores, start: str) -> str:
    """Returns one sentence on whether the search for starting weights helped, given both over some seeds."""
    figures = tr(
        "{headline} against {value}, as means of {count} seeds",
        headline=_headline(searched),
        value=_value(random),
        count=len(searched["seeds"]),
    )

    if not _is_beyond_spread(searched, random):
        return tr(
            "The {start} start shows no gain over a random start beyond the spread: {figures}.",
            start=start,
            figures=figures,
        )
    if headline_error(searched) < headline_error(random):
        return tr(
            "The {start} start is better than a random start, by more than the spread: {figures}.",
            start=start,
            figures=figures,
        )
    return tr(
        "The {start} start is worse than a random start, by more than the spread: {figures}.",
        start=start,
        figures=figures,
    )


def _judge_gap(first: Scores, second: Scores) -> str:
    if first["rows"] < MIN_ROWS_TO_JUDGE:
        return tr("With so few rows, that lead may be luck.")
    if _is_beyond_spread(first, second):
        return tr("That lead is larger than the spread.")
    return tr("That lead is within the spread, so it may be luck.")


def _is_beyond_spread(first: Scores, second: Scores) -> bool:
    gap = abs(headline_error(first) - headline_error(second))
    return bool(gap > max(first["spread"], second["spread"]))


def _headline(scores: Scores) -> str:
    key = criterion_key(scores)
    measure = tr("accuracy") if key == "accuracy" else key.upper()
    return tr("an {measure} of {value}", measure=measure, value=_value(scores))


def _value(scores: Scores) -> str:
    return format_score(criterion_key(scores), scores[criterion_key(scores)])
