"""`Model`: everything that prediction needs, in one object and one file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deltaprop import files
from deltaprop.data import Samples, read_part
from deltaprop.data.loading import Target
from deltaprop.errors import DataError, SettingError, ShapeError
from deltaprop.files import PathLike
from deltaprop.maths.activations import get_activation
from deltaprop.models import file
from deltaprop.models.encodings import Encoding
from deltaprop.models.sources import chunk_rows
from deltaprop.network import Network
from deltaprop.network.inputs import as_numbers, classes_of


class Model:
    """What `train` returns and `load` opens. `Model(network)` wraps a network of your own.

    `data` below is anything that `train` takes. Of data with a test part, that part is used.
    """

    def __init__(
        self,
        networks: Network | Sequence[Network],
        encoding: Encoding | None = None,
        classes: ArrayLike | None = None,
        recipe: dict[str, Any] | None = None,
        scores: dict[str, Any] | None = None,
    ) -> None:
        self.networks = [networks] if isinstance(networks, Network) else list(networks)
        self.encoding = encoding or Encoding((self.networks[0].sizes[0],))
        self.classes = None if classes is None else np.asarray(classes)
        self.recipe, self.scores = recipe or {}, scores or {}
        self.path: Path | None = None  # where it was last saved or loaded
        file.check_fit(self._contents())

    def __repr__(self) -> str:
        return f"Model({self.networks[0]!r}, encoding={self.encoding.kind!r}, scores={self.scores})"

    def predict(self, data: Any, target: Target = None) -> np.ndarray:
        """A label for each sample; or, for a model without classes, the outputs."""
        if self.classes is None:
            outputs = self._outputs(read_part(data, target))
            return outputs[:, 0] if outputs.shape[1] == 1 else outputs
        labels: np.ndarray = self.classes[classes_of(self.predict_proba(data, target))]
        return labels

    def predict_proba(self, data: Any, target: Target = None) -> np.ndarray:
        """A row for each sample, with a column for each of `classes`."""
        if self.classes is None:
            raise SettingError("This model has no classes: use predict, or give Model(..., classes=...).")
        outputs = self._outputs(read_part(data, target))
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

    def evaluate(self, data: Any, y: ArrayLike | None = None, target: Target = None) -> dict[str, Any]:
        """`accuracy`, `errors` and `rows`; or, for a model without classes, `rmse` and `rows`."""
        samples = read_part(data if y is None else (data, y), target)
        labels, predicted = samples.labels, self.predict(samples)
        if labels.shape != predicted.shape:
            raise ShapeError(f"The labels have shape {labels.shape}, but the predictions {predicted.shape}.")
        if self.classes is None:
            errors = predicted - as_numbers("y", labels, np.float64)
            return {"rmse": float(np.sqrt(np.mean(errors**2))), "rows": len(labels)}
        if not np.isin(labels.astype(str), self.classes.astype(str)).any():
            raise DataError(
                f"None of the labels in {samples.name} is among the model's classes "
                f"({', '.join(map(str, self.classes[:10]))}): give data that is labelled the same way."
            )
        wrong = int(np.count_nonzero(predicted.astype(str) != labels.astype(str)))
        return {"accuracy": (len(labels) - wrong) / len(labels), "errors": wrong, "rows": len(labels)}

    def save(self, path: PathLike, replace: bool = True) -> Path:
        """Returns the path. Without `replace`, a name that is taken gets a number."""
        path = files.check_output(path) if replace else path
        self.path = files.write(path, file.to_bytes(self._contents()), replace)
        return self.path

    def _contents(self) -> file.Contents:
        return file.Contents(self.networks, self.encoding, self.classes, self.recipe, self.scores)

    def _outputs(self, samples: Samples) -> np.ndarray:
        """The mean over the networks, a chunk at a time, so that no encoded copy of the data is made."""
        x = self.encoding.shaped(samples.x)
        encode, rows = self.encoding.encoder(x), chunk_rows(self.encoding)
        chunks = map(encode, np.split(np.arange(len(x)), range(rows, len(x), rows)))
        return np.concatenate(
            [np.mean([self._forward(each, chunk) for each in self.networks], axis=0) for chunk in chunks]
        )

    def _forward(self, network: Network, rows: np.ndarray) -> np.ndarray:
        outputs = network.forward(rows)
        if self.classes is not None and network.activations[-1] == "identity":  # logits become probabilities
            with np.errstate(over="ignore"):
                outputs = get_activation(network.loss_function.usual_output).value(outputs)
        return outputs


def load(path: PathLike) -> Model:
    """Opens a saved model. The file holds numbers and text only, so opening it runs no code."""
    model = Model(*file.read(Path(path).expanduser()))
    model.path = Path(path).expanduser()
    return model
