"""`Network`: layers, a loss and gradient descent, with nothing chosen or scaled for you."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deltaprop import engines
from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.engines.devices import Device, device_named, device_of, is_foreign, is_on_cpu, to_numpy
from deltaprop.engines.interface import OptimizerState, Rows
from deltaprop.engines.reference.backpropagation import forward
from deltaprop.errors import DataError, DivergenceError, NotFiniteError, SettingError
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.initialisers import get_initialiser
from deltaprop.maths.losses import get_loss
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SOLVER_NAMES, Optimizer
from deltaprop.maths.schedules import Schedule, get_schedule
from deltaprop.network.inputs import as_inputs, as_row_weights, as_targets, class_numbers, located
from deltaprop.parameters import Parameters
from deltaprop.training import choices, full_batch
from deltaprop.training.batches import ArrayBatchSource, BatchSource, PartitionedRows
from deltaprop.training.descent import DescentSettings, descend
from deltaprop.training.resuming import Checkpointer, CheckpointSlot
from deltaprop.training.run import History, Run
from deltaprop.training.stopping import EarlyStoppingState

MIN_IMPROVEMENT = 1e-9  # so that a loss which has stuck counts as no better


class Gradients(NamedTuple):
    """Shaped like `Network.weights` and `Network.biases`."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]


