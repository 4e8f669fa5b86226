"""From the rows of a text file or a sheet to a table, without its titles and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from deltaprop.data.tables.header import filled, find_header, is_word
from deltaprop.data.tables.table import Reading, Table, distinct_names
from deltaprop.errors import DataError

Row = tuple[int, list[str]]  # its number in the source, and its cells
SAMPLE_ROWS = 200
BLOCK_CELLS = 2**20
MOST_CELLS = 2**28
_SUMMARY = re.compile(
    r"(grand |sub)?totals?|sum|average|avg|mean|median|std?(dev)?|sd|min(imum)?|max(imum)?|count"
    r"|合计|总计|小计|平均值?|均值|标准差|最[大小]值",
    re.IGNORECASE,
)


def _blocks(rows: Iterator[Row], width: int, name: str) -> Iterator[pl.DataFrame]:
    cells = 0
    while block := list(islice(rows, max(1, BLOCK_CELLS // width))):
        if (cells := cells + len(block) * width) > MOST_CELLS:
            raise DataError(f"{name} is over the limit of {MOST_CELLS:,} cells: use a part of it.")
        for number, row in block:
            if len(row) != width:
                if filled(row[width:]):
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
        at, start = find_header([cells for _, cells in sample])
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
        is_footnote = filled(cells) == 1 < len(cells) and is_word(first)
        if not (is_new and (is_footnote or _SUMMARY.fullmatch(first.rstrip(":\N{FULLWIDTH COLON}")))):
            break
        notes.append(f"Row {number} ({first[:30]!r}) is a total or a footnote, and was left out.")
    return frame.head(len(frame) - len(notes)), tuple(notes)
