"""The chains' target is the exact posterior, whatever guides them."""

from types import SimpleNamespace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from bilby.core.prior import Constraint, Uniform
from scipy import stats
from scipy.special import ndtr
from tqdm import tqdm

from bilby_memory_hier.core.joint.backends import use_double_precision
from bilby_memory_hier.population.joint.chains import Chains
from bilby_memory_hier.population.joint.checkpoint import Checkpoint
from bilby_memory_hier.population.joint.guide import Guide
from bilby_memory_hier.population.joint.hyperspace import Hyperspace
from bilby_memory_hier.population.joint.jumps import Jumps, StudentMixture
from bilby_memory_hier.population.joint.posterior import Posterior


def gaussian(mean, width):
    return SimpleNamespace(log_likelihood=lambda p: -(((p["x"] - mean) / width) ** 2) / 2)


def test_a_wrong_guide_wrong_jumps_and_a_constraint_leave_the_posterior_exact():
    """x is N(0.5, 0.1) and y is flat below 0.6. The guide has x at 0.56."""
    use_double_precision()
    priors = {"x": Uniform(0, 1), "y": Uniform(0, 1), "twice": Constraint(-1, 1.2)}
    space = Hyperspace(priors, {}, {}, lambda p: p | {"twice": 2 * p["y"]})
    rng, blocks = np.random.default_rng(0), [np.array([0]), np.array([1])]
    pilot = rng.normal([0.3, -1], [0.3, 1], (100, 2))
    chains = Chains(
        Posterior(gaussian(0.5, 0.1), space, blocks),
        Checkpoint(None, "", np.zeros(0)),
        seed=0,
        target_acceptance=0.7,
        guide=Guide(gaussian(0.56, 0.13), space, pilot),
        positions=np.zeros((2, 2)),
        metric=np.diag([0.1, 1.0]),
        log_step=-1.0,
        jumps=Jumps(blocks, pilot, np.cov(pilot.T), rng),
    )
    draws = chains.advance("test", 1200, tqdm(disable=True), exact=True)
    x, y = ndtr(np.vstack(list(draws.points))).T
    assert 0.4 < draws.accepted.mean() < 0.8 and draws.jumped.mean() > 0.3
    assert not draws.divergent.any()
    # Kolmogorov's test at 1%, for the effective number of draws. The guide's own distance is 0.2.
    for values, exact in ((x, stats.norm(0.5, 0.1)), (y, stats.uniform(0, 0.6))):
        limit = 1.63 / np.sqrt(array_stats.ess(values.reshape(2, -1)))
        assert stats.kstest(values, exact.cdf).statistic < limit < 0.08
    np.testing.assert_allclose(draws.log_likelihoods.ravel(), -50 * (x - 0.5) ** 2, atol=1e-12)


def test_a_mixture_draws_from_its_own_density_and_finds_two_peaks():
    rng = np.random.default_rng(1)
    points = np.vstack([rng.normal([-3, 0], 0.3, (300, 2)), rng.normal([2, 1], 1, (700, 2))])
    mixture = StudentMixture.fit(points, np.cov(points.T), rng)
    parts = zip(mixture.shares, mixture.means, mixture.scales, strict=True)
    density = sum(w * stats.multivariate_t(m, scale, df=8).pdf(points) for w, m, scale in parts)
    assert np.ptp(mixture.log_density(points) - np.log(density)) < 1e-10
    drawn = mixture.draw(40_000, rng)
    assert (drawn[:, 0] < -1.5).mean() == pytest.approx(0.3, abs=0.03)
    offsets = mixture.means - mixture.shares @ mixture.means
    within = np.tensordot(mixture.shares, mixture.scales, 1) * 8 / 6
    np.testing.assert_allclose(np.cov(drawn.T), within + offsets.T * mixture.shares @ offsets, 0.04)
