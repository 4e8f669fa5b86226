import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from deltaprop.images.distortion import Distortion
from deltaprop.images.glyph_formula import DESKEW, MIN_SPREAD, SPREAD, pooling_weights
from deltaprop.images.glyphs import Glyphs
from deltaprop.images.strokes import is_handwriting


def expected_picture(image, affine, shift_x, shift_y):
    ink = image / image.max()
    y, x = np.indices(image.shape)
    covariance = np.cov(x.ravel(), y.ravel(), aweights=ink.ravel(), bias=True)
    slant = np.clip(covariance[0, 1] / max(covariance[1, 1], 1), -1, 1)
    at_x, at_y = affine.reshape(2, 3) @ [(x - x.mean()).ravel(), (y - y.mean()).ravel(), np.ones(x.size)]
    variances = np.array([covariance[0, 0] - slant * covariance[0, 1], covariance[1, 1]])
    spreads = np.maximum(np.sqrt(np.abs(variances)) / image.shape[::-1], MIN_SPREAD)
    zoom_x, zoom_y = np.sqrt(spreads * spreads.max()) / SPREAD
    at_x, at_y = (at_x + shift_x) * zoom_x, (at_y + shift_y) * zoom_y
    centre_y, centre_x = ndimage.center_of_mass(ink)
    return ndimage.map_coordinates(
        ink, [at_y + centre_y, at_x + DESKEW * slant * at_y + centre_x], order=1, mode="grid-constant"
    )


@given(st.integers(3, 40), st.integers(3, 40), st.sampled_from([0, 1, 8]), st.integers(0, 99))
def test_rendering_matches_scipy(height, width, strength, seed):
    random = np.random.default_rng(seed)
    images = np.pad(random.integers(1, 256, (3, height - 2, width - 2), "u1"), [(0, 0), (1, 1), (1, 1)])
    warps, chosen = Distortion((height, width), strength, random).draw(4), np.array([2, 0, 1, 2])
    for picture, source, affine, indices in zip(
        Glyphs(images).render(chosen, warps), chosen, warps.affines, warps.field_indices, strict=True
    ):
        assert_allclose(picture, expected_picture(images[source], affine, *warps.fields[indices]), atol=1e-3)


@given(st.integers(3, 40), st.integers(3, 40), st.sampled_from([1, 33, 70]), st.integers(0, 99))
def test_features_share_each_edge_between_its_two_nearest_directions(height, width, count, seed):
    glyphs = Glyphs(np.random.default_rng(seed).integers(256, size=(count, height, width), dtype="u1"))
    picture = glyphs.render(np.array([count - 1])).reshape(height, width).astype(float)
    gradient = ndimage.sobel(picture, 1, mode="constant") + 1j * ndimage.sobel(picture, 0, mode="constant")
    expected = []
    for direction in (1, -1, 1j, -1j, 1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j):
        away = np.abs(np.angle(gradient / direction))
        share = (
            np.abs(gradient) * np.maximum(np.sin(np.pi / 4 - away), 0) / np.sin(np.pi / 4)
        )  # the law of sines
        expected.append(pooling_weights(height) @ share @ pooling_weights(width).T)
    assert_allclose(glyphs.features(np.arange(count))[-1] ** 2, np.ravel(expected), atol=1e-4)


@pytest.mark.parametrize("change", [lambda x: 255 - x, lambda x: x / 255, lambda x: (x / 255 - 0.13) / 0.31])
def test_scale_and_polarity_make_no_difference(mnist, change):
    x, everything = mnist.x[:20], np.arange(20)
    assert_allclose(Glyphs(change(x)).render(everything), Glyphs(x).render(everything), atol=0.01)


def test_a_blank_picture_stays_blank():
    assert not Glyphs(np.full((2, 9, 9), 200.0)).render(np.arange(2)).any()


def test_digits_are_handwriting_but_blobs_noise_and_telling_places_are_not(mnist):
    x, y = mnist.x[:1000], mnist.y[:1000]
    assert is_handwriting(x, y)
    assert is_handwriting(255 - x, y)
    assert not is_handwriting(ndimage.grey_dilation(x, (1, 7, 7)), y)
    assert not is_handwriting(np.random.default_rng(0).integers(256, size=x.shape), y)
    lines = np.array([np.pad(np.eye(10), [(top, 18 - top), (9, 9)]) for top in (3, 15)])
    assert not is_handwriting(lines[y % 2], y % 2)
