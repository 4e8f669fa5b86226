"""This module draws the charts of a forecaster's report."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from deltaprop.language import tr, translatable
from deltaprop.metrics.backtest import Backtest, Outlook
from deltaprop.plots import chart
from deltaprop.report.chart import Chart, add_legend_below, as_dates, label_dates, label_numbers, stack_rows
from deltaprop.report.labels import fold_in_two


def forecast_charts(backtest: Backtest) -> dict[str, Chart]:
    """Returns a chart for each outlook and, for more than one step, the error by step."""
    by_name = {}
    for number, outlook in enumerate(backtest.outlooks, 1):
        by_name["forecast" if number == 1 else f"forecast {number}"] = _outlook_chart(outlook)
    if backtest.steps.any():
        by_name["steps"] = _error_by_step(backtest)
    return by_name


def _outlook_chart(outlook: Outlook) -> Chart:
    plot, axes = chart(fold_in_two(outlook.title, 50), "", "")
    axes.plot(*outlook.history, color="0.3", lw=1, label=tr("history"))
    for number, line in enumerate(outlook.backtests):
        axes.plot(*line, "C1", lw=1.2, label=None if number else tr("backtest"))
    times, predictions, *bounds = outlook.forecast
    if len(times):
        axes.plot(
            times, predictions, "C0", lw=1.5, marker="o" if len(times) == 1 else "", label=tr("forecast")
        )
    if len(times) and bounds:
        axes.fill_between(
            times, *bounds, color="C0", alpha=0.2, lw=3 if len(times) == 1 else 0, label=tr("interval")
        )
    if outlook.is_calendar:
        label_dates(axes)
    else:
        label_numbers(axes, outlook.history[0])
    add_legend_below(axes, columns=4)

    no_bounds = [np.nan, np.nan]
    blocks: list[list[object]] = [["history", *outlook.history, *no_bounds]]
    blocks += [["backtest", *line, *no_bounds] for line in outlook.backtests]
    blocks.append(["forecast", times, predictions, *(bounds or no_bounds)])
    numbers = stack_rows(["line", "time", outlook.title, "lower", "upper"], blocks)
    if outlook.is_calendar:
        numbers[1] = ("time", as_dates(numbers[1][1]))
    return Chart(plot, numbers, tr("A backtest is a forecast of known values, from the values before them."))


def _error_by_step(backtest: Backtest) -> Chart:
    plot, axes = chart(tr("Error by step"), tr("steps ahead"), tr("mean absolute error"))
    scores = backtest.scores
    numbers = [(translatable("the model"), np.array(scores["by_step"]))]
    for key, rule in zip(("baseline", "season"), backtest.guesses, strict=False):
        numbers.append((rule, np.array(scores[key]["by_step"])))
    steps = np.arange(1, len(scores["by_step"]) + 1)
    for index, (name, errors) in enumerate(numbers):
        axes.plot(steps, errors, ls="--" if index else "-", lw=1 if index else 1.5, label=tr(name))
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.legend(frameon=False)
    return Chart(plot, [("steps ahead", steps), *numbers], tr("A dashed line just repeats earlier values."))
