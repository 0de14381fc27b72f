"""The figures of a fit. Each takes the fit's folder and returns a matplotlib Figure."""

import os
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..core.errors import InputError
from ..files.fit_folder import FitFolder, read_folder
from ..population.checks.regions import Contours
from .style import FIT_COLOURS, GREY, ORANGE, PALETTE, plain, styled

Folder: TypeAlias = FitFolder | str | os.PathLike[str]

_WHISKER_PANELS = {"mean": r"$\mu_s$", "std": r"$\sigma_s$", "amplitude": "$A$"}
_DISTRIBUTIONS = {
    "mass_1": (r"Primary mass $m_1$ [$M_\odot$]", r"$p(m_1)$"),
    "mass_ratio": ("Mass ratio $q$", "$p(q)$"),
    "a": (r"Spin magnitude $\chi$", r"$p(\chi)$"),
    "cos_tilt": (r"Spin tilt $\cos\theta$", r"$p(\cos\theta)$"),
    "redshift": ("Redshift $z$", "$p(z)$"),
}


@styled
def plot_events(folder: Folder) -> Figure:
    """The paper's Fig. 1: 50% and 90% whiskers for the most influential events, by model."""
    events = read_folder(folder).summary["most_influential"]
    models = dict.fromkeys(row["model"] for event in events for row in event["whiskers"])
    looks: dict[str, dict[str, Any]] = {
        model: {"color": PALETTE[index % len(PALETTE)], "marker": "osD"[index // len(PALETTE) % 3]}
        for index, model in enumerate(models)
    }
    figure = Figure(figsize=(7, 5.6))
    panels = figure.subplots(3, sharex=True)
    for axes, (key, label) in zip(panels, _WHISKER_PANELS.items(), strict=True):
        for place, event in enumerate(events):
            count = len(event["whiskers"])
            offsets = (np.arange(count) - (count - 1) / 2) * min(0.2, 0.8 / count)
            for offset, row in zip(offsets, event["whiskers"], strict=True):
                _whisker(axes, place + offset, row[key], **looks[row["model"]])
            if place % 2:
                axes.axvspan(place - 0.5, place + 0.5, color="#f3f4f6", linewidth=0, zorder=0)
        axes.set_ylabel(label)
        extents = [np.abs(row[key]).max() for event in events for row in event["whiskers"]]
        # One nearly face-on event would flatten all the others.
        if max(extents) > 5 * np.median(extents) > 0:
            axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.median(extents)) - 0.5))
    panels[1].set_ylim(bottom=0)
    panels[2].axhline(1, color="black", linestyle="--", linewidth=0.9, zorder=1)
    panels[2].set_xlim(-0.5, len(events) - 0.5)
    names = [plain(event["name"], 24) for event in events]
    panels[2].set_xticks(range(len(events)), names, rotation=20, ha="right", rotation_mode="anchor")
    figure.align_ylabels()
    handles = [Line2D([], [], **look) for look in looks.values()]
    labels = [plain(model) for model in models]
    handles.append(Line2D([], [], color="black", linestyle="--", linewidth=0.9))
    figure.legend(handles, [*labels, "GR, $A = 1$"], loc="outside upper center", ncols=3)
    return figure


def _whisker(axes: Axes, place: float, levels: list[float], color: str, marker: str) -> None:
    for ends, width in ((levels[::4], 1.2), (levels[1::2], 4.5)):
        axes.plot([place] * 2, ends, color=color, linewidth=width, solid_capstyle="butt")
    axes.plot(place, levels[2], marker=marker, color=color, markerfacecolor="white", markersize=6)


@styled
def plot_posterior(folder: Folder) -> Figure:
    """The paper's Fig. 2: the regions that hold 68.3%, 95.4% and 99.7% of the posterior."""
    arrays = read_folder(folder).arrays
    figure = Figure(figsize=(5.6, 4.4))
    axes = figure.subplots()
    handles: list[Any] = []
    means, widths = [0.0, 1.0], [0.0]
    for name, colour in FIT_COLOURS.items():
        prefix = name.replace("-", "_")
        if f"{prefix}.mu" not in arrays:
            continue
        mu, sigma, density, thresholds = (arrays[f"{prefix}.{key}"] for key in Contours._fields)
        # A flat posterior's regions tie, and contour levels must rise.
        levels = thresholds[::-1] - np.array([3e-6, 2e-6, 1e-6])
        # Two filled posteriors would blend into a third colour.
        filled = name == "joint" or "joint.mu" not in arrays
        shades = [to_rgba(colour, alpha * filled) for alpha in (0.12, 0.28, 0.5)]
        axes.contourf(mu, sigma, density.T, [*levels, density.max() + 1], colors=shades)
        axes.contour(mu, sigma, density.T, levels, colors=colour, linestyles="-", linewidths=1)
        handles.append(Patch(facecolor=shades[-1], edgecolor=colour, label=name.capitalize()))
        inside = density >= levels[0]
        means += list(mu[inside.any(axis=1)][[0, -1]])
        widths.append(sigma[inside.any(axis=0)][-1])
    axes.axvline(1, color="black", linestyle=":", linewidth=0.8)
    point: dict[str, Any] = {"linestyle": "", "clip_on": False, "zorder": 5}
    handles += axes.plot(0, 0, "o", color=GREY, markerfacecolor="white", label="No memory", **point)
    handles += axes.plot(1, 0, "*", color="black", markersize=11, label="GR", **point)
    margin = 0.06 * np.ptp(means)
    axes.set_xlim(min(means) - margin, max(means) + margin)
    axes.set_ylim(0, 1.06 * max(widths))
    axes.set_xlabel(r"Mean amplitude $\mu_\Lambda$ (mu_memory)")
    axes.set_ylabel(r"Spread $\sigma_\Lambda$ (sigma_memory)")
    figure.legend(handles=handles, loc="outside upper center", ncols=4, columnspacing=1.2)
    return figure


@styled
def plot_population(folder: Folder) -> Figure:
    """A joint fit's mass, spin and redshift distributions: medians and 90% bands."""
    fit = read_folder(folder)
    if not fit.summary["joint"]:
        raise InputError(f"{fit.path} is a memory-only fit. Fit with --injections for this figure.")
    figure = Figure(figsize=(7, 6.6))
    panels = figure.subplot_mosaic([["mass_1"] * 2, ["mass_ratio", "redshift"], ["a", "cos_tilt"]])
    for name, (quantity, density) in _DISTRIBUTIONS.items():
        grid, lower, median, upper = fit.arrays[f"distribution.{name}"]
        axes = panels[name]
        axes.fill_between(grid, lower, upper, color=ORANGE, alpha=0.3, linewidth=0)
        axes.plot(grid, median, color=ORANGE)
        axes.set(xlabel=quantity, ylabel=density, xlim=grid[[0, -1]])
        if name == "mass_1":
            axes.set(xscale="log", yscale="log", ylim=upper.max() * np.array([1e-6, 2]))
        else:
            axes.set_ylim(0, 1.15 * upper.max())
    return figure
