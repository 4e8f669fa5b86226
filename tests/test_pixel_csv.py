import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import csv_text, write
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from deltaprop import load_data
from deltaprop.data import read_dataset
from deltaprop.errors import DataError, NotFiniteError

NAMES = [f"pixel{number}" for number in range(784)]


@pytest.fixture(scope="module")
def digits(mnist):
    return mnist.x[:6], mnist.y[:6]


@pytest.fixture
def rows(digits):
    return np.c_[digits[1], digits[0].reshape(6, -1)].tolist()


def assert_reads(path, x, y, **options):
    found = load_data(path, **options)
    assert_array_equal(found.x, x, strict=True)
    assert_array_equal(found.y, y)


@settings(max_examples=100)
@given(data=st.data())
def test_files_as_people_save_them(digits, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    x, y = digits
    separator = pick(",", ";", "\t", " ", ", ", "|")
    header = pick(
        None, ["label", *NAMES], ["Label", *NAMES], ["标签", *NAMES], ["数字", *range(784)], ["n", *NAMES]
    )
    cell = pick("{}", "{}.0", '"{}"', "{:e}", *["{},00"] * (separator in ";\t"))
    rows = [[cell.format(value) for value in row] for row in np.c_[y, x.reshape(6, -1)].tolist()]
    rows = ([header] if header else []) + rows
    if pick(False, True):
        rows = [[*row[1:], row[0]] for row in rows]
    ending = pick("", separator.strip())
    lines = [separator.join(map(str, row)) + ending for row in rows]
    lines.insert(3, pick("", separator * 784))
    lines = pick([], ["手写数字 2024"], ["My digits" + separator * 784, ""]) + lines
    text = pick("\n", "\r\n", "\r").join(lines) + pick("", "\n\n")
    content = text.encode(pick("utf-8", "utf-8-sig", "utf-16", "gbk"))
    assert_reads(write("digits.txt", pick(bytes, gzip.compress)(content)), x, y)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_what_pandas_writes_by_default(digits, rows, header, index):
    pd.DataFrame(rows).to_csv("digits.csv", header=header, index=index)
    assert_reads("digits.csv", *digits)


def test_named_pixels_go_where_their_names_say(digits, rows):
    frame = pd.DataFrame(rows, columns=["label", *NAMES])
    frame[sorted(frame.columns, reverse=True)].to_csv("digits.csv", index=False)
    assert_reads("digits.csv", *digits)


def test_a_header_tells_extra_columns_from_a_missing_pixel(digits, rows):
    frame = pd.DataFrame(rows, columns=["label", *NAMES])
    frame.assign(note="checked").to_csv("extra.csv", index=False)
    assert_reads("extra.csv", *digits)
    frame.drop(columns="pixel783").to_csv("short.csv", index=False)
    with pytest.raises(DataError, match="783 columns"):
        load_data("short.csv")


def test_kaggles_folder(digits, rows):
    write("kaggle/train.csv", csv_text([["label", *NAMES], *rows]))
    write("kaggle/test.csv", csv_text([NAMES, *(row[1:] for row in rows[:2])]))
    write("kaggle/sample_submission.csv", "ImageId,Label\n1,0\n")
    _, y, x_test, y_test = load_data("kaggle")
    assert_array_equal(x_test, digits[0][:2])
    assert (y.tolist(), y_test) == ([5, 0, 4, 1, 9, 2], None)


def test_a_row_number_is_not_a_label(digits, rows):
    assert_reads(write("test.csv", csv_text([["Id", *NAMES], *rows])), digits[0], None)


def test_text_labels_and_fractional_pixels(digits):
    x = digits[0] / 255
    found = load_data(
        write("d.csv", csv_text([name, *row.ravel()] for name, row in zip("甲乙ab甲a", x, strict=True)))
    )
    assert found.y.tolist() == list("甲乙ab甲a")
    assert_allclose(found.x, x, rtol=1e-6)


def test_text_labels_that_begin_with_digits_stay_text(digits, rows):
    labelled = [[name, *row[1:]] for name, row in zip("019AB0", rows, strict=True)]
    assert_reads(write("d.csv", csv_text(labelled)), digits[0], list("019AB0"))


def test_a_file_sorted_by_a_label_in_the_last_column(mnist):
    chosen = np.argsort(mnist.y[:12_000], kind="stable")[:1300]
    x, y = mnist.x[chosen], mnist.y[chosen]
    assert_reads(write("d.csv", csv_text(np.c_[x.reshape(-1, 784), y].tolist())), x, y)


@pytest.mark.parametrize("target", ["KIND", 3, "3", -782])
def test_the_target_can_be_named(digits, rows, target):
    moved = [[*row[1:4], row[0], *row[4:]] for row in [["kind", *NAMES], *rows]]
    assert_reads(write("d.csv", csv_text(moved)), *digits, target=target)


@pytest.mark.parametrize("line", [1, 4])
@pytest.mark.parametrize(
    ("cell", "error", "words"),
    [
        ("", NotFiniteError, "is empty"),
        ("NaN", NotFiniteError, "is NaN"),
        ("x", DataError, "is 'x', not a number"),
    ],
)
def test_a_bad_cell_is_located(rows, line, cell, error, words):
    rows[line - 1][9] = cell
    with pytest.raises(error, match=f"Line {line}, column 10 of d.csv {words}"):
        load_data(write("d.csv", csv_text(rows)))


@pytest.mark.parametrize("cell", ["", "NA", "seven"])
def test_a_missing_or_stray_label_does_not_become_a_class(rows, cell):
    rows[2][0] = cell
    with pytest.raises(DataError, match="Line 3, column 1"):
        load_data(write("d.csv", csv_text(rows)))


def test_short_rows_are_never_passed_over(rows):
    with pytest.raises(DataError, match=r"truncated \(line 6"):
        load_data(write("d.csv", csv_text(rows)[:-300]))
    with pytest.raises(DataError, match=r"Line 2 of d\.csv has 100 columns"):
        load_data(write("d.csv", csv_text([rows[0], rows[1][:100], *rows])))
    with pytest.raises(DataError, match=r"Line 1 of d\.csv has fewer"):
        load_data(write("d.csv", csv_text([rows[0][:100], *rows])))


@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode))
def test_any_other_file_gets_a_message(content):
    with pytest.raises(DataError, match=r"^other\.csv "):
        read_dataset(write("other.csv", content))
