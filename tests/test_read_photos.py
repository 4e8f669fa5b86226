import csv
import io
import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawing import page_of, saved
from helpers import run_python, write
from PIL import Image, ImageDraw
from sheets import on_desk, written

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.errors import DataError, SettingError
from deltaprop.handwriting.annotation import PURPLE
from deltaprop.handwriting.reading import Character
from deltaprop.handwriting.unread import find_unread
from deltaprop.images import documents
from deltaprop.images.binarisation import find_ink

TEXT = "0427 35\n9816\n7342"


def centres(reading):
    return np.array([character.box for character in reading.characters], float).reshape(-1, 2, 2).mean(axis=1)


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 135, 180, 230, 300])
def test_a_sheet_on_a_desk_is_read_and_its_boxes_refer_to_the_photo(degrees):
    page = page_of(TEXT)
    photo, homography = on_desk(page, degrees)
    reading = dp.read(photo)
    assert (reading.text, reading.unread) == (TEXT, [])
    expected = cv2.perspectiveTransform(centres(dp.read(page))[None], homography)[0]
    assert np.abs(centres(reading) - expected).max() < 6


@pytest.mark.parametrize("desk", [(15, 15, 15), (200, 205, 215)])
def test_dark_and_pale_desks(desk):
    assert dp.read(on_desk(page_of(TEXT), 110, desk)[0]).text == TEXT


@pytest.mark.parametrize("degrees", [50, 90, 140, 180, 270])
def test_writing_is_turned_with_no_desk_in_sight(degrees):
    assert dp.read(page_of(TEXT).rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=255)).text == TEXT


@pytest.mark.parametrize("text", ["6", "9", "0", "69", "806"])
def test_weak_evidence_turns_nothing(text):
    page = page_of(text, height=120)
    assert dp.read(page).text == text
    assert dp.read(on_desk(page, 8)[0]).text == text


def test_a_dash_is_not_turned_into_a_one():
    page = Image.new("L", (400, 300), 255)
    ImageDraw.Draw(page).line((150, 150, 230, 150), 0, 6)
    assert "1" not in dp.read(page).text


def test_capitals_are_not_turned_into_digits():
    assert "letters" in dp.read(page_of("HELLO", height=80)).hint


def test_a_sharp_shadow_hides_no_writing():
    pixels = np.array(page_of(TEXT))
    pixels[:, -150:] //= 2
    pixels[-150:, :-150] //= 2
    assert dp.read(pixels).text == TEXT


def test_two_sheets_side_by_side_are_both_read():
    photo = Image.new("L", (900, 500), 60)
    photo.paste(page_of("2380\n6095"), (40, 100))
    photo.paste(page_of("7342\n8657"), (480, 100))
    assert sorted(dp.read(photo).text.split()) == ["2380", "6095", "7342", "8657"]


def test_writing_beyond_the_sheet_is_reported():
    photo = Image.new("L", (900, 600), 150)
    photo.paste(page_of(TEXT + "\n5208"), (60, 50))
    photo.paste(0, (720, 280), written("4", 50))
    reading = dp.read(photo)
    ((left, top, right, bottom),) = reading.unread
    assert reading.text == TEXT + "\n5208"
    assert left < 740 < right
    assert top < 305 < bottom


def test_unread_ink_is_grouped_and_leaves_out_rulings_and_specks():
    page = Image.new("L", (700, 300), 255)
    page.paste(0, (50, 40), written("47", 50))
    page.paste(0, (300, 140), written("238", 50))
    ImageDraw.Draw(page).line((60, 260, 170, 262), 0, 3)
    ImageDraw.Draw(page).ellipse((600, 50, 606, 56), 0)
    (box,) = find_unread(find_ink(page), [[Character("47", 1, (50, 40, 150, 95))]])
    width, height = written("238", 50).size
    assert np.abs(np.subtract(box, [300, 140, 300 + width, 140 + height])).max() < 6


