"""Opening a file by what it holds, whatever its name says."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from deltaprop.errors import DataError

MAX_BYTES = 8 * 2**30  # of one file's values, once unpacked
MOST_EXPANSION, SMALL_UNPACKED = 200, 2**26  # of a packed file; up to this many bytes, any is allowed
ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "gb18030",
    "cp1252",
]  # more would misread short files
_GZIP = b"\x1f\x8b"
_ARCHIVES = (b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf", b"BZh", b"\xfd7zXZ")
_PAGES = (b"<!doctype", b"<html", b"<?xml", b"<head", b"<!--", b"<body", b"<script", b"<meta")


def check_expansion(path: Path, packed: int, size: int) -> None:
    if size > max(SMALL_UNPACKED, MOST_EXPANSION * packed):
        raise DataError(
            f"{path} unpacks to over {MOST_EXPANSION} times its size, which real data seldom does: if you "
            "trust it, unpack it yourself."
        )


def check_zip(path: Path, archive: zipfile.ZipFile) -> None:
    """By the sizes that it states, past which no member is read."""
    check_expansion(path, path.stat().st_size, sum(member.file_size for member in archive.infolist()))


class _Gzip(gzip.GzipFile):
    def __init__(self, path: Path, stream: io.BufferedReader, file: io.BufferedReader) -> None:
        super().__init__(mode="rb", fileobj=stream)
        self._path, self._file = path, file

    def readinto(self, buffer: Any) -> int:
        check_expansion(self._path, self._file.tell(), self.tell())
        return super().readinto(memoryview(buffer)[: 2**22])


@contextmanager
def unpacked(path: Path) -> Iterator[io.BufferedReader]:
    """The file's bytes, without gzip around them. Some servers wrap a .gz file a second time."""
    try:
        with ExitStack() as stack:
            stream = file = stack.enter_context(path.open("rb"))
            for _ in range(2):
                if stream.peek(2).startswith(_GZIP):
                    stream = stack.enter_context(io.BufferedReader(_Gzip(path, stream, file)))
            _refuse_impostors(path, stream.peek(512)[:512])
            yield stream
    except EOFError:
        raise truncated(path, "its gzip stream ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path} is a damaged gzip file ({error}): download or copy it again.") from None


def unpacked_size(path: Path, enough: int) -> int:
    """Counting may stop at `enough` bytes."""
    with unpacked(path) as stream:
        if not isinstance(stream.raw, gzip.GzipFile):
            return path.stat().st_size
        size = 0
        while size < enough and (block := stream.read(2**20)):
            size += len(block)
        return size


def encoding_of(content: bytes) -> str:
    """UTF-8 if it can be; other text seldom is by chance."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, threshold=1, cp_isolation=ENCODINGS)
    found = sorted(matches, key=lambda match: "utf_8" not in match.could_be_from_charset or b"\0" in content)
    return found[0].encoding if found else "utf_8"


def truncated(path: Path, evidence: str) -> DataError:
    return DataError(f"{path} is truncated ({evidence}): download or copy it again.")


def _refuse_impostors(path: Path, start: bytes) -> None:
    if not start:
        raise DataError(f"{path} is empty: download or copy it again.")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(_PAGES):
        raise DataError(
            f"{path} is an HTML page, not data: the download failed, so fetch the file itself again."
        )
    if start.startswith(b"version https://git-lfs"):
        raise DataError(f"{path} is a Git LFS pointer, not data: run 'git lfs pull' to fetch the file.")
    if start.startswith(_ARCHIVES) or start[257:262] == b"ustar":
        raise DataError(
            f"{path} is an archive or a workbook: unpack it and give the folder, or save it as CSV."
        )
