"""The kinds of network to try on a table. They follow its size, never its name."""

from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from deltaprop.maths.rules import FULL_BATCH_NAMES


@dataclass(frozen=True)
class Candidate:
    hidden: tuple[int, ...]
    activation: str
    solver: str
    epochs: int
    batch: int | None = None
    rate: float | None = None
    weight_decay: float = 0.0
    dropout: float = 0.0
    ramps: bool = False  # whether it gets those features too
    loss: str | None = None
    label_smoothing: float = 0.0

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "hidden": list(self.hidden)}

    def sizes(self, shape: "Shape") -> list[int]:
        return [shape.width if self.ramps else shape.smooth_width, *self.hidden, shape.outputs]

    def weights(self, shape: "Shape") -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes(shape)))

    def __str__(self) -> str:
        layers = f"hidden {'-'.join(map(str, self.hidden))} {self.activation}" if self.hidden else "linear"
        steps = {
            "epochs": self.epochs,
            "batch": self.batch,
            "rate": self.rate,
            "weight decay": self.weight_decay,
        }
        steps = (
            {"iterations": self.epochs}
            if self.solver in FULL_BATCH_NAMES
            else steps | {"dropout": self.dropout}
        )
        settings = [f"{name} {value:g}" for name, value in steps.items() if value]
        return ", ".join([layers, self.solver, *settings, *["with ramps"] * self.ramps])


class Shape(NamedTuple):
    rows: int
    smooth_width: int
    width: int
    outputs: int
    classifies: bool


class Portfolio(NamedTuple):
    """With folds, each candidate trains once for each, and validates on it. Else on all rows, `copies` times."""

    candidates: list[Candidate]
    folds: int
    copies: int = 1


FEWEST_TO_VALIDATE = 25  # distinct rows
MANY_ROWS = 8000  # from here one kind of network wins, and rarely overfits
JACOBIAN_WORK = 1.5e8  # rows times outputs times the square of the weights, at most, in an iteration of br
EFFORTS = {"fast": 0.35, "default": 1.0, "best": 3.0}


def linear(shape: Shape) -> Candidate:
    candidate = Candidate((), "identity", "br", 40)
    return candidate if affordable(candidate, shape, 20) else replace(candidate, solver="lbfgs", epochs=100)


def smooth(shape: Shape, effort: float) -> Candidate | None:
    """MATLAB's kind of network, as large as is quick: unbeatable on smooth functions with little noise."""
    sizes = [(16, 12), (12, 8), (8, 6), (8,), (5,)]
    candidates = [Candidate(hidden, "tanh", "br", round(120 * effort**0.5)) for hidden in sizes]
    return next((each for each in candidates if affordable(each, shape, effort)), None)


def deep(shape: Shape, effort: float) -> Candidate:
    has_ramps = shape.width > shape.smooth_width
    if shape.rows >= MANY_ROWS:
        epochs = int(np.clip(1.0e6 * effort / shape.rows, 4 * effort, 300)) or 1
        return Candidate(
            (256, 256, 128),
            "silu",
            "adamw",
            epochs,
            128 if shape.rows < 1e5 else 512,
            0.006,
            0.05,
            0.1,
            has_ramps,
        )
    batch = int(np.clip(shape.rows // 16, 8, 128))
    epochs = round(float(np.clip(1e5 / shape.rows, 30, 80)) * effort)
    return Candidate((128, 64), "silu", "adamw", epochs, batch, 0.01, 0.1, 0.1, has_ramps)


def affordable(candidate: Candidate, shape: Shape, effort: float) -> bool:
    weights = candidate.weights(shape)
    return max(shape.rows * shape.outputs, 2 * weights) * weights**2 <= JACOBIAN_WORK * effort


def choose(shape: Shape, distinct_rows: int, preset: str, plain: bool, given: dict[str, Any]) -> Portfolio:
    effort = EFFORTS[preset]
    if given or plain:
        candidates = [_as_given(shape, effort, given)]
    elif shape.rows >= MANY_ROWS:
        candidates = [deep(shape, effort)]
    else:
        main = deep(shape, effort)
        others = [smooth(shape, effort), replace(main, ramps=False), main, linear(shape)]
        candidates = list(dict.fromkeys(each for each in others if each))
    if distinct_rows < FEWEST_TO_VALIDATE:
        few = (
            candidates[0]
            if given
            else replace(deep(shape, 1), ramps=False, epochs=500, dropout=0.0, weight_decay=0.01)
        )
        return Portfolio([few], 0, 1 if plain else 3)
    if plain or (shape.rows >= MANY_ROWS and candidates[0].solver not in FULL_BATCH_NAMES):
        return Portfolio(candidates, 0, 1 if plain else {"fast": 1, "default": 2, "best": 6}[preset])
    return Portfolio(candidates, {"fast": 3, "default": 5, "best": 10}[preset])


def _as_given(shape: Shape, effort: float, given: dict[str, Any]) -> Candidate:
    usual = replace(deep(shape, effort), ramps=False)
    solver = given.get("solver", "adamw")
    if solver in FULL_BATCH_NAMES:
        usual = Candidate((10,), "tanh", solver, 200 if solver in ("lm", "br") else 1000)
    elif solver == "sgd":
        usual = replace(
            usual,
            rate=0.01 * float(np.sqrt(min(given.get("batch", usual.batch), 64))),
            epochs=3 * usual.epochs,
        )
    usual = usual if solver == "adamw" else replace(usual, weight_decay=0.0)
    return replace(usual, **({"dropout": 0.0} if "hidden" in given else {}) | given)
