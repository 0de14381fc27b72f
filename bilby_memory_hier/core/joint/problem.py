"""The samples that a joint likelihood sums over, laid out once for every engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .blocks import BLOCK, Layout
from .densities import LOG_ZERO
from .estimate import Thresholds

Columns = Mapping[str, np.ndarray]

MEMORY_ROWS = ("score", "precision", "log_excess")
_CHUNK = 16_384
# The square of a smaller weight would be subnormal, which is slow.
_NEGLIGIBLE = -300.0


class Prepared(NamedTuple):
    """Groups of samples, such as events, as arrays with a column for each slot of the layout.

    Row 0 of ``features`` is the part of the log weight that no hyperparameter changes, and the
    other rows are what the population reads. ``memory`` has the ``MEMORY_ROWS``. ``inside`` says
    which rows of each group's table are here. ``chances`` is None unless the samples are a random
    subset: it then has one row, with each sample's probability of being kept.
    """

    inside: Sequence[np.ndarray]
    layout: Layout
    features: np.ndarray
    memory: np.ndarray | None
    chances: np.ndarray | None = None

    def shares(self, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's share of its group's sum of weights, and the log of each of those sums."""
        starts, lengths = self.layout.starts, np.diff(self.layout.first_block) * BLOCK
        largest = np.maximum.reduceat(log_weights, starts)
        below = log_weights - np.repeat(largest, lengths)
        weights = np.exp(below, out=np.zeros(len(below)), where=below > _NEGLIGIBLE)
        sums = np.add.reduceat(weights, starts)
        weights /= np.repeat(sums, lengths)
        return weights, np.log(sums) + largest

    def by_group(self, values: np.ndarray, missing: float) -> list[np.ndarray]:
        """Values in the slots, as an array for each group with one for each row of its table."""
        groups = [np.full(len(mask), missing) for mask in self.inside]
        for group, mask in enumerate(self.inside):
            groups[group][mask] = values[self.layout.slots(group)]
        return groups


class Problem(NamedTuple):
    """The events and found injections of a joint likelihood, with its thresholds.

    ``counts`` (each event's samples) and ``generated`` (all injections) include those outside the
    model's support, whose weight is 0.
    """

    events: Prepared
    counts: np.ndarray
    injections: Prepared
    generated: float
    thresholds: Thresholds

    def without_memory(self) -> "Problem":
        return self._replace(events=self.events._replace(memory=None))


def prepare(
    groups: Iterable[Columns],
    inside: Sequence[np.ndarray],
    features_of: Callable[[Columns], Sequence[np.ndarray]],
) -> Prepared:
    """Lay out the rows that ``inside`` picks, with the ``MEMORY_ROWS`` if the groups have them."""
    layout = Layout([int(mask.sum()) for mask in inside])
    features = memory = None
    for group, samples in enumerate(groups):
        rows, first = np.flatnonzero(inside[group]), layout.slots(group).start
        for start in range(0, len(rows), _CHUNK):
            chunk = {name: samples[name][rows[start : start + _CHUNK]] for name in samples}
            values = features_of(chunk)
            slots = slice(first + start, first + start + len(values[0]))
            if features is None:
                features = np.zeros((len(values), layout.n_blocks * BLOCK))
                if MEMORY_ROWS[0] in samples:
                    memory = np.zeros((len(MEMORY_ROWS), layout.n_blocks * BLOCK))
            features[:, slots] = values
            if memory is not None:
                memory[:, slots] = [chunk[name] for name in MEMORY_ROWS]
    assert features is not None
    return Prepared(inside, layout, _padded(features, layout), memory)


def subset(samples: Prepared, slots: Sequence[np.ndarray], chances: np.ndarray) -> Prepared:
    """Keep these slots of each group, and divide each one's weight by its chance of being kept."""
    layout = Layout(list(map(len, slots)))
    source = np.zeros(layout.n_blocks * BLOCK, dtype=int)
    for group, kept in enumerate(slots):
        source[layout.slots(group)] = kept
    features = samples.features.take(source, axis=1)
    features[0] -= np.log(chances[source])
    memory = None if samples.memory is None else samples.memory.take(source, axis=1)
    return Prepared((), layout, _padded(features, layout), memory, chances[source][None])


def _padded(features: np.ndarray, layout: Layout) -> np.ndarray:
    """Fill the padding with a real sample, which every model can evaluate, at zero weight."""
    for group in range(len(layout.sizes)):
        used = layout.slots(group)
        padding = slice(used.stop, layout.first_block[group + 1] * BLOCK)
        features[:, padding] = features[:, used.start, None]
        features[0, padding] = LOG_ZERO
    return features
