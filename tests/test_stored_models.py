"""Files of each format version, which every later release must open. Never make them again."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import write
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import deltaprop as dp

FOLDER = Path(__file__).parent / "models"
EXPECTED = {
    kind: expected
    for path in sorted(FOLDER.glob("predictions*.json"))
    for kind, expected in json.loads(path.read_text("utf-8")).items()
}
JUNK = [None, True, -1, 0, 3, 10**12, 1e308, 0.5, float("nan"), "", "x", "table", [], [0], [[]], ["a", 1], {}]


def outputs(model, kind, mnist):
    data = mnist.x_test[:3] if EXPECTED[kind]["inputs"] == "mnist" else EXPECTED[kind]["inputs"]
    return model.predict(data) if model.classes is None else model.predict_proba(data)


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_stored_model_predicts_as_it_did(kind, mnist):
    model = dp.load(FOLDER / f"{kind}.safetensors")
    assert_allclose(np.nan_to_num(outputs(model, kind, mnist)), EXPECTED[kind]["outputs"], 1e-5, 2e-5)
    assert (None if model.classes is None else model.classes.tolist()) == EXPECTED[kind]["classes"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [kind for kind in EXPECTED if "bounds" in EXPECTED[kind]])
def test_a_stored_model_has_the_intervals_that_it_had(kind):
    table = dp.load(FOLDER / f"{kind}.safetensors").predict_table(EXPECTED[kind]["inputs"])
    assert_allclose(table.select("^lower.*$", "^upper.*$").to_numpy(), EXPECTED[kind]["bounds"], 1e-5, 2e-5)


def places(value):
    """Each list or dictionary, with each of its keys; of long lists, the first two."""
    keys = value if isinstance(value, dict) else range(len(value[:2])) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def works_or_is_refused(path, kind, mnist):
    """Any other exception fails the test."""
    with suppress(dp.DeltapropError):
        model = dp.load(path)
        assert repr(model)
        assert len(outputs(model, kind, mnist)) == len(EXPECTED[kind]["outputs"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", EXPECTED)
def test_any_field_may_be_junk(kind, mnist):
    content = (FOLDER / f"{kind}.safetensors").read_bytes()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    description, tensors = json.loads(header["__metadata__"]["deltaprop"]), safetensors.numpy.load(content)
    description |= {"recipe": {}, "scores": {}}
    for holder, key in list(places(description)):
        kept = holder[key]
        for holder[key] in JUNK:
            path = write("m", safetensors.numpy.save(tensors, {"deltaprop": json.dumps(description)}))
            works_or_is_refused(path, kind, mnist)
        holder[key] = kept
    for name, tensor in tensors.items():
        for junk in (tensor[:0], tensor[..., :0], tensor[None], tensor.ravel()[:1].reshape(()), tensor > 0):
            changed = tensors | {name: junk.copy()}
            path = write("m", safetensors.numpy.save(changed, {"deltaprop": json.dumps(description)}))
            works_or_is_refused(path, kind, mnist)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400)
@given(st.sampled_from(sorted(EXPECTED)), st.integers(0, 6000), st.binary(max_size=4), st.integers(0, 4))
def test_any_bytes_may_be_damaged(mnist, kind, place, junk, length):
    content = bytearray((FOLDER / f"{kind}.safetensors").read_bytes())
    content[place % len(content) : place % len(content) + length] = junk
    works_or_is_refused(write("m", bytes(content)), kind, mnist)
