"""A reading drawn on its picture."""

import io
from pathlib import Path

from PIL import Image, ImageDraw

from deltaprop.handwriting.reading import Reading
from deltaprop.images.sheet import lettering
from deltaprop.runtime import files

SURE, DOUBTFUL = (0, 130, 70), (215, 70, 0)
LEAST_SIDE = 500  # a smaller picture is enlarged, so that the labels can be read
PHOTO_PIXELS = 2_000_000  # above this, PNG is slow and large


def annotated(picture: Image.Image, reading: Reading) -> Image.Image:
    zoom = max(1, LEAST_SIDE // max(picture.size))
    result = picture.convert("RGB").resize(
        (picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST
    )
    pen = ImageDraw.Draw(result)
    for line in reading.lines:
        size = round(
            min(max(12, zoom * max(each.box[3] - each.box[1] for each in line) / 3), max(result.size) / 12)
        )
        font, labels = lettering(
            [each.text + "?" * (each.doubtful and each.text != "?") for each in line], size
        )
        for character, label in zip(line, labels, strict=True):
            left, top, right, bottom = (zoom * each for each in character.box)
            colour, edge, length = (
                DOUBTFUL if character.doubtful else SURE,
                max(1, size // 12),
                font.getlength(label),
            )
            pen.rectangle((left - edge, top - edge, right + edge, bottom + edge), outline=colour, width=edge)
            above = max(0, top - edge - 1.2 * size)
            pen.rectangle((left - edge, above, left + length + 2 * edge, above + 1.2 * size), colour)
            pen.text((left, above), label, "white", font)
    return result


def save_annotated(picture: Image.Image, reading: Reading, destination: Path) -> Path:
    """In a folder it takes a name that is free, as the folder may be that of the pictures."""
    in_folder = destination.is_dir()
    suffix = ".jpg" if picture.width * picture.height > PHOTO_PIXELS else ".png"
    path = destination / f"{Path(reading.file or 'picture').stem}-read{suffix}" if in_folder else destination
    content = io.BytesIO()
    annotated(picture, reading).save(content, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90)
    return files.write(path, content.getvalue(), replace=not in_folder)
