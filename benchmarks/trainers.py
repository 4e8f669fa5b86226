"""The same job in each library. Each function returns `train(epochs)`, or None if it can't do the job.

`train` gives the layers' weights and biases. PyTorch and JAX get the data as their own dense arrays
beforehand, and compute no loss curve; the estimators check and convert it on the clock.
"""

import warnings
from functools import partial

import numpy as np
from jobs import data, starting_layers


def _estimator(library, job, **extras):
    def train(epochs):
        model = (library.MLPClassifier if job.classifies else library.MLPRegressor)(
            hidden_layer_sizes=job.sizes[1:-1],
            activation="logistic" if job.activation == "sigmoid" else job.activation,
            solver="adam" if job.solver == "adam" else "sgd",
            momentum=0.9 if job.solver == "momentum" else 0,
            learning_rate_init=job.rate,
            batch_size=job.batch,
            alpha=job.alpha,
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=0,
            **extras,
        )
        with warnings.catch_warnings(action="ignore"):
            model.fit(*data(job))
        return list(zip(model.coefs_, model.intercepts_, strict=True))

    return train


def _dense(job):
    x, y = data(job)
    return x.toarray() if job.inputs == "csr" else x, y


def deltaprop(job):
    import deltaprop

    return _estimator(deltaprop, job, dropout=job.dropout)


def sklearn(job):
    from sklearn import neural_network

    can = job.activation in ("identity", "sigmoid", "tanh", "relu") and not job.dropout
    return _estimator(neural_network, job) if can else None


def torch(job, device="cpu"):
    import torch
    from torch.nn import functional

    torch.set_flush_denormal(True)
    x, y = (torch.from_numpy(array).to(device) for array in _dense(job))
    special = {"identity": lambda z: z, "gelu": partial(functional.gelu, approximate="tanh")}
    activation = special.get(job.activation) or getattr(functional, job.activation)
    momentum = {"momentum": 0.9, "nesterov": True} if job.solver == "momentum" else {}
    solver = torch.optim.Adam if job.solver == "adam" else partial(torch.optim.SGD, **momentum)

    def loss(layers, a, targets):
        for weights, biases in layers[:-1]:
            a = activation(torch.addmm(biases, a, weights))
            a = functional.dropout(a, job.dropout) if job.dropout else a
        z = torch.addmm(layers[-1][1], a, layers[-1][0])
        return (
            functional.cross_entropy(z, targets)
            if job.classifies
            else functional.mse_loss(z[:, 0], targets) / 2
        )

    def train(epochs):
        layers = [
            [torch.tensor(array, device=device, requires_grad=True) for array in layer]
            for layer in starting_layers(job)
        ]
        weights, biases = zip(*layers, strict=True)
        groups = [{"params": weights, "weight_decay": job.alpha / job.batch}, {"params": biases}]
        optimiser = solver(groups, lr=job.rate, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(job.rows, device=device).split(job.batch):
                optimiser.zero_grad()
                loss(layers, x.index_select(0, rows), y.index_select(0, rows)).backward()
                optimiser.step()
        return [[array.detach().cpu().numpy() for array in layer] for layer in layers]

    return train


def jax(job):
    """A whole epoch is one jitted `lax.scan`."""
    import jax
    from jax import numpy as jnp

    x, y = map(jnp.asarray, _dense(job))
    activation, each = getattr(jax.nn, job.activation), jax.tree.map

    def loss(layers, a, targets, key):
        for number, (weights, biases) in enumerate(layers[:-1]):
            a = activation(a @ weights + biases)
            if job.dropout:
                a *= jax.random.bernoulli(jax.random.fold_in(key, number), 1 - job.dropout, a.shape)
                a /= 1 - job.dropout
        z = a @ layers[-1][0] + layers[-1][1]
        if job.classifies:
            total = -jnp.sum(jax.nn.one_hot(targets, job.sizes[-1]) * jax.nn.log_softmax(z))
        else:
            total = jnp.sum((z[:, 0] - targets) ** 2) / 2
        penalty = job.alpha / 2 * sum(jnp.sum(weights**2) for weights, _ in layers) if job.alpha else 0
        return (total + penalty) / len(a)

    def step(x, y, state, rows):
        layers, memory, count = state
        slopes, count = jax.grad(loss)(layers, x[rows], y[rows], jax.random.key(count)), count + 1
        if job.solver == "adam":
            means = each(lambda m, g: 0.9 * m + 0.1 * g, memory[0], slopes)
            squares = each(lambda v, g: 0.999 * v + 0.001 * g * g, memory[1], slopes)
            pace, memory = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count), [means, squares]
            slopes = each(lambda m, v: pace * m / (jnp.sqrt(v) + 1e-8), means, squares)
        elif job.solver == "momentum":
            memory = [each(lambda v, g: 0.9 * v + g, memory[0], slopes)]
            slopes = each(lambda v, g: 0.9 * v + g, memory[0], slopes)
        return (each(lambda w, g: w - job.rate * g, layers, slopes), memory, count), None

    @partial(jax.jit, donate_argnums=0)
    def epoch(state, x, y, order):
        whole = job.rows // job.batch * job.batch
        state, _ = jax.lax.scan(partial(step, x, y), state, order[:whole].reshape(-1, job.batch))
        return step(x, y, state, order[whole:])[0] if whole < job.rows else state

    def train(epochs):
        layers, random = each(jnp.asarray, starting_layers(job)), np.random.default_rng(0)
        slots = ("sgd", "momentum", "adam").index(job.solver)
        state = layers, [each(jnp.zeros_like, layers) for _ in range(slots)], jnp.int32(0)
        for _ in range(epochs):
            state = epoch(state, x, y, random.permutation(job.rows).astype(np.int32))
        return each(np.asarray, state[0])

    return train
