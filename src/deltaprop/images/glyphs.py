"""Handwritten characters, made comparable: bright on black, centred, upright and of one size."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from deltaprop.engines.cpu.thread_pool import together
from deltaprop.images.directions import directions
from deltaprop.images.glyph_formula import FEATURES
from deltaprop.images.kernels import compiled_measure, compiled_resample
from deltaprop.runtime.cores import usable_cores

PICTURES_PER_THREAD = 256
POSE_NUMBERS = 7


class Warps(NamedTuple):
    """Where each pixel of a picture is taken from: an affine map of its place, plus ripples."""

    affines: np.ndarray  # a row (xx, xy, x0, yx, yy, y0) for each picture
    ripples: np.ndarray  # a bank of smooth fields, each with a shift for every pixel
    picks: np.ndarray  # for each picture, which ripple moves x and which y

    @classmethod
    def none(cls, count: int, pixels: int) -> "Warps":
        identity = np.array([1, 0, 0, 0, 1, 0], np.float32)
        return cls(
            np.tile(identity, (count, 1)), np.zeros((1, pixels), np.float32), np.zeros((count, 2), np.int64)
        )

    def of(self, part: slice) -> "Warps":
        return Warps(self.affines[part], self.ripples, self.picks[part])


def _as_bytes(images: np.ndarray) -> np.ndarray:
    if images.dtype == np.uint8:
        return np.ascontiguousarray(images)
    result = np.empty(images.shape, np.uint8)
    for start in range(0, len(images), PICTURES_PER_THREAD):
        part = images[start : start + PICTURES_PER_THREAD].astype(np.float32)
        part -= part.min(axis=(1, 2), keepdims=True)
        part /= np.maximum(part.max(axis=(1, 2), keepdims=True), np.finfo(np.float32).tiny)
        result[start : start + len(part)] = part * 255 + 0.5
    return result


def _in_shares(count: int, work: Callable[[slice], None]) -> None:
    threads = min(usable_cores(), count // PICTURES_PER_THREAD) if count >= 2 * PICTURES_PER_THREAD else 1
    together(lambda share: work(slice(count * share // threads, count * (share + 1) // threads)), threads)


@lru_cache(maxsize=4)
def _grid(shape: tuple[int, ...]) -> np.ndarray:
    y, x = np.indices(shape, np.float32).reshape(2, -1)
    return np.stack([x - x.mean(), y - y.mean()])


class Glyphs:
    """Pictures of shape (count, height, width), on any scale, dark on light or light on dark."""

    def __init__(self, images: np.ndarray) -> None:
        self._images = _as_bytes(images)
        self._poses = np.zeros((len(images), POSE_NUMBERS), np.float32)
        measure = compiled_measure()
        _in_shares(len(images), lambda part: measure(self._images[part], self._poses[part]))
        self._grid = _grid(images.shape[1:])

    def render(self, chosen: np.ndarray, warps: Warps | None = None) -> np.ndarray:
        """A row of pixels from 0 to 1 for each chosen picture."""
        count, pixels = len(chosen), self._grid.shape[1]
        affines, ripples, picks = warps or Warps.none(count, pixels)
        result, chosen = np.empty((count, pixels), np.float32), np.ascontiguousarray(chosen, np.int64)
        compiled_resample()(self._images, self._poses, chosen, affines, ripples, picks, self._grid, result)
        return result

    def features(self, chosen: np.ndarray, warps: Warps | None = None) -> np.ndarray:
        """A row of edge directions for each chosen picture."""
        result = np.empty((len(chosen), FEATURES), np.float32)

        def work(share: slice) -> None:
            for start in range(share.start, share.stop, PICTURES_PER_THREAD):  # so they stay in cache
                part = slice(start, min(start + PICTURES_PER_THREAD, share.stop))
                directions(
                    self.render(chosen[part], warps and warps.of(part)), self._images.shape[1:], result[part]
                )

        _in_shares(len(chosen), work)
        return result
