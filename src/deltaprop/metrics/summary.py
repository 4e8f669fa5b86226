"""This module puts scores into words, for the terminal and the report alike."""

from deltaprop.language import tr, translatable
from deltaprop.metrics.accumulator import Scores
from deltaprop.runtime.terminal import pad

Fact = tuple[str, str]  # This is a heading and its text. An empty heading goes on from the line before.
_NUMBER_FORMATS = {
    "accuracy": ".2%",
    "mape": ".2%",
    "r2": ".4f",
    "f1": ".4f",
    "auc": ".4f",
    "scaled_mae": ".2%",
}
MAX_WRITTEN_IN_FULL = 1e12
RIVALS = ("linear", "baseline", "season")
MIN_DIFFERENCE = 0.05  # Errors that differ by a smaller share count as equal.
NRMSE_MEANING = translatable(
    "the errors in standard deviations of each target, so that all targets count alike"
)


def describe_scores(scores: Scores) -> list[Fact]:
    name = headline_key(scores)
    heading = "RMSE" if name == "rmse" else tr("Accuracy")
    if scores[name] is None:
        return [(heading, tr("not measured, for lack of unseen samples: give some with --test"))]

    headline = tr("{score} on {rows}", score=format_with_spread(name, scores), rows=_describe_rows(scores))
    if "errors" in scores:
        headline = tr("{headline} ({errors:,} wrong)", headline=headline, errors=scores["errors"])
    facts = [(heading, headline)]

    if "targets" in scores:
        for target, own_scores in scores["targets"].items():
            facts.append(
                ("", f"{target}: RMSE {format_score(name, own_scores[name])}, {_other_scores(own_scores)}")
            )
        if criterion_key(scores) == "nrmse":
            facts.append(("", f"NRMSE {format_score('nrmse', scores['nrmse'])}: {tr(NRMSE_MEANING)}"))
    elif name == "rmse":
        facts.append(("", _other_scores(scores)))
    if scores.get("split", "random") != "random":
        facts.append(("", tr("That answers: {question}", question=scores["question"])))
    if "other_split" in scores:
        other = scores["other_split"]
        figures = f"{heading} {format_score(name, other[name])}"
        if "r2" in other:
            figures += f" (R2 {format_score('r2', other['r2'])})"
        facts.append(
            (tr("Or"), tr("{figures} answers: {question}", figures=figures, question=other["question"]))
        )
    if len(scores.get("by_step", ())) > 1:
        facts.append(("", _describe_steps(scores["by_step"])))
    if any(key in scores for key in RIVALS):
        facts.append((tr("Compare"), _compare_with_rivals(scores)))
    if "verdict" in scores:
        facts.append((tr("Verdict"), scores["verdict"]))
    if "seen_rows" in scores:
        caution = tr(
            "the model was trained on {seen_rows:,} of these rows, so the score flatters it",
            seen_rows=scores["seen_rows"],
        )
        if scores["seen_rows"] == scores["rows"]:
            caution = tr("the model was trained on all of these rows, so the score flatters it")
        facts.append((tr("Beware"), caution))
    return facts + [(tr("Note"), note) for note in scores.get("notes", ())]


def _compare_with_rivals(scores: Scores) -> str:
    """Lists the other rules' scores, of the kind that the verdict goes by."""
    rivals = [(scores[key], scores[key].get("rule", tr("a linear model"))) for key in RIVALS if key in scores]
    key = criterion_key(scores)
    heading = "NRMSE " if key == "nrmse" else ""
    if "scaled_mae" in scores:
        key = "scaled_mae"
        heading = tr("MAE as a share of the series' size: ")
        rivals.insert(0, (scores, tr("this model")))
    return heading + list_in_words(
        [tr("{score} for {rule}", score=format_score(key, own[key]), rule=rule) for own, rule in rivals]
    )


def list_in_words(phrases: list[str]) -> str:
    """Returns a text like "a, b, and c"."""
    if len(phrases) == 1:
        return phrases[0]
    return tr("{first}, and {last}", first=tr(", ").join(phrases[:-1]), last=phrases[-1])


def headline_key(scores: Scores) -> str:
    return "rmse" if "rmse" in scores else "accuracy"


def criterion_key(scores: Scores) -> str:
    """Returns the name of the score by which models are ranked. A forecast has a scaled error of its own."""
    return "nrmse" if "nrmse" in scores and "scaled_mae" not in scores else headline_key(scores)


def format_with_spread(name: str, scores: Scores) -> str:
    """Returns one of the scores, with the spread if there is one."""
    if "spread" not in scores:
        return format_score(name, scores[name])
    rounded_spread = float(f"{scores['spread']:.2g}")
    return f"{format_score(name, scores[name])} +/- {format_score(name, rounded_spread)}"


