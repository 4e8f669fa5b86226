"""This module opens a picture as it is meant to be seen: upright, opaque, and with a byte a channel."""

import io
import os
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from deltaprop.errors import DataError
from deltaprop.language import tr
from deltaprop.runtime.files import PathLike

PictureSource: TypeAlias = PathLike | bytes | bytearray | IO[bytes] | Image.Image | np.ndarray

MAX_PIXELS = 170_000_000
# Only these formats are opened, because none of them makes Pillow run another program.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF", "HEIF")
_PNG_AND_JPEG_SIGNATURES = (b"\x89PNG", b"\xff\xd8")
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
# Pillow raises any of these for a damaged file.
DAMAGE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, OverflowError)

MAX_PREVIEW_SIDE = 512
_SUBFILE_TYPE_TAG = 254
_REDUCED_FLAG = 1

# The opaque part of a picture is a sheet of paper if it is broad and solid, and has more than one colour.
SHEET_SAMPLES = 200
MIN_OPAQUE_ALPHA = 200
MIN_SHEET_SHARE = 0.25  # This is a share of its box, which a turned sheet doesn't fill.
MIN_SOLID_SHARE = 0.9
MIN_SHEET_COLOUR_RANGE = 20


def open_picture(source: PictureSource, name: str = "", frame: int | None = None) -> Image.Image:
    """Opens a path, a file's bytes, an open file, a Pillow image or an array, in mode L or RGB.

    Error messages call the picture by its path or, if it has none, by `name`. A TIFF file of several pages
    needs a `frame`.
    """
    name = name or tr("The picture")
    if isinstance(source, np.ndarray):
        image = _from_array(source)
    elif isinstance(source, Image.Image):
        image = ImageOps.exif_transpose(source)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file():
            raise DataError(tr("There is no picture {source}: check the path.", source=source))
        with path.open("rb") as file:
            image = _decode(file, str(source), frame)
    elif isinstance(source, bytes | bytearray):
        image = _decode(io.BytesIO(source), name, frame)
    elif hasattr(source, "read"):
        image = _decode(io.BytesIO(source.read()), name, frame)
    else:
        raise DataError(
            tr(
                "A {type_name} is not a picture: give a path, an image or an array.",
                type_name=type(source).__name__,
            )
        )
    return _make_opaque(image)


def _decode(file: IO[bytes], name: str, frame: int | None) -> Image.Image:
    """Decodes a picture file and turns it upright. Any fault of the file becomes a `DataError`."""
    header = file.read(16)
    is_heic = header[4:].startswith(_HEIC_BRANDS)
    # Pillow has these two at hand, and loading its other formats takes time.
    formats = ["PNG", "JPEG"] if header.startswith(_PNG_AND_JPEG_SIGNATURES) else _load_formats(is_heic)
    try:
        image = Image.open(file, formats=formats)
        if frame is not None:
            image.seek(frame)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "TIFF" and frame is None and len(page_frames(image, 2)) > 1:
            raise DataError(tr("{name} has several pages: save each as a picture of its own.", name=name))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image
    except DataError:
        raise
    except Image.DecompressionBombError:
        raise DataError(
            tr(
                "{name} has over {max_pixels} megapixels: make it smaller.",
                name=name,
                max_pixels=MAX_PIXELS // 10**6,
            )
        ) from None
    except UnidentifiedImageError:
        if is_heic and "HEIF" not in formats:
            raise DataError(
                tr("{name} is a HEIC picture: save it as JPEG, or run pip install pillow-heif.", name=name)
            ) from None
        if not header:
            raise DataError(
                tr("{name} is empty: give a JPEG, PNG, BMP, TIFF or WebP file.", name=name)
            ) from None
        raise DataError(
            tr(
                "{name} is not a picture that can be read: give a JPEG, PNG, BMP, TIFF or WebP file.",
                name=name,
            )
        ) from None
    except DAMAGE_ERRORS as error:
        raise DataError(
            tr("{name} is damaged or cut short ({error}): copy or save it again.", name=name, error=error)
        ) from None


