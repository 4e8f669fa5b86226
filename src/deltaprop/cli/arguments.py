"""Lists and matrices, as people type them on a command line."""

import argparse
import re
import unicodedata


def _plain(text: str) -> str:
    """A Chinese keyboard's commas, brackets and digits become ASCII."""
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def sizes(text: str) -> list[int]:
    parts = re.split(r"[,x\s]+|(?<=\d)-", _plain(text).strip("[]() ,"))
    if parts in ([""], ["0"], ["none"]):
        return []
    if not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of sizes like 200,100")
    return [int(part) for part in parts]


def matrix(text: str) -> list[list[float]]:
    """Rows end at a semicolon or a closing bracket, so MATLAB's and Python's spellings both work."""
    lines = [re.findall(r"[^,\s\[(]+", line) for line in re.split(r"[;\n\])]", _plain(text))]
    try:
        rows = [[float(cell) for cell in line] for line in lines if line]
    except ValueError:
        rows = []
    if len({len(row) for row in rows}) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not rows of equally many numbers, like '1,2;3,4'")
    return rows
