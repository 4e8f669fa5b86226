from dataclasses import replace

import array_api_strict
import numpy as np
import pytest
from helpers import (
    ACTIVATION_NAMES,
    PAIRINGS,
    assert_all_close,
    finite_differences,
    make_loss,
    make_parameters,
)

from deltaprop.engines import reference
from deltaprop.engines.interface import OptimizerState, Rows, Steps, Workload
from deltaprop.engines.reference.backpropagation import backpropagate
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.optimizers import Adam

RANDOM = np.random.default_rng(0)
X, Y, WEIGHTS = RANDOM.normal(size=(5, 3)), RANDOM.uniform(size=(5, 3)), RANDOM.uniform(size=5)


def assert_gradient_is_right(parameters, *arguments):
    expected = finite_differences(lambda: backpropagate(parameters, *arguments)[0], parameters.arrays)
    assert_all_close(backpropagate(parameters, *arguments)[1], expected, 1e-6)


@pytest.mark.parametrize(("output", "loss"), PAIRINGS)
def test_every_output_with_every_loss(output, loss):
    parameters = make_parameters([3, 4, 3], ["tanh", output])
    if output == "relu":
        parameters.biases[-1] += 2  # At an output of zero, Poisson's loss is infinite.
    assert_gradient_is_right(parameters, make_loss(loss), X, Y, WEIGHTS)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("hidden", ACTIVATION_NAMES)
def test_every_hidden_activation_with_dropout(hidden, bias):
    parameters = make_parameters([3, 5, 4, 3], ["sigmoid", hidden, "identity"], bias=bias)
    masks = [2.0 * (np.indices((5, width)).sum(axis=0) % 3 > 0) for width in (5, 4)]
    assert_gradient_is_right(parameters, make_loss("squared"), X, Y, None, masks)


@pytest.mark.parametrize(("output", "loss"), PAIRINGS)
def test_training_needs_only_the_array_api_standard(output, loss):
    def train(xp):
        parameters = make_parameters([3, 4, 4, 3], [output, "gelu", output], "float32")
        moved = {name: list(map(xp.asarray, getattr(parameters, name))) for name in ("weights", "biases")}
        parameters = replace(parameters, **moved)
        rows = Rows(xp.asarray(X), xp.asarray([0, 1, 2, 1, 0]), xp.asarray(WEIGHTS))
        stepper = reference.Stepper(
            parameters,
            make_loss(loss),
            OptimizerState(Adam(0.1)),
            Dropout((0.2, 0), 1),
            Workload(rows.x, 3, 5),
        )
        stepper.take(rows, Steps(np.arange(5), np.array([3, 5]), np.full((2, 4), 0.01)))
        gradient = reference.LossEvaluator(parameters, make_loss(loss)).loss_and_gradient(rows)[1]
        arrays = [*stepper.arrays(), *gradient, reference.predict(parameters, rows.x)]
        assert all(array.dtype == xp.float32 for array in arrays)
        return [np.from_dlpack(array) for array in arrays]

    assert_all_close(train(array_api_strict), train(np), 1e-6)
