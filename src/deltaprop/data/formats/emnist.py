"""EMNIST's files hold their pictures transposed, and number their classes by a mapping file."""

import re
import string
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltaprop.data.samples import Samples
from deltaprop.errors import DataError

_MERGED = string.digits + string.ascii_uppercase + "abdefghnqrt"
# For a download without its mapping file. The letters start at 1.
_USUAL = {
    "letters": dict(enumerate(string.ascii_uppercase, 1)),
    "balanced": dict(enumerate(_MERGED)),
    "bymerge": dict(enumerate(_MERGED)),
    "byclass": dict(enumerate(string.digits + string.ascii_uppercase + string.ascii_lowercase)),
}


def upright(samples: Samples, path: Path) -> Samples:
    """Samples from any other file are returned as they are."""
    named = re.match(r"emnist[-_ ]?([a-z]*)", path.name.lower())
    if not named or samples.x.ndim != 3:
        return samples
    x, y = np.ascontiguousarray(samples.x.transpose(0, 2, 1)), samples.y
    beside = [
        each
        for each in path.parent.glob("*.[tT][xX][tT]")
        if re.match(rf"{named[0]}\W*mapping", each.name.lower())
    ]
    mapping = _read_mapping(beside[0]) if beside else _USUAL.get(named[1], {})
    if y is None or y.dtype.kind != "i" or all(text.isdigit() for text in mapping.values()):
        return replace(samples, x=x)
    numbers, places = np.unique(y, return_inverse=True)
    if unknown := set(numbers.tolist()) - set(mapping):
        raise DataError(
            f"{path} has the label {min(unknown)}, which its mapping lacks: put its own mapping beside it."
        )
    return replace(samples, x=x, y=np.array([mapping[number] for number in numbers.tolist()])[places])


def _read_mapping(path: Path) -> dict[int, str]:
    """A line has a label, then its character's code, and perhaps the code in the other case."""
    pairs = re.findall(rb"^\W*(\d{1,5})[ \t,]+(\d{1,5})\b", path.read_bytes(), re.MULTILINE)
    if not pairs:
        raise DataError(f"{path} has no lines like '1 65 97': download it again, or remove it.")
    return {int(label): chr(int(code)) for label, code in pairs}
