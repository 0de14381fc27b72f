import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

from bilby_memory_hier.core.event_amplitude import event_amplitude
from bilby_memory_hier.core.quadrature.compression import compress
from bilby_memory_hier.core.quadrature.mixture import Mixture
from bilby_memory_hier.core.quadrature.posterior import LEVELS


def terms(mean, std, log_weight=0.0):
    mean, std, log_weight = np.broadcast_arrays(np.atleast_1d(mean), std, log_weight)
    return Mixture(mean / std**2, std**-2.0, log_weight.astype(float))


def random_terms(seed, typical):
    rng = np.random.default_rng(seed)
    std = typical * np.exp(rng.normal(size=300))
    std[:3] = 1e15, 1e9, 1e5
    ratio = rng.choice([-1, 1], 300, p=[0.3, 0.7]) * rng.uniform(0, 4) + 0.3 * rng.normal(size=300)
    log_weight = 500 + rng.normal(size=300)
    log_weight[5] = -np.inf
    return terms(ratio * std, std, log_weight)


@pytest.mark.parametrize("bounds", [(-100, 100), (-3, 0.5), (20, 30), (-30, -29.9)])
@pytest.mark.parametrize("seed, typical", [(0, 44), (1, 5), (2, 1)])
def test_the_posterior_is_the_sum_of_the_samples_likelihoods(seed, typical, bounds):
    samples = random_terms(seed, typical)
    grid = np.sinh(np.linspace(*np.arcsinh(bounds), 4001))
    logs = samples.log_weight + grid[:, None] * (
        samples.score - grid[:, None] * samples.precision / 2
    )
    density = np.exp(logsumexp(logs, axis=1) - logs.max())
    below = integrate.cumulative_trapezoid(density, grid, initial=0)
    below /= below[-1]
    weighing = Mixture(*(column[np.isfinite(samples.log_weight)] for column in samples))
    for compressed in (None, compress(weighing, bounds, 100)):
        found = event_amplitude(samples, bounds, compressed)
        for key, level in LEVELS.items():
            assert np.interp(found["amplitude"][key], grid, below) == pytest.approx(level, abs=2e-5)
        assert 1 - found["probability_positive"] == pytest.approx(
            np.interp(0, grid, below), abs=2e-5
        )


@pytest.mark.parametrize(
    "mean, std, bounds",
    [(63.7, 1e-3, (-3e14, 3e14)), (500, 10, (-100, 100)), (-500, 10, (-100, 100)), (2, 3, (0, 9))],
)
def test_one_sample_gives_a_truncated_gaussian(mean, std, bounds):
    found = event_amplitude(terms(mean, std), bounds)["amplitude"]
    exact = stats.truncnorm(*(np.array(bounds) - mean) / std, mean, std)
    for key, level in LEVELS.items():
        assert exact.cdf(found[key]) == pytest.approx(level, abs=1e-4)


def test_the_posterior_favours_the_samples_that_memory_fits_best():
    """Fig. 1's whisker counts each sample alike, and has a negative median here."""
    found = event_amplitude(terms([-2, -2, 16], [4, 4, 4]), (-100, 100))
    assert found["amplitude"]["median"] == pytest.approx(16, abs=0.01)
    assert found["probability_positive"] > 0.999


@pytest.mark.parametrize("distance, told", [(1.5, True), (-1.5, True), (0.15, False)])
def test_the_balance_is_told_only_where_the_lobes_are_apart(distance, told):
    rng = np.random.default_rng(0)
    sign = rng.choice([-1, 1], 20_000)
    ratio = sign * distance + 0.3 * rng.normal(size=len(sign))
    found = event_amplitude(terms(9 * ratio, 9, np.where(sign > 0, np.log(4), 0)), (-100, 100))
    assert found["signs_told"] is told
    counted = 0.6 * (2 * stats.norm.cdf(abs(distance) / 0.3) - 1)
    assert found["sign_balance"] == pytest.approx(counted, abs=0.02)
