"""This module turns the rows of a text file or a sheet into a table, without titles and footnotes.

On their way, the cells travel in Polars frames. Such a frame has the columns "0", "1" and so on, and
then a column "row" with each row's number in the file.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import mode

import polars as pl

from deltaprop.data.cells import CELLS, evaluate
from deltaprop.data.formats.cell_kinds import Row, count_filled
from deltaprop.data.formats.footer import find_footer
from deltaprop.data.formats.header import find_header
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table, distinct_names, name_key
from deltaprop.data.table_size import NoRowsError, check_width
from deltaprop.errors import DataError
from deltaprop.language import tr

# The layout of a file is detected from this many rows.
SAMPLE_ROWS = 200
# Rows from Python lists are gathered into frames of about this size.
FRAME_CELLS = 2**20
# A table that is read whole may have this size.
MAX_CELLS = 2**28
# A row that equals the header in this many columns is a copy of it.
MAX_COMPARED_COLUMNS = 100


class Grid:
    """A grid learns a file's header and width from its first rows, and then makes tables of its frames.

    Attributes:
        first_rows: The rows of data among those that the grid took from `rows`.
        width: The number of columns in the file.
        header: The header's cell for each column in the file, or "" where there is none.
        positions: The position in the file of each column of the tables, by its name. Columns with
            neither a name nor any content are left out. The first table decides which those are.
        notes: The notes for the user that the next table will carry.
    """

    def __init__(
        self,
        rows: Iterable[Row],
        name: str,
        options: ReadOptions,
        separator: str = "",
        merged: Mapping[int, Collection[int]] | None = None,
    ) -> None:
        """For a sheet, `merged` gives the columns of each row that are merged with their left neighbour."""
        self._name = name
        self._options = options
        self._separator = separator
        self.notes: list[str] = []
        self._other_names: Sequence[str] = ()

        sample = list(islice(without_empty_rows(rows), sample_size(options)))
        if not sample:
            raise DataError(tr("{name} is empty: give a table with rows in it.", name=name))
        check_width(max(len(cells) for _, cells in sample), name)
        if options.header is None:
            header, first_data_row, self.notes, self._other_names = find_header(sample, merged or {})
        else:
            # The sample has no empty rows, so a row's position in it may differ from its number.
            top_rows = [cells for number, cells in sample if number <= options.header]
            header = top_rows[-1] if top_rows else []
            first_data_row = len(top_rows)
        self.first_rows = sample[first_data_row:]
        if not self.first_rows:
            raise self._no_rows_error()

        # The usual length counts, since a row that is longer than most has a mistake in it.
        self.width = max(len(header), mode(len(cells) for _, cells in self.first_rows))
        if self._has_row_names(header):
            header = ["", *header]
            self._other_names = ["", *self._other_names]
        self.header = self._padded(header)
        self.positions: dict[str, int] = {}

    def frames(self, rows: Iterable[Row]) -> Iterator[pl.DataFrame]:
        """Gathers rows into frames. An empty cell becomes null, and so does a cell that a row lacks."""
        rows = without_empty_rows(rows)
        while batch := list(islice(rows, max(1, FRAME_CELLS // self.width))):
            for number, cells in batch:
                if len(cells) > self.width and count_filled(cells[self.width :]):
                    raise DataError(
                        tr(
                            "Row {number} of {name} has more cells than the {width} columns: "
                            "put quotes around cells that hold the separator, "
                            "or give the header's row with --header.",
                            number=number,
                            name=self._name,
                            width=self.width,
                        )
                    )
            # One long column is cut into pieces, since each call to Polars is slow beside a short column.
            columns = zip(*(self._padded(cells) for _, cells in batch), strict=True)
            joined = pl.Series(list(chain.from_iterable(columns)), dtype=pl.String).replace("", None)
            pieces = {str(index): joined.slice(index * len(batch), len(batch)) for index in range(self.width)}
            yield pl.DataFrame({**pieces, "row": [number for number, _ in batch]})

    def schema(self) -> dict[str, type[pl.DataType]]:
        """Returns the names of a frame's columns of cells, each with the type for text."""
        return dict.fromkeys(map(str, range(self.width)), pl.String)

    def last_table(self, frame: pl.DataFrame, read_earlier: Callable[[], Iterable[pl.DataFrame]]) -> Table:
        """Returns a file's last frame as a table, without totals and footnotes.

        `read_earlier` reads the other frames again. It is called only to check that a total adds up.
        """
        cells = self._all_cells(self._without_repeated_headers(frame))
        row_numbers, notes = find_footer(cells, lambda: map(self._all_cells, read_earlier()))
        self.notes += notes
        return self.table(frame.filter(~frame["row"].is_in(row_numbers)) if row_numbers else frame)

    def table(self, frame: pl.DataFrame) -> Table:
        """Returns a frame as a table."""
        frame = self._without_repeated_headers(frame)
        self.positions = self.positions or self._name_columns(frame)
        cells = frame[:, list(self.positions.values())]
        cells.columns = list(self.positions)
        row_numbers = frame["row"].to_numpy()
        notes = tuple(self.notes)
        self.notes.clear()
        table = Table(cells, self._name, any(self.header), row_numbers, self._options, self._separator, notes)
        return replace(table, other_names=self._columns_by_other_name())

    def whole(self, frames: Iterable[pl.DataFrame]) -> Table:
        """Joins all the frames of a file into one table."""
        joined = pl.DataFrame()
        for frame in frames:
            joined = joined.vstack(frame)
            if len(joined) * self.width > MAX_CELLS:
                raise DataError(
                    tr(
                        "{name} is over the limit of {max_cells:,} cells: use a part of it.",
                        name=self._name,
                        max_cells=MAX_CELLS,
                    )
                )
        table = self.last_table(joined, read_earlier=list)
        if not table:
            raise self._no_rows_error()
        return table

    def _has_row_names(self, header: list[str]) -> bool:
        """Returns whether each row starts with a name of its own that the header omits, as R writes it."""
        if not (self._separator and header and self.width == len(header) + 1):
            return False
        first_cells = {cells[0] for _, cells in self.first_rows}
        # A separator at the end of each row makes the rows longer than the header too.
        uses_last_column = any(cells[-1].strip() for _, cells in self.first_rows)
        return len(first_cells) == len(self.first_rows) and uses_last_column

    def _padded(self, cells: list[str]) -> list[str]:
        """Returns exactly one cell for each column."""
        if len(cells) == self.width:
            return cells
        return cells[: self.width] + [""] * (self.width - len(cells))

    def _without_repeated_headers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drops the copies of the header that remain where several files were pasted together."""
        if len(set(self.header)) == 1:
            return frame
        # Looking at a single column first is much faster, and usually settles it.
        last = max(position for position, name in enumerate(self.header) if name)
        if not frame[str(last)].cast(pl.String).eq(self.header[last]).any():
            return frame
        compared = [*range(min(self.width, MAX_COMPARED_COLUMNS)), last]
        matches = [_as_text(position) == self.header[position] for position in compared]
        return frame.filter(~pl.all_horizontal(matches))

    def _all_cells(self, frame: pl.DataFrame) -> Table:
        """Returns a frame as a table without names, in which even the empty columns stay."""
        cells = frame[:, : self.width]
        return Table(cells, self._name, False, frame["row"].to_numpy(), self._options, self._separator)

    def _name_columns(self, frame: pl.DataFrame) -> dict[str, int]:
        """Returns the positions of the columns that have a name or any content, by distinct names."""
        # The first row nearly always settles it, which spares a search of each column.
        first_row = frame.row(0) if len(frame) else [None] * self.width
        positions = [
            position
            for position, name in enumerate(self.header)
            if name.strip()
            or str(first_row[position] or "").strip()
            or frame[str(position)].str.contains(r"\S").any()
        ]
        names = distinct_names(self.header[position] for position in positions)
        return dict(zip(names, positions, strict=True))

    def _columns_by_other_name(self) -> dict[str, str]:
        keys = {position: name_key(name) for position, name in enumerate(self._other_names) if name.strip()}
        return {keys[position]: name for name, position in self.positions.items() if position in keys}

    def _no_rows_error(self) -> DataError:
        return NoRowsError(
            tr("{name} has a header but no rows: give a table with rows in it.", name=self._name)
        )


def sample_size(options: ReadOptions) -> int:
    """Returns how many rows with content a `Grid` takes to learn the layout."""
    return SAMPLE_ROWS + (options.header or 0)


def without_empty_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Skips the rows whose cells hold nothing but white space."""
    return ((number, cells) for number, cells in rows if any(map(str.strip, cells)))


def numbered(cells: pl.DataFrame, first: int) -> pl.DataFrame:
    """Returns a frame for a `Grid` from consecutive rows, numbered from `first`. Empty rows are dropped."""
    frame = cells.hstack([pl.int_range(first, first + len(cells), eager=True).alias("row")])
    # Looking at a single column first is much faster, and usually settles it.
    if _is_filled(frame.to_series(0)):
        return frame
    return frame.filter(pl.any_horizontal(pl.exclude("row").cast(pl.String).str.contains(r"\S")))


def _is_filled(column: pl.Series) -> bool:
    """Tells whether each cell holds more than white space."""
    if column.null_count() or column.dtype != pl.String:
        return not column.null_count()
    # A cell that starts with a visible character of ASCII is filled, and comparing is faster than trimming.
    is_doubtful = ~CELLS.is_between(pl.lit("!"), pl.lit("~"))
    return evaluate(column, CELLS.filter(is_doubtful).str.strip_chars().ne("").all()).item()


def _as_text(position: int) -> pl.Expr:
    """Returns an expression for a frame's column as text, with "" for an empty cell."""
    return pl.col(str(position)).cast(pl.String).fill_null("")
