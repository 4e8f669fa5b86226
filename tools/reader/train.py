"""Trains the two networks that `deltaprop read` ships with.

python tools/reader/train.py DATA FONTS [--hold-out]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from centre_lines import all_shapes, by_source, read_scans
from examples import BYTE, examples
from joblib import Parallel, cpu_count, delayed

import deltaprop as dp
from deltaprop.handwriting.classes import CANDIDATE_CLASSES, CHARACTERS
from deltaprop.handwriting.classifiers import MODELS
from deltaprop.models.encodings import Handwriting, Pixels
from deltaprop.models.sources import ImageBatchSource

PICTURES_IN_A_PART = 10_000
FIT = {"solver": "adamw", "schedule": "one_cycle", "batch": 1024, "weight_decay": 0.03}


def make_parts(options, seeds):
    def wanted(is_held_out):
        return not (options.hold_out and is_held_out)

    scans, by_set = read_scans(options.data), {}
    hands = by_source(all_shapes(scans, options.fonts, options.work / "shapes.pickle"), wanted)
    for scan in scans:
        by_set.setdefault(scan.source, []).extend([scan] * wanted(scan.is_held_out))
    for seed in seeds:
        np.savez(part_path(options, seed), *examples(hands, by_set, seed, PICTURES_IN_A_PART))


def part_path(options, seed):
    return options.work / f"{'held' if options.hold_out else 'all'}-{seed}.npz"


def fit(name, x, y, encoding, distortion, hidden, classes, epochs, rate):
    started = time.perf_counter()
    net = dp.Network(
        [encoding.width, *hidden, len(classes)], "relu", "softmax", label_smoothing=0.002, seed=0
    )
    history = net.fit(
        ImageBatchSource(x, y, encoding, distortion, net.random), epochs=epochs, rate=rate, **FIT
    )
    print(
        f"{name}: {len(y):,} rows, loss {history.loss[-1]:.4f}, {time.perf_counter() - started:.0f} s",
        flush=True,
    )
    return net


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the three zip files of characters")
    parser.add_argument("fonts", type=Path, help="a folder with the fonts of fonts.txt, as .woff files")
    parser.add_argument(
        "--hold-out", action="store_true", help="leave out the characters that check.py tunes on"
    )
    parser.add_argument("--parts", type=int, default=26, help=f"of {PICTURES_IN_A_PART} pictures each")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument(
        "--work", type=Path, default=Path("build/reader"), help="keeps what can be used again"
    )
    parser.add_argument("--output", type=Path, default=MODELS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    all_shapes(read_scans(options.data), options.fonts, options.work / "shapes.pickle")
    missing = [seed for seed in range(options.parts) if not part_path(options, seed).exists()]
    if missing:
        Parallel(-1)(
            delayed(make_parts)(options, missing[share :: cpu_count()]) for share in range(cpu_count())
        )
    parts = [np.load(part_path(options, seed)) for seed in range(options.parts)]
    rows, kinds, glyphs, classes = (np.concatenate([part[name] for part in parts]) for name in parts[0])
    print(dict(zip(CANDIDATE_CLASSES, np.bincount(kinds).tolist(), strict=True)), flush=True)

    as_features = Pixels(rows.shape[1:], 0, 255)  # the first layer takes the difference in scale afterwards
    cuts = fit("cuts", rows, kinds, as_features, 0, (512, 192), CANDIDATE_CLASSES, options.epochs, 0.004)
    cuts.weights[0] *= BYTE / 255
    dp.Model(cuts, classes=CANDIDATE_CLASSES).save(options.output / "cuts.safetensors")
    encoding = Handwriting(glyphs.shape[1:])
    net = fit("glyphs", glyphs, classes, encoding, 0.8, (1024, 256), CHARACTERS, 2 * options.epochs, 0.003)
    dp.Model(net, encoding, CHARACTERS).save(options.output / "glyphs.safetensors")


if __name__ == "__main__":
    main()
