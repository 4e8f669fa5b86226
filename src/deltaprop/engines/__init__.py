"""Two engines stand behind one interface: `reference` is written to be read, and `cpu` to be fast."""

from functools import cache
from importlib import import_module

from deltaprop.checks import check_choice
from deltaprop.engines.devices import Device
from deltaprop.engines.interface import Engine

# An engine is imported when it is first used, which keeps start-up fast.
ENGINES = {"compiled": "deltaprop.engines.cpu", "reference": "deltaprop.engines.reference"}


def get_engine(choice: str | Device) -> Engine:
    """Returns the engine of that name, or one that works on that device."""
    if isinstance(choice, Device):
        from deltaprop.engines.gpu import GpuEngine  # Importing it here keeps start-up fast.

        return GpuEngine(choice)
    return _import_engine(choice)


@cache
def _import_engine(name: str) -> Engine:
    return import_module(ENGINES[check_choice("engine", name, ENGINES)])
