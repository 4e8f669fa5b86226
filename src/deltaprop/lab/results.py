"""This module holds what an experiment records: its accuracy by epoch, and its result."""

import time
from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltaprop.errors import SettingError
from deltaprop.keywords import check_keywords, checks_keywords, nearest_name
from deltaprop.language import tr
from deltaprop.runtime import files

if TYPE_CHECKING:  # These are slow to import, and `deltaprop lab` lists the experiments without them.
    from numpy.typing import ArrayLike

    from deltaprop.network import Network
    from deltaprop.plots import Plot
    from deltaprop.training.run import Run


@dataclass
class Result:
    """This is the result of an experiment.

    Args:
        name: The experiment's name, with which the names of its files begin.
        scores: Its scores by name, such as "accuracy" or "rmse".
        pictures: Its plots by name, such as "loss".

    Example:
        >>> import deltaprop as dp
        >>> result = dp.lab.Result("mine", {"rmse": 0.2}, {"loss": dp.plots.curves({"train": [3, 2, 1]})})
        >>> list(result.pictures)
        ['loss']
    """

    name: str
    scores: dict[str, Any]
    pictures: dict[str, "Plot"]

    # The dataclass would write this method itself, but then it couldn't be decorated.
    @checks_keywords
    def __init__(self, name: str, scores: dict[str, Any], pictures: dict[str, "Plot"]) -> None:
        self.name = name
        self.scores = scores
        self.pictures = pictures

    @checks_keywords
    def save(self, folder: files.PathLike = ".") -> list[Path]:
        """Saves each picture as a PNG file. The files of earlier runs stay, so that you can compare them.

        Args:
            folder: The folder to save in. By default it is the current one.

        Returns:
            The paths of the new files. They are printed too.

        Example:
            >>> import tempfile
            >>> import deltaprop as dp
            >>> result = dp.lab.Result("mine", {}, {"loss": dp.plots.curves({"train": [3, 2, 1]})})
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     paths = result.save(folder)  # doctest: +ELLIPSIS
            Pictures: ...mine-loss.png
        """
        paths = []
        for subject, picture in self.pictures.items():
            paths.append(picture.save(Path(folder, f"{self.name}-{subject}.png"), replace=False))
        print(tr("Pictures: {paths}", paths=", ".join(map(str, paths))))
        return paths


class Scoreboard:
    """This callback for `Network.fit` records the accuracy on some data after every epoch.

    Args:
        net: The network that is trained.
        verbose: Whether to print a line after every epoch.
        **pairs: The data to score, each as a pair (x, y) under a name of your choice.

    Attributes:
        accuracy: For each name, a list with the accuracy after each epoch.
        seconds: The time from the making of the scoreboard to the latest epoch, without the scoring.

    Example:
        >>> import deltaprop as dp
        >>> x, y = [[-1], [1]], [0, 1]
        >>> net = dp.Network([1, 2], output="softmax", seed=0)
        >>> board = dp.lab.Scoreboard(net, verbose=False, train=(x, y))
        >>> history = net.fit(x, y, epochs=20, rate=1.0, callbacks=[board])
        >>> board.accuracy["train"][-1]
        1.0
    """

    def __init__(
        self, net: "Network", verbose: bool = True, **pairs: tuple["ArrayLike", "ArrayLike"]
    ) -> None:
        for name, pair in pairs.items():
            _check_pair(name, pair)
        self._net = net
        self._verbose = verbose
        self._pairs = pairs
        self.accuracy: dict[str, list[float]] = {name: [] for name in pairs}
        self.seconds = 0.0
        self._epoch_start = time.perf_counter()

    def __call__(self, run: "Run") -> None:
        self.seconds += time.perf_counter() - self._epoch_start
        for name, (x, y) in self._pairs.items():
            self.accuracy[name].append(self._net.accuracy(x, y))
        if self._verbose:
            scores = "".join(f"  {tr(name)} {values[-1]:.2%}" for name, values in self.accuracy.items())
            print(
                tr(
                    "epoch {epoch:3}  loss {loss:.4f}{scores}",
                    epoch=run.epoch,
                    loss=run.history.loss[-1],
                    scores=scores,
                ),
                flush=True,
            )
        self._epoch_start = time.perf_counter()

    def report(self) -> dict[str, float]:
        """Prints the latest accuracy on the last pair.

        Returns:
            That score as "accuracy", the other pairs' scores under names like "train_accuracy",
            and "seconds".

        Example:
            >>> import deltaprop as dp
            >>> x, y = [[-1], [1]], [0, 1]
            >>> net = dp.Network([1, 2], output="softmax", seed=0)
            >>> board = dp.lab.Scoreboard(net, verbose=False, test=(x, y))
            >>> history = net.fit(x, y, epochs=20, rate=1.0, callbacks=[board])
            >>> scores = board.report()  # doctest: +ELLIPSIS
            Test accuracy 100.00%, after ... s of training
        """
        *other_names, last_name = self.accuracy
        accuracy = self.accuracy[last_name][-1]
        other_scores = {f"{name}_accuracy": self.accuracy[name][-1] for name in other_names}
        print(
            tr(
                "{last_name} accuracy {accuracy:.2%}, after {seconds:.1f} s of training",
                last_name=tr(last_name).capitalize(),
                accuracy=accuracy,
                seconds=self.seconds,
            )
        )
        return {"accuracy": accuracy, **other_scores, "seconds": self.seconds}


def _check_pair(name: str, pair: object) -> None:
    """Refuses a keyword of `Scoreboard` that holds no pair. A pair may have any name."""
    if isinstance(pair, Sized) and len(pair) == 2:
        return
    if nearest_name(name, ["verbose"]):
        check_keywords("Scoreboard", [name], ["verbose"])
    raise SettingError(tr("Scoreboard takes each set of data as a pair: write {name}=(x, y).", name=name))
