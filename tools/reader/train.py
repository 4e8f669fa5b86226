"""This script trains the two networks that `deltaprop read` ships with.

python tools/reader/train.py DATA FONTS [--hold-out]
"""

import argparse
import pickle
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from centre_lines import group_shapes, load_shapes
from examples import Sources, make_examples
from fonts import font_paths
from joblib import Parallel, cpu_count, delayed
from scans import read_scans
from window_batches import WindowBatchSource

import deltaprop as dp
from deltaprop.handwriting.classes import CHARACTERS, WINDOW_CLASSES
from deltaprop.handwriting.networks import MODELS
from deltaprop.handwriting.window_features import WINDOW_FEATURES
from deltaprop.images.batches import ImageBatchSource
from deltaprop.images.encoding import Handwriting

CROPS_PER_PART = 10_000
LABEL_SMOOTHING = 0.002
GLYPH_DISTORTION = 0.8
FIT_OPTIONS = {"solver": "adamw", "schedule": "one_cycle", "batch": 1024, "weight_decay": 0.03}


class NetworkPlan(NamedTuple):
    """A plan says how one of the two networks is built and trained."""

    name: str
    classes: list[str]
    hidden: tuple[int, ...]
    rate: float


WINDOWS = NetworkPlan("windows", WINDOW_CLASSES, hidden=(640, 384, 256), rate=0.002)
GLYPHS = NetworkPlan("glyphs", CHARACTERS, hidden=(1024, 256), rate=0.003)


def main():
    options = parse_arguments()
    examples = load_examples(options)
    if options.glyph_epochs:
        train_glyphs(examples, options.glyph_epochs).save(options.output / "glyphs.safetensors")
    if options.window_epochs:
        train_windows(examples, options.window_epochs).save(options.output / "windows.safetensors")


def train_glyphs(examples, epochs):
    """Returns the model that names a character by its glyph."""
    glyphs = np.concatenate([example.glyphs for example in examples])
    classes = np.concatenate([example.glyph_classes for example in examples])
    encoding = Handwriting(glyphs.shape[1:])
    network = make_network(GLYPHS, encoding.width)
    fit(
        GLYPHS, network, ImageBatchSource(glyphs, classes, encoding, GLYPH_DISTORTION, network.random), epochs
    )
    return dp.Model(network, encoding, GLYPHS.classes)


def train_windows(examples, epochs):
    """Returns the model that slides along a band."""
    network = make_network(WINDOWS, WINDOW_FEATURES)
    fit(WINDOWS, network, WindowBatchSource(examples, network.random), epochs)
    return dp.Model(network, classes=WINDOWS.classes)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the three zip files of characters")
    parser.add_argument("fonts", type=Path, help="a folder with the fonts of fonts.toml, as .woff files")
    parser.add_argument(
        "--hold-out", action="store_true", help="leave out the characters that check.py tunes on"
    )
    parser.add_argument("--parts", type=int, default=36, help=f"of {CROPS_PER_PART} crops each")
    parser.add_argument("--glyph-epochs", type=int, default=14, help="0 keeps the glyph network as it is")
    parser.add_argument("--window-epochs", type=int, default=16, help="0 keeps the window network as it is")
    parser.add_argument(
        "--work", type=Path, default=Path("build/reader"), help="keeps what can be used again"
    )
    parser.add_argument("--output", type=Path, default=MODELS)
    return parser.parse_args()


def load_examples(options):
    """Returns all the examples. Parts that aren't on disk yet are made first, on every core."""
    options.work.mkdir(parents=True, exist_ok=True)
    load_shapes(read_scans(options.data), options.fonts, options.work)  # The workers then find them on disk.
    missing = [seed for seed in range(options.parts) if not part_path(options, seed).exists()]
    if missing:
        workers = cpu_count()
        Parallel(-1)(delayed(make_parts)(options, missing[worker::workers]) for worker in range(workers))
    parts = [pickle.loads(part_path(options, seed).read_bytes()) for seed in range(options.parts)]
    return [example for part in parts for example in part]


def make_parts(options, seeds):
    """Makes a part of the examples from each seed, and saves it."""
    sources = load_sources(options)
    for seed in seeds:
        part_path(options, seed).write_bytes(pickle.dumps(make_examples(sources, seed, CROPS_PER_PART)))


def load_sources(options):
    """Returns what the crops are made from."""

    def is_wanted(scan_or_shape):
        return not (options.hold_out and scan_or_shape.is_held_out)

    scans = read_scans(options.data)
    shapes = group_shapes(load_shapes(scans, options.fonts, options.work), is_wanted)
    scans_by_source = {}
    for scan in filter(is_wanted, scans):
        scans_by_source.setdefault(scan.source, []).append(scan)
    return Sources(shapes, scans_by_source, font_paths(options.fonts, "printed"))


def part_path(options, seed):
    prefix = "held" if options.hold_out else "all"
    return options.work / f"{prefix}-{seed}.pickle"


def make_network(plan, input_count):
    sizes = [input_count, *plan.hidden, len(plan.classes)]
    return dp.Network(sizes, "relu", "softmax", label_smoothing=LABEL_SMOOTHING, seed=0)


def fit(plan, network, batches, epochs):
    """Trains one network, and prints how that went."""
    started = time.perf_counter()
    history = network.fit(batches, epochs=epochs, rate=plan.rate, **FIT_OPTIONS)
    seconds = time.perf_counter() - started
    print(f"{plan.name}: {len(batches):,} rows, loss {history.loss[-1]:.4f}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
