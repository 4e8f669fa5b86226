"""This module handles the arrays of libraries other than NumPy, and the devices that hold them."""

import os
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.primitives import Array, namespace

_DLPACK_CPU = 1  # The DLPack standard gives the CPU this number.


class Device(NamedTuple):
    """A device is an array library, with that library's own object for one CPU or GPU."""

    xp: ModuleType
    device: Any

    def put(self, array: Array) -> Array:
        """Copies a NumPy array to this device. Any other array stays where it is."""
        if hasattr(array, "tocsr"):
            raise SettingError(
                tr("A sparse matrix trains on the CPU only: make it dense, or leave out device.")
            )
        if not isinstance(array, np.ndarray):
            return array
        native_dtype = array.dtype.newbyteorder("=")
        plain = np.require(array, native_dtype, ("C_CONTIGUOUS", "WRITEABLE"))
        return self.xp.asarray(plain, device=self.device, copy=True)


def is_foreign(array: object) -> bool:
    """Tells whether this is an array of a library other than NumPy."""
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray) and hasattr(array, "device")


def is_on_cpu(array: Array) -> bool:
    device_type, _ = array.__dlpack_device__()
    return bool(device_type == _DLPACK_CPU)


def gpu_name(array: Array) -> str:
    """Returns the name of the GPU that an array is on, such as "cuda:1"."""
    _, number = array.__dlpack_device__()
    return f"cuda:{number}"


def device_of(array: Array) -> Device:
    """Returns the library and the device that an array belongs to."""
    return Device(namespace(array), array.device)


def detached(array: Array) -> Array:
    """Returns the array without its gradient, so that PyTorch doesn't record every operation on it."""
    return array.detach() if hasattr(array, "detach") else array


def to_numpy(array: Array) -> np.ndarray:
    """Returns a NumPy array, which may share its memory with the argument."""
    if not is_foreign(array):
        return array
    # Older releases of PyTorch fail when DLPack asks for a device, so a tensor moves by its own method.
    plain = detached(array)
    if hasattr(plain, "cpu"):
        return np.from_dlpack(plain.cpu())
    return np.from_dlpack(plain, device="cpu")


def device_named(device: str) -> Device | None:
    """Returns the GPU "cuda" or "cuda:1", through PyTorch or else CuPy. For "cpu" it returns None."""
    kind, _, number = str(device).lower().partition(":")
    number = number or "0"
    if kind not in ("cpu", "cuda") or not number.isdecimal():
        raise SettingError(
            tr(
                "Unknown device {device!r}: choose cpu, cuda, or one of several such as cuda:1.",
                device=device,
            )
        )
    if kind == "cpu":
        return None
    for library, find_gpu in (("torch", _find_torch_gpu), ("cupy", _find_cupy_gpu)):
        gpu = find_gpu(int(number)) if find_spec(library) else None
        if gpu is not None:
            return gpu
    hint = tr(" (CUDA_VISIBLE_DEVICES is set)") if "CUDA_VISIBLE_DEVICES" in os.environ else ""
    raise SettingError(
        tr(
            "Neither PyTorch nor CuPy finds the GPU {device}{hint}: leave out --device or, "
            "with an NVIDIA GPU, run pip install torch.",
            device=device,
            hint=hint,
        )
    )


def _find_torch_gpu(number: int) -> Device | None:
    # PyTorch is optional.
    import array_api_compat.torch as xp
    import torch

    exists = number < torch.cuda.device_count()
    return Device(xp, torch.device("cuda", number)) if exists else None


def _find_cupy_gpu(number: int) -> Device | None:
    # CuPy is optional.
    import array_api_compat.cupy as xp
    from cupy import cuda

    exists = cuda.is_available() and number < cuda.runtime.getDeviceCount()
    return Device(xp, cuda.Device(number)) if exists else None
