"""Fill a Mixed label from the labels that its rows were drawn from."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pandas.util import hash_pandas_object

from ...core.amplitude import COLUMNS, MEAN, STD
from ...core.errors import InputError
from ...files.results.add_columns import Addition
from ...files.results.analysis import Analysis
from ..compute.record import make_record

IDENTIFYING_COLUMNS = (
    *("mass_1", "mass_2", "a_1", "a_2", "tilt_1", "tilt_2"),
    *("luminosity_distance", "theta_jn", "phase", "psi", "ra", "dec", "geocent_time"),
)
_FEWEST_IDENTIFYING = 4


def fill_mixed(
    mixed: Analysis,
    rows: np.ndarray | None,
    parents: Sequence[Analysis],
    columns_of: Callable[[Analysis, np.ndarray], Addition],
) -> Addition:
    """``columns_of(parent, rows)`` gives the columns of those rows of another label."""
    matches = {parent: _matching_rows(mixed, rows, parent) for parent in parents}
    count = mixed.size if rows is None else len(rows)
    found = np.any([np.zeros(count, dtype=bool), *(m >= 0 for m in matches.values())], axis=0)
    if not count or not found.all():
        raise InputError(
            f"it has no likelihood of its own, and {count - found.sum()} of its {count} samples "
            "match no sample of another label exactly. It was left alone; use another label."
        )
    columns = {name: np.full(count, np.nan) for name in COLUMNS}
    filled = np.zeros(count, dtype=bool)
    records, shares = [], {}
    for parent, match in matches.items():
        ours = match >= 0
        if not ours.any():
            continue
        needed, position = np.unique(match[ours], return_inverse=True)
        try:
            addition = columns_of(parent, needed)
        except InputError as error:
            raise InputError(
                f"it was left alone, since {ours.sum()} of its samples come from {parent.label}, "
                f"which failed: {error}"
            ) from error
        theirs = {name: addition.columns[name][position] for name in COLUMNS}
        for name in (MEAN, STD):
            earlier, later = columns[name][ours & filled], theirs[name][filled[ours]]
            if not np.allclose(earlier, later, rtol=1e-6, atol=0, equal_nan=True):
                raise InputError(
                    f"it was left alone, since some of its samples are in both {parent.label} and "
                    "another label, which give them different memory."
                )
        for name in COLUMNS:
            columns[name][ours] = theirs[name]
        shares[parent.label] = int((ours & ~filled).sum())
        filled |= ours
        records.append(addition.record or {})
    record = make_record(
        columns, drawn_from=shares, waveform=_pooled_waveform(records), proof=_pooled_proof(records)
    )
    return Addition(columns, record, rows)


def _matching_rows(mixed: Analysis, rows: np.ndarray | None, parent: Analysis) -> np.ndarray:
    """For each row, the first of the parent's with the same values, or -1."""
    shared = [
        name for name in IDENTIFYING_COLUMNS if name in mixed.columns and name in parent.columns
    ]
    if len(shared) < _FEWEST_IDENTIFYING or not parent.size:
        return np.full(mixed.size if rows is None else len(rows), -1)
    ours, theirs = mixed.read(shared, rows).astype(float), parent.read(shared).astype(float)
    # A hash finds the candidate in a fraction of a join's memory, and the values then decide.
    hashes, first = np.unique(hash_pandas_object(theirs, index=False), return_index=True)
    position = np.searchsorted(hashes, hash_pandas_object(ours, index=False))
    match = first[np.minimum(position, len(first) - 1)]
    same = np.ones(len(ours), dtype=bool)
    for name in shared:
        wanted, found = ours[name].to_numpy(), theirs[name].to_numpy()[match]
        same &= (wanted == found) | (np.isnan(wanted) & np.isnan(found))
    return np.where(same, match, -1)


def _pooled_waveform(records: list[dict[str, Any]]) -> dict[str, Any]:
    waveforms = [record.get("waveform", {}) for record in records]
    return {
        "approximant": "Mixed",
        "sign_measured": all(waveform.get("sign_measured") for waveform in waveforms),
        "quadrupole_only": any(waveform.get("quadrupole_only") for waveform in waveforms),
        "start_error": max(waveform.get("start_error", 0) for waveform in waveforms),
    }


def _pooled_proof(records: list[dict[str, Any]]) -> dict[str, Any]:
    return {"proven": all(record.get("proof", {}).get("proven") for record in records)}
