"""`train` and `search`: from data to a scored model, with the recipe chosen for you."""

import os
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.data import Samples, input_files, read_dataset, read_part
from deltaprop.data.loading import Target
from deltaprop.data.sorting import is_table
from deltaprop.engines.devices import device_named, is_foreign, is_on_cpu
from deltaprop.errors import SettingError
from deltaprop.models import Model, load
from deltaprop.models.recipes import PRESETS
from deltaprop.runtime.cluster import Cluster
from deltaprop.runtime.files import PathLike
from deltaprop.workflows.checkpoint import Checkpoint
from deltaprop.workflows.fitting import image_job
from deltaprop.workflows.means import Means
from deltaprop.workflows.reporting import Progress, Reporter
from deltaprop.workflows.running import Job, checkpoint_path, run_job, run_kept

WISHES = ("task", "drop", "keep", "lags", "test_last")
READING = ("sheet", "encoding", "header", "decimal", "dates")


def train(
    data: Any,
    target: Target = None,
    *,
    test: Any = None,
    preset: str = "default",
    hidden: int | Sequence[int] | None = None,
    activation: str | None = None,
    loss: str | None = None,
    solver: str | None = None,
    rate: float | None = None,
    batch: int | None = None,
    dropout: float | None = None,
    epochs: int | None = None,
    plain: bool = False,
    seed: int | None = None,
    start_from: Model | PathLike | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    verbose: bool = True,
    callback: Callable[[Progress], object] | None = None,
    checkpoint: PathLike | bool = False,
    resume: PathLike | bool = False,
    scheduler: Any = None,
    device: str | None = None,
    **table: Any,
) -> Model:
    """Trains on a table, on images, or on a pair (x, y). `model.scores` has the result.

    data: "mnist", a file, several files, a folder of images, or a data frame.
    target: the column or columns to predict, by name or by position from 0.
    test: data to score on. Without any, other networks are scored on rows that they never saw.
    preset: "fast", "default" or "best".
    hidden ... epochs: override the recipe, which ends up in `model.recipe`.
    plain: one network, with no deskewing and no distortion.
    start_from: a model whose weights, encoding and classes to go on from. It is left unchanged.
    output: a file to save to, or a folder to save in under a name that isn't taken.
    report: an HTML file to write.
    callback: gets a `Progress` after each epoch. To stop as Ctrl-C does, it raises KeyboardInterrupt.
    checkpoint: a file to keep the run in until it ends; True names one after the data.
    resume: the same, but it goes on from that file if it is there.
    scheduler: a Dask scheduler's address, or a client.
    device: "cuda" trains on a GPU, as does data that is on one.
    table: what a table means (task, drop, keep, lags, test_last), and how to read it (sheet,
        encoding, header, decimal, dates).

    After Ctrl-C the model so far is returned, and is saved too.
    """
    starts = [Path(start_from).expanduser()] if isinstance(start_from, str | os.PathLike) else []
    if hidden is not None:
        hidden = tuple(check_count("Each hidden size", size) for size in np.atleast_1d(hidden).tolist())
    options: dict[str, Any] = {"hidden": hidden, "activation": activation, "loss": loss, "solver": solver}
    options |= {"rate": rate, "batch": batch, "dropout": dropout, "epochs": epochs}
    given = {
        name: np.asarray(value).item() if np.isscalar(value) else value
        for name, value in options.items()
        if value is not None
    }
    check_choice("preset", preset, PRESETS)
    table, reporter, device = _table_options(table, test), Reporter(verbose, callback), _device(device, data)
    inputs, kept = [*input_files(data), *input_files(test), *starts], None
    if path := checkpoint_path(resume, checkpoint, data, inputs, output, report):
        wishes = {"target": target, "preset": preset, "plain": plain, "seed": seed}
        wishes |= {"--from": start_from is not None, "--test": test is not None}
        kept = Checkpoint(path, given | table | wishes, bool(resume))
        seed = kept.settings["seed"] = _seed(kept.settings["seed"])
        reporter.facts([("Resuming" if kept.is_resumed else "Keeping", f"the run in {path}")])

    def make_job(cluster: Cluster | None) -> Job:
        settings = given, preset, plain, _seed(seed), reporter, Means(device, cluster, kept)
        earlier: Any = load(starts[0]) if starts else start_from
        rows, test_rows = data, test
        if not is_table(data):
            rows, test_rows = read_dataset(data, target, earlier.encoding.form if earlier else "")
            if test is not None:
                test_rows = read_part(test, target, form=rows.form)
            elif table.get("test_last") or (test_rows is not None and test_rows.y is None):
                test_rows = None  # Kaggle's test file has no labels
        is_images = isinstance(rows, Samples) and rows.x.ndim > 2 and table.get("task") != "regression"
        if earlier.encoding.kind == "table" if earlier else not is_images:
            from deltaprop.workflows.tables.job import TableJob
            from deltaprop.workflows.tables.large import LargeJob

            problem = _understand(rows, target, test_rows, table, earlier and earlier.schema, cluster)
            return (LargeJob if problem.pieces else TableJob)(problem, *settings, earlier)
        if not isinstance(rows, Samples):
            rows, test_rows = (
                read_part(data, target, test=False),
                None if test is None else read_part(test, target),
            )
        if unsuited := set(table) - {"task", "test_last"}:
            raise SettingError(f"The data is images, and --{min(unsuited)} is for tables: leave it out.")
        return image_job(data, rows, test_rows, table.get("test_last"), earlier, *settings)

    run = partial(run_job, make_job, data, inputs, output, report, verbose, scheduler)
    return run() if kept is None else run_kept(run, kept)


