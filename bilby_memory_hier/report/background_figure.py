"""The figure of a catalog's background."""

import os

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from ..core.background import is_noiseless, variance_limits
from ..core.errors import InputError
from ..files.fit_folder import FitFolder, read_folder
from ..files.fit_summary import BackgroundSummary, EventRow
from ..population.checks.background import Histogram
from ..population.checks.background_text import coverage_text, p_value_text
from .style import BLUE, COLUMN_WIDTH, GREY, RED, styled


@styled
def plot_background(folder: FitFolder | str | os.PathLike[str]) -> Figure:
    """Draw the catalog's detection statistic among its time slides, and each event's noise.

    Parameters
    ----------
    folder : str or Path
        The folder of a fit whose events have time slides.

    Returns
    -------
    matplotlib.figure.Figure
        Its axes are the slides' histogram, and each event's variance against its memory SNR.

    Raises
    ------
    InputError
        If no event of the fit has time slides.
    """
    fit = read_folder(folder, forecast=False)
    background = fit.summary["background"]
    if background is None or not background["n_events"]:
        raise InputError(f"{fit.path}: {coverage_text(background)}")
    figure = Figure(figsize=(COLUMN_WIDTH, 4.0))
    top, bottom = figure.subplots(2)
    _slides(top, Histogram(*fit.fields("background", Histogram)), background)
    _variances(bottom, fit.summary["events"])
    return figure


def _slides(axes: Axes, histogram: Histogram, background: BackgroundSummary) -> None:
    edges, alone, with_zero_lag = histogram
    assert background["statistic"] is not None and background["spread"] is not None
    measured, text = background["statistic"] / background["spread"], p_value_text(background)
    axes.stairs(alone, edges, fill=True, color=BLUE, alpha=0.35, label="Slides")
    axes.stairs(with_zero_lag, edges, color=BLUE, linewidth=0.7, label="With zero lag")
    relation = "" if text[0] in "<>" else "="
    axes.axvline(measured, color="black", label=f"Data, $p {relation}{text}$")
    low, high = min(edges[0], measured), max(edges[-1], measured)
    axes.set(
        xlabel=r"Detection statistic [$\sigma$ of the slides]",
        ylabel="Probability density",
        yscale="log",
        xlim=(low - 0.04 * (high - low), high + 0.04 * (high - low)),
        ylim=(with_zero_lag[with_zero_lag > 0].min() / 2, 2 * alone.max()),
    )
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: f"$10^{{{round(np.log10(value))}}}$")
    axes.yaxis.set_minor_formatter(NullFormatter())
    _legend_above(axes)


def _variances(axes: Axes, events: list[EventRow]) -> None:
    keys = "memory_snr", "background_variance", "background_trials", "noise_differs"
    rows = [row for row in events if not is_noiseless(row["background_variance"] or 0)]
    snr, variance, trials, flagged = np.array([[dict(row)[k] for row in rows] for k in keys], float)
    low, high = variance_limits(float(np.median(trials)))
    axes.axhspan(low, high, color=GREY, alpha=0.18, linewidth=0, label="Expected range")
    axes.axhline(1, color=GREY, linewidth=0.6)
    size = float(np.clip(25 / np.sqrt(len(rows)), 1.2, 4))
    for shown, label, marker, colour, its_size in [
        (flagged == 0, "Events", "o", BLUE, size),
        (flagged == 1, "Flagged", "D", RED, max(size, 2.5)),
    ]:
        if shown.any():
            points = snr[shown], variance[shown]
            axes.plot(*points, marker, color=colour, ms=its_size, mew=0, label=label)
    # A face-on event has next to no memory, and would stretch the axis over many decades.
    left = max(snr.min(), 1e-4 * snr.max())
    axes.set(xlabel="Memory SNR", ylabel="Noise variance / expected", xscale="log", yscale="log")
    axes.set_xlim(left / 1.6, snr.max() * 1.6)
    axes.set_ylim(min(low, variance.min()) / 1.2, max(high, variance.max()) * 1.2)
    for axis in (axes.xaxis, axes.yaxis):
        decades = np.ptp(np.log10(axis.get_view_interval()))
        digits = (1, 1.5, 2, 3, 5, 7) if decades < 1 else (1, 2, 5) if decades < 2.2 else (1,)
        axis.set_major_locator(LogLocator(subs=digits, numticks=7))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    _legend_above(axes)


def _legend_above(axes: Axes) -> None:
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, handlelength=1.1, borderpad=0)
