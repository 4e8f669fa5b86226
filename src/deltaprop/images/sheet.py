"""A labelled sheet of sample pictures."""

import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

CELL = 56  # pixels, at least; small pictures grow by a whole factor, so that they stay crisp
LARGEST_CELL = 128
GAP = 8
CAPTION = 18
FONT_SIZE = 13
CHINESE_FONTS = ("msyh.ttc", "Hiragino Sans GB.ttc", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc")


def lettering(captions: Sequence[str], size: int = FONT_SIZE) -> tuple[Any, Sequence[str]]:
    """Pillow's own font lacks Chinese. Without a system font that has it, captions show code points."""
    for name in () if all(map(str.isascii, captions)) else CHINESE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size), captions
    return ImageFont.load_default(size), [ascii(caption)[1:-1] for caption in captions]


def draw_sheet(pictures: np.ndarray, captions: Sequence[str], columns: int) -> Image.Image:
    """`pictures` are from 0 to 1, grey or with three colours last."""
    height, width = pictures.shape[1:3]
    side = max(height, width)
    zoom = -(-CELL // side) if side <= LARGEST_CELL else LARGEST_CELL / side
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    font, captions = lettering(captions)
    step_x = max(size[0], *(int(font.getlength(caption)) for caption in captions)) + GAP
    step_y = size[1] + CAPTION + GAP
    sheet = Image.new("RGB", (columns * step_x + GAP, -(-len(pictures) // columns) * step_y + GAP), "white")
    pen = ImageDraw.Draw(sheet)
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        middle, top = GAP // 2 + index % columns * step_x + step_x // 2, GAP + index // columns * step_y
        tile = Image.fromarray((np.clip(picture, 0, 1) * 255 + 0.5).astype(np.uint8))
        sheet.paste(tile.resize(size, Image.Resampling.BOX), (middle - size[0] // 2, top))
        pen.text((middle, top + size[1] + 2), caption, "black", font, anchor="ma")
    return sheet


def to_png(sheet: Image.Image) -> bytes:
    content = io.BytesIO()
    sheet.save(content, "PNG")
    return content.getvalue()
