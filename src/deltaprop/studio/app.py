"""This module defines the routes of the server. No route takes the path of a file from the browser."""

from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

import deltaprop as dp
from deltaprop.language import current_language
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES
from deltaprop.studio import drawing, forms, predicting, tables
from deltaprop.studio.guard import MAX_REQUEST_BYTES, Access, Guard
from deltaprop.studio.page_language import LanguageOfRequest, page_texts
from deltaprop.studio.runs import TrainingRuns
from deltaprop.studio.toys import toy_csv
from deltaprop.studio.uploads import GoneError, Uploads
from deltaprop.studio.views import JsonObject

PAGE = Path(__file__).parent / "page"
# The types are listed here because the registry of Windows may give scripts a type that browsers refuse.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
MAX_CACHED_MODELS = 4


async def _read_body(request: Request) -> bytes:
    return await request.body()


# FastAPI gives an argument of this type the bytes that were sent.
Content = Annotated[bytes, Depends(_read_body)]


def make_app(uploads: Uploads, runs: TrainingRuns, access: Access) -> FastAPI:
    """Returns the web application. It answers only the requests that `access` allows."""
    app = FastAPI(openapi_url=None)
    app.add_exception_handler(dp.DeltapropError, _error_response)
    app.add_exception_handler(RequestValidationError, _error_response)
    app.add_middleware(Guard, access=access)
    app.add_middleware(LanguageOfRequest, default=current_language())
    _add_upload_route(app, uploads)
    _add_draw_routes(app, uploads)
    _add_table_routes(app, uploads)
    _add_run_routes(app, runs)
    _add_step_route(app)
    _add_page_routes(app)
    return app


async def _error_response(request: Request, error: Exception) -> Response:
    """Turns an error into a message or, if a form was refused, into the name of its field."""
    if isinstance(error, RequestValidationError):
        # The location of an error is a path of field names and list positions.
        field_names = [part for part in error.errors()[0]["loc"] if isinstance(part, str)]
        return JSONResponse({"field": field_names[-1]}, HTTPStatus.BAD_REQUEST)
    status = HTTPStatus.GONE if isinstance(error, GoneError) else HTTPStatus.BAD_REQUEST
    return JSONResponse({"error": str(error)}, status)


def _download(content: bytes | str) -> Response:
    """Returns a response that is only to be saved. The page gives the file its name."""
    headers = {"Content-Disposition": "attachment"}
    return Response(content, media_type="application/octet-stream", headers=headers)


def _add_upload_route(app: FastAPI, uploads: Uploads) -> None:
    @app.post("/api/uploads")
    def upload(content: Content, name: str) -> JsonObject:
        kept = uploads.add(name, content)
        return {"id": kept.id, "name": kept.name}


def _add_draw_routes(app: FastAPI, uploads: Uploads) -> None:
    @lru_cache(MAX_CACHED_MODELS)  # Every move of the pen needs the model.
    def load_model(model_id: str | None) -> dp.Model | None:
        if model_id is None:
            return None
        file = uploads.find(model_id)
        with file.named_in_errors():
            return dp.load(file.path)

    @app.post("/api/read")
    def read_drawing(content: Content, alphabet: str = "digits", model: str | None = None) -> Response:
        return JSONResponse(drawing.read_drawing(content, alphabet, load_model(model)))

    @app.get("/api/photos/{photo}")
    def read_photo(
        photo: str, alphabet: str = "digits", model: str | None = None, table: bool = False
    ) -> Response:
        return JSONResponse(drawing.read_photo(uploads.find(photo), alphabet, load_model(model), table))

    @app.post("/api/inspect")
    def inspect(sample: forms.SampleForm, model: str | None = None) -> JsonObject:
        return drawing.inspect_glyph(sample.pixels, load_model(model))

    @app.post("/api/samples/check")
    def check_sample(sample: forms.SampleForm) -> None:
        drawing.check_label(sample.label)

    @app.post("/api/samples")
    def download_samples(form: forms.SamplesForm) -> Response:
        return _download(drawing.zip_samples(form.samples))

    @app.post("/api/grids")
    def download_grids(form: forms.GridsForm) -> Response:
        return _download(drawing.grids_as_workbook(form.tables))


