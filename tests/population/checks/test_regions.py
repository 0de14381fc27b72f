import numpy as np
import pytest

from bilby_memory_hier import fit_memory
from bilby_memory_hier.population.bounds import MemoryBounds
from bilby_memory_hier.population.checks.regions import ENCLOSED, grid_regions
from tests.population.memory_catalogs import (
    BruteForce,
    graded,
    plain_log_likelihood,
    simulated_catalog,
)

HYPOTHESES = {"general_relativity": 1.0, "no_memory": 0.0}


@pytest.mark.parametrize("std, mean", [(3, 1), (0.3, 1), (0.3, 0), (0.3, -1)])
def test_credible_levels_and_contours_match_brute_force(std, mean):
    catalog = simulated_catalog(0, 20, std, mean, samples=4, right_sign=0.9, scatter=0.1)
    fit = fit_memory(catalog)
    brute = BruteForce(
        catalog, graded(-100, 100, mean, std / 5, 500), graded(0, 100, 0, std / 5, 200)
    )
    log_likelihood = np.log(brute.mass / np.outer(*map(np.diff, brute.edges.values())) + 1e-300)
    contours, verdicts = grid_regions(fit)
    for threshold, enclosed in zip(contours.thresholds, ENCLOSED, strict=True):
        inside = brute.mass[log_likelihood > threshold].sum()
        assert 1 - inside == pytest.approx(1 - enclosed, rel=0.04)
    for name, mu in HYPOTHESES.items():
        at_point = plain_log_likelihood(catalog, np.array([mu]), [0])[0, 0] - brute.log_integral
        level = brute.mass[log_likelihood > at_point].sum()
        assert verdicts[name]["credible_level"] == pytest.approx(level, abs=0.01)
        assert verdicts[name]["allowed"] == (std > 1 or mu == mean)


def test_a_point_outside_the_prior_gets_no_verdict():
    fit = fit_memory(simulated_catalog(0, 9, 3, samples=2), MemoryBounds(mu=(0.5, 9)))
    verdicts = grid_regions(fit)[1]
    assert verdicts["no_memory"] == {"credible_level": None, "allowed": None}
    assert verdicts["general_relativity"]["allowed"]
