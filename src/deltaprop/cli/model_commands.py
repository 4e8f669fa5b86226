"""These are the commands on data and models. Each one calls the Python API, and prints the result."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import deltaprop
from deltaprop.cli.messages import tell_user
from deltaprop.data.read_options import ColumnNames, ReadKeywords, ReadOptions
from deltaprop.errors import MissingTargetError, SettingError
from deltaprop.language import tr, translatable
from deltaprop.metrics.comparison import describe_comparison
from deltaprop.metrics.summary import align_facts, describe_scores
from deltaprop.models.model import Model, at_level
from deltaprop.report.destinations import check_destinations
from deltaprop.runtime import files
from deltaprop.runtime.cluster import connect

if TYPE_CHECKING:
    import polars as pl

    from deltaprop.pipeline.options import SearchKeywords, TrainKeywords


_HEADINGS = {
    "report": translatable("Report"),
    "workbook": translatable("Workbook"),
    "figures": translatable("Figures"),
}
_SAVED = {
    "report": translatable("Saved the report to {path}"),
    "workbook": translatable("Saved the workbook to {path}"),
    "figures": translatable("Saved the figures to {path}"),
}


def train(data: list[str], target: ColumnNames, as_json: bool, **keywords: "Unpack[TrainKeywords]") -> None:
    model = _learn(partial(deltaprop.train, _as_data(data), **keywords), target, keywords)
    _finish(model, data, keywords, as_json)


def search(
    data: list[str], target: ColumnNames, seconds: float, as_json: bool, **keywords: "Unpack[SearchKeywords]"
) -> None:
    model = _learn(partial(deltaprop.search, _as_data(data), seconds=seconds, **keywords), target, keywords)
    _finish(model, data, keywords, as_json)


def evaluate(
    model_file: str,
    data: list[str],
    target: ColumnNames,
    report: list[str] | None,
    figures: str | None,
    figure_format: str | None,
    as_json: bool,
    **read: Unpack[ReadKeywords],
) -> None:
    model = deltaprop.load(model_file)
    predictor = model.open_data(_as_data(data), target, ReadOptions(**read))

    def list_inputs() -> Iterator[Path]:
        return chain([Path(model_file).expanduser()], predictor.source.files())

    destinations = check_destinations(report, figures, figure_format, list_inputs)
    evaluation = predictor.evaluate()
    scores = evaluation.scores
    print(json.dumps(scores) if as_json else align_facts(describe_scores(scores)))
    if destinations:
        from deltaprop.models.reporting import make_report, write_report  # Matplotlib is slow to import.

        written = write_report(make_report(model, model.recipe, evaluation, scores), destinations)
        for name, path in written.items():
            tell_user(tr(_SAVED[name], path=path))


def predict(
    model_file: str,
    data: list[str],
    target: ColumnNames,
    output: str | None,
    ahead: int | None,
    level: float | None,
    scheduler: str | None,
    as_json: bool,
    **read: Unpack[ReadKeywords],
) -> None:
    from deltaprop.data import writing  # Polars is slow to import, and the other commands may not need it.

    model = at_level(deltaprop.load(model_file), level)
    predictor = model.open_data(_as_data(data), target, ReadOptions(**read))
    if output is not None:
        inputs = chain([Path(model_file).expanduser()], predictor.source.files())
        writing.check_table_output(Path(output), inputs)
    _silence_dask(scheduler)
    counter = _WarningCounter()
    with connect(scheduler) as cluster:
        for_sheet = output is not None and writing.is_workbook(Path(output))
        frames = counter.count(predictor.frames(ahead, cluster, for_sheet))
        if output is not None:
            writing.write_table(Path(output), frames)
            saved = tr("Saved {rows:,} predictions to {output}", rows=counter.rows, output=output)
            print(json.dumps({"rows": counter.rows, "output": output}) if as_json else saved)
        elif as_json:
            columns: dict[str, list[object]] = {}
            for frame in frames:
                for column in frame:
                    columns.setdefault(column.name, []).extend(column.to_list())
            print(json.dumps({**columns, "rows": counter.rows}, default=str))
        else:
            sys.stdout.writelines(writing.csv_parts(frames))
    if counter.warnings:
        tell_user(
            tr(
                "{warnings:,} of {rows:,} rows have a warning; the first is {first}.",
                warnings=counter.warnings,
                rows=counter.rows,
                first=counter.first,
            )
        )


def export(model_file: str, output: str, as_json: bool) -> None:
    path = deltaprop.load(model_file).export(output)
    print(json.dumps({"output": str(path)}) if as_json else tr("Saved {path}", path=path))


def show(data: str, target: str | None, output: str | None, count: int, as_json: bool) -> None:
    from deltaprop.images.sheet import to_png  # The other commands don't need Pillow.

    sheet = deltaprop.show(data, output, count=count, target=target)
    path = output or files.write(f"{files.output_stem(data)}-samples.png", to_png(sheet), replace=False)
    print(json.dumps({"output": str(path)}) if as_json else tr("Saved the sheet to {path}", path=path))


class _WarningCounter:
    """This counts the rows and the warnings of predictions, as they pass by on their way out."""

    def __init__(self) -> None:
        self.rows = 0
        self.warnings = 0
        self.first = ""

    def count(self, frames: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
        for frame in frames:
            warned_rows = frame["warning"].is_not_null().arg_true().to_list() if "warning" in frame else []
            if warned_rows and not self.warnings:
                self.first = tr(
                    "prediction {number}: {warning}",
                    number=self.rows + warned_rows[0] + 1,
                    warning=frame["warning"][warned_rows[0]],
                )
            self.rows += len(frame)
            self.warnings += len(warned_rows)
            yield frame


def _learn(learn: Callable[[ColumnNames], Model], target: ColumnNames, keywords: "SearchKeywords") -> Model:
    """Runs `train` or `search`. If the target is missing and there is a terminal, it asks for one."""
    _silence_dask(keywords["scheduler"])
    try:
        return learn(target)
    except MissingTargetError as error:
        is_terminal = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
        if len(error.columns) < 2 or not is_terminal:
            raise
        return learn(_ask_for_target(list(error.columns)))


def _ask_for_target(columns: list[str]) -> str:
    for position, name in enumerate(columns):
        tell_user(f"{position:4}  {name}")
    tell_user(tr("Which column is to be predicted? Give its number or its name: "), end="")
    answer = sys.stdin.readline().strip()
    if not answer:
        raise SettingError(tr("No column was chosen: name one with --target."))
    is_position = answer.isdecimal() and int(answer) < len(columns)
    return columns[int(answer)] if is_position else answer


def _finish(model: Model, data: list[str], keywords: "SearchKeywords", as_json: bool) -> None:
    """Prints the result of `train` or `search`, and what the user might do next."""
    scores = model.scores
    is_interrupted = "interrupted" in scores
    if as_json:
        inferred = {
            name: model.recipe[name] for name in ("task", "inputs", "dropped") if name in model.recipe
        }
        print(json.dumps({**scores, **inferred, "model": str(model.path), "recipe": model.recipe}))
    else:
        facts = describe_scores(scores) + describe_comparison(scores) if "scored_on" in scores else []
        facts += [(tr(heading), scores[key]) for key, heading in _HEADINGS.items() if key in scores]
        facts.append(
            (tr("Saved"), tr("{path}, after {seconds:.1f} s", path=model.path, seconds=scores["seconds"]))
        )
        print(align_facts(facts), flush=True)

    quoted_data = " ".join(map(files.quoted, data))
    if is_interrupted:
        warm_start = f"deltaprop train {quoted_data} --from {files.quoted(model.path)}"
        if "checkpoint" in scores:
            tell_user(tr("Go on with: the same command and --resume"))
        else:
            tell_user(tr("Go on with: {warm_start}", warm_start=warm_start))
        raise KeyboardInterrupt  # This gives the command the exit status of Ctrl-C.
    tell_user(tr("\nTry next:"))
    for command in _next_commands(model, quoted_data, keywords):
        tell_user(f"  deltaprop {command}")


def _next_commands(model: Model, quoted_data: str, keywords: "SearchKeywords") -> list[str]:
    saved = files.quoted(model.path)
    if model.encoding.kind == "table":
        rows = f"{quoted_data} --ahead 10" if keywords["lags"] else "NEW_ROWS"
        rows = quoted_data if keywords["ahead"] else rows
        return [f"predict {saved} {rows} -o predictions.xlsx", f"export {saved} -o model.c"]
    images = "NEW_DATA"
    if model.scores["scored_on"] == "test":
        images = files.quoted(keywords["test"]) if keywords["test"] else quoted_data
    commands = [f"predict {saved} {images} -o predictions.csv"]
    if model.encoding.kind == "handwriting":
        commands.append(f"read PHOTO --model {saved}")
    return [*commands, f"show {quoted_data}", "lab"]


def _silence_dask(scheduler: object) -> None:
    """Dask and the libraries under it log a lost connection with its traceback, but we print one sentence."""
    if scheduler is not None:
        logging.disable(logging.ERROR)


def _as_data(names: list[str]) -> str | list[Path]:
    """A single name stays text, so that "mnist" can mean the built-in digits."""
    return names[0] if len(names) == 1 else [Path(name) for name in names]
