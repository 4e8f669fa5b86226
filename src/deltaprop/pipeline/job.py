"""A job is one run of `train` or `search`. It sees to it that the model is saved, even after Ctrl-C."""

import secrets
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import Self

from deltaprop.data.source import Source
from deltaprop.errors import DivergenceError, SettingError
from deltaprop.language import tr
from deltaprop.models.model import Model
from deltaprop.pipeline.checkpoint import Checkpoint
from deltaprop.pipeline.executor import Resources
from deltaprop.pipeline.options import JobOptions
from deltaprop.pipeline.outputs import check_outputs
from deltaprop.pipeline.progress import Printer
from deltaprop.runtime.cluster import Cluster

SEED_LIMIT = 10**6  # A drawn seed is below this, so that it is easy to type.


class Job:
    """The steps run inside `with Job(...) as job:`, which catches Ctrl-C once there is a model to keep.

    Attributes:
        options: What the user said.
        seed: The user's seed, or that of a resumed run, or else a drawn one.
        resources: The device, the cluster and the checkpoint.
        printer: What prints the progress.
        temporary_files: Files that are closed when the steps end.
        model: The best model so far.
        training_seconds: The time that the model to be saved took to train.
    """

    def __init__(self, source: Source, options: JobOptions, cluster: Cluster | None) -> None:
        self.options = options
        self.printer = Printer(options.verbose)
        self.temporary_files = ExitStack()
        self.model: Model | None = None
        self.training_seconds = 0.0
        self._outputs = check_outputs(source, options)
        self._source = source
        self._is_interrupted = False
        self.seed = secrets.randbelow(SEED_LIMIT) if options.seed is None else options.seed

        self._checkpoint = None
        if self._outputs.checkpoint is not None:
            self._checkpoint = Checkpoint(
                self._outputs.checkpoint, _settings(options), self.seed, bool(options.resume)
            )
            self.seed = self._checkpoint.seed
            heading = tr("Resuming") if self._checkpoint.is_resumed else tr("Keeping")
            self.printer.print_facts([(heading, tr("the run in {path}", path=self._checkpoint.path))])
        self.resources = Resources(options.device, cluster, self._checkpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        self.temporary_files.close()
        is_refused = isinstance(error, SettingError | DivergenceError)
        if is_refused and self._checkpoint is not None and not self._checkpoint.is_resumed:
            self._checkpoint.delete()  # It would stand in the way of the corrected command.
        self._is_interrupted = isinstance(error, KeyboardInterrupt) and self.model is not None
        return self._is_interrupted

    @contextmanager
    def timing_the_training(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.training_seconds = time.perf_counter() - started

    def finish(self) -> Model:
        """Saves the model and its report, and returns the model."""
        model = self.model
        assert model is not None
        if model.encoding.kind == "table":  # Images may be millions of files, and no model's output is one.
            model.data_files = [path.resolve() for path in self._source.files()]
        if self._is_interrupted:
            # The model may have its own score already, if only the comparison was cut short.
            model.scores = model.scores | {"interrupted": True}
            self.printer.print_facts([(tr("Note"), tr("Interrupted: keeping the model as far as it got."))])
            if not self.options.verbose:
                warnings.warn(tr("Training was interrupted: the model is as far as it got."), stacklevel=4)
        if self._outputs.model is not None:
            # A half-trained model replaces nothing.
            model.save(self._outputs.model, replace=self._outputs.replaces_model and not self._is_interrupted)
        if self._outputs.report and model.evaluation is not None:
            from deltaprop.models.reporting import make_report, write_report  # Matplotlib is slow to import.

            report = make_report(model, model.recipe, model.evaluation, model.scores)
            model.scores |= write_report(report, self._outputs.report)
        elif self._outputs.report:
            self.printer.print_facts([(tr("Note"), tr("No report was written, as no rows were scored."))])

        if self._checkpoint is not None and self._is_interrupted:
            model.scores["checkpoint"] = str(self._checkpoint.path)
        elif self._checkpoint is not None:
            self._checkpoint.delete()
        model.scores["seconds"] = round(time.perf_counter() - self.options.started, 3)
        return model


def _settings(options: JobOptions) -> dict[str, object]:
    """Returns the options that a resumed run must share with the run that it goes on from."""
    early_end = {} if options.stop_after is None else {"stop_after": options.stop_after}
    return {
        **early_end,
        **options.recipe_options.overrides,
        **vars(options.read),
        **vars(options.table),
        "preset": options.recipe_options.preset,
        "plain": options.recipe_options.plain,
        "target": options.target,
        "kind": options.kind,
        "seed": options.seed,
        "test_last": options.test_last,
        "--test": options.test is not None,
        "--from": options.start_from is not None,
    }
