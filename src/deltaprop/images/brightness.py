"""This module brings the brightness of pixels into 0..1."""

import numpy as np

# Images whose brightest pixel is dimmer than this are on some other scale than 0..255.
MIN_BRIGHTEST_BYTE = 64


def brightness_range(images: np.ndarray) -> tuple[float, float]:
    """Returns the scale that the pixels were saved on.

    That is 0..1 or 0..255 whenever they fit one of those.
    """
    low = float(images.min())
    high = float(images.max())
    if low >= 0 and high <= 1:
        return 0, 1
    if low >= 0 and MIN_BRIGHTEST_BYTE <= high <= 255:
        return 0, 255
    return low, high if high > low else low + 1


def rescale(images: np.ndarray, low: float, high: float) -> np.ndarray:
    """Returns float32 images in which `low` has become 0, and `high` has become 1."""
    scaled: np.ndarray = np.subtract(images, low, dtype=np.float32)
    scaled /= high - low
    return scaled
