"""The usual pictures of a network. Each is a Matplotlib figure, so you can go on drawing in it."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from deltaprop.errors import ShapeError
from deltaprop.network import Network
from deltaprop.runtime import files

CHINESE_FONTS = (
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Noto Sans CJK SC",
    "WenQuanYi Micro Hei",
)
DOTS_PER_INCH = 130
BOUNDARY_GRID = 300
GAP = 2  # pixels between the images of a sheet


class Plot(Figure):
    """Needs no window, and displays itself in Jupyter."""

    def __init__(self, width: float = 6.0, height: float = 4.0) -> None:
        super().__init__((width, height), DOTS_PER_INCH, layout="constrained")

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Matplotlib's own font has no Chinese, so any that the system has stands behind it."""
        fonts = [name for name in CHINESE_FONTS if name in fontManager.get_font_names()]
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fonts])))
        super().savefig(*arguments, **options)

    def save(self, path: files.PathLike, replace: bool = True) -> Path:
        """In the format that the name ends with. Without `replace`, a name that is taken gets a number."""
        return files.write(path, self._encoded(Path(path).suffix[1:] or "png"), replace)

    def _encoded(self, kind: str) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format=kind)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self._encoded("png")


# This is the former name of `Plot`.
Picture = Plot


def chart(title: str, xlabel: str, ylabel: str, *, height: float = 4.0) -> tuple[Plot, Axes]:
    picture = Plot(height=height)
    axes = picture.add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return picture, axes


def curves(
    series: Mapping[str, ArrayLike],
    ylabel: str = "loss",
    *,
    log: bool = False,
    x: ArrayLike | None = None,
    xlabel: str = "epoch",
    title: str = "",
) -> Plot:
    """A line for each named series, by epoch unless `x` is given."""
    picture, axes = chart(title, xlabel, ylabel)
    for name, given in series.items():
        values = np.asarray(given)
        places = np.arange(1, len(values) + 1) if x is None else x
        axes.plot(places, values, marker="o" if len(values) <= 20 else "", markersize=4, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set_yscale("log" if log else "linear")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return picture


def fits(
    x: ArrayLike,
    y: ArrayLike,
    functions: Mapping[str, Callable[[np.ndarray], ArrayLike]],
    *,
    labels: Sequence[str] = ("x", "y"),
    title: str = "",
) -> Plot:
    """Points, and a line for each named function of a column of x."""
    picture, axes = chart(title, *labels)
    axes.scatter(np.ravel(x), np.ravel(y), 10, "0.65", label="data")
    grid = np.linspace(np.min(x), np.max(x), 400)[:, None]
    for name, function in functions.items():
        axes.plot(grid, np.ravel(function(grid)), label=name)
    axes.legend(frameon=False)
    return picture


def boundary(
    classify: Callable[[np.ndarray], ArrayLike],
    x: ArrayLike,
    y: ArrayLike,
    *,
    labels: Sequence[str] = ("input 1", "input 2"),
    classes: Sequence[str] | None = None,
    title: str = "",
) -> Plot:
    """Points with two inputs and a class number, over the regions that `classify` gives each class."""
    points, numbers = np.asarray(x, float), np.ravel(y).astype(int)
    if points.shape != (len(numbers), 2):
        raise ShapeError(f"x has shape {points.shape}: a boundary needs two inputs and a class for each row.")
    margin = np.maximum(np.ptp(points, axis=0), 1e-6) * 0.15
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, BOUNDARY_GRID).T), axis=-1)
    regions = np.reshape(classify(grid.reshape(-1, 2)), grid.shape[:2]).astype(int)
    count = max(regions.max(), numbers.max()) + 1
    picture, axes = chart(title, *labels)
    colours = ListedColormap([f"C{number}" for number in range(count)])
    extent = (low[0], high[0], low[1], high[1])
    axes.imshow(
        regions, colours, vmin=-0.5, vmax=count - 0.5, alpha=0.2, origin="lower", extent=extent, aspect="auto"
    )
    for number in np.unique(numbers):
        name, marker = classes[number] if classes else f"class {number}", "os^Dv"[number % 5]
        size = 120 if len(points) <= 20 else 25
        first, second = points[numbers == number].T
        axes.scatter(first, second, size, f"C{number}", marker=marker, label=name)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return picture


def images(rows: ArrayLike, captions: Sequence[str] = (), *, columns: int = 10, title: str = "") -> Plot:
    """A sheet of square images, flattened or not. With negative values: blue below zero, red above."""
    stack = np.asarray(rows, float)
    side = round(np.sqrt(np.prod(stack.shape[1:])))
    if side * side != np.prod(stack.shape[1:]):
        raise ShapeError(f"Images of shape {stack.shape[1:]} aren't square: give rows such as 784 pixels.")
    columns = max(1, min(columns, len(stack)))
    lines, tall, wide = max(1, -(-len(stack) // columns)), side + GAP + side // 3 * bool(captions), side + GAP
    picture = Plot(max(5, 0.75 * columns), 0.75 * lines * tall / wide + 0.5)
    axes = picture.add_subplot(title=title)
    sheet = np.full((lines * tall, columns * wide), np.nan)
    for index, image in enumerate(stack):
        top, left = index // columns * tall, index % columns * wide
        sheet[top : top + side, left : left + side] = image.reshape(side, side) / (np.abs(image).max() or 1)
        if captions:
            axes.text(left + side / 2, top + side + 1, captions[index], ha="center", va="top", size=8)
    signed = bool((stack < 0).any())
    axes.imshow(
        sheet, "RdBu_r" if signed else "gray", vmin=-1 if signed else 0, vmax=1, interpolation="nearest"
    )
    axes.set_axis_off()
    return picture


def weights(matrix: ArrayLike, count: int = 50) -> Plot:
    """The weights into the first units of a layer whose inputs are the pixels of a square image."""
    return images(
        np.transpose(matrix)[:count], title="Weights into each unit: red is positive, blue negative"
    )


def mistakes(x: ArrayLike, y: ArrayLike, predicted: ArrayLike, count: int = 40) -> Plot:
    """The first images whose prediction is wrong."""
    labels, answers = np.asarray(y), np.asarray(predicted)
    wrong = np.flatnonzero(labels != answers)
    captions = [f"{labels[index]} read as {answers[index]}" for index in wrong[:count]]
    title = f"{len(captions)} of the {len(wrong):,} mistakes"
    return images(np.asarray(x)[wrong[:count]], captions, title=title)


def of_classifier(
    net: Network, accuracy: Mapping[str, ArrayLike], x_test: ArrayLike, y_test: ArrayLike
) -> dict[str, Plot]:
    """The four pictures of a report on a network that reads images."""
    return {
        "loss": curves({"train": net.history.loss}),
        "accuracy": curves(accuracy, "accuracy"),
        "weights": weights(net.weights[0]),
        "mistakes": mistakes(x_test, y_test, net.classify(x_test)),
    }
