"""Check that stored memory columns still describe the rows beside them, and real signals."""

import math
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...core.amplitude import MEAN, STD
from ...core.errors import InputError
from ...core.importance import log_mean_weight
from ..rows import row_hashes
from .analysis import Analysis
from .fingerprint import has_other_rows
from .posterior import Posterior
from .record import Record
from .resampled import likelihood_may_differ, snrs_are_stale
from .rift import is_rift, refuse_rift

# Data lack a signal if they match it this far below its SNR, and by less than half.
MISSING_SNR = 4.0

_SUMMED = {"samples", "failed", "memory_snr", "log_bayes_factor"}
_OTHER_ROWS = "since it was written they were merged, edited or moved to another likelihood"

_checked: WeakKeyDictionary[Analysis, Record | None] = WeakKeyDictionary()


def trusted_record(analysis: Analysis) -> Record | None:
    """Check an analysis' memory columns, and return their record if they have one.

    Raises InputError if the rows have changed since, are RIFT's, or come from data that lack the
    signal. If a fingerprinted column is gone the check is impossible, and ``proven`` is None.
    """
    if analysis not in _checked:
        record = _current_record(analysis)
        # Columns that were forced onto a label have a record, and it says that they are unproven.
        refuse_rift(analysis, by_name=record is not None and record["proof"]["proven"] is False)
        if record is not None:
            _check_measured(record, analysis.posterior(), analysis.name)
            _check_parents(record, analysis)
        _checked[analysis] = record
    return _checked[analysis]


def _current_record(analysis: Analysis) -> Record | None:
    """Return the record, or raise InputError if it does not describe the analysis' rows."""
    record, posterior = analysis.record, analysis.posterior()
    problem = _why_stale(record, posterior) if record else None
    if problem is None and not (record and "rows" in record):
        is_whole = record is None or record.get("summary", {}).get("samples") == analysis.size
        if snrs_are_stale(analysis) if is_whole else likelihood_may_differ(analysis):
            problem = "bilby's reweight has moved them to another likelihood"
    if problem is not None:
        raise InputError(_stale_message(analysis.name, problem))
    if record and record["proof"]["proven"] and _lost_columns(record, posterior):
        return {**record, "proof": {**record["proof"], "proven": None}}
    return record


def is_tied(analysis: Analysis) -> bool:
    """Whether it has a record with a fingerprint, and still has the columns to check that."""
    record = analysis.record
    return bool(record and "rows" in record and not _lost_columns(record, analysis.posterior()))


def check_table(table: Any, record: Record | None, name: str) -> None:
    """Make the checks of ``trusted_record`` on a DataFrame, such as `add_memory` returns."""
    if record is None or not hasattr(table, "columns"):
        return
    posterior = Posterior(list(table.columns), table.__getitem__)
    if "rows" in record and (problem := _why_stale(record, posterior)):
        raise InputError(_stale_message(name, problem))
    _check_measured(record, posterior, name)


def _stale_message(name: str, problem: str) -> str:
    return (
        f"{name}: the record of its memory columns does not describe these rows: {problem}. Make "
        "the columns again, with bilby_memory_reweight --overwrite or with add_memory."
    )


def _lost_columns(record: Record, posterior: Posterior) -> set[str]:
    return set(record["rows"]["columns"]) - set(posterior.columns) if "rows" in record else set()


def _why_stale(record: Record, posterior: Posterior) -> str | None:
    if "rows" not in record:
        differs = _summary_differs(record, posterior.numbers([MEAN, STD]))
    elif _lost_columns(record, posterior):
        differs = False
    else:
        differs = has_other_rows(record["rows"], posterior.numbers(record["rows"]["columns"]))
    return _OTHER_ROWS if differs else None


def _summary_differs(record: Record, columns: Mapping[str, np.ndarray]) -> bool:
    """Whether the columns contradict the record's count of rows or its summary.

    This stands in for the fingerprint, which format 1 lacks.
    """
    if (
        len(columns) < 2
        or not len(columns[MEAN])
        or not record.get("summary", {}).keys() >= _SUMMED
    ):
        return False
    summary, mean, std = record["summary"], columns[MEAN], columns[STD]
    failed = np.isnan(mean + std)
    distinct = len(np.unique(row_hashes(columns)[~failed]))
    computed = summary["samples"] - summary["failed"]
    if distinct > computed or (failed.any() and not summary["failed"]):
        return True
    if len(mean) != summary["samples"]:
        return False
    # Format 1 gave a failed row a memory factor of 1.
    with np.errstate(all="ignore"):
        log_factors = np.where(failed, 0, (mean - 0.5) / std**2)
        found = np.median(np.where(failed, 0, 1 / std)), log_mean_weight(log_factors)
    recorded = summary["memory_snr"], summary["log_bayes_factor"]
    same = [math.isclose(a, b, abs_tol=1e-11) for a, b in zip(found, recorded, strict=True)]
    # Drawing rows with replacement keeps their number, and repeats over a third of them.
    return not all(same) and distinct > 0.8 * computed


def _check_measured(record: Record, posterior: Posterior, name: str) -> None:
    """Refuse columns that were computed on data which lack the samples' signal."""
    proof = record["proof"]
    missing = proof.get("signal_missing", [])
    if "rows" not in record and 2 * proof.get("rows_missed", 0) > proof.get("rows_compared", 0):
        # Format 1 shows it only as matched-filter SNRs that miss by about their whole size.
        for detector in posterior.detectors:
            error = proof.get("largest_errors", {}).get(f"{detector} matched-filter SNR", 0)
            optimal = posterior.usable(f"{detector}_optimal_snr")
            if optimal is not None and error > max(MISSING_SNR, 0.8 * np.nanmedian(optimal)):
                missing = [*missing, detector]
    # Where the proof holds, the run itself may have found such an SNR in one detector. No posterior
    # has it in all of them: those are samples of the prior, or moved and given new SNRs.
    if missing and (not proof["proven"] or set(missing) >= set(posterior.detectors)):
        raise InputError(f"{name}: {no_signal_message(missing)}")


def no_signal_message(detectors: list[str]) -> str:
    return (
        f"the {' and '.join(detectors)} data lack the signal that its samples describe. "
        "Subtracting a waveform from such data leaves a false memory, so it measures nothing. "
        "Use the run's own strain and times: its time slides then show what noise alone gives."
    )


def _check_parents(record: Record, mixed: Analysis) -> None:
    """Refuse a Mixed label with columns from a RIFT label, which format 1 allowed."""
    for each in mixed.siblings:
        if record.get("drawn_from", {}).get(str(each.label)) and is_rift(each):
            raise InputError(
                f"{mixed.name}: some of its columns come from {each.label}, a run by RIFT, which "
                "has no memory. Use another label."
            )
