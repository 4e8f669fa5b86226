"""Opening a picture as it is meant to be seen: upright, opaque, and a byte for each channel."""

import io
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from deltaprop.errors import DataError

MAX_PIXELS = 170_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF", "HEIF")  # none runs a program
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")


def open_picture(source: Any, name: str = "The picture") -> Image.Image:
    """From a path, a file's bytes, an open file, a Pillow image or an array; in mode L or RGB."""
    if isinstance(source, np.ndarray):
        return _opaque(_from_array(source))
    if isinstance(source, Image.Image):
        return _opaque(ImageOps.exif_transpose(source))
    if isinstance(source, str | os.PathLike):
        name, path = str(source), Path(source).expanduser()
        if not path.is_file():
            raise DataError(f"There is no picture {name}: check the path.")
        with path.open("rb") as file:
            return _opaque(_decode(file, name))
    if not (isinstance(source, bytes | bytearray) or hasattr(source, "read")):
        raise DataError(f"A {type(source).__name__} is not a picture: give a path, an image or an array.")
    return _opaque(_decode(io.BytesIO(source.read() if hasattr(source, "read") else source), name))


@cache
def _formats(with_heic: bool) -> list[str]:
    if with_heic:
        with suppress(ImportError):
            from pillow_heif import register_heif_opener

            register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _decode(file: Any, name: str) -> Image.Image:
    start = file.read(16)
    is_heic = start[4:].startswith(_HEIC_BRANDS)
    formats = ["PNG", "JPEG"] if start.startswith((b"\x89PNG", b"\xff\xd8")) else _formats(is_heic)
    try:
        image = Image.open(file, formats=formats)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "TIFF" and _has_more_pages(image):
            raise DataError(f"{name} has several pages: save each as a picture of its own.")
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image
    except DataError:
        raise
    except Image.DecompressionBombError:
        raise DataError(f"{name} has over {MAX_PIXELS // 10**6} megapixels: make it smaller.") from None
    except UnidentifiedImageError:
        if is_heic and "HEIF" not in formats:
            raise DataError(
                f'{name} is a HEIC picture: run pip install "deltaprop[heic]", or save it as JPEG.'
            ) from None
        raise DataError(
            f"{name} is {'not a picture that can be read' if start else 'empty'}: "
            "give a JPEG, PNG, BMP, TIFF or WebP file."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, OverflowError) as error:
        raise DataError(f"{name} is damaged or cut short ({error}): copy or save it again.") from None


def _has_more_pages(image: Any) -> bool:
    """A second, much smaller frame is only a preview."""
    if not image.is_animated:
        return False
    first = max(image.size)
    image.seek(1)
    second = max(image.size)
    image.seek(0)
    return bool(second > first / 2)


def _from_array(array: np.ndarray) -> Image.Image:
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if (
        array.ndim < 2
        or array.shape[2:] not in ((), (3,), (4,))
        or array.dtype.kind not in "biuf"
        or not array.size
    ):
        raise DataError(
            f"An array of shape {array.shape} and type {array.dtype} is not a picture: give numbers of "
            "shape (height, width), or with 3 or 4 channels last."
        )
    return Image.fromarray(array if array.dtype == np.uint8 else _as_bytes(array))


def _as_bytes(values: np.ndarray) -> np.ndarray:
    """Black stays black, so that the grain of a blank scan isn't stretched into ink."""
    low, high = min(0.0, float(values.min())), float(values.max())
    if not np.isfinite([low, high]).all() or np.isnan(high):
        raise DataError("The picture holds NaN or infinity: replace those values.")
    scaled = np.subtract(values, low, dtype=np.float32)
    scaled *= 255 / ((high - low) or 1)
    result: np.ndarray = np.rint(scaled, out=scaled).astype(np.uint8)
    return result


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(_as_bytes(np.asarray(image)))
    if not image.has_transparency_data:
        mode = "L" if image.mode in ("1", "L") else "RGB"
        return image if image.mode == mode else image.convert(mode)
    image = image.convert("RGBA")
    alpha = image.getchannel("A")
    least, most = alpha.getextrema()
    if least == most:
        return image.convert("RGB")
    # Where the opaque part is a sheet with writing on it, the rest becomes more sheet.
    sheet = np.asarray(image.crop(alpha.getbbox()).resize((200, 200), Image.Resampling.NEAREST))
    colours = sheet[sheet[..., 3] > 200][:, :3]
    if len(colours) > 0.7 * 200**2 and np.ptp(colours, axis=0).max() > 20:
        paper = Image.new("RGB", image.size, tuple(np.median(colours, axis=0).astype(int).tolist()))
        paper.paste(image, mask=alpha)
        return paper
    return ImageOps.invert(alpha)
