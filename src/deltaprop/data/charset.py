"""This module detects the encoding of text, such as a CSV file or the names in a zip file."""

import codecs
import re

UTF_8 = "utf-8"

# Each further candidate makes short files harder to tell apart. With Big5 in the list, about 2% of
# single Chinese words in GBK were misread. GB18030 includes GBK.
_CANDIDATES = (UTF_8, "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")

# This matches a word from its first character that isn't ASCII. The second byte of a Chinese
# character may be an ASCII digit or letter.
_NON_ASCII_WORD = re.compile(rb"(?:[\x80-\xff][\x30-\xff]?)+[a-z]*")


def detect_encoding(sample: bytes, is_whole: bool = True) -> str:
    """Returns Python's name for the encoding of the sample. Valid UTF-8 is always taken for UTF-8.

    A sample that isn't whole may end in the middle of a character.

    Raises:
        UnicodeError: The sample is not text.
    """
    # Only UTF-16 has zero bytes. Their positions give it away, so chardet needs all of such a sample.
    if b"\0" not in sample:
        if _is_utf_8(sample, is_whole):
            return UTF_8
        # Rows of numbers, or one word in every row, would mislead chardet's statistics.
        distinct_words = dict.fromkeys(_NON_ASCII_WORD.findall(sample))
        sample = b" ".join(distinct_words)

    import chardet  # Loading it takes a tenth of a second, and most files don't need it.

    encoding = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)["encoding"]
    if encoding is None:
        raise UnicodeError("the bytes are not text")
    return encoding


def _is_utf_8(sample: bytes, is_whole: bool) -> bool:
    try:
        codecs.getincrementaldecoder(UTF_8)().decode(sample, final=is_whole)
    except UnicodeError:
        return False
    return True
