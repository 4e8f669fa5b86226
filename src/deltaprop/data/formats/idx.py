"""This module reads IDX, the file format of MNIST.

A file starts with two zero bytes, a byte for the type of its values, and a byte for its number of
dimensions. Then come the size of each dimension and the values, all in big-endian order.
"""

import math
import struct
from io import BufferedReader
from pathlib import Path

import numpy as np

from deltaprop.data.unpacking import BLOCK_BYTES, MAX_BYTES, truncated, unpacked
from deltaprop.errors import DataError
from deltaprop.language import tr

# These are the NumPy types for the codes in the third byte.
DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_DIMENSIONS = 8
QMNIST_LABEL_COLUMNS = 8


def is_idx(start: bytes) -> bool:
    """Returns whether these first bytes of a file are those of an IDX file."""
    if len(start) < 4 or not start.startswith(b"\0\0"):
        return False
    return start[2] in DTYPES and 1 <= start[3] <= MAX_DIMENSIONS


def could_be_idx(start: bytes) -> bool:
    """Returns whether a file is an IDX file, or one that was cut off within its first four bytes."""
    is_cut_off = len(start) < 4 and start[:2] in (b"\0", b"\0\0")
    return is_cut_off or is_idx(start)


def read_labels(path: Path) -> np.ndarray:
    """Returns the labels in an IDX file. QMNIST keeps eight numbers for each image, with the class first."""
    labels = read_idx(path)
    is_qmnist = labels.shape[1:] == (QMNIST_LABEL_COLUMNS,) and labels.dtype == np.int32
    return labels[:, 0].copy() if is_qmnist else labels


def read_shape(path: Path) -> tuple[int, ...]:
    """Returns the shape of the array in an IDX file, without reading its values."""
    with unpacked(path) as stream:
        _, shape = _read_header(path, stream)
    return shape


def read_idx(path: Path) -> np.ndarray:
    """Returns the array in an IDX file, which may be gzipped."""
    with unpacked(path) as stream:
        dtype, shape = _read_header(path, stream)
        size = math.prod(shape) * dtype.itemsize
        shape_text = " x ".join(map(str, shape))
        if size == 0:
            raise DataError(
                tr(
                    "{path} holds no values (its shape is {shape_text}): give a file with samples in it.",
                    path=path,
                    shape_text=shape_text,
                )
            )
        if size > MAX_BYTES:
            raise DataError(
                tr(
                    "{path} claims {shape_text} values, over the limit of {max_bytes} GiB: "
                    "if it isn't damaged, split it into smaller files.",
                    path=path,
                    shape_text=shape_text,
                    max_bytes=MAX_BYTES >> 30,
                )
            )

        # A damaged header may claim far too much, so memory is taken only for what is really there.
        content = bytearray()
        while len(content) < size:
            block = stream.read(min(BLOCK_BYTES, size - len(content)))
            if not block:
                count = len(content) // dtype.itemsize
                raise truncated(
                    path,
                    tr(
                        "its header promises {shape_text} values, but {count:,} follow",
                        shape_text=shape_text,
                        count=count,
                    ),
                )
            content += block
        if stream.read(1):
            raise DataError(
                tr(
                    "{path} goes on past the {shape_text} values of its header: download or copy it again.",
                    path=path,
                    shape_text=shape_text,
                )
            )
    big_endian = np.frombuffer(content, dtype).reshape(shape)
    return big_endian.astype(dtype.newbyteorder("="), copy=False)


def _read_header(path: Path, stream: BufferedReader) -> tuple[np.dtype, tuple[int, ...]]:
    """Returns the type and the shape of the values, and leaves the stream at the first value."""
    try:
        start = stream.read(4)
        type_code, dimensions = struct.unpack(">xxBB", start)
        if not is_idx(start):
            raise DataError(
                tr(
                    "{path} is not an IDX file (it starts with {start!r}): download or copy it again.",
                    path=path,
                    start=start,
                )
            )
        shape = struct.unpack(f">{dimensions}I", stream.read(4 * dimensions))
    except struct.error:
        raise truncated(path, tr("it ends within its header")) from None
    return np.dtype(DTYPES[type_code]), shape
