"""An event's likelihood as a weighted sum of memory factors, over a grid of (mu, sigma).

At a fixed variance ``v = sigma**2``, log F is a parabola in mu::

    log F = [v z^2 / (1 + v rho^2) - log(1 + v rho^2)] / 2
            + mu z / (1 + v rho^2) - mu^2 rho^2 / (2 (1 + v rho^2))

so a whole row of the grid costs one matrix product and one exponential per term.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

# Doubles in one working array: it stays in a core's own cache.
_BLOCK = 2**16
# Exponentials that underflow are slow, and terms this far down change no digit of a sum.
_NEGLIGIBLE = -100.0
_PADDING_LOG_WEIGHT = -1e300


class Mixture(NamedTuple):
    """``L(mu, sigma) = sum_k exp(log_weight_k) F(score_k, precision_k; mu, sigma)``."""

    score: np.ndarray
    precision: np.ndarray
    log_weight: np.ndarray

    def shares(self) -> np.ndarray:
        """Each term's share of the likelihood at (0, 0), where there is no memory."""
        weight = np.exp(self.log_weight - self.log_weight.max())
        return weight / weight.sum()

    def relative_terms(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """The terms at pairs of values, as (pairs, terms), over the largest at each pair."""
        terms = np.empty((len(mu), len(self.score)))
        for width in np.unique(sigma):
            rows = sigma == width
            terms[rows] = scaled_exponentials(parabolas(self, width**2), mu[rows], _NEGLIGIBLE)[1]
        return terms


def content_order(events: Sequence[Mixture]) -> np.ndarray:
    """An order of the events that depends on neither their names nor the order of their terms."""
    moments = [
        np.stack([each.precision, each.score**2, (each.score + np.sqrt(each.precision)) ** 2])
        @ each.shares()
        for each in events
    ]
    return rounded_order(np.array(moments))


def rounded_order(keys: np.ndarray) -> np.ndarray:
    """The order of the rows of positive keys, blind to the rounding errors of their sums."""
    return np.lexsort(np.log(keys.T[::-1] + 1e-300).round(7))


def parabolas(terms: Mixture, variance: np.ndarray | float) -> np.ndarray:
    """The coefficients of 1, mu and mu^2 in each term's logarithm, along a first axis."""
    spread = 1 + variance * terms.precision
    slope = terms.score / spread
    constant = terms.log_weight + (variance * terms.score * slope - np.log(spread)) / 2
    return np.stack([constant, slope, terms.precision / (-2 * spread)])


def scaled_exponentials(
    coefficients: np.ndarray, mu: np.ndarray, floor: float, dtype: type = float
) -> tuple[np.ndarray, np.ndarray]:
    """The largest of the terms' parabolas, and ``exp(parabola_k(mu) - largest)``.

    Coefficients of shape (3, ..., terms) give a row for each mu and each index between.
    """
    exponent = mu[:, None] ** np.arange(3) @ coefficients.reshape(3, -1)
    exponent = exponent.reshape(-1, coefficients.shape[-1])
    peak = exponent.max(axis=1)
    exponent -= peak[:, None]
    exponent = np.maximum(exponent, floor, out=exponent).astype(dtype, copy=False)
    return peak, np.exp(exponent, out=exponent)


def log_sum_parabolas(coefficients: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """``log sum_k exp(parabola_k(mu))``: shape (3, ..., terms) in, (len(mu), ...) out."""
    _, *rest, terms = coefficients.shape
    result = np.empty((len(mu), *rest))
    for rows in even_slices(len(mu), _BLOCK // coefficients[0].size):
        peak, values = scaled_exponentials(coefficients, mu[rows], _NEGLIGIBLE)
        result[rows] = (peak + np.log(values @ np.ones(terms))).reshape(-1, *rest)
    return result


class MixtureSet:
    """Many events' likelihoods, packed so that small ones are evaluated together."""

    def __init__(self, mixtures: Sequence[Mixture]) -> None:
        self._size = len(mixtures)
        self.precisions = np.array([mixture.precision.max() for mixture in mixtures])
        lengths = np.array([len(mixture.score) for mixture in mixtures])
        order = np.argsort(-lengths, kind="stable")
        self._packs = []
        start = 0
        while start < self._size:
            events = order[start : start + max(1, _BLOCK // (64 * lengths[order[start]]))]
            self._packs.append((events, _pack([mixtures[event] for event in events])))
            start += len(events)

    def log_likelihoods(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Each event's log likelihood ratio to no memory, of shape (events, mu, sigma)."""
        table = np.empty((self._size, len(mu), len(sigma)))
        for events, terms in self._packs:
            for rows in even_slices(len(sigma), _BLOCK // (8 * terms.score.size)):
                values = log_sum_parabolas(parabolas(terms, sigma[rows, None] ** 2), mu)
                table[events, :, rows] = values.transpose(1, 0, 2)
        return table


def _pack(mixtures: Sequence[Mixture]) -> Mixture:
    """Arrays of shape (events, 1, terms); the longest mixture comes first."""
    packed = np.zeros((3, len(mixtures), 1, len(mixtures[0].score)))
    packed[2] = _PADDING_LOG_WEIGHT
    for row, mixture in enumerate(mixtures):
        packed[:, row, 0, : len(mixture.score)] = mixture
    return Mixture(*packed)


def even_slices(length: int, most: int) -> Iterator[slice]:
    """Slices of about equal size, none longer than ``most``, that cover a range."""
    step = math.ceil(length / math.ceil(length / max(1, most)))
    return (slice(start, start + step) for start in range(0, length, step))
