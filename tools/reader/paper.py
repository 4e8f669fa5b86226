"""Strokes as a camera or a scanner would give them: with a pen, on paper, in uneven light."""

import io

import numba
import numpy as np
from PIL import Image, ImageFilter

PENS = [
    (20, 20, 25),
    (25, 40, 140),
    (40, 70, 190),
    (190, 30, 40),
    (20, 130, 60),
    (95, 95, 100),
    (230, 120, 20),
]


@numba.njit(cache=True)
def _draw(segments, radii, tones, numbers, alpha, owners):
    nearest = np.full(alpha.shape, 3, np.float32)
    for n in range(len(segments)):
        a, b, reach = segments[n, 0], segments[n, 1], radii[n] + 3
        inverse = 1 / (abs(b - a) ** 2 + 1e-9)
        for y in range(
            max(0, int(min(a.imag, b.imag) - reach)), min(len(alpha), int(max(a.imag, b.imag) + reach) + 2)
        ):
            for x in range(
                max(0, int(min(a.real, b.real) - reach)),
                min(alpha.shape[1], int(max(a.real, b.real) + reach) + 2),
            ):
                point = complex(x, y) - a
                away = point - min(max((point * (b - a).conjugate()).real * inverse, 0), 1) * (b - a)
                distance = np.sqrt(away.real**2 + away.imag**2) - radii[n]
                alpha[y, x] = max(alpha[y, x], min(0.5 - distance, 1) * tones[n])
                if distance < nearest[y, x]:
                    nearest[y, x], owners[y, x] = distance, numbers[n]


def draw(written, pen, shape):
    """How much ink each pixel has, and which of `written` it belongs to. Lengths are in pixels here."""
    alpha, owners = np.zeros(shape, np.float32), np.full(shape, -1, np.int16)
    lengths = [len(each.segments) for each in written]
    segments = np.concatenate([each.segments for each in written]).astype(complex)
    radii = np.maximum(pen / 2 + np.concatenate([each.swell for each in written]), 0.4)
    tones, numbers = (
        np.repeat([float(each.tone) for each in written], lengths),
        np.repeat(np.arange(len(written)), lengths),
    )
    _draw(segments, radii, tones, numbers, alpha, owners)
    return alpha, owners


def placed(written, height, turn, margins):
    """In pixels, with margins (left, top, right, bottom) in heights; and the shape of the picture."""
    factor = height * np.exp(1j * turn)
    points = np.concatenate([each.segments.ravel() for each in written]) * factor
    left, top, right, bottom = np.multiply(margins, height)
    corner = points.real.min() - left + 1j * (points.imag.min() - top)
    shape = int(np.ptp(points.imag) + top + bottom) + 3, int(np.ptp(points.real) + left + right) + 3
    return [
        each._replace(segments=each.segments * factor - corner, swell=each.swell * height) for each in written
    ], shape


def clouds(random, shape, size):
    """Smooth noise of deviation about 1, with features of this size."""
    coarse = random.standard_normal([int(side / size) + 2 for side in shape], np.float32)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))


def worn(random, alpha, pen, height):
    """A pen that presses unevenly, and at times skips."""
    alpha = alpha * (1 - random.uniform(0, 0.25) * np.abs(clouds(random, alpha.shape, 0.4 * height))).clip(
        0.3, 1
    )
    if random.random() < 0.2:
        alpha *= (
            random.uniform(1.0, 1.9) - clouds(random, alpha.shape, max(1.5, pen * random.uniform(0.6, 2.5)))
        ).clip(0, 0.5) * 2
    return alpha


def rulings(random, shape, spacing, turn, squared):
    """From 0 to 1. The lines converge and bend a little, as on a page in a photo."""
    y, x = np.indices(shape, np.float32)
    points = (x + 1j * y) * np.complex64(np.exp(-1j * turn))
    lean, bend = random.normal(0, 0.04) / max(shape), random.normal(0, 0.015) / max(shape)
    width, lines = random.uniform(0.4, 0.7 + spacing / 70), np.zeros(shape, np.float32)
    for across, along in ((points.imag, points.real), (points.real, points.imag))[: 1 + squared]:
        place = across * (1 + lean * along) + bend * along**2 + random.uniform(0, spacing)
        np.maximum(lines, np.clip(width + 0.5 - np.abs(place % spacing - spacing / 2), 0, 1), out=lines)
    return lines


