"""The paper's Fig. 3, with the direct simulation under it."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..core.errors import InputError
from ..core.quadrature.posterior import AMPLITUDE, MU
from ..files.fit_folder import read_folder
from ..files.fit_summary import Band, Forecast, Recipe, Simulation
from ..forecast.simulation import SHARED
from .figures import BLUE, FIT_COLOURS, GREEN, GREY, ORANGE, Folder, style
from .statements import RECIPE_NAMES, rounded

_SIMULATED = {
    AMPLITUDE: ("A new event's $A$", GREEN, "-", 1.8),
    MU: (r"Mean $\mu_\Lambda$", BLUE, "-", 3.0),
    SHARED: ("Shared $A$", ORANGE, "--", 1.5),
}
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: rounded(value, 3))


@style()
def plot_forecast(source: Folder | Forecast) -> Figure:
    """From a fit's folder that has a forecast, or from what ``forecast_catalog`` returns."""
    forecast = source if isinstance(source, dict) else read_folder(source).forecast
    if forecast is None:
        raise InputError("This fit has no forecast yet. Run bilby_memory_forecast on its folder.")
    simulation, rates = forecast["simulation"], forecast["rates"]
    count = 2 if simulation else 1
    figure = Figure(figsize=(7, 0.6 + 2.9 * count + 0.45 * len(rates)))
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    for axes in panels:
        axes.set(xscale="log", yscale="log", ylabel="68% half-width", xmargin=0.03)
        axes.yaxis.set_major_formatter(_PLAIN_NUMBERS)
    _recipe(panels[0], forecast["recipe"])
    if simulation:
        _simulation(panels[1], simulation)
    for axes in panels:
        low, high = axes.get_ylim()
        if high < 300 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_minor_locator(NullLocator())
    panels[-1].set_xlabel("Events in the catalog")
    panels[-1].xaxis.set_major_formatter(_PLAIN_NUMBERS)
    for index, rate in enumerate(rates):
        years = panels[0].secondary_xaxis(
            "top", functions=(lambda n, rate=rate: n / rate, lambda t, rate=rate: t * rate)
        )
        years.spines["top"].set_position(("outward", 34 * index))
        years.set_xlabel(f"Years at {rate:g} events a year", fontsize=9.5, labelpad=2)
        years.xaxis.set_major_formatter(_PLAIN_NUMBERS)
        years.xaxis.set_minor_locator(NullLocator())
        years.tick_params(labelsize=9, pad=1)
    return figure


def _band(axes: Axes, sizes: Sequence[float], band: Band, **line: Any) -> None:
    axes.fill_between(sizes, band["lower"], band["upper"], color=line["color"], alpha=0.2, lw=0)
    axes.plot(sizes, band["median"], **line)


def _recipe(axes: Axes, recipes: Mapping[str, Recipe]) -> None:
    for name, recipe in recipes.items():
        needed, colour = recipe["events_needed"], FIT_COLOURS[name]
        label = f"$A$, {RECIPE_NAMES[name]}: 1 at $N$ = {rounded(needed, 3)}"
        _band(axes, recipe["sizes"], recipe["half_width"], color=colour, lw=1.8, label=label)
        axes.axvline(needed, color=colour, linestyle="-.", linewidth=0.9)
        axes.axvline(recipe["n_events"], color=GREY, linestyle=":", linewidth=1)
    axes.axhline(1, color="black", linestyle="--", linewidth=0.8)
    _legend(axes, "The paper's recipe")


def _simulation(axes: Axes, simulation: Simulation) -> None:
    for name, (label, colour, dashes, width) in _SIMULATED.items():
        band = simulation["half_width"][name]
        _band(axes, simulation["sizes"], band, color=colour, ls=dashes, lw=width, label=label)
        for goal, events in simulation["events_needed"][name].items():
            if events is not None and events > 1:
                axes.plot(events, 1 / int(goal), "o", color=colour, markersize=5)
    for sigmas in map(int, simulation["events_needed"][MU]):
        axes.axhline(
            1 / sigmas, color="black", linestyle="--", linewidth=0.8 if sigmas == 1 else 0.4
        )
        place = axes.get_yaxis_transform()
        axes.text(1.01, 1 / sigmas, rf"{sigmas}$\sigma$", transform=place, va="center", fontsize=9)
    check = simulation["check"]
    axes.axvline(check["n_events"], color=GREY, linestyle=":", linewidth=1)
    label = r"$\mu_\Lambda$ of the real fit"
    axes.plot(check["n_events"], check["measured"], "D", color="black", label=label, clip_on=False)
    gain = simulation["gain"]
    _legend(axes, "Direct simulation" + (f", sensitivity × {gain:g}" if gain != 1 else ""))


def _legend(axes: Axes, title: str) -> None:
    axes.legend(
        title=title,
        title_fontproperties={"weight": "bold"},
        alignment="left",
        loc="upper right",
        frameon=True,
        edgecolor="none",
        framealpha=0.85,
    )