@cache
def _load_formats(with_heic: bool) -> list[str]:
    """Loads Pillow's decoders, and returns the names of those that may be used."""
    if with_heic:
        with suppress(ImportError):
            from pillow_heif import register_heif_opener  # This is an optional dependency.

            register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def page_frames(image: Image.Image, limit: int) -> list[int]:
    """Returns the frames of a TIFF file that are pages, up to a limit. The others are previews.

    A preview says that it is one, or it is the only other frame and much smaller than the first.
    """
    sides = {}
    for index, frame in enumerate(islice(ImageSequence.Iterator(image), 2 * limit)):
        is_preview = getattr(frame, "tag_v2", {}).get(_SUBFILE_TYPE_TAG, 0) & _REDUCED_FLAG
        if not is_preview:
            sides[index] = max(frame.size)
    image.seek(0)
    if list(sides) == [0, 1] and sides[1] <= min(sides[0] / 2, MAX_PREVIEW_SIDE):
        return [0]
    return list(sides)[:limit]


def _from_array(array: np.ndarray) -> Image.Image:
    if array.shape[2:] == (1,):
        array = array[..., 0]
    has_picture_shape = array.ndim >= 2 and array.shape[2:] in ((), (3,), (4,)) and array.size > 0
    holds_numbers = array.dtype.kind in "biuf"
    if not (has_picture_shape and holds_numbers):
        raise DataError(
            tr(
                "An array of shape {array_shape} and type {dtype} is not a picture: "
                "give numbers of shape (height, width), or with 3 or 4 channels last.",
                array_shape=array.shape,
                dtype=array.dtype,
            )
        )
    return Image.fromarray(array if array.dtype == np.uint8 else _scale_to_bytes(array))


def _scale_to_bytes(values: np.ndarray) -> np.ndarray:
    """Scales the values up to 255. Zero stays black, so that a blank scan's noise doesn't become ink."""
    low = min(0.0, float(values.min()))
    high = float(values.max())
    if not np.isfinite([low, high]).all():
        raise DataError(tr("The picture holds NaN or infinity: replace those values."))
    scaled = np.subtract(values, low, dtype=np.float32)
    if high > low:
        scaled *= 255 / (high - low)
    return np.rint(scaled, out=scaled).astype(np.uint8)


def _make_opaque(image: Image.Image) -> Image.Image:
    """Converts an image of any mode to L or RGB."""
    has_wide_pixels = image.mode.startswith(("I", "F"))
    if has_wide_pixels:
        return Image.fromarray(_scale_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        return _remove_transparency(image.convert("RGBA"))
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _remove_transparency(image: Image.Image) -> Image.Image:
    """Extends the paper if the opaque part is a sheet with writing on it. Otherwise, that part is the ink."""
    alpha = image.getchannel("A")
    min_alpha, max_alpha = alpha.getextrema()
    if min_alpha == max_alpha:
        return image.convert("RGB")
    opaque_box = image.crop(alpha.getbbox())
    sample = np.asarray(opaque_box.resize((SHEET_SAMPLES, SHEET_SAMPLES), Image.Resampling.NEAREST))
    is_opaque = sample[..., 3] > MIN_OPAQUE_ALPHA
    colours = sample[is_opaque][:, :3]
    if _is_sheet_shaped(is_opaque) and np.ptp(colours, axis=0).max() > MIN_SHEET_COLOUR_RANGE:
        paper_colour = tuple(np.median(colours, axis=0).astype(int).tolist())
        paper = Image.new("RGB", image.size, paper_colour)
        paper.paste(image, mask=alpha)
        return paper
    return ImageOps.invert(alpha)


def _is_sheet_shaped(is_opaque: np.ndarray) -> bool:
    """A sheet at any angle has no gap between the first and the last opaque pixel of a row."""
    is_after_first = np.logical_or.accumulate(is_opaque, axis=1)
    is_before_last = np.logical_or.accumulate(is_opaque[:, ::-1], axis=1)[:, ::-1]
    is_solid = is_opaque.sum() > MIN_SOLID_SHARE * np.sum(is_after_first & is_before_last)
    return bool(is_solid and is_opaque.mean() > MIN_SHEET_SHARE)
