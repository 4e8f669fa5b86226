"""This script measures how many cells of tables are read wrongly.

python tools/reader/measure_geometry.py DATA [--set-aside]

Tune only without --set-aside. With it, the script takes the other real pictures, and other made-up ones.
"""

import argparse
from collections import Counter
from pathlib import Path

import desks
import numpy as np
import ruled_tables
from PIL import Image
from real_sets import read_sets

import deltaprop as dp
from deltaprop.images.pictures import open_picture

TABLES_PER_STYLE = 20
NOTES = "*"  # A cell with this label holds pencilled notes, and isn't scored.


def count_cells(tables, truth):
    """Counts the true cells by their outcome in the largest table. If its shape is wrong, all are."""
    found = max(tables, key=np.size, default=[])
    has_right_shape = [len(row) for row in found] == [len(row) for row in truth]
    counts = Counter()
    for (row, column), true_text in np.ndenumerate(np.array(truth)):
        if true_text == NOTES:
            continue
        if not has_right_shape:
            counts["wrong grid"] += 1
        elif found[row][column] == true_text:
            counts["right"] += 1
        elif len(found[row][column]) == len(true_text):
            counts["misnamed"] += 1
        else:
            counts["false or missed ink"] += 1
    return counts


def print_cells(name, cases):
    """Reads each picture as a table, and prints the share of wrong cells, by their cause."""
    counts = sum(
        (count_cells(dp.read(picture, table=True).tables, truth) for picture, truth in cases), Counter()
    )
    total = counts.total()
    causes = ", ".join(f"{count} {cause}" for cause, count in counts.items() if cause != "right")
    print(
        f"{name:40} {1 - counts['right'] / total:6.2%} of {total:,} cells wrong: {causes or 'none'}",
        flush=True,
    )


def measure_grids(cases, random):
    truths = [[row.split(",") for row in case.text.split("|")] for case in cases]
    print_cells("photos of grids", zip([case.content for case in cases], truths, strict=True))
    turned = (turn(open_picture(case.content), random) for case in cases)
    print_cells("the same, at any angle", zip(turned, truths, strict=True))


def turn(picture, random):
    return picture.rotate(
        random.uniform(0, 360), Image.Resampling.BICUBIC, expand=True, fillcolor=(70, 55, 40)
    )


def made_up_tables(style, digits, random):
    """Yields photos of tables on desks, with their true cells."""
    for _ in range(TABLES_PER_STYLE):
        texts = ruled_tables.make_texts(random)
        yield desks.photograph(ruled_tables.draw_table(texts, style, digits, random), random), texts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set-aside", action="store_true")
    options = parser.parse_args()

    random = np.random.default_rng(int(options.set_aside))
    sets = read_sets(options.data, options.set_aside)
    measure_grids(sets["grids"], random)
    mnist = dp.load_data("mnist")
    pictures, labels = (mnist.x_test, mnist.y_test) if options.set_aside else (mnist.x, mnist.y)
    digits = [pictures[labels == digit] for digit in range(10)]
    for style in ruled_tables.STYLES:
        print_cells(f"made-up tables on a desk: {style}", made_up_tables(style, digits, random))


if __name__ == "__main__":
    main()
