"""Lines of writing put together from single characters, as strokes. The writing is one unit tall."""

import string
from typing import NamedTuple

import numpy as np
from centre_lines import CHINESE, LOWER_CASE, SIGNS, Shape

SCRIBBLE = "~"
LEVELS = 14  # at which neighbours are fitted against each other


class Written(NamedTuple):
    text: str  # a character, "dirt", or "" for a stroke that joins two characters
    segments: np.ndarray
    swell: np.ndarray
    tone: float = 1.0


def path(*points, steps=10):
    """A Bézier curve."""
    at, curve = np.linspace(0, 1, steps + 1)[:, None], np.array(points, complex)[None]
    while curve.shape[1] > 1:
        curve = curve[:, :-1] * (1 - at) + curve[:, 1:] * at
    return np.stack([curve[:-1, 0], curve[1:, 0]], 1)


def stroke(text, segments, swell=0.0, tone=1.0):
    return Written(text, segments, np.full(len(segments), swell), tone)


def number(random, signs=0.4):
    digits = random.choice(
        list(string.digits), random.choice([1, 2, 3, 4, 5, 6, 8], p=[0.1, 0.2, 0.25, 0.2, 0.12, 0.08, 0.05])
    )
    if random.random() < 0.15:
        digits[-random.integers(1, 4) :] = "0"
    text = "".join(digits)
    if len(text) > 1 and random.random() < signs:
        at = random.integers(1, len(text))
        text = text[:at] + random.choice([".", ".", ",", ".", ",", ".", "-"]) + text[at:]
    return "-" * (random.random() < 0.6 * signs) + text


def word(random, letters, longest=7):
    return "".join(random.choice(list(letters), random.integers(1, longest + 1)))


def any_text(random):
    """What a training picture says."""
    kind, groups = random.random(), range(random.choice([1, 1, 2, 3]))
    if random.random() < 0.22:
        others = LOWER_CASE + SIGNS + SCRIBBLE * 25 + CHINESE[:: random.integers(5, 11)]
        return word(
            random, string.digits if kind < 0.5 else string.ascii_uppercase if kind < 0.88 else others, 1
        )
    if kind < 0.62:
        texts = [number(random) for _ in groups]
        if random.random() < 0.12:
            texts[0] = random.choice(
                ["#{}", "{}#", "${}", "{}=", "{}-", "{}.-", "{}/{}", "{}:{}", "{}+{}", "#{}#", "{}~", "{}%"]
            ).format(texts[0], number(random, 0))
    elif kind < 0.93:
        letters = string.ascii_uppercase + string.digits * 2 * (kind > 0.87)
        texts = [
            word(random, letters) + random.choice(["", *".,-"], p=[0.88, 0.04, 0.04, 0.04]) for _ in groups
        ]
    else:
        texts = [word(random, LOWER_CASE * 3 + SCRIBBLE if kind < 0.975 else CHINESE, 5) for _ in groups]
    return " ".join(texts)


