"""This module draws a reading on its picture."""

from pathlib import Path

from PIL import Image, ImageDraw

from deltaprop.handwriting.reading import Box, Character, Reading
from deltaprop.images.sheet import choose_font, to_jpeg, to_png
from deltaprop.language import tr, translatable
from deltaprop.runtime import files

GREEN = (0, 130, 70)
ORANGE = (215, 70, 0)
PURPLE = (150, 0, 200)
UNREAD_LABEL = translatable("not read")
MIN_SIDE = 500  # A smaller picture is enlarged, so that the labels can be read.
MAX_PNG_PIXELS = 2_000_000  # Above this, PNG is slow and large.
MIN_FONT_SIZE = 12
LABEL_HEIGHT = 1.2  # This is in font sizes.


def save_annotated(picture: Image.Image, reading: Reading, destination: Path) -> Path:
    """Saves the annotated picture to a file or into a folder, and returns its path.

    In a folder it takes a name that is free, because the folder may hold the user's own pictures.
    """
    in_folder = destination.is_dir()
    path = destination
    if in_folder:
        stem = Path(reading.file or "picture").stem
        if reading.page is not None:
            stem += f"-page{reading.page}"
        suffix = ".jpg" if picture.width * picture.height > MAX_PNG_PIXELS else ".png"
        path = destination / f"{stem}-read{suffix}"
    encode = to_png if path.suffix.lower() == ".png" else to_jpeg
    return files.write(path, encode(_annotate(picture, reading)), replace=not in_folder)


def _annotate(picture: Image.Image, reading: Reading) -> Image.Image:
    zoom = max(1, MIN_SIDE // max(picture.size))
    size = (picture.width * zoom, picture.height * zoom)
    result = picture.convert("RGB").resize(size, Image.Resampling.NEAREST)
    _draw_boxes(result, [(box, _unread_label(), PURPLE) for box in reading.unread], zoom, text_height=0)
    for line in reading.lines:
        boxes = [(each.box, _label(each), ORANGE if each.doubtful else GREEN) for each in line]
        _draw_boxes(result, boxes, zoom, max(character.height for character in line))
    return result


def _draw_boxes(
    picture: Image.Image, boxes: list[tuple[Box, str, tuple[int, int, int]]], zoom: int, text_height: float
) -> None:
    """Draws each box in its colour, with its label above. The labels' size follows that of the text."""
    min_font_size = max(MIN_FONT_SIZE, max(picture.size) / 100)
    max_font_size = max(picture.size) / 12
    font_size = round(min(max(min_font_size, zoom * text_height / 3), max_font_size))
    font, labels = choose_font([label for _, label, _ in boxes], font_size)
    border = max(1, font_size // 12)
    label_height = LABEL_HEIGHT * font_size
    draw = ImageDraw.Draw(picture)
    for (sides, _, colour), label in zip(boxes, labels, strict=True):
        left, top, right, bottom = (zoom * side for side in sides)
        box = (left - border, top - border, right + border, bottom + border)
        draw.rectangle(box, outline=colour, width=border)
        label_top = max(0, top - border - label_height)
        label_right = left + font.getlength(label) + 2 * border
        draw.rectangle((left - border, label_top, label_right, label_top + label_height), colour)
        draw.text((left, label_top), label, "white", font)


def _unread_label() -> str:
    """Without a font for the user's language, English reads better than code points."""
    _, [drawn] = choose_font([tr(UNREAD_LABEL)])
    return drawn if drawn == tr(UNREAD_LABEL) else UNREAD_LABEL


def _label(character: Character) -> str:
    if character.doubtful and character.text != "?":
        return character.text + "?"
    return character.text
