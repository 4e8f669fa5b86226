import pytest
from hypothesis import HealthCheck, settings

import deltaprop as dp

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


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
