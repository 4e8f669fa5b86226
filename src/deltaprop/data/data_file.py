"""This module recognises a file's format by how the file starts."""

import re
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from deltaprop.data.formats.idx import could_be_idx
from deltaprop.data.pixel_evidence import could_hold_images
from deltaprop.data.unpacking import is_web_page, truncated, unpacked, unpacked_size
from deltaprop.errors import DataError
from deltaprop.language import tr

Format = Literal["text", "idx", "workbook", "html", "parquet", "matrices"]

CSV_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
START_BYTES = 2**18
_MATRIX_SUFFIXES = (".mat", ".npz", ".npy")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Under any other name, a web page is more likely a failed download than a table.
_WEB_PAGE_SUFFIXES = (".xls", ".xlsx", ".htm", ".html")
_PARQUET_START = b"PAR1"
_GZIP_START = b"\x1f\x8b"


class _FileStart(NamedTuple):
    format: Format
    is_gzipped: bool = False
    could_hold_images: bool = False


class DataFile:
    """This is one file of the data. It is looked into once, when its format is first needed.

    Attributes:
        path: Where the file is.
        root: For one of several files that make a table, the folder in which it was found.
    """

    def __init__(self, path: Path, root: Path | None = None) -> None:
        self.path = path
        self.root = root

    @property
    def format(self) -> Format:
        return self._start.format

    @property
    def could_hold_images(self) -> bool:
        """Whether it is a text file with lines that are long enough for a row of pixels."""
        return self._start.could_hold_images

    def size(self, enough: int) -> int:
        """Returns the number of bytes after unpacking. Counting may stop at `enough`."""
        if not self._start.is_gzipped:
            return self.path.stat().st_size
        with unpacked(self.path) as stream:
            return unpacked_size(stream, enough)

    @cached_property
    def _start(self) -> _FileStart:
        if not self.path.is_file():
            raise DataError(
                tr(
                    "There is no file or folder {path}: check the path, "
                    'or use "mnist" for the built-in digits.',
                    path=self.path,
                )
            )
        if self.path.suffix.lower() in _MATRIX_SUFFIXES:
            return _FileStart("matrices")
        with self.path.open("rb") as file:
            start = file.read(START_BYTES)
        if start.startswith(_WORKBOOK_STARTS):
            return _FileStart("workbook")
        if self.path.suffix.lower() in _WEB_PAGE_SUFFIXES and is_web_page(start):
            return _FileStart("html")
        if start.startswith(_PARQUET_START):
            return _FileStart("parquet")
        if start == _GZIP_START[:1]:
            raise truncated(self.path, tr("it has one byte"))
        is_gzipped = start.startswith(_GZIP_START)
        if is_gzipped:
            with unpacked(self.path) as stream:
                start = stream.read(START_BYTES)
        if could_be_idx(start):
            return _FileStart("idx")
        return _FileStart("text", is_gzipped, could_hold_images(start))