def headline_error(scores: Scores) -> float:
    """Returns the RMSE, or the share of wrong classes. Several targets or series count alike."""
    if "scaled_mae" in scores:
        return float(scores["scaled_mae"])
    return float(scores[criterion_key(scores)] if "rmse" in scores else 1 - scores["accuracy"])


def give_verdict(scores: Scores) -> str:
    """Returns one sentence on how a model compares with the trivial guess and the linear model."""
    error = headline_error(scores)
    best_guess = min((scores[key] for key in ("baseline", "season") if key in scores), key=headline_error)
    guess = best_guess["rule"]
    trivial = headline_error(best_guess)
    if error >= (1 - MIN_DIFFERENCE) * trivial:
        return tr("The model is no better than {guess}, so don't rely on it for new rows.", guess=guess)
    gain = _describe_gain(error, trivial)
    linear = headline_error(scores["linear"])
    rule = scores["linear"].get("rule")  # Only the linear model of a comparison has a name of its own.
    if error < (1 - MIN_DIFFERENCE) * linear:
        return tr(
            "The model has {gain} than {guess}, and {gain_over_linear} than {rule}.",
            gain=gain,
            guess=guess,
            gain_over_linear=_describe_gain(error, linear),
            rule=rule or tr("a linear model"),
        )
    if (1 - MIN_DIFFERENCE) * error > linear:
        return tr(
            "The model has {gain} than {guess}, but {rule} did better on these rows.",
            gain=gain,
            guess=guess,
            rule=rule or tr("a linear model (--hidden 0)"),
        )
    return tr(
        "The model has {gain} than {guess}, and about as much as {rule}.",
        gain=gain,
        guess=guess,
        rule=rule or tr("a linear model"),
    )


def _describe_gain(error: float, other_error: float) -> str:
    gain = 1 - error / other_error
    return tr("{gain:.0%} less error", gain=gain) if gain < 0.99 or not error else tr("over 99% less error")


def align_facts(facts: list[Fact]) -> str:
    """Returns a line for each fact, with the texts in one column."""
    lines = [pad(tr("{heading}:", heading=heading) if heading else "", 10) + text for heading, text in facts]
    return "\n".join(lines)


def format_score(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return format(value, _NUMBER_FORMATS[name]) if name in _NUMBER_FORMATS else format_quantity(value)


def format_quantity(value: float) -> str:
    """Gives five digits. A price such as 315,812 is written in full, since an exponent is hard to read."""
    text = f"{value:.5g}"
    return f"{value:,.0f}" if "e+" in text and abs(value) < MAX_WRITTEN_IN_FULL else text


def _describe_rows(scores: Scores) -> str:
    rows = f"{scores['rows']:,}"
    scored_on = scores.get("scored_on")
    if "by_step" in scores and len(scores["by_step"]) > 1:
        steps = len(scores["by_step"])
        if scored_on == "last":
            return tr(
                "{rows} forecasts of the last rows, from 1 to {steps:,} steps ahead", rows=rows, steps=steps
            )
        if scored_on == "test":
            return tr(
                "{rows} forecasts of the test rows, from 1 to {steps:,} steps ahead", rows=rows, steps=steps
            )
        return tr("{rows} forecasts, from 1 to {steps:,} steps ahead", rows=rows, steps=steps)
    if scored_on == "cross-validation" and scores.get("split") == "group":
        return tr(
            "{rows} rows, each held out with its whole group in one of {count} folds",
            rows=rows,
            count=len(scores["folds"]),
        )
    if scored_on == "cross-validation":
        return tr("{rows} rows, each held out in one of {count} folds", rows=rows, count=len(scores["folds"]))
    if scored_on == "last" and "folds" in scores:
        return tr(
            "the last {rows} rows, in {count} stretches, each predicted from earlier rows",
            rows=rows,
            count=len(scores["folds"]),
        )
    if scored_on == "last":
        return tr("the last {rows} rows", rows=rows)
    if scored_on == "test":
        return tr("{rows} test samples", rows=rows)
    if scored_on == "held-out":
        return tr("{rows} held-out samples", rows=rows)
    return (
        tr("{rows} {scored_on} samples", rows=rows, scored_on=scored_on)
        if scored_on
        else tr("{rows} samples", rows=rows)
    )


def _describe_steps(errors: list[float]) -> str:
    steps = sorted({1, (1 + len(errors)) // 2, len(errors)})
    return "MAE " + ", ".join(
        tr("{score} at step {step}", score=format_score("mae", errors[step - 1]), step=step) for step in steps
    )


def _other_scores(scores: Scores) -> str:
    return ", ".join(f"{name.upper()} {format_score(name, scores[name])}" for name in ("mae", "mape", "r2"))
