"""Back-propagation neural networks: fast to train on an ordinary computer, and easy to understand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deltaprop.version import __version__ as __version__

if TYPE_CHECKING:
    from deltaprop.data import load_data as load_data
    from deltaprop.errors import DeltapropError as DeltapropError
    from deltaprop.estimators import MLPClassifier as MLPClassifier
    from deltaprop.estimators import MLPRegressor as MLPRegressor
    from deltaprop.handwriting.reader import read as read
    from deltaprop.maths.activations import Activation as Activation
    from deltaprop.models import Model as Model
    from deltaprop.models import load as load
    from deltaprop.network import Network as Network
    from deltaprop.teaching.explanation import explain as explain
    from deltaprop.teaching.gradient_check import check_gradient as check_gradient
    from deltaprop.workflows.showing import show as show
    from deltaprop.workflows.training import search as search
    from deltaprop.workflows.training import train as train

# Each name loads its module on first use, so that importing the package costs nothing.
_HOMES = {
    "Activation": "maths.activations",
    "DeltapropError": "errors",
    "MLPClassifier": "estimators",
    "MLPRegressor": "estimators",
    "Model": "models",
    "Network": "network",
    "check_gradient": "teaching.gradient_check",
    "explain": "teaching.explanation",
    "load": "models",
    "load_data": "data",
    "read": "handwriting.reader",
    "search": "workflows.training",
    "show": "workflows.showing",
    "train": "workflows.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("errors", "lab", "plots"):
        return import_module(f"deltaprop.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'deltaprop' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"deltaprop.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
