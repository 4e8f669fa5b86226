from itertools import pairwise, product

import numpy as np
from drawing import ink_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from deltaprop.handwriting.alphabets import forward_backward
from deltaprop.handwriting.lattice import best_path, path_posteriors
from deltaprop.handwriting.segments import Segments
from deltaprop.images.binarisation import find_ink
from deltaprop.images.components import connected_components
from deltaprop.images.filters import close, dilate
from deltaprop.images.strips import INK_THRESHOLD, glyph_of

PLANES = arrays.array_shapes(min_dims=2, max_dims=2, max_side=30)


@given(arrays.arrays(np.uint8, PLANES), st.integers(0, 40))
def test_filters_match_scipy(plane, radius):
    highest = ndimage.maximum_filter(plane, 2 * radius + 1, mode="nearest")
    assert_array_equal(dilate(plane, radius), highest)
    assert_array_equal(close(plane, radius), ndimage.minimum_filter(highest, 2 * radius + 1, mode="nearest"))


@given(arrays.arrays(bool, PLANES))
def test_connected_components_match_scipy(mask):
    y, x, starts = connected_components(mask.copy())
    labels = np.zeros(mask.shape, int)
    labels[y, x] = np.repeat(np.arange(1, len(starts)), np.diff(starts))
    assert_array_equal(labels, ndimage.label(mask, np.ones((3, 3)))[0])


@given(st.integers(1, 6), st.integers(0, 99))
def test_the_best_path_is_the_best_of_all(count, seed):
    spans = [(first, stop) for first in range(count) for stop in range(first + 1, count + 1)]
    scores = np.random.default_rng(seed).normal(size=len(spans))
    runs = [
        [spans.index(span) for span in pairwise([0, *np.flatnonzero(cuts) + 1, count])]
        for cuts in product((0, 1), repeat=count - 1)
    ]
    weights = np.exp([scores[run].sum() for run in runs])
    firsts, stops = map(list, zip(*spans, strict=True))
    path = best_path(firsts, stops, scores.tolist())
    shares = path_posteriors(firsts, stops, scores.tolist())
    assert path == runs[weights.argmax()]
    assert_allclose(
        shares, [weights @ [at in run for run in runs] / weights.sum() for at in range(len(spans))]
    )


@given(st.integers(1, 4), st.integers(0, 99))
def test_the_chain_sums_over_all_sequences(length, seed):
    random = np.random.default_rng(seed)
    evidence, (start, *following) = random.random((length, 3)), random.dirichlet([1] * 3, 4)
    expected = np.zeros((length, 3))
    for states in product(range(3), repeat=length):
        chance = start[states[0]] * np.prod([following[a][b] for a, b in pairwise(states)])
        expected[range(length), states] += chance * evidence[range(length), states].prod()
    beliefs, likelihood = forward_backward(evidence, start, np.array(following))
    assert_allclose(beliefs * np.exp(likelihood), expected)


@given(st.text("0123456789.-", min_size=1, max_size=6), st.floats(-0.2, 0.3), st.integers(12, 70))
def test_segments_hold_each_point_once(text, gap, height):
    ink = find_ink(ink_of(text, height, gap))
    segments = Segments(ink, np.arange(len(ink.x)), 0.0)
    counts = np.zeros(segments.strip.pixels.shape, int)
    np.add.at(counts, tuple(segments.points[1::-1].astype(int)), 1)
    assert_array_equal(counts, segments.strip.pixels > INK_THRESHOLD)
    assert {(at, at + 1) for at in range(segments.count)} <= set(
        zip(segments.firsts, segments.stops, strict=True)
    )
    assert all(np.isfinite(part).all() for part in segments.describe(np.arange(len(segments.firsts))))


def test_training_and_reading_make_the_same_glyph():
    picture = ink_of("5", 90)
    ink = find_ink(picture)
    segments = Segments(ink, np.arange(len(ink.x)), 0.0)
    (whole,) = np.nonzero(segments.stops - segments.firsts == segments.count)
    assert_allclose(segments.describe(whole).glyphs[0], glyph_of(picture), atol=1)
