"""The table with which a reweighting run ends."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from ..core.background import is_noiseless, variance_limits
from ..core.columns import COMPLETED
from ..core.digits import (
    fixed,
    interval_text,
    known_places,
    log_bayes_factor_text,
    probability_text,
)
from ..core.quadrature.posterior import half_width
from ..event.compute.summary import AMPLITUDE_BOUNDS
from ..event.reweight import Outcome
from ..files.results.record import Record
from ..files.results.slides import read_slides

_HEADER = (
    *("status", "analysis", "samples", "effective", "memory SNR", "ln Bayes factor"),
    *("A", "P(A > 0)", "sign balance", "background variance", "proof"),
)
_PROOF = {True: "proven", False: "NOT PROVEN", None: "likelihood given"}
_NOTABLE_START_ERROR = 0.01


def print_summary(outcomes: Sequence[Outcome]) -> int:
    """Print the table, and each failure's reason as an error. Returns the exit status."""
    rows = [_HEADER, *map(_row, outcomes)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row, outcome in zip(rows, [None, *outcomes], strict=True):
        cells = (
            cell.rjust(width) if 2 <= index < len(_HEADER) - 1 else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
        for note in _notes(outcome) if outcome else ():
            print(f"{'':{widths[0]}}    {note}")
    counts = Counter(outcome.status for outcome in outcomes)
    print(
        f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed. "
        "For the template completed: the median memory SNR, the Bayes factor of A = 1 to A = 0,\n"
        f"and A's median and 68% interval under a flat prior within {AMPLITUDE_BOUNDS[1]:g} of 0.",
        flush=True,
    )
    for outcome in outcomes:
        if outcome.status == "failed":
            named = outcome.reason.startswith(outcome.name)
            print(f"error: {'' if named else outcome.name + ': '}{outcome.reason}", file=sys.stderr)
    return int(counts["failed"] > 0)


def _row(outcome: Outcome) -> tuple[str, ...]:
    if outcome.record is None:
        return (outcome.status, outcome.name, *[""] * (len(_HEADER) - 2))
    summary = outcome.record["summary"]
    # The Monte Carlo error of a mean over samples, as a fraction of their spread.
    noise, snr = summary["effective_samples"] ** -0.5, summary["memory_snr"]
    variance = summary["background_variance"]
    # A run that sampled A may have next to no samples at A = 0.
    is_known = summary["trustworthy"] or "amplitude_prior" not in outcome.record
    log_bayes_factor = summary["log_bayes_factor"] if is_known else None
    return (
        outcome.status,
        outcome.name,
        str(summary["samples"]),
        f"{summary['effective_samples']:.0f}",
        fixed(snr, known_places(snr, noise * snr / 2)),
        log_bayes_factor_text(log_bayes_factor, summary["log_bayes_factor_error"]),
        interval_text(summary["amplitude"], noise * half_width(summary["amplitude"])),
        probability_text(summary["probability_positive"]),
        ("" if summary["signs_told"] else ">= ")
        + fixed(summary["sign_balance"], known_places(1, noise)),
        "" if variance is None else f"{variance:.2f}",
        _PROOF[outcome.record["proof"]["proven"]],
    )


def _notes(outcome: Outcome) -> Iterator[str]:
    if outcome.reason and outcome.status != "failed":
        yield outcome.reason
    if outcome.unused:
        yield f"it had no use for {', '.join(outcome.unused)}"
    if outcome.record is not None:
        yield from _choices(outcome.record)
        yield from _cautions(outcome.record)
        yield from _background(outcome.record, outcome.name)


def _choices(record: Record) -> Iterator[str]:
    for label, reason in record.get("passed_over", {}).items():
        yield f"passed over {label}: {reason}"
    if record["summary"]["weighted"]:
        yield "its samples have weights, which these numbers include"
    if "amplitude_prior" in record:
        yield f"the run had memory, and its prior is divided out: {record['amplitude_prior']}"
    if record["ringdown"] == "not in the injection":
        yield "its injection lacks the (2,0) ringdown, so completed is the same as paper"


def _background(record: Record, name: str) -> Iterator[str]:
    if (slides := read_slides(record, COMPLETED, name)) is None:
        yield f"no background: {record['no_slides']}"
    elif is_noiseless(slides.variance):
        yield "no background: its data hold next to no noise, as in a zero-noise injection"
    elif slides.is_flagged:
        low, high = variance_limits(slides.trials)
        yield (
            f"its noise is NOT WHAT ITS PSD SAYS: {slides.trials:.0f} independent time slides "
            f"allow a variance of {low:.2f} to {high:.2f}, and the loudest has SNR "
            f"{slides.loudest:.1f}, at {slides.loudest_time:+.2f} s from the merger. Check the "
            "PSD, and look for a glitch there"
        )


def _cautions(record: Record) -> Iterator[str]:
    summary, proof, waveform = record["summary"], record["proof"], record["waveform"]
    if not summary["trustworthy"]:
        shape = "" if summary["pareto_k"] is None else f", Pareto k = {summary['pareto_k']:.2f}"
        other = (
            "" if "amplitude_prior" in record else ", or sample with binary_black_hole_with_memory"
        )
        yield (
            f"reweighting is NOT TRUSTWORTHY here ({summary['effective_samples']:.0f} effective "
            f"samples{shape}): draw more samples{other}"
        )
    if summary["failed"]:
        yield f"the waveform failed for {summary['failed']} samples, which are NaN and left out"
    if missing := proof.get("signal_missing"):
        yield f"the {' and '.join(missing)} data lack the samples' signal: this is no measurement"
    if drift := proof.get("lal_drift"):
        yield (
            f"{drift['model']} has changed from the run's lalsimulation {drift['recorded']} to "
            f"{drift['installed']}, by about {drift['rms']:.1g} rms in mu/sigma. For its own "
            f'model: pip install "{drift["lalsuite"]}"'
        )
    if proof.get("rows_missed"):
        yield f"{proof['rows_missed']} of {proof['rows_compared']} samples miss their stored values"
    if proof.get("window_factor", "not applied") != "not applied":
        yield f"the run applied the window factor ({proof['window_factor']}); sigma is corrected"
    if record.get("settings", {}).get("calibration_missing"):
        yield "the run had a calibration model, but its samples lack the values: none was applied"
    if waveform.get("quadrupole_only"):
        yield "the model has only l = 2 modes: the memory is underestimated, and its sign assumed"
    elif not waveform["has_32_mode"]:
        yield "the model has no (3,2) mode: its memory is 15 to 18% low, and A high to match"
    if waveform.get("start_error", 0) > _NOTABLE_START_ERROR:
        yield f"the model cannot start low enough: errors up to {waveform['start_error']:.0%}"
