"""The routes. None takes a path."""

from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

import deltaprop as dp
from deltaprop.errors import SettingError
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES
from deltaprop.studio import drawing, forms
from deltaprop.studio.guard import MAX_REQUEST_BYTES, Guard
from deltaprop.studio.toys import toy_csv
from deltaprop.studio.trainer import Trainer

PAGE = Path(__file__).parent / "page"
# Windows' registry may give scripts a type that browsers refuse.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


async def _body(request: Request) -> bytes:
    return await request.body()


Content = Annotated[bytes, Depends(_body)]


def _download(content: bytes | str, name: str) -> Response:
    return Response(
        content,
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


async def _complain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        names = [part for part in first["loc"] if isinstance(part, str)]
        return JSONResponse({"error": f"{names[-1]}: {first['msg']}."}, 400)
    return JSONResponse({"error": str(error)}, 400)


def _add_drawing(app: FastAPI, trainer: Trainer) -> None:
    def model_for(reader: str) -> dp.Model | None:
        if reader == "trained" and trainer.digit_model is None:
            raise SettingError("There is no model of yours yet: train one on MNIST.")
        return trainer.digit_model if reader == "trained" else None

    @app.post("/api/read")
    def read(content: Content, reader: str = "digits", photo: bool = False) -> Response:
        return JSONResponse(drawing.reading_of(content, reader, model_for(reader), photo))

    @app.post("/api/inspect")
    def inspect(sample: forms.SampleForm, reader: str = "digits") -> dict[str, Any]:
        return drawing.insides(sample.pixels, model_for(reader))

    @app.post("/api/samples/check")
    def check(sample: forms.SampleForm) -> None:
        drawing.check_label(sample.label)

    @app.post("/api/samples")
    def samples(form: forms.SamplesForm) -> Response:
        return _download(drawing.class_folders(form.samples), "samples.zip")


def _add_training(app: FastAPI, trainer: Trainer) -> None:
    @app.post("/api/table")
    def table(content: Content, name: str) -> dict[str, Any]:
        return trainer.accept_table(name, content)

    @app.get("/api/toy/{name}")
    def toy(name: Literal["xor", "circles", "spirals"]) -> Response:
        return _download(toy_csv(name), f"{name}.csv")

    @app.post("/api/run")
    def start(wish: forms.TrainingForm) -> None:
        trainer.start(wish)

    @app.get("/api/run")
    def state(since: int = -1) -> Response:
        return JSONResponse(None if trainer.state["version"] == since else trainer.state)

    @app.post("/api/run/{word}")
    def command(word: Literal["pause", "resume", "stop"]) -> None:
        trainer.command(word)

    @app.get("/api/model")
    def model() -> Response:
        trainer.check_model()
        return _download(trainer.model_file.read_bytes(), "model.safetensors")

    @app.get("/api/report")
    def report() -> Response:
        return _download(trainer.report(), "report.html")


def make_app(trainer: Trainer, port: int) -> FastAPI:
    app = FastAPI(
        openapi_url=None, exception_handlers={dp.DeltapropError: _complain, RequestValidationError: _complain}
    )
    app.add_middleware(Guard, port=port)
    _add_drawing(app, trainer)
    _add_training(app, trainer)
    files = {path.name: path for path in PAGE.iterdir() if path.suffix in _TYPES}

    @app.get("/api/choices")
    def choices() -> dict[str, Any]:
        activations = [name for name, each in ACTIVATIONS.items() if name == each.name and name != "softmax"]
        return {
            "activations": activations,
            "solvers": list(SOLVER_NAMES),
            "full_batch": list(FULL_BATCH_NAMES),
            "most_bytes": MAX_REQUEST_BYTES,
        }

    @app.post("/api/step")
    def step(form: forms.StepForm) -> dict[str, Any]:
        sizes = [len(form.inputs), *map(len, form.biases)]
        net = dp.Network(sizes, form.activation, "sigmoid", form.loss, dtype="float64", engine="reference")
        net.weights, net.biases = form.weights, form.biases
        explanation = dp.explain(net, form.inputs, form.targets, form.rate, digits=4)
        return explanation.as_dict() | {"stages": [lines for _, lines in explanation.worked()[2:]]}

    @app.get("/")
    @app.get("/{name}")
    def page(name: str = "index.html") -> Response:
        path = files.get(name)
        return (
            Response(path.read_bytes(), media_type=_TYPES[path.suffix]) if path else Response(status_code=404)
        )

    return app
