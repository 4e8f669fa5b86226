"""This module defines what the page may send to the server, and within which limits."""

from base64 import b64decode
from typing import Annotated, Literal, Self, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from deltaprop.data.read_options import ReadOptions
from deltaprop.language import tr
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.pipeline.options import TrainKeywords

MAX_HIDDEN_LAYERS = 4
MAX_HIDDEN_SIZE = 1024
MAX_EPOCHS = 2000
# The Step tab can draw only a small network.
MAX_STEP_UNITS = 6
MAX_STEP_LAYERS = 3
StepRow = Annotated[list[float], Field(min_length=1, max_length=MAX_STEP_UNITS)]
StepMatrix = Annotated[list[StepRow], Field(min_length=1, max_length=MAX_STEP_UNITS)]

HiddenSize = Annotated[int, Field(ge=1, le=MAX_HIDDEN_SIZE)]
GLYPH_SHAPE = (28, 28)
GLYPH_PATTERN = "^[A-Za-z0-9+/]{1046}==$"  # This is what 28 x 28 bytes look like in Base64.


class _Form(BaseModel):
    """A form refuses unknown fields, and numbers that are not finite."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class FileForm(_Form):
    """This form names an uploaded table, and says how to read it. What is None is detected."""

    upload: str
    sheet: str | None = None
    encoding: str | None = None
    header: int | None = Field(None, ge=0)
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None

    def read_options(self) -> ReadOptions:
        return ReadOptions(self.sheet, self.encoding, self.header, self.decimal, self.dates)


class TableForm(FileForm):
    """This form also says what the table's columns mean. The fields are named as in `train`."""

    target: str
    task: Literal["regression", "classification"] | None = None
    drop: list[str] | None = None
    keep: list[str] | None = None
    split: Literal["random", "time", "group"] | None = None
    time: str | None = None
    group: str | None = None
    ahead: int | None = Field(None, ge=1)
    series: str | None = None
    known: list[str] | None = None

    def keywords(self) -> TrainKeywords:
        """Returns the keywords for `train`, other than the target."""
        return cast(TrainKeywords, self.model_dump(exclude={"upload", "target"}, exclude_none=True))


class NetworkForm(_Form):
    """This form holds a recipe of the user's own."""

    hidden: list[HiddenSize] = Field(max_length=MAX_HIDDEN_LAYERS)
    activation: str
    solver: str
    rate: float | None = Field(None, gt=0)
    dropout: float | None = Field(None, ge=0, lt=1)
    epochs: int = Field(ge=1, le=MAX_EPOCHS)

    def keywords(self) -> TrainKeywords:
        """Returns the keywords for `train`, without those that this network has no use for."""
        unused = set()
        if self.solver in FULL_BATCH_NAMES:
            unused |= {"rate", "dropout"}
        if not self.hidden:
            unused |= {"activation", "dropout"}
        return cast(TrainKeywords, self.model_dump(exclude=unused, exclude_none=True))


class TrainingForm(_Form):
    """This form holds the settings of the Train tab. Without a network, the recipe is automatic."""

    data: Literal["mnist", "xor", "circles", "spirals", "table"]
    table: TableForm | None = None
    network: NetworkForm | None = None
    # With this, MNIST is deskewed and distorted, and the inputs are edge directions instead of pixels.
    directions: bool = False
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if (self.data == "table") != (self.table is not None):
            raise ValueError(tr("A table goes with the data 'table', and only with that."))
        return self

    def keywords(self) -> TrainKeywords:
        """Returns the keywords for `train`, other than the target."""
        keywords = TrainKeywords() if self.table is None else self.table.keywords()
        if self.network is not None:
            keywords |= self.network.keywords()
            uses_directions = self.directions and self.data == "mnist"
            if not uses_directions:
                keywords["plain"] = True
        keywords["seed"] = self.seed
        return keywords


class PredictionForm(FileForm):
    """This form asks for a model's predictions for a table, or for its forecast."""

    model: str
    ahead: int | None = Field(None, ge=1)


class StepForm(_Form):
    """This form holds the network and the one row of the Step tab."""

    weights: list[StepMatrix] = Field(min_length=1, max_length=MAX_STEP_LAYERS)
    biases: list[StepRow] = Field(min_length=1, max_length=MAX_STEP_LAYERS)
    inputs: StepRow
    targets: StepRow
    activation: str
    output: str = "sigmoid"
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


class CellForm(_Form):
    """This form holds one cell of a photographed table, as the user has edited it."""

    text: str = Field(max_length=1000)
    doubtful: bool


class GridsForm(_Form):
    """This form holds the tables of one photo. Each table is a list of rows."""

    tables: list[list[list[CellForm]]] = Field(min_length=1)
