"""This module reduces the training characters to centre lines, which can be bent and drawn with any pen.

In all of these tools a point is the complex number x + iy, with y downwards. To rotate is to multiply.
"""

import pickle
import string
from typing import NamedTuple

import numpy as np
from fonts import CHINESE_FONT, font_paths
from joblib import Parallel, delayed
from pen_paths import read_paths, write_form
from PIL import Image, ImageDraw, ImageFont
from scans import extract_ink
from scipy import ndimage
from skimage.morphology import skeletonize
from texts import CHINESE, LOWER_CASE, SIGNS

CACHE_NAME = "centre_lines.pickle"
SCANS_PER_JOB = 1000
WORKING_SIDE = 44  # A centre line is found at this size, in pixels.
CROP_THRESHOLD = 60  # This is of 255.
INK_THRESHOLD = 0.38  # This is a share of the brightest pixel.
SMOOTHING_PASSES = 2
MIN_HEIGHT_OVER_WIDTH = 0.55  # A flatter character is scaled by its width.
MIN_HEIGHT = 0.5  # It keeps a lone point from dividing by zero.
FONT_SIZE = 90
FONT_CANVAS_SIDE = 220
SHAPES_PER_PATH = 300
HELD_OUT_FONTS = slice(5, None, 10)


class Shape(NamedTuple):
    """A shape is a centred character, one unit tall.

    Attributes:
        segments: The two ends of each short, straight piece of its centre line.
        extra_radii: How much further than the pen each piece reaches, where a loop is filled in.
    """

    segments: np.ndarray
    extra_radii: np.ndarray


class LabelledShape(NamedTuple):
    """This is a shape, with the set that it came from and the character that it shows."""

    source: str
    label: str
    is_held_out: bool
    shape: Shape


def load_shapes(scans, font_folder, work_folder):
    """Returns the labelled shapes of all the scans, fonts and pen paths. They are kept on disk."""
    cache = work_folder / CACHE_NAME
    if not cache.exists():
        starts = range(0, len(scans), SCANS_PER_JOB)
        jobs = [delayed(_scan_shapes)(scans[start : start + SCANS_PER_JOB]) for start in starts]
        jobs.append(delayed(_font_shapes)(font_folder / f"{CHINESE_FONT}.woff", "chinese", CHINESE, False))
        others = LOWER_CASE + SIGNS
        for kind, characters in (("hands", string.ascii_uppercase + others), ("scripts", "")):
            paths = font_paths(font_folder, kind)
            for path in paths:
                is_held_out = path in paths[HELD_OUT_FONTS]
                jobs.append(delayed(_font_shapes)(path, "font", string.digits + characters, is_held_out))
        jobs.append(delayed(_path_shapes)())
        cache.write_bytes(pickle.dumps([shape for part in Parallel(-1)(jobs) for shape in part]))
    return pickle.loads(cache.read_bytes())


def group_shapes(labelled_shapes, is_wanted):
    """Returns the wanted shapes, by source and then by label. The one Chinese font is always wanted."""
    groups = {}
    for labelled in labelled_shapes:
        if is_wanted(labelled) or labelled.source == "chinese":
            by_label = groups.setdefault(labelled.source, {})
            by_label.setdefault(labelled.label, []).append(labelled.shape)
    return groups


def _scan_shapes(scans):
    shapes = []
    for scan in scans:
        ink = extract_ink(scan)
        if ink is not None:
            shapes.append(LabelledShape(scan.source, scan.label, scan.is_held_out, centre_line(ink)))
    return shapes


def _path_shapes():
    random = np.random.default_rng(0)
    shapes = []
    for label, strokes in read_paths():
        for index in range(SHAPES_PER_PATH):
            curves = write_form(random, strokes)
            ends = np.concatenate([np.column_stack([curve[:-1], curve[1:]]) for curve in curves])
            segments, _ = _to_unit_height(ends)
            shape = Shape(segments, np.zeros(len(segments), np.float32))
            shapes.append(LabelledShape("path", label, index % 10 == 0, shape))
    return shapes


def _font_shapes(path, source, characters, is_held_out):
    font = ImageFont.truetype(path, FONT_SIZE)
    middle = FONT_CANVAS_SIDE // 2
    shapes = []
    for character in characters:
        ink = Image.new("L", (FONT_CANVAS_SIDE, FONT_CANVAS_SIDE))
        ImageDraw.Draw(ink).text((middle, middle), character, 255, font, anchor="mm", stroke_width=1)
        if ink.getbbox():
            shapes.append(LabelledShape(source, character, is_held_out, centre_line(ink)))
    return shapes


def centre_line(ink):
    """Returns the shape of a Pillow image of one character, which is bright on black."""
    ink = ink.crop(ink.point(lambda value: value > CROP_THRESHOLD).getbbox())
    size = [max(2, round(side * WORKING_SIDE / max(ink.size))) for side in ink.size]
    values = np.pad(np.asarray(ink.resize(size, Image.Resampling.BICUBIC), np.float32), 2)
    mask = values > INK_THRESHOLD * values.max()
    y, x = np.nonzero(skeletonize(mask))

    links = _link_neighbours(y, x, mask.shape)
    degrees = np.bincount(links.ravel(), minlength=len(x))
    points = _smooth(x + 1j * y, links, degrees)
    dots = np.flatnonzero(degrees == 0)
    links = np.concatenate([links, np.column_stack([dots, dots])])  # A lone point links to itself.

    points, height = _to_unit_height(points)
    # Where the ink is clearly wider than the pen, a loop has been filled in.
    radii = ndimage.distance_transform_edt(mask)[y, x]
    extra_radii = np.maximum(radii - 1.45 * np.median(radii) - 0.3, 0)
    return Shape(points[links], (extra_radii[links[:, 0]] / height).astype(np.float32))


def _to_unit_height(points):
    """Returns the points, centred and one unit tall, and the height that they had."""
    height = max(np.ptp(points.imag), MIN_HEIGHT_OVER_WIDTH * np.ptp(points.real), MIN_HEIGHT)
    centre = (points.real.min() + points.real.max()) / 2 + 0.5j * (points.imag.min() + points.imag.max())
    return ((points - centre) / height).astype(np.complex64), height


def _link_neighbours(y, x, shape):
    """Returns a pair of indices for every two of these pixels that touch."""
    indices = np.full(shape, -1)
    indices[y, x] = np.arange(len(x))
    steps = ((0, 1), (1, 0), (1, 1), (1, -1))
    links = np.concatenate([np.column_stack([indices[y, x], indices[y + dy, x + dx]]) for dy, dx in steps])
    return links[links[:, 1] >= 0]


def _smooth(points, links, degrees):
    """Averages each point with its neighbours, to take out the steps of the pixels. The ends stay."""
    for _ in range(SMOOTHING_PASSES):
        sums = points.copy()
        np.add.at(sums, links.ravel(), points[links[:, ::-1].ravel()])
        points = np.where(degrees > 1, sums / (degrees + 1), points)
    return points
