"""The table with which a reweighting run ends."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from ..event.reweight import Outcome
from ..files.results.record import Record

_HEADER = ("status", "analysis", "samples", "memory SNR", "ln Bayes factor", "effective", "proof")
_PROOF = {True: "proven", False: "NOT PROVEN", None: "likelihood given"}
_NOTABLE_START_ERROR = 0.01


def print_summary(outcomes: Sequence[Outcome]) -> int:
    """Print the table, and each failure's reason as an error. Returns the exit status."""
    rows = [_HEADER, *map(_row, outcomes)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row, outcome in zip(rows, [None, *outcomes], strict=True):
        cells = (
            cell.rjust(width) if 2 <= index <= 5 else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
        for note in _notes(outcome) if outcome else ():
            print(f"{'':{widths[0]}}    {note}")
    counts = Counter(outcome.status for outcome in outcomes)
    print(
        f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed. "
        "The memory SNR is the median; the Bayes factor is of A = 1 to A = 0.",
        flush=True,
    )
    for outcome in outcomes:
        if outcome.status == "failed":
            named = outcome.reason.startswith(outcome.name)
            print(f"error: {'' if named else outcome.name + ': '}{outcome.reason}", file=sys.stderr)
    return int(counts["failed"] > 0)


def _row(outcome: Outcome) -> tuple[str, ...]:
    if not outcome.record or "summary" not in outcome.record:
        return (outcome.status, outcome.name, *[""] * 5)
    summary = outcome.record["summary"]
    return (
        outcome.status,
        outcome.name,
        str(summary["samples"]),
        f"{summary['memory_snr']:.3g}",
        f"{summary['log_bayes_factor']:+.4f}",
        f"{summary['effective_samples']:.0f}",
        _PROOF[outcome.record["proof"]["proven"]],
    )


def _notes(outcome: Outcome) -> Iterator[str]:
    if outcome.reason and outcome.status != "failed":
        yield outcome.reason
    if outcome.record and "summary" in outcome.record:
        yield from _cautions(outcome.record)


def _cautions(record: Record) -> Iterator[str]:
    summary, proof, waveform = record["summary"], record["proof"], record["waveform"]
    if not summary["trustworthy"]:
        shape = "" if summary["pareto_k"] is None else f", Pareto k = {summary['pareto_k']:.2f}"
        yield (
            f"reweighting is NOT TRUSTWORTHY here ({summary['effective_samples']:.0f} effective "
            f"samples{shape}): draw more samples, or sample with binary_black_hole_with_memory"
        )
    if summary["failed"]:
        yield f"the waveform failed for {summary['failed']} samples, which are marked NaN"
    if proof.get("rows_missed"):
        yield f"{proof['rows_missed']} of {proof['rows_compared']} samples miss their stored values"
    if proof.get("window_factor", "not applied") != "not applied":
        yield f"the run applied the window factor ({proof['window_factor']}); sigma is corrected"
    if record.get("settings", {}).get("calibration_missing"):
        yield "the run had a calibration model, but its samples lack the values: none was applied"
    if waveform.get("quadrupole_only"):
        yield "the model has only l = 2 modes: the memory is underestimated, and its sign assumed"
    if waveform.get("start_error", 0) > _NOTABLE_START_ERROR:
        yield f"the model cannot start low enough: errors up to {waveform['start_error']:.0%}"
