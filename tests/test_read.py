import csv
import json
from pathlib import Path

import numpy as np
import pytest
from drawing import ink_of, page_of, photo_of, saved, scribble, strokes
from helpers import write
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageChops, ImageDraw, ImageOps
from python_calamine import CalamineWorkbook

import deltaprop as dp
from deltaprop.cli import main, read_command
from deltaprop.errors import DataError, SettingError, UnknownKeywordError
from deltaprop.handwriting import page
from deltaprop.handwriting.networks import MODELS

TEXT = "0427 -3.5\n9816"


def turned(picture, orientation, method):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(picture.transpose(method), "JPEG", exif=exif)


def in_alpha(ink, colour):
    picture = Image.new("RGBA", ink.size, colour)
    picture.putalpha(ink)
    return picture


def on_a_desk(ink):
    desk = Image.new("RGB", (ink.width + 70, ink.height + 90), (70, 50, 30))
    desk.paste(photo_of(ink), (12, 60))
    return desk.rotate(2, Image.Resampling.BICUBIC, fillcolor=(70, 50, 30))


def with_clear_margin(ink):
    picture = Image.new("RGBA", (ink.width + 300, ink.height + 300))
    picture.paste(ImageOps.invert(ink), (150, 150))
    return picture


def with_clear_corners(ink):
    return ImageOps.invert(ink).convert("RGBA").rotate(14, Image.Resampling.BICUBIC, expand=True)


def as_heic(ink):
    file = Path("photo.heic")
    pytest.importorskip("pillow_heif").from_pillow(photo_of(ink)).save(file)
    return file


