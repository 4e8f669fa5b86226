"""A recipe says how to build and train one network. A plan says which recipes make an ensemble."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypedDict

from deltaprop.language import tr
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.network import Network
from deltaprop.training.weight_search import WeightSearch

PRESETS = ("fast", "default", "best")
KERNEL_SOLVER = "kernel"  # This marks a table's kernel network, whose weights are solved for.


class DataShape(NamedTuple):
    """These are the sizes of the encoded training data, from which the recipes follow."""

    row_count: int
    inputs: int  # This counts the features that every network gets.
    piecewise_inputs: int  # This counts the piecewise-linear features, which come after them.
    outputs: int
    classifies: bool


class SolverKeywords(TypedDict, total=False):
    """These options of `Network.fit` apply to some solvers only."""

    batch: int | None
    rate: float | None
    schedule: str
    weight_decay: float
    betas: tuple[float, float]
    l2: float


@dataclass(frozen=True)
class Recipe:
    """The fields mean what the options of the same names mean in `Network` and `Network.fit`.

    The defaults are those that suit tables.
    """

    hidden: tuple[int, ...]
    activation: str
    solver: str
    epochs: int
    batch: int | None = None  # A full-batch solver has no batch and no rate.
    rate: float | None = None
    weight_decay: float = 0.0
    dropout: float = 0.0
    loss: str | None = None  # By default it is the cross-entropy for classes, and else the squared error.
    label_smoothing: float = 0.0
    init: str = "glorot_uniform"
    init_search: WeightSearch | None = None  # With the init "ga" or "pso", this has its settings.
    schedule: str = "one_cycle"
    betas: tuple[float, float] = (0.9, 0.95)
    piecewise_linear: bool = False  # This says whether the network gets a table's piecewise-linear features.
    first_features: int | None = None  # If this is given, the network gets only so many of the features.
    distortion: float = 0.0  # This says how strongly images are distorted, afresh in each epoch.
    max_loss: float | None = None  # An epoch with a higher loss than this counts as divergence.
    screens: bool = False  # A kernel network may use only the features that go most with the targets.
    stops_early: bool = True  # Otherwise the last epoch's weights are kept, whatever validation says.

    @property
    def is_full_batch(self) -> bool:
        return self.solver in FULL_BATCH_NAMES

    def layer_sizes(self, shape: DataShape) -> list[int]:
        inputs = shape.inputs + shape.piecewise_inputs if self.piecewise_linear else shape.inputs
        return [self.first_features or inputs, *self.hidden, shape.outputs]

    def count_weights(self, shape: DataShape) -> int:
        """Returns the number of weights and biases."""
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.layer_sizes(shape)))

    def solver_keywords(self, rows: int) -> SolverKeywords:
        """Returns the options of `Network.fit` that this recipe's solver has a use for."""
        if self.is_full_batch:
            # A linear model needs a little L2, or classes that can be separated would drive it to infinity.
            needs_l2 = not self.hidden and self.solver != "br"
            return SolverKeywords(l2=1 / rows) if needs_l2 else SolverKeywords()
        keywords = SolverKeywords(
            batch=self.batch, rate=self.rate, schedule=self.schedule, weight_decay=self.weight_decay
        )
        if self.solver != "sgd":
            keywords["betas"] = self.betas
        return keywords

    def as_dict(self) -> dict[str, object]:
        """Returns the fields as JSON would give them back, which is with lists for tuples."""
        return asdict(self) | {"hidden": list(self.hidden), "betas": list(self.betas)}

    def __str__(self) -> str:
        if self.solver == KERNEL_SOLVER:
            kernel = tr("Gaussian") if self.activation == "exp" else "Matern"
            parts = [
                tr(
                    "hidden {hidden}, solved for a {kernel} kernel",
                    hidden="-".join(map(str, self.hidden)),
                    kernel=kernel,
                )
            ]
            if self.piecewise_linear:
                parts.append(tr("with piecewise-linear features"))
            if self.screens:
                parts.append(tr("on the columns that go most with the target"))
            return tr(", ").join(parts)
        if not self.epochs and self != CONSTANT_RECIPE:
            return tr("repeating {solver}", solver=tr(self.solver))
        if not self.epochs:
            return tr("a constant, since validation left a network nothing to learn")
        layers = (
            tr(
                "hidden {hidden} {activation}",
                hidden="-".join(map(str, self.hidden)),
                activation=self.activation,
            )
            if self.hidden
            else tr("linear")
        )
        numbers = {
            tr("iterations") if self.is_full_batch else tr("epochs"): self.epochs,
            tr("batch"): self.batch,
            tr("rate"): self.rate,
            tr("weight decay"): self.weight_decay,
            tr("dropout"): self.dropout,
            tr("label smoothing"): self.label_smoothing,
            tr("distortion"): self.distortion,
        }
        parts = [layers, self.solver]
        parts += [f"{name} {value:g}" for name, value in numbers.items() if value]
        if self.first_features:
            parts.append(tr("on only {count:,} of the features", count=self.first_features))
        if search := self.init_search:
            sizes = tr(
                "population {population}, {generations} generations",
                population=search.population,
                generations=search.generations,
            )
            parts.append(tr("starting weights by {init} ({sizes})", init=self.init.upper(), sizes=sizes))
        if self.piecewise_linear:
            parts.append(tr("with piecewise-linear features"))
        return tr(", ").join(parts)


# This "network" has only biases, which are set and never trained. It stands for the trivial guess.
CONSTANT_RECIPE = Recipe((), "identity", "none", epochs=0)


class Overrides(TypedDict, total=False):
    """These are the fields of a recipe that the user may set."""

    hidden: tuple[int, ...]
    activation: str
    loss: str
    solver: str
    rate: float
    batch: int
    dropout: float
    epochs: int
    init: str
    init_search: WeightSearch


@dataclass(frozen=True)
class RecipeOptions:
    """This is what the user said about the recipe."""

    preset: str = "default"
    plain: bool = False
    overrides: Overrides = field(default_factory=Overrides)
    classic_choices: Overrides | None = None  # These came with the classic BP network, if that is asked for.

    @property
    def is_shaped_by_user(self) -> bool:
        """Whether the user asked for a particular network, rather than leaving the choice to us."""
        return self.plain or bool(self.overrides)


@dataclass(frozen=True)
class EnsemblePlan:
    """The recipes compete on validation folds, and the winners may then train again on all rows.

    Attributes:
        recipes: The recipes that compete.
        fold_count: The number of folds that the rows are cut into.
        validation_fold_count: Each recipe trains a network for this many of those folds.
        refit_count: The number of networks that then learn from all rows.
        start_networks: For a warm start, the network that each recipe goes on from.
        favourites: Where validation is a matter of luck, the recipes that win unless others are far better.
        kernel_recipes: Kernel networks that compete too. With any, each recipe gets a share by its errors.
        longer_factor: A recipe that is still improving at its end trains again, for this many times as long.
    """

    recipes: Sequence[Recipe]
    fold_count: int = 0
    validation_fold_count: int = 0
    refit_count: int = 0
    start_networks: Sequence[Network] = ()
    favourites: Sequence[Recipe] = ()
    kernel_recipes: Sequence[Recipe] = ()
    longer_factor: int = 0


def round_rate(rate: float) -> float:
    """Rounds to two significant digits, so that the printed recipe is exactly the one that was used."""
    return float(f"{rate:.2g}")
