"""This module defines the routes of the server. No route takes the path of a file from the browser."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

import deltaprop as dp
from deltaprop.errors import SettingError
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES
from deltaprop.studio import drawing
from deltaprop.studio.forms import SampleForm, SamplesForm, StepForm, TrainingForm
from deltaprop.studio.guard import MAX_REQUEST_BYTES, Guard
from deltaprop.studio.toys import toy_csv
from deltaprop.studio.trainer import Trainer
from deltaprop.studio.views import JsonObject

PAGE = Path(__file__).parent / "page"
# The types are listed here because the registry of Windows may give scripts a type that browsers refuse.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


async def _read_body(request: Request) -> bytes:
    return await request.body()


# FastAPI gives an argument of this type the bytes that were uploaded.
Upload = Annotated[bytes, Depends(_read_body)]


def make_app(trainer: Trainer, port: int) -> FastAPI:
    """Returns the web application. It answers only requests that are addressed to `port`."""
    app = FastAPI(openapi_url=None)
    app.add_exception_handler(dp.DeltapropError, _error_response)
    app.add_exception_handler(RequestValidationError, _error_response)
    app.add_middleware(Guard, port=port)
    _add_draw_routes(app, trainer)
    _add_train_routes(app, trainer)
    _add_step_route(app)
    _add_page_routes(app)
    return app


async def _error_response(request: Request, error: Exception) -> Response:
    """Turns an error into a message that the page can show."""
    message = str(error)
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        # The location of the error is a path of field names and list positions.
        field_names = [part for part in first_error["loc"] if isinstance(part, str)]
        message = f"{field_names[-1]}: {first_error['msg']}."
    return JSONResponse({"error": message}, 400)


def _download(content: bytes | str, name: str) -> Response:
    """Returns a response that the browser saves as a file."""
    return Response(
        content,
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _add_draw_routes(app: FastAPI, trainer: Trainer) -> None:
    def chosen_model(reader: str) -> dp.Model | None:
        """Returns the user's own model, or None if `reader` names an alphabet of the built-in one."""
        if reader != "trained":
            return None
        if trainer.digit_model is None:
            raise SettingError("There is no model of yours yet: train one on MNIST.")
        return trainer.digit_model

    @app.post("/api/read")
    def read(content: Upload, reader: str = "digits", photo: bool = False) -> Response:
        return JSONResponse(drawing.read_picture(content, reader, chosen_model(reader), photo))

    @app.post("/api/inspect")
    def inspect(sample: SampleForm, reader: str = "digits") -> JsonObject:
        return drawing.inspect_glyph(sample.pixels, chosen_model(reader))

    @app.post("/api/samples/check")
    def check_sample(sample: SampleForm) -> None:
        drawing.check_label(sample.label)

    @app.post("/api/samples")
    def download_samples(form: SamplesForm) -> Response:
        return _download(drawing.zip_samples(form.samples), "samples.zip")


def _add_train_routes(app: FastAPI, trainer: Trainer) -> None:
    @app.post("/api/table")
    def upload_table(content: Upload, name: str) -> JsonObject:
        return trainer.accept_table(name, content)

    @app.get("/api/toy/{name}")
    def download_toy(name: Literal["xor", "circles", "spirals"]) -> Response:
        return _download(toy_csv(name), f"{name}.csv")

    @app.post("/api/run")
    def start(form: TrainingForm) -> None:
        trainer.start(form)

    @app.get("/api/run")
    def get_state(since: int = -1) -> Response:
        """Returns the state of the run, or null if the page already has this version of it."""
        state = trainer.state
        return JSONResponse(None if state["version"] == since else state)

    @app.post("/api/run/{word}")
    def send_command(word: Literal["pause", "resume", "stop"]) -> None:
        trainer.send_command(word)

    @app.get("/api/model")
    def download_model() -> Response:
        trainer.check_model()
        return _download(trainer.model_file.read_bytes(), "model.safetensors")

    @app.get("/api/report")
    def download_report() -> Response:
        return _download(trainer.report(), "report.html")


def _add_step_route(app: FastAPI) -> None:
    @app.post("/api/step")
    def step(form: StepForm) -> JsonObject:
        sizes = [len(form.inputs)] + [len(biases) for biases in form.biases]
        net = dp.Network(sizes, form.activation, "sigmoid", form.loss, dtype="float64", engine="reference")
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
        """Returns what the page offers in its menus."""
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
        }

    @app.get("/")
    @app.get("/{name}")
    def get_file(name: str = "index.html") -> Response:
        if name not in files:
            return Response(status_code=404)
        path = files[name]
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])
