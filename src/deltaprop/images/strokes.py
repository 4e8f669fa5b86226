"""Telling handwriting, which gains from deskewing and distortion, from other pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

SAMPLE = 3000
SIDES = range(12, 257)
MOST_INK = 0.45  # of the picture
MOST_SOLID = 0.2  # of the ink
MOST_BLOTS = 12  # in a character
MOST_UNEVEN = 0.13
HARMLESS_LOSS = 0.02  # of accuracy


def is_handwriting(images: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the pictures are thin strokes on plain paper, whose place and slant don't tell their class."""
    if images.ndim != 3 or not all(side in SIDES for side in images.shape[1:]):
        return False
    chosen = np.random.default_rng(0).permutation(len(images))[:SAMPLE]
    sample = images[chosen]
    pixels = sample.astype(np.float32) / (float(np.abs(sample).max()) or 1)
    if not _are_strokes(pixels[: SAMPLE // 6]):
        return False
    from deltaprop.images.glyphs import Glyphs

    straightened = Glyphs(sample).render(np.arange(len(sample)))
    before, after = (_separability(x.reshape(len(x), -1), classes[chosen]) for x in (pixels, straightened))
    return after >= before - HARMLESS_LOSS


def are_written(pictures: Sequence[Any]) -> bool:
    """Whether these Pillow images mostly hold a few strokes on paper."""
    from deltaprop.images.ink import find_ink
    from deltaprop.images.strips import glyph_of

    found = [(picture, ink) for picture in pictures if (ink := find_ink(picture)) is not None]
    weights = [ink.components.area * ink.components.tone**2 for _, ink in found]
    if not weights or np.median([(each > 0.03 * each.max()).sum() for each in weights]) > MOST_BLOTS:
        return False
    if np.median([_unevenness(*pair) for pair in found]) > MOST_UNEVEN:
        return False
    return _are_strokes(np.stack(list(map(glyph_of, pictures))).astype(np.float32))


def _unevenness(picture: Any, ink: Any) -> float:
    """Of what isn't ink, over the ink's contrast. Paper is even but for the light; a scene isn't."""
    grey = np.asarray(picture.convert("L"), np.float64)
    y, x = np.indices(grey.shape)
    slopes, is_paper = np.stack([x, y, np.ones_like(x)], axis=-1), np.ones(grey.shape, bool)
    is_paper[ink.y.astype(int), ink.x.astype(int)] = False
    gaps = np.abs(grey - slopes @ np.linalg.lstsq(slopes[is_paper], grey[is_paper])[0])
    return (
        float(np.median(gaps[is_paper]) / (np.quantile(gaps[~is_paper], 0.75) + 1)) if is_paper.any() else 1
    )


def _are_strokes(pixels: np.ndarray) -> bool:
    contrast = np.abs(pixels - np.median(pixels[:, [0, -1]], axis=(1, 2), keepdims=True))
    ink = solid = contrast > contrast.max(axis=(1, 2), keepdims=True) / 4
    for _ in range(max(2, min(pixels.shape[1:]) // 7)):  # erosion: only broad areas survive
        solid = solid[:, 1:, 1:] & solid[:, 1:, :-1] & solid[:, :-1, 1:] & solid[:, :-1, :-1]
    return bool(ink.mean() < MOST_INK and solid.sum() < MOST_SOLID * ink.sum())


def _separability(x: np.ndarray, classes: np.ndarray) -> float:
    """How often the nearest class mean of one half of the rows is right for the other half."""
    present = np.unique(classes[::2])
    means = np.stack([x[::2][classes[::2] == each].mean(axis=0) for each in present])
    # einsum, unlike @, doesn't wake BLAS's threads, which would then spin while training starts.
    nearest = np.argmax(np.einsum("ij,kj->ik", x[1::2], means) - (means**2).sum(axis=1) / 2, axis=1)
    return float(np.mean(present[nearest] == classes[1::2]))
