"""This module answers the Draw tab: it reads a picture, shows what the network saw, and makes downloads."""

import base64
import io
import re
import zipfile

import numpy as np
from PIL import Image

import deltaprop as dp
from deltaprop.data.formats.xlsx_writing import marked_workbook_bytes
from deltaprop.errors import DataError
from deltaprop.handwriting.reader import read_upright
from deltaprop.handwriting.reading import Reading
from deltaprop.images.pictures import open_picture
from deltaprop.images.sheet import to_png
from deltaprop.language import tr
from deltaprop.studio.forms import CellForm, SampleForm
from deltaprop.studio.uploads import Upload
from deltaprop.studio.views import JsonObject, pack, pack_signed

MAX_GUESSES = 5  # The page shows a bar for each of a character's likeliest labels.
MAX_PREVIEW_PIXELS = 1600  # This limits the longer side of a photo that is sent back.
PREVIEW_QUALITY = 88

_BAD_FOLDER_NAME = re.compile(
    r"""
    [\x00-\x1f/\\:*?"<>|]                         # Windows forbids these characters.
    | ^[. ] | [. ]$                               # Systems treat a dot or a space at either end specially.
    | ^(con|prn|aux|nul|com\d|lpt\d|__macosx.*)$  # Windows and macOS reserve these names.
    """,
    re.IGNORECASE | re.VERBOSE,
)


def read_drawing(content: bytes, alphabet: str, model: dp.Model | None) -> JsonObject:
    """Reads the picture of a drawing, with the user's model or else in the named alphabet."""
    picture = open_picture(content)
    return _describe(read_upright(picture, None if model else alphabet, model), picture)


def read_photo(photo: Upload, alphabet: str, model: dp.Model | None, as_table: bool) -> JsonObject:
    """Reads a photo. A preview comes back too, since a browser can't show every format of photo."""
    with photo.named_in_errors():
        picture = open_picture(photo.path)
        answer = _describe(dp.read(picture, None if model else alphabet, model, table=as_table), picture)
    picture.thumbnail((MAX_PREVIEW_PIXELS, MAX_PREVIEW_PIXELS))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=PREVIEW_QUALITY)
    return answer | {"preview": base64.b64encode(file.getvalue()).decode()}


def _describe(reading: Reading, picture: Image.Image) -> JsonObject:
    answer = reading.as_dict()
    answer["size"] = picture.size
    for description, character in zip(answer["characters"], reading.characters, strict=True):
        guesses = sorted(character.probabilities.items(), key=lambda guess: guess[1], reverse=True)
        description["starts_group"] = character.starts_group
        description["likeliest"] = guesses[:MAX_GUESSES]
        description["glyph"] = pack(np.asarray(character.glyph) / 255)
    return answer


def grids_as_workbook(tables: list[list[list[CellForm]]]) -> bytes:
    """Returns the workbook that `deltaprop read --table` would write for these cells."""
    sheets = {}
    for number, table in enumerate(tables, 1):
        sheets[f"table {number}"] = [[(cell.text, cell.doubtful) for cell in row] for row in table]
    return marked_workbook_bytes(sheets)


def inspect_glyph(glyph: np.ndarray, model: dp.Model | None) -> JsonObject:
    """Returns the inputs and the hidden layers of a model for one character."""
    if model is None:  # Every reading holds the built-in model, even the reading of a blank picture.
        model = dp.read(np.zeros((1, 1))).model
    assert model is not None
    picture, inputs, layers = model.inspect(glyph)
    reads_directions = model.encoding.kind == "handwriting"
    return {
        "picture": pack(picture),
        "directions": pack(inputs / inputs.max()) if reads_directions else None,
        "hidden": [pack_signed(layer) for layer in layers[:-1]],
    }


def check_label(label: str) -> None:
    """Refuses a label that some system would not accept as the name of a folder."""
    if _BAD_FOLDER_NAME.search(label):
        raise DataError(tr("{label!r} can't name a folder: use a word for it.", label=label))


def zip_samples(samples: list[SampleForm]) -> bytes:
    """Returns a zip file with a folder of pictures for each label, which `deltaprop train` can open."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number, sample in enumerate(samples, 1):
            check_label(sample.label)
            glyph = Image.fromarray(sample.pixels)
            archive.writestr(f"{sample.label}/{number}.png", to_png(glyph))
    return file.getvalue()
