from itertools import pairwise, product

import numpy as np
import pytest
from drawing import ink_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

from deltaprop.handwriting import window_features
from deltaprop.handwriting.bands import INK_BYTE, MIDDLE_ROW, ROWS, WRITING_ROWS, sample_columns
from deltaprop.handwriting.classes import LETTERS
from deltaprop.handwriting.lattice import best_path, path_posteriors
from deltaprop.handwriting.line_ink import LineInk
from deltaprop.handwriting.markov import forward_backward
from deltaprop.handwriting.peaks import MIN_PROBABILITY, find_hills
from deltaprop.handwriting.segments import Segments
from deltaprop.handwriting.spaces import find_group_starts
from deltaprop.handwriting.spelling import weigh_by_spelling
from deltaprop.images.binarisation import find_ink
from deltaprop.images.components import connected_components
from deltaprop.images.filters import close, dilate
from deltaprop.images.glyph_formula import DIRECTIONS
from deltaprop.images.rulings import remove_rulings
from deltaprop.images.strips import glyph_of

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


def line_of(picture):
    ink = find_ink(picture)
    return LineInk(ink, np.arange(len(ink.x)), 0.0)


@given(arrays.arrays(np.uint8, PLANES), st.integers(0, 99))
def test_columns_are_sampled_as_scipy_does(plane, seed):
    random = np.random.default_rng(seed)
    centres, steps = random.uniform(-5, 35, (2, 7)), random.uniform(-1, 1, (2, 7))
    x, y = centres[:, None] + (np.arange(ROWS) - MIDDLE_ROW)[:, None] * steps[:, None]
    expected = ndimage.map_coordinates(plane.astype(float), [y, x], order=1, mode="grid-constant")
    assert_allclose(sample_columns(plane, centres, steps), expected, atol=0.01)


