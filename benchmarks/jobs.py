"""The training jobs that `peers.py` times: six fixed ones, and any number drawn from a seed."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import sparse

import deltaprop as dp

EPOCHS = 10
ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu", "leaky_relu", "softplus", "gelu", "silu")
FILLED = {"dense": 1.0, "zeros": 0.2, "csr": 0.02}  # the share of inputs that isn't zero


@dataclass(frozen=True)
class Job:
    """One output means regression with squared error; more mean softmax with cross-entropy."""

    sizes: tuple[int, ...]
    activation: str
    solver: str  # "sgd", "momentum" (Nesterov's, 0.9) or "adam"
    rate: float
    batch: int
    rows: int
    inputs: str  # "mnist", or a key of FILLED
    dropout: float = 0.0
    alpha: float = 0.0  # scikit-learn's L2
    dtype: str = "float32"

    def __str__(self):
        extras = [f"{name} {getattr(self, name)}" for name in ("dropout", "alpha") if getattr(self, name)]
        parts = ["-".join(map(str, self.sizes)), self.activation, self.solver, f"batch {self.batch}"]
        return ", ".join([*parts, f"{self.rows} {self.inputs} rows", *extras])

    @property
    def classifies(self):
        return self.sizes[-1] > 1


FIXED = {
    "minibatch": Job((784, 50, 10), "sigmoid", "sgd", 0.1, 100, 60_000, "mnist"),
    "online": Job((784, 200, 10), "sigmoid", "sgd", 0.01, 1, 10_000, "mnist"),
    "default": Job((784, 100, 10), "relu", "adam", 0.001, 200, 60_000, "mnist"),
    "table": Job((16, 64, 64, 1), "relu", "adam", 0.001, 32, 50_000, "dense"),
    "tiny": Job((2, 40, 1), "sigmoid", "sgd", 0.01, 1, 20_000, "dense"),
    "wide": Job((784, 512, 512, 10), "relu", "adam", 0.001, 128, 30_000, "mnist"),
}


def draw(seed):
    """Widths and batches are uniform on a log scale. The rows keep an epoch under a second or so."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return round(np.exp(random.uniform(np.log(low), np.log(high))))

    hidden = [between(3, 1000) for _ in range(random.integers(1, 6))]
    sizes = (between(3, 1000), *hidden, 1 if random.random() < 0.5 else between(3, 100))
    weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    most_rows = int(np.clip(1e9 / weights, 500, 20_000))
    batch = {0: 1, 1: most_rows}.get(random.integers(8)) or between(2, min(2048, most_rows))
    rows = min(most_rows, batch * int(np.clip(1e8 / weights, 20, 2000)))
    solver = str(random.choice(["sgd", "momentum", "adam", "adam"]))
    rate = 0.001 if solver == "adam" else min(0.03, 0.003 * batch) / (10 if solver == "momentum" else 1)
    inputs = str(random.choice(["dense", "dense", "zeros", "csr"])) if sizes[0] >= 50 else "dense"
    dropout, alpha = (float(random.choice(options)) for options in ([0, 0, 0.2], [0, 1e-4]))
    activation = str(random.choice(ACTIVATIONS))
    return Job(sizes, activation, solver, rate, batch, rows, inputs, dropout, alpha)


@lru_cache(maxsize=1)
def data(job):
    if job.inputs == "mnist":
        x, y, _, _ = dp.load_data("mnist", flat=True, scale=True)
        return x[: job.rows].astype(job.dtype), y[: job.rows]
    random, shape, filled = np.random.default_rng(0), (job.rows, job.sizes[0]), FILLED[job.inputs]
    x = random.normal(size=shape) * (random.random(shape) < filled)
    teacher = np.tanh(x @ random.normal(0, (filled * shape[1]) ** -0.5, (shape[1], 8)))
    outputs = teacher @ random.normal(0, 0.5, (8, job.sizes[-1]))
    y = outputs.argmax(axis=1) if job.classifies else outputs[:, 0].astype(job.dtype)
    if job.classifies:
        y[: job.sizes[-1]] = np.arange(job.sizes[-1])  # every class occurs
    x = x.astype(job.dtype)
    return sparse.csr_array(x) if job.inputs == "csr" else x, y


def starting_layers(job):
    """The weights and biases that the estimators draw for random_state=0."""
    random, spread = np.random.RandomState(0), 2 if job.activation == "sigmoid" else 6
    return [
        [
            (spread / sum(shape)) ** 0.5 * random.uniform(-1, 1, size).astype("f4")
            for size in (shape, shape[1])
        ]
        for shape in pairwise(job.sizes)
    ]


def final_loss(job, layers):
    """On the training rows, by one formula for every library."""
    output = "softmax" if job.classifies else "identity"
    net = dp.Network(job.sizes, job.activation, output, engine="reference")
    net.weights, net.biases = zip(*layers, strict=True)
    return net.loss(*data(job))
