"""This script measures the reader's error and speed, beside PP-OCRv6. Never tune on these sets: use check.py.

pip install -e ".[bench]"
python tools/reader/measure.py DATA [--no-peer]
"""

import argparse
import io
import time
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import desks
import numpy as np
import pages
import scores
import words
from PIL import Image, ImageOps
from real_sets import read_sets
from scans import read_scans

import deltaprop as dp
from deltaprop.handwriting.alphabets import ALPHABETS
from deltaprop.handwriting.classes import MARKS
from deltaprop.handwriting.reading import MIN_SURE_CONFIDENCE
from deltaprop.images.pictures import open_picture

COMPOSED_COUNT = 300
DESKS_PER_PAGE = 3
CONFIDENCE_EDGES = [0, 0.5, MIN_SURE_CONFIDENCE, 0.97, 1.01]
# In these, the peer has to find the lines.
PAGE_SETS = ("pages", "photos/pages", "photos/registers", "grids", "desks")
SETS_WITH_SPACES = ("photos/strings", "numbers")


def measured_sets(folder, random):
    """Returns each set by its name, as a list of files' bytes with their true texts and alphabets."""
    scans = read_scans(folder, "test")
    sets = {
        name: [(scan.content, scan.label, alphabet) for scan in scans if scan.source == source]
        for name, source, alphabet in (
            ("digits-swiss", "swiss", "digits"),
            ("letters-photo", "photo", "letters"),
        )
    }
    for name, cases in read_sets(folder, set_aside=True).items():
        if name != "photos/tables":  # Its labels leave out the header.
            sets[name] = [(case.content, case.text, case.alphabet) for case in cases]
    sets["desks"] = [
        (desks.photograph(open_picture(content), random), text, alphabet)
        for content, text, alphabet in DESKS_PER_PAGE * (sets["pages"] + sets["photos/pages"])
        if alphabet == "digits"
    ]
    lines = pages.number_lines(scans, random, COMPOSED_COUNT)
    sets["numbers"] = [(to_bytes(picture), text, "digits") for picture, text in lines]
    names = pages.form_words(scans, words.held_out_words(random), random, COMPOSED_COUNT)
    sets["words"] = [(to_bytes(picture), text, "letters") for picture, text in names]
    return sets


@cache
def make_peer(alphabet, finds_lines):
    """Returns a function that reads a file's bytes with PP-OCRv6, limited to the alphabet.

    On crops it skips its detector of lines, which makes it both quicker and more accurate.
    """
    from rapidocr import RapidOCR  # This is an optional dependency.

    min_score = 0.5 if finds_lines else 0  # Its default of 0.5 is needed only against false lines.
    engine = RapidOCR(
        params={"Global.log_level": "error", "Global.use_cls": False, "Global.text_score": min_score}
    )
    engine(np.zeros((32, 32, 3), np.uint8), use_det=False)  # This loads its model.

    symbols = engine.text_rec.postprocess_op.character
    wanted = {*ALPHABETS[alphabet], *MARKS}
    allowed = [0]  # Its decoder needs the blank symbol, which comes first.
    allowed += [
        index for index, symbol in enumerate(symbols) if symbol.isascii() and symbol.upper() in wanted
    ]
    session = engine.text_rec.session
    engine.text_rec.postprocess_op.character = [symbols[index].upper() for index in allowed]
    session.infer_argmax = lambda batch: session(batch)[..., allowed]  # Its decoder then takes the argmax.

    def read(content):
        blue_green_red = np.array(open_picture(content).convert("RGB"))[..., ::-1]
        return " ".join(engine(blue_green_red, use_det=finds_lines).txts or ())

    return read


def time_reading(read, cases):
    """Returns what `read` makes of each file in its alphabet, and the milliseconds that it takes for one."""
    warm_ups = {alphabet: content for content, _, alphabet in cases}
    for alphabet, content in warm_ups.items():
        read(content, alphabet)
    started = time.perf_counter()
    results = [read(content, alphabet) for content, _, alphabet in cases]
    return results, 1e3 * (time.perf_counter() - started) / len(cases)


def to_bytes(picture, file_format="PNG", **options):
    """Returns the picture as the bytes of a file."""
    file = io.BytesIO()
    picture.save(file, file_format, **options)
    return file.getvalue()


def measure_set(name, cases, with_peer):
    """Reads one set and prints its scores. Returns its characters' outcomes."""
    truths = [truth for _, truth, _ in cases]
    readings, our_time = time_reading(dp.read, cases)
    texts = [reading.text for reading in readings]
    wrong = scores.character_error_rate(texts, truths)
    report = f"{name:17}{len(cases):5} {wrong:6.2%} wrong in {our_time:6.1f} ms"
    if with_peer:

        def read_by_peer(content, alphabet):
            return make_peer(alphabet, finds_lines=name in PAGE_SETS)(content)

        peer_texts, peer_time = time_reading(read_by_peer, cases)
        report += f"; PP-OCRv6 {scores.character_error_rate(peer_texts, truths):6.2%}"
        report += f" in {peer_time:6.1f} ms, {peer_time / our_time:.1f} times ours"
    if name in SETS_WITH_SPACES:
        report += f"; {scores.group_accuracy(texts, truths):.1%} of the numbers exact"
    print(report, flush=True)
    return scores.outcomes(readings, truths)


def print_calibration(confidences, are_right):
    """Prints how often the characters in each band of confidence are right."""
    for low, high in pairwise(CONFIDENCE_EDGES):
        band = (low <= confidences) & (confidences < high)
        print(
            f"{band.sum():6} of confidence {confidences[band].mean():.1%}: {are_right[band].mean():.1%} right"
        )


def print_large_photo_time(name, content, random, table):
    """Enlarges a picture into a noisy photo of 12 megapixels, and prints how long that takes to read."""
    picture = open_picture(content).convert("RGB")
    zoom = (12e6 / (picture.width * picture.height)) ** 0.5
    pixels = np.asarray(ImageOps.scale(picture, zoom))
    noisy = pixels + random.normal(0, 3, (*pixels.shape[:2], 1))
    photo = to_bytes(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), "JPEG", quality=92)
    _, milliseconds = time_reading(partial(dp.read, table=table), [(photo, "", "digits")] * 3)
    print(f"A 12-megapixel JPEG of {name}, {len(photo) / 1e6:.1f} MB: {milliseconds:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()

    random = np.random.default_rng(0)
    sets = measured_sets(options.data, random)
    outcomes = [measure_set(name, cases, with_peer=not options.no_peer) for name, cases in sets.items()]
    print_calibration(*np.hstack(outcomes))
    print_large_photo_time("a page", sets["photos/pages"][0][0], random, table=False)
    print_large_photo_time("a grid", sets["grids"][0][0], random, table=True)


if __name__ == "__main__":
    main()
