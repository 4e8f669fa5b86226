"""`train`: from data to a scored model, with the recipe chosen for you."""

import os
import secrets
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop import files
from deltaprop.data import input_files, read_dataset, read_part
from deltaprop.data.loading import Target
from deltaprop.files import PathLike
from deltaprop.models import Model, load
from deltaprop.models.file import SUFFIX
from deltaprop.settings import check_count
from deltaprop.workflows.fitting import Job, find_classes
from deltaprop.workflows.reporting import Reporter


def train(
    data: Any,
    target: Target = None,
    *,
    test: Any = None,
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
    verbose: bool = True,
) -> Model:
    """Trains a classifier on "mnist", a file or folder that `load_data` reads, or arrays (x, y).

    test: data to score on; by default the data's own test part. With neither, a first network is
        scored on a tenth of the samples that it never saw, and the model then learns from all.
    hidden ... epochs: override the recipe, which ends up in `model.recipe`.
    plain: no deskewing and no distortion.
    start_from: a model whose weights, encoding and classes to go on from. It is left unchanged.
    output: a file to save to, or a folder to save in under a name that isn't taken.

    `model.scores` has the result. After Ctrl-C the model so far is returned, and is saved too.
    """
    started, reporter = time.perf_counter(), Reporter(verbose)
    starts = [Path(start_from)] if isinstance(start_from, str | os.PathLike) else []
    destination = _destination(output, data, [*input_files(data), *input_files(test), *starts])
    earlier = load(starts[0]) if starts else start_from
    assert earlier is None or isinstance(earlier, Model)
    seed = secrets.randbelow(10**6) if seed is None else check_count("seed", seed, least=0)
    if hidden is not None:
        hidden = tuple(check_count("Each hidden size", size) for size in np.atleast_1d(hidden).tolist())
    options: dict[str, Any] = {"hidden": hidden, "activation": activation, "loss": loss, "solver": solver}
    options |= {"rate": rate, "batch": batch, "dropout": dropout, "epochs": epochs}
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in options.items()
        if value is not None
    }

    training, testing = read_dataset(data, target)
    testing = testing if test is None else read_part(test, target)
    if testing is not None and testing.y is None and test is None:
        testing = None  # Kaggle's test file has no labels
    job = Job(find_classes(training, earlier), given, plain, seed, earlier, reporter)
    reporter.data(data, training, testing, len(job.classes))
    try:
        job.run(training, testing)
    except KeyboardInterrupt:
        if job.model is None:
            raise
        job.model.scores = {"interrupted": True}
        if not verbose:
            warnings.warn("Training was interrupted: the model is as far as it got.", stacklevel=2)
        reporter.say("Interrupted: keeping the model as far as it got.")
    assert job.model is not None
    if destination is not None:  # a half-trained model replaces nothing
        job.model.save(destination[0], replace=destination[1] and not job.model.scores.get("interrupted"))
    job.model.scores["seconds"] = round(time.perf_counter() - started, 3)
    return job.model


def _destination(output: PathLike | None, data: Any, inputs: list[Path]) -> tuple[Path, bool] | None:
    """The file to save to, and whether it may replace one."""
    if output is None:
        return None
    folder = Path(output).expanduser()
    if not (folder.is_dir() or str(output).endswith(("/", os.sep))):
        return files.check_output(output, inputs), True
    files.check_folder(folder)
    return folder / f"{files.stem_of(data)}{SUFFIX}", False
