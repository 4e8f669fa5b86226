"""The model file: safetensors, with a JSON description under the metadata key "deltaprop"."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from deltaprop.errors import ModelFileError
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.models.encodings import Encoding, encoding_from
from deltaprop.network import Network
from deltaprop.network.inputs import as_numbers

FORMAT_VERSION = 1
SUFFIX = ".safetensors"


class Contents(NamedTuple):
    networks: Sequence[Network]
    encoding: Encoding
    classes: np.ndarray | None
    recipe: dict[str, Any]
    scores: dict[str, Any]
    fingerprints: np.ndarray | None


def to_bytes(contents: Contents) -> bytes:
    tensors = {
        f"networks.{number}.{kind}.{layer}": np.ascontiguousarray(array)
        for number, network in enumerate(contents.networks)
        for kind, arrays in (("weights", network.parameters.weights), ("biases", network.biases))
        for layer, array in enumerate(arrays)
    }
    for activation in (each for network in contents.networks for each in network.parameters.activations):
        if vars(activation) != vars(ACTIVATIONS[activation.name]):
            raise ModelFileError(
                f"A file keeps only the name of the activation {activation.name!r}, and this one has "
                "settings of its own: define a class with them, under another name."
            )
    for name, tensor in tensors.items():
        as_numbers(name, tensor, tensor.dtype)  # a file with NaN in it would not open again
    if contents.fingerprints is not None:
        tensors["fingerprints"] = contents.fingerprints.astype(np.uint32)
    description = {
        "format_version": FORMAT_VERSION,
        "networks": [
            {
                "activations": network.activations,
                "loss": network.loss_function.name,
                **asdict(network.loss_function),
            }
            for network in contents.networks
        ],
        "encoding": {"kind": contents.encoding.kind, **asdict(contents.encoding)},
        "classes": None if contents.classes is None else contents.classes.tolist(),
        "recipe": contents.recipe,
        "scores": contents.scores,
    }
    return safetensors.numpy.save(tensors, {"deltaprop": json.dumps(description, default=_plain)})


def _plain(value: np.generic | np.ndarray) -> object:
    """Converts NumPy's numbers, which JSON can't hold, so that they never cost a trained model."""
    return value.tolist()


def read(path: Path) -> Contents:
    if not path.is_file():
        raise ModelFileError(
            f"There is no model file {path}: check the path, or make one with 'deltaprop train'."
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})["deltaprop"])
            if description["format_version"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format version {description['format_version']}, and this release reads "
                    f"up to {FORMAT_VERSION}: upgrade deltaprop."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        return _contents(path, description, tensors)
    except ModelFileError:
        raise
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        ArithmeticError,
    ) as error:
        raise ModelFileError(
            f"{path} is not a deltaprop model, or is damaged ({error}): give a file that deltaprop saved."
        ) from None


def _contents(path: Path, description: dict[str, Any], tensors: dict[str, np.ndarray]) -> Contents:
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("its weights are not finite")
    networks = [
        _network(path, f"networks.{n}", each, tensors) for n, each in enumerate(description["networks"])
    ]
    encoding = encoding_from(dict(description["encoding"]))
    classes = None if description["classes"] is None else np.array(description["classes"])
    recipe, scores = dict(description["recipe"]), dict(description["scores"])
    contents = Contents(networks, encoding, classes, recipe, scores, tensors.get("fingerprints"))
    check_fit(contents)
    return contents


def _network(path: Path, prefix: str, settings: dict[str, Any], tensors: dict[str, np.ndarray]) -> Network:
    activations = settings.pop("activations")
    for name in activations:
        if name not in ACTIVATIONS:
            raise ModelFileError(
                f"{path} uses the activation {name!r}: define its class before loading the model."
            )
    weights = [tensors[f"{prefix}.weights.{layer}"] for layer in range(len(activations))]
    has_biases = f"{prefix}.biases.0" in tensors
    known = {name: settings[name] for name in ("loss", "label_smoothing", "huber_delta") if name in settings}
    # The real sizes come with the weights; only the number of outputs matters here.
    network = Network(
        [1] * len(weights) + [weights[-1].shape[-1]], activations, dtype=weights[0].dtype, **known
    )
    network.weights = weights
    network.biases = [tensors[f"{prefix}.biases.{layer}"] for layer in range(len(weights)) if has_biases]
    return network


def check_fit(contents: Contents) -> None:
    """Raises ValueError unless the networks, the encoding and the classes belong together."""
    ends = {(network.sizes[0], network.sizes[-1]) for network in contents.networks}
    if len(ends) != 1:
        raise ValueError("a model's networks must have the same inputs and outputs")
    ((inputs, outputs),) = ends
    if inputs != contents.encoding.width:
        raise ValueError(f"{inputs} inputs can't take samples of shape {contents.encoding.shape}")
    if len(getattr(contents.encoding, "scales", ())) not in (0, outputs):
        raise ValueError(f"{outputs} outputs don't match the targets")
    if contents.classes is not None and contents.classes.shape != (max(2, outputs),):
        raise ValueError(f"{outputs} outputs can't tell {contents.classes.size} classes apart")
