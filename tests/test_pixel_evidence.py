"""A file with 784 columns of numbers holds images only if something suggests pixels."""

import numpy as np
import pytest
from helpers import csv_text, write
from numpy.testing import assert_allclose

from deltaprop import load_data
from deltaprop.data.formats.pixel_csv import holds_images, read_pixel_csv
from deltaprop.data.pixel_evidence import could_hold_images, look_like_images
from deltaprop.data.read_options import ReadOptions

ROWS = 20
BANDS = [f"band{number}" for number in range(1, 785)]
SHUFFLE = np.random.default_rng(0).permutation(784)
NOISE = np.random.default_rng(0).integers(256, size=(ROWS, 784))

DIGIT_FORMS = {
    "raw": lambda x: x,
    "from 0 to 1": lambda x: x / 255,
    "standardised": lambda x: (x - x.mean()) / x.std(),
    "each pixel standardised": lambda x: (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9),
    "inverted": lambda x: 1 - x / 255,
    "transposed": lambda x: x.reshape(-1, 28, 28).transpose(0, 2, 1).reshape(-1, 784) / 255,
    "noisy": lambda x: x + NOISE / 2,
    "a single row": lambda x: x[:1] / 255,
}


def peaks(random, width, count=5, spread=6.0, rows=ROWS):
    """Returns rows with bell-shaped peaks, whose heights vary and whose positions don't."""
    centres = random.uniform(0, width, (count, 1))
    shapes = np.exp(-(((np.arange(width) - centres) / spread) ** 2))
    return random.uniform(0.3, 1, (rows, count)) @ shapes


SPECTRA = {
    "smooth": lambda random, width: peaks(random, width, spread=90),
    "noisy": lambda random, width: random.normal(peaks(random, width, spread=40), 0.5),
    "peaks": lambda random, width: peaks(random, width),
    "narrow peaks": lambda random, width: peaks(random, width, count=30, spread=1.5),
    "moving peaks": lambda random, width: np.vstack([peaks(random, width, rows=1) for _ in range(ROWS)]),
    "counts": lambda random, width: random.poisson(5 + 60 * peaks(random, width)),
    "weak counts": lambda random, width: random.poisson(3 + 3 * peaks(random, width, spread=15)),
    "random walks": lambda random, width: random.normal(size=(ROWS, width)).cumsum(axis=1),
    "four channels": lambda random, width: peaks(random, width, spread=90) + np.arange(width) % 4,
    "noise": lambda random, width: random.normal(size=(ROWS, width)),
}


@pytest.fixture(scope="module")
def digits(mnist):
    return mnist.x[:ROWS].reshape(ROWS, 784)


def is_images(values, names=None, target=None):
    """Saves the values with a target in the last column, and returns whether the file counts as images."""
    rows = values.round(4).tolist()
    if target is not None:
        rows = [[*row, value] for row, value in zip(rows, target, strict=False)]
    if names is not None:
        rows.insert(0, names if target is None else [*names, "result"])
    return holds_images(write("d.csv", csv_text(rows)), ReadOptions())


@pytest.mark.parametrize("form", DIGIT_FORMS)
def test_digits_are_images_whatever_their_names(digits, form):
    values = DIGIT_FORMS[form](digits)
    assert look_like_images(values)
    assert is_images(values)
    assert is_images(values, BANDS, target=range(ROWS))


def test_bytes_without_shapes_are_images_unless_their_names_disagree(digits):
    for values in (digits[:, SHUFFLE], NOISE):
        assert look_like_images(values)
        assert is_images(values, target=range(ROWS))
        assert is_images(values, range(784))
        assert is_images(values, range(1, 785), target=range(ROWS))
        assert not is_images(values, BANDS, target=range(ROWS))
        assert not is_images(values / 255)


@pytest.mark.parametrize("name", ["pixel{0}", "Pixel_{0}", "{1}x{2}"])
def test_the_names_of_pixels_are_enough(name):
    assert is_images(NOISE / 255, [name.format(number, *divmod(number, 28)) for number in range(784)])


def test_pictures_need_784_columns_that_are_named_alike(digits):
    assert not is_images(digits[:, 1:], BANDS[1:], target=range(ROWS))
    assert not is_images(digits, [f"{'abc'[number % 3]}{number}" for number in range(784)])
    for count, expected in ((10, True), (11, False)):
        assert is_images(np.c_[digits, NOISE[:, :count]], [*BANDS, *"abcdefghijk"[:count]]) == expected


@pytest.mark.parametrize("kind", SPECTRA)
def test_spectra_are_not_images(kind):
    for seed in range(30):
        assert not look_like_images(SPECTRA[kind](np.random.default_rng(seed), 784))


@pytest.mark.parametrize("width", [784, 785, 789, 790])
@pytest.mark.parametrize("kind", ["smooth", "noisy", "peaks", "counts"])
def test_files_of_spectra_are_tables(kind, width):
    random = np.random.default_rng(0)
    values = SPECTRA[kind](random, width)
    classes = random.integers(3, size=ROWS)
    quantities = random.random(ROWS).round(3)
    assert not is_images(values)
    assert not is_images(values, target=classes)
    assert not is_images(values, target=quantities)
    assert not is_images(values, range(400, 400 + 2 * width, 2), quantities)
    assert not is_images(values, [f"band{number}" for number in range(width)], classes)


def test_spectra_load_as_a_table_unless_images_are_asked_for():
    values = peaks(np.random.default_rng(0), 784).round(4)
    path = write("d.csv", csv_text([[*BANDS, "y"], *np.c_[values, range(ROWS)].tolist()]))
    assert_allclose(load_data(path, "y").x, values)
    assert read_pixel_csv(path, ReadOptions()).x.shape == (ROWS, 28, 28)


def test_missing_values_hide_nothing(digits):
    values = digits / 255
    values[0] = np.nan
    values[1, 5] = np.inf
    assert look_like_images(values)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_only_wide_text_could_hold_images(digits, encoding, line_end):
    def could_hold(rows):
        return could_hold_images(("数字\n" + csv_text(rows)).replace("\n", line_end).encode(encoding))

    assert could_hold(digits.tolist())
    assert not could_hold(digits.reshape(-1, 28).tolist())
    assert not could_hold([["a long text " * 500, 1]] * 5)
