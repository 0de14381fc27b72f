"""The paper's forecast (Eqs. 25 to 28), from today's half-widths alone.

A catalog's half-width of A grows with its estimate of sigma^2 and depends on nothing else
that is random. So its median and band over catalogs follow from three values of that
estimate, with no draws. Eq. 25 gives a negative estimate half of the time, which counts as
zero: the median is then exactly Eq. 26a.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv, ndtr

from ..core.quadrature.gaussian_sum import GaussianSum
from ..core.quadrature.posterior import Level
from ..files.fit_summary import Recipe

# A catalog's estimate of sigma^2 for each curve, in units of that estimate's error.
_ESTIMATES: dict[Level, float] = {"median": 0.0, "lower": -1.0, "upper": 1.0}
_LEVELS = (np.arange(500) + 0.5) / 500


def recipe_forecast(
    mu_half_width: float,
    variance_half_width: float,
    n_events: int,
    rates: Sequence[float],
    cover: Sequence[int] = (),
) -> Recipe:
    """The 68% half-width of a new event's A against catalog size, and where it falls to 1.

    The curve reaches the sizes in ``cover`` too.
    """
    # Unrounded, 100 * 1.1**2 is just over 121.
    crossing = max(1.0, round(n_events * mu_half_width**2, 9))
    span = [n_events, max(1.0, crossing / 4), 4 * crossing, *cover]
    sizes = np.geomspace(min(span), max(span), 40).tolist()
    curve = {
        key: [
            _half_width(
                mu_half_width * math.sqrt(n_events / size),
                variance_half_width * n_events / size,
                deviations,
            )
            for size in sizes
        ]
        for key, deviations in _ESTIMATES.items()
    }
    return {
        "mu_half_width": mu_half_width,
        "variance_half_width": variance_half_width,
        "n_events": n_events,
        "sizes": sizes,
        "half_width": curve,
        "events_needed": math.ceil(crossing),
        "years": [math.ceil(crossing) / rate for rate in rates],
        "no_answer": None,
    }


def _half_width(mu_error: float, variance_error: float, deviations: float) -> float:
    """The half-width of A, if sigma^2 is estimated at ``deviations`` times its error.

    sigma^2 then has the inverse gamma distribution of Eqs. 27 and 28.
    """
    if deviations <= 0:
        return mu_error
    alpha = 2 + deviations**2
    variances = deviations * variance_error * (alpha - 1) / gammaincinv(alpha, _LEVELS)
    amplitude = GaussianSum(np.zeros(len(_LEVELS)), np.sqrt(mu_error**2 + variances))
    return amplitude.quantile(ndtr(1), guess=mu_error)
