"""Fill a Mixed label from the labels that its rows were drawn from."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.amplitude import LOG_WEIGHT
from ...core.errors import InputError
from ...files.results.add_columns import Addition
from ...files.results.analysis import Analysis
from ...files.results.record import Method
from ...files.rows import IDENTIFYING_COLUMNS, RowIndex
from .mixed_slides import Parent, add_slides

_FEWEST_IDENTIFYING = 4


def fill_mixed(
    mixed: Analysis,
    rows: np.ndarray | None,
    parents: Sequence[Analysis],
    columns_of: Callable[[Analysis, np.ndarray], Addition],
) -> tuple[dict[str, np.ndarray], Method]:
    """Copy each row's columns from the label that it was drawn from, and pool their records.

    ``columns_of(parent, rows)`` gives the columns of those rows of another label. Mixed gets each
    template that all of those labels have.
    """
    matches = {parent: _matching_rows(mixed, rows, parent) for parent in parents}
    count = mixed.size if rows is None else len(rows)
    found = np.any([np.zeros(count, dtype=bool), *(m >= 0 for m in matches.values())], axis=0)
    if not count or not found.all():
        raise InputError(
            f"it has no likelihood of its own, and {count - found.sum()} of its {count} samples "
            "match no sample of another label exactly. It was left alone; use another label."
        )
    columns: dict[str, np.ndarray] = {}
    filled = np.zeros(count, dtype=bool)
    drawn_on: list[Parent] = []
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
        # The first label sets the columns, and each later one keeps those that it has too.
        columns = {
            name: columns.get(name, np.full(count, np.nan))
            for name in columns or addition.columns
            if name in addition.columns
        }
        for name, values in columns.items():
            theirs = addition.columns[name][position]
            earlier, later = values[ours & filled], theirs[filled[ours]]
            agrees = np.allclose(earlier, later, rtol=1e-6, atol=0, equal_nan=True)
            if not (agrees or name.endswith(LOG_WEIGHT)):
                raise InputError(
                    f"it was left alone, since some of its samples are in both {parent.label} and "
                    "another label, which give them different memory."
                )
            values[ours] = theirs
        assert addition.record is not None
        drawn_on.append(Parent(str(parent.label), addition.record, ours & ~filled))
        filled |= ours
    method = _pooled(drawn_on)
    add_slides(method, drawn_on, columns)
    return columns, method


def _matching_rows(mixed: Analysis, rows: np.ndarray | None, parent: Analysis) -> np.ndarray:
    """For each row of Mixed, the first row of ``parent`` with the same values, or -1."""
    shared = [
        name for name in IDENTIFYING_COLUMNS if name in mixed.columns and name in parent.columns
    ]
    if len(shared) < _FEWEST_IDENTIFYING or not parent.size:
        return np.full(mixed.size if rows is None else len(rows), -1)
    return RowIndex(parent.read(shared)).find(mixed.read(shared, rows))


def _pooled(parents: list[Parent]) -> Method:
    """Combine the labels' records, taking the least favourable value of each entry."""
    records = [parent.record for parent in parents]
    waveforms, proofs = [r["waveform"] for r in records], [r["proof"] for r in records]
    pooled: Method = {
        "drawn_from": {parent.label: int(parent.rows.sum()) for parent in parents},
        "waveform": {
            "approximant": "Mixed",
            "sign_measured": all(each["sign_measured"] for each in waveforms),
            "quadrupole_only": any(each["quadrupole_only"] for each in waveforms),
            "has_32_mode": all(each["has_32_mode"] for each in waveforms),
            "start_error": max(each["start_error"] for each in waveforms),
        },
        "proof": {"proven": all(proof["proven"] for proof in proofs)},
        "ringdown": "; ".join(sorted({record["ringdown"] for record in records})),
    }
    if missing := sorted({name for proof in proofs for name in proof.get("signal_missing", [])}):
        pooled["proof"]["signal_missing"] = missing
    if drifts := [proof["lal_drift"] for proof in proofs if "lal_drift" in proof]:
        pooled["proof"]["lal_drift"] = max(drifts, key=lambda drift: drift["rms"])
    return pooled
