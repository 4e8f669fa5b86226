"""Finding the ink in a picture, whatever the colours, the light and the paper."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.engines.cpu.compiler.cache import compiled_on_use
from deltaprop.images.components import connected_components
from deltaprop.images.filters import closed, dilated, quantiles
from deltaprop.images.rulings import without_rulings

WORKING_PIXELS = 1_400_000  # a larger picture is reduced to about this
SCAN_LINES = 200  # each way, for the width of the pen
FAINTEST = 8  # of 255: the least darkening that counts as ink
MOST_BLOTS = 6000


class Components(NamedTuple):
    """For each connected patch of ink."""

    area: np.ndarray
    rim: np.ndarray  # the length of its outline
    tone: np.ndarray  # 1 for the picture's usual ink, less for fainter
    light: np.ndarray  # of the paper under it; 1 for the brightest
    at_border: np.ndarray

    def pen(self, chosen: np.ndarray | slice = slice(None)) -> float:
        """The usual width of their strokes."""
        area, rim = self.area[chosen], self.rim[chosen]
        return weighted_median(2.5 * area / rim, rim * self.tone[chosen] ** 2)


class Ink(NamedTuple):
    """The inked pixels, in the order of their components."""

    x: np.ndarray
    y: np.ndarray
    value: np.ndarray  # up to 1
    component: np.ndarray
    starts: np.ndarray  # of each component's pixels, and then their end
    components: Components
    shape: tuple[int, ...]


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] / 2)]])


def reduction(size: tuple[int, int]) -> int:
    return int(np.ceil(np.sqrt(size[0] * size[1] / WORKING_PIXELS)))


@compiled_on_use("void(u1[:, :], i8, f8[:, ::1])")
def _pair_edges(plane: np.ndarray, step: int, votes: np.ndarray) -> None:
    """Votes for the widths of dark runs (row 0) and light ones (row 1). Sharp edges count far more."""
    for side in range(2):
        for y in range(step // 2, len(plane), step):
            row, entry, entered = plane[y], 0.0, 0
            for x in range(1, len(row) - 1):
                change = (1.0 * row[x + 1] - row[x - 1]) * (2 * side - 1)
                if change > entry:
                    entry, entered = change, x
                elif entry > 3 and -2 * change > entry:
                    ahead = (1.0 * row[x] - row[min(x + 2, len(row) - 1)]) * (2 * side - 1)
                    votes[side, min(x - entered, votes.shape[1] - 1)] += min(entry, max(-change, ahead)) ** 3
                    entry = 0


def _strokes(planes: np.ndarray, opposite: bool) -> tuple[np.ndarray, int]:
    """The channels with the ink made dark, and about how wide it is. Strokes are narrower than gaps."""
    height, width = planes.shape[1:]
    votes = np.zeros((len(planes), 2, max(height, width) // 4 + 8))
    for plane, counts in zip(planes, votes, strict=True):
        _pair_edges(plane, 1 + height // SCAN_LINES, counts)
        _pair_edges(plane.T, 1 + width // SCAN_LINES, counts)
    votes /= np.arange(3, votes.shape[2] + 3)
    scores = votes[..., :-1].sum(axis=2) + 0.01 * votes[..., -1]
    dark, light = scores.sum(axis=0)
    some = planes[:, :: 1 + height // 100, :: 1 + width // 100]
    usual, least, most = float(some.mean()), int(planes.min()), int(planes.max())
    # Ink is further from the mean than paper is. But what seems light ink may be paper on a desk.
    lean = min(
        max((usual - least + 1) / (most - usual + 1), 0.04 if np.median(some) < least + 4 else 0.4), 25
    )
    is_light = bool(light > dark * lean * (1.5 if usual > 110 else 1)) != opposite
    totals = (votes[:, int(is_light)].sum(axis=0) * np.arange(votes.shape[2]))[:-1].cumsum()
    # Blue ink on yellow paper is dark in two channels, but light in the third.
    ours, theirs = scores[:, ::-1].T if is_light else scores.T
    planes = planes[(1.5 * ours >= theirs) | (ours == ours.max())]
    return ~planes if is_light else planes, 1 + int(totals.searchsorted(0.75 * totals[-1]))


def _darkening(planes: np.ndarray, papers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of the paper's light each pixel lacks, from 0 to 255; and that light."""
    lacks, paper = papers - planes, papers.max(axis=0)
    # Half by the channel that shows it best, for a pale pen; and half by all, against coloured rulings.
    lack = lacks.max(axis=0).astype(np.float32)
    if len(planes) > 1:
        lack += lacks.sum(axis=0, dtype=np.uint16) / np.float32(len(planes))
    lack *= np.float32(255 if len(planes) == 1 else 127.5) / np.maximum(paper, max(40, paper.max() // 2))
    return lack.astype(np.uint8), paper


def _sides(plane: np.ndarray) -> tuple[np.ndarray, ...]:
    return plane[0], plane[-1], plane[:, 0], plane[:, -1]


def _strength(planes: np.ndarray, pen: int) -> tuple[np.ndarray, np.ndarray]:
    """A dark band along a side is the desk, unless the crop is so tight that it may be a stroke."""
    radius = max(int(1.7 * pen) + 3, max(planes.shape) // 70)
    strength, paper = _darkening(planes, closed(planes, radius))
    strong = max(FAINTEST, strength.max() // 4)
    if all(np.count_nonzero(side > strong) < min(len(side) // 3, 4 * radius) for side in _sides(strength)):
        return strength, paper
    widened = closed(np.pad(planes, [(0, 0), (radius, radius), (radius, radius)], "edge"), radius)
    rest, surround = _darkening(planes, widened[:, radius:-radius, radius:-radius])
    half = rest.max() // 2
    is_clear = half > 1.2 * FAINTEST and all(side.max() <= half for side in _sides(rest))
    is_clear = is_clear and not (dilated(rest, 2)[(strength > half) & (rest < half // 2)] > half).any()
    return (rest, surround) if is_clear or min(rest.shape) > 35 * pen else (strength, paper)


def find_ink(picture: Image.Image) -> Ink | None:
    """None for a blank picture."""
    return next(inks_in(picture))


def inks_in(picture: Image.Image) -> Iterator[Ink | None]:
    """The likeliest first. Two more take in fainter or only darker ink; the rest overrule a guess each."""
    planes = np.stack([np.asarray(band) for band in picture.split()])
    if len(planes) > 1 and (planes[0] == planes[1]).all() and (planes[0] == planes[2]).all():
        planes = planes[:1]
    darkened, pen = _strokes(planes, False)
    yield from _inks(darkened, pen)
    yield next(_inks(darkened, pen, is_ruled=False))
    yield next(_inks(darkened, max(3 * pen, min(picture.size) // 10)))
    yield next(_inks(*_strokes(planes, True)))


def _inks(planes: np.ndarray, pen: int, is_ruled: bool = True) -> Iterator[Ink | None]:
    strength, paper = _strength(planes, pen)
    some = (slice(None, None, 1 + max(strength.shape) // 200),) * 2
    low, usual = quantiles(strength[some], [0.1, 0.45])
    strength = np.maximum(strength, usual) - np.uint8(usual)
    peak = int(strength.max())
    grain = max(FAINTEST, min(3 * (usual - low), peak // 2 if peak > 4 * (usual - low) + 25 else 255))
    strength = without_rulings(strength, grain, pen) if is_ruled and peak > grain else strength
    level = peak > grain and quantiles(strength, [0.85], max(grain, int(strength.max()) // 4))[0]
    if level <= grain:
        yield from [None] * 3
        return
    nearby = dilated(strength, pen // 2 + 1)
    (pattern,) = quantiles(strength[some][nearby[some] < 0.6 * level], [0.93])
    grain = max(grain, round(min(1.4 * pattern, 0.55 * level)))
    reach, full = dilated(nearby, 4 * pen + 6), max(1.6 * grain, 0.3 * level)
    for thresholds in ((full, 0.55 * grain, 0.3), (full, 0.3 * grain, 0.12), (max(full, level), grain, 0.45)):
        value = np.zeros(strength.shape, np.float32)
        _weigh(strength, nearby, reach, *thresholds, value)
        y, x, starts = connected_components(value > 0)
        facts = np.zeros((len(Components._fields) + 1, len(starts) - 1))
        _sum_up(y, x, starts, value, strength, paper, facts)
        facts[2:4] /= [[level], [max(1, paper.max())]]
        yield _without_specks(x, y, value, starts, facts, grain / level)


@compiled_on_use("void(u1[:, :], u1[:, :], u1[:, :], f8, f8, f8, f4[:, ::1])")
def _weigh(
    strength: np.ndarray,
    nearby: np.ndarray,
    reach: np.ndarray,
    least_full: float,
    least: float,
    least_share: float,
    value: np.ndarray,
) -> None:
    """A pixel is judged by its own stroke, but near strong ink a faint mark is only the paper's pattern."""
    for y in range(len(value)):
        for x in range(value.shape[1]):
            if strength[y, x] > least:
                share = strength[y, x] / max(nearby[y, x], 0.6 * reach[y, x], least_full)
                value[y, x] = min(max((share - least_share) / 0.45, 0), 1)


@compiled_on_use("void(i8[::1], i8[::1], i8[::1], f4[:, ::1], u1[:, :], u1[:, :], f8[:, ::1])")
def _sum_up(
    ys: np.ndarray,
    xs: np.ndarray,
    starts: np.ndarray,
    value: np.ndarray,
    strength: np.ndarray,
    paper: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Fills a row for each field of `Components`, and one with the pixels on an edge of the paper."""
    height, width = value.shape
    for component in range(len(starts) - 1):
        for at in range(starts[component], starts[component + 1]):
            y, x = ys[at], xs[at]
            facts[0, component] += value[y, x]
            down = 1.0 * paper[max(y - 4, 0), x] - paper[min(y + 4, height - 1), x]
            across = 1.0 * paper[y, max(x - 4, 0)] - paper[y, min(x + 4, width - 1)]
            facts[5, component] += max(abs(down), abs(across)) > 20 + 0.25 * paper[y, x]
            for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                is_inside = 0 <= row < height and 0 <= column < width
                facts[1, component] += max(0, value[y, x] - (value[row, column] if is_inside else 0))
                facts[4, component] += not is_inside
            facts[2, component], facts[3, component] = (
                max(facts[2, component], strength[y, x]),
                max(facts[3, component], paper[y, x]),
            )


def _without_specks(
    x: np.ndarray, y: np.ndarray, value: np.ndarray, starts: np.ndarray, facts: np.ndarray, grain: float
) -> Ink | None:
    if not len(x):
        return None
    components, sizes = Components(*facts[:-1]), starts[1:] - starts[:-1]
    is_real = (components.area > max(0.9, 0.07 * components.pen() ** 2)) & (
        components.tone > max(1.2 * grain, 0.22)
    )
    is_real &= facts[-1] < 0.8 * sizes
    # What hugs the border is a frame or the desk, if there is writing clear of it.
    inner = (components.rim * (is_real & (components.at_border == 0))).max()
    is_real &= (components.at_border < 0.2 * components.rim) | (
        inner < max(0.1 * components.rim.max(), 14 * components.pen())
    )
    if is_real.sum() > MOST_BLOTS:
        is_real &= components.area * components.tone > np.sort(components.area * components.tone)[-MOST_BLOTS]
    if not is_real.any():
        return None
    if not is_real.all():
        kept, sizes, facts = is_real.repeat(sizes), sizes[is_real], facts[:, is_real]
        x, y, starts = x[kept], y[kept], np.append(0, sizes.cumsum())
    components = Components(facts[0], facts[1], facts[2], facts[3], facts[4] > 0)
    return Ink(
        x.astype(np.float32),
        y.astype(np.float32),
        value[y, x],
        np.arange(len(sizes)).repeat(sizes),
        starts,
        components,
        value.shape,
    )
