"""Training on an NVIDIA GPU, beside PyTorch and JAX. Needs their CUDA builds, and CuPy.

All sides have the data on the GPU beforehand, and multiply in full float32. An epoch's time is the
difference between a long fit and a short one, so that starting weights and compiling count for nobody.
"""

import os
import time
from dataclasses import replace

os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_DEFAULT_MATMUL_PRECISION": "highest"}

import cupy
import numpy as np
import torch
import trainers
from jobs import FIXED, data

import deltaprop as dp

JOBS = {"wide": FIXED["wide"], "4,096-wide": replace(FIXED["wide"], sizes=(784, 4096, 4096, 10))}
SHORT, LONG = 1, 11


def ours(job, move):
    x, y = map(move, data(job))

    def train(epochs):
        net = dp.Network(job.sizes, job.activation, "softmax", init="glorot_uniform", seed=0)
        net.fit(x, y, epochs=epochs, batch=job.batch, solver=job.solver, rate=job.rate)
        return list(zip(net.weights, net.biases, strict=True))

    return train


def timed(train, epochs):
    started = time.perf_counter()
    layers = train(epochs)
    return time.perf_counter() - started, layers


def accuracy(job, layers):
    net = dp.Network(job.sizes, job.activation, "softmax", init="zeros", device="cuda")
    net.weights, net.biases = zip(*layers, strict=True)
    return net.accuracy(*dp.load_data("mnist", flat=True, scale=True)[2:])


def main():
    print(torch.cuda.get_device_name())
    for name, job in JOBS.items():
        sides = {
            "deltaprop on PyTorch": ours(job, lambda array: torch.asarray(array, device="cuda")),
            "deltaprop on CuPy": ours(job, cupy.asarray),
            "PyTorch": trainers.torch(job, "cuda"),
            "JAX": trainers.jax(job),
        }
        for side, train in sides.items():
            first = timed(train, SHORT)[0]
            rounds = [(timed(train, SHORT)[0], *timed(train, LONG)) for _ in range(3)]
            epoch = np.median([long - short for short, long, _ in rounds]) / (LONG - SHORT)
            print(
                f"{name:11} {side:21} {1e3 * epoch:7.1f} ms an epoch; a first fit of one {first:5.2f} s, "
                f"a later one {rounds[-1][0]:5.2f} s; {accuracy(job, rounds[-1][2]):.2%} right",
                flush=True,
            )


if __name__ == "__main__":
    main()
