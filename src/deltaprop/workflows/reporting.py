"""What `train` says while it works. All of it goes to standard error."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tqdm import tqdm

from deltaprop.data import Samples
from deltaprop.data.sorting import is_built_in
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.models import Model
from deltaprop.models.encodings import Encoding, Handwriting
from deltaprop.models.recipes import Recipe
from deltaprop.network import Network
from deltaprop.training.run import History, Run

_LOOK = " {percentage:3.0f}% |{bar}| {desc} [{elapsed}<{remaining}]"


def aligned(facts: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{f'{name}:' if name else '':10}{text}" for name, text in facts)


class Bar:
    """Appears with the first step, so that messages before it don't cut through it."""

    def __init__(self, epochs: int, shown: bool, title: str) -> None:
        self._epochs, self._shown, self._title = epochs, shown, title
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self, fraction: float) -> None:
        with self._lock:
            self._advance(fraction)

    def _advance(self, fraction: float) -> None:
        if self._bar is None:
            pause = 0.1 if sys.stderr.isatty() else 1.0  # a log file keeps every frame
            self._bar = tqdm(
                total=1.0,
                bar_format=self._title + _LOOK,
                disable=not self._shown,
                mininterval=pause,
                miniters=0,
            )
        self._bar.update(max(0, fraction - self._bar.n))

    def describe(self, text: str) -> None:
        if self._bar is not None:
            self._bar.set_description_str(text, False)

    def end_epoch(self, run: Run) -> None:
        self.describe(f"epoch {run.epoch}/{self._epochs}, loss {run.history.loss[-1]:.4f}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@dataclass
class Progress:
    """What the callback of `train` is given after each epoch."""

    epochs: int
    history: History
    _snapshot: Callable[[], Model]

    @property
    def epoch(self) -> int:
        return len(self.history.loss)

    @cached_property
    def model(self) -> Model:
        """As it is now. Of several networks, it has the first."""
        return self._snapshot()


class Reporter:
    def __init__(self, verbose: bool, callback: Callable[[Progress], object] | None = None) -> None:
        self._verbose, self._callback = verbose, callback

    def watchers(self, epochs: int, snapshot: Callable[[], Model]) -> list[Callable[[Run], object]]:
        """Callbacks for `Network.fit`."""
        callback = self._callback
        return [] if callback is None else [lambda run: callback(Progress(epochs, run.history, snapshot))]

    def say(self, line: str) -> None:
        if self._verbose:
            print(line, file=sys.stderr)

    def facts(self, facts: Iterable[tuple[str, str]]) -> None:
        if lines := aligned(facts):
            self.say(lines)

    def data(self, source: Any, training: Samples, testing: Samples | None, classes: int) -> None:
        name = "built-in MNIST" if is_built_in(source) else training.name
        shape = "x".join(map(str, training.x.shape[1:])) or "1"
        tests = "" if testing is None else f", and {len(testing):,} to test"
        self.say(f"Data:     {name}: {len(training):,} images of {shape} in {classes} classes{tests}")

    def recipe(self, network: Network, recipe: Recipe, encoding: Encoding, seed: int) -> None:
        layers = "-".join(map(str, network.sizes))
        pictures = "deskewed and distorted" if recipe.distortion else "deskewed"
        inputs = f"; inputs are edge directions of the {pictures} images" * isinstance(encoding, Handwriting)
        parts = [layers, " then ".join(dict.fromkeys(network.activations)), network.loss_function.name]
        self.say(f"Network:  {', '.join(parts)}{inputs}")
        steps = f"{recipe.solver}, epochs {recipe.epochs}, batch {recipe.batch}"
        steps += f", rate {recipe.rate:g} ({recipe.schedule})"
        extras = {
            "dropout": recipe.dropout,
            "weight decay": recipe.weight_decay,
            "label smoothing": recipe.label_smoothing,
        }
        parts = [
            f"{recipe.solver}, iterations {recipe.epochs}" if recipe.solver in FULL_BATCH_NAMES else steps
        ]
        parts += [f"{name} {value:g}" for name, value in extras.items() if value]
        self.say(f"Recipe:   {', '.join(parts)}, seed {seed}")

    @contextmanager
    def progress(self, epochs: int, title: str = "Training") -> Iterator[Bar]:
        bar = Bar(epochs, self._verbose, title)
        try:
            yield bar
        finally:
            bar.close()
