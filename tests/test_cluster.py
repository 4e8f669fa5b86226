"""On a real cluster: a scheduler, and two worker processes on loopback."""

import socket
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from helpers import SMALL_CHUNKS, assert_all_close
from numpy.testing import assert_allclose, assert_array_equal

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.engines.interface import Rows
from deltaprop.errors import ClusterError, SettingError
from deltaprop.runtime import cluster as clusters
from deltaprop.training.sharded import ShardedRows

QUIET = {"seed": 0, "verbose": False}
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1, "silence_logs": 50}
WORKERS = {}  # each one's process, by its name


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(n_workers=0, **LOCAL) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
        while WORKERS:
            end(next(iter(WORKERS)))


@pytest.fixture
def client(scheduler):
    """With two workers. No nanny restarts them, so one that a test kills stays dead."""
    shrink = "import deltaprop.pipeline.streamed_problem\n"
    shrink += "".join(f"deltaprop.{name} = {value}\n" for name, value in SMALL_CHUNKS.items())
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler.address]
    command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard", f"--preload={shrink}"]
    while len(WORKERS) < 2:
        name = f"worker-{uuid4().hex}"
        WORKERS[name] = subprocess.Popen([*command, f"--name={name}"], stderr=subprocess.DEVNULL)
    scheduler.wait_for_workers(2, timeout=120)
    return scheduler


def end(name):
    with WORKERS.pop(name) as process:
        process.kill()


def kill_a_worker(client):
    """The one that holds most."""
    held = client.has_what()
    names = client.run(lambda dask_worker: dask_worker.name)
    end(names[max(held, key=lambda worker: len(held[worker]))])


def killing_at(epoch, client, kills):
    return lambda progress: progress.epoch == epoch and not kills and kills.append(kill_a_worker(client))


def arrays(model):
    return [array for network in model.networks for array in network.parameters.arrays]


def partitioned(frame, count=7):
    return dd.from_pandas(frame.to_pandas(), npartitions=count)


@pytest.mark.parametrize(
    ("solver", "init"), [*((name, "glorot") for name in ("lm", "br", "lbfgs", "scg")), ("lm", "ga")]
)
def test_sums_over_workers_match_one_machine(client, solver, init):
    x = np.random.default_rng(0).normal(size=(501, 3))
    y = np.sin(x.sum(axis=1, keepdims=True))
    here, there = (dp.Network([3, 6, 1], "tanh", init=init, seed=0, dtype="float64") for _ in range(2))
    here.fit(x, y, solver=solver, epochs=8)
    there.fit(ShardedRows.of_rows(clusters.Cluster(client), Rows(x, y)), solver=solver, epochs=8)
    assert_all_close(there.weights, here.weights, 1e-7)


@pytest.mark.parametrize("form", ["small", "file", "dask"])
def test_a_worker_is_killed_under_a_full_batch_solver(client, sorted_rows, small_chunks, form):
    frame, kills = sorted_rows[::10] if form == "small" else sorted_rows, []
    frame.write_parquet("a.parquet")
    options = {
        "target": "z",
        "drop": ["line", "kind"],
        "solver": "lm",
        "hidden": [4],
        "epochs": 6,
        "plain": True,
    }
    data = partitioned(frame) if form == "dask" else "a.parquet"
    there = dp.train(data, **options, **QUIET, scheduler=client, callback=killing_at(2, client, kills))
    assert kills
    assert_allclose(there.predict(frame), dp.train(frame, **options, **QUIET).predict(frame), atol=2e-3)


def test_an_ensemble_loses_nothing_with_a_worker(client, mixes, monkeypatch):
    run, kills = clusters.Cluster.run, []

    def run_and_kill(self, *arguments):
        for result in run(self, *arguments):
            yield result
            kills.append(kills or kill_a_worker(client))

    monkeypatch.setattr(clusters.Cluster, "run", run_and_kill)
    options = {"target": "强度", "test_last": 50, "preset": "fast", **QUIET}
    there = dp.train(mixes, **options, scheduler=client.scheduler.address, checkpoint=True)
    assert len(kills) > 5
    assert_all_close(arrays(there), arrays(dp.train(mixes, **options)), 1e-5)


def test_search_from_the_command_line(client, mixes, a_second_a_round):
    mixes.to_csv("a.csv", index=False)
    words = ["search", "a.csv", "--target", "6", "--seconds", "1", "--scheduler", client.scheduler.address]
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert main([*words, "-o", "m"]) == 0
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(after[worker] > before[worker] for worker in before)
    assert dp.load("m").scores["r2"] > 0.8


@pytest.mark.parametrize("on_cluster", [False, True])
def test_mini_batches_stream_the_partitions(client, sorted_rows, small_chunks, on_cluster):
    options = {"target": "kind", "hidden": [16], "epochs": 2, **QUIET}
    frame = partitioned(sorted_rows)
    model = dp.train(frame, **options, scheduler=client if on_cluster else None)
    assert_all_close(arrays(model), arrays(dp.train(sorted_rows, **options)), 0)
    assert model.evaluate(frame) == model.evaluate(sorted_rows)


def test_predict_maps_over_partitions(client, sorted_rows, small_chunks):
    model = dp.train(sorted_rows, "kind", hidden=[8], epochs=1, **QUIET)
    frame, rows = partitioned(sorted_rows), sorted_rows[9000:]
    frame = frame[frame["line"] >= 9000]  # which empties some
    lazy = [model.predict(frame), model.predict_proba(frame), model.predict_table(frame)]
    labels, probabilities, table = client.gather(client.compute(lazy))
    assert_array_equal(labels.index, rows["line"])
    assert_array_equal(labels, model.predict(rows))
    assert_array_equal(table["prediction"], labels)
    assert_allclose(probabilities, model.predict_proba(rows), atol=1e-6)
    rows.write_parquet("a.parquet")
    words = [
        "predict",
        str(model.save("m")),
        "a.parquet",
        "-o",
        "out.csv",
        "--scheduler",
        client.scheduler.address,
    ]
    assert main(words) == 0
    assert_array_equal(pl.read_csv("out.csv")["prediction"], labels)


def test_a_cluster_that_is_not_there(mixes, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.5)
    monkeypatch.setattr(clusters, "WORKER_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", "nonsense://"):
            with pytest.raises(ClusterError, match="No Dask scheduler answers"):
                dp.train(mixes, "强度", scheduler=address, output="m")
    with LocalCluster(n_workers=0, **LOCAL) as empty, pytest.raises(ClusterError, match="no workers"):
        dp.train(mixes, "强度", scheduler=empty.scheduler_address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SettingError, match='pip install "dask'):
        dp.train(mixes, "强度", scheduler="tcp://127.0.0.1:1")
    assert not Path("m").exists()
