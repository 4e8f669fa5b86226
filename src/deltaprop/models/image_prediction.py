"""This module applies an ensemble to images, or to any samples that the user's own network takes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from deltaprop.data.image_source import ImageSource
from deltaprop.data.samples import Samples
from deltaprop.encoding import Encoding
from deltaprop.errors import SettingError, ShapeError
from deltaprop.examples import UNKNOWN_CLASS, Examples
from deltaprop.images.encoding import hash_images
from deltaprop.language import tr
from deltaprop.metrics.evaluation import Evaluation, ScoredFold
from deltaprop.models.ensemble import Ensemble, check_some_class_is_known
from deltaprop.models.predictor import NOT_A_SERIES, prediction_columns
from deltaprop.network.inputs import as_numbers
from deltaprop.runtime.cluster import Cluster

if TYPE_CHECKING:
    import polars as pl


class ImagePredictor:
    """This is the `Predictor` for images."""

    def __init__(self, ensemble: Ensemble, source: ImageSource) -> None:
        self.source = source
        self._ensemble = ensemble

    def outputs(self) -> np.ndarray:
        return self._outputs_for(self._read())

    def frames(
        self, ahead: int | None, cluster: Cluster | None, for_sheet: bool = False
    ) -> Iterator["pl.DataFrame"]:
        import polars as pl  # Polars is slow to import, and only this method needs it.

        if ahead is not None:
            raise SettingError(tr(NOT_A_SERIES))
        if cluster is not None:
            raise SettingError(tr("Only tables are predicted on a cluster: leave out --scheduler."))
        samples = self._read()
        outputs = self._outputs_for(samples)
        files = {} if samples.files is None else {"file": samples.files}
        targets = [str(position) for position in range(outputs.shape[1])]
        yield pl.DataFrame(files | prediction_columns(outputs, self._ensemble.classes, targets))

    def forecast(self, ahead: int) -> np.ndarray:
        raise SettingError(tr(NOT_A_SERIES))

    def forecast_frame(self, ahead: int | None) -> "pl.DataFrame":
        raise SettingError(tr(NOT_A_SERIES))

    def evaluate(self) -> Evaluation:
        ensemble = self._ensemble
        samples = self._read()
        targets = ensemble.networks[0].sizes[-1] if ensemble.classes is None else 1
        examples = image_examples(samples, ensemble.encoding, ensemble.classes, targets)
        seen_rows = 0 if ensemble.fingerprints is None else ensemble.count_seen(hash_images(examples.x))
        return Evaluation([ScoredFold(ensemble.outputs, examples)], ensemble.classes, seen_rows=seen_rows)

    def _read(self) -> Samples:
        return (self.source.test_part or self.source).read(self._ensemble.encoding.form)

    def _outputs_for(self, samples: Samples) -> np.ndarray:
        return self._ensemble.outputs(self._ensemble.encoding.shaped(samples.x))


def image_examples(
    samples: Samples, encoding: Encoding, classes: np.ndarray | None, targets: int = 1
) -> Examples:
    """Returns the images in the encoding's shape, each with its class's position or its quantities."""
    x = encoding.shaped(samples.x)
    labels = samples.labels
    if labels.size != len(x) * targets:
        raise ShapeError(
            tr(
                "The labels have shape {labels_shape}, but the predictions ({count}, {targets}).",
                labels_shape=labels.shape,
                count=len(x),
                targets=targets,
            )
        )
    new_labels = None
    if classes is None:
        y = as_numbers("y", labels, np.float64)
    else:
        # Labels are compared as text, so that the folder "7" holds the class 7.
        positions = {str(label): position for position, label in enumerate(classes)}
        distinct, label_of_sample = np.unique(labels, return_inverse=True)
        y = np.array([positions.get(str(label), UNKNOWN_CLASS) for label in distinct])[label_of_sample]
        check_some_class_is_known(y, classes, samples.name)
        if (y == UNKNOWN_CLASS).any():
            new_labels = np.where(y == UNKNOWN_CLASS, labels.astype(str), "").ravel()
    return Examples(x, y.reshape(len(x), targets), np.arange(1, len(x) + 1), new_labels=new_labels)
