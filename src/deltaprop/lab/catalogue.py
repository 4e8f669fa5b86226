"""Finding, printing and running the experiments. Listing them imports none."""

import inspect
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.errors import SettingError
from deltaprop.lab.results import Result

NAMES = (
    *("perceptron", "linear-unit", "neuron", "xor", "iris", "add", "curve"),
    *("softmax", "two-layer", "quadratic", "online", "dropout", "autoencoder"),
)


def _module(name: str) -> str:
    return check_choice("experiment", name.lower().replace("_", "-"), NAMES).replace("-", "_")


def summary(name: str) -> str:
    return source(name).splitlines()[0].strip('"')


def source(name: str, **options: Any) -> str:
    """The script. Options, as `run` takes them, go into its last line."""
    script = (Path(__file__).parent / "experiments" / f"{_module(name)}.py").read_text("utf-8")
    if all(value is None for value in options.values()):
        return script
    arguments = ", ".join(f"{option}={value!r}" for option, value in _checked(name, **options).items())
    return script.replace("run().save()", f"run({arguments}).save()")


def run(name: str, **options: Any) -> Result:
    """Runs an experiment, which prints what it finds. The options are epochs, rate, hidden and seed."""
    result: Result = _experiment(name)(**_checked(name, **options))
    return result


def _experiment(name: str) -> Any:
    return import_module(f"deltaprop.lab.experiments.{_module(name)}").run


def _checked(
    name: str,
    epochs: int | None = None,
    rate: float | None = None,
    hidden: int | Sequence[int] | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if epochs is not None:
        options["epochs"] = check_count("epochs", epochs)
    if rate is not None:
        options["rate"] = check_number("rate", rate, "(0, inf)")
    if hidden is not None:
        if "hidden" not in inspect.signature(_experiment(name)).parameters:
            raise SettingError(f"The {name} experiment has no hidden layer: leave that option out.")
        sizes = hidden if isinstance(hidden, Sequence) else [hidden]
        options["hidden"] = [check_count("Each hidden size", size) for size in sizes or [0]]
    if seed is not None:
        options["seed"] = check_count("seed", seed, least=0)
    return options
