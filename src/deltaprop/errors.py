"""Errors that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Sequence


class DeltapropError(ValueError):
    """This `ValueError` is the base of all errors that you can fix by changing your data or settings."""


class SettingError(DeltapropError):
    """An option is unknown, out of range, or at odds with another."""


class UnknownKeywordError(SettingError, TypeError):
    """A function got a keyword that it doesn't have. Python itself calls that a `TypeError`."""


class MissingTargetError(SettingError):
    """A table came without a word on what to predict. The command line asks, where it can."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


class DataError(DeltapropError):
    """Data can't be read or used."""


class ShapeError(DataError):
    """Arrays don't fit each other or the network."""


class NotFiniteError(DataError):
    """Data holds NaN or infinity."""


class DivergenceError(DeltapropError):
    """The loss blew up during training."""


class ClusterError(DeltapropError):
    """A Dask cluster can't be reached, or can't do the work."""


class ModelFileError(DeltapropError):
    """A file is not a model that this release can open."""
