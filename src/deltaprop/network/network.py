"""This module builds a `Network` and trains it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deltaprop.checks import check_choice, check_count
from deltaprop.engines import ENGINES
from deltaprop.engines.devices import device_named
from deltaprop.engines.interface import OptimizerState, Rows
from deltaprop.errors import DivergenceError, SettingError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.activations import Activation
from deltaprop.maths.initialisers import get_initialiser
from deltaprop.maths.schedules import Schedule
from deltaprop.network.architecture import DEFAULT_HUBER_DELTA, check_sizes, choose_activations_and_loss
from deltaprop.network.base_network import BaseNetwork
from deltaprop.network.inputs import MatrixLike
from deltaprop.network.solver_options import DEFAULT_BATCH, DEFAULT_BETAS, DEFAULT_EPSILON, SolverOptions
from deltaprop.network.validation import ValidationMonitor, is_pair, split_off_validation
from deltaprop.parameters import Parameters
from deltaprop.training.batches import ArrayBatchSource, BatchSource, PartitionedRows
from deltaprop.training.choices import choose_dropout, choose_start
from deltaprop.training.descent import descend
from deltaprop.training.full_batch import check_size_suits_solver, minimise
from deltaprop.training.history import History
from deltaprop.training.resuming import Checkpointer, CheckpointSlot
from deltaprop.training.run import Run
from deltaprop.training.stopping import EarlyStoppingState
from deltaprop.training.weight_search import WeightSearch, check_population_size, search_weights


class Network(BaseNetwork):
    """This is a fully connected network. It chooses nothing and scales nothing for you.

    Args:
        sizes: The number of inputs, and then of units in each layer, such as [784, 50, 10].
        activation: The activation of the hidden layers. A list names one for each hidden layer, or one
            for every layer.
        output: The last layer's activation. By default it is the loss's usual one, such as "identity"
            for the "squared" loss.
        loss: The name of the loss. By default it is cross-entropy for softmax outputs, and else "squared".
        bias: Whether the layers have biases.
        init: The name of an initialiser, or the standard deviation of the starting weights. With "ga", "pso",
            a `GeneticAlgorithm` or a `ParticleSwarm`, the first fit begins by searching for them.
        label_smoothing: For a cross-entropy loss, the share of each target that is spread over all classes.
        huber_delta: For the "huber" loss, the error at which it turns from squared to linear.
        seed: A number that fixes the starting weights, the shuffling and the dropout.
        dtype: The type of the weights, "float32" or "float64".
        engine: What computes on the CPU: "compiled" is fast, and "reference" is plain NumPy.
        threads: The most threads to use. By default the engine uses as many as make it faster.
        device: "cpu", or "cuda" for a GPU. Tensors that are already on a GPU are trained there anyway.

    Example:
        >>> import deltaprop as dp
        >>> x = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> net = dp.Network([2, 6, 1], activation="tanh", output="sigmoid", seed=0)
        >>> history = net.fit(x, [0, 1, 1, 0], epochs=2000, rate=1.0)
        >>> net.classify(x).tolist()
        [0, 1, 1, 0]
    """

    _weight_search: WeightSearch | None = None  # This is the search that the next fit must begin with.

    @checks_keywords
    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | Activation | Sequence[str | Activation] = "sigmoid",
        output: str | Activation | None = None,
        loss: str | None = None,
        *,
        bias: bool = True,
        init: str | float | WeightSearch = "glorot",
        label_smoothing: float = 0.0,
        huber_delta: float = DEFAULT_HUBER_DELTA,
        seed: int | None = None,
        dtype: DTypeLike = "float32",
        engine: str = "compiled",
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        sizes = check_sizes(sizes)
        activations, self.loss_function = choose_activations_and_loss(
            sizes, activation, output, loss, label_smoothing, huber_delta
        )
        self.dtype = np.dtype(check_choice("dtype", np.dtype(dtype).name, ("float32", "float64")))
        self.engine = check_choice("engine", engine, ENGINES)
        self.threads = None if threads is None else check_count("threads", threads)
        is_on_gpu = device_named(device) is not None
        if is_on_gpu and engine != "compiled":
            raise SettingError(tr("A GPU has an engine of its own: leave out engine, or leave out device."))
        self.device = device
        self.random = np.random.default_rng(None if seed is None else check_count("seed", seed, least=0))
        initialiser, self._weight_search = choose_start(init)
        self._parameters = Parameters.draw(
            sizes, activations, get_initialiser(initialiser), self.random, self.dtype, bias
        )
        if self._weight_search is not None:
            check_population_size(self._weight_search, self._parameters)
            # The search has its own random numbers, so that it changes neither the split nor the shuffling.
            (self._search_random,) = self.random.spawn(1)
        self._optimizer_state: OptimizerState | None = None
        self.history = History()

    def __repr__(self) -> str:
        return f"Network({self.sizes}, activation={self.activations}, loss={self.loss_function.name!r})"

    @checks_keywords
    def fit(
        self,
        x: MatrixLike | BatchSource | PartitionedRows,
        y: ArrayLike | None = None,
        *,
        epochs: int | None = None,
        steps: int | None = None,
        batch: int | None = DEFAULT_BATCH,
        solver: str = "sgd",
        rate: float | None = None,
        schedule: str | Schedule = "constant",
        momentum: float = 0.0,
        nesterov: bool = False,
        betas: tuple[float, float] = DEFAULT_BETAS,
        epsilon: float = DEFAULT_EPSILON,
        weight_decay: float | None = None,
        l2: float = 0.0,
        dropout: float | Sequence[float] = 0.0,
        sample_weight: ArrayLike | None = None,
        class_weight: str | Mapping[int, float] | None = None,
        shuffle: bool = True,
        validation: tuple[MatrixLike, ArrayLike] | float | None = None,
        patience: int | None = None,
        callbacks: Sequence[Callable[[Run], object]] = (),
        on_progress: Callable[[float], object] | None = None,
        checkpoint_slot: CheckpointSlot | None = None,
    ) -> History:
        """Trains from the current weights. After Ctrl-C or divergence, the network stays usable.

        An option that the solver would ignore raises `SettingError`.

        Args:
            x: The rows of inputs, as for `forward`. It may also be a source of rows with their targets.
            y: A row of targets for each row of x. With several outputs, class numbers will also do.
            epochs: How many times to go through the rows. The default is 100.
            steps: How many updates to make, instead of epochs. For a full-batch solver, they are the same.
            batch: The rows in each step. 1 is online training, and None is all the rows.
            solver: "sgd", "adam" or "adamw"; or the full-batch "lbfgs", "lm", "br", "scg" or "rprop".
            rate: The learning rate. The default is 0.1 for "sgd", and 0.001 for "adam" and "adamw".
            schedule: How the rate changes during the fit. It is a name such as "cosine", or a function
                from an array of the fractions done to the factors on the rate.
            momentum: For "sgd", the share of the last step that is added to the next.
            nesterov: Whether the momentum is Nesterov's.
            betas: For "adam" and "adamw", how slowly the means of the gradient and of its square change.
            epsilon: For "adam" and "adamw", the small number that prevents a division by zero.
            weight_decay: Each step shrinks the weights by this times the rate. The default is 0.01 for
                "adamw", and otherwise 0.
            l2: The loss gains `l2 / 2` times the sum of the squared weights.
            dropout: The share of hidden units to drop in each step, or one share for each hidden layer.
            sample_weight: A weight for each row.
            class_weight: "balanced", or a dictionary from class numbers to weights.
            shuffle: Whether to shuffle the rows before each epoch.
            validation: A pair (x, y) to measure after each epoch, or the fraction of the rows to set aside.
            patience: Training stops after this many epochs without a lower validation loss. The weights
                of the best epoch are then restored.
            callbacks: Functions that are called with the `Run` after every epoch.
            on_progress: A function that is called now and then with the fraction that is done.
            checkpoint_slot: The place in a checkpoint where `train` saves this fit, and resumes it from.

        Returns:
            The history of this fit, which is also kept as `history`.

        Example:
            >>> import deltaprop as dp
            >>> net = dp.Network([1, 1], seed=0)
            >>> history = net.fit([0, 1, 2], [1, 3, 5], epochs=300, momentum=0.5)
            >>> round(net.weights[0].item(), 2), round(net.biases[0].item(), 2)
            (2.0, 1.0)
        """
        options = SolverOptions(
            solver=solver,
            epochs=epochs,
            steps=steps,
            batch=batch,
            rate=rate,
            schedule=schedule,
            momentum=momentum,
            nesterov=nesterov,
            betas=betas,
            epsilon=epsilon,
            weight_decay=weight_decay,
            l2=l2,
        )
        options.check()
        if patience is not None and validation is None:
            raise SettingError(
                tr("patience needs rows to judge by: give validation=(x, y), or a fraction like 0.1.")
            )

        source: BatchSource | PartitionedRows
        if isinstance(x, BatchSource | PartitionedRows):
            _refuse_array_options(y, sample_weight, class_weight, validation, shuffle)
            source = x
            validation_rows = self._make_rows(*validation) if is_pair(validation) else None
        else:
            rows = self._make_rows(x, y, sample_weight, class_weight)
            training_indices, validation_rows = self._choose_validation_rows(rows, validation)
            needs_shuffling = shuffle and batch is not None  # The order within one batch doesn't matter.
            source = ArrayBatchSource(
                rows, self.random.shuffle if needs_shuffling else None, training_indices
            )

        stopping_state = EarlyStoppingState()
        if validation_rows is not None:
            callbacks = [ValidationMonitor(self, validation_rows, stopping_state, patience), *callbacks]
        solve = self._prepare_solver(source, options, dropout)

        # Training works in place, and must not change the arrays that the user assigned.
        self._parameters.convert_and_check(self.dtype, copy=True)
        run = Run(
            self._parameters,
            self.loss_function,
            self._choose_engine(x),
            self.threads,
            validation=validation_rows,
            callbacks=callbacks,
            on_progress=on_progress,
        )
        self.history = run.history
        if checkpoint_slot is not None:
            run.checkpointer = Checkpointer(checkpoint_slot, run.history, self.random, stopping_state)
        self._search_for_start(run, source)
        self._train(run, solve, stopping_state)
        return self.history

    def _choose_validation_rows(
        self, rows: Rows, validation: object
    ) -> tuple[np.ndarray | None, Rows | None]:
        """Returns the indices of the rows to train on, or None for all, and the validation rows, if any."""
        if validation is None:
            return None, None
        if is_pair(validation):
            return None, self._make_rows(*validation)
        return split_off_validation(rows, validation, self.random)

    def _prepare_solver(
        self, source: BatchSource | PartitionedRows, options: SolverOptions, dropout: float | Sequence[float]
    ) -> Callable[[Run], object]:
        """Returns a function that trains a run on these rows. A bad option is refused here, before that."""
        hidden_layers = len(self.weights) - 1
        layer_dropout = choose_dropout(dropout, hidden_layers, options.solver, self.random)
        if options.is_full_batch:
            check_size_suits_solver(self.parameters, options.solver)
            self._optimizer_state = None
            iterations = options.count_iterations()
            return lambda run: minimise(run, _all_rows(source), options.solver, iterations, float(options.l2))
        if not isinstance(source, BatchSource):
            raise SettingError(
                tr(
                    "{solver} needs batches, and these rows are in partitions: use a full-batch solver.",
                    solver=options.solver,
                )
            )

        # The last fit's optimizer goes on if it can, so that two short fits equal one long fit.
        optimizer = options.make_optimizer()
        optimizer_state = self._optimizer_state
        if optimizer_state is None or not optimizer_state.suits(optimizer, self.parameters):
            optimizer_state = OptimizerState(optimizer)
        settings = options.make_descent_settings(optimizer_state, layer_dropout, len(source))
        self._optimizer_state = optimizer_state
        return lambda run: descend(run, source, settings)

    def _search_for_start(self, run: Run, source: BatchSource | PartitionedRows) -> None:
        """Runs the search that `init` asked for, unless an earlier fit or a checkpoint has its result."""
        is_resumed = run.checkpointer is not None and run.checkpointer.is_resumed
        if self._weight_search is not None and not is_resumed:
            search_weights(run, source, self._weight_search, self._search_random)
        self._weight_search = None

    def _train(self, run: Run, solve: Callable[[Run], object], stopping_state: EarlyStoppingState) -> None:
        """Runs the solver, from the run's checkpoint if it has one, and then restores the best weights."""
        if run.checkpointer:
            run.checkpointer.restore(run.parameters)
            if run.checkpointer.is_finished:
                return
        try:
            solve(run)
        except DivergenceError:
            self._optimizer_state = None  # The optimizer's state has blown up too.
            raise
        finally:
            stopping_state.restore_weights(run.parameters)
        if run.checkpointer:
            run.checkpointer.save_finished(run.parameters)


def _all_rows(source: BatchSource | PartitionedRows) -> Rows | PartitionedRows:
    return source if isinstance(source, PartitionedRows) else source.whole()


def _refuse_array_options(
    y: object, sample_weight: object, class_weight: object, validation: object, shuffle: bool
) -> None:
    """Raises `SettingError` for an option that works only when x is an array, and not a source of rows."""
    for name, value in (("y", y), ("sample_weight", sample_weight), ("class_weight", class_weight)):
        if value is not None:
            raise SettingError(
                tr("x is a source of rows with their own targets and weights: leave out {name}.", name=name)
            )
    if validation is not None and not is_pair(validation):
        raise SettingError(tr("x is a source of rows, which fit can't split: give validation=(x, y)."))
    if not shuffle:
        raise SettingError(tr("x is a source of rows, which chooses their order itself: leave out shuffle."))
