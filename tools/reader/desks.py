"""This module photographs a page: on a desk of some kind, in perspective, at any angle."""

import io

import cv2
import numpy as np
from PIL import Image

SIZE = (1600, 1200)
MAX_KEYSTONE = 0.07  # Each corner moves by up to this share of the page's size.


def smooth_noise(random, shape, cells):
    """Returns noise of about unit size, with this many hills down and across."""
    return cv2.resize(
        random.normal(size=cells).astype(np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC
    )


def make_desk(random, shape):
    """Returns the pixels of a plain, wooden, speckled or tiled desk, with a few things on it."""
    kind = random.choice(["plain", "wood", "speckled", "tiled"])
    colour = random.uniform(30, 210) * random.uniform(0.7, 1.1, 3)
    shade = 1 + 0.06 * smooth_noise(random, shape, (3, 4))
    if kind == "wood":
        colour = random.uniform(0.4, 1.3) * np.array([160, 110, 65])
        shade += 0.1 * smooth_noise(random, shape, (300, 12)) + 0.08 * smooth_noise(random, shape, (40, 3))
    elif kind == "speckled":
        shade += 0.12 * smooth_noise(random, shape, (300, 400))
    elif kind == "tiled":
        y, x = np.indices(shape)
        tile = random.integers(90, 400)
        shade[((x + y // 9) % tile < 5) | ((y - x // 9) % tile < 5)] *= 0.5
    desk = (shade[..., None] * colour).astype(np.float32)
    for _ in range(random.integers(3)):
        start, end = (random.uniform(0, 1, (2, 2)) * shape[::-1]).astype(int).tolist()
        cv2.line(desk, start, end, random.uniform(0, 255, 3).tolist(), int(random.integers(8, 40)))
    return desk


def photograph(page, random, degrees=None, size=SIZE):
    """Returns a JPEG file of the page on a desk. By default its angle is random."""
    angle = np.radians(random.uniform(0, 360) if degrees is None else degrees)
    corners = np.array([[0, 0], [page.width, 0], page.size, [0, page.height]], np.float32)
    moved = corners + random.uniform(-MAX_KEYSTONE, MAX_KEYSTONE, (4, 2)) * page.size
    moved = moved @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    moved -= moved.min(axis=0)
    moved *= random.uniform(0.7, 0.97) * min(size / moved.max(axis=0))
    moved += random.uniform(0.2, 0.8, 2) * (size - moved.max(axis=0))
    homography = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))

    pixels = np.asarray(page.convert("RGB").convert("RGBA"), np.float32)
    paper = cv2.warpPerspective(pixels, homography, size)
    photo = paper[..., :3] + (1 - paper[..., 3:] / 255) * make_desk(random, size[::-1])
    light = random.uniform(0.75, 1) + 0.05 * smooth_noise(random, size[::-1], (2, 3))
    photo = cv2.GaussianBlur(photo * light[..., None], (0, 0), 0.7)
    photo += 2.5 * random.standard_normal((*size[::-1], 1), np.float32)
    file = io.BytesIO()
    Image.fromarray(photo.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=88)
    return file.getvalue()
