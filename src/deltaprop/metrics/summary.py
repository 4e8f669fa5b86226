"""This module puts scores into words, for the terminal and the report alike."""

from deltaprop.metrics.accumulator import Scores

Fact = tuple[str, str]  # This is a heading and its text. An empty heading goes on from the line before.
_NUMBER_FORMATS = {"accuracy": ".2%", "mape": ".2%", "r2": ".4f"}


def describe_scores(scores: Scores) -> list[Fact]:
    name = "rmse" if "rmse" in scores else "accuracy"
    heading = "RMSE" if name == "rmse" else "Accuracy"
    if scores[name] is None:
        return [(heading, "not measured, for lack of unseen samples: give some with --test")]

    headline = _format_score(name, scores[name])
    if "spread" in scores:
        rounded_spread = float(f"{scores['spread']:.2g}")
        headline += f" +/- {_format_score(name, rounded_spread)}"
    headline += f" on {_describe_rows(scores)}"
    if "errors" in scores:
        headline += f" ({scores['errors']:,} wrong)"
    facts = [(heading, headline)]

    if "targets" in scores:
        for target, own_scores in scores["targets"].items():
            facts.append(
                ("", f"{target}: RMSE {_format_score(name, own_scores[name])}, {_other_scores(own_scores)}")
            )
    elif name == "rmse":
        facts.append(("", _other_scores(scores)))
    if "baseline" in scores:
        linear = _format_score(name, scores["linear"][name])
        trivial = _format_score(name, scores["baseline"][name])
        facts.append(
            ("Compare", f"{linear} for a linear model, and {trivial} for {scores['baseline']['rule']}")
        )
    if "seen_rows" in scores:
        share = "all" if scores["seen_rows"] == scores["rows"] else f"{scores['seen_rows']:,}"
        facts.append(("Beware", f"the model was trained on {share} of these rows, so the score flatters it"))
    return facts + [("Note", note) for note in scores.get("notes", ())]


def align_facts(facts: list[Fact]) -> str:
    """Returns a line for each fact, with the texts in one column."""
    lines = [(f"{heading}:" if heading else "").ljust(10) + text for heading, text in facts]
    return "\n".join(lines)


def _format_score(name: str, value: float | None) -> str:
    return "n/a" if value is None else format(value, _NUMBER_FORMATS.get(name, ".5g"))


def _describe_rows(scores: Scores) -> str:
    rows = f"{scores['rows']:,}"
    scored_on = scores.get("scored_on")
    if scored_on == "cross-validation":
        return f"{rows} rows, each held out in one of {len(scores['folds'])} folds"
    return f"{rows} {scored_on} samples" if scored_on else f"{rows} samples"


def _other_scores(scores: Scores) -> str:
    return ", ".join(f"{name.upper()} {_format_score(name, scores[name])}" for name in ("mae", "mape", "r2"))
