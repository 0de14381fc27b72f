"""Refuse a catalog that holds one event twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from ...core.amplitude import MEAN, STD
from ...core.errors import InputError
from ...files.event_names import catalog_name, may_be_same, named_span, time_fits_name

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
        name = catalog_name(event.name)
        by_day[name.partition("_")[0] if name else event.name].append(event)
    for group in by_day.values():
        for first, second in combinations(group, 2):
            # GW190521 is not GW190521_074359, and only its time can say so.
            told_apart = first.name != second.name and any(
                time_fits_name(one.name, one.time) and not time_fits_name(other.name, one.time)
                for one, other in ((first, second), (second, first))
            )
            if may_be_same(first.name, second.name) and not told_apart:
                yield first, second


def _same_time(events: Sequence[Identity]) -> Iterator[tuple[Identity, Identity]]:
    """Simulated events often share a time, so one of the two must be known to be real."""
    timed = sorted(
        (event.time, index)
        for index, event in enumerate(events)
        if event.time is not None
        and not event.simulated
        and (named_span(event.name) is None or time_fits_name(event.name, event.time))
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


def row_hashes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One 64-bit integer for each row of some columns of unsigned integers."""
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes ^ column)
    return hashes


def _row_keys(samples: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """One sorted integer for each distinct row, in single precision to survive a text export."""
    with np.errstate(over="ignore"):
        values = np.array([samples[name].to_numpy() for name in columns], dtype=np.float32)
    keys = row_hashes(list(values.view(np.uint32)))
    keys = np.sort(keys[~np.isnan(values).any(axis=0)])
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
