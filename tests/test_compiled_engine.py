"""The compiled engine against the reference, with every buffer fenced in by guard zones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ACTIVATION_NAMES, PAIRINGS, assert_all_close, make_loss, make_parameters
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from deltaprop.engines import cpu, reference
from deltaprop.engines.cpu import layout, runner, session
from deltaprop.engines.cpu.compiler import target
from deltaprop.engines.interface import Optimiser, Rows, Steps
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.rules import SGD, Adam
from deltaprop.training.sources import batch_stops

RULES = [
    SGD(),
    SGD(momentum=0.9),
    SGD(momentum=0.9, nesterov=True),
    Adam(epsilon=0.01),
    Adam(0.1, epsilon=0.01),
]
TOLERANCES = {"float32": 1e-4, "float64": 1e-11}
WIDTHS = st.sampled_from(
    [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 47, 63, 64, 65, 95, 97, 113, 128, 130, 200]
)
GUARD = 4096


@pytest.fixture(autouse=True)
def guard_zones(monkeypatch):
    """All bits set: NaN to whoever reads a zone, and a change shows that someone wrote there."""
    fenced = []

    def zeros(count, dtype):
        memory = np.full(count * np.dtype(dtype).itemsize + 2 * GUARD, 255, np.uint8)
        memory[GUARD:-GUARD] = 0
        fenced.append(memory)
        return memory[GUARD:-GUARD].view(dtype)

    monkeypatch.setattr(layout, "_allocate", zeros)
    monkeypatch.setattr(session, "_spares", {})
    yield
    assert all(memory[:GUARD].min() == memory[-GUARD:].min() == 255 for memory in fenced)


def make_rows(count, inputs, outputs, dtype, density=1.0, labelled=False, weighted=False, csr=False):
    random = np.random.default_rng(count)
    x = (random.normal(size=(count, inputs)) * (random.random((count, inputs)) < density)).astype(dtype)
    y = random.integers(outputs, size=count) if labelled else random.random((count, outputs)).astype(dtype)
    return Rows(sparse.csr_array(x) if csr else x, y, random.random(count) if weighted else None)


def outcome(module, parameters, loss, rows, rule=RULES[0], batch=7, l2=0.0, dropout=0.0, threads=1):
    """Everything that an engine computes: outputs, sums, and at most six steps in a shuffled order."""
    summer = module.Summer(parameters, loss, threads)
    total, gradient = summer.loss_and_gradient(rows)
    optimiser, batch = Optimiser(rule), min(batch, len(rows))
    rates = Dropout((dropout,) * (len(parameters.weights) - 1), 2**32 - 2)
    stepper = module.Stepper(parameters, loss, optimiser, rates, batch, rows.x, threads)
    stepper.load()
    stops = batch_stops(len(rows), batch)[:3]
    factors = np.tile([1 / batch, 0.01, l2, 0.01 * rule.weight_decay], (len(stops), 1))
    for seed in range(2):
        losses, squares = stepper.take(
            rows, Steps(np.random.default_rng(seed).permutation(len(rows)), stops, factors)
        )
    arrays = [array.copy() for array in stepper.arrays()]
    stepper.finish()
    memory = [array for slot in optimiser.memory for array in slot]
    sums = [total, summer.loss(rows), losses, squares * l2, optimiser.steps]
    return [module.predict(parameters, rows.x, threads), *gradient, *arrays, *memory, *sums]


def assert_engines_agree(parameters, *arguments, **options):
    results = [outcome(module, parameters, *arguments, **options) for module in (cpu, reference)]
    assert_all_close(*results, TOLERANCES[parameters.weights[0].dtype.name])


@st.composite
def jobs(draw, dtype):
    sizes = draw(st.lists(WIDTHS, min_size=2, max_size=5))
    hidden = [draw(st.sampled_from(["relu", "tanh", "silu"])) for _ in sizes[2:]]
    labelled = draw(st.booleans()) and sizes[-1] > 1
    parameters = make_parameters(
        sizes, [*hidden, "softmax" if labelled else "identity"], dtype, draw(st.booleans())
    )
    count = draw(st.sampled_from([1, 2, 3, 4, 5, 9, 31, 64, 101, 259, 700]))
    density, weighted, csr = (
        draw(st.sampled_from([0, 0.05, 0.3, 1])),
        draw(st.booleans()),
        draw(st.booleans()),
    )
    rows = make_rows(count, sizes[0], sizes[-1], dtype, density, labelled, weighted, csr)
    options = {
        "rule": draw(st.sampled_from(RULES)),
        "batch": draw(st.sampled_from([1, 2, 3, 4, 6, 13, 32, 100, 300, 10**6])),
        "l2": draw(st.sampled_from([0, 0.1])),
        "dropout": draw(st.sampled_from([0, 0.3])),
        "threads": draw(st.integers(1, 5)),
    }
    return (parameters, make_loss("cross_entropy" if labelled else "squared"), rows), options


@pytest.mark.parametrize(
    ("shape", "dtype", "examples"),
    [
        ("host", "float32", 150),
        ("host", "float64", 150),
        ("AVX512", "float32", 30),
        ("AVX2", "float32", 30),
        ("NEON", "float64", 30),
    ],
)
def test_awkward_shapes(shape, dtype, examples, monkeypatch):
    """LLVM builds any vector width from what this machine has, so every tile shape is run here."""
    if shape != "host":
        monkeypatch.setattr(target, "host", lambda: getattr(target, shape))
    monkeypatch.setattr(session, "WORK_PER_SHARE", 1)  # threads even for small jobs
    monkeypatch.setattr(runner, "WORK_PER_CALL", 1e6)  # and steps that span several calls

    @settings(max_examples=examples)
    @given(jobs(dtype))
    def check(job):
        assert_engines_agree(*job[0], **job[1])

    check()


@pytest.mark.parametrize(("output", "loss"), PAIRINGS)
def test_every_output_with_every_loss(output, loss):
    parameters = make_parameters([5, 9, 19], ["tanh" if output == "exp" else output, output])
    parameters.biases[-1] += 3 * (output == "relu")
    assert_engines_agree(parameters, make_loss(loss), make_rows(20, 5, 19, "float64"))


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", [name for name in ACTIVATION_NAMES if name != "exp"])
def test_extreme_inputs(name, dtype):
    sizes = [0, 1e-30, 1e-8, 0.5, 9, 20, 87, 89, 104, 700, 750, 1e4, 1e12, 1e30]
    x = np.array([[size, -size] for size in sizes], dtype)
    parameters = make_parameters([2, 2, 2], [name, "identity"], dtype)
    parameters.assign([np.eye(2), np.eye(2), 0, 0])
    for row in x[:, None]:
        outputs = [module.predict(parameters, row) for module in (cpu, reference)]
        rows, loss = Rows(row, np.array([1])), make_loss("cross_entropy")
        sums = [module.Summer(parameters, loss).loss_and_gradient(rows) for module in (cpu, reference)]
        results = [
            [output, total, *(part / max(1, row[0, 0]) for part in parts)]
            for output, (total, parts) in zip(outputs, sums, strict=True)
        ]
        assert_all_close(*results, 1e-5 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_nan_is_never_hidden(name):
    parameters = make_parameters([2, 3, 2], [name, "identity"], "float32")
    parameters.weights[0][0, 0] = np.nan
    assert np.isnan(cpu.predict(parameters, np.ones((1, 2), "float32"))).all()


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: x.astype("uint8"),
        lambda x: x.astype("int16"),
        lambda x: x.astype("float64"),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.pad(x, 3, constant_values=np.nan)[3:-3, 3:-3],
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    ],
)
def test_arrays_in_any_layout(convert):
    parameters = make_parameters([21, 5, 2], ["tanh", "identity"], "float32")
    x = np.random.default_rng(0).integers(200, size=(9, 21)).astype("float32")
    np.testing.assert_array_equal(cpu.predict(parameters, convert(x)), cpu.predict(parameters, x))


def test_duplicate_entries_of_a_sparse_matrix_add_up():
    parameters = make_parameters([40, 3], ["identity"])
    x = sparse.csr_array(([1.0, 2.0, 4.0], [39, 0, 39], [0, 3, 3]), shape=(2, 40))
    assert_all_close([cpu.predict(parameters, x)], [reference.predict(parameters, x.toarray())], 1e-12)


def test_weights_are_the_same_bits_on_any_number_of_threads_and_beside_other_fits():
    parameters = make_parameters([200, 150, 130, 10], ["relu", "relu", "softmax"], "float32")
    rows = make_rows(600, 200, 10, "float32", 0.2, labelled=True)

    def weights(threads):
        results = outcome(cpu, parameters, make_loss("cross_entropy"), rows, Adam(), 200, 0.1, 0.2, threads)
        return b"".join(array.tobytes() for array in results[7:13])

    with ThreadPoolExecutor(3) as pool:
        assert len({*pool.map(weights, [1, 2, 3, 8, 16, 2])}) == 1


@pytest.mark.parametrize("batch", [1, 2, 9])
def test_reused_buffers_keep_nothing_of_a_diverged_run(batch):
    parameters, loss = make_parameters([40, 5, 3], ["silu", "identity"]), make_loss("squared")
    rows = make_rows(20, 40, 3, "float64", density=0.2)
    wild = outcome(cpu, parameters, loss, Rows(rows.x * 1e300, rows.y), RULES[3], batch, 0.1)
    assert np.isnan(wild[5]).any()
    assert_engines_agree(parameters, loss, Rows(sparse.csr_array(rows.x[::-1]), rows.y), RULES[3], batch, 0.1)


def test_denormals_work_again_after_a_kernel():
    cpu.predict(make_parameters([2, 2], ["identity"]), np.ones((1, 2)))
    assert (np.float32([1e-38]) / np.float32(100)).tobytes() != bytes(4)
