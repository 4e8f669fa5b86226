"""This module opens a file that may be gzipped, and refuses failed downloads and compression bombs."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from deltaprop.errors import DataError
from deltaprop.language import tr

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# The values of one file may take this much memory.
MAX_BYTES = 8 * 2**30
BYTES_PER_VALUE = 8  # MATLAB's numbers are float64, unless the user asks for another type.
# A packed file may grow this many times when it is unpacked, or to any size up to SAFE_BYTES.
MAX_EXPANSION = 200
SAFE_BYTES = 2**26
# Long files are read in blocks of this size.
BLOCK_BYTES = 2**20
# Some web servers gzip a .gz file a second time.
MAX_GZIP_LAYERS = 2

_GZIP_SIGNATURE = b"\x1f\x8b"
_ARCHIVE_SIGNATURES = (b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf", b"BZh", b"\xfd7zXZ")
_HTML_START = re.compile(
    rb"<(!doctype|!--|\?xml|html|head|body|script|meta|style|title|table|div|h\d|p>)|mime-version:",
    re.IGNORECASE,
)


@contextmanager
def unpacked(path: Path) -> Iterator[io.BufferedReader]:
    """Opens a file as a stream of bytes. A gzip file is unpacked as it is read, whatever its name is."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            stream = file
            for _ in range(MAX_GZIP_LAYERS):
                if stream.peek(2).startswith(_GZIP_SIGNATURE):
                    stream = stack.enter_context(io.BufferedReader(_CheckedGzipFile(path, stream, file)))
            _check_is_data(path, stream.peek(512)[:512])
            yield stream
    except EOFError:
        raise truncated(path, tr("its gzip stream ends early")) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(
            tr("{path} is a damaged gzip file ({error}): download or copy it again.", path=path, error=error)
        ) from None


def unpacked_size(stream: io.BufferedReader, enough: int) -> int:
    """Returns the size in bytes of a whole stream from `unpacked`, including what was read already.

    A gzip file must be unpacked to be measured, so the count may stop once it reaches `enough`.
    The stream is not rewound afterwards.
    """
    if not isinstance(stream.raw, gzip.GzipFile):
        return stream.seek(0, io.SEEK_END)
    while stream.tell() < enough and stream.read(BLOCK_BYTES):
        pass
    return stream.tell()


def check_expansion(path: Path, packed: int, size: int) -> None:
    """Refuses a file whose `packed` bytes unpack to so large a `size` that it may be a compression bomb."""
    if size > max(SAFE_BYTES, MAX_EXPANSION * packed):
        raise DataError(
            tr(
                "{path} unpacks to over {max_expansion} times its size, which real data seldom does: "
                "if you trust it, unpack it yourself.",
                path=path,
                max_expansion=MAX_EXPANSION,
            )
        )


def check_memory(path: Path, size: int) -> None:
    """Refuses arrays that would take too many bytes."""
    if size > MAX_BYTES:
        raise DataError(
            tr(
                "The arrays in {path} are over the limit of {max_bytes} GiB: use a part of them.",
                path=path,
                max_bytes=MAX_BYTES >> 30,
            )
        )


def check_zip(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuses a zip bomb. The stated sizes can be trusted, since `zipfile` never reads past them."""
    size = sum(member.file_size for member in archive.infolist())
    check_expansion(path, path.stat().st_size, size)


def is_web_page(start: bytes) -> bool:
    """Returns whether these first bytes of a file are those of HTML or XML."""
    # A page may begin with a byte order mark and white space, and UTF-16 has a zero beside each letter.
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return not start.startswith(b"\0\0") and bool(_HTML_START.match(text))


def truncated(path: Path, evidence: str) -> DataError:
    """Returns the error for a file that ends too early."""
    return DataError(
        tr("{path} is truncated ({evidence}): download or copy it again.", path=path, evidence=evidence)
    )


class _CheckedGzipFile(gzip.GzipFile):
    """This gzip reader keeps comparing the bytes that it has given with those it took from the disk."""

    def __init__(self, path: Path, stream: io.BufferedReader, file: io.BufferedReader) -> None:
        super().__init__(mode="rb", fileobj=stream)
        self._path = path
        self._file = file

    def readinto(self, buffer: "WriteableBuffer") -> int:
        check_expansion(self._path, self._file.tell(), self.tell())
        # One block at a time is unpacked, so that a large read can't get past the check.
        return super().readinto(memoryview(buffer)[:BLOCK_BYTES])


def _check_is_data(path: Path, start: bytes) -> None:
    """Refuses what people often have instead of their data: an error page, a pointer or an archive."""
    if not start:
        raise DataError(tr("{path} is empty: download or copy it again.", path=path))
    if is_web_page(start):
        raise DataError(
            tr(
                "{path} is an HTML page, not data: the download failed, so fetch the file itself again.",
                path=path,
            )
        )
    if start.startswith(b"version https://git-lfs"):
        raise DataError(
            tr("{path} is a Git LFS pointer, not data: run 'git lfs pull' to fetch the file.", path=path)
        )
    is_tar = start[257:262] == b"ustar"
    if is_tar or start.startswith(_ARCHIVE_SIGNATURES):
        raise DataError(
            tr(
                "{path} is an archive or a workbook: unpack it and give the folder, or save it as CSV.",
                path=path,
            )
        )
