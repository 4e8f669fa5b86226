"""This module opens the pages of a PDF file, or of a TIFF file that has several."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from deltaprop.errors import DataError
from deltaprop.images.names import is_picture_name
from deltaprop.images.pictures import DAMAGE_ERRORS, PictureSource, open_picture, page_frames
from deltaprop.language import tr

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

PDF_SIGNATURE = b"%PDF-"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PDF_DPI = 200
POINTS_PER_INCH = 72
MAX_PDF_SIDE = 5000  # A larger page is drawn with fewer pixels to the inch.
MAX_PAGES = 2000

_PDFIUM_LOCK = threading.Lock()  # PDFium must not be used by two threads at once.


class PageSource(NamedTuple):
    """This is one picture to read: a picture of its own, or a page of a file.

    Attributes:
        source: The picture, or the file.
        number: The page's number, from 1, or None for a picture of its own.
        frame: The page's index among a TIFF file's frames, or None if it is of no such file.
    """

    source: PictureSource
    number: int | None = None
    frame: int | None = None

    def open(self) -> Image.Image:
        """Returns the picture, in mode L or RGB."""
        if self.number is None or self.frame is not None:
            return open_picture(self.source, frame=self.frame)
        with _open_pdf(self.source) as document:
            page = document[self.number - 1]
            scale = min(PDF_DPI / POINTS_PER_INCH, MAX_PDF_SIDE / max(page.get_size()))
            return page.render(scale=scale).to_pil().convert("RGB")


def is_readable_name(name: str) -> bool:
    """Returns whether the name is that of a picture or of a PDF file, and isn't hidden."""
    return is_picture_name(re.sub(r"(?i)\.pdf$", ".png", name))


def list_pages(source: PictureSource) -> list[PageSource]:
    """Returns the pages of a file. Any other source is one picture, whose faults show when it is opened."""
    if hasattr(source, "read"):
        source = source.read()
    header = _read_header(source)
    if header.startswith(PDF_SIGNATURE):
        with _open_pdf(source) as document:
            _check_count(len(document), source)
            return [PageSource(source, number + 1) for number in range(len(document))]
    if header.startswith(TIFF_SIGNATURES):
        frames = []
        with suppress(*DAMAGE_ERRORS, Image.DecompressionBombError), Image.open(_as_file(source)) as image:
            frames = page_frames(image, MAX_PAGES + 1)
        _check_count(len(frames), source)
        if len(frames) > 1:
            return [PageSource(source, number + 1, frame) for number, frame in enumerate(frames)]
    return [PageSource(source)]


def _read_header(source: PictureSource) -> bytes:
    if isinstance(source, bytes | bytearray):
        return bytes(source[: len(PDF_SIGNATURE)])
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_file():
        with Path(source).expanduser().open("rb") as file:
            return file.read(len(PDF_SIGNATURE))
    return b""


def _as_file(source: PictureSource) -> Path | io.BytesIO:
    if isinstance(source, bytes | bytearray):
        return io.BytesIO(source)
    assert isinstance(source, str | os.PathLike)
    return Path(source).expanduser()


def _name(source: PictureSource) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else tr("The file")


def _check_count(pages: int, source: PictureSource) -> None:
    if pages > MAX_PAGES:
        raise DataError(
            tr(
                "{name} has over {max_pages:,} pages: cut it into parts.",
                name=_name(source),
                max_pages=MAX_PAGES,
            )
        )


@contextmanager
def _open_pdf(source: PictureSource) -> Iterator["PdfDocument"]:
    """Opens a PDF file. Any fault of the file becomes a `DataError`."""
    try:
        import pypdfium2  # This is an optional dependency.
    except ImportError:
        raise DataError(
            tr("{name} is a PDF file: to read it, run pip install pypdfium2.", name=_name(source))
        ) from None
    try:
        with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(_as_file(source))) as document:
            document.init_forms()  # Without this, what was filled into a form isn't drawn.
            yield document
    except pypdfium2.PdfiumError:
        # PDFium's own reason may be that of an earlier file.
        raise DataError(
            tr(
                "{name} is damaged, or needs a password: save or print it as a new PDF file.",
                name=_name(source),
            )
        ) from None
