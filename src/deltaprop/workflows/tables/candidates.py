"""The kinds of network to try on a table. They follow its size, never its name."""

import math
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from deltaprop.checks import check_count
from deltaprop.maths.optimizers import FULL_BATCH_NAMES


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
    """Each candidate validates on `tried` of the `folds`. The best then train `copies` on all rows."""

    candidates: list[Candidate]
    folds: int = 0
    tried: int = 0
    copies: int = 0


# Chosen by cross-validation on two dozen public tables.
FEWEST_TO_VALIDATE = 25  # distinct rows
MANY_ROWS = 8000  # from here a deep network wins, and rarely overfits
HUGE = 200_000  # and from here one try is enough
JACOBIAN_WORK = 1e8  # rows times outputs times the square of the weights, at most, in an iteration of br
EFFORTS = {"fast": 0.35, "default": 1.0, "best": 3.0}


def linear(shape: Shape) -> Candidate:
    candidate = Candidate((), "identity", "br", 30)
    return candidate if affordable(candidate, shape, 3) else replace(candidate, solver="lbfgs", epochs=100)


def smooth(shape: Shape, effort: float) -> Candidate | None:
    """MATLAB's kind of network: hard to beat on smooth functions with little noise."""
    sizes = [size for size in (16, 10, 6) if size == 6 or size * (shape.smooth_width + 2) < shape.rows / 4]
    candidates = [Candidate((size,), "tanh", "br", round(120 * effort**0.5)) for size in sizes]
    return next((each for each in candidates if affordable(each, shape, effort)), None)


def deep(shape: Shape, effort: float, ramps: bool = True) -> Candidate:
    ramps &= shape.width > shape.smooth_width
    if shape.rows >= MANY_ROWS:
        epochs, batch = (
            math.ceil(max(6e5 / shape.rows, min(6, 3e7 / shape.rows)) * effort),
            128 if shape.rows < HUGE else 512,
        )
        rate, dropout = (0.012, 0.1) if shape.classifies else (0.006, 0.0)
        return Candidate((256, 256, 128), "gelu", "adamw", epochs, batch, rate, 0.05, dropout, ramps)
    batch, epochs = (
        int(np.clip(shape.rows // 16, 8, 128)),
        round(float(np.clip(1e5 / shape.rows, 30, 80)) * effort),
    )
    rate, decay = (0.006, 0.1) if ramps else (0.01, 0.5)
    return Candidate((128, 64), "silu", "adamw", epochs, batch, rate, decay, 0.1 * shape.classifies, ramps)


def affordable(candidate: Candidate, shape: Shape, effort: float) -> bool:
    weights = candidate.weights(shape)
    return max(shape.rows * shape.outputs, 2 * weights) * weights**2 <= JACOBIAN_WORK * effort


def choose(shape: Shape, distinct_rows: int, preset: str, plain: bool, given: dict[str, Any]) -> Portfolio:
    effort, folds, copies = EFFORTS[preset], *{"fast": (3, 1), "default": (5, 2), "best": (10, 6)}[preset]
    if distinct_rows < FEWEST_TO_VALIDATE:
        patient = {} if given.get("solver") in FULL_BATCH_NAMES else {"epochs": 500, "weight_decay": 0.01}
        return Portfolio([_as_given(shape, 1, patient | {"dropout": 0.0} | given)], copies=1 if plain else 3)
    if given or plain:
        candidate = _as_given(shape, effort, given)
        if plain or (shape.rows >= MANY_ROWS and candidate.solver not in FULL_BATCH_NAMES):
            return Portfolio([candidate], copies=1 if plain else copies)
        return Portfolio([candidate], folds, folds)
    deep_ones = list(dict.fromkeys(deep(shape, effort, ramps) for ramps in (True, False)))
    if shape.rows >= HUGE:
        return Portfolio(deep_ones[:1], copies=max(1, copies // 2))
    if shape.rows >= MANY_ROWS:
        return Portfolio([*deep_ones, linear(shape)], 10, 1, copies)
    return Portfolio(
        [each for each in (*deep_ones, smooth(shape, effort), linear(shape)) if each], folds, folds
    )


def for_large(shape: Shape, preset: str, plain: bool, given: dict[str, Any]) -> Portfolio:
    """For rows that are streamed, which leaves no room for folds."""
    candidate = _as_given(shape, EFFORTS[preset], given) if given or plain else deep(shape, EFFORTS[preset])
    return Portfolio([candidate], copies=3 if preset == "best" and not plain else 1)


def _as_given(shape: Shape, effort: float, given: dict[str, Any]) -> Candidate:
    usual, solver = deep(shape, effort, ramps=False), given.get("solver", "adamw")
    if solver in FULL_BATCH_NAMES:
        usual = Candidate((10,), "tanh", solver, 200 if solver in ("lm", "br") else 1000)
    elif solver == "sgd":
        rate = 0.01 * math.sqrt(min(check_count("batch", given.get("batch", usual.batch)), 64))
        usual = replace(usual, rate=float(f"{rate:.2g}"), epochs=3 * usual.epochs)
    if solver != "adamw" or "hidden" in given:  # the usual regularisation suits the usual network
        usual = replace(usual, weight_decay=0.01 * (solver == "adamw"), dropout=0.0)
    return replace(usual, **given)
