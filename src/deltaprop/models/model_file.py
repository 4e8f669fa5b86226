"""The model file is safetensors, with a description in JSON under the metadata key "deltaprop"."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from deltaprop.checks import check_count
from deltaprop.encoding import Encoding
from deltaprop.errors import ModelFileError
from deltaprop.images.encoding import Handwriting, Pixels
from deltaprop.language import tr
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.metrics.accumulator import Scores
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.migrations import Description, migrate_to_version_2, migrate_to_version_3
from deltaprop.network import Network
from deltaprop.network.inputs import as_numbers

FORMAT_VERSION = 3
SUFFIX = ".safetensors"

# Any of these errors may come from a file that is damaged, or that another program wrote.
_DAMAGE = (
    safetensors.SafetensorError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class ModelContents(NamedTuple):
    ensemble: Ensemble
    recipe: Description
    scores: Scores


def model_to_bytes(contents: ModelContents) -> bytes:
    ensemble = contents.ensemble
    tensors: dict[str, np.ndarray] = {}
    for number, network in enumerate(ensemble.networks):
        tensors |= _network_tensors(f"networks.{number}", network)
    if ensemble.fingerprints is not None:
        tensors["fingerprints"] = ensemble.fingerprints.astype(np.uint32)
    description = {
        "format_version": FORMAT_VERSION,
        "networks": [_describe_network(network) for network in ensemble.networks],
        "encoding": {"kind": ensemble.encoding.kind, **asdict(ensemble.encoding)},
        "classes": ensemble.classes,
        "recipe": contents.recipe,
        "scores": contents.scores,
        "shares": ensemble.shares,
    }
    # JSON can't hold NumPy's numbers and arrays, and one of those must never cost a trained model.
    text = json.dumps(description, default=lambda value: value.tolist())
    return safetensors.numpy.save(tensors, {"deltaprop": text})


def read_model_file(path: Path) -> ModelContents:
    if not path.is_file():
        raise ModelFileError(
            tr(
                "There is no model file {path}: check the path, or make one with 'deltaprop train'.",
                path=path,
            )
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})["deltaprop"])
            if description["format_version"] > FORMAT_VERSION:
                raise ModelFileError(
                    tr(
                        "{path} has format version {format_version}, and this release reads up to {newest}: "
                        "upgrade deltaprop.",
                        path=path,
                        format_version=description["format_version"],
                        newest=FORMAT_VERSION,
                    )
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (It is no dictionary.)
        if description["format_version"] == 1:
            migrate_to_version_2(description)
        if description["format_version"] == 2:
            migrate_to_version_3(description)
        ensemble = _restore_ensemble(path, description, tensors)
        return ModelContents(ensemble, dict(description["recipe"]), dict(description["scores"]))
    except ModelFileError:
        raise
    except _DAMAGE as error:
        cause = str(error).rstrip(".")
        raise ModelFileError(
            tr(
                "{path} is not a deltaprop model, or is damaged ({cause}): give a file that deltaprop saved.",
                path=path,
                cause=cause,
            )
        ) from None


def _network_tensors(prefix: str, network: Network) -> dict[str, np.ndarray]:
    tensors = {}
    for kind, arrays in (("weights", network.parameters.weights), ("biases", network.biases)):
        for layer, array in enumerate(arrays):
            name = f"{prefix}.{kind}.{layer}"
            # This refuses NaN, since a file with NaN in it would not open again.
            tensors[name] = np.ascontiguousarray(as_numbers(name, array, array.dtype))
    return tensors


def _describe_network(network: Network) -> Description:
    for activation in network.parameters.activations:
        if vars(activation) != vars(ACTIVATIONS[activation.name]):
            raise ModelFileError(
                tr(
                    "A file keeps only the name of the activation {activation_name!r}, "
                    "and this one has settings of its own: define a class with them, under another name.",
                    activation_name=activation.name,
                )
            )
    return {
        "activations": network.activations,
        "loss": network.loss_function.name,
        **asdict(network.loss_function),
        **({"fitness": network.history.fitness} if network.history.fitness else {}),
    }


def _restore_ensemble(path: Path, description: Description, tensors: dict[str, np.ndarray]) -> Ensemble:
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError(tr("its weights are not finite"))
    networks = [
        _restore_network(path, f"networks.{number}", fields, tensors)
        for number, fields in enumerate(description["networks"])
    ]
    encoding = _restore_encoding(dict(description["encoding"]), networks[0].sizes[-1])
    schema = getattr(encoding, "schema", None)  # Only the encoding of a table has one.
    if schema is not None and bool(schema.classifies) == (description["classes"] is None):
        raise ValueError(tr("its classes don't match its targets"))
    return Ensemble(
        networks, encoding, description["classes"], tensors.get("fingerprints"), description["shares"]
    )


def _restore_network(path: Path, prefix: str, fields: Description, tensors: dict[str, np.ndarray]) -> Network:
    activations = fields["activations"]
    for name in activations:
        if name not in ACTIVATIONS:
            raise ModelFileError(
                tr(
                    "{path} uses the activation {name!r}: define its class before loading the model.",
                    path=path,
                    name=name,
                )
            )
    layers = range(len(activations))
    weights = [tensors[f"{prefix}.weights.{layer}"] for layer in layers]
    loss_options = {
        name: fields[name] for name in ("loss", "label_smoothing", "huber_delta") if name in fields
    }
    # The real sizes come with the weights. Only the number of outputs matters before that.
    sizes = [1] * len(weights) + [weights[-1].shape[-1]]
    network = Network(sizes, activations, dtype=weights[0].dtype, **loss_options)
    network.weights = weights
    network.history.fitness = [float(loss) for loss in fields.get("fitness", ())]
    has_biases = f"{prefix}.biases.0" in tensors
    network.biases = [tensors[f"{prefix}.biases.{layer}"] for layer in layers] if has_biases else []
    return network


def _restore_encoding(fields: Description, outputs: int) -> Encoding:
    kind = fields.pop("kind")
    fields["shape"] = tuple(check_count("A side", side) for side in fields["shape"])
    if kind == "table":
        # Polars is slow to import, and a model of images doesn't need it.
        from deltaprop.models.stored_table import restore_table_encoding

        return restore_table_encoding(fields, outputs)
    encodings = {encoding.kind: encoding for encoding in (Encoding, Pixels, Handwriting)}
    return encodings[kind](**fields)
