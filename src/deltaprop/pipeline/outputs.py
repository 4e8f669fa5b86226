"""This module names and checks the files that a job will write, so that a bad path never costs the work."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from pathlib import Path

from deltaprop.data.source import Source
from deltaprop.errors import SettingError
from deltaprop.language import tr, translatable
from deltaprop.models.model_file import SUFFIX
from deltaprop.pipeline.options import JobOptions
from deltaprop.report.destinations import Destinations, check_destinations
from deltaprop.runtime import files, output_kinds

# `Checkpoint` opens the file before any work, and refuses one that isn't a checkpoint of the same run.
CHECKPOINT = output_kinds.OutputKind(translatable("checkpoint"), lambda path: True)


@dataclass(frozen=True)
class OutputFiles:
    """A file that the user didn't ask for is None."""

    model: Path | None
    report: Destinations
    checkpoint: Path | None
    replaces_model: bool  # A name that the user gave is replaced. A default name that is taken gets a number.


def check_outputs(source: Source, options: JobOptions) -> OutputFiles:
    """Returns the files to write, after checking that each can be written and is no input."""

    def list_inputs() -> Iterator[Path]:
        return chain(source.files(), filter(None, [options.start_file]))

    output = Path(options.output or ".").expanduser()
    is_folder = output.is_dir() or str(options.output).endswith(("/", os.sep))
    model = output / f"{files.output_stem(source.path)}{SUFFIX}" if is_folder else output
    if options.output is not None and is_folder:
        files.check_folder(output)
    elif options.output is not None:
        files.check_output(model, output_kinds.MODEL, list_inputs())

    checkpoint = None
    if options.checkpoint or options.resume:
        named = {
            Path(name) for name in (options.checkpoint, options.resume) if isinstance(name, str | os.PathLike)
        }
        if len(named) > 1:
            raise SettingError(tr("A run goes on in the file that it resumes from: name just one."))
        checkpoint = named.pop() if named else model.with_suffix(".checkpoint")
        checkpoint = files.check_output(checkpoint, CHECKPOINT, list_inputs())
    report = check_destinations(options.report, options.figures, options.figure_format, list_inputs)

    paths = {
        translatable("model"): None if options.output is None else model,
        translatable("report"): report.page,
        translatable("workbook"): report.workbook,
        translatable("figures"): report.figure_folder,
        translatable("checkpoint"): checkpoint,
    }
    # On Windows and macOS, names that differ only in their case are one file.
    wanted = {role: str(path.resolve()).casefold() for role, path in paths.items() if path is not None}
    for first, second in combinations(wanted, 2):
        if wanted[first] == wanted[second]:
            raise SettingError(
                tr(
                    "{paths} is named for both the {first} and the {second}: choose two names.",
                    paths=paths[first],
                    first=tr(first),
                    second=tr(second),
                )
            )
    return OutputFiles(paths["model"], report, checkpoint, replaces_model=not is_folder)
