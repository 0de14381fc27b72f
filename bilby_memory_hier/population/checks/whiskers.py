"""The paper's Fig. 1: how each analysis' samples spread in mu_s, in sigma_s and in A."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...core.quadrature.gaussian_sum import GaussianSum
from ...core.quadrature.mixture import Mixture
from ...files.fit_summary import Whiskers

WHISKER_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class WhiskerTable(NamedTuple):
    """One row for each analysis. An event's first row is the analysis that was fitted."""

    name: np.ndarray
    model: np.ndarray
    levels: np.ndarray  # (analyses, WHISKER_KINDS, WHISKER_LEVELS)

    def of_event(self, name: str) -> list[Whiskers]:
        rows = self.name == name
        return [
            {"model": model, "mean": mean, "std": std, "amplitude": amplitude}
            for model, (mean, std, amplitude) in zip(
                self.model[rows].tolist(), self.levels[rows].tolist(), strict=True
            )
        ]


def whisker_table(analyses: Iterable[tuple[str, str, Mixture]]) -> WhiskerTable:
    """Make the quantiles of Fig. 1 from each analysis' event name, model and samples."""
    rows = [(name, model, _whiskers(samples)) for name, model, samples in analyses]
    return WhiskerTable(*map(np.array, zip(*rows, strict=True)))


def _whiskers(samples: Mixture) -> np.ndarray:
    """The quantiles of mu_s, of sigma_s, and of a draw from N(mu_s, sigma_s)."""
    both = np.array([samples.score / samples.precision, samples.precision**-0.5])
    shares = samples.shares()
    # Weights that differ only by rounding are equal.
    if np.ptp(shares) > 1e-6 * shares.max():
        means, stds = np.quantile(both, WHISKER_LEVELS, 1, weights=shares, method="inverted_cdf").T
    else:
        means, stds = np.quantile(both, WHISKER_LEVELS, 1).T
    # What one Gaussian would give is a good start for the search.
    width = np.hypot(stds[2], (means[3] - means[1]) / 1.35)
    guesses = means[2] + width * np.array([-1.7, -0.66, 0, 0.66, 1.7])
    draws = GaussianSum(both[0], both[1], shares)
    return np.array([means, stds, list(map(draws.quantile, WHISKER_LEVELS, guesses))])
