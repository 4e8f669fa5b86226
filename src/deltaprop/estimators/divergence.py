"""This module refuses the result of a fit that has blown up.

As in scikit-learn, a fit goes on through a large loss, because it often recovers. Only its end is judged.
"""

import math
from dataclasses import replace

from deltaprop.engines.interface import Rows
from deltaprop.errors import DivergenceError
from deltaprop.language import tr
from deltaprop.parameters import Parameters
from deltaprop.training.run import MAX_LOSS_GROWTH, Run, are_finite, total_count


def check_is_finite(run: Run, last_loss: float) -> None:
    """Raises `DivergenceError` if the weights or the loss hold NaN or infinity."""
    if not (math.isfinite(last_loss) and are_finite(run.parameters.arrays)):
        raise DivergenceError(
            tr(
                "Solver produced non-finite parameter weights. "
                "The input data may contain large values and need to be preprocessed. "
                "The loss was {last_loss:.3g} in epoch {epoch}, "
                "and a lower learning_rate_init may also help.",
                last_loss=last_loss,
                epoch=run.epoch,
            )
        )


def check_loss_growth(run: Run, start: Parameters, rows: Rows) -> None:
    """Raises `DivergenceError` if the last epoch's loss is far above that of the starting weights."""
    if run.epoch == 0 or run.history.loss[-1] < MAX_LOSS_GROWTH:
        return
    # The first epoch's loss is no guide, because training may have diverged within it.
    starting_loss = replace(run, parameters=start).loss_evaluator().loss(rows) / total_count(rows)
    if run.history.loss[-1] >= MAX_LOSS_GROWTH * starting_loss:
        raise DivergenceError(
            tr(
                "Training diverged: the loss rose from {starting_loss:.3g} to {loss:.3g}. "
                "Lower learning_rate_init, or scale the inputs and targets to about -1..1.",
                starting_loss=starting_loss,
                loss=run.history.loss[-1],
            )
        )
