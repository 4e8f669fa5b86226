"""This script scores the reader on the pictures that may be tuned on, and fits its calibration.

python tools/reader/train.py DATA FONTS --hold-out && python tools/reader/check.py DATA FONTS
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pages
import scores
import words
from centre_lines import group_shapes, load_shapes
from real_sets import TABLE_SETS, read_sets
from scans import read_scans
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import deltaprop as dp
from deltaprop.handwriting import classifiers
from deltaprop.images.pictures import open_picture

# Each set has this many pictures.
SCAN_COUNTS = {"swiss": 1000, "mnist": 500, "photo": 500, "nist": 500}
COMPOSED_COUNTS = {pages.photographed_digit: 200, pages.amount: 200, pages.page: 60}
ODD_PAGE_COUNT = 20
NUMBER_LINE_COUNT = 100
WORD_COUNT = 300
LETTER_SETS = ("photo", "nist", "words")


def composed_sets(data_folder, font_folder, work_folder):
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
    sets["words"] = pages.form_words(held_out, words.held_out_words(random), random, WORD_COUNT)
    return sets


def score_set(name, cases):
    """Reads one set of pictures, texts and alphabets, and prints its scores. Returns its outcomes."""
    started = time.perf_counter()
    readings = [dp.read(picture, alphabet) for picture, _, alphabet in cases]
    milliseconds = 1e3 * (time.perf_counter() - started) / len(cases)
    texts = [reading.text for reading in readings]
    truths = [truth for _, truth, _ in cases]
    wrong = scores.character_error_rate(texts, truths)
    exact = scores.group_accuracy(texts, truths)
    print(f"{name:20} {wrong:6.2%} wrong, {exact:.1%} of groups exact, {milliseconds:.1f} ms", flush=True)
    return scores.outcomes(readings, truths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/reader"))
    options = parser.parse_args()

    for name, cases in composed_sets(options.data, options.fonts, options.work).items():
        alphabet = "letters" if name in LETTER_SETS else "digits"
        score_set(name, [(picture, text, alphabet) for picture, text in cases])

    # Only the real pictures are fitted to. The new calibration follows the present one, so the two combine.
    outcomes = [
        score_set(name, [(case.content, case.text, case.alphabet) for case in cases])
        for name, cases in read_sets(options.data, set_aside=False).items()
        if name not in TABLE_SETS
    ]
    confidences, are_right = np.hstack(outcomes)
    fitted = LogisticRegression(C=1e6).fit(logit(confidences)[:, None], are_right)
    slope, offset = fitted.coef_.item() * np.array(classifiers.CALIBRATION)
    print(f"CALIBRATION = {slope:.2f}, {offset + fitted.intercept_.item():.2f}")


if __name__ == "__main__":
    main()
