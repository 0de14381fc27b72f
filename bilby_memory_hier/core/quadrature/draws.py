"""Events' likelihoods under many draws of a population, which differ only in their weights.

Draw d gives event i the likelihood ``L_id = sum_k shares_dk term_k``, so all the draws cost one
set of exponentials and a matrix product. That product runs in single precision: each ``log L_id``
is good to about 1e-6.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .mixture import Mixture, even_slices, parabolas, scaled_exponentials

# The product of two numbers this small is still normal in single precision, and so not slow.
_LOG_LEAST = -43.0
_NODES_AT_ONCE = 256


class DrawnMixture(NamedTuple):
    """``shares`` is (draws, terms), and each term's largest share is 1."""

    terms: Mixture
    shares: np.ndarray

    @classmethod
    def of(cls, terms: Mixture, weights: np.ndarray) -> "DrawnMixture":
        largest = np.maximum(weights.max(axis=0), 1e-300)
        shares = np.maximum(weights / largest, np.exp(_LOG_LEAST)).astype(np.float32)
        return cls(terms._replace(log_weight=terms.log_weight + np.log(largest)), shares)

    @classmethod
    def stacked(cls, batches: Sequence["DrawnMixture"]) -> "DrawnMixture":
        """All the draws of batches that have the same terms, but for their scales."""
        scale = np.max([batch.terms.log_weight for batch in batches], axis=0)
        weights = [batch.shares * np.exp(batch.terms.log_weight - scale) for batch in batches]
        return cls.of(batches[0].terms._replace(log_weight=scale), np.vstack(weights))

    def log_likelihoods(self, mu: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two parts of ``log L``: one for each node, and one for each node and draw."""
        coefficients = parabolas(self.terms, sigma[:, None] ** 2)
        peaks, values = scaled_exponentials(coefficients, mu, _LOG_LEAST, np.float32)
        return peaks, np.log(values @ self.shares.T)


def draw_log_likelihoods(
    events: Sequence[DrawnMixture], mu: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    """The log of the product over events, as (draws, mu, sigma)."""
    table = np.empty((len(events[0].shares), len(mu), len(sigma)))
    for columns in even_slices(len(sigma), _NODES_AT_ONCE // len(mu)):
        nodes = len(mu) * len(sigma[columns])
        common, own = np.zeros(nodes), np.zeros((nodes, len(table)))
        for event in events:
            peaks, logs = event.log_likelihoods(mu, sigma[columns])
            common += peaks
            own += logs
        table[:, :, columns] = (own.T + common).reshape(len(table), len(mu), -1)
    return table


def catalog_log_likelihoods(
    events: Sequence[DrawnMixture],
    log_weights: np.ndarray,
    combine: Callable[[np.ndarray], np.ndarray],
    mu: np.ndarray,
    sigma: np.ndarray,
) -> np.ndarray:
    """The log of the weighted sum over draws, for each catalog, as (catalogs, mu, sigma).

    ``combine`` forms the catalogs' log likelihoods from the events', along the first axis.
    """
    parts = []
    for columns in even_slices(len(sigma), _NODES_AT_ONCE // len(mu)):
        common = np.empty((len(events), len(mu) * len(sigma[columns])))
        own = np.empty((*common.shape, len(log_weights)), dtype=np.float32)
        for index, event in enumerate(events):
            common[index], own[index] = event.log_likelihoods(mu, sigma[columns])
        totals = combine(own)
        totals += (log_weights - log_weights.max()).astype(np.float32)
        largest = totals.max(axis=2)
        totals -= largest[:, :, None]
        np.exp(np.maximum(totals, _LOG_LEAST, out=totals), out=totals)
        logs = combine(common) + largest + np.log(totals.sum(axis=2)) + log_weights.max()
        parts.append(logs.reshape(len(logs), len(mu), -1))
    return np.concatenate(parts, axis=2)
