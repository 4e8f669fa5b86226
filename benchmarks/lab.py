"""Times the training in two of the lab's experiments beside the same in plain NumPy.

python benchmarks/lab.py
"""

import contextlib
import io
import time
from statistics import median

import machine  # isort: skip
import numpy as np
from threadpoolctl import threadpool_limits

import deltaprop as dp

ROUNDS = 3


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def two_layer(x, y, share=1.0):
    """Returns its forward pass."""
    random, targets = np.random.default_rng(0), np.eye(10, dtype=x.dtype)[y]
    w1, w2 = (random.normal(0, 0.01, shape).astype(x.dtype) for shape in ((784, 50), (50, 10)))
    b1, b2 = np.zeros(50, x.dtype), np.zeros(10, x.dtype)
    for rows in random.integers(len(x), size=(int(20_000 * share), 100)):
        inputs = x[rows]
        hidden = sigmoid(inputs @ w1 + b1)
        z = hidden @ w2 + b2
        powers = np.exp(z - z.max(axis=1, keepdims=True))
        delta2 = (powers / powers.sum(axis=1, keepdims=True) - targets[rows]) * (0.1 / 100)
        delta1 = delta2 @ w2.T * hidden * (1 - hidden)
        w2 -= hidden.T @ delta2
        b2 -= delta2.sum(axis=0)
        w1 -= inputs.T @ delta1
        b1 -= delta1.sum(axis=0)
    return lambda x: sigmoid(x @ w1 + b1) @ w2 + b2


def online(x, y, share=1.0):
    random, x, targets = np.random.default_rng(0), 0.01 + 0.99 * x, 0.01 + 0.98 * np.eye(10, dtype=x.dtype)[y]
    w1, w2 = (random.normal(0, shape[0] ** -0.5, shape).astype(x.dtype) for shape in ((784, 200), (200, 10)))
    for row in np.tile(random.permutation(len(x)), 5)[: int(5 * len(x) * share)]:
        hidden = sigmoid(x[row] @ w1)
        output = sigmoid(hidden @ w2)
        delta2 = 0.1 * (output - targets[row]) * output * (1 - output)
        delta1 = w2 @ delta2 * hidden * (1 - hidden)
        w2 -= np.outer(hidden, delta2)
        w1 -= np.outer(x[row], delta1)
    return lambda x: sigmoid((0.01 + 0.99 * x) @ w1) @ w2


def timed(train, threads, *arguments):
    with threadpool_limits(threads):
        start = time.perf_counter()
        forward = train(*arguments)
        return time.perf_counter() - start, forward


def main():
    print(machine.describe())
    x, y, x_test, y_test = dp.load_data("mnist", flat=True, scale=True)
    for name, train in (("two-layer", two_layer), ("online", online)):
        with contextlib.redirect_stdout(io.StringIO()):
            runs = [dp.lab.run(name).scores for _ in range(ROUNDS)]
        ours = median(run["seconds"] for run in runs)
        print(f"{name}: deltaprop {ours:.2f} s, {runs[0]['accuracy']:.2%}")
        for dtype in ("float64", "float32"):  # NumPy's default, which students get; and its best
            pixels = x.astype(dtype)
            threads = min((1, None), key=lambda count: timed(train, count, pixels, y, 0.03)[0])
            theirs, forward = timed(train, threads, pixels, y)
            accuracy = np.mean(forward(x_test).argmax(axis=1) == y_test)
            print(f"  NumPy in {dtype} {theirs:.2f} s, {accuracy:.2%}: {theirs / ours:.1f} times ours")


if __name__ == "__main__":
    main()