class Network:
    """A fully connected network. `sizes` runs from the inputs to the outputs: [784, 50, 10].

    activation: for the hidden layers; or a list, for each hidden layer or for every layer.
    output: the last layer's activation. By default the loss's usual one: identity for "squared".
    loss: by default "categorical_cross_entropy" for softmax outputs, and otherwise "squared".
    init: an initialiser's name, or the standard deviation of the weights. Biases start at zero.
    seed: fixes the starting weights, the shuffling and the dropout.
    threads: at most this many; by default as many cores as pay.
    device: "cuda" computes on a GPU. So do PyTorch, CuPy or JAX arrays that are on one.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | Activation | Sequence[str | Activation] = "sigmoid",
        output: str | Activation | None = None,
        loss: str | None = None,
        *,
        bias: bool = True,
        init: str | float = "glorot",
        label_smoothing: float = 0.0,
        huber_delta: float = 1.0,
        seed: int | None = None,
        dtype: DTypeLike = "float32",
        engine: str = "compiled",
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise SettingError(
                f"sizes must list at least the inputs and the outputs, like [2, 4, 1], not {sizes!r}."
            )
        sizes = [check_count("Each layer's size", size) for size in sizes]
        if isinstance(activation, list | tuple) and len(activation) == len(sizes) - 1 and output is None:
            *activation, output = activation
        last = None if output is None else get_activation(output)
        named = last.name if last else ""
        loss = loss or ("cross_entropy" if named == "softmax" else "squared")
        exclusive = sizes[-1] > 1 and named in ("", "softmax", "identity")
        self.loss_function = get_loss(loss, exclusive, label_smoothing, huber_delta)
        activations = choices.choose_activations(
            activation, last or self.loss_function.usual_output, len(sizes) - 2
        )
        choices.check_pairing(self.loss_function, activations[-1], sizes[-1])
        self.dtype = np.dtype(check_choice("dtype", np.dtype(dtype).name, ("float32", "float64")))
        self.engine = check_choice("engine", engine, engines.ENGINES)
        self.threads = None if threads is None else check_count("threads", threads)
        device_named(device)
        self.device = device
        self.random = np.random.default_rng(None if seed is None else check_count("seed", seed, least=0))
        self._parameters = Parameters.draw(
            sizes, activations, get_initialiser(init), self.random, self.dtype, bias
        )
        self._optimizer_state: OptimizerState | None = None
        self.history = History()

    def __repr__(self) -> str:
        return f"Network({self.sizes}, activation={self.activations}, loss={self.loss_function.name!r})"

    @property
    def parameters(self) -> Parameters:
        self._parameters.convert_and_check(self.dtype)
        return self._parameters

    @property
    def sizes(self) -> list[int]:
        return self.parameters.sizes

    @property
    def activations(self) -> list[str]:
        return [activation.name for activation in self._parameters.activations]

    @property
    def weights(self) -> list[np.ndarray]:
        """For each layer, an array of shape (inputs, outputs). Edit or replace them freely."""
        return self._parameters.weights

    @weights.setter
    def weights(self, arrays: Sequence[ArrayLike]) -> None:
        self._parameters.weights = [np.array(array, self.dtype) for array in arrays]

    @property
    def biases(self) -> list[np.ndarray]:
        """For each layer, an array of shape (outputs,); an empty list with `bias=False`."""
        return self._parameters.biases

    @biases.setter
    def biases(self, arrays: Sequence[ArrayLike]) -> None:
        self._parameters.biases = [np.array(array, self.dtype) for array in arrays]

    def forward(self, x: ArrayLike) -> np.ndarray:
        """The outputs: a row for each row of x, in its library and on its device."""
        if type(x) is np.ndarray or not is_foreign(x):
            return self._forward(x)
        return device_of(x).put(self._forward(x))

    def _forward(self, x: Any) -> Any:
        engine = engines.get_engine(self._engine_for(x))
        rows = x[None] if type(x) is np.ndarray and x.ndim == 1 and len(x) > 1 else x
        outputs, single = engine.predict_if_ready(self._parameters, rows), rows is not x
        if outputs is None:
            parameters = self.parameters
            width, stays = len(parameters.weights[0]), self._leaves_in_place(x)
            rows, single = as_inputs(x, width, self.dtype, scan=False, stays=stays)
            try:
                outputs = engine.predict(parameters, rows, self.threads)
            except NotFiniteError as error:
                raise located("x", x, self.dtype, error) from None
        return outputs[0, ...] if single else outputs

    predict = forward

    def layers(self, x: ArrayLike) -> list[np.ndarray]:
        """Every layer's outputs, of which `forward` gives the last."""
        rows, single = as_inputs(x, self.sizes[0], self.dtype)
        with np.errstate(over="ignore"):
            passes = forward(self.parameters, rows.astype(self.dtype))
        return [layer.a[0] if single else layer.a for layer in passes]

    def classify(self, x: ArrayLike) -> np.ndarray:
        """Each row's largest output or, with one output, whether it is nearer to 1 than to 0."""
        outputs = to_numpy(self._forward(x))
        are_logits = self.activations[-1] == "identity" and self.loss_function.usual_output == "sigmoid"
        return class_numbers(np.atleast_2d(outputs), 0 if are_logits else 0.5).reshape(outputs.shape[:-1])

    def accuracy(self, x: ArrayLike, y: ArrayLike) -> float:
        rows = self._rows(x, y)
        return float(np.mean(self.classify(rows.x) == class_numbers(rows.y)))

    def loss(self, x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Summed over the outputs and averaged over the rows."""
        rows = self._rows(x, y, sample_weight)
        return self._run(x).loss_evaluator().loss(rows) / len(rows)

    def gradients(self, x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Gradients:
        """The derivative of `loss` with respect to every weight and bias."""
        rows = self._rows(x, y, sample_weight)
        means = [total / len(rows) for total in self._run(x).loss_evaluator().loss_and_gradient(rows)[1]]
        return Gradients(means[: len(self.weights)], means[len(self.weights) :])

    def fit(
        self,
        x: ArrayLike | BatchSource | PartitionedRows,
        y: ArrayLike | None = None,
        *,
        epochs: int | None = None,
        steps: int | None = None,
        batch: int | None = 32,
        solver: str = "sgd",
        rate: float | None = None,
        schedule: str | Schedule = "constant",
        momentum: float = 0.0,
        nesterov: bool = False,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float | None = None,
        l2: float = 0.0,
        dropout: float | Sequence[float] = 0.0,
        sample_weight: ArrayLike | None = None,
        class_weight: str | Mapping[int, float] | None = None,
        shuffle: bool = True,
        validation: tuple[ArrayLike, ArrayLike] | float | None = None,
        patience: int | None = None,
        callbacks: Sequence[Callable[[Run], object]] = (),
        on_progress: Callable[[float], object] | None = None,
        checkpoint_slot: CheckpointSlot | None = None,
    ) -> History:
        """Trains from the current weights. After Ctrl-C or divergence, the network stays usable.

        y: a row of targets for each row of x or, with several outputs, class numbers.
        epochs, steps: how long; 100 epochs by default. For a full-batch solver, either counts iterations.
        batch: rows in a step: 1 is online training, and None is full-batch.
        solver: "sgd", "adam" or "adamw"; or the full-batch "lbfgs", "lm", "br", "scg" or "rprop".
        rate: 0.1 for "sgd" and 0.001 for the Adams by default.
        weight_decay: 0.01 for "adamw" and otherwise none by default.
        l2: adds l2 / 2 times the sum of the squared weights to the loss.
        validation: a pair (x, y), or the fraction of the rows to set aside at random.
        patience: stop after this many epochs without a lower validation loss; restore the best weights.
        callbacks: each is called with the `Run` after every epoch.
        on_progress: called now and then with the fraction that is done.
        mark: where `train` keeps this fit in its checkpoint.
        """
        check_choice("solver", solver, SOLVER_NAMES)
        if epochs is not None and steps is not None:
            raise SettingError("Give epochs or steps, not both.")
        if (momentum and solver != "sgd") or (nesterov and not momentum):
            raise SettingError('momentum needs solver="sgd", and nesterov needs a momentum.')
        if patience is not None and validation is None:
            raise SettingError(
                "patience needs rows to judge by: give validation=(x, y), or a fraction like 0.1."
            )
        if weight_decay is None:
            weight_decay = 0.01 if solver == "adamw" else 0.0
        source: Any = x
        if isinstance(x, BatchSource | PartitionedRows):  # it brings its own targets, checked and shuffled
            held_out = self._rows(*validation) if isinstance(validation, tuple) else None
        else:
            rows = self._rows(x, y, sample_weight, class_weight)
            chosen, held_out = self._split(rows, validation)
            source = ArrayBatchSource(rows, self.random.shuffle if shuffle and batch else None, chosen)
        plan = DescentSettings(
            self._optimizer_state_for(
                choices.choose_optimizer(solver, momentum, nesterov, betas, epsilon, weight_decay)
            ),
            check_number("rate", (0.1 if solver == "sgd" else 0.001) if rate is None else rate, "(0, inf)"),
            len(source) if batch is None else check_count("batch", batch),
            choices.choose_dropout(dropout, len(self.weights) - 1, solver, self.random),
            check_count("epochs", 100 if epochs is None else epochs),
            None if steps is None else check_count("steps", steps),
            get_schedule(schedule),
            check_number("l2", l2),
        )
        stopping_state = EarlyStoppingState()
        if held_out is not None:
            patience = None if patience is None else check_count("patience", patience)
            callbacks = [lambda run: self._validate(run, held_out, stopping_state, patience), *callbacks]
        self._parameters.convert_and_check(
            self.dtype, copy=True
        )  # arrays that the user assigned stay as they were
        run = self._run(x, validation=held_out, callbacks=callbacks, on_progress=on_progress)
        self.history = run.history
        self._optimizer_state = None if solver in FULL_BATCH_NAMES else plan.optimizer_state
        if checkpoint_slot is not None:
            run.checkpointer = Checkpointer(checkpoint_slot, run.history, self.random, stopping_state)
            run.checkpointer.restore(run.parameters)
            if run.checkpointer.is_finished:
                return self.history
        try:
            if solver in FULL_BATCH_NAMES:
                whole = x if isinstance(x, PartitionedRows) else source.whole()
                full_batch.minimise(run, whole, solver, plan.steps or plan.epochs, plan.l2)
            else:
                descend(run, source, plan)
        except DivergenceError:
            self._optimizer_state = None  # its memory blew up too
            raise
        finally:
            stopping_state.restore(run.parameters)
        if run.checkpointer:
            run.checkpointer.finish(run.parameters)
        return self.history

    def _split(self, rows: Rows, validation: Any) -> tuple[np.ndarray | None, Rows | None]:
        """Which rows to train on, if not all, and the rows to validate on."""
        if validation is None:
            return None, None
        if isinstance(validation, tuple | list) and len(validation) == 2:
            return None, self._rows(*validation)
        count = round(len(rows) * check_number("validation", validation, "(0, 1)"))
        if not 0 < count < len(rows):
            raise SettingError(f"validation={validation} can't split {len(rows)} rows: give a pair (x, y).")
        aside, chosen = np.split(self.random.permutation(len(rows)), [count])
        return chosen, rows.select(aside)

    def _validate(
        self, run: Run, rows: Rows, stopping_state: EarlyStoppingState, patience: int | None
    ) -> None:
        if (
            rows.y.ndim == 1
            or self.activations[-1] == "softmax"
            or (self.sizes[-1] == 1 and np.isin(rows.y, (0, 1)).all())
        ):
            run.history.validation_accuracy.append(self.accuracy(rows.x, rows.y))
        if patience is not None:
            stopping_state.see(run.history.validation_loss[-1], MIN_IMPROVEMENT, run.parameters)
            if stopping_state.waited >= patience:
                run.stop("early stopping")

    def _optimizer_state_for(self, optimizer: Optimizer) -> OptimizerState:
        """The last fit's optimiser goes on if it still fits, so that two short fits equal a long one."""
        last = self._optimizer_state
        return (
            last if last is not None and last.suits(optimizer, self.parameters) else OptimizerState(optimizer)
        )

    def _leaves_in_place(self, x: Any) -> bool:
        """Whether x's own library is to compute. On the CPU, the compiled engine can read its memory."""
        return is_foreign(x) and (not is_on_cpu(x) or (self.engine, self.device) == ("reference", "cpu"))

    def _engine_for(self, x: Any) -> str | Device:
        if type(x) is not np.ndarray and self._leaves_in_place(x):
            return device_of(x)
        return self.engine if self.device == "cpu" else device_named(self.device) or self.engine

    def _run(self, x: Any, **options: Any) -> Run:
        return Run(self.parameters, self.loss_function, self._engine_for(x), self.threads, **options)

    def _rows(self, x: Any, y: Any, sample_weight: Any = None, class_weight: Any = None) -> Rows:
        if y is None:
            raise DataError("y is missing: give a target for each row of x.")
        sizes = self.sizes
        x, single = as_inputs(x, sizes[0], self.dtype, stays=self._leaves_in_place(x))
        y = as_targets(y, x.shape[0], single, sizes[-1], self.loss_function, self.dtype)
        if sample_weight is None and class_weight is None:
            return Rows(x, y)
        weights = np.ones(len(y)) if sample_weight is None else as_row_weights(sample_weight, len(y))
        if class_weight is not None:
            factors = choices.class_factors(class_weight, range(max(2, sizes[-1])), class_numbers(y))
            weights = as_row_weights(weights * factors, len(y))
        # Scaled over all rows, not by batch, where a batch of one would cancel its own weight.
        return Rows(x, y, weights / weights.mean())
