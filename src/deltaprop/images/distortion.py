"""Random changes that leave a character what it was, as another hand would make them."""

import numpy as np

from deltaprop.images.glyphs import Warps

# Standard deviations at strength 1; lengths are fractions of the picture's side.
TURN = 0.08  # radians
STRETCH = 0.07
SHEAR = 0.05
SHIFT = 0.015
RIPPLE = 0.02
RIPPLE_LENGTH = 0.16
RIPPLE_BANK = 1024
RIPPLES_IN_USE = 64  # at a time, so that they stay in cache; a picture takes any two


def _blur(side: int) -> np.ndarray:
    """Turns independent noise on a coarse grid into smooth noise of the same variance."""
    distances = np.subtract.outer(np.linspace(0, 1, side), np.arange(-2, 9) / 6)
    weights = np.exp(-((distances / RIPPLE_LENGTH) ** 2) / 2)
    blur: np.ndarray = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    return blur.astype(np.float32)


class Distortion:
    def __init__(self, shape: tuple[int, ...], strength: float, random: np.random.Generator) -> None:
        self._side, self._strength, self._random = max(shape), strength, random
        down, across = map(_blur, shape)
        coarse = random.standard_normal((RIPPLE_BANK, down.shape[1], across.shape[1]), np.float32)
        self._ripples = (down @ coarse @ across.T).reshape(RIPPLE_BANK, -1) * (RIPPLE * self._side * strength)

    def draw(self, count: int) -> Warps:
        random = self._random
        deviations = np.array(
            [TURN, STRETCH, STRETCH, SHEAR, SHIFT * self._side, SHIFT * self._side], np.float32
        )
        noise = random.standard_normal((len(deviations), count), np.float32)
        turn, wider, taller, shear, x0, y0 = noise * deviations[:, None] * np.float32(self._strength)
        cos, sin, wider, taller = np.cos(turn), np.sin(turn), np.exp(wider), np.exp(taller)
        affines = np.stack([wider * cos, shear - wider * sin, x0, taller * sin, taller * cos, y0], axis=1)
        in_use = random.integers(RIPPLE_BANK, size=RIPPLES_IN_USE)
        return Warps(affines, self._ripples, random.choice(in_use, (count, 2)))
