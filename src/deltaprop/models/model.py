"""`Model` holds everything that prediction needs, in one object and one file.

Polars, Matplotlib and Dask are slow to import, so the modules that use them are imported on first use.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.checks import check_level
from deltaprop.data.opening import Opener
from deltaprop.data.read_options import ColumnNames, ReadKeywords, ReadOptions
from deltaprop.data.source import is_dask_frame, refuse_unused_options
from deltaprop.encoding import Encoding
from deltaprop.errors import SettingError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.export import export
from deltaprop.models.image_prediction import ImagePredictor
from deltaprop.models.migrations import Description
from deltaprop.models.model_file import ModelContents, model_to_bytes, read_model_file
from deltaprop.models.predictor import Predictor, prediction_names
from deltaprop.network import Network
from deltaprop.report.destinations import check_destinations
from deltaprop.runtime import files, output_kinds
from deltaprop.runtime.cluster import Cluster, connect
from deltaprop.runtime.files import PathLike

if TYPE_CHECKING:
    import polars as pl

    from deltaprop.report.figures import Figures
    from deltaprop.tables.schema import Schema


class Inspection(NamedTuple):
    """This is what a network makes of one image."""

    picture: np.ndarray  # Its values run from 0 to 1, after any deskewing.
    inputs: np.ndarray
    layers: list[np.ndarray]  # These are each layer's outputs.


class Model(Ensemble):
    """This is what `train` returns and `load` opens. It can also wrap a network of your own.

    Where the data has a test part, as MNIST does, the methods use that part.

    Args:
        networks: One network, or several whose outputs are averaged.
        encoding: What makes the networks' inputs of a sample. By default, samples are only flattened.
        classes: The label of each output, or two labels for a single output.
        recipe: A record of how the networks were trained.
        scores: A record of how they scored.
        fingerprints: Hashes of the training rows, by which `evaluate` recognises those rows.
        shares: Each network's share of the average. They must add up to 1. By default, all are equal.

    Example:
        >>> import deltaprop as dp
        >>> model = dp.Model(dp.Network([2, 4, 1], output="sigmoid", seed=0), classes=["no", "yes"])
        >>> model.predict_proba([[0, 1], [1, 1], [1, 0]]).shape
        (3, 2)
    """

    @checks_keywords
    def __init__(
        self,
        networks: Network | Sequence[Network],
        encoding: Encoding | None = None,
        classes: ArrayLike | None = None,
        recipe: Description | None = None,
        scores: Scores | None = None,
        fingerprints: np.ndarray | None = None,
        shares: Sequence[float] | None = None,
    ) -> None:
        networks = [networks] if isinstance(networks, Network) else networks
        super().__init__(
            networks, encoding or Encoding((networks[0].sizes[0],)), classes, fingerprints, shares
        )
        self.recipe = recipe or {}
        self.scores = scores or {}
        self.evaluation: Evaluation | None = None  # Straight after training, this is the one behind `scores`.
        self.path: Path | None = None  # This is where the model was last saved or loaded.
        self.data_files: list[Path] = []  # Straight after training on a table, these are the files it read.

    def __repr__(self) -> str:
        others = f" and {len(self.networks) - 1} more" if len(self.networks) > 1 else ""
        return f"Model({self.networks[0]!r}{others}, encoding={self.encoding.kind!r}, scores={self.scores})"

    @checks_keywords
    def predict(self, data: object, target: ColumnNames = None, **read: Unpack[ReadKeywords]) -> np.ndarray:
        """Returns a label or the quantities for each sample. A Dask frame gives a lazy result.

        Args:
            data: Anything that `train` takes.
            target: A column of the data that is no input. Only a table without names needs this.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> model.predict([[0, 1], [1, 1]]).tolist()
            [1, 0]
        """
        if self._predicts_lazily(data):
            names = (
                prediction_names(self._table_schema().target_names)
                if self.classes is None
                else ["prediction"]
            )
            return self._map_partitions(partial(self.predict, target=target, **read), data, names)
        outputs = self.open_data(_as_rows(data), target, ReadOptions(**read)).outputs()
        if self.classes is not None:
            return self.classes[outputs.argmax(axis=1)]
        return _drop_single_column(outputs)

    @checks_keywords
    def predict_proba(
        self, data: object, target: ColumnNames = None, **read: Unpack[ReadKeywords]
    ) -> np.ndarray:
        """Returns a row for each sample, with the probability of each of `classes`.

        Args:
            data: Anything that `train` takes.
            target: A column of the data that is no input. Only a table without names needs this.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> model.predict_proba({"a": 0, "b": 1}).round().tolist()
            [[0.0, 1.0]]
        """
        if self.classes is None:
            raise SettingError(tr("This model has no classes: use predict, or give Model(..., classes=...)."))
        if self._predicts_lazily(data):
            names = [str(label) for label in self.classes]
            return self._map_partitions(partial(self.predict_proba, target=target, **read), data, names)
        return self.open_data(_as_rows(data), target, ReadOptions(**read)).outputs()

    @checks_keywords
    def predict_table(
        self,
        data: object,
        ahead: int | None = None,
        *,
        target: ColumnNames = None,
        level: float | None = None,
        **read: Unpack[ReadKeywords],
    ) -> "pl.DataFrame":
        """Returns the table that `deltaprop predict` writes, as a Polars frame.

        It has the data's own columns, the predictions with their intervals or probabilities, and a `warning`.

        Args:
            data: Anything that `train` takes.
            ahead: For a series, gives a forecast of this many steps instead.
            level: The share of rows that the intervals are to hold, instead of the one from training.
            target: A column of the data that is no input. Only a table without names needs this.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> model.predict_table(rows).columns[3:]
            ['prediction', 'confidence', 'probability_0', 'probability_1', 'warning']
        """
        import polars as pl

        if ahead is None and self._predicts_lazily(data):
            return self._map_partitions(
                partial(self.predict_table, target=target, level=level, **read), data, []
            )
        return pl.concat(
            self.predict_pieces(data, ahead, target=target, level=level, **read), how="vertical_relaxed"
        )

    @checks_keywords
    def predict_pieces(
        self,
        data: object,
        ahead: int | None = None,
        scheduler: object = None,
        *,
        target: ColumnNames = None,
        level: float | None = None,
        **read: Unpack[ReadKeywords],
    ) -> Iterator["pl.DataFrame"]:
        """Yields `predict_table` a piece at a time, for a table that memory can't hold.

        Args:
            data: Anything that `train` takes.
            ahead: For a series, gives a forecast of this many steps instead.
            level: The share of rows that the intervals are to hold, instead of the one from training.
            scheduler: A Dask scheduler's address or a client, whose workers then predict the pieces.
            target: A column of the data that is no input. Only a table without names needs this.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> [len(piece) for piece in model.predict_pieces(rows)]
            [4]
        """
        with connect(scheduler) as cluster:
            predictor = at_level(self, level).open_data(_as_rows(data), target, ReadOptions(**read), cluster)
            yield from predictor.frames(ahead, cluster)

    @checks_keywords
    def forecast(self, data: object, ahead: int, **read: Unpack[ReadKeywords]) -> np.ndarray:
        """Returns the next values of a series. Several series follow each other.

        Args:
            data: The series so far.
            ahead: The number of steps.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> series = [step % 4 for step in range(60)]
            >>> model = dp.train(series, lags=4, plain=True, epochs=200, seed=0, verbose=False)
            >>> model.forecast(series, ahead=3).round().astype(int).tolist()
            [0, 1, 2]
        """
        return _drop_single_column(self.open_data(data, None, ReadOptions(**read)).forecast(ahead))

    @checks_keywords
    def forecast_table(
        self,
        data: object,
        ahead: int | None = None,
        *,
        level: float | None = None,
        **read: Unpack[ReadKeywords],
    ) -> "pl.DataFrame":
        """Returns a forecast as a Polars frame: the time, any series, `prediction`, `lower` and `upper`.

        Args:
            data: The series so far. Last rows with an empty target are the future, and hold any known values.
            ahead: The number of steps. By default, they are those rows, or else as many as the model learnt.
            level: The share of values that the intervals are to hold, instead of the one from training.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> sales = {"year": range(1985, 2025), "sales": [100 + 3 * n + n % 2 for n in range(40)]}
            >>> model = dp.train(sales, "sales", ahead=2, preset="fast", seed=0, verbose=False)
            >>> model.forecast_table(sales)["year"].to_list()
            [2025, 2026]
        """
        return at_level(self, level).open_data(data, None, ReadOptions(**read)).forecast_frame(ahead)

    @checks_keywords
    def evaluate(
        self, data: object, y: object = None, target: ColumnNames = None, **read: Unpack[ReadKeywords]
    ) -> Scores:
        """Returns `accuracy` or `rmse`, and more. `seen_rows` counts the rows that the model learnt from.

        Args:
            data: Anything that `train` takes.
            y: The truth for each sample, if the data doesn't hold it.
            target: The columns that hold the truth. By default, they are those that the model learnt.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> model.evaluate(rows)
            {'accuracy': 1.0, 'errors': 0, 'rows': 4, 'seen_rows': 4}
        """
        return self.open_data(self._pair(data, y), target, ReadOptions(**read)).evaluate().scores

    @checks_keywords
    def plots(
        self,
        data: object = None,
        *,
        y: object = None,
        target: ColumnNames = None,
        **read: Unpack[ReadKeywords],
    ) -> "Figures":
        """Returns the report's figures in a dictionary, by name. Its `save` writes them all into a folder.

        Args:
            data: The data to score. By default, it is the unseen rows that training scored.
            y: The truth for each sample, if the data doesn't hold it.
            target: The columns that hold the truth. By default, they are those that the model learnt.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> list(model.plots(rows))[:5]
            ['learning', 'samples', 'confusion', 'roc', 'importance']
        """
        from deltaprop.models.reporting import figures_of, make_report

        evaluation = self._evaluation_to_show(data, y, target, ReadOptions(**read))
        return figures_of(make_report(self, self.recipe, evaluation, self.scores))

    @checks_keywords
    def report(
        self,
        path: PathLike,
        data: object = None,
        *,
        y: object = None,
        target: ColumnNames = None,
        **read: Unpack[ReadKeywords],
    ) -> Path:
        """Saves the scores and the figures as one HTML page, and returns its path.

        Args:
            path: The file to write. If its name ends in .xlsx, it is a workbook of the numbers behind them.
            data: The data to score. By default, it is the unseen rows that training scored.
            y: The truth for each sample, if the data doesn't hold it.
            target: The columns that hold the truth. By default, they are those that the model learnt.
            sheet, encoding, header, decimal, dates: How to read a file, as for `train`.

        Example:
            >>> import deltaprop as dp
            >>> rows = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
            >>> model = dp.train(rows, "xor", seed=0, verbose=False)
            >>> model.report("report.html", rows).name
            'report.html'
        """
        from deltaprop.models.reporting import make_report, write_report

        destinations = check_destinations(path, None, None, self._own_files)
        evaluation = self._evaluation_to_show(data, y, target, ReadOptions(**read), path)
        scores = self.scores if data is None else evaluation.scores
        write_report(make_report(self, self.recipe, evaluation, scores), destinations)
        return Path(path).expanduser()

    @checks_keywords
    def inspect(self, sample: ArrayLike) -> Inspection:
        """Returns what the first network makes of one image: its `picture`, `inputs` and `layers`.

        Args:
            sample: The image.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.Model(dp.Network([784, 20, 10]))
            >>> [len(layer) for layer in model.inspect(dp.load_data("mnist").x[0].ravel()).layers]
            [20, 10]
        """
        if self.encoding.kind == "table":
            raise SettingError(tr("inspect is for images, and this model is for a table: use predict_table."))
        x = self.encoding.shaped(np.asarray(sample))[:1]
        inputs = self.encoding.encoder(x)(np.arange(1))[0]
        return Inspection(self.encoding.picture(x), inputs, self.networks[0].layers(inputs))

    @checks_keywords
    def export(self, path: PathLike) -> Path:
        """Writes a form that needs no deltaprop, and returns its path.

        Args:
            path: The file to write. Its name ends in .onnx, .py, .c, .m (MATLAB), .md (the equation) or
                .csv, which chooses the form.

        Example:
            >>> import deltaprop as dp
            >>> dp.Model(dp.Network([2, 4, 1])).export("model.c").name
            'model.c'
        """
        return export(self, Path(path).expanduser(), self._own_files())

    @checks_keywords
    def save(self, path: PathLike, replace: bool = True) -> Path:
        """Saves the model, and returns the path.

        Args:
            path: The file to write.
            replace: With False, a name that is taken gets a number.

        Example:
            >>> import deltaprop as dp
            >>> dp.Model(dp.Network([2, 4, 1])).save("model.safetensors").name
            'model.safetensors'
        """
        if replace:
            files.check_output(path, output_kinds.MODEL, self.data_files)
        self.path = files.write(path, model_to_bytes(ModelContents(self, self.recipe, self.scores)), replace)
        return self.path

    def open_data(
        self, data: object, target: ColumnNames, options: ReadOptions, cluster: Cluster | None = None
    ) -> Predictor:
        """Opens data as the kind that this model takes. The commands and the methods above share this."""
        opener = Opener(options, target, cluster=cluster)
        predictor: Predictor
        if self.encoding.kind == "table" and self._table_schema().lags:
            from deltaprop.models.series_prediction import SeriesPredictor
            from deltaprop.models.table_prediction import open_for_schema

            predictor = SeriesPredictor(self, open_for_schema(data, self._table_schema(), opener))
        elif self.encoding.kind == "table":
            from deltaprop.models.table_prediction import open_table_for

            predictor = open_table_for(self, data, opener)
        else:
            predictor = ImagePredictor(self, opener.open_images(data))
        refuse_unused_options([predictor.source])
        return predictor

    def _own_files(self) -> list[Path]:
        return [self.path, *self.data_files] if self.path else self.data_files

    def _evaluation_to_show(
        self,
        data: object,
        y: object,
        target: ColumnNames,
        options: ReadOptions,
        output: PathLike | None = None,
    ) -> Evaluation:
        """Returns the evaluation of the data or, without any, that of training.

        An `output` that would replace one of the data's files is refused.
        """
        if data is None:
            if y is not None or target is not None or options != ReadOptions():
                raise SettingError(
                    tr("These options describe data, but there is none: give some, or leave them out.")
                )
            if self.evaluation is None:
                raise SettingError(
                    tr("A report needs scored rows, and this model holds none: give some data.")
                )
            return self.evaluation
        predictor = self.open_data(self._pair(data, y), target, options)
        if output is not None:
            check_destinations(output, None, None, predictor.source.files)
        return predictor.evaluate()

    def _pair(self, data: object, y: object) -> object:
        """Returns the data together with its truth, if that was given apart from it."""
        if y is None:
            return data
        if self.encoding.kind == "table" and self._table_schema().lags:
            raise SettingError(tr("A series is scored on its own later values: leave out y."))
        return data, y

    def _predicts_lazily(self, data: object) -> bool:
        """A series can't be predicted one partition at a time, since each row depends on those before it."""
        return is_dask_frame(data) and self.encoding.kind == "table" and not self._table_schema().lags

    def _table_schema(self) -> "Schema":
        from deltaprop.models.table_prediction import table_encoding

        return table_encoding(self).schema

    def _map_partitions(self, predict: Callable[[object], Any], frame: object, names: list[str]) -> Any:
        from deltaprop.models.dask_prediction import map_partitions

        return map_partitions(predict, frame, names)


