"""This package holds the classic experiments. Each file in `experiments` is a script that runs by itself."""

from deltaprop.lab.catalogue import NAMES, run, source, summary
from deltaprop.lab.results import Result, Scoreboard

__all__ = ["NAMES", "Result", "Scoreboard", "run", "source", "summary"]
