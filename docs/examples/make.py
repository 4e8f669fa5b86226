"""Writes the manual's example files into the folder of this script.

The tables come from formulas and random noise. The pictures are made of MNIST's test digits.
"""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

import deltaprop as dp

FOLDER = Path(__file__).parent
CELL_WIDTH, CELL_HEIGHT, MARGIN, DIGIT_SIZE = 170, 80, 30, 56


def write_mixes() -> None:
    """Writes 100 concrete mixes with their strength, and 3 without. The last one has far too much water."""
    random, rows = np.random.default_rng(0), 100
    water = random.uniform(0.35, 0.65, rows).round(2)
    age = random.integers(3, 91, rows)
    kind = random.choice(["plain", "slag"], rows)
    strength = 12 / water + np.where(kind == "slag", 5, 4) * np.log(age) + random.normal(0, 1, rows)
    mixes = {
        "id": range(1, rows + 1),
        "water": water,
        "age": age,
        "kind": kind,
        "strength": strength.round(1),
    }
    pl.DataFrame(mixes).write_excel(FOLDER / "mixes.xlsx")
    new = {"water": [0.45, 0.6, 0.9], "age": [28, 7, 28], "kind": ["slag", "plain", "plain"]}
    pl.DataFrame(new).write_excel(FOLDER / "new.xlsx")


def write_load() -> None:
    """Writes 20 weeks of a daily load, which grows slowly and is lower at weekends."""
    days = np.arange("2024-01-01", "2024-05-20", dtype="datetime64[D]")
    noise = np.random.default_rng(0).normal(0, 2, len(days))
    load = 100 + 20 * np.is_busday(days) + 0.1 * np.arange(len(days)) + noise
    pl.DataFrame({"day": days, "load": load.round(1)}).write_csv(FOLDER / "load.csv")


def write_picture(name: str, rows: list[list[str]], has_lines: bool) -> None:
    """Draws each text in its own cell. Each MNIST digit is used only once."""
    mnist = dp.load_data("mnist")
    samples = {str(digit): iter(mnist.x_test[mnist.y_test == digit]) for digit in range(10)}
    size = (2 * MARGIN + CELL_WIDTH * len(rows[0]), 2 * MARGIN + CELL_HEIGHT * len(rows))
    page = Image.new("L", size, "white")
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            if has_lines:
                ImageDraw.Draw(page).rectangle(
                    (left, top, left + CELL_WIDTH, top + CELL_HEIGHT), outline="black", width=2
                )
            for place, digit in enumerate(text):
                ink = Image.fromarray(next(samples[digit])).resize((DIGIT_SIZE, DIGIT_SIZE))
                page.paste("black", (left + 12 + 42 * place, top + 12), ink)
    (FOLDER / name).parent.mkdir(exist_ok=True)
    page.save(FOLDER / name)


if __name__ == "__main__":
    write_mixes()
    write_load()
    write_picture("photos/1.png", [["2024"]], has_lines=False)
    write_picture("photos/2.png", [["073"]], has_lines=False)
    write_picture("marks.png", [["101", "87", "92"], ["102", "", "76"], ["103", "64", "80"]], has_lines=True)
