"""This module reads the tables of a web page. Many web sites give such a page a name that ends in .xls."""

from html.parser import HTMLParser
from pathlib import Path

from deltaprop.data.charset import check_encoding, detect_encoding
from deltaprop.data.formats.cell_kinds import is_value
from deltaprop.data.formats.worksheet import MergedCell, Sheet, check_sheet_size
from deltaprop.data.read_options import ReadOptions
from deltaprop.errors import DataError
from deltaprop.language import tr

MAX_COLUMN_SPAN = 1000  # The HTML standard sets these two limits.
MAX_ROW_SPAN = 65534
_ARCHIVE_START = "MIME-Version:"  # Such a file holds several pages, in a code that hides their text.


def load_html_sheets(path: Path, options: ReadOptions) -> list[Sheet]:
    """Returns each table with numbers in it as a sheet, which is named after its position from 0."""
    content = path.read_bytes()
    parser = _TableParser(str(path))
    try:
        text = content.decode(check_encoding(options.encoding or detect_encoding(content)))
    except UnicodeError:
        raise DataError(
            tr("{path} is an HTML page in an unknown encoding: give it with --encoding.", path=path)
        ) from None
    if not text.startswith(_ARCHIVE_START):
        # Browsers skip a tag such as <![if excel]>, but older Pythons fail on some.
        parser.feed(text.replace("<![", "<!"))
        parser.close()
    tables = [table for table in parser.tables if table.holds_values()]
    if not tables:
        raise DataError(
            tr(
                "{path} is an HTML page or an XML file with no table that can be read: if Excel opens it, "
                "save it there as xlsx, and otherwise download it again.",
                path=path,
            )
        )
    return [table.as_sheet(str(position)) for position, table in enumerate(tables)]


class _HtmlTable:
    """This collects the cells of one table."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._rows: list[list[str]] = []
        self._width = 0
        self._merged_cells: list[MergedCell] = []
        self._covered_until: dict[int, int] = {}  # For a column, this is the row where a merged cell ends.
        self._next_column = 0
        self.is_in_cell = False

    def start_row(self) -> None:
        self._rows.append([])
        self._next_column = 0
        self.is_in_cell = False

    def start_cell(self, row_span: int, column_span: int) -> None:
        if not self._rows:
            self.start_row()
        row = len(self._rows) - 1
        column = self._next_column
        while self._covered_until.get(column, 0) > row:
            column += 1
        cell = MergedCell(range(row, row + row_span), range(column, column + column_span))
        if row_span > 1 or column_span > 1:
            self._merged_cells.append(cell)
            self._covered_until.update(dict.fromkeys(cell.columns, cell.rows.stop))
        self._next_column = cell.columns.stop
        self._width = max(self._width, self._next_column)
        check_sheet_size(len(self._rows), self._width, self._label)
        self._rows[row] += [""] * (column + 1 - len(self._rows[row]))
        self.is_in_cell = True

    def add_text(self, text: str) -> None:
        if self.is_in_cell:
            self._rows[-1][-1] += text

    def holds_values(self) -> bool:
        """Tells a table of data from one that only lays out a page."""
        return len(self._rows) > 1 and any(is_value(cell) for row in self._rows for cell in row)

    def as_sheet(self, name: str) -> Sheet:
        def read_rows(count: int) -> list[list[object]]:
            # A browser shows any run of white space as one space.
            rows = [[" ".join(cell.split()) for cell in row] for row in self._rows[:count]]
            return [[*row, *[""] * (self._width - len(row))] for row in rows]

        return Sheet(name, len(self._rows), self._width, (0, 0), self._merged_cells, read_rows)


class _TableParser(HTMLParser):
    """Rows and cells are found by their start tags, since HTML may leave the end tags out."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.tables: list[_HtmlTable] = []
        self._label = label
        self._open_tables: list[_HtmlTable] = []  # One table may stand in a cell of another.
        self._is_in_code = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_in_code = tag in ("script", "style", "comment")
        if tag == "table":
            self.tables.append(_HtmlTable(self._label))
            self._open_tables.append(self.tables[-1])
        elif tag == "tr" and self._open_tables:
            self._open_tables[-1].start_row()
        elif tag in ("td", "th") and self._open_tables:
            spans = dict(attrs)
            row_span = _span(spans.get("rowspan"), MAX_ROW_SPAN)
            self._open_tables[-1].start_cell(row_span, _span(spans.get("colspan"), MAX_COLUMN_SPAN))
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self._is_in_code = False
        if tag == "table" and self._open_tables:
            self._open_tables.pop()
        elif tag in ("td", "th", "tr") and self._open_tables:
            self._open_tables[-1].is_in_cell = False

    def handle_data(self, data: str) -> None:
        if self._open_tables and not self._is_in_code:
            self._open_tables[-1].add_text(data)


def _span(text: str | None, most: int) -> int:
    return min(max(1, int(text)), most) if text and text.isdecimal() else 1
