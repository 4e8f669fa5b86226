"""Where arrays live that aren't NumPy's: in which library, and on which device."""

import os
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from deltaprop.errors import SettingError
from deltaprop.maths.primitives import Array, namespace

_DLPACK_CPU = 1


class Device(NamedTuple):
    xp: Any
    device: Any

    def put(self, array: Array) -> Array:
        """A NumPy array is copied here. Any other stays where it is."""
        if hasattr(array, "tocsr"):
            raise SettingError("A sparse matrix trains on the CPU only: make it dense, or leave out device.")
        if not isinstance(array, np.ndarray):
            return array
        plain = np.require(array, array.dtype.newbyteorder("="), ("C", "W"))
        return self.xp.asarray(plain, device=self.device, copy=True)


def is_foreign(array: object) -> bool:
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray) and hasattr(array, "device")


def is_on_cpu(array: Array) -> bool:
    return bool(array.__dlpack_device__()[0] == _DLPACK_CPU)


def device_of(array: Array) -> Device:
    return Device(namespace(array), array.device)


def detached(array: Array) -> Array:
    """PyTorch would record every operation on a tensor that wants a gradient."""
    return array.detach() if hasattr(array, "detach") else array


def to_numpy(array: Array) -> np.ndarray:
    """It may share the array's memory."""
    return np.from_dlpack(detached(array), device="cpu") if is_foreign(array) else array


def device_named(device: str) -> Device | None:
    """ "cpu", which is no place; or "cuda" or "cuda:1", through PyTorch or else CuPy."""
    kind, _, number = str(device).lower().partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdecimal():
        raise SettingError(f"Unknown device {device!r}: choose cpu, cuda, or one of several such as cuda:1.")
    if kind == "cpu":
        return None
    for library in filter(find_spec, _LIBRARIES):
        if (place := _LIBRARIES[library](int(number or 0))) is not None:
            return place
    hidden = " (CUDA_VISIBLE_DEVICES is set)" * ("CUDA_VISIBLE_DEVICES" in os.environ)
    raise SettingError(
        f"Neither PyTorch nor CuPy finds the GPU {device}{hidden}: leave out --device or, with an NVIDIA "
        'GPU, run pip install "deltaprop[gpu]".'
    )


def _in_torch(number: int) -> Device | None:
    import array_api_compat.torch as xp
    import torch

    return Device(xp, torch.device("cuda", number)) if number < torch.cuda.device_count() else None


def _in_cupy(number: int) -> Device | None:
    import array_api_compat.cupy as xp
    from cupy import cuda

    is_there = cuda.is_available() and number < cuda.runtime.getDeviceCount()
    return Device(xp, cuda.Device(number)) if is_there else None


_LIBRARIES = {"torch": _in_torch, "cupy": _in_cupy}
