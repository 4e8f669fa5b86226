"""The commands on data and models: each is one call of the Python API, and printing."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import deltaprop
from deltaprop.data import input_files
from deltaprop.errors import MissingTargetError, SettingError
from deltaprop.metrics import summary
from deltaprop.models import Model
from deltaprop.runtime import files
from deltaprop.workflows.reporting import aligned


def train(**options: Any) -> None:
    _learn(deltaprop.train, **options)


def search(**options: Any) -> None:
    _learn(deltaprop.search, **options)


def _learn(learn: Callable[..., Model], data: list[str], as_json: bool, **options: Any) -> None:
    try:
        model = learn(_one(data), **options)
    except MissingTargetError as error:
        if len(error.columns) < 2 or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        model = learn(_one(data), **{**options, "target": _ask_for_target(error)})
    scores = model.scores
    if as_json:
        facts = {name: model.recipe[name] for name in ("task", "inputs", "dropped") if name in model.recipe}
        print(json.dumps({**scores, **facts, "model": str(model.path), "recipe": model.recipe}))
    else:
        lines = [] if scores.get("interrupted") else summary.lines(scores)
        lines += [("Report", scores["report"])] if "report" in scores else []
        print(aligned([*lines, ("Saved", f"{model.path}, after {scores['seconds']:.1f} s")]), flush=True)
    saved, source = files.quoted(model.path), " ".join(map(files.quoted, data))
    if scores.get("interrupted"):
        how = "the same command and --resume" if "checkpoint" in scores else ""
        _say(f"Go on with: {how or f'deltaprop train {source} --from {saved}'}")
        raise KeyboardInterrupt
    if model.encoding.kind == "table":
        rows = f"{source} --ahead 10" if options["lags"] else "NEW_ROWS"
        suggestions = [f"predict {saved} {rows} -o predictions.xlsx", f"export {saved} -o model.c"]
    else:
        tests = files.quoted(options["test"] or data[0]) if scores["scored_on"] == "test" else "NEW_DATA"
        suggestions = [f"predict {saved} {tests} -o predictions.csv", f"show {source}", "lab"]
        suggestions[1:1] = [f"read PHOTO --model {saved}"] * (model.encoding.kind == "handwriting")
    _say("\nTry next:" + "".join(f"\n  deltaprop {suggestion}" for suggestion in suggestions))


def _ask_for_target(error: MissingTargetError) -> str:
    _say("\n".join(f"{position:4}  {name}" for position, name in enumerate(error.columns)))
    print(
        "Which column is to be predicted? Give its number or its name: ", end="", file=sys.stderr, flush=True
    )
    answer = sys.stdin.readline().strip()
    if not answer:
        raise SettingError("No column was chosen: name one with --target.")
    return error.columns[int(answer)] if answer.isdecimal() and int(answer) < len(error.columns) else answer


def evaluate(model: str, data: list[str], report: str | None, as_json: bool, **options: Any) -> None:
    loaded = deltaprop.load(model)
    if report is not None:
        files.check_output(report, [Path(model).expanduser(), *input_files(_one(data))])
    loaded.assessment = loaded.assess(_one(data), **options)
    loaded.scores = loaded.assessment.scores
    print(json.dumps(loaded.scores) if as_json else aligned(summary.lines(loaded.scores)))
    if report is not None:
        _say(f"Saved the report to {loaded.report(report)}")


def predict(model: str, data: list[str], output: str | None, as_json: bool, **options: Any) -> None:
    from deltaprop.data import writing
    from deltaprop.workflows.predicting import predictions

    loaded, rows, doubts, first = deltaprop.load(model), 0, 0, ""
    if output is not None:
        writing.check_format(files.check_output(output, [Path(model).expanduser(), *input_files(_one(data))]))

    def counted() -> Iterator[Any]:
        nonlocal rows, doubts, first
        for frame in predictions(loaded, _one(data), **options):
            warned = frame["warning"].is_not_null().arg_true().to_list() if "warning" in frame else []
            if warned and not doubts:
                first = f"row {rows + warned[0] + 1}: {frame['warning'][warned[0]]}"
            rows, doubts = rows + len(frame), doubts + len(warned)
            yield frame

    if output is not None:
        writing.write_table(Path(output), counted())
        print(
            json.dumps({"rows": rows, "output": output})
            if as_json
            else f"Saved {rows:,} predictions to {output}"
        )
    elif as_json:
        pieces = [frame.to_dict(as_series=False) for frame in counted()]
        columns = {name: [cell for piece in pieces for cell in piece[name]] for name in pieces[0]}
        print(json.dumps({**columns, "rows": rows}, default=str))
    else:
        sys.stdout.writelines(writing.csv_parts(counted()))
    if doubts:
        _say(f"{doubts:,} of {rows:,} rows have a warning; the first is {first}.")


def export(model: str, output: str, as_json: bool) -> None:
    path = deltaprop.load(model).export(output)
    print(json.dumps({"output": str(path)}) if as_json else f"Saved {path}")


def show(data: str, target: str | None, output: str | None, count: int, as_json: bool) -> None:
    from deltaprop.images.sheet import to_png

    sheet = deltaprop.show(data, output, count=count, target=target)
    path = output or files.write(f"{files.stem_of(data)}-samples.png", to_png(sheet), replace=False)
    print(json.dumps({"output": str(path)}) if as_json else f"Saved the sheet to {path}")


def _one(data: list[str]) -> str | list[Path]:
    return data[0] if len(data) == 1 else list(map(Path, data))


def _say(message: str) -> None:
    print(message, file=sys.stderr)
