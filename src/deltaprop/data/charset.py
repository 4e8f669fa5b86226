"""This module detects the encoding of text, such as a CSV file or the names in a zip file."""

import codecs
import io
import re
from typing import TYPE_CHECKING

from deltaprop.errors import SettingError
from deltaprop.language import tr

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

UTF_8 = "utf-8"
MAX_BYTES_PER_CHARACTER = 4

# Each further candidate makes short files harder to tell apart. GB18030 includes GBK.
# Big5 is no candidate, since common GBK headers, such as Greek letters, are words in Big5 too.
_CANDIDATES = (UTF_8, "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")

# This matches a word or a unit from its first character that isn't ASCII. The second byte of a Chinese
# character may be an ASCII digit or letter.
_NON_ASCII_WORD = re.compile(rb"(?:[\x80-\xff][\x30-\xff]?)+[A-Za-z/)]*")


def check_encoding(encoding: str) -> str:
    """Returns the name of an encoding, if Python knows it."""
    try:
        "".encode(encoding)
    except LookupError:
        raise SettingError(
            tr("Unknown encoding {encoding!r}: give one such as utf-8, gbk or big5.", encoding=encoding)
        ) from None
    return encoding


def detect_encoding(content: bytes) -> str:
    """Returns Python's name for the encoding, or raises `UnicodeError` if the bytes are not text."""
    import chardet  # It is slow to load, and files of plain ASCII don't need it.

    guess = chardet.detect(_telling_bytes(content), include_encodings=_CANDIDATES, compat_names=False)
    encoding = guess["encoding"]
    if encoding is None:
        raise UnicodeError("the bytes are not text")
    return encoding


def as_utf_8(stream: io.BufferedReader, encoding: str) -> io.BufferedReader:
    """Returns a stream of the same text in UTF-8, which is the only encoding that Polars reads."""
    if codecs.lookup(encoding).name == UTF_8:
        return stream
    return io.BufferedReader(_Recoder(io.TextIOWrapper(stream, encoding, newline="")))


class _Recoder(io.RawIOBase):
    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        space = memoryview(buffer)
        content = self._text.read(len(space) // MAX_BYTES_PER_CHARACTER).encode()
        space[: len(content)] = content
        return len(content)


def _telling_bytes(content: bytes) -> bytes:
    """Returns each word that isn't ASCII once, since rows of numbers would mislead chardet."""
    if b"\0" in content:  # In UTF-16, even the digits tell, by where their zero bytes are.
        return content
    words = b" ".join(dict.fromkeys(_NON_ASCII_WORD.findall(content)))
    may_end_inside_character = not content[-1:].isascii()
    if may_end_inside_character:
        return words
    return words + b" "  # The space tells chardet that the last word is whole.
