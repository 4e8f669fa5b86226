"""This module runs the two networks that ship with the package.

The window network slides along a line, and says what is in its middle: a character, a punctuation mark or
nothing. The glyph network sees one character alone and at a standard size, and helps to name it.
"""

from functools import cache
from pathlib import Path

import numpy as np

from deltaprop.engines.cpu.direct import FEW_ROWS
from deltaprop.handwriting.classes import NOTHING
from deltaprop.handwriting.window_features import count_windows, describe_windows, inked_windows
from deltaprop.images.glyphs import Glyphs
from deltaprop.models.model import Model, load

MODELS = Path(__file__).parent / "models"
MIN_PROBABILITY = np.float64(1e-9)  # Adding it also turns float32 into float64.


def slide_window(band: np.ndarray) -> np.ndarray:
    """Returns a row for each of the band's windows, with the probability of each class but "nothing"."""
    probabilities = np.zeros((count_windows(band), NOTHING))
    chosen = np.flatnonzero(inked_windows(band))
    if len(chosen):
        probabilities[chosen] = _predict("windows", describe_windows(band, chosen))[:, :NOTHING]
    return probabilities


def name_glyphs(glyphs: np.ndarray) -> np.ndarray:
    """Returns a row for each glyph, with the probability of each character."""
    return _predict("glyphs", Glyphs(glyphs).features(np.arange(len(glyphs))))


@cache
def shipped_model(name: str) -> Model:
    """Returns the model "windows" or "glyphs"."""
    return load(MODELS / f"{name}.safetensors")


def _predict(name: str, rows: np.ndarray) -> np.ndarray:
    """Returns a shipped network's probabilities, none of which is quite zero.

    It asks for a few rows at a time, because the engine serves those straight from the weights.
    """
    network = shipped_model(name).networks[0]
    batches = [network.forward(rows[start : start + FEW_ROWS]) for start in range(0, len(rows), FEW_ROWS)]
    return np.concatenate(batches) + MIN_PROBABILITY
