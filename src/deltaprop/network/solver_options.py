"""This module checks the options of `Network.fit` that belong to the solver, and fills in their defaults."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.engines.interface import OptimizerState
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES, Optimizer
from deltaprop.maths.schedules import Schedule, constant, get_schedule
from deltaprop.training.choices import choose_optimizer
from deltaprop.training.descent import DescentSettings

DEFAULT_EPOCHS = 100
DEFAULT_BATCH = 32
DEFAULT_RATES = {"sgd": 0.1, "adam": 0.001, "adamw": 0.001}
DEFAULT_BETAS = (0.9, 0.999)
DEFAULT_EPSILON = 1e-8
DEFAULT_ADAMW_DECAY = 0.01


@dataclass(frozen=True, kw_only=True)
class SolverOptions:
    """These options are as the user gave them to `Network.fit`, which documents them."""

    solver: str
    epochs: int | None
    steps: int | None
    batch: int | None
    rate: float | None
    schedule: str | Schedule
    momentum: float
    nesterov: bool
    betas: Sequence[float]
    epsilon: float
    weight_decay: float | None
    l2: float

    @property
    def is_full_batch(self) -> bool:
        return self.solver in FULL_BATCH_NAMES

    def check(self) -> None:
        """Raises `SettingError` for an option that is out of range, or that the solver would ignore."""
        check_choice("solver", self.solver, SOLVER_NAMES)
        if self.epochs is not None and self.steps is not None:
            raise SettingError(tr("Give epochs or steps, not both."))
        for name, count in (("epochs", self.epochs), ("steps", self.steps), ("batch", self.batch)):
            if count is not None:
                check_count(name, count)
        if self.rate is not None:
            check_number("rate", self.rate, "(0, inf)")
        check_number("l2", self.l2)

        has_misplaced_momentum = self.momentum and self.solver != "sgd"
        has_nesterov_alone = self.nesterov and not self.momentum
        if has_misplaced_momentum or has_nesterov_alone:
            raise SettingError(tr('momentum needs solver="sgd", and nesterov needs a momentum.'))
        if self.solver not in ("adam", "adamw"):
            self._refuse_adam_options()
        if self.is_full_batch:
            self._refuse_descent_options()
        if self.solver == "br" and self.l2:
            raise SettingError(tr('br sets the L2 strength from the data: leave out l2, or use solver="lm".'))

    def _refuse_adam_options(self) -> None:

        if not np.array_equal(self.betas, DEFAULT_BETAS):
            raise SettingError(
                tr(
                    '{solver} has no option betas: leave it out, or use solver="adam" or "adamw".',
                    solver=self.solver,
                )
            )
        if self.epsilon != DEFAULT_EPSILON:
            raise SettingError(
                tr(
                    '{solver} has no option epsilon: leave it out, or use solver="adam" or "adamw".',
                    solver=self.solver,
                )
            )

    def _refuse_descent_options(self) -> None:
        remedy = tr("leave it out, or choose sgd, adam or adamw.")
        if self.rate is not None:
            raise SettingError(
                tr(
                    "{solver} finds its own step sizes, so it takes no rate: {remedy}",
                    solver=self.solver,
                    remedy=remedy,
                )
            )
        if get_schedule(self.schedule) is not constant:
            raise SettingError(
                tr(
                    "{solver} finds its own step sizes, so it takes no schedule: {remedy}",
                    solver=self.solver,
                    remedy=remedy,
                )
            )
        if self.batch not in (None, DEFAULT_BATCH):
            raise SettingError(
                tr(
                    "{solver} uses every row in each step, so it takes no batch: {remedy}",
                    solver=self.solver,
                    remedy=remedy,
                )
            )
        if self.weight_decay:
            raise SettingError(
                tr(
                    "{solver} has no weight_decay, only an L2 penalty: {remedy}",
                    solver=self.solver,
                    remedy=remedy,
                )
            )

    def count_iterations(self) -> int:
        """Returns the limit of a full-batch solver, for which an epoch and a step are the same."""
        return int(self.steps or self.epochs or DEFAULT_EPOCHS)

    def make_optimizer(self) -> Optimizer:
        """Returns the optimizer of gradient descent."""
        weight_decay = self.weight_decay
        if weight_decay is None:
            weight_decay = DEFAULT_ADAMW_DECAY if self.solver == "adamw" else 0.0
        return choose_optimizer(
            self.solver, self.momentum, self.nesterov, self.betas, self.epsilon, weight_decay
        )

    def make_descent_settings(
        self, optimizer_state: OptimizerState, dropout: Dropout, row_count: int
    ) -> DescentSettings:
        """Returns the settings of gradient descent. NumPy's numbers become Python's, which can't overflow."""
        return DescentSettings(
            optimizer_state,
            rate=DEFAULT_RATES[self.solver] if self.rate is None else float(self.rate),
            batch=row_count if self.batch is None else int(self.batch),
            dropout=dropout,
            epochs=DEFAULT_EPOCHS if self.epochs is None else int(self.epochs),
            steps=None if self.steps is None else int(self.steps),
            schedule=get_schedule(self.schedule),
            l2=float(self.l2),
        )
