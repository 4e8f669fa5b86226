"""These options say what a table means, where the user doesn't leave that to inference."""

from dataclasses import dataclass

from deltaprop.checks import check_choice, check_count
from deltaprop.data.read_options import ColumnNames
from deltaprop.errors import SettingError
from deltaprop.language import tr, translatable

SPLITS = ("random", "time", "group")
AS_ASKED = translatable("as asked")  # This is the reason for whatever an option decided.


@dataclass(frozen=True)
class TableOptions:
    """An option that is None is inferred.

    Attributes:
        task: "regression" or "classification".
        drop: The columns to leave out.
        keep: The columns to use, even if they look like identifiers or copies of the target.
        inputs: The only columns to use.
        time: The column that puts the rows in order.
        group: The columns that say which rows belong together.
        split: One of `SPLITS`.
        ahead: Makes the target a series, of which this many steps are forecast.
        series: The columns that name each row's series.
        known: The columns whose future is given.
        lags: Makes the target a series, which is forecast from this many of its last values.
    """

    task: str | None = None
    drop: ColumnNames = None
    keep: ColumnNames = None
    inputs: ColumnNames = None
    time: ColumnNames = None
    group: ColumnNames = None
    split: str | None = None
    ahead: int | None = None
    series: ColumnNames = None
    known: ColumnNames = None
    lags: int | None = None

    def __post_init__(self) -> None:
        if self.task is not None:
            check_choice("task", self.task, ("regression", "classification"))
        if self.lags is not None:
            check_count("lags", self.lags)
        if self.ahead is not None:
            check_count("ahead", self.ahead)
        if not (self.ahead or self.lags) and (self.series is not None or self.known is not None):
            raise SettingError(tr("--series and --known are for forecasts: say how many steps with --ahead."))
        if self.split is not None:
            check_choice("split", self.split, SPLITS)
            columns = [name for name in ("time", "group") if getattr(self, name) is not None]
            if columns and self.split not in columns:
                raise SettingError(
                    tr(
                        "--split {split} has no use for --{columns}: leave one out.",
                        split=self.split,
                        columns=columns[0],
                    )
                )

    def for_tables_only(self) -> list[str]:
        """Returns the names of the given options that mean nothing for images."""
        return [name for name, value in vars(self).items() if name != "task" and value is not None]
