"""IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes, then big-endian values."""

import math
import struct
from io import BufferedReader
from pathlib import Path

import numpy as np

from deltaprop.data.unpacking import MAX_BYTES, truncated, unpacked
from deltaprop.errors import DataError

TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_RANK = 8
READ_BYTES = 2**20


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in TYPES and 1 <= start[3] <= MAX_RANK


def _header(path: Path, stream: BufferedReader) -> tuple[np.dtype, tuple[int, ...]]:
    magic = stream.read(4)
    if len(magic) < 4:
        raise truncated(path, "it ends within its header")
    if not is_idx(magic):
        raise DataError(f"{path} is not an IDX file (it starts with {magic!r}): download or copy it again.")
    sizes = stream.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise truncated(path, "it ends within its header")
    return np.dtype(TYPES[magic[2]]), struct.unpack(f">{magic[3]}I", sizes)


def read_shape(path: Path) -> tuple[int, ...]:
    with unpacked(path) as stream:
        return _header(path, stream)[1]


def read_idx(path: Path) -> np.ndarray:
    with unpacked(path) as stream:
        dtype, shape = _header(path, stream)
        size, claim = math.prod(shape) * dtype.itemsize, " x ".join(map(str, shape))
        if not size:
            raise DataError(f"{path} holds no values (its shape is {claim}): give a file with samples in it.")
        if size > MAX_BYTES:
            raise DataError(
                f"{path} claims {claim} values, over the limit of {MAX_BYTES >> 30} GiB: "
                "if it isn't damaged, split it into smaller files."
            )
        content = bytearray()  # grows with what is really there, not with what the header claims
        while len(content) < size and (block := stream.read(min(READ_BYTES, size - len(content)))):
            content += block
        if len(content) < size:
            raise truncated(
                path, f"its header promises {claim} values, but {len(content) // dtype.itemsize:,} follow"
            )
        if stream.read(1):
            raise DataError(
                f"{path} goes on past the {claim} values of its header: download or copy it again."
            )
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
