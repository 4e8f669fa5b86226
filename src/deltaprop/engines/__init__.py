"""Two engines behind one interface: `reference` to read, `cpu` to run."""

from functools import cache
from importlib import import_module
from typing import cast

from deltaprop.engines.interface import Engine
from deltaprop.settings import check_choice

ENGINES = {"compiled": "deltaprop.engines.cpu", "reference": "deltaprop.engines.reference"}


@cache
def get_engine(name: str) -> Engine:
    return cast(Engine, import_module(ENGINES[check_choice("engine", name, ENGINES)]))
