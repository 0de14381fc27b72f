"""A forecast in words: the same sentences for the terminal, the page and the figure."""

from collections.abc import Sequence

from ..core.digits import count_text, rounded
from ..core.quadrature.posterior import AMPLITUDE, LEVELS, MU
from ..files.fit_summary import Forecast, Recipe, Simulation
from ..forecast.simulation import BAYES_FACTOR, LARGEST_CATALOG, SHARED

RECIPE_NAMES = {
    "joint": "joint fit",
    "memory-only": "memory-only fit",
    "given": "given half-widths",
}
_GOALS = {
    MU: "{} sigma on mu_memory",
    SHARED: "{} sigma on one A shared by all events",
    AMPLITUDE: "{} sigma on a new event's A",
    BAYES_FACTOR: "ln Bayes factor of {} for A = 1 against 0",
}
_NO_NUMBER = "cannot be told"
# With a larger relative error, a second digit says nothing.
_ERROR_FOR_ONE_FIGURE = 0.3


def recipe_events_text(name: str, recipe: Recipe) -> str:
    """The events needed, to three figures for given half-widths and two for a fit's noisy ones."""
    events = recipe["events_needed"]
    return _NO_NUMBER if events is None else rounded(events, 3 if name == "given" else 2)


def forecast_rows(forecast: Forecast) -> dict[str, list[list[str]]]:
    """For each method, rows of the goal, the events needed, and the years at each rate."""

    def row(goal: str, events: str, years: Sequence[float] | None, figures: int) -> list[str]:
        if years is None:
            return [goal, events, *["-"] * len(forecast["rates"])]
        return [goal, events, *(rounded(each, figures) for each in years)]

    rows = {
        "recipe": [
            row(
                f"1 sigma on A, from the {RECIPE_NAMES[name]}",
                recipe_events_text(name, recipe),
                recipe["years"],
                2,
            )
            for name, recipe in forecast["recipe"].items()
        ]
    }
    if simulation := forecast["simulation"]:
        figures = 1 if (simulation["relative_error"] or 0) > _ERROR_FOR_ONE_FIGURE else 2
        missing = _NO_NUMBER if simulation["no_answer"] else f"over {LARGEST_CATALOG:,}"
        rows["simulation"] = [
            row(
                _GOALS[name].format(goal),
                missing if events is None else rounded(events, figures),
                simulation["years"][name][goal],
                figures,
            )
            for name, goals in simulation["events_needed"].items()
            for goal, events in goals.items()
        ]
    return rows


def recipe_remarks(forecast: Forecast) -> list[str]:
    """Why the recipe has no number, where it has none."""
    reasons = (recipe["no_answer"] for recipe in forecast["recipe"].values())
    return [reason for reason in dict.fromkeys(reasons) if reason]


def simulation_remarks(simulation: Simulation) -> list[str]:
    """Why the simulation has no number, or else how far its numbers can be trusted."""
    if (check := simulation["check"]) is None:
        return [simulation["no_answer"] or ""]
    events, remarks = count_text(check["n_events"], "event"), []
    if (error := simulation["relative_error"]) is not None:
        by = f"about {rounded(100 * error, 1)}%" if error < 0.5 else "a factor of two or more"
        remarks.append(f"From {events}, the simulation's numbers are uncertain by {by}.")
    if check["consistent"] is None:
        return [*remarks, "The real fit cannot check the simulation: the bounds set its width."]
    measured, median, lower, upper = (
        rounded(value, 2)
        for value in (check["measured"], *(check["simulated"][key] for key in LEVELS))
    )
    verdict = (
        "They agree."
        if check["consistent"]
        else "They disagree, so do not rely on the simulation. It assumes A = 1 in every event, "
        "and reweighting that is trustworthy."
    )
    return [
        *remarks,
        f"At {events}, the real fit's half-width of mu_memory is {measured} and the simulation's "
        f"is {median} (68% of catalogs: {lower} to {upper}). {verdict}",
    ]


def forecast_text(forecast: Forecast) -> str:
    titles, remarks = {"recipe": "The paper's recipe"}, recipe_remarks(forecast)
    if simulation := forecast["simulation"]:
        titles["simulation"] = f"Direct simulation, sensitivity x {simulation['gain']:g}"
        remarks += simulation_remarks(simulation)
    header = ["events", *(f"years at {rate:g}/yr" for rate in forecast["rates"])]
    lines = []
    for method, rows in forecast_rows(forecast).items():
        for goal, *cells in [
            [titles[method], *header],
            *([f"  {row[0]}", *row[1:]] for row in rows),
        ]:
            lines.append(f"{goal:<44}" + "".join(f" {cell:>16}" for cell in cells))
    return "\n".join([*lines, *dict.fromkeys(remarks)])
