"""Remarks tell the user how cells were read, which couldn't be, and which rows were left out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from deltaprop.language import tr

MAX_COLUMNS_PER_TOPIC = 3  # Any more columns with the same kind of remark share one sentence.
MAX_COLUMNS_WITH_ERRORS = 10
MAX_NAMES_LISTED = 10


@dataclass(frozen=True)
class ParseErrors:
    """Some cells of a column aren't of its kind. Two such remarks are equal if they are on one column."""

    column: str
    kind: str
    first_cell: str = field(compare=False)
    count: int = field(compare=False)

    def __str__(self) -> str:
        if self.count == 1:
            return tr("{first_cell} is no {kind}: read as empty.", first_cell=self.first_cell, kind=self.kind)
        return tr(
            "{first_cell} is no {kind}: read as empty, like {count:,} more in that column.",
            first_cell=self.first_cell,
            kind=self.kind,
            count=self.count - 1,
        )


@dataclass(frozen=True)
class SkippedRows:
    """Some rows have no "target", or no "input". Two such remarks are equal if the rows lack the same."""

    lacking: str
    first_row: int = field(compare=False)
    count: int = field(compare=False)

    def __str__(self) -> str:
        return tr(
            "Rows with no {lacking} were left out: {count:,}, from row {first_row}.",
            lacking=tr(self.lacking),
            count=self.count,
            first_row=self.first_row,
        )


@dataclass(frozen=True)
class CellsRead:
    """Some cells of a column were read by a rule, such as the one for "units". The clause says how."""

    column: str
    topic: str
    is_target: bool
    clause: str = field(compare=False)


Remark = ParseErrors | SkippedRows | CellsRead


def merge_remarks(remarks: Iterable[Remark]) -> list[str]:
    """Returns one sentence for each kind of remark, in however many chunks of a table it came up."""
    readings: dict[CellsRead, None] = {}  # Unlike a set, a dictionary keeps the order.
    counts: dict[ParseErrors | SkippedRows, int] = {}
    for remark in remarks:
        if isinstance(remark, CellsRead):
            readings[remark] = None
        else:
            counts[remark] = counts.get(remark, 0) + remark.count
    troubles = [replace(first, count=count) for first, count in counts.items()]
    errors = [remark for remark in troubles if isinstance(remark, ParseErrors)]
    skipped = [str(remark) for remark in troubles if isinstance(remark, SkippedRows)]
    return [*_describe_readings(readings), *_describe_errors(errors), *skipped]


def _describe_readings(readings: Iterable[CellsRead]) -> list[str]:
    """Returns a sentence for each target, and for the first few inputs of each topic."""
    clauses: defaultdict[str, list[str]] = defaultdict(list)
    inputs: defaultdict[str, list[str]] = defaultdict(list)
    for reading in readings:
        if not reading.is_target:
            inputs[reading.topic].append(reading.column)
        if reading.is_target or len(inputs[reading.topic]) <= MAX_COLUMNS_PER_TOPIC:
            clauses[reading.column].append(reading.clause)
    sentences = [
        tr("In column {column!r}, {texts}.", column=column, texts="; ".join(texts))
        for column, texts in clauses.items()
    ]
    for topic, columns in inputs.items():
        if others := columns[MAX_COLUMNS_PER_TOPIC:]:
            sentences.append(
                tr(
                    "There are {topic} in {more_columns}.",
                    topic=topic,
                    more_columns=_list_more_columns(others),
                )
            )
    return sentences


def _describe_errors(errors: list[ParseErrors]) -> list[str]:
    sentences = list(map(str, errors[:MAX_COLUMNS_WITH_ERRORS]))
    if others := [remark.column for remark in errors[MAX_COLUMNS_WITH_ERRORS:]]:
        sentences.append(
            tr(
                "Unreadable cells are read as empty in {more_columns}.",
                more_columns=_list_more_columns(others),
            )
        )
    return sentences


def _list_more_columns(names: list[str]) -> str:
    listed = ", ".join(names[:MAX_NAMES_LISTED])
    if len(names) > MAX_NAMES_LISTED:
        listed = tr("{listed} and others", listed=listed)
    return tr("{count:,} more of the columns too: {listed}", count=len(names), listed=listed)
