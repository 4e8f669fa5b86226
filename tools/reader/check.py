"""This script scores the reader on held-out training characters, and fits its calibration. Tune on this.

python tools/reader/train.py DATA FONTS --hold-out && python tools/reader/check.py DATA FONTS
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pages
import scores
from centre_lines import group_shapes, load_shapes
from scans import read_scans
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import deltaprop as dp
from deltaprop.handwriting import classifiers
from deltaprop.images.pictures import open_picture

# Each set has this many pictures.
SCAN_COUNTS = {"swiss": 1800, "mnist": 1000, "photo": 1000, "nist": 1000}
COMPOSED_COUNTS = {pages.photographed_digit: 400, pages.amount: 500, pages.page: 150}
ODD_PAGE_COUNT = 60
NUMBER_LINE_COUNT = 150
LETTER_SETS = ("photo", "nist")


def tuning_sets(data_folder, font_folder, work_folder):
    """Returns each set by its name, as a list of pictures with their true texts."""
    random = np.random.default_rng(0)
    scans = read_scans(data_folder)
    shapes = group_shapes(load_shapes(scans, font_folder, work_folder), lambda shape: shape.is_held_out)
    held_out = [scans[index] for index in random.permutation(len(scans)) if scans[index].is_held_out]
    sets = {}
    for source, count in SCAN_COUNTS.items():
        chosen = [scan for scan in held_out if scan.source == source][:count]
        sets[source] = [(open_picture(scan.content), scan.label) for scan in chosen]
    for compose, count in COMPOSED_COUNTS.items():
        sets[compose.__name__] = [compose(shapes, random) for _ in range(count)]
    for oddity in pages.ODDITIES:
        sets[oddity] = [pages.odd_page(shapes, random, oddity) for _ in range(ODD_PAGE_COUNT)]
    sets["numbers"] = pages.number_lines(held_out, random, NUMBER_LINE_COUNT)
    return sets


def score_set(name, cases):
    """Reads one set and prints its scores. Returns its characters' outcomes."""
    alphabet = "letters" if name in LETTER_SETS else "digits"
    pictures, truths = zip(*cases, strict=True)
    started = time.perf_counter()
    readings = [dp.read(picture, alphabet) for picture in pictures]
    milliseconds = 1e3 * (time.perf_counter() - started) / len(cases)
    texts = [reading.text for reading in readings]
    wrong = scores.character_error_rate(texts, truths)
    exact = scores.group_accuracy(texts, truths)
    print(f"{name:20} {wrong:6.2%} wrong, {exact:.1%} of groups exact, {milliseconds:.1f} ms")
    return scores.outcomes(readings, truths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/reader"))
    options = parser.parse_args()

    classifiers.CALIBRATION = 1.0, 0.0  # The new calibration is fitted to the raw confidences.
    sets = tuning_sets(options.data, options.fonts, options.work)
    confidences, are_right = np.hstack([score_set(name, cases) for name, cases in sets.items()])
    fitted = LogisticRegression(C=1e6).fit(logit(confidences)[:, None], are_right)
    print(f"CALIBRATION = {fitted.coef_.item():.2f}, {fitted.intercept_.item():.2f}")


if __name__ == "__main__":
    main()
