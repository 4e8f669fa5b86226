"""The Draw tab as a user meets it."""

import zipfile

import numpy as np
import pytest
from drawing import ink_of, photo_of, saved
from pages import PHONE, choose_file, downloaded, draw, fail_next_request, fits_the_window, reload
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook
from sheets import table_of

import deltaprop as dp


def arc(x, y, across, down, start, end):
    angles = np.radians(np.linspace(start, end, 10))
    return list(zip(x + across * np.cos(angles), y + down * np.sin(angles), strict=True))


STROKES = {
    "0": [arc(0.5, 0.5, 0.5, 0.5, -90, -450)],
    "1": [[(0.52, 0), (0.48, 1)]],
    "2": [[*arc(0.5, 0.25, 0.45, 0.25, 190, 400), (0, 1), (1, 1)]],
    "4": [[(0.7, 0), (0, 0.68), (1, 0.68)], [(0.7, 0), (0.7, 1)]],
    "7": [[(0, 0), (1, 0), (0.4, 1)]],
}


@pytest.fixture
def page(open_page):
    return open_page("draw")


def write(page, text, left=0.05, top=0.25, height=0.5, width=0.15):
    for place, character in enumerate(text):
        for stroke in STROKES[character]:
            draw(page, [(left + (1.25 * place + x) * width, top + y * height) for x, y in stroke])


def correct(page, label):
    page.fill("#label", label)
    page.press("#label", "Enter")


def test_a_character_that_is_corrected_twice_is_one_sample(page):
    reading = page.locator("#reading")
    write(page, "7")
    expect(reading).to_have_text("7")
    expect(page.locator("#bars b").first).to_have_text("7")
    expect(page.locator("#hidden-layers canvas")).to_have_count(2)
    correct(page, "a/b")
    expect(page.locator("#trouble")).to_contain_text("a/b")
    correct(page, "T")
    expect(reading).to_have_text("T")
    write(page, "02", left=0.3, top=0.2, height=0.6)
    expect(reading).to_have_text("T02")
    for position, label in [(2, "Z"), (1, "0"), (0, "七")]:
        reading.locator("button").nth(position).click()
        correct(page, label)
        expect(page.locator("#sample-list b").last).to_have_text(label)
    reload(page)
    expect(reading).to_have_text("七0Z")
    page.get_by_label("Remove this sample of Z").click()
    expect(reading).to_have_text("七02")
    samples = downloaded(page, "#samples")
    with zipfile.ZipFile(samples) as archive:
        assert archive.namelist() == ["0/1.png", "七/2.png"]
    assert set(dp.train(samples, epochs=2, verbose=False).classes) == {"七", "0"}


def test_no_click_file_or_failure_loses_the_work(page):
    reading = page.locator("#reading")
    write(page, "70")
    expect(reading).to_have_text("70")
    paper = page.locator("#paper").bounding_box()
    choose_file(page, "#photo", "notes.png", b"text")
    expect(page.locator("#trouble")).to_contain_text("notes.png is not a picture")
    assert page.locator("#paper").bounding_box() == paper
    expect(reading).to_have_text("70")
    page.click("#clear")
    expect(reading).to_have_text("")
    page.click("#undo")
    expect(reading).to_have_text("70")

    photo = photo_of(ink_of("425"), ruled=(130, 160, 220))
    choose_file(page, "#photo", "a.tif", saved(photo, "TIFF"))
    expect(reading).to_have_text("425")
    reload(page)
    expect(reading.locator("[aria-pressed=true]")).to_have_text("5")
    page.click("#paper")  # The 2 is in the middle of the photo.
    expect(reading.locator("[aria-pressed=true]")).to_have_text("2")
    page.click("#undo")
    expect(reading).to_have_text("70")
    fail_next_request(page, "api/read")
    page.click("#undo")
    expect(page.locator("#trouble")).to_contain_text("doesn't answer")
    write(page, "2", left=0.25)
    expect(reading).to_have_text("72")
    expect(page.locator("#trouble")).to_be_hidden()


@pytest.mark.parametrize(("text", "width"), [("2024", 0.16), ("100", 0.22)])
def test_digits_as_tall_as_the_paper(page, text, width):
    write(page, text, left=0.03, top=0.015, height=0.97, width=width)
    expect(page.locator("#reading")).to_have_text(text)


def test_a_photographed_table_is_edited_downloaded_and_trained_on(page):
    rows = [["12", "30"], ["45", ""], ["60", "78"]]
    page.check("#as-table")
    page.evaluate(
        """() => {
          const progress = document.getElementById("photo-progress");
          const note = () => (window.showedProgress ||= !progress.hidden);
          new MutationObserver(note).observe(progress, { attributes: true });
        }"""
    )
    choose_file(page, "#photo", "marks.png", saved(table_of(rows)))
    expect(page.get_by_label("Row 3, column 2")).to_have_value("78")
    assert page.evaluate("window.showedProgress")
    expect(page.locator("#photo-progress")).to_be_hidden()
    expect(page.locator("#correction")).to_be_hidden()
    page.get_by_label("Row 2, column 2").fill("5。\N{FULLWIDTH DIGIT FIVE}")
    page.keyboard.press("Tab")
    page.get_by_label("Add a column").click()
    page.get_by_label("Remove column 3").click()
    page.evaluate("window.confirm = () => false; 0")
    page.select_option("#reader", "letters")
    expect(page.locator("#reader")).to_have_value("digits")
    page.get_by_label("Add a row for names").click()
    page.get_by_label("Row 1, column 1").fill("=load")
    page.get_by_label("Row 1, column 2").fill("强度")
    reload(page)
    workbook = CalamineWorkbook.from_path(downloaded(page, "#get-grid"))
    cells = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert cells == [["=load", "强度"], [12, 30], [45, 5.5], [60, 78]]
    page.click("#train-on-grid")
    expect(page.locator("#first-rows th")).to_have_text(["=load", "强度"])
    page.click("#tab-draw")
    page.evaluate("window.confirm = () => true; 0")
    page.uncheck("#as-table")
    expect(page.locator("#photo-tables")).to_be_hidden()


def test_keyboard_chinese_dark_and_narrow(page):
    page.set_viewport_size(PHONE)
    page.focus("#paper")
    moves = ["Right", "Down", "Left", "Right", "Down", "Left"]
    for key in ["Space", *[f"Arrow{move}" for move in moves for _ in range(6)], "Space"]:
        page.keyboard.press(key)
    expect(page.locator("#reading")).to_have_text("3")
    page.click("#language")
    page.click("#theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.focus("#tab-draw")
    for name in ("训练", "单步", "手写"):
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("tab", selected=True)).to_have_text(name)
        assert fits_the_window(page)
