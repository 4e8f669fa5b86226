"""This module draws figures as a camera or a scanner would show them: with a pen, on paper, in uneven light.

Lengths are in pixels here. `alpha` is how much ink each pixel has, from 0 to 1.
"""

import io
import math

import numpy as np
from PIL import Image, ImageFilter

from deltaprop.jit.loops import compiled

PEN_COLOURS = [
    (20, 20, 25),
    (25, 40, 140),
    (40, 70, 190),
    (190, 30, 40),
    (20, 130, 60),
    (95, 95, 100),
    (230, 120, 20),
]
RULING_TINTS = [(1, 0.7, 0.3), (1, 1, 1), (0.5, 0.9, 0.6)]  # Blue, grey and red lines absorb so much light.
MIN_RADIUS = 0.4
MIN_SIDE = 6

# These are the chances of each effect.
SKIPPING_PEN = 0.15
SCAN_FROM_SCREEN = 0.1
SCAN_RULED = 0.08
SCAN_PATTERNED = 0.22
SCAN_IN_SHADOW = 0.06
SCAN_HIGH_CONTRAST = 0.25
SCAN_COMPRESSED = 0.4
PHOTO_SHOWS_THROUGH = 0.3
PHOTO_RULED = 0.55
PHOTO_SHOWS_DESK = 0.35
PHOTO_HAS_SHADOW = 0.5
RULINGS_SQUARED = 0.4


def place(figures, height, angle, margins, framed=None):
    """Scales and rotates the figures into a picture. Returns them, and that picture's shape.

    The margins are left, top, right and bottom, in heights of the writing. They lie around the `framed`
    figures, which by default are all of them.
    """
    factor = height * np.exp(1j * angle)
    points = np.concatenate([figure.segments.ravel() for figure in framed or figures]) * factor
    left, top, right, bottom = np.multiply(margins, height)
    corner = points.real.min() - left + 1j * (points.imag.min() - top)
    sides = np.ptp(points.imag) + top + bottom, np.ptp(points.real) + left + right
    shape = tuple(max(MIN_SIDE, int(side) + 3) for side in sides)
    placed = [
        figure._replace(segments=figure.segments * factor - corner, extra_radii=figure.extra_radii * height)
        for figure in figures
    ]
    return placed, shape


def draw(figures, pen, shape):
    """Returns how much ink each pixel has."""
    lengths = [len(figure.segments) for figure in figures]
    segments = np.concatenate([figure.segments for figure in figures]).astype(complex)
    radii = np.maximum(pen / 2 + np.concatenate([figure.extra_radii for figure in figures]), MIN_RADIUS)
    tones = np.repeat([float(figure.tone) for figure in figures], lengths)
    alpha = np.zeros(shape, np.float32)
    _draw_segments(np.column_stack([segments.real, segments.imag]), radii, tones, alpha)
    return alpha


@compiled
def _draw_segments(ends: np.ndarray, radii: np.ndarray, tones: np.ndarray, alpha: np.ndarray) -> None:
    height, width = alpha.shape
    for segment in range(len(ends)):
        start_x, end_x, start_y, end_y = ends[segment]
        run_x, run_y = end_x - start_x, end_y - start_y
        inverse_squared_length = 1 / (run_x**2 + run_y**2 + 1e-9)
        reach = radii[segment] + 0.5
        top = max(0, int(min(start_y, end_y) - reach))
        bottom = min(height, int(max(start_y, end_y) + reach) + 2)
        left = max(0, int(min(start_x, end_x) - reach))
        right = min(width, int(max(start_x, end_x) + reach) + 2)
        for y in range(top, bottom):
            for x in range(left, right):
                point_x, point_y = x - start_x, y - start_y
                along = min(max((point_x * run_x + point_y * run_y) * inverse_squared_length, 0), 1)
                away_x, away_y = point_x - along * run_x, point_y - along * run_y
                distance = np.sqrt(away_x**2 + away_y**2) - radii[segment]
                alpha[y, x] = max(alpha[y, x], min(0.5 - distance, 1) * tones[segment])


def on_screen(alpha):
    """Returns a clean picture, bright on black, as if it were drawn on a screen."""
    return Image.fromarray((255 * alpha).astype(np.uint8))


