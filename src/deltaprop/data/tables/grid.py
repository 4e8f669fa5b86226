"""From the rows of a text file or a sheet to a table: finding the header among titles and notes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np
import polars as pl

from deltaprop.data.tables.cells import BLANKS, NO, NO_NUMBERS, YES
from deltaprop.data.tables.table import Reading, Table, distinct_names
from deltaprop.errors import DataError

Row = tuple[int, list[str]]  # its number in the source, and its cells
SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 50
BLOCK_CELLS = 2**20
MOST_CELLS = 2**28
_VALUE = re.compile(r"[-+(\N{MINUS SIGN}$€£¥￥ ]*[.,．]?\d[\d\s.,．':/+\-eETZ年月日]*[%)€ ]*([AP]M)?")  # noqa: RUF001
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|average|mean|合计|总计|小计|平均值?|均值", re.IGNORECASE)
_MARKS = {*BLANKS, *NO_NUMBERS, "inf", "-inf"}


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_value(cell: str) -> bool:
    """Roughly: a number, a date or a truth value, and so no column's name."""
    return bool(_VALUE.fullmatch(cell.strip())) or cell.strip().lower() in (YES[0], NO[0])


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in _MARKS and not _is_value(cell)


def _value_columns(rows: Sequence[list[str]]) -> list[int]:
    """The columns that hold values, going by the later rows."""
    columns = zip_longest(*rows[min(len(rows) // 2, MOST_TITLE_ROWS) :], fillvalue="")
    return [
        at for at, cells in enumerate(columns) if sum(map(_is_value, cells)) > 2 * sum(map(_is_word, cells))
    ]


def _find_header(rows: Sequence[list[str]]) -> tuple[int | None, int]:
    """The position of the header, if there is one, and that of the first row of data."""
    valued = _value_columns(rows)
    width = Counter(map(_filled, rows[len(rows) // 2 :])).most_common(1)[0][0]

    def words(cells: list[str]) -> int:
        return sum(_is_word(cells[at]) for at in valued if at < len(cells))

    def is_data(cells: list[str]) -> bool:
        values = sum(_is_value(cells[at]) for at in valued if at < len(cells))
        return _filled(cells) * 2 > width and (values > words(cells) or not valued)

    start = next((at for at, cells in enumerate(rows[:MOST_TITLE_ROWS]) if is_data(cells)), 0)
    # A title such as "Exported:, 2024-01-31" looks like data, but the header follows it.
    later = [
        at for at in range(start, min(start + 5, len(rows) - 1)) if words(rows[at]) * 2 > len(valued) > 0
    ]
    if later and words(rows[later[0]]) > 1 and all(_filled(each) < width for each in rows[:start]):
        start = later[0] + 1
    fullest = max(range(start), key=lambda at: (_filled(rows[at]), at * (width == 1)), default=None)
    if fullest is not None and _filled(rows[fullest]) * 2 > width:
        return fullest, start
    first, columns = rows[start], list(zip_longest(*rows[start + 1 :], fillvalue=""))
    counts_up = len(first) > 3 and [cell for cell in first if cell] == list(map(str, range(_filled(first))))
    # Among numbers one word makes a header. Among categories, words that never come again do.
    lone = [
        cell not in column
        for cell, column in zip(first, columns, strict=False)
        if len(set(column)) * 4 < len(column) and _is_word(cell)
    ]
    is_header = counts_up or words(first) or (all(lone) and (lone or not valued))
    return (start, start + 1) if is_header else (None, start)


def _blocks(rows: Iterator[Row], width: int, name: str) -> Iterator[pl.DataFrame]:
    cells = 0
    while block := list(islice(rows, max(1, BLOCK_CELLS // width))):
        if (cells := cells + len(block) * width) > MOST_CELLS:
            raise DataError(f"{name} is over the limit of {MOST_CELLS:,} cells: use a part of it.")
        for number, row in block:
            if len(row) != width:
                if _filled(row[width:]):
                    raise DataError(
                        f"Row {number} of {name} has more cells than the {width} columns: put quotes around "
                        "cells that hold the separator, or give the header's row with --header."
                    )
                row[:] = row[:width] + [""] * (width - len(row))
        numbers, lists = zip(*block, strict=True)
        columns = {
            str(at): pl.Series(column, dtype=pl.String) for at, column in enumerate(zip(*lists, strict=True))
        }
        yield pl.DataFrame({**columns, "row": numbers})


def to_table(grid: Iterable[Row], name: str, reading: Reading, separator: str = "") -> Table:
    rows = (row for row in grid if any(map(str.strip, row[1])))
    sample = list(islice(rows, SAMPLE_ROWS + (reading.header or 0)))
    if not sample:
        raise DataError(f"{name} is empty: give a table with rows in it.")
    if reading.header is None:
        at, start = _find_header([cells for _, cells in sample])
    else:
        start = sum(number <= reading.header for number, _ in sample)
        at = start - 1 if start else None
    header, body = [] if at is None else sample[at][1], sample[start:]
    if not body:
        raise DataError(f"{name} has a header but no rows: give a table with rows in it.")
    # In a text file, a row that is longer than most has gone wrong. In a sheet, all are as long.
    width = max(len(header), Counter(len(cells) for _, cells in body).most_common(1)[0][0])
    if (
        header
        and separator
        and width == len(header) + 1
        and len({cells[0] for _, cells in body}) == len(body)
    ):
        header = ["", *header] if any(cells[-1].strip() for _, cells in body) else header  # R's row names
    header = [*header, *[""] * (width - len(header))]
    frame = pl.concat(_blocks(chain(body, rows), width, name))
    frame, notes = _without_remarks(frame, header)
    if frame.is_empty():
        raise DataError(f"{name} has a header but no rows: give a table with rows in it.")
    kept = [at for at in range(width) if header[at].strip() or frame[str(at)].str.contains(r"\S").any()]
    names = distinct_names(header[at] for at in kept)
    cells = pl.DataFrame({new: frame[str(at)].replace("", None) for new, at in zip(names, kept, strict=True)})
    return Table(cells, name, at is not None, frame["row"].to_numpy(), reading, separator, notes)


def _without_remarks(frame: pl.DataFrame, header: list[str]) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Leaves out repeated headers, and the totals and footnotes below the last row."""
    is_header = pl.all_horizontal([pl.col(str(at)) == name for at, name in enumerate(header)])
    frame, notes = frame if len(set(header)) < 2 else frame.filter(~is_header), list[str]()
    for *cells, number in reversed(frame.tail(min(10, max(0, len(frame) - 1))).rows()):
        first = next(cell.strip() for cell in cells if cell.strip())
        is_new = np.count_nonzero(frame[str(cells.index(next(filter(str.strip, cells))))] == first) <= 1
        is_footnote = _filled(cells) == 1 < len(cells) and _is_word(first)
        if not (is_new and (is_footnote or _SUMMARY.fullmatch(first.rstrip(":\N{FULLWIDTH COLON}")))):
            break
        notes.append(f"Row {number} ({first[:30]!r}) is a total or a footnote, and was left out.")
    return frame.head(len(frame) - len(notes)), tuple(notes)
