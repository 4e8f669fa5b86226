"""This module estimates how far the lines of a page are tilted."""

import numpy as np

TILTS = np.radians(np.arange(-32, 33, 2))  # These are the tilts that can be voted for.
MIN_COMPONENTS = 3
NEIGHBOURS = 5  # Each component votes with this many of its nearest neighbours.
MAX_HEIGHT_RATIO = 1.7  # Neighbours in a line are of about the same height.
MAX_SLOPE = 0.8  # A steeper neighbour is in another line.
LEVEL_PREFERENCE = 6  # A tilt loses this many votes for each squared radian.

# These lengths are in heights of the taller of the two components.
MAX_DISTANCE = 8
VOTE_WIDTH = 0.25  # A pair supports every tilt that misses it by about this much or less.
DISTANCE_PENALTY = 0.15


def estimate_tilt(x: np.ndarray, y: np.ndarray, heights: np.ndarray) -> float:
    """Returns the angle in which most components have near neighbours of their own size.

    The arguments are the centres and the heights of the components.
    """
    if len(x) < MIN_COMPONENTS:
        return 0.0
    taller = np.maximum.outer(heights, heights)
    shorter = np.minimum.outer(heights, heights)
    dx = np.subtract.outer(x, x) / taller
    dy = np.subtract.outer(y, y) / taller
    distances = np.hypot(dx, dy)
    differs_in_size = shorter < taller / MAX_HEIGHT_RATIO
    is_steep = np.abs(dy) >= MAX_SLOPE * np.abs(dx)
    distances[differs_in_size | is_steep] = np.inf

    nearest = np.sort(distances, axis=1)[:, :NEIGHBOURS]
    is_near = distances <= np.minimum(nearest[:, -1:], MAX_DISTANCE)
    misses = np.outer(np.cos(TILTS), dy[is_near]) - np.outer(np.sin(TILTS), dx[is_near])
    support = np.exp(-((misses / VOTE_WIDTH) ** 2))
    pair_weights = 1 / (1 + DISTANCE_PENALTY * distances[is_near])
    votes = support @ pair_weights - LEVEL_PREFERENCE * TILTS**2
    return float(TILTS[votes.argmax()])
