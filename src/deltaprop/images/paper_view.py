"""This module draws a view of a sheet with blank paper in the place of the desk."""

import cv2
import numpy as np
from PIL import Image

from deltaprop.images.perspective import Warp, corners_of

PAPER_SAMPLE_STEP = 8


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
    every = np.s_[::PAPER_SAMPLE_STEP, ::PAPER_SAMPLE_STEP]
    sample = pixels[every][is_blank[every] == 0]
    colour = np.median(sample, axis=0) if len(sample) else pixels[0, 0]
    view = Image.fromarray(pixels)
    view.paste(
        tuple(np.atleast_1d(colour).astype(int).tolist()), mask=Image.fromarray(is_blank * np.uint8(255))
    )
    return view
