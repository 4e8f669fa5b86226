"""The commands on data and models: each is one call of the Python API, and printing."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import deltaprop
from deltaprop import files
from deltaprop.data import input_files
from deltaprop.workflows.predicting import prediction_columns, to_csv


def train(data: str, as_json: bool, **options: Any) -> None:
    model = deltaprop.train(data, **options)
    scores = model.scores
    if as_json:
        print(json.dumps({**scores, "model": str(model.path), "recipe": model.recipe}))
    else:
        if not scores.get("interrupted"):
            print(_describe(scores, f"{scores['scored_on']} samples"))
        print(f"Saved:    {model.path}, after {scores['seconds']:.1f} s", flush=True)
    saved, source = _quoted(model.path), _quoted(data)
    if scores.get("interrupted"):
        _say(f"Go on with: deltaprop train {source} --from {saved}")
        raise KeyboardInterrupt
    tests = _quoted(options["test"] or data) if scores["scored_on"] == "test" else "NEW_DATA"
    _say(
        "\nTry next:\n"
        f"  deltaprop predict {saved} {tests} -o predictions.csv\n"
        f"  deltaprop show {source}\n"
        "  deltaprop lab"
    )


def evaluate(model: str, data: str, target: str | None, as_json: bool) -> None:
    scores = deltaprop.load(model).evaluate(data, target=target)
    print(json.dumps(scores) if as_json else _describe(scores, "samples"))


def predict(model: str, data: str, target: str | None, output: str | None, as_json: bool) -> None:
    loaded = deltaprop.load(model)
    if output is not None:
        files.check_output(output, [Path(model).expanduser(), *input_files(data)])
    columns = prediction_columns(loaded, data, target)
    rows = len(next(iter(columns.values())))
    if output is None:
        print(json.dumps({"rows": rows, **columns}) + "\n" if as_json else to_csv(columns), end="")
        return
    text = to_csv(columns)
    files.write(output, text.encode("ascii" if text.isascii() else "utf-8-sig"))  # Excel needs the mark
    print(
        json.dumps({"rows": rows, "output": output}) if as_json else f"Saved {rows:,} predictions to {output}"
    )


def show(data: str, target: str | None, output: str | None, count: int, as_json: bool) -> None:
    from deltaprop.images.sheet import to_png

    sheet = deltaprop.show(data, output, count=count, target=target)
    path = output or files.write(f"{files.stem_of(data)}-samples.png", to_png(sheet), replace=False)
    print(json.dumps({"output": str(path)}) if as_json else f"Saved the sheet to {path}")


def _describe(scores: dict[str, Any], samples: str) -> str:
    if "rmse" in scores:
        return f"RMSE:     {scores['rmse']:.6g} on {scores['rows']:,} {samples}"
    if scores["accuracy"] is None:
        return "Accuracy: not measured, for lack of unseen samples: give some with --test"
    return f"Accuracy: {scores['accuracy']:.2%} on {scores['rows']:,} {samples} ({scores['errors']:,} wrong)"


def _quoted(path: object) -> str:
    """So that a suggested command can be pasted, whatever the file is called."""
    name = os.path.join(os.curdir, str(path)) if str(path).startswith("-") else str(path)  # noqa: PTH118
    return subprocess.list2cmdline([name]) if sys.platform == "win32" else shlex.quote(name)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