PICTURES = {
    **{
        form: lambda ink, form=form: saved(photo_of(ink), form)
        for form in ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
    },
    "HEIC": as_heic,
    "turned, with clear corners": with_clear_corners,
    "CMYK": lambda ink: saved(photo_of(ink).convert("CMYK"), "JPEG"),
    "palette": lambda ink: saved(photo_of(ink).quantize(16)),
    "one bit": lambda ink: saved(ImageOps.invert(ink).convert("1", dither=Image.Dither.NONE), "TIFF"),
    "16 bits": lambda ink: saved(Image.fromarray(60000 - np.asarray(ink, np.uint16) * 200)),
    "12 of 16 bits": lambda ink: saved(Image.fromarray(4000 - np.asarray(ink, np.uint16) * 12), "TIFF"),
    "turned by EXIF": lambda ink: turned(photo_of(ink), 6, Image.Transpose.ROTATE_90),
    "upside down by EXIF": lambda ink: turned(photo_of(ink), 3, Image.Transpose.ROTATE_180),
    "black in alpha": lambda ink: saved(in_alpha(ink, "black")),
    "white in alpha": lambda ink: saved(in_alpha(ink, "white")),
    "grey and alpha": lambda ink: saved(in_alpha(ink, "black").convert("LA")),
    "clear margin": with_clear_margin,
    "light on dark": lambda ink: ink,
    "chalk": lambda ink: photo_of(ink, (230, 230, 220), (40, 70, 55)),
    "yellow pen": lambda ink: photo_of(ink, (240, 215, 40), (245, 245, 245)),
    "blue on yellow": lambda ink: photo_of(ink, (40, 60, 180), (245, 225, 90)),
    "faint pencil": lambda ink: photo_of(ink, (175, 175, 175)),
    "shadow": lambda ink: photo_of(ink, shadow=True),
    "ruled": lambda ink: photo_of(ink, ruled=(130, 160, 220), shadow=True),
    "squared": lambda ink: photo_of(ink, ruled=(130, 130, 130), squared=True),
    "on a desk": on_a_desk,
    "floats": lambda ink: np.asarray(ink) / 255,
    "booleans": lambda ink: np.asarray(ink) > 128,
    "large": lambda ink: ImageOps.invert(ink).resize(
        (ink.width * 7, ink.height * 7), Image.Resampling.BILINEAR
    ),
    "small": lambda ink: ImageOps.invert(ink).reduce(3),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_pictures_as_people_have_them(kind):
    assert dp.read(PICTURES[kind](ink_of(TEXT))).text == TEXT


@pytest.mark.parametrize("degrees", [-20, -7, 12, 25])
def test_tilted_lines_keep_their_order(degrees):
    text = "31415 926\n2718 28\n60221"
    assert dp.read(ink_of(text).rotate(degrees, Image.Resampling.BICUBIC, expand=True)).text == text


@pytest.mark.parametrize(
    "text",
    [
        "-3.5",
        "3,14 -0.07 -12",
        "1.1 11 -1",
        "007",
        "1\n1\n7",
        "0\n0",
        "2024-10-31",
        "10:30",
        "31/12/98",
        "4=4",
    ],
)
def test_signs_points_and_groups(text):
    assert dp.read(page_of(text)).text == text


@pytest.mark.parametrize("text", ["2380", "6095", "8423"])
def test_touching_digits_are_cut(text):
    assert dp.read(page_of(text, gap=-0.1)).text == text


@pytest.mark.parametrize("digit", "023689")
def test_broken_strokes_are_joined(digit):
    picture = page_of(digit, height=100)
    ImageDraw.Draw(picture).line([0, 148, picture.width, 155], 255, 7)
    assert dp.read(picture).text == digit


@pytest.mark.parametrize("text", ["47\n92", "479\n265"])
def test_lines_that_touch_are_parted(text):
    assert dp.read(page_of(text, spacing=1)).text == text


def test_narrow_eights_are_not_taken_for_two_lines():
    picture = page_of("8838")
    assert dp.read(picture.resize((picture.width // 2, picture.height))).text == "8838"


def test_a_line_that_wavers_stays_one():
    picture = Image.new("L", (900, 300))
    for at, (digit, drop) in enumerate(zip("24738", (0, 10, 42, 0, 40), strict=True)):
        picture.paste(255, (150 * at, drop), ink_of(digit))
    assert dp.read(picture).text.replace(" ", "") == "24738"
    assert "\n" not in dp.read(picture).text


@pytest.mark.parametrize("text", [".80", ".5", ".36", ".88", ".2", "<5"])
def test_a_leading_point_or_sign_is_never_lost_in_silence(text):
    reading = dp.read(page_of(text))
    assert reading.text == text or reading.confidence < 0.9


@pytest.mark.parametrize("distance", [12, 16, 22])
def test_two_close_strokes_are_eleven(distance):
    picture = strokes((200, 140), [90, 40, 84, 100], [90 + distance, 42, 84 + distance, 100], width=5)
    assert dp.read(picture).text == "11"


def test_a_struck_out_number_is_no_sure_negative_one():
    picture = page_of("86")
    left, top, right, bottom = ImageOps.invert(picture).getbbox()
    ImageDraw.Draw(picture).line([left - 25, (top + bottom) / 2, right + 5, (top + bottom) / 2], 0, 4)
    reading = dp.read(picture)
    assert not reading.text.startswith("-") or reading.characters[0].doubtful


@pytest.mark.parametrize("letter", "WMNB")
@pytest.mark.parametrize("stretch", [1.3, 1.7])
def test_a_wide_letter_alone_stays_one(letter, stretch):
    picture = page_of(letter)
    assert dp.read(picture.resize((round(stretch * picture.width), picture.height)), "letters").text == letter


def test_a_line_that_shrinks_keeps_its_last_character():
    picture = Image.new("L", (1100, 760), 255)
    for row, text in enumerate(["2380", "6095", "4728"]):
        picture.paste(0, (40, 230 + 150 * row), ink_of(text, 60))
    for left, digit, height in zip((0, 200, 400, 620, 850), "49320", (150, 130, 110, 75, 50), strict=True):
        ink = ink_of(digit, height)
        picture.paste(0, (left - height // 2, 130 - ink.height // 2), ink)
    assert dp.read(picture).text.replace(" ", "") == "49320\n2380\n6095\n4728"


def test_faint_marks_that_join_the_writing_do_not_lose_it():
    ink, marks = ink_of("2380\n6095"), Image.new("L", ink_of("2380\n6095").size)
    ImageDraw.Draw(marks).line([0, 20, 110, 70, 120, 170, 200, 80, 230, 170, 290, 230], 125, 3)
    assert dp.read(ImageOps.invert(ImageChops.lighter(ink, marks))).text == "2380\n6095"


def test_single_digits_of_mnist(mnist):
    readings = dp.read(list(mnist.x_test[:300]))
    assert (
        np.mean([each.text == str(label) for each, label in zip(readings, mnist.y_test, strict=False)])
        >= 0.98
    )


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("1", [[700, 100, 700, 900]]),
        ("1", [[800, 100, 500, 900]]),
        ("7", [[400, 150, 1000, 150, 600, 900]]),
        ("4", [[800, 900, 800, 100, 400, 650, 1000, 650]]),
        ("7", [[1330, 10, 1380, 10, 1345, 85]]),
        ("7.1", [[300, 300, 600, 300, 400, 750], [660, 745, 662, 748], [850, 300, 850, 750]]),
    ],
)
def test_a_fine_pen_on_a_large_canvas(text, paths):
    assert dp.read(strokes((1400, 1000), *paths)).text == text


def oval(left):
    angles = np.linspace(0, 2 * np.pi, 21)
    return np.column_stack([left + 45 + 45 * np.sin(angles), 120 - 90 * np.cos(angles)]).ravel().tolist()


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("100", [[60, 30, 60, 210], oval(120), oval(240)]),
        ("104", [[60, 30, 60, 210], oval(120), [280, 30, 260, 140, 350, 140], [325, 30, 325, 210]]),
        ("LOT", [[40, 30, 40, 210, 120, 210], oval(150), [270, 30, 380, 30], [325, 30, 325, 210]]),
    ],
)
def test_tall_straight_strokes_are_not_erased_as_rulings(text, paths):
    assert (
        dp.read(strokes((480, 240), *paths, width=6), "letters" if text.isalpha() else "digits").text == text
    )


@pytest.mark.parametrize(
    ("text", "alphabet"), [("7", "digits"), ("104", "digits"), *((each, "letters") for each in "ELHT")]
)
def test_a_crop_with_no_margin(text, alphabet):
    ink = ink_of(text, 80)
    assert (
        dp.read(ImageOps.invert(ink.crop(ink.point(lambda value: value > 128).getbbox())), alphabet).text
        == text
    )


def test_small_writing_in_a_corner_of_a_large_photo():
    picture, writing = Image.new("L", (6000, 4000), 255), page_of("52.7", height=30)
    picture.paste(writing, (5700, 3850))
    reading, alone = dp.read(picture), dp.read(writing)
    assert reading.text == "52.7"
    assert (
        np.abs(np.subtract(reading.characters[0].box, alone.characters[0].box) - [5700, 3850] * 2).max() <= 2
    )


def test_boxes_fit_the_ink():
    ink = ink_of("8")
    (character,) = dp.read(ink).characters
    assert np.abs(np.subtract(character.box, ink.point(lambda value: value > 128).getbbox())).max() <= 2
    assert character.glyph.shape == (28, 28)
    assert max(character.probabilities, key=character.probabilities.get) == "8"


@pytest.mark.parametrize(
    "kind", ["light on dark", "JPEG", "shadow", "ruled", "squared", "on a desk", "black in alpha"]
)
def test_a_blank_page_gives_no_text(kind):
    reading = dp.read(PICTURES[kind](Image.new("L", (600, 400))))
    assert (reading.text, reading.characters, reading.confidence) == ("", [], None)


@pytest.mark.parametrize("seed", range(4))
def test_a_scribble_is_doubtful(seed):
    assert dp.read(scribble(seed)).confidence < 0.5


def test_alphabets():
    assert dp.read(page_of("THE BROWN FOX\nJUMPS"), "letters").text == "THE BROWN FOX\nJUMPS"
    reading = dp.read(page_of("WORK 2034 FIRM 716"), "mixed")
    assert str(reading) == "WORK 2034 FIRM 716"
    assert dp.read(page_of("0"), "mixed").characters[0].doubtful
    assert dp.read(page_of("2O34 W0RK"), "mixed").text == "2034 WORK"
    assert dp.read(page_of("1OO BOOK"), "mixed").text == "100 BOOK"


@pytest.mark.parametrize("text", ["HELLO", "A", "BOXES", "ahead"])
def test_other_writing_is_not_passed_off_as_digits(text):
    reading = dp.read(page_of(text))
    assert reading.characters
    assert all(character.doubtful for character in reading.characters)
    assert "--alphabet" in reading.hint


@pytest.mark.parametrize("plain", [False, True])
def test_a_model_trained_on_mnist_reads_too(mnist, plain):
    model = dp.train(
        (mnist.x[:8000], mnist.y[:8000]),
        test_last=1,
        hidden=[64],
        epochs=6,
        plain=plain,
        seed=0,
        verbose=False,
    )
    assert dp.read(photo_of(ink_of("0427 -3.6")), model=model.save("mine.safetensors")).text == "0427 -3.6"


def test_settings_that_make_no_sense(mix_model, digit_model):
    for options in (
        {"alphabet": "greek"},
        {"model": mix_model},
        {"alphabet": "digits", "model": digit_model},
    ):
        with pytest.raises(SettingError):
            dp.read(page_of("1"), **options)


def test_a_misspelt_keyword_is_refused_with_the_right_one():
    with pytest.raises(UnknownKeywordError, match="did you mean 'alphabet'"):
        dp.read(page_of("1"), alfabet="digits")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (lambda: "nowhere.png", "no picture nowhere.png"),
        (lambda: write("a.png", b""), "a.png is empty"),
        (lambda: write("a.jpg", b"<html>"), "not a picture"),
        (lambda: saved(page_of("12"), "JPEG")[:900], "cut short"),
        (lambda: np.zeros(784), "not a picture"),
        (lambda: np.full((9, 9), np.nan), "NaN"),
    ],
)
def test_bad_pictures(source, words):
    with pytest.raises(DataError, match=words):
        dp.read(source())


