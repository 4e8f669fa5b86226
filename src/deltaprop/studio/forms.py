"""This module defines what the page may send to the server, and within which limits."""

from base64 import b64decode
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from deltaprop.maths.optimizers import FULL_BATCH_NAMES

# The Step tab can draw only a small network.
MAX_STEP_UNITS = 6
MAX_STEP_LAYERS = 3
StepRow = Annotated[list[float], Field(min_length=1, max_length=MAX_STEP_UNITS)]
StepMatrix = Annotated[list[StepRow], Field(min_length=1, max_length=MAX_STEP_UNITS)]

HiddenSize = Annotated[int, Field(ge=1, le=1024)]
GLYPH_SHAPE = (28, 28)
GLYPH_PATTERN = "^[A-Za-z0-9+/]{1046}==$"  # This is what 28 x 28 bytes look like in Base64.


class _Form(BaseModel):
    """A form refuses unknown fields, and numbers that are not finite."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class TrainingForm(_Form):
    """This form holds the settings of the Train tab."""

    data: Literal["mnist", "xor", "circles", "spirals", "table"]
    target: str | None = None
    # With this, MNIST is deskewed and distorted, and the inputs are edge directions instead of pixels.
    directions: bool = False
    hidden: list[HiddenSize] = Field(max_length=4)
    activation: str
    solver: str
    rate: float = Field(gt=0)
    dropout: float = Field(0, ge=0, lt=1)
    epochs: int = Field(ge=1, le=2000)
    seed: int = Field(0, ge=0)

    def train_options(self) -> dict[str, Any]:
        """Returns the settings as keywords for `train`."""
        unused = {"data", "directions"}
        if self.solver in FULL_BATCH_NAMES:
            unused |= {"rate", "dropout"}
        options = self.model_dump(exclude=unused, exclude_none=True)
        uses_directions = self.directions and self.data == "mnist"
        if not uses_directions:
            options["plain"] = True
        return options


class StepForm(_Form):
    """This form holds the network and the one row of the Step tab."""

    weights: list[StepMatrix] = Field(min_length=1, max_length=MAX_STEP_LAYERS)
    biases: list[StepRow] = Field(min_length=1, max_length=MAX_STEP_LAYERS)
    inputs: StepRow
    targets: StepRow
    activation: str
    loss: str
    rate: float


class SampleForm(_Form):
    """This form holds one character from the Draw tab, with its label."""

    label: str = Field(min_length=1, max_length=20)
    glyph: str = Field(pattern=GLYPH_PATTERN)

    @property
    def pixels(self) -> np.ndarray:
        """Returns the glyph as a square of bytes."""
        return np.frombuffer(b64decode(self.glyph), np.uint8).reshape(GLYPH_SHAPE)


class SamplesForm(_Form):
    """This form holds all the characters that the user has labelled."""

    samples: list[SampleForm] = Field(min_length=1, max_length=20_000)
