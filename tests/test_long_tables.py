"""Long and wide tables take quicker ways through the readers, and must give what short ones give."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import read_table, write
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import deltaprop as dp
from deltaprop.data.categories import list_categories
from deltaprop.data.cells import MAX_SHORT_COLUMN, DistinctCells
from deltaprop.data.columns import Column, infer_column
from deltaprop.data.dates import parse_dates
from deltaprop.data.formats import csv_file
from deltaprop.data.pixel_evidence import could_hold_images
from deltaprop.data.spellings.date_text import read_day, read_time_of_date, split_date
from deltaprop.errors import DataError

LONG = MAX_SHORT_COLUMN + 500
ISO_FORMATS = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"]
NEARLY_ISO = st.from_regex(
    r"(0001|1000|1900|1969|2023|2024|9999)-[01]?[0-9]-[0-3][0-9]([ T][0-2][0-9]:[056][09](:[056][09])?Z?)?",
    fullmatch=True,
)
ODD_WORDS = st.one_of(
    st.sampled_from(["name 1", "NAME 1", "Name  1", " Name 2", "001.0", "001,", "null", "NA", "Na", "N/A"]),
    st.sampled_from(["AaBb", "AABB", "aaron", "Aaron", "Straße", "STRASSE", "Élan", "élan", "NG", "1E5"]),
    st.text("aAbB01.,-+eE ßÀàİ张\N{FULLWIDTH DIGIT ONE}\N{NO-BREAK SPACE}", max_size=4),
)


def read_column(cells, name="v"):
    table = read_table(pl.DataFrame({name: cells}))
    column = infer_column(table, name)
    return column, column.read(table, name).values


@given(st.sampled_from(ISO_FORMATS), st.lists(NEARLY_ISO, max_size=20), st.sampled_from([0, 4001]))
def test_iso_dates_are_read_as_single_cells_are(spelling, odd_cells, step):
    moments = (datetime(1969, 12, 1) + timedelta(seconds=step * row) for row in range(LONG))
    cells = [moment.strftime(spelling) for moment in moments] + odd_cells
    values, errors = parse_dates(read_table(pl.DataFrame({"v": cells})), "v").days
    for row in range(LONG - 20, len(cells)):
        day, time = split_date(cells[row])
        parts = [read_day(day, None), read_time_of_date(time)]
        assert errors[row] == (None in parts)
        assert_array_equal(values[row], np.array(parts, float).sum())


def test_an_ambiguous_date_is_found_below_iso_dates():
    with pytest.raises(DataError, match=f"'01/02/2024' in row {LONG + 1},"):
        read_column(["2024-01-05"] * LONG + ["01/02/2024"])


@pytest.mark.parametrize("name", ["v", "^v$"])
@pytest.mark.parametrize(
    ("usual", "last", "kind", "value"),
    [
        ("{}.5", "<3.0", "number", 1.5),
        ("{},5", "1.234,5", "number", 1234.5),
        ("1,{:03}.5", "2,000", "number", 2000),
        ("{}.5 kg", "500 g", "number", 0.5),
        ("1{:03}", "0999", "category", 0),
        ("1{:03}", " 0999", "category", 0),
        ("name {}", "12", "category", 0),
    ],
)
def test_the_last_cell_of_a_long_column_counts(name, usual, last, kind, value):
    column, values = read_column([usual.format(row % 900) for row in range(LONG)] + [last], name)
    assert (column.kind, values[-1]) == (kind, value)


def test_later_rows_outvote_the_first_ones_on_the_decimal_mark():
    _, values = read_column(["1.5"] * 40 + ["2,5"] * 41 + ["4,500"])
    assert values[-1] == 4.5


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "c", None]), st.booleans()), min_size=1))
def test_selected_cells_keep_their_order(rows):
    cells, is_selected = map(list, zip(*rows, strict=True))
    texts, inverse = DistinctCells.of(pl.Series(cells, dtype=pl.String)).select(np.array(is_selected))
    expected = [cell or "" for cell, selected in rows if selected]
    assert texts == list(dict.fromkeys(expected))
    assert [texts[position] for position in inverse] == expected


@given(st.lists(ODD_WORDS, max_size=30))
def test_many_texts_give_the_categories_that_few_would(odd_words):
    cells = [f"{stem}{row}" for row in range(10) for stem in ("Name ", "00", "张三")] + odd_words
    table = read_table(pl.DataFrame({"v": cells}))
    expected = Column("v", "category", list_categories(DistinctCells.of(pl.Series(cells))))
    expected_values = expected.read(table, "v").values
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("deltaprop.data.categories.MAX_SHORT_COLUMN", 0)
        patch.setattr("deltaprop.data.columns.MAX_SHORT_COLUMN", 0)
        assert list_categories(DistinctCells.of(pl.Series(cells))) == expected.categories
        assert_array_equal(expected.read(table, "v").values, expected_values)


def test_a_name_for_each_row():
    names = [f"Name {row:04}" for row in range(LONG)]
    column, values = read_column([*reversed(names), "Name 0007", "NAME 0007", " Name  0008", "n/a"])
    assert column.categories == tuple(names)
    assert_array_equal(values, [*reversed(range(LONG)), 7, 7, 8, np.nan])


@pytest.mark.parametrize(("last", "value"), [("7", 7), ("7.5", 7.5), ("1e30", 1e30), ("9" * 20, 1e20)])
def test_whole_numbers_may_end_in_any_other(last, value):
    _, values = read_column([None, *map(str, range(-5, LONG)), last])
    assert_array_equal(values, [np.nan, *range(-5, LONG), value])


@pytest.mark.parametrize("empty_row", [",", " , ", "\N{IDEOGRAPHIC SPACE},", "\t,"])
def test_an_empty_row_far_down_is_dropped(empty_row):
    lines = ["name,y", *(f"温{row},{row}" for row in range(3 * LONG)), empty_row, "~z,1", ",2"]
    table = read_table(write("t.csv", "\n".join(lines)))
    assert table.row_numbers[-3:].tolist() == [len(lines) - 3, len(lines) - 1, len(lines)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_block_may_end_anywhere(monkeypatch, encoding, end):
    monkeypatch.setattr(csv_file, "HEAD", 1000)
    monkeypatch.setattr(csv_file, "BLOCK", 101)
    rows = [(f"温度{row}", str(row)) for row in range(600)]
    table = read_table(write("t.csv", end.join(["名称,数量", *map(",".join, rows)]).encode(encoding)))
    assert table.frame.rows() == rows
    assert table.row_numbers.tolist() == list(range(2, 602))


def test_a_wide_table_with_decimal_commas():
    x = np.random.default_rng(0).normal(size=(260, 600)).round(4)
    path = write("t.csv", pd.DataFrame(x).add_prefix("x").to_csv(sep=";", decimal=",", index=False))
    assert_array_equal(dp.load_data(path).x, x)
    assert not could_hold_images(b";".join([b"1,5"] * 600))
    assert could_hold_images(b";".join([b"1,5"] * 784))


def test_a_few_rows_of_a_frame_are_read_as_many_are():
    frame = pd.DataFrame(
        {
            "float": [0.1, np.nan, 2.5],
            "single": np.array([0.1, 1, 2], np.float32),
            "large": [2**62 + 1, 0, -1],
            "truth": [True, False, True],
            "word": ["a", None, np.nan],
            "mixed": [1.5, "a", None],
            "category": pd.Categorical([1, None, 2]),
            "string": pd.array(["a", None, "b"], "string"),
            "nullable": pd.array([1, None, 2], "Int64"),
            "time": pd.to_datetime(["2024-01-31 08:00", None, "2024-02-01 09:00"]).tz_localize("Asia/Tokyo"),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
        }
    )
    few, many = read_table(frame), read_table(pd.concat([frame] * 100))
    assert few.frame.schema == many.frame.schema
    assert repr(few.frame.rows()) == repr(many.frame.head(3).rows())
    assert few.typed_columns == many.typed_columns == {"mixed"}


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_one_row_is_predicted_as_it_is_among_many(mixes, convert):
    model = dp.train(mixes.drop(columns="psi"), "强度", plain=True, epochs=2, seed=0, verbose=False)
    together = model.predict(convert(mixes))
    for row in (0, 10, 299):
        assert model.predict(convert(mixes[row : row + 1])) == pytest.approx(together[row], rel=1e-5)


def test_loaded_arrays_are_the_users_own():
    x, y, _, _ = dp.load_data(write("t.csv", "a,b\n1.5,2.5\n3.5,4.5\n"), "b")
    assert x.flags.writeable and x.flags.c_contiguous and y.flags.writeable