@settings(max_examples=60)
@given(
    st.sampled_from(["PNG", "JPEG", "BMP", "TIFF", "WEBP"]),
    st.integers(0, 200),
    st.binary(min_size=1, max_size=3),
)
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_read_or_refused(form, place, junk):
    content = bytearray(saved(page_of("4", height=12), form))
    content[place : place + len(junk)] = junk
    (reading,) = dp.read([bytes(content)])
    assert not (reading.error and reading.characters)


@given(arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=2, max_side=70)), st.integers(1, 5))
def test_any_pixels_give_sound_results(pixels, zoom):
    pixels = np.kron(pixels, np.ones((zoom, zoom), np.uint8))
    for character in dp.read(pixels).characters:
        left, top, right, bottom = character.box
        assert 0 <= left <= right <= pixels.shape[1]
        assert 0 <= top <= bottom <= pixels.shape[0]
        assert 0 <= character.confidence <= 1


def test_the_shipped_models_are_small():
    assert 0 < sum(path.stat().st_size for path in MODELS.iterdir()) < 12e6


@pytest.fixture
def photos():
    Path("photos").mkdir()
    for name, picture in {
        "2.png": page_of("007"),
        "10.JPG": page_of("-3.5\n42"),
        "=x.png": scribble(0),
    }.items():
        picture.save(Path("photos", name))
    write("photos/3.png", b"not a picture")
    write("photos/._2.png", b"macOS")
    return Path("photos")


