"""This module estimates the paper behind dark ink, and measures each pixel's contrast against it.

The paper is what is left when every dark shape as narrow as a stroke is filled in. So shadows are paper too.
"""

from typing import NamedTuple

import numpy as np

from deltaprop.images.filters import close, dilate

MIN_CONTRAST = 8  # A pixel with less contrast than this, of 255, is never ink.
MIN_PAPER_BRIGHTNESS = 40  # Darker paper counts as this bright, so that its noise isn't taken for ink.
RADIUS_IN_PENS = 1.7  # The filter that fills in the strokes reaches so far, and a few pixels more.
MAX_SIDE_IN_RADII = 70  # It reaches further in a large picture, in case the pen was underestimated.
MAX_CROP_IN_PENS = 35  # A larger picture is a page, and not a tight crop of a few characters.


class Separation(NamedTuple):
    """A separation gives each pixel's contrast against the paper, and the paper's brightness, in bytes."""

    contrast: np.ndarray
    paper: np.ndarray


def separate_from_paper(planes: np.ndarray, pen: int) -> Separation:
    """Separates dark ink from its paper.

    A dark band along a side of the picture is the desk, unless the crop is so tight that it may be a stroke.
    """
    radius = max(int(RADIUS_IN_PENS * pen) + 3, max(planes.shape) // MAX_SIDE_IN_RADII)
    with_band = _compare(planes, close(planes, radius))
    if not _has_dark_band(with_band.contrast, radius):
        return with_band

    # Repeating the border makes the band too wide to be filled in, and so it becomes part of the paper.
    padded = np.pad(planes, [(0, 0), (radius, radius), (radius, radius)], "edge")
    without_band = _compare(planes, close(padded, radius)[:, radius:-radius, radius:-radius])
    is_page = min(planes.shape[1:]) > MAX_CROP_IN_PENS * pen
    if is_page or _is_clear_of_band(without_band.contrast, with_band.contrast):
        return without_band
    return with_band


def _compare(planes: np.ndarray, paper_planes: np.ndarray) -> Separation:
    """Measures the share of the paper's light that each pixel lacks."""
    darkening = paper_planes - planes
    paper = paper_planes.max(axis=0)
    # The channel that shows the ink best is good for a pale pen.
    contrast = darkening.max(axis=0).astype(np.float32)
    full_scale = 255.0
    if len(planes) > 1:
        # The mean of the channels weakens coloured rulings. The two measures get half a share each.
        contrast += darkening.sum(axis=0, dtype=np.uint16) / np.float32(len(planes))
        full_scale /= 2
    min_brightness = max(MIN_PAPER_BRIGHTNESS, paper.max() // 2)
    contrast *= np.float32(full_scale) / np.maximum(paper, min_brightness)
    return Separation(contrast.astype(np.uint8), paper)


def _has_dark_band(contrast: np.ndarray, radius: int) -> bool:
    """Returns whether some side of the picture is dark for longer than a few strokes could make it."""
    dark = max(MIN_CONTRAST, contrast.max() // 4)
    return any(np.count_nonzero(side > dark) >= min(len(side) // 3, 4 * radius) for side in _sides(contrast))


def _is_clear_of_band(without_band: np.ndarray, with_band: np.ndarray) -> bool:
    """Returns whether there is writing that touches neither the border nor the band."""
    dark = without_band.max() // 2
    has_writing = dark > 1.2 * MIN_CONTRAST
    if not has_writing or any(side.max() > dark for side in _sides(without_band)):
        return False
    is_band = (with_band > dark) & (without_band < dark // 2)
    touches_band = (dilate(without_band, 2)[is_band] > dark).any()
    return not touches_band


def _sides(plane: np.ndarray) -> list[np.ndarray]:
    return [plane[0], plane[-1], plane[:, 0], plane[:, -1]]
