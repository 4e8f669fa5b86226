"""This module corrects EMNIST's files, which hold transposed pictures and numbers in place of letters."""

import re
import string
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltaprop.data.samples import Samples
from deltaprop.errors import DataError
from deltaprop.language import tr

# Some of EMNIST's data sets count a small letter as its capital, unless the two look different.
_MERGED_CLASSES = string.digits + string.ascii_uppercase + "abdefghnqrt"

# These give each data set's characters, for a download that lacks its mapping file.
_DEFAULT_MAPPINGS = {
    "letters": dict(enumerate(string.ascii_uppercase, start=1)),
    "balanced": dict(enumerate(_MERGED_CLASSES)),
    "bymerge": dict(enumerate(_MERGED_CLASSES)),
    "byclass": dict(enumerate(string.digits + string.ascii_uppercase + string.ascii_lowercase)),
}


def upright(samples: Samples, path: Path) -> Samples:
    """Turns the pictures of an EMNIST file upright, and labels them with characters.

    EMNIST is recognised by the file's name. Samples from any other file are returned unchanged.
    """
    name_match = re.match(r"emnist[-_ ]?([a-z]*)", path.name.lower())
    if not name_match or samples.x.ndim != 3:
        return samples
    samples = replace(samples, x=np.ascontiguousarray(samples.x.transpose(0, 2, 1)))

    mapping = _find_mapping(path.parent, prefix=name_match[0], data_set=name_match[1])
    has_only_digits = all(character.isdigit() for character in mapping.values())
    if samples.y is None or samples.y.dtype.kind != "i" or has_only_digits:
        return samples
    labels = samples.y.tolist()
    unknown = set(labels) - set(mapping)
    if unknown:
        raise DataError(
            tr(
                "{path} has the label {label}, which its mapping lacks: put its own mapping beside it.",
                path=path,
                label=min(unknown),
            )
        )
    return replace(samples, y=np.array([mapping[label] for label in labels]))


def _find_mapping(folder: Path, prefix: str, data_set: str) -> dict[int, str]:
    """Returns each label's character, from a file such as emnist-letters-mapping.txt if there is one."""
    for path in folder.glob("*.[tT][xX][tT]"):
        if re.match(rf"{prefix}\W*mapping", path.name.lower()):
            return _read_mapping(path)
    return _DEFAULT_MAPPINGS.get(data_set, {})


def _read_mapping(path: Path) -> dict[int, str]:
    """Reads lines such as "1 65 97": a label, its character's code, and perhaps the small letter's code."""
    pairs = re.findall(rb"^\W*(\d{1,5})[ \t,]+(\d{1,5})\b", path.read_bytes(), re.MULTILINE)
    if not pairs:
        raise DataError(tr("{path} has no lines like '1 65 97': download it again, or remove it.", path=path))
    return {int(label): chr(int(code)) for label, code in pairs}
