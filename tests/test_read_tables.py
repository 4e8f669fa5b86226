import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from drawing import ink_of, page_of, photo_of, scribble
from helpers import write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from python_calamine import CalamineWorkbook
from sheets import CELL_HEIGHT, CELL_WIDTH, MARGIN, on_desk, table_of, written

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.handwriting.aligned_columns import find_tables
from deltaprop.handwriting.reading import Cell, Character, Reading
from deltaprop.handwriting.transcripts import write_tables

ROWS = [["12", "3.5", "407"], ["86", "", "1"], ["", "-2", "95"], ["730", "64", "28"]]
OTHER_ROWS = [["5", "60"], ["27", "8"], ["43", "9"]]
STYLES = ["grid", "thick", "faint", "by hand", "shaded", "boxes", "open sides", "columns only", "no frame"]


def sheets_of(path):
    book = CalamineWorkbook.from_path(path)
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }


@pytest.mark.parametrize("lines", [*STYLES, "rows only", "none"])
def test_cells_are_read_with_any_kind_of_lines(lines):
    reading = dp.read(table_of(ROWS, lines), table=True)
    assert reading.tables == [ROWS]
    assert not reading.unread


@pytest.mark.parametrize("degrees", [0, 45, 100, 190, 250])
@pytest.mark.parametrize("lines", ["grid", "boxes", "none"])
def test_a_table_on_a_desk_at_any_angle(lines, degrees):
    photo, _ = on_desk(table_of(ROWS, lines), degrees)
    assert dp.read(photo, table=True).tables == [ROWS]


def test_a_grid_reads_row_by_row_without_table():
    reading = dp.read(table_of(ROWS))
    assert reading.text == "12 3.5 407\n86 1\n-2 95\n730 64 28"
    assert reading.tables == []
    assert "tables" not in reading.as_dict()


def test_empty_rows_and_columns_are_kept():
    rows = [["", "", ""], ["", "4", "7"], ["", "", ""], ["", "25", "3"]]
    assert dp.read(table_of(rows), table=True).tables == [rows]


def test_the_lines_of_a_blank_grid_are_not_read():
    rows = [[""] * 3] * 4
    reading = dp.read(table_of(rows), table=True)
    assert (reading.text, reading.tables) == ("", [rows])


def test_a_column_of_ones_is_not_a_line():
    rows = [["1", "2", "1"]] * 6
    assert dp.read(table_of(rows, cell=(70, 46)), table=True).tables == [rows]


def test_a_broken_line_among_even_ones_is_found():
    rows = [[str(20 + 3 * row + column) for column in range(3)] for row in range(7)]
    paper = table_of(rows)
    y = MARGIN + 3 * CELL_HEIGHT
    for left in MARGIN + CELL_WIDTH * np.arange(3):
        ImageDraw.Draw(paper).rectangle((left + 38, y - 3, left + CELL_WIDTH - 38, y + 3), 245)
    assert np.shape(dp.read(paper, table=True).tables) == (1, 7, 3)


def test_one_row_of_boxes():
    rows = [["2", "0", "1", "", "4", "7"]]
    assert dp.read(table_of(rows, cell=(56, 60)), table=True).tables == [rows]


@pytest.mark.parametrize(("corner", "lines"), [((70, 420), "grid"), ((600, 60), "grid"), ((70, 460), "none")])
def test_several_tables_come_in_reading_order(corner, lines):
    paper = table_of(ROWS, paper=Image.new("L", (1000, 720), 245))
    table_of(OTHER_ROWS, lines, paper=paper, corner=corner)
    assert dp.read(paper, table=True).tables == [ROWS, OTHER_ROWS]


def test_a_wide_gap_parts_two_tables_without_lines():
    paper = table_of(ROWS, "none", paper=Image.new("L", (600, 800), 245))
    table_of(OTHER_ROWS, "none", paper=paper, corner=(120, 520))
    assert dp.read(paper, table=True).tables == [ROWS, OTHER_ROWS]


def test_writing_beside_a_grid_is_in_the_text_but_not_in_the_table(capsys):
    paper = table_of(ROWS, paper=Image.new("L", (600, 480), 245))
    paper.paste(30, (200, 380), written("2024"))
    reading = dp.read(paper, table=True)
    assert (reading.tables, reading.text.splitlines()[-1]) == ([ROWS], "2024")
    paper.save("a.png")
    assert main(["read", "a.png", "--table"]) == 0
    assert "outside of the tables: 4" in capsys.readouterr().err


