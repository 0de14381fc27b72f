"""The figure of one event's memory, with its whitened data."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.logs import quiet_bilby
from ..event.options import PathLike
from ..event.traces import DetectorTraces, event_traces
from .style import BLUE, COLUMN_WIDTH, GREY, ORANGE, plain_label, styled

_SITES = {"H1": "Hanford", "L1": "Livingston", "V1": "Virgo", "K1": "KAGRA", "G1": "GEO 600"}


class _Scales(NamedTuple):
    """What all detectors' panels share."""

    magnification: float
    exponent: int


@styled
def plot_memory(path: PathLike, label: str | None = None, **options: Any) -> Figure:
    """One event's memory in each detector, with the whitened data.

    For each detector, the upper panel has the data, the best sample's waveform, and its memory
    for A = 1, magnified. They are whitened, and smoothed above the frequency that holds 99.5% of
    the waveform's squared SNR. The lower panel has the same memory unfiltered, as a step. Faint
    lines are the memories of 24 more samples, which may have either sign.

    Parameters
    ----------
    path
        A bilby result or a PESummary file. It need not have been reweighted.
    label, **options
        As for `rebuild_likelihood`: the label, and where the data are.

    Returns
    -------
    matplotlib.figure.Figure
        Its axes are each detector's two panels, from the top.
    """
    with quiet_bilby():
        event = event_traces(path, label, **options)
    detectors = event.detectors
    loudest = max(np.abs(each.waveform).max() for each in detectors)
    faint, step = (
        max(np.abs(getattr(each, name)).max() for each in detectors) or 1.0
        for name in ("whitened_memory", "memory")
    )
    scales = _Scales(_round_down(loudest / faint), math.floor(math.log10(step)))
    figure = Figure(figsize=(COLUMN_WIDTH, 0.55 + 1.85 * len(detectors)))
    figure.set_layout_engine("constrained", h_pad=0.02, hspace=0)
    axes = figure.subplots(2 * len(detectors), sharex=True, height_ratios=[3, 2] * len(detectors))
    for detector, upper, lower in zip(detectors, axes[::2], axes[1::2], strict=True):
        _panels(upper, lower, event.times, detector, scales)
    axes[-1].set_xlim(event.times[[0, -1]])
    axes[-1].set_xlabel(f"Time after GPS {event.reference_time:.2f} [s]")
    axes[-1].xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    figure.align_ylabels(axes)
    handles, names = axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside upper center", ncols=3)
    return figure


def _panels(
    upper: Axes, lower: Axes, times: np.ndarray, detector: DetectorTraces, scales: _Scales
) -> None:
    magnified = scales.magnification * detector.whitened_memory
    step = detector.memory / 10.0**scales.exponent
    name = "Memory" + f" $\\times$ {scales.magnification:,g}" * (scales.magnification > 1)
    upper.plot(times, detector.data, color=GREY, alpha=0.6, linewidth=0.6, label="Data")
    upper.plot(times, detector.waveform, color=BLUE, linewidth=0.9, label="Waveform", zorder=3)
    for axes, lines in ((upper, magnified), (lower, step)):
        axes.plot(times, lines[1:].T, color=ORANGE, alpha=0.2, linewidth=0.5)
        axes.plot(times, lines[0], color=ORANGE, linewidth=1.1, label=name)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    lower.axhline(0, color=GREY, linewidth=0.4, zorder=0)
    lower.margins(y=0.15)
    lower.set_ylabel(f"Memory\n[$10^{{{scales.exponent}}}$]")
    reach = 1.2 * max(np.abs(each).max() for each in (detector.data, detector.waveform, magnified))
    upper.set(ylabel="Whitened\nstrain [$\\sigma$]", ylim=(-reach, reach))
    site = _SITES.get(detector.name, plain_label(detector.name))
    upper.text(0.02, 0.96, site, transform=upper.transAxes, va="top")


def _round_down(factor: float) -> float:
    """To 1, 2 or 5 times a power of ten, and no less than 1."""
    power = 10.0 ** math.floor(math.log10(max(factor, 1)))
    return power * max(digit for digit in (1, 2, 5) if digit * power <= max(factor, 1))
