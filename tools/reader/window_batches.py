"""This module serves windows to `Network.fit`. In each epoch, every band is warped and sampled anew."""

import numpy as np
from labelling import UNCLEAR, Targets, label_windows

from deltaprop.engines.interface import Rows
from deltaprop.handwriting.bands import MIDDLE_ROW, sample_columns
from deltaprop.handwriting.classes import NOTHING
from deltaprop.handwriting.window_features import (
    STRIDE,
    WINDOW_FEATURES,
    count_windows,
    describe_windows,
    inked_windows,
)
from deltaprop.training.batches import Batches, batch_stops

# Bands are joined end to end in small groups, which fit the processor's cache. A chunk mixes many groups.
BANDS_PER_GROUP = 32
ROWS_PER_GROUP = 384
GROUPS_PER_CHUNK = 32

# A window is drawn with one of these weights. Most windows have no character, and blank ones are never read.
CHARACTER_WEIGHT = 1
INKED_WEIGHT = 0.35
BLANK_WEIGHT = 0.002

# A warp changes smoothly along the band. These are its standard deviations.
WARP_CHANCE = 0.85  # A warp blurs a little, so the network must see some bands without one.
WARP_COLUMNS = 30  # Columns that are this far apart are warped differently.
STRETCH = 0.13
SLANT = 0.07
ZOOM = 0.06
RISE = 1.0
DARKNESS = 0.13


class WindowBatchSource:
    """This is a `BatchSource` of the windows in some examples' bands."""

    def __init__(self, examples, random):
        self._examples = examples
        self._random = random
        self._group_count = len(examples) // BANDS_PER_GROUP

    def __len__(self):
        return self._group_count * ROWS_PER_GROUP

    def sample(self):
        features, _ = self._draw_windows(range(BANDS_PER_GROUP))
        return features

    def chunks(self, batch, epochs):
        features = np.empty((GROUPS_PER_CHUNK, ROWS_PER_GROUP, WINDOW_FEATURES), np.float32)
        classes = np.empty((GROUPS_PER_CHUNK, ROWS_PER_GROUP), np.int64)
        for _ in range(epochs):
            shuffled = self._random.permutation(len(self._examples))[: self._group_count * BANDS_PER_GROUP]
            groups = shuffled.reshape(-1, BANDS_PER_GROUP)
            for start in range(0, len(groups), GROUPS_PER_CHUNK):
                chunk = groups[start : start + GROUPS_PER_CHUNK]
                for index, group in enumerate(chunk):
                    features[index], classes[index] = self._draw_windows(group)
                rows = Rows(
                    features[: len(chunk)].reshape(-1, WINDOW_FEATURES), classes[: len(chunk)].ravel()
                )
                yield Batches(rows, self._random.permutation(len(rows)), batch_stops(len(rows), batch))

    def skip(self, epochs):
        """Does nothing, because one epoch leaves nothing behind for the next but the random state."""

    def whole(self):
        raise TypeError("The windows are too many for a full-batch solver.")

    def _draw_windows(self, group):
        """Returns the features and the classes of some windows of these examples."""
        band, targets = _join([self._examples[index] for index in group])
        if self._random.random() < WARP_CHANCE:
            band, targets = _warp(self._random, band, targets)
        classes = label_windows(STRIDE * np.arange(count_windows(band)), targets)
        nothing_weights = np.where(inked_windows(band), INKED_WEIGHT, BLANK_WEIGHT)
        weights = np.where(classes == NOTHING, nothing_weights, CHARACTER_WEIGHT)
        clear = np.flatnonzero(classes != UNCLEAR)
        # The smallest of these keys are a weighted sample without replacement.
        keys = self._random.exponential(size=len(clear)) / weights[clear]
        chosen = np.sort(clear[keys.argpartition(ROWS_PER_GROUP)[:ROWS_PER_GROUP]])
        return describe_windows(band, chosen), classes[chosen]


def _join(examples):
    """Returns the examples' bands end to end, and the targets in that long band."""
    widths = [example.band.shape[1] for example in examples]
    lefts = np.cumsum(widths) - widths
    targets = [
        example.targets._replace(columns=example.targets.columns + left)
        for example, left in zip(examples, lefts, strict=True)
    ]
    band = np.hstack([example.band for example in examples])
    return band, Targets(*map(np.concatenate, zip(*targets, strict=True)))


def _warp(random, band, targets):
    """Returns the band and its targets after a smooth, random warp."""
    columns = np.arange(band.shape[1])
    knots = np.arange(0, len(columns) + WARP_COLUMNS, WARP_COLUMNS)
    stretch, slant, zoom, rise, darkness = (
        np.interp(columns, knots, random.normal(0, deviation, len(knots)))
        for deviation in (STRETCH, SLANT, ZOOM, RISE, DARKNESS)
    )
    x = np.cumsum(np.exp(stretch))
    x *= len(columns) / x[-1]
    grey = sample_columns(band, np.array([x, MIDDLE_ROW + rise]), np.array([slant, np.exp(zoom)]))
    grey *= np.exp(darkness, dtype=np.float32)
    return grey, targets._replace(columns=np.interp(targets.columns, x, columns))
