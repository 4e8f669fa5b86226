"""These options say what a table means, where the user doesn't leave that to inference."""

from dataclasses import dataclass

from deltaprop.checks import check_choice, check_count
from deltaprop.data.read_options import ColumnNames


@dataclass(frozen=True)
class TableOptions:
    """An option that is None is inferred.

    Attributes:
        task: "regression" or "classification".
        drop: The columns to leave out.
        keep: The columns to use, even if they look like identifiers or copies of the target.
        lags: Makes the target a series, which is forecast from this many of its last values.
    """

    task: str | None = None
    drop: ColumnNames = None
    keep: ColumnNames = None
    lags: int | None = None

    def __post_init__(self) -> None:
        if self.task is not None:
            check_choice("task", self.task, ("regression", "classification"))
        if self.lags is not None:
            check_count("lags", self.lags)

    def for_tables_only(self) -> list[str]:
        """Returns the names of the given options that mean nothing for images."""
        return [name for name in ("drop", "keep", "lags") if getattr(self, name) is not None]
