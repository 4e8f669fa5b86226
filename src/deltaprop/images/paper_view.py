"""This module draws a view of a sheet with blank paper in the place of the desk."""

import cv2
import numpy as np
from PIL import Image

from deltaprop.arithmetic import ceil_div
from deltaprop.images.perspective import Warp, corners_of

PAPER_SAMPLES = 100  # The paper is sampled at this many places along the longer side.


def visible_part(polygon: np.ndarray, picture: Image.Image) -> np.ndarray:
    """Returns the corners of the part of a convex polygon that is in the picture."""
    border = corners_of(picture.size)
    area, corners = cv2.intersectConvexConvex(polygon.astype(np.float32), border.astype(np.float32))
    return corners.reshape(-1, 2) if area > 0 else border


def draw_paper(
    picture: Image.Image, warp: Warp, paper: np.ndarray, hidden: list[np.ndarray] | None = None
) -> Image.Image:
    """Draws a view with blank paper in the place of all that is beyond `paper`, or inside of `hidden`."""
    pixels = warp.draw(picture)
    is_blank = np.ones(pixels.shape[:2], np.uint8)
    cv2.fillPoly(is_blank, [warp.to_view(visible_part(paper, picture)).round().astype(np.int32)], 0)
    for polygon in hidden or []:
        cv2.fillPoly(is_blank, [warp.to_view(polygon).round().astype(np.int32)], 1)
    if is_blank.any():
        cv2.copyTo(_extend_paper(pixels, is_blank), is_blank, pixels)
    return Image.fromarray(pixels)


def _extend_paper(pixels: np.ndarray, is_blank: np.ndarray) -> np.ndarray:
    """Returns bare paper that goes on smoothly into the blank parts, so that a shadow gets no new edge."""
    height, width = is_blank.shape
    step = ceil_div(max(height, width), PAPER_SAMPLES)
    sample, is_unknown = pixels[::step, ::step].copy(), is_blank[::step, ::step].copy()
    sample[is_unknown > 0] = 0
    without_ink = cv2.dilate(sample, np.ones((3, 3), np.uint8))
    paper = cv2.inpaint(without_ink, is_unknown, 2, cv2.INPAINT_NS)
    return cv2.resize(cv2.blur(paper, (3, 3)), (width, height))
