from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import deltaprop as dp
from deltaprop.pipeline import image_problem
from deltaprop.pipeline.temperature import fit_temperature


@pytest.mark.parametrize("temperature", [0.5, 1, 2.5])
def test_a_known_temperature_is_found(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 6))
    classes = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(softmax(temperature * logits, axis=1), classes) == pytest.approx(
        temperature, rel=0.08
    )


def test_a_few_right_examples_do_not_make_a_model_certain():
    probabilities = np.tile([0.99, 0.01], (8, 1))
    temperature = fit_temperature(probabilities, np.zeros(8, int))
    assert softmax(np.log(probabilities[0]) / temperature)[0] == pytest.approx(9 / 10, abs=0.015)


def save_folders(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path(folder, str(label), f"{number}.png"))


def test_an_alphabet_of_your_own_is_calibrated_without_its_test_part(mnist, monkeypatch):
    save_folders("signs/train", mnist.x[:1000], mnist.y[:1000])
    save_folders("signs/test", mnist.x_test[:500], mnist.y_test[:500])
    save_folders("others", mnist.x_test[:20], mnist.y_test[20:40])
    options = {"hidden": [32], "epochs": 5, "rate": 0.001, "seed": 0, "verbose": False}
    model = dp.train("signs", **options)
    with_other_test = dp.train("signs/train", test="others", **options)
    monkeypatch.setattr(image_problem, "calibrate_confidence", lambda *_: None)
    raw = dp.train("signs", **options)

    confidence, raw_confidence = (
        each.predict_proba("signs/test").max(axis=1).mean() for each in (model, raw)
    )
    assert model.scores["accuracy"] == raw.scores["accuracy"]
    assert confidence == pytest.approx(model.scores["accuracy"], abs=0.04)
    assert raw_confidence < model.scores["accuracy"] - 0.2
    np.testing.assert_array_equal(model.networks[0].weights[-1], with_other_test.networks[0].weights[-1])
