"""How far the headline numbers would move if each event's samples were drawn again.

To first order, an error ``e(theta)`` in the log likelihood moves the quantile ``x_q`` by::

    -Cov_posterior(1[x < x_q], e) / p(x_q)

and an event's ``e`` is a sum of independent parts, ``F_s(theta) / sum F(theta)``, one a sample.
In a joint fit, theta includes the population.
"""

import numpy as np
import pandas as pd

from ...core.quadrature.posterior import LEVELS, MU, PARAMETERS, SIGMA
from ..memory_fit import MemoryFit

# The covariance is summed over equally likely cells of the posterior.
_SIGMA_STRATA, _MU_STRATA = 8, 12
_LEVELS = np.array(list(LEVELS.values()))


def event_variances(fit: MemoryFit) -> np.ndarray:
    """Each event's part of each quantile's variance, as (events, PARAMETERS, LEVELS)."""
    draws = fit.samples
    values = draws[list(PARAMETERS)].to_numpy()
    below = values[:, :, None] < np.quantile(values, _LEVELS, axis=0).T
    response = (below - below.mean(axis=0)) * _inverse_densities(draws) / len(draws)
    mu, sigma = draws[MU].to_numpy(), draws[SIGMA].to_numpy()
    cells = [
        cell
        for rows in np.array_split(np.argsort(sigma), _SIGMA_STRATA)
        for cell in np.array_split(rows[np.argsort(mu[rows])], _MU_STRATA)
    ]
    means, variances = (np.array([x[cell].mean() for cell in cells]) for x in (mu, sigma**2))
    # A stratum shares one width, which makes its factors cheap.
    widths = np.repeat(variances.reshape(_SIGMA_STRATA, -1).mean(axis=1), _MU_STRATA) ** 0.5
    weights = np.array([response[cell].sum(axis=0).ravel() for cell in cells]).T
    found = [((weights @ shares) ** 2).sum(axis=1) for shares in fit.sample_shares(means, widths)]
    return np.reshape(found, (len(found), *response[0].shape))


def _inverse_densities(draws: pd.DataFrame) -> np.ndarray:
    step = 0.04
    low, high = (
        np.quantile(draws[list(PARAMETERS)], _LEVELS + sign * step, axis=0).T for sign in (-1, 1)
    )
    return (high - low) / (2 * step)