def test_a_reduced_band_loses_no_thin_stroke():
    plane = np.zeros((400, 100), np.uint8)
    for x in range(40, 50):
        plane[:] = 0
        plane[:, x] = 200
        centres = np.array([np.arange(0, 100, 9), np.full(12, 200)])
        band = sample_columns(plane, centres, np.array([np.zeros(12), np.full(12, 9)]))
        assert band[ROWS // 2].sum() == pytest.approx(200 / 9, rel=0.35)


@given(arrays.arrays(np.uint8, st.tuples(st.just(ROWS), st.integers(1, 50))))
def test_the_middle_of_a_window_matches_scipy(band):
    grey = band / INK_BYTE
    dx, dy = (ndimage.sobel(grey, axis, mode="constant") for axis in (1, 0))
    edges = [np.maximum(np.minimum(a * dx + b * dy, c * dx + d * dy), 0) for a, b, c, d in DIRECTIONS]
    cells = np.concatenate([window_features._WEIGHTS_Y @ channel for channel in [*edges, grey]])
    cells = ndimage.gaussian_filter1d(
        cells, window_features.CELL_DEVIATION, mode="constant", radius=window_features.CELL_REACH
    )
    features = window_features.describe_windows(band, np.arange(window_features.count_windows(band)))
    middle = len(window_features.FINE_OFFSETS) // 2 * window_features.FINE_CELLS
    assert_allclose(
        features[:, middle : middle + len(cells)] ** 2, cells[:, :: window_features.STRIDE].T, atol=1e-4
    )


@given(arrays.arrays(np.uint8, (ROWS, 30)), st.integers(1, 30))
def test_a_window_does_not_depend_on_its_place(band, shift):
    here, there = (np.pad(band, ((0, 0), (window_features.STRIDE * left, 10))) for left in (5, 5 + shift))
    chosen = np.arange(20)
    assert_array_equal(
        window_features.describe_windows(here, chosen),
        window_features.describe_windows(there, chosen + shift),
    )


@pytest.mark.parametrize("height", [14, 50, 200])
def test_a_band_shows_the_writing_at_one_size(height):
    inked_rows = np.flatnonzero(line_of(ink_of("HEBDN", height)).band.max(axis=1) > INK_BYTE / 2)
    assert inked_rows.mean() == pytest.approx(MIDDLE_ROW, abs=1.5)
    assert len(inked_rows) == pytest.approx(WRITING_ROWS, abs=3)


@pytest.mark.parametrize("slant", [-0.6, -0.3, 0, 0.2])
def test_the_slant_is_found(slant):
    picture = ink_of("HELMBED")
    leaning = picture.transform(picture.size, Image.AFFINE, (1, -slant, 80 * slant, 0, 1, 0), Image.BICUBIC)
    assert line_of(leaning).course.slant == pytest.approx(slant, abs=0.08)


@pytest.mark.parametrize(
    ("totals", "centres"),
    [
        ([0, 0, 0], []),
        ([0, 0.5, 1, 0.5, 0], [2]),
        ([1, 0, 0, 0.3], [0, 3]),
        ([0.9, 0.7, 0.9], [1]),
        ([0.9, 0.9, 0.2, 0.9, 0.9], [0.65, 3.5]),
        ([1, 1, 1, 1, 0.8, 1, 1, 1, 1], [9.2 / 4.8, 6.5]),  # This is too wide for one character.
    ],
)
def test_hills_are_parted_by_deep_valleys(totals, centres):
    assert_allclose(find_hills(np.array(totals, float)[:, None]).centres, centres)


@given(arrays.arrays(float, st.tuples(st.integers(1, 40), st.just(2)), elements=st.floats(0, 0.5)))
def test_hills_hold_each_likely_window_once(probabilities):
    hills = find_hills(probabilities)
    likely = probabilities[probabilities.sum(axis=1) > MIN_PROBABILITY]
    assert_allclose(hills.masses @ hills.classes, likely.sum(axis=0))
    assert (np.diff(hills.centres) > 0).all()


@pytest.mark.parametrize(
    ("gaps", "text"),
    [
        ([1.6, 1.6], "888"),
        ([0.7, 1.3, 0.5, 0.6], "88888"),
        ([0.9, 0.2, 1.1, 0.7], "88888"),
        ([0.2, 0.9, 0.2], "88 88"),
        ([0.7, 0.5, 2.2, 0.6], "888 88"),
        ([1.1, 4.9, 0.6], "88 88"),
        ([3, 3], "8 8 8"),
    ],
)
def test_a_space_stands_out_from_the_other_gaps(gaps, text):
    lefts = np.cumsum([0, *np.add(gaps, 0.6)])
    starts_group = find_group_starts(
        np.array([(left, 0, left + 0.6, 1) for left in lefts]), [""] * len(lefts)
    )
    assert "".join(" 8" if starts else "8" for starts in starts_group).strip() == text


@pytest.mark.parametrize(("chance_of_v", "expected"), [(0.7, "QUEEN"), (0.999, "QVEEN")])
def test_spelling_settles_only_a_doubt(chance_of_v, expected):
    probabilities = np.eye(26)[[LETTERS.index(letter) for letter in "QUEEN"]]
    probabilities[1, LETTERS.index("U") : LETTERS.index("W")] = 1 - chance_of_v, chance_of_v
    assert "".join(LETTERS[index] for index in weigh_by_spelling(probabilities).argmax(axis=1)) == expected


@given(st.text("0123456789.-", min_size=1, max_size=6), st.floats(-0.2, 0.3), st.integers(12, 70))
def test_segments_hold_each_point_once(text, gap, height):
    line = line_of(ink_of(text, height, gap))
    segments = Segments(line)
    (single,) = np.nonzero(segments.stops - segments.firsts == 1)
    assert segments.firsts[single].tolist() == list(range(segments.stops.max()))
    assert segments.inks(single).sizes.min() > 0
    assert segments.inks(single).sizes.sum() == line.points.shape[1]


def test_training_and_reading_make_the_same_glyph():
    picture = ink_of("5", 90)
    line = line_of(picture)
    inks = line.share(np.array([line.band.shape[1] / 2]), is_small=np.array([False]))
    assert_allclose(inks.glyphs()[0], glyph_of(picture), atol=1)


def test_a_faint_line_does_not_spare_the_ruling_that_it_crosses():
    contrast = np.zeros((400, 400), np.uint8)
    contrast[:, 200:204] = 20
    contrast[40::60] = contrast[41::60] = 210
    for left in (20, 60, 100):
        contrast[50:85, left : left + 20] = np.asarray(ink_of("8").resize((20, 35)))
    assert remove_rulings(contrast, noise=8, pen=3)[40::60].max() <= 20
