"""Times the same calls on deltaprop's estimators and on scikit-learn's.

python benchmarks/estimators.py
"""

import time
import warnings
from functools import partial

import machine
import numpy as np
from scipy import sparse
from sklearn import datasets, neural_network
from threadpoolctl import threadpool_limits

import deltaprop as dp

REPEATS = 3


def jobs():
    """Each makes, for a library, the call to time; a call returns a score, to show that the results agree."""
    random = np.random.default_rng(0)
    pixels, digits, _, _ = dp.load_data("mnist", flat=True, scale=True)
    table = random.normal(size=(20_000, 16))
    quantity = np.sin(table[:, 0]) + table[:, 1] * table[:, 2]
    words = sparse.random_array((4000, 20_000), density=0.002, format="csr", rng=random)
    topics = random.integers(4, size=4000)

    def fit(kind, x, y, **options):
        return lambda library: lambda: getattr(library, kind)(random_state=0, **options).fit(x, y).loss_

    def predict(x, y, rows, calls):
        def prepare(library):
            model, batch = library.MLPClassifier(max_iter=1, random_state=0).fit(x[:2000], y[:2000]), x[:rows]
            return lambda: [model.predict_proba(batch) for _ in range(calls)][-1].max(axis=1).mean()

        return prepare

    def stream(library):
        model = library.MLPRegressor(random_state=0)
        return [model.partial_fit(table[i : i + 32], quantity[i : i + 32]).loss_ for i in range(0, 6400, 32)][
            -1
        ]

    classify, regress = partial(fit, "MLPClassifier"), partial(fit, "MLPRegressor")
    return {
        "fit: MNIST, float32, 5 epochs": classify(pixels, digits, max_iter=5),
        "fit: iris, defaults": classify(*datasets.load_iris(return_X_y=True)),
        "fit: 20,000 x 16, 20 epochs": regress(table, quantity, max_iter=20),
        "fit: the same, early stopping": regress(table, quantity, max_iter=20, early_stopping=True),
        "fit: the same, 30 of L-BFGS": regress(table, quantity, max_iter=30, solver="lbfgs"),
        "fit: online SGD, 5,000 rows": classify(
            pixels[:5000], digits[:5000], solver="sgd", batch_size=1, max_iter=1
        ),
        "fit: sparse 4,000 x 20,000, 2 epochs": classify(words, topics, max_iter=2),
        "partial_fit: 200 calls of 32 rows": lambda library: partial(stream, library),
        "predict: 60,000 MNIST rows": predict(pixels, digits, 60_000, 1),
        "predict: 100 calls of 500 rows": predict(pixels, digits, 500, 100),
        "predict: 1,000 calls of one row": predict(pixels, digits, 1, 1000),
        "predict: 4,000 sparse rows": predict(words, topics, 4000, 1),
    }


def best_time(call, threads):
    times = []
    with threadpool_limits(threads):
        for _ in range(REPEATS):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    time.sleep(0.3)  # lets BLAS's threads stop spinning before the other side's turn
    return min(times), result


def main():
    warnings.simplefilter("ignore")
    print(machine.describe())
    print(f"{'':38} {'deltaprop':>10} {'sklearn':>10} {'ratio':>6}  results")
    for name, prepare in jobs().items():
        ours, our_result = best_time(prepare(dp), None)
        theirs, their_result = min(best_time(prepare(neural_network), threads) for threads in (1, None))
        times = f"{1e3 * ours:7.1f} ms {1e3 * theirs:7.1f} ms {theirs / ours:6.1f}"
        print(f"{name:38} {times}  {our_result:.4f} {their_result:.4f}", flush=True)


if __name__ == "__main__":
    main()
