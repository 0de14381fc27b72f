"""A fit and a forecast in words: the same sentences for the terminal, the summary and the page."""

import math
from collections.abc import Callable, Sequence

from ..core.quadrature.posterior import AMPLITUDE, MU, PARAMETERS, Interval, half_width
from ..files.fit_summary import EventRow, Forecast, Hypothesis, SimulationCheck, Summary, Verdict
from ..forecast.simulation import LARGEST_CATALOG, SHARED
from ..population.checks.regions import ENCLOSED

HYPOTHESIS_NAMES: dict[Hypothesis, str] = {
    "general_relativity": "General relativity (1, 0)",
    "no_memory": "No memory (0, 0)",
}
QUANTITY_NAMES = {
    MU: "mu_memory",
    SHARED: "one A shared by all events",
    AMPLITUDE: "a new event's A",
}
RECIPE_NAMES = {
    "joint": "joint fit",
    "memory-only": "memory-only fit",
    "given": "given half-widths",
}

_NAMES_LISTED = 5

# For each flag of an event: its short name, its test, and what it means for the fit.
_EVENT_FLAGS: list[tuple[str, Callable[[EventRow], object], str]] = [
    (
        "not proven",
        lambda event: event["proven"] is False,
        "The rebuilt likelihood was not proven against the stored SNRs for {}. "
        "The memory columns may be wrong.",
    ),
    (
        "untrustworthy reweighting",
        lambda event: not event["trustworthy"],
        "Reweighting is not trustworthy for {}: a few samples carry the weight. "
        "Use more samples, or sample the amplitude directly.",
    ),
    (
        "quadrupole only",
        lambda event: event["quadrupole_only"],
        "A quadrupole-only model was used for {}. Such a model cannot show the memory's sign, "
        "and underestimates its size.",
    ),
    (
        "failed samples",
        lambda event: event["failed_samples"],
        "The waveform failed for some samples of {}. Those rows count with a memory factor of 1.",
    ),
]


def decimals(interval: Interval) -> int:
    """Enough to show the half-width to three figures."""
    return max(0, 2 - math.floor(math.log10(half_width(interval) or 1)))


def interval_parts(interval: Interval) -> tuple[str, str, str]:
    """The median, the distance up to 84% and the distance down to 16%."""
    median, places = interval["median"], decimals(interval)
    values = median, interval["upper"] - median, median - interval["lower"]
    middle, up, down = (f"{value:z.{places}f}" for value in values)
    return middle, f"+{up}", f"-{down}"


def interval_text(interval: Interval) -> str:
    return " ".join(interval_parts(interval))


