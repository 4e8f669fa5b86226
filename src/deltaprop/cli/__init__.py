"""This package is the `deltaprop` command.

NumPy and everything heavier load only once a command needs them.
"""

from deltaprop.cli.entry_point import main, run

__all__ = ["main", "run"]
