import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import csv_text, write
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from deltaprop import load_data
from deltaprop.data.formats import csv_file
from deltaprop.data.formats.pixel_csv import holds_images, read_pixel_csv
from deltaprop.data.read_options import ReadOptions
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
        load_data("short.csv", kind="images")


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
        ("x", DataError, "is 'x', not a usable number"),
    ],
)
def test_a_bad_cell_is_located(rows, line, cell, error, words):
    rows[line - 1][9] = cell
    with pytest.raises(error, match=f"Row {line}, column '9' of d.csv {words}"):
        load_data(write("d.csv", csv_text(rows)))


@pytest.mark.parametrize("line", [1, 3])
@pytest.mark.parametrize("cell", ["", "NA", "seven"])
def test_a_missing_or_stray_label_does_not_become_a_class(rows, line, cell):
    rows[line - 1][0] = cell
    with pytest.raises(DataError, match=f"Row {line}, column '0'"):
        load_data(write("d.csv", csv_text(rows)))


def test_short_rows_are_never_passed_over(rows):
    with pytest.raises(DataError, match=r"Row 6, column '6\d\d' of d\.csv is empty"):
        load_data(write("d.csv", csv_text(rows)[:-300]))
    with pytest.raises(DataError, match=r"Row 2, column '100' of d\.csv is empty"):
        load_data(write("d.csv", csv_text([rows[0], rows[1][:100], *rows])))
    with pytest.raises(DataError, match=r"Row 1, column '100' of d\.csv is empty"):
        load_data(write("d.csv", csv_text([rows[0][:100], *rows])))


def test_a_long_row_is_located(rows):
    rows[3].append(7)
    with pytest.raises(DataError, match=r"Row 4 of d\.csv has more cells"):
        load_data(write("d.csv", csv_text(rows)))


@pytest.fixture
def many_rows(mnist, monkeypatch):
    """These rows fill several blocks after the head, so that Polars parses most of them."""
    monkeypatch.setattr(csv_file, "BLOCK", 100_000)
    return np.c_[mnist.y[:400], mnist.x[:400].reshape(400, -1)].tolist()


@pytest.mark.parametrize(
    ("separator", "cell"),
    [(",", "{}"), (" ", "{}"), ("  ", "{}"), (", ", "{}"), (",", '"{}"'), ("\t", "{}.0"), (";", "{},0")],
)
def test_later_blocks_read_like_the_first(mnist, many_rows, separator, cell):
    numbered = [[number, *map(cell.format, row)] for number, row in enumerate(many_rows)]
    text = csv_text([["id", "label", *NAMES], *numbered], separator)
    assert_reads(write("d.csv", text), mnist.x[:400], mnist.y[:400])


@pytest.mark.parametrize("value", [0.5, 256, -1])
def test_a_late_pixel_that_is_no_byte_keeps_its_value(many_rows, value):
    many_rows[390][9] = value
    x = load_data(write("d.csv", csv_text(many_rows))).x
    assert_array_equal(x.reshape(400, -1), np.float32(many_rows)[:, 1:], strict=True)


@pytest.mark.parametrize(("cell", "words"), [("", "empty"), ("inf", "inf"), ("x", "'x', not a")])
def test_a_late_bad_cell_is_located(many_rows, cell, words):
    many_rows[390][9] = cell
    with pytest.raises(DataError, match=f"Row 392, column 'pixel8' of d.csv is {words}"):
        load_data(write("d.csv", csv_text([["label", *NAMES], *many_rows])))


def test_a_repeated_header_and_a_footnote_are_left_out(mnist, many_rows):
    header = ["label", *NAMES]
    text = csv_text([header, *many_rows[:300], header, *many_rows[300:], ["Source: NIST"]])
    assert_reads(write("d.csv", text), mnist.x[:400], mnist.y[:400])


def test_the_read_options_hold_for_images(digits, rows):
    labelled = [["強", *row[1:]] for row in rows]
    text = csv_text([["label", *NAMES], *labelled], "\t").replace("\t253\t", "\t253,000\t")
    path = write("d.csv", ("1\t" * 784 + "1\n" + text).encode("big5"))
    options = ReadOptions(encoding="big5", header=2, decimal=",")
    assert holds_images(path, options)
    samples = read_pixel_csv(path, options)
    assert_array_equal(samples.x, digits[0], strict=True)
    assert samples.y.tolist() == ["強"] * 6


def test_a_wrong_target_is_left_for_the_reader_to_refuse(rows):
    path = write("d.csv", csv_text([["label", *NAMES], *rows]))
    for target, words in (("lable", "no column 'lable'"), ([0, 1], "one label each")):
        assert holds_images(path, ReadOptions(), target)
        with pytest.raises(DataError, match=words):
            read_pixel_csv(path, ReadOptions(), target)


@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode))
def test_any_other_file_gets_a_message(content):
    path = write("other.csv", content)
    assert not holds_images(path, ReadOptions())
    with pytest.raises(DataError, match=r"other\.csv "):
        load_data(path, kind="images")
