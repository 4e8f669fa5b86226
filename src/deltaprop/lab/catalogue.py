"""This module finds, prints and runs the experiments. To list them, it imports none."""

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TypedDict, Unpack

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.errors import SettingError
from deltaprop.keywords import checks_keywords
from deltaprop.lab.results import Result
from deltaprop.language import tr

NAMES = (
    "perceptron",
    "linear-unit",
    "neuron",
    "xor",
    "iris",
    "add",
    "curve",
    "evolution",
    "softmax",
    "two-layer",
    "quadratic",
    "online",
    "dropout",
    "autoencoder",
)


class ExperimentOptions(TypedDict, total=False):
    """These options override the settings of an experiment. None keeps the experiment's own setting."""

    epochs: int | None
    rate: float | None
    hidden: int | Sequence[int] | None
    seed: int | None


@checks_keywords
def summary(name: str) -> str:
    """Returns the one sentence that describes an experiment.

    Args:
        name: One of `NAMES`.

    Example:
        >>> import deltaprop as dp
        >>> dp.lab.summary("perceptron")
        'One step unit learns AND by the perceptron rule, and fails on XOR.'
    """
    first_line = source(name).splitlines()[0]
    return tr(first_line.strip('"'))


@checks_keywords
def source(name: str, **options: Unpack[ExperimentOptions]) -> str:
    """Returns the script of an experiment, for you to change and run.

    Args:
        name: One of `NAMES`.
        **options: The same options as `run` takes. They are written into the script's last line.

    Example:
        >>> import deltaprop as dp
        >>> dp.lab.source("xor", epochs=300).splitlines()[-1]
        '    run(epochs=300).save()'
    """
    path = Path(__file__).parent / "experiments" / f"{_module_name(name)}.py"
    arguments = [f"{option}={value!r}" for option, value in _check_options(name, **options).items()]
    return path.read_text("utf-8").replace("run().save()", f"run({', '.join(arguments)}).save()")


@checks_keywords
def run(name: str, **options: Unpack[ExperimentOptions]) -> Result:
    """Runs an experiment, which prints what it finds.

    Args:
        name: One of `NAMES`.
        epochs: How many times to go through the data.
        rate: The learning rate.
        hidden: The size of the hidden layer, or a list of sizes. An experiment that has no hidden
            layer refuses this option.
        seed: The seed of the starting weights, and of any random data. It is 0 by default.

    Returns:
        A `Result`, with the scores and the pictures.

    Example:
        >>> import deltaprop as dp
        >>> result = dp.lab.run("perceptron", epochs=20)  # doctest: +ELLIPSIS
        AND: wanted [0 0 0 1], got [0 0 0 1], accuracy 100%
        ...
        >>> result.scores["accuracy"]
        1.0
    """
    experiment = _import_experiment(name)
    return experiment(**_check_options(name, **options))


def _module_name(name: str) -> str:
    """Returns the name of an experiment's module. The user may write "two-layer" or "two_layer"."""
    listed_name = check_choice("experiment", name.lower().replace("_", "-"), NAMES)
    return listed_name.replace("-", "_")


def _import_experiment(name: str) -> Callable[..., Result]:
    """Returns the function `run` of an experiment."""
    return import_module(f"deltaprop.lab.experiments.{_module_name(name)}").run


def _check_options(
    name: str,
    epochs: int | None = None,
    rate: float | None = None,
    hidden: int | Sequence[int] | None = None,
    seed: int | None = None,
) -> dict[str, object]:
    """Checks the options that are not None, and returns them as the experiment takes them."""
    options: dict[str, object] = {}
    if epochs is not None:
        options["epochs"] = check_count("epochs", epochs)
    if rate is not None:
        options["rate"] = check_number("rate", rate, "(0, inf)")
    if hidden is not None:
        # This is the only option that some experiments don't use.
        if "hidden" not in inspect.signature(_import_experiment(name)).parameters:
            raise SettingError(
                tr("The {name} experiment has no hidden layer: leave that option out.", name=name)
            )
        sizes = hidden if isinstance(hidden, Sequence) else [hidden]
        if not sizes:  # The experiment needs a hidden layer, so no sizes are refused like a size of 0.
            sizes = [0]
        options["hidden"] = [check_count(tr("Each hidden size"), size) for size in sizes]
    if seed is not None:
        options["seed"] = check_count("seed", seed, least=0)
    return options
