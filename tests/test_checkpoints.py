import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from helpers import assert_all_close, write

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.errors import SettingError
from deltaprop.pipeline.checkpoint import Checkpoint, FileSlot

KILLED_AFTER_A_SAVE = """
import os, signal
from deltaprop.cli import run
from deltaprop.pipeline.checkpoint import Checkpoint, FileSlot

def keep_and_die(self, name, state, keep=Checkpoint.keep):
    self.interval = -1
    keep(self, name, state)
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

FileSlot.is_due = lambda self: True
Checkpoint.keep = keep_and_die
run()
"""


class Killed(BaseException):
    pass


def arrays(model):
    return [array for network in model.networks for array in network.parameters.arrays]


def broken_again_and_again(monkeypatch, saves, data, **options):
    """Each run is killed straight after its first few saves. Returns the model, and the number of runs."""
    keep, made, lock = Checkpoint.keep, Counter(), threading.Lock()

    def keep_and_die(self, name, state):
        with lock:  # A real kill ends every thread, so no other thread may save after it.
            if made[self] < saves:
                self.interval = -1
                keep(self, name, state)
                made[self] += 1
            if made[self] == saves:
                raise Killed

    monkeypatch.setattr(FileSlot, "is_due", lambda self: True)
    monkeypatch.setattr(Checkpoint, "keep", keep_and_die)
    for runs in range(1, 60):
        try:
            return dp.train(data, **options, resume="run"), runs
        except Killed:
            continue
    raise AssertionError("it makes no headway")


@pytest.mark.parametrize(
    ("kind", "options", "saves"),
    [
        ("digits", {"hidden": [16], "epochs": 2, "dropout": 0.1, "test_last": 100}, 3),
        ("pixels", {"hidden": [16], "epochs": 3, "batch": 1, "solver": "sgd", "plain": True}, 2),
        ("table", {"hidden": [8], "epochs": 6, "test_last": 20}, 4),
        ("table", {"epochs": 200, "plain": True, "test_last": 20}, 2),
        *(
            ("table", {"solver": name, "epochs": 12, "test_last": 20}, 7)
            for name in ("lm", "br", "scg", "rprop")
        ),
        ("table", {"solver": "lbfgs", "epochs": 12, "test_last": 20}, 2),
        ("large", {"hidden": [8], "epochs": 2, "batch": 100}, 5),
    ],
)
def test_a_broken_run_ends_like_an_unbroken_one(
    kind, options, saves, mnist, mixes, sorted_rows, small_chunks, monkeypatch
):
    data, target = {
        "digits": ((mnist.x[:12_000], mnist.y[:12_000]), None),
        "pixels": ((mnist.x[:300], mnist.y[:300]), None),
        "table": (mixes, "强度"),
        "large": (sorted_rows, "kind"),
    }[kind]
    options = {**options, "target": target, "seed": 3, "verbose": False}
    unbroken = dp.train(data, **options)
    resumed, runs = broken_again_and_again(monkeypatch, saves, data, **options)
    assert runs > 2
    assert_all_close(arrays(resumed), arrays(unbroken), 0)
    assert resumed.networks[0].history == unbroken.networks[0].history
    assert not Path("run").exists()


def test_a_real_kill_and_a_drawn_seed(mixes, capsys):
    mixes.to_csv("mixes.csv", index=False)
    line = "train mixes.csv --target 6 --hidden 32 --epochs 300 --batch 64 --plain --test-last 9 -o m"
    words = line.split()
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_A_SAVE, *words, "--checkpoint"], check=False)
    assert killed.returncode not in (0, 1)
    assert not Path("m").exists()
    assert main([*words, "--checkpoint"]) == main([*words, "--resume", "--rate", "0.1"]) == 1
    assert main([*words, "--resume"]) == 0
    messages = capsys.readouterr().err
    assert all(each in messages for each in ("add --resume", "had rate None, not 0.1", "Resuming"))
    resumed = dp.load("m")
    assert main([*words, "--seed", str(resumed.recipe["seed"])]) == 0
    assert_all_close(arrays(resumed), arrays(dp.load("m")), 0)


def test_ctrl_c_keeps_the_checkpoint_and_other_data_is_refused(mixes):
    def interrupt(progress):
        raise KeyboardInterrupt

    assert (
        dp.train(mixes, "强度", checkpoint=True, callback=interrupt).scores["checkpoint"] == "data.checkpoint"
    )
    with pytest.raises(SettingError, match="had other data"):
        dp.train(mixes[1:], "强度", resume=True)


def test_a_refused_run_leaves_no_checkpoint_in_the_way(mixes):
    with pytest.raises(SettingError, match="make it smaller"):
        dp.train(mixes, "强度", solver="lm", hidden=[3000], checkpoint=True)
    assert not list(Path().iterdir())


def test_no_other_file_is_taken_for_a_checkpoint(mixes, mix_model):
    for path in (write("notes.txt", b"mine"), mix_model.save("model")):
        before = Path(path).read_bytes()
        with pytest.raises(SettingError, match="not a checkpoint"):
            dp.train(mixes, "强度", resume=path)
        assert Path(path).read_bytes() == before
    with pytest.raises(SettingError, match="two names"):
        dp.train(mixes, "强度", checkpoint="same", output="same")
