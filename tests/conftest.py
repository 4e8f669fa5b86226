import os
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SMALL_CHUNKS
from hypothesis import HealthCheck, settings

import deltaprop as dp
from deltaprop.pipeline import tuning
from deltaprop.pipeline.executor import Executor

# The tests, and the programs that they start, speak English whatever the machine's language is.
os.environ["DELTAPROP_LANG"] = "en"

# No deadline: the first example of a kind compiles its kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mnist():
    return dp.load_data("mnist")


@pytest.fixture(scope="session")
def digit_model(mnist):
    return dp.train((mnist.x[:2000], mnist.y[:2000]), hidden=[32], epochs=8, seed=0, verbose=False)


@pytest.fixture(scope="session")
def mixes():
    """Every kind of column. The target has noise of 0.5, and doesn't depend on the date."""
    random, rows = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "id": np.arange(rows) + 1,
            "water": random.uniform(0.3, 0.7, rows),
            "age": random.lognormal(3, 1, rows).round() + 1,
            "kind": random.choice(["fly ash", "slag", "普通"], rows),
            "cured": random.random(rows) < 0.5,
            "made": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D"),
        }
    )
    growth = np.log(frame["age"]) * np.where(frame["kind"] == "slag", 2, 1)
    frame["强度"] = 15 / frame["water"] + growth + 3 * frame["cured"] + random.normal(0, 0.5, rows)
    frame.loc[10::50, "made"] = None
    return frame.assign(psi=frame["强度"] * 145.038)


@pytest.fixture(scope="session")
def mix_model(mixes):
    return dp.train(mixes, "强度", seed=0, verbose=False)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sorted_rows():
    """Sorted by `kind`, which follows from x and y, except for one row. `line` counts the rows."""
    x, y, noise = np.random.default_rng(0).normal(size=(3, 30_000)).round(4)
    kind = ["rare", *np.array(["a", "b", "c"])[(x * y > 0) * 1 + (x > 1)][1:].tolist()]
    frame = pl.DataFrame({"x": x, "y": y, "z": (np.sin(x) + y + noise / 10).round(4), "kind": kind})
    return frame.sort("kind", maintain_order=True).with_row_index("line")


@pytest.fixture
def small_chunks(monkeypatch):
    for name, value in SMALL_CHUNKS.items():
        module, _, constant = f"deltaprop.{name}".rpartition(".")
        monkeypatch.setattr(import_module(module), constant, value)


@pytest.fixture
def a_second_a_round(monkeypatch):
    """For `search`, each round of training takes one second, however fast the machine is."""
    train, rounds = Executor.train, []

    def train_and_count(*arguments):
        train(*arguments)
        rounds.append(1)

    monkeypatch.setattr(Executor, "train", train_and_count)
    monkeypatch.setattr(tuning, "time", SimpleNamespace(perf_counter=lambda: len(rounds)))