def test_the_command_prints_text_and_flags_doubts(photos, capsys):
    assert main(["read", "photos/10.JPG"]) == 0
    assert capsys.readouterr().out == "-3.5\n42\n"
    assert main(["read", "photos/=x.png"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("[")
    assert "Doubtful" in err


def test_one_bad_file_does_not_lose_the_rest(photos, capsys):
    assert main(["read", "photos", "--json", "-o", "out.csv", "--annotate", "drawn"]) == 1
    out, err = capsys.readouterr()
    results = list(map(json.loads, out.splitlines()))
    assert [Path(each["file"]).name for each in results] == ["2.png", "3.png", "10.JPG", "=x.png"]
    assert [each["text"] for each in results[:3]] == ["007", "", "-3.5\n42"]
    assert set(results[0]["characters"][0]) == {"text", "confidence", "box", "line", "doubtful"}
    assert "3.png is not a picture" in results[1]["error"]
    assert "1 of 4 pictures" in err
    with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["text"], rows[0]["doubtful"], rows[1]["note"]) == ("007", "", results[1]["error"])
    assert sorted(path.name for path in Path("drawn").iterdir()) == [
        "10-read.png",
        "2-read.png",
        "=x-read.png",
    ]
    assert np.ptp(np.asarray(Image.open("drawn/2-read.png")), axis=2).max() > 100


def test_a_workbook_keeps_text_as_text(photos, monkeypatch):
    monkeypatch.chdir(photos)
    assert main(["read", "2.png", "=x.png", "-o", "out.xlsx"]) == 0
    rows = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert (rows[1][:2], rows[2][0]) == (["2.png", "007"], "=x.png")


@pytest.mark.parametrize("option", ["-o", "--annotate"])
def test_no_output_replaces_a_picture(photos, option, capsys):
    before = Path("photos/2.png").read_bytes()
    assert main(["read", "photos/2.png", option, "photos/2.png"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert Path("photos/2.png").read_bytes() == before


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_an_annotated_picture_replaces_only_another(suffix, capsys):
    for name in "12":
        photo_of(ink_of(name)).save(f"{name}.{suffix}")
    before = Path(f"1.{suffix}").read_bytes()
    assert main(["read", "--annotate", f"1.{suffix}", f"2.{suffix}"]) == 1  # A shell makes this of *.jpg.
    assert "may be your own" in capsys.readouterr().err
    assert Path(f"1.{suffix}").read_bytes() == before
    for _ in range(2):
        assert main(["read", f"2.{suffix}", "--annotate", f"drawn.{suffix}"]) == 0


def test_every_line_of_a_long_page_is_read():
    line = np.asarray(ImageOps.invert(ink_of("27")).reduce(2))
    assert dp.read(np.tile(line, (310, 1))).text.splitlines() == ["27"] * 310


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_COMPONENTS", "1 separate marks"), ("MAX_LINES", "1 lines")]
)
def test_a_page_past_a_limit_is_refused(limit, message, monkeypatch):
    monkeypatch.setattr(page, limit, 1)
    with pytest.raises(DataError, match=f"over {message}"):
        dp.read(ink_of(TEXT))


def test_ctrl_c_never_replaces_a_table_with_a_partial_one(monkeypatch):
    for name in "12":
        ink_of(name).save(f"{name}.png")
    arguments = ["read", "1.png", "2.png", "-o", "out.csv"]
    main(arguments)
    complete = Path("out.csv").read_bytes()
    read_each = read_command.read_each

    def read_one_and_stop(*arguments):
        yield next(read_each(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(read_command, "read_each", read_one_and_stop)
    for name in ("out-partial.csv", "out-partial-2.csv"):
        assert main(arguments) != 0
        assert Path(name).read_bytes().splitlines() == complete.splitlines()[:2]
    assert Path("out.csv").read_bytes() == complete
