"""Two engines behind one interface: `reference` to read, `cpu` to run."""

from functools import cache
from importlib import import_module
from typing import cast

from deltaprop.checks import check_choice
from deltaprop.engines.devices import Device
from deltaprop.engines.interface import Engine

ENGINES = {"compiled": "deltaprop.engines.cpu", "reference": "deltaprop.engines.reference"}


def get_engine(choice: str | Device) -> Engine:
    """By its name or, for another library's arrays, by their place."""
    if isinstance(choice, Device):
        from deltaprop.engines.gpu import GpuEngine

        return GpuEngine(choice)
    return _named(choice)


@cache
def _named(name: str) -> Engine:
    return cast(Engine, import_module(ENGINES[check_choice("engine", name, ENGINES)]))