def test_a_merged_cell_goes_to_its_first_place():
    paper = table_of([["", "", "7"], *ROWS])
    x = MARGIN + CELL_WIDTH
    ImageDraw.Draw(paper).rectangle((x - 3, MARGIN + 3, x + 3, MARGIN + CELL_HEIGHT - 3), 245)
    title = written("28053")
    paper.paste(30, (x - title.width // 2, MARGIN + 14), title)
    assert dp.read(paper, table=True).tables == [[["28053", "", "7"], *ROWS]]


def test_squared_paper_is_not_a_table():
    picture = photo_of(ink_of("427 35\n730 62"), ruled=(130, 130, 130), squared=True)
    (table,) = dp.read(picture, table=True).tables
    assert [[re.sub(r"\D", "", text) for text in row] for row in table] == [["427", "35"], ["730", "62"]]


def test_a_table_drawn_on_squared_paper():
    y, x = np.indices((400, 590))
    paper = Image.fromarray(np.where((x % 23 == 0) | (y % 23 == 0), 205, 245).astype(np.uint8))
    assert dp.read(table_of(ROWS, paper=paper), table=True).tables == [ROWS]


def test_pencil_beside_dark_print_is_read():
    pixels = np.array(table_of(ROWS))
    first_column = np.s_[:, MARGIN + 5 : MARGIN + CELL_WIDTH - 5]
    pixels[first_column] = 245 - (245 - pixels[first_column]) // 3
    assert dp.read(pixels, table=True).tables == [ROWS]


def test_ink_that_reads_as_nothing_marks_its_cell():
    paper = table_of(ROWS)
    x, y = MARGIN + 1.5 * CELL_WIDTH, MARGIN + 1.5 * CELL_HEIGHT
    ImageDraw.Draw(paper).line((x - 15, y, x + 15, y), 30, 4)
    reading = dp.read(paper, table=True)
    assert (0, 1, 1) in reading.doubtful_cells
    ((left, top, right, bottom),) = reading.unread
    assert left < x < right
    assert top < y < bottom


def test_the_command_prints_cells_and_json(capsys):
    table_of(ROWS).save("a.png")
    assert main(["read", "a.png", "--table"]) == 0
    printed = re.sub(r"[\[\]]", "", capsys.readouterr().out)
    assert [line.split("\t") for line in printed.splitlines()] == ROWS
    write("b.png", b"not a picture")
    assert main(["read", "a.png", "b.png", "--table", "--json"]) == 1
    assert [json.loads(line)["tables"] for line in capsys.readouterr().out.splitlines()] == [[ROWS], []]


def test_a_workbook_has_numbers_as_numbers_and_the_rest_as_written():
    texts = ["12", "-3.5", ".5", "0", "007", "2024-10-31", "10:30", "3/4", "1E5", "=1", "1234567890123456"]
    cells = [Cell([Character(each, 1, (0, 0, 1, 1)) for each in text]) for text in texts]
    write_tables([Reading([], cells=[[cells]])], Path("out.xlsx"))
    assert sheets_of("out.xlsx") == {"table 1": [[12, -3.5, 0.5, 0, *texts[4:]]]}


def test_only_doubtful_cells_are_coloured(capsys):
    paper = table_of(ROWS)
    paper.paste(scribble(0).resize((54, 54)), (MARGIN + CELL_WIDTH + 40, MARGIN + CELL_HEIGHT + 5))
    paper.save("a.png")
    assert main(["read", "a.png", "--table", "-o", "out.xlsx"]) == 0
    with zipfile.ZipFile("out.xlsx") as book:
        coloured = re.findall(r'<c r="(\w+)" s=', book.read("xl/worksheets/sheet1.xml").decode())
    doubtful = dp.read("a.png", table=True).doubtful_cells
    assert coloured == [f"{'ABC'[column]}{row + 1}" for _, row, column in doubtful]
    assert "B2" in coloured
    assert "Cells to check" in capsys.readouterr().err


def test_boxes_that_stand_alone_are_gathered_in_one_table():
    paper = Image.new("L", (900, 560), 245)
    rows = [["2047", "8"], ["", "32"], ["95", ""]]
    for (row, column), text in np.ndenumerate(np.array(rows)):
        if (row, column) != (2, 1):
            table_of([[text]], cell=(220, 60), paper=paper, corner=(60 + 450 * column, 60 + 170 * row))
    assert dp.read(paper, table=True).tables == [rows]


def test_a_frame_around_the_page_is_not_a_cell():
    paper = table_of(ROWS, "none")
    ImageDraw.Draw(paper).rectangle((30, 30, paper.width - 30, paper.height - 30), outline=40, width=2)
    assert dp.read(paper, table=True).tables == [ROWS]


def test_chalk_on_a_blackboard():
    assert dp.read(ImageOps.invert(table_of(ROWS)), table=True).tables == [ROWS]


def test_several_tables_get_a_sheet_each_or_an_empty_row_between():
    table_of(ROWS).save("a.png")
    table_of(OTHER_ROWS).save("b.png")
    for output in ("out.xlsx", "out.csv"):
        assert main(["read", "a.png", "b.png", "--table", "-o", output]) == 0
    sheets = sheets_of("out.xlsx")
    assert list(sheets) == ["table 1, a", "table 2, b"]
    assert sheets["table 1, a"][:2] == [[12, 3.5, 407], [86, "", 1]]
    assert Path("out.csv").read_text().split() == [*map(",".join, ROWS), ",,", "5,60,", "27,8,", "43,9,"]


@pytest.mark.parametrize("output", ["out.xlsx", "out.csv"])
def test_the_saved_table_is_ready_for_training(output):
    numbers = np.random.default_rng(0).integers(20, 50, (24, 2))
    table_of([[str(a), str(b), str(a + b)] for a, b in numbers]).save("a.png")
    assert main(["read", "a.png", "--table", "-o", output]) == 0
    assert len(dp.train(output, "2", epochs=1, verbose=False).predict(output)) == len(numbers)


def test_the_output_replaces_only_an_earlier_workbook(capsys):
    table_of(ROWS).save("a.png")
    for _ in range(2):
        assert main(["read", "a.png", "--table", "-o", "out.xlsx"]) == 0
    write("mine.csv", "1,2\n")
    for output in ("mine.csv", "out.parquet"):
        assert main(["read", "a.png", "--table", "-o", output]) == 1
    assert Path("mine.csv").read_text() == "1,2\n"
    assert "end its name with .xlsx or .csv" in capsys.readouterr().err


def test_a_corrected_workbook_is_not_replaced():
    table_of(ROWS).save("a.png")
    assert main(["read", "a.png", "--table", "-o", "out.xlsx"]) == 0
    with zipfile.ZipFile("out.xlsx") as book, zipfile.ZipFile("edited.xlsx", "w") as edited:
        for name in book.namelist():
            edited.writestr(name, re.sub(rb"(<dcterms:modified[^>]*>)\d{4}", rb"\g<1>2099", book.read(name)))
    assert main(["read", "a.png", "--table", "-o", "edited.xlsx"]) == 1


def test_unread_ink_marks_its_cell_in_a_table_without_lines():
    def line(y, *places):
        return [Character("5", 1, (x, y, x + 20, y + 30), starts_group=True) for x in places]

    lines = [line(0, 0, 200), line(60, 200), line(120, 0, 200)]
    ((table, _),) = find_tables(lines, unread=[(2, 72, 18, 76), (400, 72, 420, 76)])
    assert Reading(lines, cells=[table]).doubtful_cells == [(0, 1, 0)]


def test_a_blank_page_has_no_table_to_save(capsys):
    page_of(" ").save("a.png")
    assert main(["read", "a.png", "--table", "-o", "out.xlsx"]) == 1
    assert "No table was found" in capsys.readouterr().err
    assert not Path("out.xlsx").exists()


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 500), st.integers(1, 500))
@pytest.mark.filterwarnings("error")
def test_any_lines_and_boxes_give_sound_tables(seed, width, height):
    random = np.random.default_rng(seed)
    picture = Image.new("L", (width, height), int(random.integers(256)))
    draw = ImageDraw.Draw(picture)
    for _ in range(random.integers(25)):
        corners = np.sort(random.integers(-20, 520, (2, 2)), axis=0).ravel().tolist()
        shade, fill, line = random.integers([256, 256, 9]).tolist()
        draw.rectangle(corners, fill if line > 6 else None, shade, line)
    reading = dp.read(picture.rotate(random.choice([0, 3, 45])), table=True)
    assert all(len({len(row) for row in table}) == 1 for table in reading.tables)
    for left, top, right, bottom in [character.box for character in reading.characters] + reading.unread:
        assert 0 <= left <= right <= width
        assert 0 <= top <= bottom <= height
