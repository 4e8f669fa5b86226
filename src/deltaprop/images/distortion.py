"""This module distorts characters at random, as another writer would, to augment the training data."""

import numpy as np

from deltaprop.images.glyphs import Warps

# These are standard deviations at strength 1. Lengths are fractions of the picture's side.
ROTATION = 0.08  # This one is in radians.
STRETCH = 0.07
SHEAR = 0.05
SHIFT = 0.015
ELASTIC_SHIFT = 0.02

# An elastic field is smooth noise that moves each pixel a little. Each picture takes two, for x and for y.
FIELD_SMOOTHNESS = 0.16  # Pixels that are this close move together.
FIELD_COUNT = 1024
FIELDS_IN_USE = 64  # One batch draws from only this many, so that they stay in the processor's cache.


class Distortion:
    """A distortion draws random warps for pictures of one shape."""

    def __init__(self, shape: tuple[int, ...], strength: float, random: np.random.Generator) -> None:
        self._side = max(shape)
        self._strength = strength
        self._random = random
        blur_y, blur_x = map(_blur_matrix, shape)
        coarse_noise = random.standard_normal((FIELD_COUNT, blur_y.shape[1], blur_x.shape[1]), np.float32)
        fields = (blur_y @ coarse_noise @ blur_x.T).reshape(FIELD_COUNT, -1)
        self._fields = fields * (ELASTIC_SHIFT * self._side * strength)

    def draw(self, count: int) -> Warps:
        """Returns a random warp for each of `count` pictures."""
        shift = SHIFT * self._side
        deviations = np.array([ROTATION, STRETCH, STRETCH, SHEAR, shift, shift], np.float32)
        noise = self._random.standard_normal((len(deviations), count), np.float32)
        angle, stretch_x, stretch_y, shear, x0, y0 = noise * deviations[:, None] * np.float32(self._strength)
        cos, sin = np.cos(angle), np.sin(angle)
        zoom_x, zoom_y = np.exp(stretch_x), np.exp(stretch_y)
        affines = np.stack([zoom_x * cos, shear - zoom_x * sin, x0, zoom_y * sin, zoom_y * cos, y0], axis=1)
        in_use = self._random.integers(FIELD_COUNT, size=FIELDS_IN_USE)
        return Warps(affines, self._fields, self._random.choice(in_use, (count, 2)))


def _blur_matrix(side: int) -> np.ndarray:
    """Returns a matrix that turns independent noise on a coarse grid into smooth noise of equal variance."""
    grid = np.arange(-2, 9) / 6  # It has six steps across the picture, and two more beyond each side.
    distances = np.subtract.outer(np.linspace(0, 1, side), grid)
    weights = np.exp(-((distances / FIELD_SMOOTHNESS) ** 2) / 2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return weights.astype(np.float32)
