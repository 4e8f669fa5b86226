"""The Draw page's answers: a reading with what the network saw, and corrected samples as a zip."""

import base64
import io
import re
import zipfile
from typing import Any

import numpy as np
from PIL import Image

import deltaprop as dp
from deltaprop.errors import DataError
from deltaprop.images.pictures import open_picture
from deltaprop.images.sheet import to_png
from deltaprop.studio.forms import SampleForm
from deltaprop.studio.views import packed

LIKELIEST = 5
PREVIEW = 1600  # pixels along the longer side
_UNFIT_FOR_A_FOLDER = re.compile(
    r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d|__macosx.*)$', re.IGNORECASE
)


def reading_of(content: bytes, alphabet: str, model: dp.Model | None, is_photo: bool) -> dict[str, Any]:
    picture = open_picture(content)
    reading = dp.read(picture, None if model else alphabet, model)
    answer: dict[str, Any] = reading.as_dict() | {"size": picture.size}
    for facts, character in zip(answer["characters"], reading.characters, strict=True):
        likeliest = sorted(character.probabilities.items(), key=lambda item: -item[1])[:LIKELIEST]
        facts |= {
            "starts_group": character.starts_group,
            "likeliest": likeliest,
            "glyph": packed(np.asarray(character.glyph) / 255),
        }
    if is_photo:  # a browser can't show every format, and might turn it another way
        picture.thumbnail((PREVIEW, PREVIEW))
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=88)
        answer["preview"] = base64.b64encode(file.getvalue()).decode()
    return answer


def insides(glyph: np.ndarray, model: dp.Model | None) -> dict[str, Any]:
    model = model or dp.read(np.zeros((1, 1))).model
    assert model is not None
    picture, inputs, layers = model.inspect(glyph)
    return {
        "picture": packed(picture),
        "directions": packed(inputs / inputs.max()) if model.encoding.kind == "handwriting" else None,
        "hidden": [packed(0.5 + layer / (2 * np.abs(layer).max() + 1e-30)) for layer in layers[:-1]],
    }


def check_label(label: str) -> None:
    if _UNFIT_FOR_A_FOLDER.search(label):
        raise DataError(f"{label!r} can't name a folder: use a word for it.")


def class_folders(samples: list[SampleForm]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number, sample in enumerate(samples, 1):
            check_label(sample.label)
            glyph = Image.fromarray(sample.pixels)
            archive.writestr(f"{sample.label}/{number}.png", to_png(glyph))
    return file.getvalue()
