"""The paper's Fig. 1: each event's memory samples, as whiskers."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..core.columns import COMPLETED, is_proxy, template_name
from ..core.errors import InputError
from ..files.event_names import same_event
from ..files.fit_folder import FitFolder, read_folder
from ..files.fit_summary import WHISKER_KINDS, Whiskers
from ..population.checks.whiskers import WhiskerTable, whisker_table
from ..population.event_samples import event_name, event_samples, model_name
from .style import COLUMN_WIDTH, PALETTE, plain_label, styled

_LABELS = {"mean": r"$\mu_s$", "std": r"$\sigma_s$", "amplitude": "$A$"}
# Inches. A figure grows past one column when its names or its whiskers need the room.
_MARGIN, _NAME_WIDTH, _WHISKER_WIDTH = 0.6, 0.14, 0.06
_MOST_EVENTS = 500


@styled
def plot_events(
    folder: FitFolder | str | os.PathLike[str] | Sequence[Any],
    events: str | Iterable[str] | None = None,
    *,
    template: Any = None,
) -> Figure:
    """The paper's Fig. 1: 50% and 90% whiskers of mu_s, sigma_s and a draw from N(mu_s, sigma_s).

    Parameters
    ----------
    folder
        A fit's folder, or a list of posteriors. Posteriors of one name are one event's models.
    events
        The names of the events to show, in order; at most 500. By default a fit's six most
        influential events, or every posterior.
    template
        For posteriors, the template to show: ``completed`` by default. A folder has its fit's.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if isinstance(folder, FitFolder | str | os.PathLike):
        fit = read_folder(folder, forecast=False)
        table, names = _from_folder(fit, events, template)
        template = fit.summary["template"]
    else:
        template = template_name(template or COMPLETED)
        table, names = _from_posteriors(folder, events, template)
    unit = "$A = 1$" if is_proxy(template) else "GR, $A = 1$"
    return _draw({name: table.of_event(name) for name in names}, unit)


def _from_folder(
    fit: FitFolder, events: str | Iterable[str] | None, template: Any
) -> tuple[WhiskerTable, list[str]]:
    if template is not None and template_name(template) != fit.summary["template"]:
        raise InputError(
            f"{fit.path} was fitted with the template {fit.summary['template']}. "
            "For another, give plot_events the posteriors."
        )
    table = WhiskerTable(*fit.fields("whiskers", WhiskerTable))
    if events is None:
        return table, [event["name"] for event in fit.summary["most_influential"]]
    names = _chosen(events, [event["name"] for event in fit.summary["events"]])
    if missing := [name for name in names if name not in table.name]:
        raise InputError(
            f"{fit.path} has format version 1, which kept no whiskers for {', '.join(missing)}. "
            "Fit again, or give plot_events the posteriors."
        )
    return table, names


def _from_posteriors(
    posteriors: Sequence[Any], events: str | Iterable[str] | None, template: Any
) -> tuple[WhiskerTable, list[str]]:
    samples = event_samples(posteriors, template=template)
    own = [event_name(posterior, index) for index, posterior in enumerate(posteriors)]
    known = list(dict.fromkeys(own))
    names = _chosen(known if events is None else events, known)
    analyses = zip(own, map(model_name, posteriors), samples, strict=True)
    return whisker_table(analysis for analysis in analyses if analysis[0] in names), names


def _chosen(events: str | Iterable[str], known: list[str]) -> list[str]:
    """The full name of each event asked for. A short name will do if only one event has it."""
    asked = [events] if isinstance(events, str) else list(events)
    if not 0 < len(asked) <= _MOST_EVENTS:
        raise InputError(f"Name 1 to {_MOST_EVENTS} events to show, not {len(asked):,}.")
    names = []
    for name in map(str, asked):
        found = [name] if name in known else [k for k in known if same_event(name, k) is not False]
        if len(found) != 1:
            problem = f"could mean {' or '.join(found)}" if found else "is not one of the events"
            raise InputError(f"{name} {problem}. Give a full name, such as {known[0]}.")
        names += found
    return list(dict.fromkeys(names))


