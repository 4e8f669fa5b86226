"""This script trains the two networks that `deltaprop read` ships with.

python tools/reader/train.py DATA FONTS [--hold-out]
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from centre_lines import group_shapes, load_shapes
from examples import FEATURE_SCALE, Examples, make_examples
from joblib import Parallel, cpu_count, delayed
from scans import read_scans

import deltaprop as dp
from deltaprop.handwriting.classes import CANDIDATE_CLASSES, CHARACTERS
from deltaprop.handwriting.classifiers import MODELS
from deltaprop.images.batches import ImageBatchSource
from deltaprop.images.encoding import Handwriting, Pixels

PICTURES_PER_PART = 10_000
LABEL_SMOOTHING = 0.002
FIT_OPTIONS = {"solver": "adamw", "schedule": "one_cycle", "batch": 1024, "weight_decay": 0.03}


class NetworkPlan(NamedTuple):
    """A plan says how one of the two networks is built and trained."""

    name: str
    classes: list[str]
    hidden: tuple[int, ...]
    rate: float
    distortion: float


CUTS = NetworkPlan("cuts", CANDIDATE_CLASSES, hidden=(512, 192), rate=0.004, distortion=0)
GLYPHS = NetworkPlan("glyphs", CHARACTERS, hidden=(1024, 256), rate=0.003, distortion=0.8)


def main():
    options = parse_arguments()
    examples = load_examples(options)
    print(dict(zip(CANDIDATE_CLASSES, np.bincount(examples.row_classes).tolist(), strict=True)), flush=True)

    # The rows are stored as bytes, so they are trained on as pixels. Afterwards, the first layer is scaled
    # to take the features as they are.
    as_pixels = Pixels(examples.rows.shape[1:], 0, 255)
    network = fit(CUTS, examples.rows, examples.row_classes, as_pixels, options.epochs)
    network.weights[0] *= FEATURE_SCALE / 255
    dp.Model(network, classes=CUTS.classes).save(options.output / "cuts.safetensors")

    encoding = Handwriting(examples.glyphs.shape[1:])
    network = fit(GLYPHS, examples.glyphs, examples.glyph_classes, encoding, 2 * options.epochs)
    dp.Model(network, encoding, GLYPHS.classes).save(options.output / "glyphs.safetensors")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the three zip files of characters")
    parser.add_argument("fonts", type=Path, help="a folder with the fonts of fonts.txt, as .woff files")
    parser.add_argument(
        "--hold-out", action="store_true", help="leave out the characters that check.py tunes on"
    )
    parser.add_argument("--parts", type=int, default=26, help=f"of {PICTURES_PER_PART} pictures each")
    parser.add_argument("--epochs", type=int, default=8)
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
    parts = [np.load(part_path(options, seed)) for seed in range(options.parts)]
    return Examples(*(np.concatenate([part[name] for part in parts]) for name in parts[0]))


def make_parts(options, seeds):
    """Makes a part of the examples from each seed, and saves it."""

    def is_wanted(scan_or_shape):
        return not (options.hold_out and scan_or_shape.is_held_out)

    scans = read_scans(options.data)
    shapes = group_shapes(load_shapes(scans, options.fonts, options.work), is_wanted)
    scans_by_source = {}
    for scan in filter(is_wanted, scans):
        scans_by_source.setdefault(scan.source, []).append(scan)
    for seed in seeds:
        np.savez(part_path(options, seed), *make_examples(shapes, scans_by_source, seed, PICTURES_PER_PART))


def part_path(options, seed):
    prefix = "held" if options.hold_out else "all"
    return options.work / f"{prefix}-{seed}.npz"


def fit(plan, x, y, encoding, epochs):
    """Trains one network, prints how that went, and returns the network."""
    started = time.perf_counter()
    sizes = [encoding.width, *plan.hidden, len(plan.classes)]
    network = dp.Network(sizes, "relu", "softmax", label_smoothing=LABEL_SMOOTHING, seed=0)
    batches = ImageBatchSource(x, y, encoding, plan.distortion, network.random)
    history = network.fit(batches, epochs=epochs, rate=plan.rate, **FIT_OPTIONS)
    seconds = time.perf_counter() - started
    print(f"{plan.name}: {len(y):,} rows, loss {history.loss[-1]:.4f}, {seconds:.0f} s", flush=True)
    return network


if __name__ == "__main__":
    main()