def _add_table_routes(app: FastAPI, uploads: Uploads) -> None:
    @app.get("/api/toy/{name}")
    def download_toy(name: Literal["xor", "circles", "spirals"]) -> Response:
        return _download(toy_csv(name))

    @app.post("/api/table")
    def describe_table(form: forms.FileForm) -> JsonObject:
        return tables.describe_table(uploads.find(form.upload), form.read_options())

    @app.post("/api/inference")
    def describe_inference(form: forms.TableForm) -> JsonObject:
        return tables.describe_inference(uploads.find(form.upload), form)

    @app.get("/api/models/{model}")
    def describe_model(model: str) -> JsonObject:
        return predicting.describe_model(predicting.open_table_model(uploads.find(model)))

    @app.post("/api/predictions")
    def predict(form: forms.PredictionForm, ending: Literal["xlsx", "csv"] | None = None) -> Response:
        """Returns all the predictions as a file or, without an ending, the first ones for the page."""
        model = predicting.open_table_model(uploads.find(form.model))
        table = uploads.find(form.upload)
        if ending is None:
            return JSONResponse(predicting.preview_predictions(model, table, form))
        return _download(predicting.predictions_file(model, table, form, ending))


def _add_run_routes(app: FastAPI, runs: TrainingRuns) -> None:
    @app.post("/api/runs")
    def start(form: forms.TrainingForm) -> Response:
        return JSONResponse(runs.start(form).state)

    @app.get("/api/runs/{run}")
    def get_state(run: str, since: int = -1) -> Response:
        """Returns the state of the run, or null if the page already has this version of it."""
        state = runs.find(run).state
        return JSONResponse(None if state["version"] == since else state)

    @app.post("/api/runs/{run}/{command}")
    def send_command(run: str, command: Literal["pause", "resume", "stop"]) -> None:
        runs.find(run).send_command(command)

    @app.get("/api/runs/{run}/model")
    def download_model(run: str) -> Response:
        return _download(runs.find(run).model())

    @app.get("/api/runs/{run}/report")
    def download_report(run: str) -> Response:
        return _download(runs.find(run).report())


def _add_step_route(app: FastAPI) -> None:
    @app.post("/api/step")
    def step(form: forms.StepForm) -> JsonObject:
        sizes = [len(form.inputs)] + [len(biases) for biases in form.biases]
        net = dp.Network(sizes, form.activation, form.output, form.loss, dtype="float64", engine="reference")
        net.weights = form.weights
        net.biases = form.biases
        explanation = dp.explain(net, form.inputs, form.targets, form.rate, digits=4)
        # The first two sections only list the numbers that the page has sent.
        stages = [equations for _, equations in explanation.worked()[2:]]
        return explanation.as_dict() | {"stages": stages}


def _add_page_routes(app: FastAPI) -> None:
    files = {path.name: path for path in PAGE.iterdir() if path.suffix in _MEDIA_TYPES}

    @app.get("/api/choices")
    def get_choices() -> JsonObject:
        """Returns what the page offers in its menus, and the limits that it checks."""
        activations = []
        for name, activation in ACTIVATIONS.items():
            is_alias = name != activation.name
            if not is_alias and name != "softmax":  # Softmax is only meant for the last layer.
                activations.append(name)
        return {
            "activations": activations,
            "solvers": list(SOLVER_NAMES),
            "full_batch": list(FULL_BATCH_NAMES),
            "max_bytes": MAX_REQUEST_BYTES,
            "max_layers": forms.MAX_HIDDEN_LAYERS,
            "max_units": forms.MAX_HIDDEN_SIZE,
            "max_epochs": forms.MAX_EPOCHS,
        }

    @app.get("/texts.json")
    def get_texts() -> JsonObject:
        return {"language": current_language(), "texts": page_texts()}

    @app.get("/")
    @app.get("/{name}")
    def get_file(name: str = "index.html") -> Response:
        if name not in files:
            return Response(status_code=HTTPStatus.NOT_FOUND)
        path = files[name]
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])
