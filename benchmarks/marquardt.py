"""Times an iteration of Levenberg-Marquardt beside torch-levenberg-marquardt, both in float32.

pip install -e ".[bench]"
python benchmarks/marquardt.py Concrete_Data.xls
"""

import sys
import time
from functools import partial

import machine  # isort: skip
import numpy as np
import torch
import torch_levenberg_marquardt as tlm

import deltaprop as dp

ITERATIONS = 100
ROUNDS = 5


def network(hidden):
    return dp.Network([8, hidden, 1], "tanh", init="nguyen_widrow", seed=0)


def ours(x, y, hidden):
    net, start = network(hidden), time.perf_counter()
    iterations = len(net.fit(x, y, solver="lm", epochs=ITERATIONS).loss)
    return (time.perf_counter() - start) / iterations, np.sqrt(2 * net.loss(x, y))


def theirs(threads, x, y, hidden):
    torch.set_num_threads(threads)
    model = torch.nn.Sequential(torch.nn.Linear(8, hidden), torch.nn.Tanh(), torch.nn.Linear(hidden, 1))
    net, x, y = network(hidden), torch.from_numpy(x), torch.from_numpy(y)
    for layer, weights, biases in zip(model[::2], net.weights, net.biases, strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(weights.T.copy()), torch.tensor(biases)
    module = tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss(), solve_method="cholesky")
    start = time.perf_counter()
    for _ in range(ITERATIONS):
        module.training_step(x, y)
    return (time.perf_counter() - start) / ITERATIONS, (model(x) - y).square().mean().sqrt().item()


def main():
    print(machine.describe("torch", "torch-levenberg-marquardt"))
    table = dp.load_data(sys.argv[1]).x
    table = table[np.arange(len(table)) % 5 != 4]
    x, y = (part.astype("f4") for part in np.hsplit((table - table.mean(axis=0)) / table.std(axis=0), [8]))
    sides = [ours, *(partial(theirs, threads) for threads in {1, torch.get_num_threads()})]
    for hidden in (10, 30):
        runs = [[time.sleep(0.2) or side(x, y, hidden) for side in sides] for _ in range(ROUNDS)]
        (mine, my_error), *others = np.median(runs, axis=0).tolist()
        best, error = min(others)
        times = f"{1e3 * mine:.2f} ms against {1e3 * best:.2f} ms, {best / mine:.1f}x"
        print(f"8-{hidden}-1: {times}; RMSE {my_error:.3f} and {error:.3f}")


if __name__ == "__main__":
    main()
