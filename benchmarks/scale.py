"""Streaming and the cluster: python benchmarks/scale.py FOLDER [streaming] [csv] [cluster]

FOLDER needs 16 GB. The tables have 20 columns of numbers, and are sorted by their class.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import machine

OPTIONS = {"hidden": [64, 64], "epochs": 3, "plain": True, "seed": 0}
WORDS = ["--target", "label", "--hidden", "64,64", "--epochs", "3", "--plain", "--seed", "0", "--json"]


def make(path, rows, is_sorted=True):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    x = random.standard_normal((20, rows))
    label = np.digitize(x[0] * x[1] + np.sin(2 * x[2]) + x[3:8].sum(axis=0) / 3, [-0.8, 0, 0.8])
    frame = pl.DataFrame({f"x{at}": column for at, column in enumerate(x)} | {"label": label})
    frame = frame.sort("label") if is_sorted else frame
    if path.suffix == ".csv":
        frame.write_csv(path, float_precision=5)
    else:
        frame.write_parquet(path, row_group_size=2**20)  # as pyarrow and pandas do


def made(path, *arguments):
    """By another process, whose memory a later command can't inherit."""
    if not path.exists():
        code = f"import scale; scale.make(scale.Path({str(path)!r}), *{arguments})"
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
    return path


def command(*words):
    started = time.perf_counter()
    words = [sys.executable, "-m", "deltaprop", *map(str, words)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        result, usage = json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2]
    seconds, right = time.perf_counter() - started, result.get("accuracy")
    right = f", {right:.2%} right" if right else ""
    name = Path(words[4 if words[3] == "train" else 5]).name
    print(f"{words[3]:9}{name:22}{seconds:6.1f} s, {usage.ru_maxrss / 1024:4.0f} MB{right}", flush=True)


def commands(path):
    model = path.with_name("model.safetensors")
    command("train", path, *WORDS, "-o", model)
    command("evaluate", model, path, "--json")
    command("predict", model, path, "-o", path.with_name(f"predicted{path.suffix}"), "--json")


def streaming(folder):
    sizes = {"shuffled-2m": (2 * 10**6, False), "sorted-2m": (2 * 10**6,), "sorted-20m": (2 * 10**7,)}
    *small, large = (made(folder / f"{name}.parquet", *size) for name, size in sizes.items())
    for path in (small[0], *small):  # the first may compile
        command("train", path, *WORDS, "-o", folder / "model.safetensors")
    commands(large)
    import polars as pl

    import deltaprop as dp

    frame = pl.read_parquet(large)
    seconds = dp.train(frame, "label", **OPTIONS, verbose=False).scores["seconds"]
    print(f"train on the same rows in a data frame: {seconds:.1f} s")
    x, y = frame.drop("label").cast(pl.Float32).to_numpy(order="c"), frame["label"].to_numpy()
    net, started = dp.Network([20, 64, 64, 4], "gelu", "softmax"), time.perf_counter()
    net.fit(x, y, epochs=3, batch=512, solver="adamw", dropout=0)
    print(f"Network.fit on them as a float32 array: {time.perf_counter() - started:.1f} s")


def csv(folder):
    commands(made(folder / "sorted-20m.csv", 2 * 10**7))


def cluster(folder):
    import numpy as np
    from distributed import Client, LocalCluster

    import deltaprop as dp

    x = np.random.default_rng(0).normal(size=(400_000, 10))
    y, found = np.sin(x[:, 0] * x[:, 1]) + np.abs(x[:, 2:]).sum(axis=1), {}
    for workers in (1, 2, 1, 2):
        local = LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with local, Client(local) as client:
            quiet = {"scheduler": client, "seed": 0, "verbose": False}
            lm = {"solver": "lm", "plain": True, "test_last": 1000, **quiet}
            dp.search((x[:7000], y[:7000]), seconds=4, **quiet)  # loads the workers' code
            trials = dp.search((x[:7000], y[:7000]), seconds=50 / workers, **quiet).recipe["search"]
            found.setdefault("search", []).append(
                sorted(each["ended"] for each in trials)[:-3]
            )  # whole rounds
            for name, rows, hidden, epochs in (("small", 2000, 10, 30), ("lm", 400_000, 50, 15)):
                seconds = dp.train((x[:rows], y[:rows]), hidden=[hidden], epochs=epochs, **lm).scores[
                    "seconds"
                ]
                found.setdefault(name, []).append(seconds)
    shared = min(map(len, found["search"])) // 3 * 3
    found["search"] = [ends[shared - 1] for ends in found["search"]]
    print(f"search: until its first {shared} candidates are done; small: 30 iterations that take no time")
    for name, times in found.items():
        print(f"{name:7} on 1, 2, 1 and 2 workers: {times} s, {sum(times[::2]) / sum(times[1::2]):.2f} times")


if __name__ == "__main__":
    for part in sys.argv[2:] or ("csv", "streaming", "cluster"):
        globals()[part](Path(sys.argv[1]).resolve())
    print(machine.describe("polars", "dask"))
