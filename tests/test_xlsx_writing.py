"""A written workbook is read back by Calamine, which knows nothing of how it was made."""

import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from deltaprop.data.formats import xlsx_writing
from deltaprop.data.writing import write_table, write_workbook


def read_back(path, sheet=0):
    with zipfile.ZipFile(path) as book:
        xml = ElementTree.fromstring(book.read(f"xl/worksheets/sheet{sheet + 1}.xml"))
    assert xml.find(".//{*}f") is None  # This tag holds a formula.
    return CalamineWorkbook.from_path(path).get_sheet_by_index(sheet, load_merged_cells=False).to_python()


def written(cells, as_text=False):
    frame = pl.DataFrame({"^v$": cells}).with_row_index()
    _, *rows = read_back(write_table(Path("t.xlsx"), [frame], as_text))
    return [row[1] for row in rows]


@given(st.lists(st.text(st.sampled_from("=+@<>&\"' \t\n\r\x01\x1b{}a1猫😀"), max_size=8), min_size=1))
def test_text_stays_text(texts):
    assert written(texts, as_text=True) == texts


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_keep_every_digit(numbers):
    assert written(numbers) == numbers


def test_plain_numbers_and_dates_among_text_get_their_types():
    kept = ["007", "1234567890123456", "2024-02-31", "2024-01-31 25:00:00", "=1+1", "_x0041_", "1,5"]
    assert written([".8", "-.5", ".", "-", ""]) == [0.8, -0.5, ".", "-", ""]
    cells = ["-1.50", "2e3", "2024-01-31", "2024-01-31T08:30:05", None, *kept]
    assert written(cells) == [-1.5, 2000, date(2024, 1, 31), datetime(2024, 1, 31, 8, 30, 5), "", *kept]


def test_typed_columns():
    moment = datetime(2024, 1, 31, 8, 30, 5)
    assert written(pl.Series([moment]).dt.replace_time_zone("Asia/Tokyo")) == [moment]
    assert written([date(1900, 2, 28), date(1900, 3, 1)]) == [date(1900, 2, 28), date(1900, 3, 1)]
    assert written([True, False, None]) == [True, False, ""]
    assert written([10**15 - 1, 10**15]) == [10**15 - 1, "1000000000000000"]
    assert written([1.5, np.nan, np.inf])[:2] == [1.5, ""]
    assert written([Decimal("1.25")]) == [1.25]
    assert written([time(8, 30)]) == ["08:30:00"]
    assert written(pl.Series(["a", "12"], dtype=pl.Categorical)) == ["a", 12]


def test_cells_keep_their_places(monkeypatch):
    monkeypatch.setattr(xlsx_writing, "SLICE_CELLS", 100)
    types = [float, "t{}".format, int]
    rows = [[types[column % 3](100 * row + column) for column in range(30)] for row in range(11)]
    frame = pl.DataFrame(rows, orient="row")
    path = write_workbook(Path("t.xlsx"), {"empty": frame.clear(), "full": frame}, as_text=False)
    assert read_back(path, 0) == [frame.columns]
    assert read_back(path, 1) == [frame.columns, *rows]
    with zipfile.ZipFile(path) as book:
        assert b'<dimension ref="A1:AD12"' in book.read("xl/worksheets/sheet2.xml")


def test_a_date_before_1900_is_kept_as_text():
    assert written([date(1850, 6, 1), date(1900, 3, 1)]) == ["1850-06-01", date(1900, 3, 1)]
