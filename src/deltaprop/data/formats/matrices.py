"""This module loads the variables of MATLAB's .mat files, and of NumPy's .npy and .npz files."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deltaprop.data.unpacking import check_expansion, check_memory
from deltaprop.errors import DataError
from deltaprop.language import tr


class NamedArray(NamedTuple):
    """This is one array of a file.

    Attributes:
        name: The name in the file. The array of a .npy file is named after the file.
        values: The array, or None for an object that can't be read, such as a MATLAB table.
        is_from_matlab: MATLAB's networks take a column for each sample, so such an array may run either way.
    """

    name: str
    values: np.ndarray | None
    is_from_matlab: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.values is None else self.values.shape

    @property
    def has_several_values(self) -> bool:
        """A single number or text is a setting, such as a learning rate, and not a column."""
        return self.values is not None and self.values.size > 1

    def is_called(self, name: str) -> bool:
        """The field "s.x" of a struct also answers to "s" and to "x"."""
        return f".{name}." in f".{self.name}."


def is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def variables_in(path: Path) -> list[NamedArray]:
    """Returns the file's variables. The array of a .npy file is memory-mapped, and not yet read."""
    # SciPy is slow to import.
    from scipy.io.matlab import MatReadError

    from deltaprop.data.formats.mat_file import load_mat

    is_from_matlab = path.suffix.lower() == ".mat"
    arrays: Mapping[str, np.ndarray | None]
    try:
        if is_npy(path):
            arrays = {path.stem: np.load(path, mmap_mode="r")}
        else:
            arrays = load_mat(path) if is_from_matlab else _load_npz(path)
    except DataError:
        raise  # It is a ValueError too, but its message is already the right one.
    except (
        ValueError,
        TypeError,
        LookupError,
        RuntimeError,
        EOFError,
        OSError,
        MatReadError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        if is_from_matlab:
            raise DataError(
                tr(
                    "{path} can't be read ({error}): save it again, with the option '-v7'.",
                    path=path,
                    error=error,
                )
            ) from None
        raise DataError(
            tr(
                "{path} can't be read ({error}): save it again, with plain arrays in it.",
                path=path,
                error=error,
            )
        ) from None
    return [NamedArray(name, values, is_from_matlab) for name, values in _split_records(arrays)]


def _split_records(arrays: Mapping[str, np.ndarray | None]) -> Iterator[tuple[str, np.ndarray | None]]:
    """Yields each array with its name. Each field of NumPy's structured arrays is an array of its own."""
    for name, values in arrays.items():
        if values is None or values.dtype.names is None:
            yield name, values
        else:
            prefix = f"{name}." if len(arrays) > 1 else ""
            yield from ((prefix + field, values[field]) for field in values.dtype.names)


def _load_npz(path: Path) -> dict[str, np.ndarray]:
    """Loads every array, after checking the size that the archive states."""
    with np.load(path, allow_pickle=False) as file:
        size = sum(member.file_size for member in file.zip.infolist())
        check_expansion(path, path.stat().st_size, size)
        check_memory(path, size)
        return dict(file)