def search(
    data: Any,
    target: Target = None,
    *,
    seconds: float = 60,
    test: Any = None,
    seed: int | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    verbose: bool = True,
    scheduler: Any = None,
    **table: Any,
) -> Model:
    """Like `train` on a table, but it tries other sizes, rates and regularisation for about `seconds`.

    `model.recipe["search"]` lists every candidate, the best first.
    """
    seconds, table = check_number("seconds", seconds, "(0, inf)"), _table_options(table, test)

    def make_job(cluster: Cluster | None) -> Job:
        from deltaprop.workflows.tables.search import SearchJob

        if not is_table(data):
            raise SettingError("search is for tables: for images, use train with --preset best.")
        problem = _understand(data, target, test, table, None, cluster, False)
        return SearchJob(
            problem,
            {},
            "default",
            False,
            _seed(seed),
            Reporter(verbose),
            Means(cluster=cluster),
            seconds=seconds,
        )

    return run_job(
        make_job, data, [*input_files(data), *input_files(test)], output, report, verbose, scheduler
    )


def _seed(seed: int | None) -> int:
    return secrets.randbelow(10**6) if seed is None else check_count("seed", seed, least=0)


def _device(device: str | None, data: Any) -> str:
    x = data[0] if isinstance(data, tuple) and data else data
    if device is None and is_foreign(x) and not is_on_cpu(x):
        return f"cuda:{x.__dlpack_device__()[1]}"
    return str(device) if device_named(device or "cpu") else "cpu"


def _table_options(options: dict[str, Any], test: Any) -> dict[str, Any]:
    if test is not None and options.get("test_last") is not None:
        raise SettingError("Give --test or --test-last, not both.")
    return {
        check_choice("option", name, WISHES + READING): value
        for name, value in options.items()
        if value is not None
    }


def _understand(data: Any, target: Target, test: Any, options: dict[str, Any], *others: Any) -> Any:
    from deltaprop.data.read_options import ReadOptions
    from deltaprop.workflows.tables.problem import Wishes, understand

    wishes, reading = ({name: options.get(name) for name in names} for names in (WISHES, READING))
    return understand(data, Wishes(target, test, **wishes, reading=ReadOptions(**reading)), *others)
