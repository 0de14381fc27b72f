"""The figure of one event's memory, with its whitened data."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..event.add_memory import checked_likelihood
from ..event.options import Options, PathLike
from ..event.rebuilt import rebuild_analysis
from ..event.traces import DetectorTraces, event_traces
from .style import BLUE, COLUMN_WIDTH, GREY, ORANGE, plain_label, styled

_SITES = {"H1": "Hanford", "L1": "Livingston", "V1": "Virgo", "K1": "KAGRA", "G1": "GEO 600"}


class _Scales(NamedTuple):
    """The factor on the whitened memory, and the step's power of ten, for all of the detectors."""

    magnification: float
    exponent: int


@styled
def plot_memory(
    result: Any,
    likelihood: Any = None,
    *,
    label: str | None = None,
    strain: Mapping[str, PathLike | Sequence[PathLike]] | None = None,
    psd: Mapping[str, PathLike] | None = None,
    channel: Mapping[str, str] | None = None,
    calibration: Mapping[str, PathLike] | None = None,
    data_dump: PathLike | None = None,
    roll_off: float | None = None,
    minimum_frequency: float | Mapping[str, float] | None = None,
    maximum_frequency: float | Mapping[str, float] | None = None,
    waveform_arguments: Mapping[str, Any] | None = None,
    allow_unproven: bool = False,
) -> Figure:
    """Draw one event's memory in each detector, with the whitened data.

    For each detector, the upper panel has the data, the best sample's waveform, and its memory
    for A = 1, magnified. They are whitened, and smoothed above the frequency that holds 99.5% of
    the waveform's squared SNR. The lower panel has the same memory unfiltered, as a step. Faint
    lines are the memories of up to 24 more samples, which may have either sign.

    Parameters
    ----------
    result : str, Path, bilby.core.result.Result or pandas.DataFrame
        A bilby result file or a PESummary file, or else samples in Python. They need not have been
        reweighted.
    likelihood : bilby.gw.GravitationalWaveTransient, optional
        For samples in Python, the likelihood that they were drawn with. A file's is rebuilt.
    label : str, optional
        The label of a PESummary file. By default, the one that `rebuild_likelihood` chooses.
    strain, psd, channel, calibration, data_dump : optional
        Where the data are, if the result cannot find them. As for `rebuild_likelihood`.
    roll_off, minimum_frequency, maximum_frequency, waveform_arguments : optional
        Settings that the result does not record. As for `rebuild_likelihood`.
    allow_unproven : bool
        Go on even if the likelihood does not reproduce the SNRs that the run stored.

    Returns
    -------
    matplotlib.figure.Figure
        Its axes are each detector's two panels, from the top.
    """
    options, is_file = Options.from_arguments(locals()), isinstance(result, str | os.PathLike)
    if is_file == (likelihood is not None):
        raise InputError("plot_memory takes a result file, or else samples and their likelihood.")
    if not is_file and (label or options != Options(allow_unproven=allow_unproven)):
        raise InputError("the likelihood holds its data and settings, so leave those options out.")
    with quiet_bilby():
        if is_file:
            event = event_traces(rebuild_analysis(result, label, options).likelihood)
        else:
            event = event_traces(checked_likelihood(result, likelihood, allow_unproven))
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
    """Round down to 1, 2 or 5 times a power of ten, and to no less than 1."""
    power = 10.0 ** math.floor(math.log10(max(factor, 1)))
    return power * max(digit for digit in (1, 2, 5) if digit * power <= max(factor, 1))
