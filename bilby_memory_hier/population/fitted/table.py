"""Each event's memory likelihood under each draw of the population, in a few hundred terms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.joint.densities import LOG_ZERO
from ...core.quadrature.compression import compress_draws
from ...core.quadrature.draws import DrawnMixture
from ...core.quadrature.mixture import Mixture
from ..bounds import MemoryBounds
from ..event_samples import catalog_terms, event_name
from ..joint.sample_weights import SampleWeights
from .draws import Draws

# The weights of this many draws are held at once, in 256 bytes a sample.
BATCH = 64
_LARGEST_SHARE_EXCLUDED = 0.5


class Ranges(NamedTuple):
    """Flat priors on the memory. Unlike ``MemoryBounds``, they may hold ``sigma`` at one value."""

    mu: tuple[float, float]
    sigma: tuple[float, float]


class Batch(NamedTuple):
    """For each event, w as (draws, samples), summing to 1. And log mean w, as (draws, events)."""

    weights: list[np.ndarray]
    log_means: np.ndarray


class DrawTable:
    """The likelihoods at the first ``count`` draws.

    They hold within twice the ``bounds``, and within the ranges of the memory that the draws were
    ``sampled`` in, if they had it.

    Attributes
    ----------
    samples
        For each template, each event's samples. Their log weights are the template's excess.
    possible
        Whether each of those draws gives weight to some sample of every event.
    """

    def __init__(
        self,
        posteriors: Sequence[Any],
        weights: SampleWeights,
        draws: Draws,
        bounds: MemoryBounds,
        templates: Sequence[str],
        sampled: Ranges | None = None,
    ) -> None:
        self.draws, self.bounds, self.sampled, self._weights = draws, bounds, sampled, weights
        self.names = [event_name(posterior, index) for index, posterior in enumerate(posteriors)]
        self.samples = {
            template: [
                Mixture(
                    terms.score[inside],
                    terms.precision[inside],
                    np.where(terms.log_weight > -np.inf, terms.log_excess, LOG_ZERO)[inside],
                )
                for terms, inside in zip(
                    catalog_terms(posteriors, template), weights.events.inside, strict=True
                )
            ]
            for template in templates
        }
        self.events: dict[str, list[DrawnMixture]] = {template: [] for template in templates}
        self._excluded = np.zeros((0, len(posteriors)), dtype=bool)
        self._recent: tuple[list[int], Batch] | None = None

    @property
    def count(self) -> int:
        return len(self._excluded)

    @property
    def possible(self) -> np.ndarray:
        return np.logical_not(self._excluded.any(axis=1))

    def batch(self, indices: Sequence[int] | np.ndarray) -> Batch:
        """The events' sample weights at these draws."""
        if self._recent is None or self._recent[0] != list(indices):
            self._recent, layout = None, self._weights.events.layout
            shares = np.empty((len(indices), self._weights.events.features.shape[1]), np.float32)
            log_means = np.empty((len(indices), len(self.names)))
            for row, draw in enumerate(self.draws.parameters(indices)):
                shares[row], log_means[row] = self._weights.at(draw)
            by_event = [shares[:, layout.slots(event)] for event in range(len(self.names))]
            self._recent = list(indices), Batch(by_event, log_means)
        return self._recent[1]

    def extend(self, count: int) -> None:
        """Evaluate more of the population's draws, until the table has ``count`` of them."""
        wide = self.bounds.doubled()
        sampled = self.sampled or wide
        # Bayes factors need A = 0 and A = 1, wherever the bounds are.
        mu = min(wide.mu[0], sampled.mu[0], 0.0), max(wide.mu[1], sampled.mu[1], 1.0)
        widest = max(wide.sigma[1], sampled.sigma[1])
        covered = {name: _covered(events, self.bounds) for name, events in self.samples.items()}
        added: dict[str, list[list[DrawnMixture]]] = {
            template: [[events[index]] if events else [] for index in range(len(self.names))]
            for template, events in self.events.items()
        }
        for start in range(self.count, count, BATCH):
            batch = self.batch(range(start, min(start + BATCH, count)))
            self._excluded = np.vstack([self._excluded, batch.log_means < LOG_ZERO / 2])
            self._check_support()
            for template, events in self.samples.items():
                limits = mu, widest, covered[template]
                for index, samples in enumerate(events):
                    found = compress_draws(samples, batch.weights[index], *limits)
                    added[template][index].append(found)
            del batch
        for template, batches in added.items():
            self.events[template] = []
            while batches:
                self.events[template].append(DrawnMixture.stacked(batches.pop(0)))

    def _check_support(self) -> None:
        if self.possible.mean() >= 1 - _LARGEST_SHARE_EXCLUDED:
            return
        shares = self._excluded.mean(axis=0)
        raise InputError(
            f"{self.names[int(shares.argmax())]}: none of its samples lies within the population, "
            f"at {shares.max():.0%} of the draws. Leave out an event that is not of this "
            "population, with --ignore, or check the models and their limits."
        )


def _covered(events: Sequence[Mixture], bounds: MemoryBounds) -> float:
    """How far from 0 one amplitude for all events could lie, whichever signs the weights favour."""
    score = sum(np.abs(event.score).mean() for event in events)
    precision = sum(event.precision.mean() for event in events) + 1e-100
    nearest = max(bounds.mu[0], -bounds.mu[1])
    return max(1.0, nearest, score / precision) + 6 / math.sqrt(precision)