def _draw(events: dict[str, list[Whiskers]], unit: str) -> Figure:
    rows = [row for whiskers in events.values() for row in whiskers]
    looks: dict[str, dict[str, Any]] = {
        model: {"color": PALETTE[index % len(PALETTE)], "marker": "osD"[index // len(PALETTE) % 3]}
        for index, model in enumerate(dict.fromkeys(row["model"] for row in rows))
    }
    counts = list(map(len, events.values()))
    places = np.concatenate(
        [i + (np.arange(n) - (n - 1) / 2) * min(0.25, 0.85 / n) for i, n in enumerate(counts)]
    )
    needed = len(events) * max(_NAME_WIDTH, _WHISKER_WIDTH * max(counts))
    figure = Figure(figsize=(max(COLUMN_WIDTH, _MARGIN + needed), 4.2 + 0.06 * len(looks)))
    panels = figure.subplots(3, sharex=True)
    for axes, key in zip(panels, WHISKER_KINDS, strict=True):
        levels = np.array([row[key] for row in rows])
        for model, look in looks.items():
            own = np.array([row["model"] == model for row in rows])
            _whiskers(axes, places[own], levels[own], **look)
        for place in range(1, len(events), 2):
            axes.axvspan(place - 0.5, place + 0.5, color="#f3f4f6", linewidth=0, zorder=0)
        axes.set_ylabel(_LABELS[key])
        _scale(axes, levels, positive=key == "std")
    general_relativity = panels[2].axhline(1, color="black", ls="--", lw=0.7, zorder=1)
    panels[2].set_xlim(-0.5, len(events) - 0.5)
    turn = 35 if len(events) <= 7 else 90
    slant: dict[str, Any] = {"ha": "right", "va": "center", "rotation_mode": "anchor"}
    panels[2].set_xticks(range(len(events)), map(plain_label, events), rotation=turn, **slant)
    panels[2].tick_params(axis="x", pad=4)
    figure.align_ylabels()
    # A table that names no model needs no key to it.
    named = {model: look for model, look in looks.items() if [*looks] != ["unknown model"]}
    handles = [Line2D([], [], mfc="white", ms=3.5, **look) for look in named.values()]
    labels = [*(plain_label(model) for model in named), unit]
    figure.legend([*handles, general_relativity], labels, loc="outside upper center", ncols=2)
    return figure


def _whiskers(axes: Axes, places: np.ndarray, levels: np.ndarray, color: str, marker: str) -> None:
    axes.vlines(places, levels[:, 0], levels[:, 4], color=color, linewidth=0.8)
    axes.vlines(places, levels[:, 1], levels[:, 3], color=color, linewidth=2.8)
    axes.plot(places, levels[:, 2], marker, color=color, mfc="white", ms=3.5, mew=0.8)


def _scale(axes: Axes, levels: np.ndarray, positive: bool) -> None:
    """Give the y axis a linear scale, or a log one if a face-on event would flatten the others."""
    extents = np.abs(levels).max(axis=1)
    if not extents.max() > 5 * np.median(extents) > 0:
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.set_ylim(bottom=0 if positive else None)
    elif positive:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=4))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        first, last = int(np.rint(np.log10(np.median(extents)))), int(np.log10(extents.max()))
        # Two ticks at most on each side, and as much room for the linear part as between two.
        step = (last - first) // 2 + 1 if last > first else 1
        axes.set_yscale("symlog", linthresh=10.0**first, linscale=step)
        ticks = 10.0 ** np.arange(first, max(first, last) + 1, step)
        low, high = axes.get_ylim()
        axes.set_yticks([tick for tick in (*-ticks[::-1], 0, *ticks) if low <= tick <= high])
        axes.yaxis.set_minor_locator(NullLocator())