def verdict(hypothesis: Verdict) -> tuple[str, str]:
    """One word, and the reason for it."""
    level = hypothesis["credible_level"]
    if level is None:
        return "not tested", "it lies outside the prior bounds"
    if not hypothesis["allowed"]:
        return "excluded", f"it lies outside the {ENCLOSED[2]:.1%} credible region"
    if level > ENCLOSED[1]:
        return "disfavoured", f"it lies on the rim of the {level:.1%} credible region"
    return "allowed", f"it lies inside the {max(1, math.ceil(100 * level))}% credible region"


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def names_text(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def event_flags(event: EventRow) -> list[str]:
    return [name for name, applies, _ in _EVENT_FLAGS if applies(event)]


def prior_statement(summary: Summary) -> str:
    dependence = summary["prior_dependence"]
    shift = (
        f"Doubling both ranges moves up to {max(0.001, dependence['probability_moved']):.1%} "
        "of the posterior past a headline number."
    )
    if not dependence["depends_on_bounds"]:
        return f"The answer does not depend on the prior bounds. {shift}"
    reasons = ["The answer depends on the prior bounds."]
    if summary["edges"]:
        reasons.append(f"The posterior reaches the edge at {', '.join(summary['edges'])}.")
    if summary["n_events"] < 3:
        reasons.append("With fewer than three events it has no limit as the priors widen.")
    return " ".join([*reasons, shift])


def fit_warnings(summary: Summary) -> list[str]:
    """What a reader must know before quoting the fit, short of a failed joint fit."""
    warnings = []
    if summary["prior_dependence"]["depends_on_bounds"]:
        warnings.append(prior_statement(summary))
    for edge in summary["shared_amplitude"]["edges"]:
        if edge not in summary["edges"]:
            warnings.append(f"The shared amplitude's posterior reaches the edge at {edge}.")
    for _, applies, message in _EVENT_FLAGS:
        if names := [event["name"] for event in summary["events"] if applies(event)]:
            warnings.append(
                message.format(f"{count_text(len(names), 'event')} ({names_text(names)})")
            )
    if names := summary["needs_more_samples"]:
        warnings.append(f"More posterior samples are needed for {names_text(names)}.")
    return warnings


def fit_text(summary: Summary) -> str:
    title = f"{summary['analysis'].capitalize()} fit of {count_text(summary['n_events'], 'event')}"
    priors = ", ".join(
        f"{name} in [{low:g}, {high:g}]" for name, (low, high) in summary["bounds"].items()
    )
    rows: list[tuple[str, str]] = [(name, interval_text(summary[name])) for name in PARAMETERS]
    rows.append(("shared amplitude", interval_text(summary["shared_amplitude"])))
    rows.append(("ln B, A = 1 to 0", f"{summary['log_bayes_factor_memory']:z.4f}"))
    lines = [f"{title} (medians and 68% intervals)"]
    lines += [f"  {name:<18}{value}" for name, value in rows]
    for key, name in HYPOTHESIS_NAMES.items():
        lines.append("{} is {}: {}.".format(name, *verdict(summary[key])))
    lines.append(f"Flat priors: {priors}.")
    if summary["failed_samples"]:
        lines.append(f"Samples marked NaN: {summary['failed_samples']:,}.")
    lines += [f"Left out {event['name']}: {event['reason']}" for event in summary["left_out"]]
    return "\n".join(lines + [f"warning: {warning}" for warning in summary["warnings"]])


def rounded(value: float, figures: int) -> str:
    return f"{float(f'{value:.{figures}g}'):,.15g}"


def forecast_rows(forecast: Forecast) -> dict[str, list[list[str]]]:
    """For each method, rows of the goal, the events needed, and the years at each rate."""

    def row(goal: str, events: int | None, years: Sequence[float] | None) -> list[str]:
        if events is None or years is None:
            return [goal, f"over {LARGEST_CATALOG:,}", *["-"] * len(forecast["rates"])]
        return [goal, rounded(events, 3), *(rounded(each, 2) for each in years)]

    rows = {
        "recipe": [
            row(
                f"1 sigma on A, from the {RECIPE_NAMES[name]}", each["events_needed"], each["years"]
            )
            for name, each in forecast["recipe"].items()
        ]
    }
    if simulation := forecast["simulation"]:
        rows["simulation"] = [
            row(
                f"{sigmas} sigma on {QUANTITY_NAMES[name]}",
                events,
                simulation["years"][name][sigmas],
            )
            for name, goals in simulation["events_needed"].items()
            for sigmas, events in goals.items()
        ]
    return rows


def check_statement(check: SimulationCheck) -> str:
    simulated = check["simulated"]
    return (
        f"At {count_text(check['n_events'], 'event')}, the real fit's half-width of mu_memory is "
        f"{check['measured']:.3g} and the simulation's is {simulated['median']:.3g} (68% of "
        f"catalogs: {simulated['lower']:.3g} to {simulated['upper']:.3g}). "
    ) + (
        "They agree."
        if check["consistent"]
        else "They disagree, so do not rely on the simulation. It assumes A = 1 in every event, "
        "and reweighting that is trustworthy."
    )


def forecast_text(forecast: Forecast) -> str:
    simulation = forecast["simulation"]
    titles = {"recipe": "The paper's recipe"}
    if simulation:
        titles["simulation"] = f"Direct simulation, sensitivity x {simulation['gain']:g}"
    header = ["events", *(f"years at {rate:g}/yr" for rate in forecast["rates"])]
    lines = []
    for method, rows in forecast_rows(forecast).items():
        for goal, *cells in [
            [titles[method], *header],
            *([f"  {row[0]}", *row[1:]] for row in rows),
        ]:
            lines.append(f"{goal:<42}" + "".join(f"{cell:>17}" for cell in cells))
    return "\n".join(lines + ([check_statement(simulation["check"])] if simulation else []))
