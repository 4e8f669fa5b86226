"""What experiments keep: scores by epoch, and their outcome."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltaprop.runtime import files

if TYPE_CHECKING:
    from deltaprop.network import Network
    from deltaprop.plots import Plot
    from deltaprop.training.run import Run


@dataclass
class Result:
    name: str
    scores: dict[str, Any]
    pictures: dict[str, "Plot"]

    def save(self, folder: files.PathLike = ".") -> list[Path]:
        """Saves each picture as a PNG file. Those of earlier runs stay, for comparison."""
        paths = [
            picture.save(Path(folder, f"{self.name}-{subject}.png"), replace=False)
            for subject, picture in self.pictures.items()
        ]
        print("Pictures:", ", ".join(map(str, paths)))
        return paths


class Scoreboard:
    """A callback that records the accuracy on each named pair (x, y) after every epoch.

    `seconds` is the time from its making to the latest epoch, less the time spent on scoring.
    """

    def __init__(self, net: "Network", verbose: bool = True, **pairs: tuple[Any, Any]) -> None:
        self._net, self._verbose, self._pairs = net, verbose, pairs
        self.accuracy: dict[str, list[float]] = {name: [] for name in pairs}
        self.seconds, self._resumed = 0.0, time.perf_counter()

    def __call__(self, run: "Run") -> None:
        self.seconds += time.perf_counter() - self._resumed
        for name, (x, y) in self._pairs.items():
            self.accuracy[name].append(self._net.accuracy(x, y))
        if self._verbose:
            scores = "".join(f"  {name} {values[-1]:.2%}" for name, values in self.accuracy.items())
            print(f"epoch {run.epoch:3}  loss {run.history.loss[-1]:.4f}{scores}", flush=True)
        self._resumed = time.perf_counter()

    def report(self) -> dict[str, float]:
        """Prints and returns the latest scores; `accuracy` is that on the last pair."""
        scores = {f"{name}_accuracy": values[-1] for name, values in self.accuracy.items()}
        last = list(self.accuracy)[-1]
        accuracy = scores.pop(f"{last}_accuracy")
        print(f"{last.capitalize()} accuracy {accuracy:.2%}, after {self.seconds:.1f} s of training")
        return {"accuracy": accuracy, **scores, "seconds": self.seconds}