class Writer:
    """One person's habits. `crowding` is the chance that two neighbours touch."""

    def __init__(self, hands, random, crowding=None, digits=None):
        self._hands, self._random = hands, random
        self._digits = digits or random.choice(["mnist", "swiss", "font"], p=[0.55, 0.32, 0.13])
        self._letters = random.choice(["nist", "photo", "font"], p=[0.7, 0.1, 0.2])
        self.crowding = (
            random.choice([0, 0.2, 0.5, 0.85], p=[0.42, 0.2, 0.22, 0.16]) if crowding is None else crowding
        )
        self.pen = float(np.clip(0.085 * np.exp(random.normal(0, 0.45)), 0.025, 0.22))
        self._slant, self._width = random.normal(-0.04, 0.15), np.exp(random.normal(0.03, 0.15))
        self._gap, self._space = random.uniform(0.06, 0.36), random.uniform(0.85, 1.7)
        self._unsteady, self._flourish = random.uniform(0.3, 1.6), random.random() < 0.3
        self._shake = random.choice([0, 0.012, 0.025], p=[0.75, 0.15, 0.1])

    def _shape(self, text):
        random = self._random
        source = (
            self._digits if text.isdigit() else self._letters if text in string.ascii_uppercase else "font"
        )
        shapes = self._hands["chinese" if text in CHINESE else source][text]
        shape = shapes[random.integers(len(shapes))]
        extra = (
            self._extra_stroke(text, shape.segments.ravel())
            if self._flourish and source in ("mnist", "nist")
            else None
        )
        return (
            shape
            if extra is None
            else Shape(np.vstack([shape.segments, extra]), np.append(shape.swell, np.zeros(len(extra))))
        )

    def _extra_stroke(self, text, points):
        """The bars, flags and feet that the American sets mostly lack."""
        random = self._random
        top, middle, foot = (points[np.abs(points.imag - y).argmin()] for y in (-0.5, 0.05, 0.5))
        half = random.uniform(0.14, 0.3) * np.exp(1j * random.normal(-0.05, 0.1))
        if text in "7Z" and (np.abs(points.imag - 0.05) < 0.08).mean() < 0.13:
            return path(middle - half, middle + half)
        if text in "1I" and np.abs(((points - top) / (foot - top)).imag).max() < 0.1:
            base = path(foot - half, foot + half)
            if text == "I":
                return np.vstack([base, path(top - half, top + half)])
            end = top + (foot - top) * random.uniform(0.25, 0.8) * np.exp(1j * random.uniform(0.35, 0.75))
            flag = path(top, (top + end) / 2 + random.uniform(0, 0.06) * (1 + 1j), end)
            return np.vstack([flag, base]) if random.random() < 0.4 else flag
        return None

    def _mark(self, text):
        random = self._random
        if text == ".":
            at = 1j * (random.normal(0.43, 0.08) if random.random() < 0.93 else random.uniform(0, 0.4))
            tick = random.exponential(0.03) * np.exp(1j * random.uniform(0, np.pi))
            return stroke(
                text,
                path(at, at + min(1, 0.12 / abs(tick)) * tick, steps=1),
                min(0.07, random.exponential(0.35) * self.pen) - 0.28 * self.pen * random.random(),
            )
        if text == ",":
            at, tail = (
                1j * random.normal(0.38, 0.07),
                random.uniform(0.2, 0.5) * np.exp(1j * random.normal(1.9, 0.22)),
            )
            return stroke(
                text,
                path(at, at + tail * (0.5 - 1j * random.uniform(0, 0.45)), at + tail),
                self.pen * random.uniform(-0.25, 0.1),
            )
        if text == "-":
            length = random.uniform(0.25, 0.8) if random.random() < 0.88 else random.uniform(0.8, 3)
            at, run = 1j * random.normal(0.03, 0.12), length + 1j * random.normal(-0.02, 0.05)
            return stroke(
                text,
                path(at, at + run / 2 + 1j * random.normal(0, 0.04), at + run),
                self.pen * random.uniform(-0.25, 0.1),
            )
        if text == "/":
            run = random.uniform(0.6, 0.85) * np.exp(1j * random.uniform(1.95, 2.3))
            return stroke(text, path(-run, run))
        turns = np.cumsum(random.normal(0, 0.45, 110) + np.repeat(random.normal(0, 0.5, 10), 11))[
            : random.integers(45, 110)
        ]
        points = np.cumsum(np.exp(1j * turns))
        if random.random() < 0.5:  # to and fro
            count = random.integers(8, 22)
            points = random.uniform(0, 1, count) + 1j * random.uniform(0, 1, count)
            points = np.convolve(np.repeat(points, 6), np.ones(random.integers(3, 9)), "valid")
        points = (points - points.mean()) / max(np.ptp(points.imag), 0.6 * np.ptp(points.real))
        return stroke(text, np.stack([points[:-1], points[1:]], 1))

    def character(self, text):
        if text in ".,-/" + SCRIBBLE:
            return self._mark(text)
        random, (points, swell) = self._random, self._shape(text)
        for length, size in (
            ((0.25, 0.018), (0.3, 0.018), (0.06, self._shake))
            if self._shake
            else ((0.25, 0.018), (0.3, 0.018))
        ):
            wave, push = np.exp(1j * random.uniform(0, 7, 2))
            points = points + size * push * np.sin((points * wave).real / length + random.uniform(0, 7))
        noise = random.normal(0, self._unsteady, 5)
        size = np.exp(0.09 * noise[0]) * (0.68 if text in "aenr+=*:<>" else 1)
        size *= random.uniform(0.6, 0.9) if text == "0" and random.random() < 0.15 else 1
        points = (
            points.real * self._width * np.exp(0.07 * noise[1])
            + (self._slant + 0.05 * noise[2]) * points.imag
            + 1j * points.imag
        )
        points = points * size * np.exp(0.05j * noise[3]) + 1j * (
            0.055 * noise[4] + (1 - size) * random.uniform(-0.4 * (text == "0"), 0.5)
        )
        return Written(text, points, swell * (random.random() < 0.7))

    def line(self, text):
        random, written, gap = self._random, [], None
        edge = np.full(LEVELS, -np.inf)
        for character in text:
            if character == " ":
                gap = self._space * random.uniform(0.9, 1.2) + self._gap
                continue
            new = self.character(character)
            points = new.segments.ravel()
            levels = ((points.imag + 1) * LEVELS / 2).astype(int).clip(0, LEVELS - 1)
            is_mark = character in ".,-" or bool(written and written[-1].text in ".,-")
            touches = (
                bool(written)
                and gap is None
                and random.random()
                < self.crowding
                * (0.2 if is_mark and "." in (character, written[-1].text) else 0.5 if is_mark else 1)
            )
            shift = edge.max() - points.real.min() if written else 0
            if touches and np.isfinite(contact := (edge[levels] - points.real).max()):
                shift = max(
                    contact + self.pen + random.triangular(-0.17, -0.02, 0.05) * (not is_mark), shift - 0.33
                )
            elif written:
                shift += self.pen + new.swell.max() + (gap or max(0.02, self._gap * random.uniform(0.4, 1.5)))
                shift += random.uniform(0, 0.15) * ("1" in (character, written[-1].text))
            new = new._replace(segments=new.segments + shift)
            if written and gap is None and not is_mark:
                written += self._joins(written[-1], new)
            np.maximum.at(edge, levels, new.segments.ravel().real)
            written, gap = [*written, new], None
        return written

    def _joins(self, left, right):
        """The pen may stay down: from the top of a 0 or a 5, or from the tail of a 2."""
        random = self._random
        if left.text not in "05628ade" or random.random() > self.crowding * (
            0.6 if right.text == "0" else 0.25
        ):
            return []
        ours, theirs = left.segments.ravel(), right.segments.ravel()
        is_low = left.text in "2ade"
        start = ours[(ours.real + (1 if is_low else -1.5) * ours.imag).argmax()]
        end = theirs[
            (
                theirs.real * random.uniform(0.2, 1) + theirs.imag * (random.uniform(-1, 1) if is_low else 1)
            ).argmin()
        ]
        return [stroke("", path(start, (start + end) / 2 + 1j * random.normal(0.03, 0.07), end))]

    def dirt(self, width):
        """Specks, slips of the pen, underlines, and the tips of the lines above and below."""
        random, found = self._random, []
        for _ in range(random.integers(1, 2 + int(width))):
            at = random.uniform(-0.9, width + 0.4) + 1j * random.uniform(-1, 1)
            slip = random.exponential(0.07) * np.exp(1j * random.uniform(0, 7))
            could_be_a_mark = -0.2 < at.imag < 0.7
            tone = random.uniform(0.2, 0.42) if could_be_a_mark or random.random() < 0.4 else 1
            found.append(
                stroke("dirt", path(at, at + slip, steps=1), -random.uniform(0, 0.3) * self.pen, tone)
            )
        if random.random() < 0.3:
            y = random.choice([0.55, 0.55, -0.7]) + random.uniform(-0.08, 0.25)
            start, end = (
                random.uniform(-1, 0.3) + 1j * y,
                width + random.uniform(-0.6, 0.6) + 1j * (y + random.normal(0, 0.06)),
            )
            found.append(
                stroke(
                    "dirt",
                    path(start, (start + end) / 2 + 1j * random.normal(0, 0.06), end),
                    -0.2 * self.pen,
                    random.uniform(0.4, 1),
                )
            )
        return found
