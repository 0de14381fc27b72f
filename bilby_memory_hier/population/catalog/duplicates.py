"""Refuse a catalog that holds one event twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from ...core.amplitude import MEAN, STD
from ...core.errors import InputError
from ...files.event_names import believed_time, name_key, named_span, same_event
from ...files.rows import row_hashes

_SAME_TRIGGER_SECONDS = 0.5


@dataclass(frozen=True)
class Identity:
    """What can show that two files hold one event."""

    name: str
    path: str
    time: float | None
    simulated: bool | None
    samples: pd.DataFrame


def check_distinct(events: Sequence[Identity]) -> None:
    for find, evidence in (
        (_same_name, "they have the same name"),
        (_same_time, "they have the same trigger time"),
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
    """Simulated events often share a time, so one of the two must be known to be real."""
    timed = sorted(
        (time, index)
        for index, event in enumerate(events)
        if not event.simulated and (time := believed_time(event.name, event.time))
    )
    for (earlier, i), (later, j) in pairwise(timed):
        pair = events[i], events[j]
        real = any(each.simulated is False or named_span(each.name) for each in pair)
        if real and later - earlier < _SAME_TRIGGER_SECONDS:
            yield pair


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


def _row_keys(samples: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """One sorted integer for each distinct row, in single precision to survive a text export."""
    with np.errstate(over="ignore"):
        values = np.array([samples[name].to_numpy() for name in columns], dtype=np.float32)
    keys = row_hashes(dict(zip(columns, values, strict=True)))
    keys = np.sort(keys[~np.isnan(values).any(axis=0)])
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
