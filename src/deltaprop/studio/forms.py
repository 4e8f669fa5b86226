"""What the page may ask for, with its limits."""

from base64 import b64decode
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from deltaprop.maths.optimizers import FULL_BATCH_NAMES

Row = Annotated[list[float], Field(min_length=1, max_length=6)]
Matrix = Annotated[list[Row], Field(min_length=1, max_length=6)]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class TrainingForm(_Form):
    data: Literal["mnist", "xor", "circles", "spirals", "table"]
    target: str | None = None
    directions: bool = False  # of MNIST: deskewed, distorted and as edge directions, instead of pixels
    hidden: list[Annotated[int, Field(ge=1, le=1024)]] = Field(max_length=4)
    activation: str
    solver: str
    rate: float = Field(gt=0)
    dropout: float = Field(0, ge=0, lt=1)
    epochs: int = Field(ge=1, le=2000)
    seed: int = Field(0, ge=0)

    def options(self) -> dict[str, Any]:
        """For `train`."""
        unused = {"data", "directions", *(("rate", "dropout") if self.solver in FULL_BATCH_NAMES else ())}
        options = self.model_dump(exclude=unused, exclude_none=True)
        return options | ({} if self.directions and self.data == "mnist" else {"plain": True})


class StepForm(_Form):
    weights: list[Matrix] = Field(min_length=1, max_length=3)
    biases: list[Row] = Field(min_length=1, max_length=3)
    inputs: Row
    targets: Row
    activation: str
    loss: str
    rate: float


class SampleForm(_Form):
    label: str = Field(min_length=1, max_length=20)
    glyph: str = Field(pattern="^[A-Za-z0-9+/]{1046}==$")

    @property
    def pixels(self) -> np.ndarray:
        return np.frombuffer(b64decode(self.glyph), np.uint8).reshape(28, 28)


class SamplesForm(_Form):
    samples: list[SampleForm] = Field(min_length=1, max_length=20_000)
