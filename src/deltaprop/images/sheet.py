"""This module draws a sheet of sample pictures, each with a caption."""

import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from deltaprop.arithmetic import ceil_div
from deltaprop.runtime.output_kinds import PICTURE_COMMENT

JPEG_QUALITY = 90

# These are in pixels.
MIN_TILE_SIDE = 56
MAX_TILE_SIDE = 128
GAP = 8
CAPTION_HEIGHT = 18
FONT_SIZE = 13

CHINESE_FONTS = ("msyh.ttc", "Hiragino Sans GB.ttc", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc")


def choose_font(
    captions: Sequence[str], size: int = FONT_SIZE
) -> tuple[ImageFont.FreeTypeFont | ImageFont.ImageFont, Sequence[str]]:
    """Returns a font, and the captions as that font can show them.

    Pillow's own font lacks Chinese. Without a system font that has it, the captions show code points.
    """
    if not all(caption.isascii() for caption in captions):
        for name in CHINESE_FONTS:
            with suppress(OSError):
                return ImageFont.truetype(name, size), captions
    escaped = [ascii(caption)[1:-1] for caption in captions]  # The slice drops the quotation marks.
    return ImageFont.load_default(size), escaped


def draw_sheet(pictures: np.ndarray, captions: Sequence[str], columns: int) -> Image.Image:
    """Draws the pictures in a grid. They run from 0 to 1, and are grey or have three colours last."""
    tile_width, tile_height = _tile_size(*pictures.shape[1:3])
    font, captions = choose_font(captions)
    widest_caption = max(int(font.getlength(caption)) for caption in captions)
    step_x = max(tile_width, widest_caption) + GAP
    step_y = tile_height + CAPTION_HEIGHT + GAP
    rows = ceil_div(len(pictures), columns)
    sheet = Image.new("RGB", (columns * step_x + GAP, rows * step_y + GAP), "white")
    draw = ImageDraw.Draw(sheet)
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        row, column = divmod(index, columns)
        middle = GAP // 2 + column * step_x + step_x // 2
        top = GAP + row * step_y
        tile = Image.fromarray((np.clip(picture, 0, 1) * 255 + 0.5).astype(np.uint8))
        tile = tile.resize((tile_width, tile_height), Image.Resampling.BOX)
        sheet.paste(tile, (middle - tile_width // 2, top))
        draw.text((middle, top + tile_height + 2), caption, "black", font, anchor="ma")
    return sheet


def _tile_size(height: int, width: int) -> tuple[int, int]:
    """Returns a tile's width and height. A small picture grows by a whole factor, so that it stays sharp."""
    side = max(height, width)
    zoom = ceil_div(MIN_TILE_SIDE, side) if side <= MAX_TILE_SIDE else MAX_TILE_SIDE / side
    return max(1, round(width * zoom)), max(1, round(height * zoom))


def to_png(picture: Image.Image) -> bytes:
    """Returns the bytes of a PNG file, which starts with the comment that marks it as our own."""
    texts = PngInfo()
    texts.add_text("Comment", PICTURE_COMMENT)
    content = io.BytesIO()
    picture.save(content, "PNG", pnginfo=texts, icc_profile=None)
    return content.getvalue()


def to_jpeg(picture: Image.Image) -> bytes:
    """Returns the bytes of a JPEG file, with the same comment."""
    content = io.BytesIO()
    picture.save(content, "JPEG", comment=PICTURE_COMMENT, quality=JPEG_QUALITY)
    return content.getvalue()
