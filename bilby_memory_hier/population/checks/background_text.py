"""The background in words, for the terminal, the log and the page."""

from collections.abc import Sequence

from ...core.digits import count_text, fixed, interval_text, known_places, names_text, rounded
from ...core.quadrature.posterior import SIGMA, Intervals
from ...files.fit_summary import BackgroundSummary


def p_value_text(background: BackgroundSummary) -> str:
    """The p-value to two significant figures, or to one below 0.01.

    It starts with "<" if no slide of noise alone reaches the catalog's statistic.
    """
    p_value = background["p_value"]
    assert p_value is not None
    if background["p_value_is_limit"]:
        # Rounding down would claim more than the slides show.
        places = known_places(p_value) - 1
        return f"<{rounded(round(p_value + 0.4999 * 10.0**-places, places), 1)}"
    return ">0.99" if p_value > 0.995 else rounded(p_value, 2 if p_value > 0.01 else 1)


def variance_parts(background: BackgroundSummary) -> tuple[str, str]:
    """The catalog's noise variance and its error, as text with the digits that are known."""
    variance, error = background["variance"], background["variance_error"]
    assert variance is not None and error is not None
    return fixed(variance, known_places(error) - 1), fixed(error, known_places(error) - 1)


def coverage_text(background: BackgroundSummary | None) -> str:
    """Which events the background leaves out, and why. Empty if it covers them all."""
    if background is None:
        return (
            "There is no background, since no event has time slides. bilby_memory_reweight adds "
            "them to a result file; a table cannot have any."
        )
    reasons = [each["reason"] for each in background["left_out"]]
    sentences = [] if background["n_events"] else ["There is no background."]
    for reason in dict.fromkeys(reasons):
        names = [each["name"] for each in background["left_out"] if each["reason"] == reason]
        sentences.append(f"The background leaves out {_events(names)}: {reason}.")
    return " ".join(sentences)


def background_lines(background: BackgroundSummary | None) -> list[str]:
    """The lines with which a fit's printed summary describes the background."""
    if background is None or not background["n_events"]:
        return [coverage_text(background)]
    events = count_text(background["n_events"] + len(background["left_out"]), "event")
    if background["left_out"]:
        events = f"{background['n_events']:,} of the {events}"
    p_value = p_value_text(background)
    p_value = f"{p_value[0]} {p_value[1:]}" if p_value[0] in "<>" else f"= {p_value}"
    return [
        f"Background, from time slides of {events}: p {p_value} for noise alone, whose variance "
        f"is {' +- '.join(variance_parts(background))} times the PSDs'."
    ]


def background_warnings(background: BackgroundSummary | None, memory_only: Intervals) -> list[str]:
    """Warn of noise unlike the PSDs, of events left out, and of rows changed since the slides.

    ``memory_only`` has the intervals of the fit without a population, to set beside the rescaled.
    """
    if background is None or background["rescaled"] is None:
        return []
    findings, warnings = [], []
    if background["noise_differs"]:
        findings.append(
            "The catalog's noise is not what its PSDs say: its variance is "
            f"{' +- '.join(variance_parts(background))} times theirs."
        )
    if names := background["flagged"]:
        findings.append(f"The noise is not what the PSD says for {_events(names)}.")
    if findings:
        warnings.append(
            f"{' '.join(findings)} With each event's noise rescaled to its measured variance, the "
            f"memory-only sigma_memory goes from {interval_text(memory_only[SIGMA])} to "
            f"{interval_text(background['rescaled'][SIGMA])}. Check the PSDs, and look for "
            "glitches."
        )
    if background["left_out"]:
        warnings.append(coverage_text(background))
    if names := background["changed_rows"]:
        warnings.append(
            f"The rows or weights of {_events(names)} are no longer those that were slid in time, "
            "so the p-value is for the earlier posterior. Slide them again with "
            "bilby_memory_reweight --overwrite, or with add_memory."
        )
    return warnings


def _events(names: Sequence[str]) -> str:
    return f"{count_text(len(names), 'event')} ({names_text(names)})"
