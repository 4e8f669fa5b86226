"""This module draws the usual plots of a network. Each is a Matplotlib figure, so you can add to it."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from deltaprop.arithmetic import ceil_div
from deltaprop.checks import check_choice
from deltaprop.errors import SettingError, ShapeError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr, translatable
from deltaprop.network import Network
from deltaprop.runtime import files

CHINESE_FONTS = (
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",  # Matplotlib may list only this one of the fonts in Noto's file.
    "Noto Sans SC",
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "SimHei",
    "SimSun",
    "Arial Unicode MS",
)
_DATA_PARTS = (
    translatable("train"),
    translatable("test"),
)  # Curves with these names are labelled in any language.
MISSING_GLYPH = "Glyph .* missing"  # Matplotlib warns with this, once for each character.
DOTS_PER_INCH = 130
PRINT_DOTS_PER_INCH = 300
MAX_LARGE_MARKERS = 20  # More points than this would crowd each other, so their markers shrink or go.
CLASS_MARKERS = "os^Dv"  # These are Matplotlib's codes for a circle, a square, and other shapes.
LINE_POINTS = 400  # A function is drawn through this many points.
BOUNDARY_GRID = 300  # The regions of the classes are drawn with this many cells along each side.
BOUNDARY_MARGIN = 0.15  # They reach beyond the points by this share of the points' range.
IMAGE_GAP = 2  # This many pixels lie between the images of a sheet.
IMAGE_INCHES = 0.75


class Plot(Figure):
    """A plot is a Matplotlib figure that needs no window, and that displays itself in Jupyter.

    Args:
        width: The width in inches.
        height: The height in inches.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.Plot(width=8)
        >>> lines = plot.add_subplot().plot([1, 4, 9])
    """

    @checks_keywords
    def __init__(self, width: float = 6.0, height: float = 4.0) -> None:
        super().__init__((width, height), DOTS_PER_INCH, layout="constrained")

    def savefig(self, fname: Any, **options: Any) -> None:
        """Saves as Matplotlib does, but at print quality, and with the system's Chinese fonts.

        The text of an SVG file stays text, so it can be edited, and the viewer finds a font for it.
        """
        foreign_texts = [text for text in self.findobj(Text) if _lacks_characters(text, max_fonts=1)]
        fonts = _find_chinese_fonts() if foreign_texts else []
        for text in foreign_texts:
            own_fonts = text.get_fontfamily()
            text.set_fontfamily(own_fonts + [name for name in fonts if name not in own_fonts])
        options.setdefault("dpi", PRINT_DOTS_PER_INCH)
        # Many journals ask for TrueType, which is Type 42. Some Chinese fonts can be embedded only as Type 3.
        font_type = 3 if fonts else 42
        settings = matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": font_type})
        with settings, warnings.catch_warnings():
            warnings.filterwarnings("ignore", MISSING_GLYPH)
            super().savefig(fname, **options)
        file_format = options.get("format") or str(fname).rpartition(".")[2]
        if file_format.lower() != "svg" and any(map(_lacks_characters, foreign_texts)):
            warnings.warn(
                tr(
                    "No font here has some of a figure's characters, so they are drawn as boxes: "
                    "save the figure as SVG, or install a font such as Noto Sans CJK and delete "
                    "Matplotlib's cache folder."
                ),
                stacklevel=2,
            )

    @checks_keywords
    def save(self, path: files.PathLike, replace: bool = True) -> Path:
        """Saves the plot at print quality, and returns the path of the file.

        Args:
            path: The name of the file. Its ending, such as .png, .svg or .pdf, chooses the format.
            replace: Whether to replace a file of that name. If not, the new name gets a number.

        Example:
            >>> import tempfile
            >>> import deltaprop as dp
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     dp.plots.curves({"train": [3, 2, 1]}).save(f"{folder}/loss.pdf").name
            'loss.pdf'
        """
        file_format = Path(path).suffix.removeprefix(".").lower() or "png"
        check_choice(tr("ending of a figure's file"), file_format, self.canvas.get_supported_filetypes())
        return files.write(path, self._to_bytes(file_format, PRINT_DOTS_PER_INCH), replace)

    def _to_bytes(self, file_format: str, dots_per_inch: int) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format=file_format, dpi=dots_per_inch)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        """Returns the picture that Jupyter displays."""
        return self._to_bytes("png", DOTS_PER_INCH)


def _find_chinese_fonts() -> list[str]:
    if set(CHINESE_FONTS).isdisjoint(fontManager.get_font_names()):
        _add_new_fonts()
    known = fontManager.get_font_names()
    return [name for name in CHINESE_FONTS if name in known]


@cache
def _add_new_fonts() -> None:
    """Matplotlib keeps its first list of fonts, so it misses any that were installed later."""
    known = {font.fname for font in fontManager.ttflist}
    for path in set(findSystemFonts()) - known:
        with suppress(OSError, RuntimeError):  # Matplotlib can't read every kind of font.
            fontManager.addfont(path)


def _lacks_characters(text: Text, max_fonts: int | None = None) -> bool:
    """Tells whether a text has a character that is in none of its fonts, or in none of its first few."""
    missing = {ord(character) for character in text.get_text() if not character.isascii()}
    if not missing:
        return False
    for family in text.get_fontfamily()[:max_fonts]:
        font = get_font(fontManager.findfont(FontProperties(family=[family])))
        missing = {code for code in missing if not font.get_char_index(code)}
    return bool(missing)


@checks_keywords
def chart(title: str, xlabel: str, ylabel: str, *, height: float = 4.0) -> tuple[Plot, Axes]:
    """Returns an empty plot, and its one pair of axes. `height` is in inches."""
    plot = Plot(height=height)
    axes = plot.add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return plot, axes


@checks_keywords
def curves(
    series: Mapping[str, ArrayLike],
    ylabel: str | None = None,
    *,
    log: bool = False,
    x: ArrayLike | None = None,
    xlabel: str | None = None,
    title: str = "",
) -> Plot:
    """Returns a plot with a line for each series of values.

    Args:
        series: The lists of values, by their names in the legend.
        ylabel: The label of the vertical axis.
        log: Whether the vertical axis is logarithmic.
        x: The horizontal position of each value. By default these are the epochs 1, 2, 3 and so on.
        xlabel: The label of the horizontal axis.
        title: The text above the plot.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.curves({"train": [0.9, 0.4, 0.1], "test": [1.0, 0.6, 0.5]}, log=True)
    """
    xlabel = tr("epoch") if xlabel is None else xlabel
    ylabel = tr("loss") if ylabel is None else ylabel
    plot, axes = chart(title, xlabel, ylabel)
    for name in series:
        values = np.asarray(series[name])
        positions = np.arange(1, len(values) + 1) if x is None else x
        marker = "o" if len(values) <= MAX_LARGE_MARKERS else ""
        axes.plot(
            positions, values, marker=marker, markersize=4, label=tr(name) if name in _DATA_PARTS else name
        )
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set_yscale("log" if log else "linear")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return plot


@checks_keywords
def fits(
    x: ArrayLike,
    y: ArrayLike,
    functions: Mapping[str, Callable[[np.ndarray], ArrayLike]],
    *,
    labels: Sequence[str] = ("x", "y"),
    title: str = "",
) -> Plot:
    """Returns a plot of points, with a line for each function.

    Args:
        x: The one input of each point.
        y: The target of each point.
        functions: The functions, by their names in the legend. Each gets a column of inputs.
        labels: The labels of the horizontal and the vertical axis.
        title: The text above the plot.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.fits([0, 1, 2], [0.1, 1.9, 4.2], {"line": lambda x: 2 * x})
    """
    plot, axes = chart(title, *labels)
    axes.scatter(np.ravel(x), np.ravel(y), s=10, c="0.65", label=tr("data"))
    grid = np.linspace(np.min(x), np.max(x), LINE_POINTS)[:, None]
    for name, function in functions.items():
        axes.plot(grid, np.ravel(function(grid)), label=name)
    axes.legend(frameon=False)
    return plot


@checks_keywords
def boundary(
    classify: Callable[[np.ndarray], ArrayLike],
    x: ArrayLike,
    y: ArrayLike,
    *,
    labels: Sequence[str] = (),
    classes: Sequence[str] | None = None,
    title: str = "",
) -> Plot:
    """Returns a plot of points with two inputs, over the region that a classifier gives to each class.

    Args:
        classify: A function that returns a class number for each row, such as `net.classify`.
        x: A row of two inputs for each point.
        y: The class number of each point.
        labels: The labels of the horizontal and the vertical axis.
        classes: The names of the classes, for the legend.
        title: The text above the plot.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.boundary(lambda rows: rows[:, 0] > rows[:, 1], [[0, 1], [1, 0]], [0, 1])
    """
    points = np.asarray(x, float)
    class_numbers = np.ravel(y).astype(int)
    if points.shape != (len(class_numbers), 2):
        raise ShapeError(
            tr(
                "x has shape {points_shape}: a boundary needs two inputs and a class for each row.",
                points_shape=points.shape,
            )
        )
    ranges = np.maximum(np.ptp(points, axis=0), 1e-6)  # An input that never changes still needs a width.
    low = points.min(axis=0) - ranges * BOUNDARY_MARGIN
    high = points.max(axis=0) + ranges * BOUNDARY_MARGIN
    horizontal, vertical = np.linspace(low, high, BOUNDARY_GRID).T
    grid = np.stack(np.meshgrid(horizontal, vertical), axis=-1).reshape(-1, 2)
    regions = np.reshape(classify(grid), (BOUNDARY_GRID, BOUNDARY_GRID)).astype(int)

    labels = labels or (tr("input 1"), tr("input 2"))
    plot, axes = chart(title, *labels)
    count = max(regions.max(), class_numbers.max()) + 1
    colours = ListedColormap([f"C{number}" for number in range(count)])
    extent = (low[0], high[0], low[1], high[1])
    axes.imshow(
        regions, colours, vmin=-0.5, vmax=count - 0.5, alpha=0.2, origin="lower", extent=extent, aspect="auto"
    )
    size = 120 if len(points) <= MAX_LARGE_MARKERS else 25
    for number in np.unique(class_numbers):
        name = classes[number] if classes else tr("class {name}", name=number)
        marker = CLASS_MARKERS[number % len(CLASS_MARKERS)]
        members = points[class_numbers == number]
        axes.scatter(members[:, 0], members[:, 1], s=size, c=f"C{number}", marker=marker, label=name)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return plot


@checks_keywords
def images(rows: ArrayLike, captions: Sequence[str] = (), *, columns: int = 10, title: str = "") -> Plot:
    """Returns a sheet of square images. If any value is negative, it shows those in blue, and others in red.

    Args:
        rows: The images. Each may be a square, or one flat row of pixels.
        captions: A text to put under each image.
        columns: How many images stand side by side.
        title: The text above the sheet.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.images([[0, 1, 1, 0], [1, 1, 0, 0]], captions=["diagonal", "top"])
    """
    stack = np.asarray(rows, float)
    pixels = np.prod(stack.shape[1:])
    side = round(np.sqrt(pixels))
    if side * side != pixels:
        raise ShapeError(
            tr(
                "Images of shape {stack_shape} aren't square: give rows such as 784 pixels.",
                stack_shape=stack.shape[1:],
            )
        )
    if captions and len(captions) != len(stack):
        raise SettingError(
            tr(
                "There are {count} images, but {captions_count} captions: give one for each.",
                count=len(stack),
                captions_count=len(captions),
            )
        )
    columns = max(1, min(columns, len(stack)))
    lines = max(1, ceil_div(len(stack), columns))
    caption_height = side // 3 if captions else 0
    cell_width = side + IMAGE_GAP
    cell_height = side + IMAGE_GAP + caption_height

    # The title needs a width of five inches, and half an inch of height.
    plot = Plot(max(5, IMAGE_INCHES * columns), IMAGE_INCHES * lines * cell_height / cell_width + 0.5)
    axes = plot.add_subplot(title=title)
    sheet = np.full((lines * cell_height, columns * cell_width), np.nan)
    for index, image in enumerate(stack):
        line, column = divmod(index, columns)
        top = line * cell_height
        left = column * cell_width
        scale = np.abs(image).max() or 1  # A blank image must not be divided by zero.
        sheet[top : top + side, left : left + side] = image.reshape(side, side) / scale
        if captions:
            axes.text(left + side / 2, top + side + 1, captions[index], ha="center", va="top", size=8)
    if (stack < 0).any():
        axes.imshow(sheet, "RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    else:
        axes.imshow(sheet, "gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set_axis_off()
    return plot


@checks_keywords
def weights(matrix: ArrayLike, count: int = 50) -> Plot:
    """Returns a sheet that shows the weights into each unit of a layer as an image.

    Args:
        matrix: The weights of a layer whose inputs are the pixels of a square image.
        count: How many units to show, from the first one on.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.weights(dp.Network([784, 10], seed=0).weights[0])
    """
    by_unit = np.transpose(matrix)
    return images(by_unit[:count], title=tr("Weights into each unit: red is positive, blue negative"))


@checks_keywords
def mistakes(x: ArrayLike, y: ArrayLike, predicted: ArrayLike, count: int = 40) -> Plot:
    """Returns a sheet of the first images whose prediction is wrong.

    Args:
        x: The square images.
        y: The true label of each image.
        predicted: The predicted label of each image.
        count: How many mistakes to show at most.

    Example:
        >>> import deltaprop as dp
        >>> plot = dp.plots.mistakes([[0, 1, 1, 0], [1, 1, 0, 0]], y=[1, 7], predicted=[1, 2])
        >>> plot.axes[0].get_title()
        '1 of the 1 mistakes'
    """
    labels = np.asarray(y)
    predictions = np.asarray(predicted)
    wrong = np.flatnonzero(labels != predictions)
    shown = wrong[:count]
    captions = [
        tr("{labels} read as {predictions}", labels=labels[index], predictions=predictions[index])
        for index in shown
    ]
    return images(
        np.asarray(x)[shown],
        captions,
        title=tr("{count} of the {wrong_count:,} mistakes", count=len(shown), wrong_count=len(wrong)),
    )


@checks_keywords
def of_classifier(
    net: Network, accuracy: Mapping[str, ArrayLike], x_test: ArrayLike, y_test: ArrayLike
) -> dict[str, Plot]:
    """Returns the four plots of a report on a network that reads images, by their names.

    Args:
        net: The trained network.
        accuracy: Lists of the accuracy by epoch, such as a `Scoreboard` records.
        x_test: The test images, each as one row of pixels.
        y_test: The class number of each test image.

    Example:
        >>> import deltaprop as dp
        >>> net = dp.Network([4, 2], seed=0)
        >>> list(dp.plots.of_classifier(net, {"test": [0.5, 1.0]}, [[0, 1, 1, 0]], [1]))
        ['loss', 'accuracy', 'weights', 'mistakes']
    """
    return {
        "loss": curves({"train": net.history.loss}),
        "accuracy": curves(accuracy, tr("accuracy")),
        "weights": weights(net.weights[0]),
        "mistakes": mistakes(x_test, y_test, net.classify(x_test)),
    }
