"""Scores the reader on held-out training characters, and fits its calibration. This is what to tune on.

python tools/reader/train.py DATA FONTS --hold-out && python tools/reader/check.py DATA FONTS
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pages
import scores
from centre_lines import all_shapes, by_source, read_scans
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import deltaprop as dp
from deltaprop.handwriting import classifiers
from deltaprop.images.pictures import open_picture


def tuning_sets(data, fonts, work):
    """For each name: its alphabet, and its pictures with their texts."""
    scans, random = read_scans(data), np.random.default_rng(0)
    hands = by_source(all_shapes(scans, fonts, work / "shapes.pickle"), bool)
    scans = [scans[at] for at in random.permutation(len(scans)) if scans[at].is_held_out]
    sets = {}
    for source in ("swiss", "mnist", "photo", "nist"):
        chosen = [scan for scan in scans if scan.source == source][: 1800 if source == "swiss" else 1000]
        sets[source] = (
            "digits" if chosen[0].label.isdigit() else "letters",
            [(open_picture(each.content), each.label) for each in chosen],
        )
    for make, count in ((pages.photographed_digit, 400), (pages.amount, 500), (pages.page, 150)):
        sets[make.__name__] = "digits", [make(hands, random) for _ in range(count)]
    for habit in pages.HABITS:
        sets[habit] = "digits", [pages.odd_page(hands, random, habit) for _ in range(60)]
    return sets | {"numbers": ("digits", pages.number_lines(scans, random, 150))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/reader"))
    options, found = parser.parse_args(), []
    classifiers.CALIBRATION = 1.0, 0.0
    for name, (alphabet, cases) in tuning_sets(options.data, options.fonts, options.work).items():
        (pictures, truths), started = zip(*cases, strict=True), time.perf_counter()
        readings = [dp.read(picture, alphabet) for picture in pictures]
        texts, each = [reading.text for reading in readings], (time.perf_counter() - started) / len(cases)
        wrong, exact = scores.character_error(texts, truths), scores.exact_groups(texts, truths)
        print(f"{name:20} {wrong:6.2%} wrong, {exact:.1%} of groups exact, {each * 1e3:.1f} ms")
        found.append(scores.outcomes(readings, truths))
    confidences, right = np.hstack(found)
    fitted = LogisticRegression(C=1e6).fit(logit(confidences)[:, None], right)
    print(f"CALIBRATION = {fitted.coef_.item():.2f}, {fitted.intercept_.item():.2f}")


if __name__ == "__main__":
    main()
