"""Scores in words, for the terminal and the page alike."""

from typing import Any


def figure(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return (
        f"{value:.2%}" if name in ("accuracy", "mape") else f"{value:.4f}" if name == "r2" else f"{value:.5g}"
    )


def where_scored(scores: dict[str, Any]) -> str:
    rows, kind = f"{scores['rows']:,}", scores.get("scored_on")
    if kind == "cross-validation":
        return f"{rows} rows, each held out in one of {len(scores['folds'])} folds"
    return f"{rows} {kind} samples" if kind else f"{rows} samples"


def lines(scores: dict[str, Any]) -> list[tuple[str, str]]:
    """Pairs of a heading and its text."""
    name = "rmse" if "rmse" in scores else "accuracy"
    heading = "RMSE" if name == "rmse" else "Accuracy"
    if scores[name] is None:
        return [(heading, "not measured, for lack of unseen samples: give some with --test")]
    spread = f" +/- {figure(name, float(format(scores['spread'], '.2g')))}" if "spread" in scores else ""
    wrong = f" ({scores['errors']:,} wrong)" if "errors" in scores else ""
    found = [(heading, f"{figure(name, scores[name])}{spread} on {where_scored(scores)}{wrong}")]
    if "targets" in scores:
        found += [
            ("", f"{target}: RMSE {figure(name, each[name])}, {_others(each)}")
            for target, each in scores["targets"].items()
        ]
    elif name == "rmse":
        found.append(("", _others(scores)))
    if "baseline" in scores:
        linear, trivial = (figure(name, scores[each][name]) for each in ("linear", "baseline"))
        found.append(
            ("Compare", f"{linear} for a linear model, and {trivial} for {scores['baseline']['rule']}")
        )
    if seen := scores.get("seen_rows"):
        share = "all of" if seen == scores["rows"] else f"{seen:,} of"
        found.append(("Beware", f"the model was trained on {share} these rows, so the score flatters it"))
    return found + [("Note", note) for note in scores.get("notes", ())]


def _others(scores: dict[str, Any]) -> str:
    return ", ".join(f"{name.upper()} {figure(name, scores[name])}" for name in ("mae", "mape", "r2"))
