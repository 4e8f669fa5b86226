"""`Model`: everything that prediction needs, in one object and one file."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.data import input_files, read_part
from deltaprop.data.loading import Target
from deltaprop.errors import DataError, SettingError, ShapeError
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.primitives import namespace
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.models import file
from deltaprop.models.encodings import Encoding
from deltaprop.network import Network
from deltaprop.network.inputs import as_numbers
from deltaprop.runtime import files
from deltaprop.runtime.files import PathLike

if TYPE_CHECKING:
    from deltaprop.plots import Picture

MOST_FINGERPRINTS = 20_000


def sample_fingerprints(x: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(sample.tobytes()) for sample in x])


class Inspection(NamedTuple):
    picture: np.ndarray  # from 0 to 1, after any deskewing
    inputs: np.ndarray  # of the network
    layers: list[np.ndarray]  # each one's outputs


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
        fingerprints: np.ndarray | None = None,
    ) -> None:
        self.networks = [networks] if isinstance(networks, Network) else list(networks)
        self.encoding = encoding or Encoding((self.networks[0].sizes[0],))
        self.classes = None if classes is None else np.asarray(classes)
        self.recipe, self.scores = recipe or {}, scores or {}
        # Of the training rows. The lowest are a fair sample, by which `evaluate` knows those rows again.
        self.fingerprints = None if fingerprints is None else np.unique(fingerprints)[:MOST_FINGERPRINTS]
        self.assessment: Evaluation | None = None  # the one behind `scores`, straight after training
        self.path: Path | None = None  # where it was last saved or loaded
        file.check_fit(self._contents())

    def __repr__(self) -> str:
        more = f" and {len(self.networks) - 1} more" * (len(self.networks) > 1)
        return f"Model({self.networks[0]!r}{more}, encoding={self.encoding.kind!r}, scores={self.scores})"

    def predict(self, data: Any, target: Target = None, **reading: Any) -> np.ndarray:
        """A label for each sample; or, for a model without classes, the outputs."""
        outputs = self._outputs_for(data, target, reading)
        if self.classes is None:
            return outputs[:, 0] if outputs.shape[1] == 1 else outputs
        labels: np.ndarray = self.classes[outputs.argmax(axis=1)]
        return labels

    def predict_proba(self, data: Any, target: Target = None, **reading: Any) -> np.ndarray:
        """A row for each sample, with a column for each of `classes`."""
        if self.classes is None:
            raise SettingError("This model has no classes: use predict, or give Model(..., classes=...).")
        return self._outputs_for(data, target, reading)

    def evaluate(
        self, data: Any, y: ArrayLike | None = None, target: Target = None, **reading: Any
    ) -> dict[str, Any]:
        """`accuracy` or `rmse`, and more. `seen_rows` counts any that the model was trained on."""
        return self.assess(data, y, target, **reading).scores

    def assess(
        self, data: Any, y: ArrayLike | None = None, target: Target = None, **reading: Any
    ) -> Evaluation:
        """The predictions beside the truth, from which the scores and the plots come."""
        samples = read_part(data if y is None else (data, y), target, form=self.encoding.form)
        x, labels = self.encoding.shaped(samples.x), samples.labels
        outputs = 1 if self.classes is not None else self.networks[0].sizes[-1]
        if labels.size != len(x) * outputs:
            raise ShapeError(
                f"The labels have shape {labels.shape}, but the predictions ({len(x)}, {outputs})."
            )
        if self.classes is None:
            truth = as_numbers("y", labels, np.float64)
        else:
            distinct, numbers = np.unique(labels, return_inverse=True)
            positions = {str(label): position for position, label in enumerate(self.classes)}
            truth = np.array([positions.get(str(label), -1) for label in distinct])[numbers]
            if truth.max() < 0:
                raise self._no_known_label(samples.name)
        trial = ScoredFold(self.outputs, x, truth.reshape(len(x), outputs), np.arange(1, len(x) + 1))
        return Evaluation([trial], self.classes, seen=self.count_seen(lambda: sample_fingerprints(x)))

    def plots(self, data: Any = None, **options: Any) -> dict[str, "Picture"]:
        """The report's pictures, by name. Without data: on the unseen rows that training scored."""
        from deltaprop.report.charts import pictures

        return pictures(self._assessment(data, options), [network.history for network in self.networks])

    def report(self, path: PathLike, data: Any = None, **options: Any) -> Path:
        """Saves the scores and the plots as one HTML page."""
        from deltaprop.report.html_page import page

        path, assessment = files.check_output(path, input_files(data)), self._assessment(data, options)
        scores = self.scores if data is None else assessment.scores
        return files.write(path, page(assessment, scores, self.recipe, self.networks).encode())

    def inspect(self, sample: ArrayLike) -> Inspection:
        """What the first network makes of one image."""
        x = self.encoding.shaped(np.asarray(sample))[:1]
        inputs = self.encoding.encoder(x)(np.arange(1))[0]
        return Inspection(self.encoding.picture(x), inputs, self.networks[0].layers(inputs))

    def export(self, path: PathLike) -> Path:
        """As ONNX, stand-alone Python or C, or a CSV file of the weights, by the end of the name."""
        from deltaprop.models.export import export

        return export(self, files.check_output(path, [self.path] if self.path and self.path.exists() else []))

    def save(self, path: PathLike, replace: bool = True) -> Path:
        """Returns the path. Without `replace`, a name that is taken gets a number."""
        path = files.check_output(path) if replace else path
        self.path = files.write(path, file.to_bytes(self._contents()), replace)
        return self.path

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Probabilities or quantities: the mean over the networks. No encoded copy of all of x is made."""
        encode, rows = self.encoding.encoder(x), self.encoding.chunk_rows
        chunks = map(encode, np.split(np.arange(len(x)), range(rows, len(x), rows)))
        with np.errstate(over="ignore"):
            totals = [
                sum(self.link(each).value(each.forward(chunk)) for each in self.networks) for chunk in chunks
            ]
        return self.combine(np.concatenate(totals))

    def combine(self, total: Any) -> Any:
        """From the sum over the networks. Export runs this on symbols."""
        outputs = self.encoding.decode(total / len(self.networks))
        is_binary = self.classes is not None and self.networks[0].sizes[-1] == 1
        return namespace(outputs).concat([1 - outputs, outputs], axis=1) if is_binary else outputs

    def link(self, network: Network) -> Activation:
        """What turns a network's outputs into probabilities, if they are logits."""
        are_logits = self.classes is not None and network.activations[-1] == "identity"
        return get_activation(network.loss_function.usual_output if are_logits else "identity")

    def _outputs_for(self, data: Any, target: Target, reading: dict[str, Any]) -> np.ndarray:
        return self.outputs(self.encoding.shaped(read_part(data, target, form=self.encoding.form).x))

    def _assessment(self, data: Any, options: dict[str, Any]) -> Evaluation:
        assessment = self.assessment if data is None else self.assess(data, **options)
        if assessment is None:
            raise SettingError("A report needs scored rows, and this model holds none: give some data.")
        return assessment

    def count_seen(self, find: Callable[[], np.ndarray]) -> int:
        if self.fingerprints is None:
            return 0
        given = find()
        comparable = (
            given if len(self.fingerprints) < MOST_FINGERPRINTS else given[given <= self.fingerprints[-1]]
        )
        return round(
            len(given) * float(np.isin(comparable, self.fingerprints).sum()) / max(1, len(comparable))
        )

    def _no_known_label(self, name: str) -> DataError:
        assert self.classes is not None
        return DataError(
            f"None of the labels in {name} is among the model's classes "
            f"({', '.join(map(str, self.classes[:10]))}): give data that is labelled the same way."
        )

    def _contents(self) -> file.Contents:
        return file.Contents(
            self.networks, self.encoding, self.classes, self.recipe, self.scores, self.fingerprints
        )


def load(path: PathLike) -> Model:
    """Opens a saved model. The file holds numbers and text only, so opening it runs no code."""
    contents, kind = file.read(Path(path).expanduser()), Model
    if contents.encoding.kind == "table":
        from deltaprop.models.tables.model import TableModel as kind
    model = kind(*contents)
    model.path = Path(path).expanduser()
    return model