def test_unread_ink_is_told_and_drawn(capsys):
    photo = Image.new("L", (900, 600), 150)
    photo.paste(page_of(TEXT + "\n5208"), (60, 50))
    photo.paste(0, (720, 280), written("4", 50))
    photo.save("a.png")
    assert main(["read", "a.png", "--json", "--annotate", "drawn.png", "-o", "out.csv"]) == 0
    out, err = capsys.readouterr()
    ((left, top, right, bottom),) = json.loads(out)["unread"]
    assert "wasn't read in 1 place" in err
    assert "wasn't read in 1 place" in Path("out.csv").read_text()
    drawn = np.asarray(Image.open("drawn.png"))[top - 3 : bottom + 3, left - 3 : right + 3]
    assert (drawn == PURPLE).all(axis=2).any()


def pages_file(form, *texts, **options):
    first, *others = map(page_of, texts)
    return saved(first, form, save_all=True, append_images=others, resolution=200, **options)


@pytest.mark.parametrize("form", ["PDF", "TIFF"])
def test_each_page_gives_a_reading(form):
    content = pages_file(form, "2380", "47", "6095")
    for source in (content, io.BytesIO(content), write(f"a.{form}", content)):
        assert [(each.page, each.text) for each in dp.read(source)] == [(1, "2380"), (2, "47"), (3, "6095")]


def test_the_command_names_each_page(capsys):
    write("scans/a.pdf", pages_file("PDF", "23", "47"))
    write("scans/b.png", saved(page_of("60")))
    assert main(["read", "scans/a.pdf"]) == 0
    assert capsys.readouterr().out == "scans/a.pdf, page 1: 23\nscans/a.pdf, page 2: 47\n"
    for _ in range(2):
        assert main(["read", "scans", "-o", "out.csv"]) == 0
    with Path("out.csv").open(newline="") as file:
        assert [(row["page"], row["text"]) for row in csv.DictReader(file)] == [
            ("1", "23"),
            ("2", "47"),
            ("", "60"),
        ]
    assert main(["read", "scans/a.pdf", "--json", "--annotate", "drawn"]) == 0
    assert [json.loads(line)["page"] for line in capsys.readouterr().out.splitlines()] == [1, 2]
    assert sorted(path.name for path in Path("drawn").iterdir()) == ["a-page1-read.png", "a-page2-read.png"]
    assert main(["read", "scans/a.pdf", "--annotate", "one.png"]) == 1


def test_a_preview_in_a_tiff_file_is_not_a_page():
    page = page_of("47")
    assert dp.read(saved(page, "TIFF", save_all=True, append_images=[page.reduce(4)])).text == "47"


def test_a_damaged_pdf_file_does_not_lose_the_others():
    damaged = pages_file("PDF", "23")[:200]
    with pytest.raises(DataError, match="damaged"):
        dp.read(damaged)
    first, second = dp.read([damaged, page_of("47")])
    assert ("damaged" in first.error, second.text) == (True, "47")


def test_a_pdf_file_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(DataError, match="pip install pypdfium2"):
        dp.read(pages_file("PDF", "23"))


@pytest.mark.parametrize("form", ["PDF", "TIFF"])
def test_too_many_pages_are_refused(form, monkeypatch):
    monkeypatch.setattr(documents, "MAX_PAGES", 2)
    with pytest.raises(DataError, match="over 2 pages"):
        dp.read(pages_file(form, "1", "2", "3"))


def test_a_region_reads_one_field_with_the_boxes_of_the_whole(capsys):
    page = page_of(TEXT)
    field = dp.read(page, region=(0, 125, 9000, 205))
    assert field.text == "9816"
    assert np.abs(centres(field) - centres(dp.read(page))[6:10]).max() < 2
    page.save("a.png")
    assert main(["read", "a.png", "--region", "0,125,400,205"]) == 0
    assert capsys.readouterr().out == "9816\n"


@pytest.mark.parametrize("region", [(1, 2, 3), (50, 0, 10, 20), (-1, 0, 5, 5), (0, 0, np.nan, 5), "all", 4])
def test_a_region_that_is_no_box_is_refused(region):
    with pytest.raises(SettingError, match="left, top, right and bottom"):
        dp.read(page_of("1"), region=region)


def test_a_region_outside_of_the_picture_is_refused():
    with pytest.raises(DataError, match="outside"):
        dp.read(page_of("1"), region=(5000, 0, 5100, 50))


def test_a_small_crop_does_not_load_opencv():
    page_of("47").save("a.png")
    assert (
        run_python("import sys, deltaprop as dp; dp.read('a.png'); print('cv2' in sys.modules)").stdout
        == "False\n"
    )
