"""The reader's error and speed on the measuring sets, beside PP-OCRv6. Never tune on these: see check.py.

pip install -e ".[bench]"
python tools/reader/measure.py DATA [--no-peer]
"""

import argparse
import csv
import io
import time
import zipfile
from pathlib import Path

import numpy as np
import pages
import scores
from centre_lines import read_scans
from PIL import Image

import deltaprop as dp
from deltaprop.handwriting.alphabets import ALPHABETS
from deltaprop.handwriting.reading import DOUBTFUL
from deltaprop.images.pictures import open_picture

SETS = {"digits-swiss": "digits", "letters-photo": "letters", "pages": "digits", "amounts": "digits"}
EDGES = [0, 0.5, DOUBTFUL, 0.97, 1.01]


def cases_in(path):
    """Each file's bytes, with its text."""
    with zipfile.ZipFile(path) as archive:
        if "labels.csv" in archive.namelist():
            rows = csv.DictReader(archive.read("labels.csv").decode().splitlines())
            return [(archive.read(row["file"]), row["text"]) for row in rows]
        return [
            (archive.read(name), name.split("/")[1])
            for name in archive.namelist()
            if name.startswith("test/")
        ]


def peer_for(alphabet, finds_lines):
    """Limited to the alphabet. On crops it skips its detector, which is both quicker and more accurate."""
    from rapidocr import RapidOCR

    least = {"Global.text_score": 0.5 if finds_lines else 0}  # its default, where it may find false lines
    engine = RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False, **least})
    engine(np.zeros((32, 32, 3), np.uint8), use_det=False)  # which loads its model
    symbols, session = engine.text_rec.postprocess_op.character, engine.text_rec.session
    allowed = [0] + [
        at
        for at, each in enumerate(symbols)
        if len(each) == 1 and each.isascii() and each.upper() in ALPHABETS[alphabet] + ".,-"
    ]
    engine.text_rec.postprocess_op.character = [symbols[at].upper() for at in allowed]
    engine.text_rec.session = lambda batch: session(batch)[..., allowed]
    return lambda content: " ".join(
        engine(np.array(open_picture(content).convert("RGB"))[..., ::-1], use_det=finds_lines).txts or ()
    )


def timed(read, contents):
    read(contents[0])
    started = time.perf_counter()
    return list(map(read, contents)), 1e3 * (time.perf_counter() - started) / len(contents)


def encoded(picture, form="PNG", **options):
    file = io.BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-peer", action="store_true")
    options, found, random = parser.parse_args(), [], np.random.default_rng(0)
    sets = {name: (alphabet, cases_in(options.data / f"{name}.zip")) for name, alphabet in SETS.items()}
    lines = pages.number_lines(read_scans(options.data, "test"), random, 300)
    sets["numbers"] = "digits", [(encoded(picture), text) for picture, text in lines]
    for name, (alphabet, cases) in sets.items():
        contents, truths = zip(*cases, strict=True)
        readings, ours = timed(lambda content, alphabet=alphabet: dp.read(content, alphabet), contents)
        texts = [reading.text for reading in readings]
        report = f"{name:14} {scores.character_error(texts, truths):6.2%} wrong in {ours:6.1f} ms"
        if not options.no_peer:
            theirs, time_taken = timed(peer_for(alphabet, name == "pages"), contents)
            report += f"; PP-OCRv6 {scores.character_error(theirs, truths):6.2%}"
            report += f" in {time_taken:6.1f} ms, {time_taken / ours:.1f} times ours"
        print(
            report + f"; {scores.exact_groups(texts, truths):.1%} of the numbers exact" * (name == "numbers"),
            flush=True,
        )
        found.append(scores.outcomes(readings, truths))

    confidences, right = np.hstack(found)
    for band in np.digitize(confidences, EDGES) == np.arange(1, len(EDGES))[:, None]:
        print(f"{band.sum():6} of confidence {confidences[band].mean():.1%}: {right[band].mean():.1%} right")
    page = open_picture(sets["pages"][1][3][0]).resize((4000, 3000), Image.Resampling.BICUBIC)
    grainy = np.asarray(page.convert("RGB")) + random.normal(0, 3, (3000, 4000, 1))
    photo = encoded(Image.fromarray(grainy.clip(0, 255).astype(np.uint8)), "JPEG", quality=92)
    print(f"A 12-megapixel JPEG of {len(photo) / 1e6:.1f} MB: {timed(dp.read, [photo] * 3)[1]:.0f} ms")


if __name__ == "__main__":
    main()
