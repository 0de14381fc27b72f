"""The paper's Fig. 3, with the direct simulation under it."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..core.errors import InputError
from ..core.quadrature.posterior import AMPLITUDE, MU
from ..files.fit_folder import read_folder
from ..files.fit_summary import Band, Forecast, Recipe, Simulation
from ..forecast.catalog import saved_forecast
from ..forecast.simulation import BAYES_FACTOR, SHARED
from .figures import Folder
from .forecast_statements import RECIPE_NAMES, recipe_events_text
from .style import BLUE, COLUMN_WIDTH, FIT_COLOURS, GREEN, GREY, ORANGE, RED, styled

_SIMULATED = {
    AMPLITUDE: ("A new event's $A$", GREEN, "-", 1.2),
    MU: (r"Mean $\mu_\Lambda$", BLUE, "-", 2.0),
    SHARED: ("Shared $A$", ORANGE, "--", 1.0),
}
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:g}")


@styled
def plot_forecast(source: Folder | Forecast) -> Figure:
    """The paper's Fig. 3: half-widths against the catalog's size, by recipe and by simulation.

    Parameters
    ----------
    source
        A fit's folder that has a forecast, or what `forecast_catalog` returns.

    Returns
    -------
    matplotlib.figure.Figure
        A method that has no answer gets the reason in place of its curves.
    """
    forecast = source if isinstance(source, dict) else saved_forecast(read_folder(source))
    if forecast is None:
        raise InputError("This fit has no forecast yet. Run bilby_memory_forecast on its folder.")
    simulation, rates = forecast["simulation"], forecast["rates"]
    recipes = {name: each for name, each in forecast["recipe"].items() if not each["no_answer"]}
    titles = ["The paper's recipe"]
    reasons = [None if recipes else next(iter(forecast["recipe"].values()))["no_answer"]]
    if simulation:
        gain = simulation["gain"]
        titles.append("Direct simulation" + (f", sensitivity × {gain:g}" if gain != 1 else ""))
        reasons.append(simulation["no_answer"])
    heights = [0.6 if reason else 2.3 for reason in reasons]
    for_years = 0 if all(reasons) else 0.3 * len(rates)
    figure = Figure(figsize=(COLUMN_WIDTH, sum(heights) + for_years + 0.2))
    panels = figure.subplots(len(titles), squeeze=False, height_ratios=heights)[:, 0]
    drawn: list[Axes] = []
    for axes, title, reason in zip(panels, titles, reasons, strict=True):
        if reason:
            _explain(axes, title, reason)
            continue
        axes.set(xscale="log", yscale="log", ylabel="68% half-width", xmargin=0.04)
        if drawn:
            axes.sharex(drawn[0])
            drawn[0].tick_params(labelbottom=False)
        if simulation and axes is panels[-1]:
            _simulation(axes, simulation)
        else:
            _recipe(axes, recipes)
        _finish(axes, title)
        drawn.append(axes)
    if drawn:
        drawn[-1].set_xlabel("Events in the catalog")
        _log_ticks(drawn[-1].xaxis, *drawn[-1].get_xlim())
        for index, rate in enumerate(rates):
            _years(drawn[0], rate, index)
    return figure


def _explain(axes: Axes, title: str, reason: str) -> None:
    axes.set_axis_off()
    axes.text(0, 1, f"{title}: no forecast", weight="bold", size=7, va="top")
    axes.text(0, 1, "\n" + textwrap.fill(reason, 58), size=7, va="top", linespacing=1.3)


def _finish(axes: Axes, title: str) -> None:
    legend = axes.legend(
        title=title,
        title_fontproperties={"weight": "bold", "size": 7},
        alignment="left",
        loc="upper right",
        frameon=True,
        edgecolor="none",
        framealpha=0.85,
    )
    # Room for the legend above the curves.
    low, high = axes.get_ylim()
    axes.set_ylim(low, high * (high / low) ** (0.05 * len(legend.get_texts())))
    _log_ticks(axes.yaxis, *axes.get_ylim())


def _log_ticks(axis: Any, low: float, high: float) -> None:
    """Plain numbers where a few short ones will do, and else powers of ten."""
    axis.set_minor_locator(NullLocator())
    if high < (300 if axis.axis_name == "y" else 30) * low and 1e-3 < low < high < 1e5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(_PLAIN_NUMBERS)
    else:
        axis.set_major_locator(LogLocator(numticks=7))


def _years(axes: Axes, rate: float, index: int) -> None:
    functions: Any = (lambda events: events / rate, lambda years: years * rate)
    years = axes.secondary_xaxis("top", functions=functions)
    years.spines["top"].set_position(("outward", 24 * index))
    years.set_xlabel(f"Years at {rate:g} events a year", fontsize=7, labelpad=2)
    years.tick_params(pad=0.5)
    _log_ticks(years.xaxis, *(limit / rate for limit in axes.get_xlim()))


def _band(axes: Axes, sizes: Sequence[float], band: Band, **line: Any) -> None:
    axes.fill_between(sizes, band["lower"], band["upper"], color=line["color"], alpha=0.2, lw=0)
    axes.plot(sizes, band["median"], **line)


def _recipe(axes: Axes, recipes: Mapping[str, Recipe]) -> None:
    for name, recipe in recipes.items():
        colour, needed = FIT_COLOURS[name], recipe_events_text(name, recipe)
        label = f"{RECIPE_NAMES[name].capitalize()}: $N$ = {needed}"
        _band(axes, recipe["sizes"], recipe["half_width"], color=colour, label=label)
        axes.axvline(recipe["events_needed"] or 1, color=colour, linestyle="-.", linewidth=0.7)
        axes.axvline(recipe["n_events"], color=GREY, linestyle=":", linewidth=0.8)
    axes.axhline(1, color="black", linestyle="--", linewidth=0.7)


def _simulation(axes: Axes, simulation: Simulation) -> None:
    for name, (label, colour, dashes, width) in _SIMULATED.items():
        band = simulation["half_width"][name]
        _band(axes, simulation["sizes"], band, color=colour, ls=dashes, lw=width, label=label)
        for goal, events in simulation["events_needed"][name].items():
            if events is not None and events > 1:
                axes.plot(events, 1 / int(goal), "o", color=colour, markersize=3.5)
    for sigmas in map(int, simulation["events_needed"][MU]):
        axes.axhline(
            1 / sigmas, color="black", linestyle="--", linewidth=0.7 if sigmas == 1 else 0.35
        )
        place = axes.get_yaxis_transform()
        axes.text(1.01, 1 / sigmas, rf"{sigmas}$\sigma$", transform=place, va="center", fontsize=6)
    for goal, events in simulation["events_needed"].get(BAYES_FACTOR, {}).items():
        if events is not None:
            axes.axvline(events, color=RED, ls="-.", lw=0.7, label=rf"$\ln B$ = {goal}")
    if check := simulation["check"]:
        today = check["n_events"], check["measured"]
        axes.axvline(today[0], color=GREY, linestyle=":", linewidth=0.8)
        label = r"$\mu_\Lambda$ of the real fit"
        axes.plot(*today, "D", color="black", markersize=3.5, label=label, clip_on=False)
