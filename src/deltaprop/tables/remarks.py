"""Remarks tell the user about cells that couldn't be parsed, and about rows that were left out."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class ParseErrors:
    """Some cells of a column aren't of its kind. Two such remarks are equal if they are on one column."""

    column: str
    kind: str
    first_cell: str = field(compare=False)
    count: int = field(compare=False)

    def __str__(self) -> str:
        others = f", like {self.count - 1:,} more in that column" if self.count > 1 else ""
        return f"{self.first_cell} is no {self.kind}: read as empty{others}."


@dataclass(frozen=True)
class SkippedRows:
    """Some rows have no "target", or no "input". Two such remarks are equal if the rows lack the same."""

    lacking: str
    first_row: int = field(compare=False)
    count: int = field(compare=False)

    def __str__(self) -> str:
        return f"Rows with no {self.lacking} were left out: {self.count:,}, from row {self.first_row}."


Remark = ParseErrors | SkippedRows


def merge_remarks(remarks: Iterable[Remark]) -> list[str]:
    """Returns one sentence for each kind of trouble, in however many chunks of a table it came up."""
    counts: dict[Remark, int] = {}
    for remark in remarks:
        counts[remark] = counts.get(remark, 0) + remark.count
    return [str(replace(first, count=count)) for first, count in counts.items()]
