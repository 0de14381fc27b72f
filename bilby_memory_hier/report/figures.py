"""The figures of a fit. Each takes the fit's folder and returns a matplotlib Figure."""

import os
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullFormatter

from ..core.columns import is_proxy
from ..core.errors import InputError
from ..files.fit_folder import FitFolder, read_folder
from ..population.checks.regions import Contours
from .background_figure import plot_background
from .events_figure import plot_events
from .style import COLUMN_WIDTH, FIT_COLOURS, GREY, ORANGE, plain_label, styled

__all__ = ["plot_background", "plot_events", "plot_population", "plot_posterior"]

Folder: TypeAlias = FitFolder | str | os.PathLike[str]

_DISTRIBUTIONS = {
    "mass_1": (r"Primary mass $m_1$ [$M_\odot$]", r"$p(m_1)$"),
    "mass_ratio": ("Mass ratio $q$", "$p(q)$"),
    "redshift": ("Redshift $z$", "$p(z)$"),
    "a": (r"Spin magnitude $\chi$", r"$p(\chi)$"),
    "cos_tilt": (r"Spin tilt $\cos\theta$", r"$p(\cos\theta)$"),
    "mass_2": (r"Secondary mass $m_2$ [$M_\odot$]", r"$p(m_2)$"),
    "chi_eff": (r"Effective spin $\chi_\mathrm{eff}$", r"$p(\chi_\mathrm{eff})$"),
    "chi_p": (r"Precessing spin $\chi_\mathrm{p}$", r"$p(\chi_\mathrm{p})$"),
    **{f"a_{i}": (rf"Spin magnitude $\chi_{i}$", rf"$p(\chi_{i})$") for i in (1, 2)},
    **{f"cos_tilt_{i}": (rf"Spin tilt $\cos\theta_{i}$", rf"$p(\cos\theta_{i})$") for i in (1, 2)},
}


@styled
def plot_posterior(folder: Folder) -> Figure:
    """The paper's Fig. 2: the regions that hold 68.3%, 95.4% and 99.7% of the posterior.

    Parameters
    ----------
    folder
        A fit's folder.

    Returns
    -------
    matplotlib.figure.Figure
        Its axes are the regions, and then the marginals of the mean and of the spread.
    """
    fit = read_folder(folder, forecast=False)
    figure = Figure(figsize=(COLUMN_WIDTH, 3.4))
    figure.set_layout_engine("constrained", h_pad=0.03, w_pad=0.03, hspace=0, wspace=0)
    cells = figure.add_gridspec(2, 2, width_ratios=(4, 1), height_ratios=(1, 4))
    axes = figure.add_subplot(cells[1, 0])
    top = figure.add_subplot(cells[0, 0], sharex=axes)
    side = figure.add_subplot(cells[1, 1], sharey=axes)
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
        axes.contour(mu, sigma, density.T, levels, colors=colour, linestyles="-", linewidths=0.7)
        _marginals(top, side, Contours(mu, sigma, density, thresholds), colour)
        handles.append(Patch(facecolor=shades[-1], edgecolor=colour, label=name.capitalize()))
        inside = density >= levels[0]
        means += list(mu[inside.any(axis=1)][[0, -1]])
        widths.append(sigma[inside.any(axis=0)][-1])
    for each in (axes, top):
        each.axvline(1, color="black", linestyle=":", linewidth=0.7)
    point: dict[str, Any] = {"linestyle": "", "clip_on": False, "zorder": 5}
    handles += axes.plot(0, 0, "o", color=GREY, mfc="white", ms=4, label="No memory", **point)
    unit = "$A = 1$" if is_proxy(fit.summary["template"]) else "GR"
    handles += axes.plot(1, 0, "*", color="black", markersize=7, label=unit, **point)
    margin = 0.06 * np.ptp(means)
    axes.set_xlim(min(means) - margin, max(means) + margin)
    axes.set_ylim(0, 1.06 * max(widths))
    axes.set(xlabel=r"Mean amplitude $\mu_\Lambda$", ylabel=r"Spread $\sigma_\Lambda$")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    top.set(yticks=[], ylim=(0, None))
    side.set(xticks=[], xlim=(0, None))
    for each, hidden in ((top, ["top", "left", "right"]), (side, ["top", "bottom", "right"])):
        each.tick_params(labelbottom=False, labelleft=False, length=0)
        each.spines[hidden].set_visible(False)
        for axis in (each.xaxis, each.yaxis):
            axis.get_offset_text().set_visible(False)
    figure.legend(handles=handles, loc="outside upper center", ncols=4, handlelength=1.1)
    return figure


def _marginals(top: Axes, side: Axes, contours: Contours, colour: str) -> None:
    mu, sigma, log_density, _ = contours
    density = np.exp(log_density - log_density.max())
    of_mu, of_sigma = np.trapezoid(density, sigma, axis=1), np.trapezoid(density, mu, axis=0)
    total = np.trapezoid(of_mu, mu)
    top.plot(mu, of_mu / total, color=colour, linewidth=1)
    top.fill_between(mu, of_mu / total, color=colour, alpha=0.2, linewidth=0)
    side.plot(of_sigma / total, sigma, color=colour, linewidth=1)
    side.fill_betweenx(sigma, of_sigma / total, color=colour, alpha=0.2, linewidth=0)


@styled
def plot_population(folder: Folder) -> Figure:
    """A joint fit's distribution of each source parameter: medians and 90% bands.

    Parameters
    ----------
    folder
        The folder of a joint fit.

    Returns
    -------
    matplotlib.figure.Figure
    """
    fit = read_folder(folder, forecast=False)
    if not fit.summary["joint"]:
        raise InputError(
            f"{fit.path} is a memory-only fit. This figure needs --injections or --population."
        )
    found = [key.partition(".")[2] for key in fit.arrays if key.startswith("distribution.")]
    names = [name for name in dict.fromkeys([*_DISTRIBUTIONS, *found]) if name in found]
    # Masses get a whole row, and so does a last panel that has no neighbour.
    cells = [name for name in names for _ in range(2 if name == "mass_1" else 1)]
    rows = np.reshape(cells + cells[-1:] * (len(cells) % 2), (-1, 2)).tolist()
    figure = Figure(figsize=(COLUMN_WIDTH, 1.35 * len(rows)))
    for name, axes in figure.subplot_mosaic(rows).items():
        unknown = plain_label(name.replace("_", " ")), "Density"
        quantity, density = _DISTRIBUTIONS.get(name, unknown)
        grid, lower, median, upper = fit.arrays[f"distribution.{name}"]
        axes.fill_between(grid, lower, upper, color=ORANGE, alpha=0.3, linewidth=0)
        axes.plot(grid, median, color=ORANGE)
        # The grid holds cells' centres, and the ticks at the range's ends should show.
        ends = grid[[0, -1]] + 0.51 * (grid[[0, -1]] - grid[[1, -2]])
        axes.set(xlabel=quantity, ylabel=density, xlim=ends)
        if name == "mass_1":
            # A logarithmic axis is labelled only at powers of ten, which a short range may lack.
            xscale = "log" if ends[1] > 30 * ends[0] else "linear"
            lowest = max(1e-6 * upper.max(), lower.min() / 10)
            axes.set(xscale=xscale, yscale="log", ylim=(lowest, 2 * upper.max()))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.locator_params(nbins=3)
            axes.set_ylim(0, 1.15 * upper.max())
    return figure
