"""The training characters as centre lines, which can be bent and then drawn with any pen."""

import pickle
import string
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage
from skimage.morphology import skeletonize

import deltaprop as dp
from deltaprop.images.ink import find_ink
from deltaprop.images.pictures import open_picture

SIZE = 44  # pixels, at which a centre line is found
SETS = {"swiss": "digits-swiss.zip", "nist": "letters-nist.zip", "photo": "letters-photo.zip"}
LOWER_CASE = "adehinrt"  # those that look like no digit and no capital
SIGNS = "#$%&+=*?@:<>"
CHINESE = (
    "的是不了在人有我他这中大来上国个到说们为子和你地出道也时年得就那要下以生会"
    "自着去之过家学对可里后小么心多天而能好都然没月元号三四五六八九百万"
)


class Shape(NamedTuple):
    """One unit tall and centred, with y downwards."""

    segments: np.ndarray  # (count, 2) complex
    swell: np.ndarray  # how much wider than the pen each is, where a loop is filled in


class Scan(NamedTuple):
    source: str
    label: str
    content: bytes | np.ndarray
    is_held_out: bool


def centre_line(ink):
    """`ink` is a Pillow image, bright on black."""
    ink = ink.crop(ink.point(lambda value: value > 60).getbbox())
    size = [max(2, round(side * SIZE / max(ink.size))) for side in ink.size]
    values = np.pad(np.asarray(ink.resize(size, Image.Resampling.BICUBIC), np.float32), 2)
    mask = values > 0.38 * values.max()
    line, depth = skeletonize(mask), ndimage.distance_transform_edt(mask)
    y, x = np.nonzero(line)
    index = np.full(line.shape, -1)
    index[y, x] = np.arange(len(x))
    links = [
        np.stack([index[y, x], index[y + dy, x + dx]], 1) for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    links = np.concatenate(links)
    links = links[links[:, 1] >= 0]
    degrees = np.bincount(links.ravel(), minlength=len(x))
    points = x + 1j * y
    for _ in range(2):  # takes the pixels' stairs out
        sums = points.copy()
        np.add.at(sums, links.ravel(), points[links[:, ::-1].ravel()])
        points = np.where(degrees > 1, sums / (degrees + 1), points)
    links = np.concatenate([links, np.repeat(np.flatnonzero(degrees == 0), 2).reshape(-1, 2)])
    height = max(np.ptp(points.imag), 0.55 * np.ptp(points.real), 1)
    points -= (points.real.min() + points.real.max()) / 2 + 0.5j * (points.imag.min() + points.imag.max())
    swell = np.maximum(depth[y, x] - 1.45 * np.median(depth[y, x]) - 0.3, 0)
    return Shape(
        (points[links] / height).astype(np.complex64), (swell[links[:, 0]] / height).astype(np.float32)
    )


def ink_of(scan):
    if scan.source == "mnist":
        return Image.fromarray(scan.content)
    picture = open_picture(scan.content)
    if scan.source == "nist":
        return ImageOps.invert(picture)
    ink = find_ink(picture)
    if ink is None:
        return None
    weight = ink.components.area * ink.components.tone**2
    kept = ((weight > 0.06 * weight.max()) & ~ink.components.at_border | (weight == weight.max()))[
        ink.component
    ]
    plane = np.zeros(ink.shape, np.uint8)
    plane[ink.y[kept].astype(int), ink.x[kept].astype(int)] = 255 * ink.value[kept]
    return Image.fromarray(plane)


def read_scans(folder, part="train"):
    """Held out for tuning: some Swiss writers, and a share of the rest."""
    digits = dp.load_data("mnist")
    x, y = digits[:2] if part == "train" else digits[2:]
    scans = [Scan("mnist", str(y[n]), x[n], n >= 56000) for n in range(len(x))]
    for source, name in SETS.items():
        with zipfile.ZipFile(Path(folder, name)) as archive:
            for n, member in enumerate(each for each in archive.namelist() if each.startswith(f"{part}/")):
                _, label, file = member.split("/")
                aside = (
                    int(file[1:3]) % 4 == 2
                    if source == "swiss"
                    else n % (4 if source == "photo" else 16) == 0
                )
                scans.append(Scan(source, label, archive.read(member), aside))
    return scans


def _scan_shapes(scans):
    inks = [(scan, ink_of(scan)) for scan in scans]
    return [(scan.source, scan.label, scan.is_held_out, centre_line(ink)) for scan, ink in inks if ink]


def _font_shapes(path, is_held_out):
    font, shapes = ImageFont.truetype(path, 90), []
    for text in (
        CHINESE if "chinese" in path.name else string.digits + string.ascii_uppercase + LOWER_CASE + SIGNS
    ):
        ink = Image.new("L", (220, 220))
        ImageDraw.Draw(ink).text((110, 110), text, 255, font, anchor="mm", stroke_width=1)
        source = "chinese" if text in CHINESE else "font"
        shapes += (
            [(source, text, is_held_out and source == "font", centre_line(ink))] if ink.getbbox() else []
        )
    return shapes


def all_shapes(scans, fonts, cache):
    """For each: its source, its label, whether it is held out, and the shape."""
    if not cache.exists():
        jobs = [delayed(_scan_shapes)(scans[start : start + 1000]) for start in range(0, len(scans), 1000)]
        jobs += [
            delayed(_font_shapes)(path, n % 10 == 5) for n, path in enumerate(sorted(fonts.glob("*.woff")))
        ]
        cache.write_bytes(pickle.dumps([shape for part in Parallel(-1)(jobs) for shape in part]))
    return pickle.loads(cache.read_bytes())


def by_source(shapes, wanted=lambda is_held_out: True):
    hands = defaultdict(lambda: defaultdict(list))
    for source, label, is_held_out, shape in shapes:
        if wanted(is_held_out) or source == "chinese":
            hands[source][label].append(shape)
    return {source: dict(labels) for source, labels in hands.items()}
