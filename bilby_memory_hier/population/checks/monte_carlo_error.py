"""How far the headline numbers would move if each event's samples were drawn again.

To first order, an error ``e(theta)`` in the log likelihood moves the quantile ``x_q`` by::

    -Cov_posterior(1[x < x_q], e) / p(x_q)

and an event's ``e`` is a sum of independent parts, ``F_s(theta) / sum F(theta)``, one a sample.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.quadrature.mixture import Mixture, parabolas
from ...core.quadrature.posterior import LEVELS, MU, PARAMETERS, SIGMA
from ...files.fit_summary import SamplerDiagnostics

# The covariance is summed over equally likely cells of the posterior.
_SIGMA_STRATA, _MU_STRATA = 8, 12
_LEVELS = np.array(list(LEVELS.values()))


def event_variances(events: Sequence[Mixture], draws: pd.DataFrame) -> np.ndarray:
    """Each event's part of each quantile's variance, as (events, PARAMETERS, LEVELS)."""
    values = draws[list(PARAMETERS)].to_numpy()
    below = values[:, :, None] < np.quantile(values, _LEVELS, axis=0).T
    response = (below - below.mean(axis=0)) * _inverse_densities(draws) / len(draws)
    mu, sigma = draws[MU].to_numpy(), draws[SIGMA].to_numpy()
    strata = []
    for rows in np.array_split(np.argsort(sigma), min(_SIGMA_STRATA, len(draws))):
        cells = np.array_split(rows[np.argsort(mu[rows])], min(_MU_STRATA, len(rows)))
        powers = np.array([mu[cell].mean() for cell in cells])[:, None] ** np.arange(3)
        weights = np.array([response[cell].sum(axis=0).ravel() for cell in cells]).T
        strata.append((np.mean(sigma[rows] ** 2), powers, weights))

    variances = []
    for event in events:
        effect = np.zeros((response[0].size, len(event.score)))
        for variance, powers, weights in strata:
            log_share = powers @ parabolas(event, variance)
            share = np.exp(np.maximum(log_share - log_share.max(axis=1, keepdims=True), -100.0))
            effect += (weights / share.sum(axis=1)) @ share
        variances.append((effect**2).sum(axis=1))
    return np.reshape(variances, (len(events), *response[0].shape))


def sampler_variances(draws: pd.DataFrame, found: SamplerDiagnostics) -> np.ndarray:
    """``q (1 - q) / (n p(x_q)^2)``: the variance of quantiles taken from a sampler's draws."""
    each = found.get("effective_samples")
    effective = min(each[MU], each[SIGMA]) if each else found["min_effective_samples"]
    return _LEVELS * (1 - _LEVELS) * _inverse_densities(draws) ** 2 / max(1.0, effective)


def _inverse_densities(draws: pd.DataFrame) -> np.ndarray:
    step = 0.04
    low, high = (
        np.quantile(draws[list(PARAMETERS)], _LEVELS + sign * step, axis=0).T for sign in (-1, 1)
    )
    return (high - low) / (2 * step)
