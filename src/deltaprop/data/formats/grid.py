"""From the rows of a text file or a sheet to a table, without its titles and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import polars as pl

from deltaprop.data.formats.header import filled, find_header, is_word
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table, distinct_names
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


class Grid:
    """The layout of a file, from its first rows. Frames hold its cells, and each row's number as "row"."""

    def __init__(self, rows: Iterable[Row], name: str, options: ReadOptions, separator: str = "") -> None:
        self._name, self._reading, self._separator = name, options, separator
        sample = list(islice(_with_text(rows), SAMPLE_ROWS + (options.header or 0)))
        if not sample:
            raise DataError(f"{name} is empty: give a table with rows in it.")
        if options.header is None:
            at, start = find_header([cells for _, cells in sample])
        else:
            start = sum(number <= options.header for number, _ in sample)
            at = start - 1 if start else None
        header, body = [] if at is None else sample[at][1], sample[start:]
        if not body:
            raise self.no_rows()
        # In a text file, a row that is longer than most has gone wrong. In a sheet, all are as long.
        self.width = max(len(header), Counter(len(cells) for _, cells in body).most_common(1)[0][0])
        is_short = bool(header and separator) and self.width == len(header) + 1
        if is_short and len({cells[0] for _, cells in body}) == len(body):
            header = ["", *header] if any(cells[-1].strip() for _, cells in body) else header  # R's row names
        self._header, self._named = [*header, *[""] * (self.width - len(header))], at is not None
        self.first_rows, self._kept = body, list[int]()

    def no_rows(self) -> DataError:
        return DataError(f"{self._name} has a header but no rows: give a table with rows in it.")

    def frames(self, rows: Iterable[Row]) -> Iterator[pl.DataFrame]:
        width, rows = self.width, _with_text(rows)
        while block := list(islice(rows, max(1, BLOCK_CELLS // width))):
            for number, row in block:
                if len(row) != width:
                    if filled(row[width:]):
                        raise DataError(
                            f"Row {number} of {self._name} has more cells than the {width} columns: put "
                            "quotes around cells that hold the separator, or give the header's row with "
                            "--header."
                        )
                    row[:] = row[:width] + [""] * (width - len(row))
            numbers, lists = zip(*block, strict=True)
            columns = (pl.Series(column, dtype=pl.String) for column in zip(*lists, strict=True))
            yield pl.DataFrame(
                {**{str(at): column.replace("", None) for at, column in enumerate(columns)}, "row": numbers}
            )

    def table(self, frame: pl.DataFrame, ends_file: bool = True) -> Table:
        """The first frame decides which columns without a name are empty."""
        header = self._header
        if len(set(header)) > 1:
            named = next(at for at, name in enumerate(header) if name)
            if (frame[str(named)] == header[named]).any():
                same = (pl.col(str(at)).fill_null("") == name for at, name in enumerate(header))
                frame = frame.filter(~pl.all_horizontal(same))
        notes = _closing_remarks(frame) if ends_file else ()
        frame = frame.head(len(frame) - len(notes))
        self._kept = self._kept or [
            at for at, name in enumerate(header) if name.strip() or frame[str(at)].str.contains(r"\S").any()
        ]
        names = distinct_names(header[at] for at in self._kept)
        cells = pl.DataFrame({new: frame[str(at)] for new, at in zip(names, self._kept, strict=True)})
        rows = frame["row"].to_numpy()
        return Table(cells, self._name, self._named, rows, self._reading, self._separator, notes)

    def whole(self, frames: Iterable[pl.DataFrame]) -> Table:
        found, cells = [], 0
        for frame in frames:
            if (cells := cells + len(frame) * self.width) > MOST_CELLS:
                raise DataError(f"{self._name} is over the limit of {MOST_CELLS:,} cells: use a part of it.")
            found.append(frame)
        if not len(table := self.table(pl.concat(found))):
            raise self.no_rows()
        return table


def _with_text(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def numbered(cells: pl.DataFrame, first: int) -> pl.DataFrame:
    """A frame for a `Grid`, from consecutive rows of which some may be empty."""
    numbers = pl.int_range(first, first + len(cells), eager=True)
    if cells["0"].str.strip_chars().fill_null("").eq("").any():
        has_text = cells.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series()
        cells, numbers = cells.filter(has_text), numbers.filter(has_text)
    return cells.with_columns(row=numbers)


def _closing_remarks(frame: pl.DataFrame) -> tuple[str, ...]:
    """A note on each of the totals and footnotes below the last row."""
    notes = []
    for *cells, number in reversed(frame.tail(min(10, max(0, len(frame) - 1))).fill_null("").rows()):
        first = next(cell.strip() for cell in cells if cell.strip())
        is_new = (frame[str(cells.index(next(filter(str.strip, cells))))] == first).sum() <= 1
        is_footnote = filled(cells) == 1 < len(cells) and is_word(first)
        if not (is_new and (is_footnote or _SUMMARY.fullmatch(first.rstrip(":\N{FULLWIDTH COLON}")))):
            break
        notes.append(f"Row {number} ({first[:30]!r}) is a total or a footnote, and was left out.")
    return tuple(notes)
