"""Refuse a catalog that holds one event twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ...core.amplitude import MEAN, STD
from ...core.errors import InputError
from ...files.event_names import believed_time, name_key, named_span, same_event
from ...files.results.read import Analysis, TableAnalysis
from ...files.rows import row_hashes

_SAME_TRIGGER_SECONDS = 0.5


@dataclass(frozen=True)
class Identity:
    """What can show that two files hold one event."""

    name: str
    path: str
    time: float | None
    simulated: bool | None
    is_table: bool
    # mu, sigma and any mass ratio, in single precision so that a text export still matches.
    samples: dict[str, np.ndarray]


def identity(name: str, time: float | None, analysis: Analysis, table: Any) -> Identity:
    with np.errstate(over="ignore"):
        columns = (column for column in (MEAN, STD, "mass_ratio") if column in table)
        samples = {column: np.asarray(table[column], dtype=np.float32) for column in columns}
    is_table = isinstance(analysis, TableAnalysis)
    simulated = (
        bool(analysis.injection_parameters or analysis.true_parameters) or analysis.is_simulated
    )
    return Identity(name, str(analysis.path), time, simulated, is_table, samples)


def check_distinct(events: Sequence[Identity]) -> None:
    """Raise an InputError if two files share a name, a trigger time or their samples."""
    for find, evidence in (
        (_same_name, "they have the same name"),
        (_same_time, "they have the same trigger time, and neither records an injection"),
        (_same_samples, "they hold the same samples"),
    ):
        for first, second in find(events):
            raise InputError(
                f"{first.name} is given twice, as {first.path} and as {second.path}: {evidence}. "
                "Keep one file for each event."
            )


def _same_name(events: Sequence[Identity]) -> Iterator[tuple[Identity, Identity]]:
    by_day = defaultdict(list)
    for event in events:
        by_day[name_key(event.name)].append(event)
    for group in by_day.values():
        for first, second in combinations(group, 2):
            if same_event(first.name, second.name, (first.time, second.time)) is not False:
                yield first, second


def _same_time(events: Sequence[Identity]) -> Iterator[tuple[Identity, Identity]]:
    """Pairs of real events with the same trigger time.

    Simulated events often share a time, and a table cannot say whether it is simulated. So a pair
    counts if one event is known to be real, or if neither is a table.
    """
    timed = sorted(
        (time, index)
        for index, event in enumerate(events)
        if not event.simulated and (time := believed_time(event.name, event.time))
    )
    # The latest event so far for each certainty of being real: 2 if it is named or known to be, 1
    # for a result file that records no injection, and 0 for a table.
    latest: dict[int, tuple[float, Identity]] = {}
    for time, index in timed:
        event = events[index]
        is_real = event.simulated is False or named_span(event.name)
        certainty = 2 if is_real else 0 if event.is_table else 1
        for other_certainty, (other_time, other) in latest.items():
            if certainty + other_certainty >= 2 and time - other_time < _SAME_TRIGGER_SECONDS:
                yield other, event
        latest[certainty] = time, event


def _same_samples(events: Sequence[Identity]) -> Iterator[tuple[Identity, Identity]]:
    """Pairs in which most of the smaller file's samples are in the other: copies or subsets."""
    witness = ["mass_ratio"] if all("mass_ratio" in event.samples for event in events) else []
    keys = [_row_keys(event.samples, [MEAN, STD, *witness]) for event in events]
    pooled = np.sort(np.concatenate(keys))
    repeated = pooled[1:][pooled[1:] == pooled[:-1]]
    if not len(repeated):
        return
    first_seen: dict[int, int] = {}
    for index, own in enumerate(keys):
        nearest = repeated[np.minimum(np.searchsorted(repeated, own), len(repeated) - 1)]
        owners = Counter(first_seen.setdefault(key, index) for key in own[own == nearest].tolist())
        for other, count in owners.items():
            if other != index and 2 * count > min(len(own), len(keys[other])):
                yield events[other], events[index]


def _row_keys(samples: dict[str, np.ndarray], columns: list[str]) -> np.ndarray:
    """One sorted integer for each distinct row."""
    values = np.array([samples[name] for name in columns])
    keys = row_hashes(dict(zip(columns, values, strict=True)))
    keys = np.sort(keys[~np.isnan(values).any(axis=0)])
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
