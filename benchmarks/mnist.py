"""Times the whole `deltaprop train mnist` command beside scikit-learn's default fit.

python benchmarks/mnist.py [--fashion FOLDER] [--seeds N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import machine
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import deltaprop as dp


def run_command(data, *options):
    """Accuracy and seconds, from starting Python to its exit."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "deltaprop", "train", data, "--json", *options]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return json.loads(done.stdout)["accuracy"], time.perf_counter() - start


def run_fit(data, threads, **options):
    """Accuracy and the seconds of `fit` alone, on float32 pixels that are already in memory."""
    with threadpool_limits(threads):
        start = time.perf_counter()
        model = MLPClassifier(**options).fit(data.x, data.y)
        seconds = time.perf_counter() - start
    return model.score(data.x_test, data.y_test), seconds


def report(name, results):
    accuracies, seconds = zip(*results, strict=True)
    each = " ".join(f"{accuracy:.2%}" for accuracy in accuracies)
    print(
        f"{name:32} {mean(accuracies):.2%} ({each})  "
        f"{mean(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
    )
    return mean(accuracies), mean(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print(machine.describe())

    data = dp.load_data("mnist", flat=True, scale=True)
    run_command("mnist", "--epochs", "1")  # compiles
    threads = min((1, None), key=lambda count: run_fit(data, count, tol=1e9, n_iter_no_change=2)[1])
    # In turns, so that both sides meet the same moods of the machine.
    turns = [
        (run_command("mnist", "--seed", str(seed)), run_fit(data, threads, random_state=seed))
        for seed in range(options.seeds)
    ]
    accuracy, ours = report("deltaprop train mnist", [turn[0] for turn in turns])
    _, theirs = report(f"scikit-learn, threads: {threads or 'all'}", [turn[1] for turn in turns])
    goals = {"MNIST at 99.0%": accuracy >= 0.99, f"half the time ({ours / theirs:.2f})": ours <= theirs / 2}

    for preset, least in (("fast", 0.98), ("best", 0.9955)):
        runs = [run_command("mnist", "--preset", preset, "--seed", str(seed)) for seed in range(3)]
        goals[f"{preset} at {least:.2%}"] = report(f"--preset {preset}", runs)[0] >= least
    if options.fashion.is_dir():
        folder = str(options.fashion.resolve())
        runs = [run_command(folder, "--seed", str(seed)) for seed in range(options.seeds)]
        goals["Fashion-MNIST at 89.5%"] = report("deltaprop train fashion-mnist", runs)[0] >= 0.895
    else:
        print("Fashion-MNIST was not run: install Debian's dataset-fashion-mnist, or give --fashion.")
    for goal, met in goals.items():
        print("met:   " if met else "MISSED:", goal)
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
