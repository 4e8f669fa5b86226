"""This module decides which of the window network's hills are characters or marks.

A high hill always is one. The line's separate pieces of ink settle the rest, so that none is lost in silence.
"""

import numpy as np

from deltaprop.handwriting.classes import BARE_STROKES, NOTHING, SLASH, SMALL_MARKS, WINDOW_CLASSES
from deltaprop.handwriting.line_ink import LineInk
from deltaprop.handwriting.peaks import Hills, find_hills
from deltaprop.handwriting.window_features import STRIDE

# A hill counts from this height on. Marks are favoured, as a lost decimal point costs more than a false one.
MIN_CHARACTER_HEIGHT = 0.65
MIN_MARK_HEIGHT = 0.4
MIN_HEIGHT_ON_PIECE = 0.1

# These are in windows.
MAX_DISTANCE_TO_OWN_PIECE = 2.5  # A lower hill counts too, if it lies on a piece that no other hill is near.
MIN_DISTANCE_TO_OTHER_PIECE = 8
MAX_DISTANCE_TO_STROKE = 7
MIN_STROKE_DISTANCE = 2
MAX_DOUBT_DISTANCE = 12  # A hill that doesn't count casts doubt on the characters this near.

MAX_PRESENCE_BESIDE_STRAY = 0.75
MIN_STROKE_SHARE = 0.5  # With this share for 1, I and the slash, a hill is a bare stroke.

IS_SMALL_MARK = np.isin(WINDOW_CLASSES[:NOTHING], SMALL_MARKS)
_IS_STROKE = np.isin(WINDOW_CLASSES[:NOTHING], [*BARE_STROKES, SLASH])


def choose_hills(probabilities: np.ndarray, line: LineInk) -> tuple[Hills, np.ndarray]:
    """Returns the hills that count, from left to right, and the probability that each is really there.

    Small marks have hills of their own, because a point may lie under a leaning digit.
    """
    bodies, dots = (columns / STRIDE for columns in line.piece_columns())
    tall = find_hills(probabilities * ~IS_SMALL_MARK)
    small = find_hills(probabilities * IS_SMALL_MARK)
    is_character = _are_real(tall, MIN_CHARACTER_HEIGHT, bodies)
    is_mark = _are_real(small, MIN_MARK_HEIGHT, dots)
    hills = _part_strokes(tall.select(is_character), bodies).join(small.select(is_mark))
    hills = hills.select(hills.centres.argsort())

    # A hill that was left out may still be real. If so, its neighbours' reading is incomplete.
    left_out = tall.select(~is_character).join(small.select(~is_mark))
    is_near = np.abs(np.subtract.outer(hills.centres, left_out.centres)) < MAX_DOUBT_DISTANCE
    presences = hills.heights * (1 - is_near * left_out.heights).prod(axis=1)

    # So it is beside ink that no hill explains, such as the sign in <5.
    strays = line.stray_columns(STRIDE * hills.centres) / STRIDE
    has_stray = (np.abs(np.subtract.outer(hills.centres, strays)) < MAX_DOUBT_DISTANCE).any(axis=1)
    return hills, np.where(has_stray, np.minimum(presences, MAX_PRESENCE_BESIDE_STRAY), presences)


def _are_real(hills: Hills, min_height: float, pieces: np.ndarray) -> np.ndarray:
    """Returns whether each hill is high, or is the only one that could explain one of these pieces of ink."""
    is_real = hills.heights > min_height
    if is_real.all():
        return is_real
    for piece in pieces:
        distances = np.abs(hills.centres - piece)
        is_unclaimed = (distances[is_real] > MIN_DISTANCE_TO_OTHER_PIECE).all()
        nearest = distances.argmin()
        if is_unclaimed and distances[nearest] < MAX_DISTANCE_TO_OWN_PIECE:
            is_real[nearest] = hills.heights[nearest] > MIN_HEIGHT_ON_PIECE
    return is_real


def _part_strokes(hills: Hills, bodies: np.ndarray) -> Hills:
    """Makes two hills of a bare stroke's hill that lies on two tall pieces. They are a narrow 11."""
    if not len(hills.centres):
        return hills
    distances = np.abs(np.subtract.outer(bodies, hills.centres))
    owners = distances.argmin(axis=1)
    is_near = distances.min(axis=1) < MAX_DISTANCE_TO_STROKE
    has_two = np.bincount(owners[is_near], minlength=len(hills.centres)) == 2
    for index in np.flatnonzero(has_two & (hills.classes @ _IS_STROKE > MIN_STROKE_SHARE)):
        first, second = bodies[is_near & (owners == index)]
        if abs(first - second) > MIN_STROKE_DISTANCE:
            hills = hills.join(hills.select(np.array([index])))
            hills.centres[index], hills.centres[-1] = first, second
    return hills
