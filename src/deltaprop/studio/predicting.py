"""This module applies a model to an uploaded table, for the page to show or to download."""

import threading
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import deltaprop as dp
from deltaprop.arithmetic import ceil_div
from deltaprop.data.writing import write_table
from deltaprop.errors import DataError
from deltaprop.language import tr
from deltaprop.models.table_prediction import table_encoding
from deltaprop.studio.forms import PredictionForm
from deltaprop.studio.uploads import Upload
from deltaprop.studio.views import JsonObject, first_rows

MAX_SHOWN_ROWS = 100
MAX_SHOWN_CELLS = 10_000
_WARNINGS_LOCK = threading.Lock()  # Python has one record of warnings for all threads.


def open_table_model(upload: Upload) -> dp.Model:
    with upload.named_in_errors():
        model = dp.load(upload.path)
    if model.encoding.kind != "table":
        raise DataError(
            tr(
                "{upload_name} is a model for pictures: choose one that was trained on a table.",
                upload_name=upload.name,
            )
        )
    return model


def describe_model(model: dp.Model) -> JsonObject:
    """Returns what the page must know to ask for predictions."""
    schema = table_encoding(model).schema
    return {"targets": schema.target_names, "inputs": schema.input_names, "forecasts": schema.lags > 0}


def preview_predictions(model: dp.Model, table: Upload, form: PredictionForm) -> JsonObject:
    """Returns the first predictions, and what the user should know about all of them."""
    predictions, notes = _predict(model, table, form, for_sheet=False)
    doubtful_rows = predictions["warning"].count() if "warning" in predictions else 0
    shown_rows = min(MAX_SHOWN_ROWS, ceil_div(MAX_SHOWN_CELLS, predictions.width))
    return first_rows(predictions, shown_rows) | {"notes": notes, "doubtful_rows": doubtful_rows}


def predictions_file(model: dp.Model, table: Upload, form: PredictionForm, ending: str) -> bytes:
    """Returns the file that `deltaprop predict` would write. The `ending` is "xlsx" or "csv"."""
    predictions, _ = _predict(model, table, form, for_sheet=ending == "xlsx")
    with TemporaryDirectory(dir=table.path.parent) as folder:
        return write_table(Path(folder, f"predictions.{ending}"), [predictions]).read_bytes()


def _predict(
    model: dp.Model, table: Upload, form: PredictionForm, for_sheet: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Returns the predictions, and the warnings that the command would print."""
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught, table.named_in_errors():
        warnings.simplefilter("always", UserWarning)
        predictor = model.open_data(table.path, None, form.read_options())
        frames = predictor.frames(form.ahead, None, for_sheet)
        predictions = pl.concat(frames, how="vertical_relaxed")
    notes = [table.rename_in(str(warning.message)) for warning in caught if warning.category is UserWarning]
    return predictions, list(dict.fromkeys(notes))
