"""This module parses lists and matrices as people type them on a command line."""

import argparse
import re
import unicodedata
from contextlib import suppress

from deltaprop.language import tr

# Sizes are separated as in "200,100", "200x100", "200 100" or "200-100".
_SIZE_SEPARATOR = re.compile(r"[,x\s]+|(?<=\d)-")
# A row ends at a semicolon or a closing bracket, so MATLAB's and Python's spellings both work.
_ROW_END = re.compile(r"[;\n\])]")
_CELL = re.compile(r"[^,\s\[(]+")


def _to_ascii(text: str) -> str:
    """Turns the commas, brackets and digits of a Chinese keyboard into their ASCII forms."""
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def sizes(text: str) -> list[int]:
    """Parses the sizes of hidden layers, such as "200,100". For no layers, it takes "0" or "none"."""
    bare_text = _to_ascii(text).strip("[]() ,")
    if bare_text in ("", "0", "none"):
        return []
    parts = _SIZE_SEPARATOR.split(bare_text)
    if not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(tr("{text!r} is not a list of sizes like 200,100", text=text))
    return [int(part) for part in parts]


def matrix(text: str) -> list[list[float]]:
    """Parses a matrix, such as "1,2;3,4", "[1 2; 3 4]" or "[[1, 2], [3, 4]]"."""
    refusal = argparse.ArgumentTypeError(
        tr("{text!r} is not rows of equally many numbers, like '1,2;3,4'", text=text)
    )
    rows = []
    for line in _ROW_END.split(_to_ascii(text)):
        try:
            row = [float(cell) for cell in _CELL.findall(line)]
        except ValueError:
            raise refusal from None
        if row:
            rows.append(row)
    row_lengths = {len(row) for row in rows}
    if len(row_lengths) != 1:
        raise refusal
    return rows


def box(text: str) -> list[float]:
    """Parses the left, top, right and bottom of a box, such as "100,40,400,120"."""
    with suppress(argparse.ArgumentTypeError):
        sides = [side for row in matrix(text) for side in row]
        if len(sides) == 4:
            return sides
    raise argparse.ArgumentTypeError(
        tr("{text!r} is not a left, top, right and bottom, like 100,40,400,120", text=text)
    )
