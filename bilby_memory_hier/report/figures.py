"""The figures of a fit. Each takes the fit's folder and returns a matplotlib Figure."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..core.errors import InputError
from ..files.fit_folder import FitFolder, read_folder
from ..population.checks.regions import Contours

Folder: TypeAlias = FitFolder | str | os.PathLike[str]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, PINK, GREEN, RED, SKY, GREY = PALETTE = (
    "#0072b2",
    "#e69f00",
    "#cc79a7",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#666666",
)
FIT_COLOURS = {"memory-only": BLUE, "joint": ORANGE, "given": PINK}

_SETTINGS = {
    "font.size": 10.5,
    "axes.edgecolor": "#444444",
    "axes.formatter.useoffset": False,
    "axes.formatter.min_exponent": 4,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "memory",
}
_WHISKER_PANELS: dict[Literal["mean", "std", "amplitude"], str] = {
    "mean": r"$\mu_s$",
    "std": r"$\sigma_s$",
    "amplitude": "$A$",
}
_DISTRIBUTIONS = {
    "mass_1": (r"Primary mass $m_1$ [$M_\odot$]", r"$p(m_1)$"),
    "mass_ratio": ("Mass ratio $q$", "$p(q)$"),
    "redshift": ("Redshift $z$", "$p(z)$"),
    "a": (r"Spin magnitude $\chi$", r"$p(\chi)$"),
    "cos_tilt": (r"Spin tilt $\cos\theta$", r"$p(\cos\theta)$"),
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """One look for all figures. Importing gwpy or bilby can change it, and even turn LaTeX on."""
    defaults: Any = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    with matplotlib.rc_context(defaults | _SETTINGS):
        yield


def _plain(text: str, longest: int = 30) -> str:
    """A user's text as a label: short, on one line, and never read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in text)
    shortened = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return shortened.replace("$", r"\$")


@style()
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
    names = [_plain(event["name"], 24) for event in events]
    panels[2].set_xticks(range(len(events)), names, rotation=20, ha="right", rotation_mode="anchor")
    figure.align_ylabels()
    handles = [Line2D([], [], **look) for look in looks.values()]
    labels = [_plain(model) for model in models]
    handles.append(Line2D([], [], color="black", linestyle="--", linewidth=0.9))
    figure.legend(handles, [*labels, "GR, $A = 1$"], loc="outside upper center", ncols=3)
    return figure


def _whisker(axes: Axes, place: float, levels: list[float], color: str, marker: str) -> None:
    for ends, width in ((levels[::4], 1.2), (levels[1::2], 4.5)):
        axes.plot([place] * 2, ends, color=color, linewidth=width, solid_capstyle="butt")
    axes.plot(place, levels[2], marker=marker, color=color, markerfacecolor="white", markersize=6)


@style()
def plot_posterior(folder: Folder) -> Figure:
    """The paper's Fig. 2: the regions that hold 68.3%, 95.4% and 99.7% of the posterior."""
    fit = read_folder(folder)
    figure = Figure(figsize=(5.6, 4.4))
    axes = figure.subplots()
    handles: list[Any] = []
    means, widths = [0.0, 1.0], [0.0]
    for name, colour in FIT_COLOURS.items():
        prefix = name.replace("-", "_")
        if f"{prefix}.mu" not in fit.arrays:
            continue
        mu, sigma, density, thresholds = fit.fields(prefix, Contours)
        # A flat posterior's regions tie, and contour levels must rise.
        levels = thresholds[::-1] - np.array([3e-6, 2e-6, 1e-6])
        # Two filled posteriors would blend into a third colour.
        filled = name == "joint" or "joint.mu" not in fit.arrays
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


@style()
def plot_population(folder: Folder) -> Figure:
    """A joint fit's distribution of each source parameter: medians and 90% bands."""
    fit = read_folder(folder)
    if not fit.summary["joint"]:
        raise InputError(f"{fit.path} is a memory-only fit. Fit with --injections for this figure.")
    found = [key.partition(".")[2] for key in fit.arrays if key.startswith("distribution.")]
    names = [name for name in dict.fromkeys([*_DISTRIBUTIONS, *found]) if name in found]
    # Masses get a whole row, and so does a last panel that has no neighbour.
    cells = [name for name in names for _ in range(2 if name == "mass_1" else 1)]
    rows = np.reshape(cells + cells[-1:] * (len(cells) % 2), (-1, 2)).tolist()
    figure = Figure(figsize=(7, 2.2 * len(rows)))
    for name, axes in figure.subplot_mosaic(rows).items():
        quantity, density = _DISTRIBUTIONS.get(name, (_plain(name), "Probability density"))
        grid, lower, median, upper = fit.arrays[f"distribution.{name}"]
        axes.fill_between(grid, lower, upper, color=ORANGE, alpha=0.3, linewidth=0)
        axes.plot(grid, median, color=ORANGE)
        # The grid holds cells' centres, and the ticks at the range's ends should show.
        ends = grid[[0, -1]] + 0.51 * (grid[[0, -1]] - grid[[1, -2]])
        axes.set(xlabel=quantity, ylabel=density, xlim=ends)
        if name == "mass_1":
            axes.set(xscale="log", yscale="log", ylim=upper.max() * np.array([1e-6, 2]))
        else:
            axes.set_ylim(0, 1.15 * upper.max())
    return figure
