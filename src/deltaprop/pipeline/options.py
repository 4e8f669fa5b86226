"""This module checks the keywords of `train` and `search`, and packs them into typed objects."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from deltaprop.checks import check_choice, check_count, check_level, check_number
from deltaprop.data.read_options import ColumnNames, ReadKeywords, ReadOptions
from deltaprop.engines.devices import device_named, gpu_name, is_foreign, is_on_cpu
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES
from deltaprop.models.model import Model, load
from deltaprop.pipeline.progress import Progress
from deltaprop.recipe import PRESETS, Overrides, RecipeOptions
from deltaprop.runtime.files import PathLike
from deltaprop.tables import classic_network
from deltaprop.tables.options import TableOptions
from deltaprop.training.choices import INIT_NAMES, choose_start
from deltaprop.training.weight_search import WEIGHT_SEARCHES, WeightSearch


class SearchKeywords(ReadKeywords, total=False):
    """`train` and `search` share these keywords. `train` documents them."""

    test: object
    test_sheet: str | int | None
    test_last: int | None
    kind: str | None
    task: str | None
    drop: ColumnNames
    keep: ColumnNames
    inputs: ColumnNames
    time: ColumnNames
    group: ColumnNames
    split: str | None
    level: float | None
    ahead: int | None
    series: ColumnNames
    known: ColumnNames
    lags: int | None
    seed: int | None
    output: PathLike | None
    report: PathLike | Sequence[PathLike] | None
    figures: PathLike | None
    figure_format: str | Sequence[str] | None
    verbose: bool
    lang: str | None
    scheduler: object


class TrainKeywords(SearchKeywords, total=False):
    """Only `train` has these keywords."""

    preset: str
    plain: bool
    hidden: int | Sequence[int] | None
    activation: str | None
    loss: str | None
    solver: str | None
    rate: float | None
    batch: int | None
    dropout: float | None
    epochs: int | None
    stop_after: int | None
    init: str | WeightSearch | None
    population: int | None
    generations: int | None
    compare: bool
    start_from: Model | PathLike | None
    callback: Callable[[Progress], object] | None
    checkpoint: PathLike | bool
    resume: PathLike | bool
    device: str | None


@dataclass(frozen=True)
class JobOptions:
    """This is all that the user said about a job. The fields are named after the keywords of `train`."""

    target: ColumnNames
    kind: str | None
    test: object
    test_last: int  # This is 0 if no rows are to be set aside.
    read: ReadOptions
    table: TableOptions
    level: float | None
    recipe_options: RecipeOptions
    stop_after: int | None
    seed: int | None
    start_from: Model | None
    output: PathLike | None
    report: PathLike | Sequence[PathLike] | None
    figures: PathLike | None
    figure_format: str | Sequence[str] | None
    compare: bool
    checkpoint: PathLike | bool
    resume: PathLike | bool
    verbose: bool
    callback: Callable[[Progress], object] | None
    scheduler: object
    device: str
    start_file: Path | None  # This is the file that `start_from` was loaded from.
    started: float = field(default_factory=time.perf_counter)


def parse_options(data: object, target: ColumnNames, keywords: TrainKeywords) -> JobOptions:
    """Returns the options, after refusing any that are out of range or at odds with each other."""
    test_last = keywords.get("test_last")
    if keywords.get("test") is not None and test_last is not None:
        raise SettingError(tr("Give --test or --test-last, not both."))
    if keywords.get("test_sheet") is not None and test_last is not None:
        raise SettingError(tr("Give --test-sheet or --test-last, not both."))
    seed = keywords.get("seed")
    stop_after = keywords.get("stop_after")
    start_from = keywords.get("start_from")
    start_file = None
    if isinstance(start_from, str | os.PathLike):
        start_from = load(start_from)
        start_file = start_from.path
    if not isinstance(start_from, Model | None):
        raise SettingError(
            tr(
                "start_from must be a model or its file, not {type_name}.",
                type_name=type(start_from).__name__,
            )
        )
    callback = keywords.get("callback")
    if callback is not None and not callable(callback):
        raise SettingError(tr("callback must be a function, which is called after each epoch."))
    return JobOptions(
        target=target,
        kind=keywords.get("kind"),
        test=keywords.get("test"),
        test_last=0 if test_last is None else check_count("test_last", test_last),
        read=ReadOptions(
            keywords.get("sheet"),
            keywords.get("encoding"),
            keywords.get("header"),
            keywords.get("decimal"),
            keywords.get("dates"),
            test_sheet=keywords.get("test_sheet"),
        ),
        table=TableOptions(
            task=keywords.get("task"),
            drop=keywords.get("drop"),
            keep=keywords.get("keep"),
            inputs=keywords.get("inputs"),
            time=keywords.get("time"),
            group=keywords.get("group"),
            split=keywords.get("split"),
            ahead=keywords.get("ahead"),
            series=keywords.get("series"),
            known=keywords.get("known"),
            lags=keywords.get("lags"),
        ),
        level=check_level(keywords.get("level")),
        recipe_options=_parse_recipe_options(keywords),
        stop_after=None if stop_after is None else check_count("stop_after", stop_after),
        seed=None if seed is None else check_count("seed", seed, least=0),
        start_from=start_from,
        output=keywords.get("output"),
        report=keywords.get("report"),
        figures=keywords.get("figures"),
        figure_format=keywords.get("figure_format"),
        compare=keywords.get("compare", False),
        checkpoint=keywords.get("checkpoint", False),
        resume=keywords.get("resume", False),
        verbose=keywords.get("verbose", True),
        callback=callback,
        scheduler=keywords.get("scheduler"),
        device=_choose_device(keywords.get("device"), data),
        start_file=start_file,
    )


def _parse_recipe_options(keywords: TrainKeywords) -> RecipeOptions:
    preset = check_choice("preset", keywords.get("preset", "default"), PRESETS)
    plain = keywords.get("plain", False)
    overrides = _parse_overrides(keywords) | _parse_start(keywords)
    classic_choices = classic_network.choose_layers(overrides, plain)
    return RecipeOptions(preset, plain, overrides | (classic_choices or {}), classic_choices)


def _parse_start(keywords: TrainKeywords) -> Overrides:
    """Returns the name of the init and, for a search, its settings."""
    init = keywords.get("init")
    population = keywords.get("population")
    generations = keywords.get("generations")
    search = None if init is None else choose_start(init)[1]
    if search is None and (population is not None or generations is not None):
        raise SettingError(
            tr("--population and --generations are for a search: add --init ga or --init pso.")
        )
    if init is None:
        return Overrides()
    if keywords.get("start_from") is not None:
        raise SettingError(tr("A model keeps its weights when it goes on: leave out --init, or --from."))
    if search is None:
        return Overrides(init=check_choice("init", init, INIT_NAMES))
    search = replace(
        search,
        population=search.population if population is None else population,
        generations=search.generations if generations is None else generations,
    )
    name = next(name for name, kind in WEIGHT_SEARCHES.items() if isinstance(search, kind))
    return Overrides(init=name, init_search=search)


def _parse_overrides(keywords: TrainKeywords) -> Overrides:
    overrides = Overrides()
    if (hidden := keywords.get("hidden")) is not None:
        sizes = np.atleast_1d(hidden).tolist()
        if sizes == [0]:  # As on the command line, 0 stands for no hidden layers.
            sizes = []
        overrides["hidden"] = tuple(check_count(tr("Each hidden size"), size) for size in sizes)
    if (activation := keywords.get("activation")) is not None:
        overrides["activation"] = activation
    if (loss := keywords.get("loss")) is not None:
        overrides["loss"] = loss
    if (solver := keywords.get("solver")) is not None:
        overrides["solver"] = check_choice("solver", solver, SOLVER_NAMES)
    if (rate := keywords.get("rate")) is not None:
        overrides["rate"] = check_number("rate", rate, "(0, inf)")
    if (batch := keywords.get("batch")) is not None:
        overrides["batch"] = check_count("batch", batch)
    if (dropout := keywords.get("dropout")) is not None:
        overrides["dropout"] = check_number("dropout", dropout, "[0, 1)")
    if (epochs := keywords.get("epochs")) is not None:
        overrides["epochs"] = check_count("epochs", epochs)
    if overrides.get("hidden") == () and (activation is not None or dropout):
        raise SettingError(
            tr("--activation and --dropout are for hidden layers: leave them out, or give some.")
        )
    if solver in FULL_BATCH_NAMES and (rate is not None or batch is not None):
        raise SettingError(
            tr(
                "{solver} uses all rows in each step, and finds its own step size: "
                "leave out --rate and --batch.",
                solver=solver,
            )
        )
    return overrides


def _choose_device(name: str | None, data: object) -> str:
    """Returns the named device if it is there. Without a name, it returns the one that the data is on."""
    x = data[0] if isinstance(data, tuple) and data else data
    if name is None and is_foreign(x) and not is_on_cpu(x):
        return gpu_name(x)
    is_gpu = name is not None and device_named(name) is not None
    return str(name) if is_gpu else "cpu"
