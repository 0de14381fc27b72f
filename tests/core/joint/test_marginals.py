import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from bilby_memory_hier.core.joint.marginals import marginal_densities
from bilby_memory_hier.population import simulate
from tests.population.joint.builders import POINT


def test_marginals_match_draws_from_the_population():
    sources = simulate._draw_population(POINT, np.random.default_rng(0))
    sources |= {"a": sources["a_2"], "cos_tilt": sources["cos_tilt_1"]}
    curves = marginal_densities([POINT])
    assert set(curves) == {"mass_1", "mass_ratio", "a", "cos_tilt", "redshift"}
    for name, (grid, (density,)) in curves.items():
        cumulative = cumulative_trapezoid(density, grid, initial=0)
        drawn = np.searchsorted(np.sort(sources[name]), grid) / len(sources[name])
        assert cumulative[-1] == pytest.approx(1, abs=5e-3), name
        assert np.abs(cumulative - drawn).max() < 0.012, name
