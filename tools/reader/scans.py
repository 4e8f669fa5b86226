"""This module loads the real characters that the reader is trained on."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

import deltaprop as dp
from deltaprop.images.binarisation import find_ink
from deltaprop.images.pictures import open_picture

ARCHIVES = {"swiss": "digits-swiss.zip", "nist": "letters-nist.zip", "photo": "letters-photo.zip"}
FIRST_HELD_OUT_OF_MNIST = 56_000
HELD_OUT_EVERY = {"swiss": 4, "nist": 16, "photo": 4}  # For "swiss" this counts writers, and not pictures.
MIN_COMPONENT_WEIGHT = 0.06  # This is a share of the heaviest component's weight.


class Scan(NamedTuple):
    """A scan is a picture of one real character. A held-out one is kept for tuning."""

    source: str
    label: str
    content: bytes | np.ndarray
    is_held_out: bool


def read_scans(folder, part="train"):
    """Returns the scans of MNIST and of the three archives in the folder. `part` is "train" or "test"."""
    mnist = dp.load_data("mnist")
    images, labels = mnist[:2] if part == "train" else mnist[2:]
    scans = [
        Scan("mnist", str(label), image, index >= FIRST_HELD_OUT_OF_MNIST)
        for index, (image, label) in enumerate(zip(images, labels, strict=True))
    ]
    for source, archive_name in ARCHIVES.items():
        with zipfile.ZipFile(Path(folder, archive_name)) as archive:
            members = [name for name in archive.namelist() if name.startswith(f"{part}/")]
            for index, member in enumerate(members):
                _, label, file_name = member.split("/")
                scans.append(
                    Scan(source, label, archive.read(member), _is_held_out(source, index, file_name))
                )
    return scans


def _is_held_out(source, index, file_name):
    if source == "swiss":
        writer_number = int(file_name[1:3])
        return writer_number % HELD_OUT_EVERY[source] == 2
    return index % HELD_OUT_EVERY[source] == 0


def extract_ink(scan):
    """Returns the character alone as a Pillow image, bright on black; or None if the scan is blank."""
    if scan.source == "mnist":
        return Image.fromarray(scan.content)
    picture = open_picture(scan.content)
    if scan.source == "nist":
        return ImageOps.invert(picture)
    ink = find_ink(picture)
    if ink is None:
        return None
    weights = ink.components.weights()
    is_heaviest = weights == weights.max()
    is_part = (weights > MIN_COMPONENT_WEIGHT * weights.max()) & ~ink.components.at_border
    is_kept = (is_heaviest | is_part)[ink.component]
    plane = np.zeros(ink.shape, np.uint8)
    plane[ink.y[is_kept].astype(int), ink.x[is_kept].astype(int)] = 255 * ink.value[is_kept]
    return Image.fromarray(plane)