def pattern(random, shape, height):
    """The waves, dots or blotches of security paper, from 0 to 1."""
    kind, (y, x) = random.integers(3), np.indices(shape, np.float32)
    if kind == 0:
        turn = random.uniform(0, np.pi)
        phase = (x * np.cos(turn) + y * np.sin(turn)) / random.uniform(0.5, 2.5) + 3 * clouds(
            random, shape, height
        )
        return np.maximum(np.sin(phase), 0) ** 2
    return (clouds(random, shape, random.uniform(1.2, 3) if kind == 1 else height / 6) / 2).clip(0, 1)


def scanned(random, alpha, pen, height, turn=0.0):
    """A grey crop."""
    if random.random() < 0.2:  # drawn on a screen
        return Image.fromarray((255 * (alpha > 0.45 if random.random() < 0.4 else alpha)).astype(np.uint8))
    depth = random.uniform(0.25, 0.95)
    light = 1 - depth * worn(random, alpha, pen, height)
    if random.random() < 0.12:
        spacing, squared = height * random.uniform(0.7, 2), random.random() < 0.4
        light *= 1 - depth * random.uniform(0.15, 0.8) * rulings(random, alpha.shape, spacing, turn, squared)
    if random.random() < 0.18:
        light *= 1 - depth * random.uniform(0.1, 0.45) * pattern(random, alpha.shape, height)
    picture = Image.fromarray((light * random.uniform(170, 250)).astype(np.uint8))
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.5 + height / 70)))
    grain = random.standard_normal(alpha.shape, np.float32) * random.exponential(3 * depth)
    return Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))


def photographed(random, alpha, pen, height, margin, turn=0.0):
    """A colour photo of a page, perhaps ruled, with shadows and with the desk around it."""
    shape = alpha.shape
    colour = np.array(PENS[random.integers(len(PENS))], np.float32) / 255
    light = np.broadcast_to(np.float32(random.uniform(165, 240) + random.normal(0, 7, 3)), (*shape, 3)).copy()
    light *= 1 - (1 - colour) * random.uniform(0.6, 1) * worn(random, alpha, pen, height)[..., None]
    if random.random() < 0.3:  # the other side shows through
        light *= 1 - random.uniform(0.02, 0.07) * np.roll(alpha[:, ::-1], int(height * 0.7), 0)[..., None]
    if random.random() < 0.55:
        tint = np.float32([(1, 0.7, 0.3), (1, 1, 1), (0.5, 0.9, 0.6)][random.integers(3)]) * random.uniform(
            0.12, 0.5
        )
        spacing = max(14, height * random.uniform(0.5, 1.8))
        light *= (
            1
            - tint
            * rulings(random, shape, spacing, turn + random.normal(0, 0.02), random.random() < 0.4)[..., None]
        )
    y, x = np.indices(shape, np.float32)
    if random.random() < 0.35:
        desk = np.float32(random.uniform(30, 150) * np.array([1.2, 1, 0.8]))
        grain = clouds(random, (shape[0], shape[1] // 12 + 2), 3)[
            :, np.arange(shape[1]) // 12
        ] * random.uniform(0, 0.12)
        lean, inset = random.normal(0, 0.02, 2), random.uniform(-0.4, 0.6, 4) * margin
        edges = [x + lean[0] * y, shape[1] - x - lean[0] * y, y + lean[1] * x, shape[0] - y - lean[1] * x]
        outside = np.any([edge < size for edge, size in zip(edges, inset, strict=True)], axis=0) & (
            alpha == 0
        )
        light[outside] = desk * (1 + grain[outside, None])
    shade = 1 + 0.09 * clouds(random, shape, max(max(shape) / 2, 2 * height))
    if random.random() < 0.5:
        softness = np.exp(random.uniform(np.log(2), np.log(30)))
        shade *= 1 - random.uniform(0.15, 0.55) * (
            0.5 + softness * clouds(random, shape, max(max(shape) / 2.5, 4 * height))
        ).clip(0, 1)
    picture = Image.fromarray((light * shade[..., None]).clip(0, 255).astype(np.uint8))
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.6 + height / 80)))
    grain = random.standard_normal((*shape, 1), np.float32) * random.uniform(0.5, 5)
    file = io.BytesIO()
    Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8)).save(
        file, "JPEG", quality=int(random.uniform(55, 95))
    )
    return Image.open(file)
