"""This module refuses an xlsx file whose cells lie too far apart.

Calamine takes memory for every cell between the furthest two, and ends the process if there is too
little. So this check must come first, and it has to look at the XML itself.
"""

import re
from pathlib import Path
from zipfile import ZipFile

from deltaprop.data.formats.worksheet import MAX_SHEET_CELLS
from deltaprop.errors import DataError
from deltaprop.language import tr

_SHEET_FILE = re.compile(r"xl/worksheets/[^/]*\.xml")
# These patterns find only the far cells, such as AB7 or A1234. Listing every cell would be slow.
_COLUMN_AFTER_Z = rb"([A-Z]{2,9})\d+"
_ROW_FROM_THOUSAND = rb"[A-Z]+(\d{4,10})"
_ROW_FROM_MILLION = rb"[A-Z](\d{7,10})"


def check_xlsx_size(path: Path, archive: ZipFile) -> None:
    for name in filter(_SHEET_FILE.fullmatch, archive.namelist()):
        xml = archive.read(name)
        column = _furthest(_COLUMN_AFTER_Z, xml, default="Z")
        # With only the columns A to Z, it takes over a million rows to reach the limit.
        far_row = _ROW_FROM_MILLION if column == "Z" else _ROW_FROM_THOUSAND
        row = int(_furthest(far_row, xml, default="1000"))
        if _column_number(column) * row > MAX_SHEET_CELLS:
            raise DataError(
                tr(
                    "{path} has cells out to row {row:,} and column {column}, "
                    "over the limit of {max_sheet_cells:,}: delete the stray ones, or save it as CSV.",
                    path=path,
                    row=row,
                    column=column,
                    max_sheet_cells=MAX_SHEET_CELLS,
                )
            )


def _furthest(address: bytes, xml: bytes, default: str) -> str:
    """Returns the largest row or column that the pattern captures, among the cells that aren't empty."""
    # The tag of an empty cell ends with "/>".
    labels = set(re.findall(b'<c r="' + address + b'"[^>/]*>', xml))
    return max(map(bytes.decode, labels), key=lambda label: (len(label), label), default=default)


def _column_number(letters: str) -> int:
    """Returns 1 for column A, 26 for Z, 27 for AA, and so on."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
