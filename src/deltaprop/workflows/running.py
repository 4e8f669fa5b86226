"""Running a job, and saving what it made: even after Ctrl-C, and never over an input."""

import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from deltaprop.data.sorting import is_paths, paths_of
from deltaprop.errors import DivergenceError, SettingError
from deltaprop.models import Model
from deltaprop.models.file import SUFFIX
from deltaprop.runtime import files
from deltaprop.runtime.cluster import Cluster, connected
from deltaprop.runtime.files import PathLike
from deltaprop.workflows.checkpoint import Checkpoint
from deltaprop.workflows.reporting import Reporter


class Job(Protocol):
    @property
    def model(self) -> Model | None: ...

    def run(self) -> None: ...


def run_job(
    make_job: Callable[[Cluster | None], Job],
    data: Any,
    inputs: list[Path],
    output: PathLike | None,
    report: PathLike | None,
    verbose: bool,
    scheduler: Any,
) -> Model:
    """Checks the outputs first, so that a bad path doesn't cost the work."""
    started, job = time.perf_counter(), None
    destination = _destination(output, data, inputs)
    if (
        report is not None
        and destination
        and files.check_output(report, inputs).resolve() == destination[0].resolve()
    ):
        raise SettingError(f"{report} is named for both the model and the report: choose two names.")
    report = None if report is None else files.check_output(report, inputs)
    try:
        with connected(scheduler) as cluster:
            job = make_job(cluster)
            job.run()
    except KeyboardInterrupt:
        if job is None or job.model is None:
            raise
        job.model.scores = {"interrupted": True}
        if not verbose:
            warnings.warn("Training was interrupted: the model is as far as it got.", stacklevel=3)
        Reporter(verbose).say("Interrupted: keeping the model as far as it got.")
    model = job.model
    assert model is not None
    if destination is not None:  # a half-trained model replaces nothing
        model.save(destination[0], replace=destination[1] and not model.scores.get("interrupted"))
    if report is not None and model.assessment is not None:
        model.scores["report"] = str(model.report(report))
    elif report is not None:
        Reporter(verbose).say("No report was written, as no rows were scored.")
    model.scores["seconds"] = round(time.perf_counter() - started, 3)
    return model


def _destination(output: PathLike | None, data: Any, inputs: list[Path]) -> tuple[Path, bool] | None:
    """The file to save to, and whether it may replace one."""
    if output is None:
        return None
    folder = Path(output).expanduser()
    if not (folder.is_dir() or str(output).endswith(("/", os.sep))):
        return files.check_output(output, inputs), True
    files.check_folder(folder)
    return folder / f"{files.stem_of(paths_of(data)[0] if is_paths(data) else data)}{SUFFIX}", False


def checkpoint_path(
    resume: Any,
    checkpoint: Any,
    data: Any,
    inputs: list[Path],
    output: PathLike | None,
    report: PathLike | None,
) -> Path | None:
    """Each of the first two is a path, or whether to name one after the output."""
    if not (resume or checkpoint):
        return None
    named = {Path(each) for each in (resume, checkpoint) if isinstance(each, str | os.PathLike)}
    if len(named) > 1:
        raise SettingError("A run goes on in the file that it resumes from: name just one.")
    if not named and (destination := _destination(output or ".", data, inputs)):
        named = {destination[0].with_suffix(".checkpoint")}
    path = files.check_output(named.pop(), inputs)
    if path.resolve() in [Path(each).expanduser().resolve() for each in (output, report) if each is not None]:
        raise SettingError(f"{path} is named for both the checkpoint and an output: choose two names.")
    return path


def run_kept(run: Callable[[], Model], checkpoint: Checkpoint) -> Model:
    """The checkpoint stays for as long as going on from it could help."""
    try:
        model = run()
    except (SettingError, DivergenceError):
        if not checkpoint.is_resumed:  # it would stand in the way of the corrected command
            checkpoint.path.unlink(missing_ok=True)
        raise
    if model.scores.get("interrupted"):
        model.scores["checkpoint"] = str(checkpoint.path)
    else:
        checkpoint.path.unlink(missing_ok=True)
    return model