def scan(random, alpha, pen, height, angle=0.0):
    """Returns a grey crop, as a scanner would give it."""
    if random.random() < SCAN_FROM_SCREEN:
        has_hard_edges = random.random() < 0.4
        return on_screen(alpha > 0.45 if has_hard_edges else alpha)
    darkness = random.uniform(0.25, 0.95)
    light = 1 - darkness * _uneven_pen(random, alpha, pen, height)
    if random.random() < SCAN_RULED:
        spacing = height * random.uniform(0.7, 2)
        is_squared = random.random() < RULINGS_SQUARED
        ruling_darkness = darkness * random.uniform(0.1, 0.8) * min(1, pen / 2)
        light *= 1 - ruling_darkness * _rulings(random, alpha.shape, spacing, angle, is_squared)
    is_patterned = random.random() < SCAN_PATTERNED
    if is_patterned:
        pattern_darkness = (
            darkness * random.uniform(0.1, 0.5) * min(1, pen / 2.5)
        )  # A fine pen looks fainter.
        light *= 1 - pattern_darkness * _security_pattern(random, alpha.shape, height)
    if random.random() < SCAN_IN_SHADOW:
        light *= _lighting(random, alpha.shape, height)
    paper_level = random.uniform(170, 250)
    picture = to_picture(light * paper_level)
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.4 + height / 40)))
    noise = random.standard_normal(alpha.shape, np.float32) * random.exponential(3 * darkness)
    grey = np.asarray(picture) + noise
    if random.random() < SCAN_HIGH_CONTRAST and not is_patterned:
        grey = _raise_contrast(random, grey, alpha, paper_level)
    picture = to_picture(grey)
    return compress(picture, random.uniform(35, 92)) if random.random() < SCAN_COMPRESSED else picture


def _raise_contrast(random, grey, alpha, paper_level):
    """Returns nearly black and white, as an office scanner does. Thin strokes break, and thick ones run."""
    ink_depth = max(1, paper_level - np.average(grey, weights=alpha**4 + 1e-9))
    threshold = paper_level - ink_depth * random.uniform(0.3, 0.75)
    return 128 + (grey - threshold) * (255 / ink_depth / random.uniform(0.05, 0.7))


