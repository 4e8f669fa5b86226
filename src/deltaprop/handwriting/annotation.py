"""This module draws a reading on its picture."""

import io
from pathlib import Path

from PIL import Image, ImageDraw

from deltaprop.handwriting.reading import Character, Reading
from deltaprop.images.sheet import choose_font
from deltaprop.runtime import files

GREEN = (0, 130, 70)
ORANGE = (215, 70, 0)
MIN_SIDE = 500  # A smaller picture is enlarged, so that the labels can be read.
MAX_PNG_PIXELS = 2_000_000  # Above this, PNG is slow and large.
JPEG_QUALITY = 90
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
        suffix = ".jpg" if picture.width * picture.height > MAX_PNG_PIXELS else ".png"
        path = destination / f"{stem}-read{suffix}"
    file_format = "PNG" if path.suffix.lower() == ".png" else "JPEG"
    content = io.BytesIO()
    _annotate(picture, reading).save(content, file_format, quality=JPEG_QUALITY)
    return files.write(path, content.getvalue(), replace=not in_folder)


def _annotate(picture: Image.Image, reading: Reading) -> Image.Image:
    zoom = max(1, MIN_SIDE // max(picture.size))
    size = (picture.width * zoom, picture.height * zoom)
    result = picture.convert("RGB").resize(size, Image.Resampling.NEAREST)
    for line in reading.lines:
        _draw_line(result, line, zoom)
    return result


def _draw_line(picture: Image.Image, line: list[Character], zoom: int) -> None:
    """Draws a box around each character, with its label above."""
    line_height = zoom * max(character.height for character in line)
    max_font_size = max(picture.size) / 12
    font_size = round(min(max(MIN_FONT_SIZE, line_height / 3), max_font_size))
    font, labels = choose_font([_label(character) for character in line], font_size)
    border = max(1, font_size // 12)
    label_height = LABEL_HEIGHT * font_size
    draw = ImageDraw.Draw(picture)
    for character, label in zip(line, labels, strict=True):
        left, top, right, bottom = (zoom * side for side in character.box)
        colour = ORANGE if character.doubtful else GREEN
        box = (left - border, top - border, right + border, bottom + border)
        draw.rectangle(box, outline=colour, width=border)
        label_top = max(0, top - border - label_height)
        label_right = left + font.getlength(label) + 2 * border
        draw.rectangle((left - border, label_top, label_right, label_top + label_height), colour)
        draw.text((left, label_top), label, "white", font)


def _label(character: Character) -> str:
    if character.doubtful and character.text != "?":
        return character.text + "?"
    return character.text
