"""A fit in words: the same sentences for the terminal, the summary and the page."""

import math
from collections.abc import Callable

from ..core.columns import COMPLETED, PAPER, is_proxy
from ..core.digits import (
    count_text,
    interval_text,
    log_bayes_factor_text,
    names_text,
    probability_text,
    rounded,
)
from ..core.quadrature.posterior import MU, PARAMETERS, SIGMA, Parameter
from ..files.fit_summary import EventRow, Hypothesis, PaperEstimate, Summary
from ..population.checks.background_text import background_lines, background_warnings
from ..population.checks.regions import ENCLOSED

HYPOTHESIS_NAMES: dict[Hypothesis, str] = {
    "general_relativity": "General relativity (1, 0)",
    "no_memory": "No memory (0, 0)",
}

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
        "no Bayes factor",
        lambda event: event["log_bayes_factor"] is None,
        "Too few samples count at A = 0 for {}, as for a loud event that sampled A. So its Bayes "
        "factor is not known, and nor is the catalog's. The posterior on A is not affected.",
    ),
    (
        "quadrupole only",
        lambda event: event["quadrupole_only"],
        "A quadrupole-only model was used for {}. Such a model cannot show the memory's sign, "
        "and underestimates its size.",
    ),
    (
        "no (3,2) mode",
        lambda event: event["lacks_32_mode"] and not event["quadrupole_only"],
        "The model has no (3,2) mode for {}. Its memory is 15 to 18% low, which raises A.",
    ),
    (
        "no (2,0) ringdown",
        lambda event: event["lacks_ringdown"],
        "The paper's template is used for {}, whose model lacks the (2,0) ringdown. That passes "
        "for memory, so general relativity itself gives A above 1. To test it, use the template "
        "completed, which bilby_memory_reweight writes.",
    ),
    (
        "other LAL version",
        lambda event: event["lal_drift"],
        "The analysis of {} ran under another LAL version, and its model has changed since.",
    ),
    (
        "unknown convention",
        lambda event: not event["convention_known"],
        "There is no record of how the memory columns were made for {}, so their sign and timing "
        "are of unknown convention. The paper's public code differs from ours in both.",
    ),
    (
        "approximate",
        lambda event: event["approximate"],
        "The population's fit lacked {}. Such an event is used, but tells the population nothing, "
        "so the answer is approximate.",
    ),
    (
        "failed samples",
        lambda event: event["failed_samples"],
        "The waveform failed for some samples of {}. Those rows are left out.",
    ),
]


def headline_errors(summary: Summary) -> dict[Parameter, float]:
    """The Monte Carlo error that sets each quantity's last digit."""
    return {name: max(summary["monte_carlo_error"][name].values()) for name in PARAMETERS}


def headline_text(summary: Summary, name: Parameter) -> str:
    return interval_text(summary[name], headline_errors(summary)[name])


def event_cells(event: EventRow) -> dict[str, str | None]:
    """An event's numbers, for a table. None for one that is not known."""
    positive, balance = event["probability_positive"], event["sign_balance"]
    variance = event["background_variance"]
    bayes = event["log_bayes_factor"], event["log_bayes_factor_error"]
    at_least = "" if event["signs_told"] else "≥"
    return {
        "memory_snr": rounded(event["memory_snr"], 2),
        "probability_positive": None if positive is None else probability_text(positive),
        "sign_balance": None if balance is None else f"{at_least}{balance:.2f}",
        "log_bayes_factor": None if bayes[0] is None else log_bayes_factor_text(*bayes),
        "background_variance": None if variance is None else f"{variance:.2f}",
        "effective_samples": rounded(event["effective_samples"], 2),
        "influence": f"{event['influence']:.{2 if event['influence'] >= 0.1 else 3}f}",
    }


def verdict(summary: Summary, key: Hypothesis) -> tuple[str, str]:
    """Whether the hypothesis is allowed, disfavoured, excluded or not tested, and why."""
    if key == "general_relativity" and is_proxy(summary["template"]):
        return "not tested", f"it does not give A = 1 with the template {summary['template']}"
    hypothesis = summary[key]
    level = hypothesis["credible_level"]
    if level is None:
        return "not tested", "it lies outside the prior bounds"
    if not hypothesis["allowed"]:
        return "excluded", f"it lies outside the {ENCLOSED[2]:.1%} credible region"
    if level > ENCLOSED[1]:
        share = f"{level:.1%}" if level > 0.99 else f"{level:.0%}"
        return "disfavoured", f"it lies on the rim of the {share} credible region"
    return "allowed", f"it lies inside the {max(1, math.ceil(100 * level))}% credible region"


def event_flags(event: EventRow) -> list[str]:
    flags = [name for name, applies, _ in _EVENT_FLAGS if applies(event)]
    return flags + ["noise unlike its PSD"] * event["noise_differs"]


