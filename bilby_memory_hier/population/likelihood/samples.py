"""All events' samples in flat arrays, on gwpopulation's array library."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.amplitude import COLUMNS, MEAN, amplitude_columns
from ...core.arrays import Array, namespace, outside_trace
from ...core.columns import PAPER, offset_column, templates_in
from ...core.importance import log_mean_weight
from ...core.joint.blocks import GroupSums, Layout, Packer
from ...core.terms import MemoryTerms
from ...core.weights import OWN_LOG_WEIGHT, WEIGHT_COLUMNS
from ...files.rows import row_hashes
from ..event_samples import catalog_terms, event_metadata, terms_of
from ..joint.inputs import log_prior
from ..shared_columns import memory_values, share_columns

_MEMORY_ENDINGS = (*COLUMNS, offset_column(PAPER))


def is_memory_column(name: Any) -> bool:
    return str(name).endswith(_MEMORY_ENDINGS)


def at_most(frame: pd.DataFrame, size: float, template: str, name: str) -> pd.DataFrame:
    """At most ``size`` of the rows that have weight. A hash picks them, whatever their order."""
    if len(frame) <= size:
        return frame
    usable = np.flatnonzero(terms_of(frame, template, name).log_weight > -np.inf)
    hashes = row_hashes(frame[sorted(_real_columns(frame))])[usable]
    return frame.iloc[np.sort(usable[np.argsort(hashes)[: int(size)]])]


class SampleArrays:
    """The samples that have weight, event after event.

    Each sample's own weight W is divided into its ``ln_prior``, so no model may apply it again.
    """

    def __init__(
        self, posteriors: Sequence[pd.DataFrame], names: Sequence[str], template: str, xp: Any
    ):
        self._posteriors, self._names = posteriors, names
        self._used, terms, priors = [], [], []
        # As in gwpopulation, the prior is flat if no event has one.
        is_flat = not any("prior" in frame or "ln_prior" in frame for frame in posteriors)
        for frame, name, own in zip(
            posteriors, names, catalog_terms(posteriors, template), strict=True
        ):
            self._used.append(used := own.log_weight > -np.inf)
            terms.append([column[used] for column in own])
            log_weight = own.log_weight[used] - log_mean_weight(own.log_weight[used])
            priors.append((0 if is_flat else log_prior(frame, name, used)[used]) - log_weight)
        self.counts = np.array([used.sum() for used in self._used])
        with outside_trace(xp):
            self.ln_prior = xp.asarray(np.concatenate(priors))
            layout = Layout(self.counts)
            self._packer, self._sums = Packer(layout, xp), GroupSums(layout, xp)
        self.terms = MemoryTerms(*map(self._joined, zip(*terms, strict=True)))
        shared = set.intersection(*map(_real_columns, posteriors))
        self.data = {
            name: self._joined(self._rows_used([frame[name] for frame in posteriors]))
            for name in sorted(shared - {"prior", "ln_prior", *WEIGHT_COLUMNS})
            if not is_memory_column(name)
        }

    @property
    def xp(self) -> Any:
        return namespace(self.ln_prior)

    def log_moments(self, log_weights: Array) -> tuple[Array, Array]:
        """``log sum w`` and ``log sum w^2`` of each event."""
        return self._sums.log_moments(self._packer.pack(log_weights))

    def by_event(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.counts)[:-1])

    @functools.cached_property
    def memory(self) -> dict[str, Array]:
        """The memory columns, for a model that reads them itself."""
        events = []
        for frame, name, used in zip(self._posteriors, self._names, self._used, strict=True):
            own = event_metadata(frame).get("templates") or templates_in(frame)
            # Each event is normalised over the rows that are kept.
            events.append(memory_values(frame[used], set(own) & set(templates_in(frame)), name))
        names = set(share_columns(events, with_log_w=True)) - {OWN_LOG_WEIGHT}
        return {name: self._joined([event[name] for event in events]) for name in names}

    @functools.cached_property
    def blank_memory(self) -> dict[str, Array]:
        """The same columns for binaries that have no memory at all."""
        blank = amplitude_columns(np.zeros(1), np.zeros(1)) | {offset_column(PAPER): np.zeros(1)}
        size = len(self.memory[MEAN])
        return {
            name: self._joined([np.full(size, values[0])])
            for name in self.memory
            for ending, values in blank.items()
            if name.endswith(ending)
        }

    @functools.cached_property
    def table(self) -> tuple[Array, Array]:
        """The samples as the rows of a matrix, one for each event, with short rows repeated.

        Gives each cell's index among the samples, and its share of its event's mean.
        """
        counts, cells = self.counts[:, None], np.arange(self.counts.max())
        own = cells % counts
        repeats = (len(cells) - own - 1) // counts + 1
        starts = np.cumsum(self.counts)[:, None] - counts
        return self._joined([starts + own]), self._joined([1 / (repeats * counts)])

    def _rows_used(self, columns: Sequence[Any]) -> list[np.ndarray]:
        pairs = zip(columns, self._used, strict=True)
        return [np.asarray(column, dtype=float)[used] for column, used in pairs]

    def _joined(self, parts: Sequence[np.ndarray]) -> Array:
        with outside_trace(self.xp):
            return self.xp.asarray(np.concatenate(parts))


def _real_columns(frame: pd.DataFrame) -> set[str]:
    return {name for name in frame if frame[name].dtype.kind in "fiu"}