@checks_keywords
def load(path: PathLike) -> Model:
    """Opens a saved model. The file holds numbers and text only, so opening it runs no code.

    Args:
        path: A file that `Model.save` or `deltaprop train` wrote.

    Example:
        >>> import deltaprop as dp
        >>> path = dp.Model(dp.Network([2, 4, 1])).save("mine.safetensors")
        >>> dp.load(path).networks[0].sizes
        [2, 4, 1]
    """
    path = Path(path).expanduser()
    ensemble, recipe, scores = read_model_file(path)
    model = Model(
        ensemble.networks,
        ensemble.encoding,
        ensemble.classes,
        recipe,
        scores,
        ensemble.fingerprints,
        ensemble.shares,
    )
    model.path = path
    return model


def at_level(model: Model, level: float | None) -> Model:
    """Returns a copy of the model with intervals of another level, if one is given."""
    share = check_level(level)
    if share is None:
        return model
    model = copy.copy(model)
    model.encoding = model.encoding.at_level(share)
    return model


def _as_rows(data: object) -> object:
    """For predicting, a tuple of two rows is those rows.

    Only one that starts with a matrix is a pair (x, y).
    """
    if isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) == 1:
        return list(data)
    return data


def _drop_single_column(outputs: np.ndarray) -> np.ndarray:
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