def prior_statement(summary: Summary) -> str:
    dependence = summary["prior_dependence"]
    percent = 100 * dependence["probability_moved"]
    moved = "under 0.1" if percent < 0.1 else rounded(percent, 1 if percent < 1 else 2)
    shift = f"Doubling both ranges moves {moved}% of the posterior past a headline number."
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
    warnings = list(summary["joint"]["warnings"]) if summary["joint"] else []
    if is_proxy(template := summary["template"]):
        warnings.append(
            f"The memory does not have the shape of the template {template}, so this fit asks "
            "whether the data hold such a term. Its A is not a test of A = 1."
        )
    elif template not in (COMPLETED, PAPER):
        warnings.append(
            f"The template {template} is your own. The verdict and the forecast take general "
            "relativity to give A = 1 with it."
        )
    if summary["prior_dependence"]["depends_on_bounds"]:
        warnings.append(prior_statement(summary))
    for edge in summary["shared_amplitude"]["edges"]:
        if edge not in summary["edges"]:
            warnings.append(f"The shared amplitude's posterior reaches the edge at {edge}.")
    warnings += background_warnings(summary["background"], summary["memory_only"])
    for _, applies, message in _EVENT_FLAGS:
        if names := [event["name"] for event in summary["events"] if applies(event)]:
            warnings.append(
                message.format(f"{count_text(len(names), 'event')} ({names_text(names)})")
            )
    drifts = [event["lal_drift"] for event in summary["events"] if event["lal_drift"]]
    warnings += sorted(
        {
            f"{each['model']} was sampled with lalsimulation {each['recorded']} and reweighted "
            f"with {each['installed']}, which moves mu_s by {each['rms']:.1g} sigma_s, rms."
            for each in drifts
        }
    )
    if names := summary["needs_more_samples"]:
        warnings.append(f"More posterior samples are needed for {names_text(names)}.")
    return warnings


def fit_title(summary: Summary) -> str:
    events = count_text(summary["n_events"], "event")
    template = summary["template"]
    return f"{summary['analysis'].capitalize()} fit of {events}, with the template {template}"


def estimate_rows(summary: Summary, estimate: Summary | PaperEstimate) -> dict[str, str]:
    """The headline numbers of the fit, or those with the paper's template, to the same digits."""
    errors = headline_errors(summary)
    return {
        **{name: interval_text(estimate[name], errors[name]) for name in PARAMETERS},
        "shared amplitude": interval_text(estimate["shared_amplitude"], errors[MU]),
        "ln B, A = 1 to 0": log_bayes_factor_text(
            estimate["log_bayes_factor_memory"], summary["log_bayes_factor_error"]
        ),
    }


def population_lines(summary: Summary) -> list[str]:
    """Where a joint fit's population came from, and how many of its draws count."""
    if not (joint := summary["joint"]) or not (draws := joint["draws"]):
        return []
    reused, lines = joint["population"], []
    if reused:
        lines.append(f"The population is from {reused['source']}: {', '.join(reused['models'])}.")
        if (check := reused["model_check"]) is None:
            lines.append("Its models are not checked, for lack of Bayes factors of these events.")
        elif check["agrees"] and not check["common_slopes"]:
            lines.append(f"Its models give its Bayes factors, for {check['events']:,} events.")
        if not reused["events_listed"]:
            lines.append("It does not name its events, so it is taken to have had these.")
        if others := reused["events_not_given"]:
            lines.append(f"Its fit also had {names_text(others)}, whose memory is not counted.")
    how = "were sampled with the memory" if draws["with_memory"] else "are weighted by the memory"
    return [
        *lines,
        f"The fit sums over {draws['used']:,} of the population's {draws['distinct']:,} distinct "
        f"draws. They {how}, and {draws['effective']:,.0f} are effective.",
    ]


def fit_text(summary: Summary) -> str:
    priors = ", ".join(
        f"{name} in [{low:g}, {high:g}]" for name, (low, high) in summary["bounds"].items()
    )
    rows = estimate_rows(summary, summary)
    if summary["paper"]:
        width, beside = max(map(len, rows.values())), estimate_rows(summary, summary["paper"])
        rows = {
            name: f"{value:<{width}}   with the paper's template: {beside[name]}"
            for name, value in rows.items()
        }
    lines = [f"{fit_title(summary)} (medians and 68% intervals)"]
    lines += [f"  {name:<18}{value}" for name, value in rows.items()]
    for key, name in HYPOTHESIS_NAMES.items():
        lines.append("{} is {}: {}.".format(name, *verdict(summary, key)))
    lines += background_lines(background := summary["background"])
    if background and background["rescaled"]:
        before, after = (
            interval_text(each[SIGMA], headline_errors(summary)[SIGMA])
            for each in (summary["memory_only"], background["rescaled"])
        )
        lines.append(f"Rescaling the noise takes the memory-only {SIGMA} from {before} to {after}.")
    lines += population_lines(summary)
    lines.append(f"Flat priors: {priors}.")
    if summary["failed_samples"]:
        lines.append(f"Samples marked NaN: {summary['failed_samples']:,}.")
    lines += [f"Left out {event['name']}: {event['reason']}" for event in summary["left_out"]]
    return "\n".join(lines + [f"warning: {warning}" for warning in summary["warnings"]])