def compress(picture, quality):
    """Returns the picture as it would be after saving it as JPEG."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=int(quality))
    return Image.open(file)


def photograph(random, alpha, pen, height, margin, angle=0.0):
    """Returns a colour photo of a page. It may be ruled, lie in shadow, and show the desk around it."""
    shape = alpha.shape
    pen_colour = np.array(PEN_COLOURS[random.integers(len(PEN_COLOURS))], np.float32) / 255
    paper_colour = np.float32(random.uniform(165, 240) + random.normal(0, 7, 3))
    light = np.broadcast_to(paper_colour, (*shape, 3)).copy()
    absorption = (1 - pen_colour) * random.uniform(0.6, 1)
    light *= 1 - absorption * _uneven_pen(random, alpha, pen, height)[..., None]
    if random.random() < PHOTO_SHOWS_THROUGH:
        other_side = np.roll(alpha[:, ::-1], int(height * 0.7), axis=0)
        light *= 1 - random.uniform(0.02, 0.07) * other_side[..., None]
    if random.random() < PHOTO_RULED:
        tint = np.float32(RULING_TINTS[random.integers(len(RULING_TINTS))]) * random.uniform(0.12, 0.5)
        spacing = max(14, height * random.uniform(0.5, 1.8))
        ruling_angle = angle + random.normal(0, 0.02)
        is_squared = random.random() < RULINGS_SQUARED
        light *= 1 - tint * _rulings(random, shape, spacing, ruling_angle, is_squared)[..., None]
    if random.random() < PHOTO_SHOWS_DESK:
        _add_desk(random, light, alpha, margin)

    picture = to_picture(light * _lighting(random, shape, height)[..., None])
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.6 + height / 80)))
    noise = random.standard_normal((*shape, 1), np.float32) * random.uniform(0.5, 5)
    return compress(to_picture(np.asarray(picture) + noise), random.uniform(55, 95))


def texture(random, shape):
    """Returns a picture of smooth noise, which may be stretched, crossed by a ruling, or kept to a streak."""
    stretch = random.choice([1, 1, 5])  # Grain that is stretched upwards would look like 111.
    grain = _smooth_noise(random, shape, random.uniform(1, 5))[:, np.arange(shape[1]) // stretch]
    darkness = np.maximum(grain - random.uniform(0, 1.8), 0)
    if random.random() < 0.5:
        across = np.indices(shape)[random.integers(2)]
        darkness *= np.abs(across - random.uniform(0, across.max())) < random.uniform(1, 7)
    if random.random() < 0.3:
        darkness += _rulings(random, shape, random.uniform(12, 50), random.normal(0, 0.1), is_squared=True)
    return to_picture(220 - random.uniform(30, 150) * darkness + random.normal(0, 2, shape))


def to_picture(values):
    """Returns brightnesses as a picture."""
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def _smooth_noise(random, shape, size):
    """Returns noise with a deviation of about 1, and with features of this size."""
    coarse = random.standard_normal([int(side / size) + 2 for side in shape], np.float32)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))


def _uneven_pen(random, alpha, pen, height):
    """Returns the ink of a pen that presses unevenly, and at times skips."""
    unevenness = random.uniform(0, 0.25)
    pressure = 1 - unevenness * np.abs(_smooth_noise(random, alpha.shape, 0.4 * height))
    alpha = alpha * pressure.clip(0.3, 1)
    if random.random() < SKIPPING_PEN:
        threshold = random.uniform(1.0, 1.9)
        skip_size = max(1.5, pen * random.uniform(0.6, 2.5))
        alpha *= (threshold - _smooth_noise(random, alpha.shape, skip_size)).clip(0, 0.5) * 2
    return alpha


def _rulings(random, shape, spacing, angle, is_squared):
    """Returns ruled lines, from 0 to 1. They converge and bend a little, as on a page in a photo."""
    y, x = np.indices(shape, np.float32)
    points = (x + 1j * y) * np.complex64(np.exp(-1j * angle))
    convergence = random.normal(0, 0.04) / max(shape)
    bend = random.normal(0, 0.015) / max(shape)
    half_width = random.uniform(0.4, 0.7 + spacing / 70)
    directions = [(points.imag, points.real)]
    if is_squared:
        directions.append((points.real, points.imag))
    lines = np.zeros(shape, np.float32)
    for across, along in directions:
        position = across * (1 + convergence * along) + bend * along**2 + random.uniform(0, spacing)
        distance = np.abs(position % spacing - spacing / 2)
        np.maximum(lines, np.clip(half_width + 0.5 - distance, 0, 1), out=lines)
    return lines


def _security_pattern(random, shape, height):
    """Returns the waves, dots or blotches of security paper, from 0 to 1."""
    kind = ("waves", "waves", "dots", "blotches")[random.integers(4)]
    if kind == "waves":
        y, x = np.indices(shape, np.float32)
        pattern = np.zeros(shape, np.float32)
        for angle in random.uniform(0, np.pi, random.integers(1, 3)).tolist():
            phase = (x * math.cos(angle) + y * math.sin(angle)) / random.uniform(0.5, 1 + height / 22)
            waves = np.sin(phase + random.uniform(0, 8) * _smooth_noise(random, shape, 1.5 * height))
            pattern = np.maximum(pattern, np.maximum(waves, 0) ** 4)
        return pattern
    size = random.uniform(1.2, 3) if kind == "dots" else height / 6
    return (_smooth_noise(random, shape, size) / 2).clip(0, 1)


def _add_desk(random, light, alpha, margin):
    """Paints a wooden desk over the picture's borders, but never over the ink."""
    height, width = alpha.shape
    colour = np.float32(random.uniform(30, 150) * np.array([1.2, 1, 0.8]))
    stretch = 12  # The wood's grain is noise, stretched sideways.
    grain = _smooth_noise(random, (height, width // stretch + 2), 3)[:, np.arange(width) // stretch]
    grain = grain * random.uniform(0, 0.12)
    lean_x, lean_y = random.normal(0, 0.02, 2)
    left, right, top, bottom = random.uniform(-0.4, 0.6, 4) * margin
    y, x = np.indices(alpha.shape, np.float32)
    is_beside = (x + lean_x * y < left) | (width - x - lean_x * y < right)
    is_above_or_below = (y + lean_y * x < top) | (height - y - lean_y * x < bottom)
    is_desk = (is_beside | is_above_or_below) & (alpha == 0)
    light[is_desk] = colour * (1 + grain[is_desk, None])


def _lighting(random, shape, height):
    """Returns a factor on each pixel's brightness: uneven light, and perhaps a shadow."""
    lighting = 1 + 0.09 * _smooth_noise(random, shape, max(max(shape) / 2, 2 * height))
    if random.random() < PHOTO_HAS_SHADOW:
        sharpness = np.exp(random.uniform(np.log(2), np.log(30)))
        depth = random.uniform(0.15, 0.55)
        shadow = 0.5 + sharpness * _smooth_noise(random, shape, max(max(shape) / 2.5, 4 * height))
        lighting *= 1 - depth * shadow.clip(0, 1)
    return lighting
