"""Two engines behind one interface: `reference` to read, `cpu` to run."""

from importlib import import_module
from typing import cast

from deltaprop.engines import reference
from deltaprop.engines.interface import Engine
from deltaprop.maths.primitives import Array
from deltaprop.parameters import Parameters
from deltaprop.settings import check_choice

ENGINES = {"compiled": "deltaprop.engines.cpu", "reference": "deltaprop.engines.reference"}
FEW_ROWS = 32
LITTLE_WORK = 4_000_000  # rows times weights


def get_engine(name: str) -> Engine:
    return cast(Engine, import_module(ENGINES[check_choice("engine", name, ENGINES)]))


def predict(engine: str, parameters: Parameters, x: Array, threads: int | None) -> Array:
    """NumPy finishes a small prediction before the compiled engine has copied the weights."""
    rows = x.nnz / x.shape[1] if hasattr(x, "nnz") else x.shape[0]
    small = rows <= FEW_ROWS or rows * parameters.count <= LITTLE_WORK
    return (reference if small else get_engine(engine)).predict(parameters, x, threads)
