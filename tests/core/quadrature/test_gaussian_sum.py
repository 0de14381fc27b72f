import numpy as np
import pytest
from scipy import stats

from bilby_memory_hier.core.quadrature.gaussian_sum import GaussianSum


@pytest.mark.parametrize("seed", range(20))
def test_quantiles_invert_the_distribution_at_any_mix_of_scales(seed):
    rng = np.random.default_rng(seed)
    width = 10 ** rng.uniform(-3, [1, 15][seed % 2], 7)
    mean, weight = rng.normal(size=7) * (width + 5), rng.dirichlet(np.ones(7))
    for level in (0.05, 0.5, 0.84):
        value = GaussianSum(mean, width, weight).quantile(level)
        assert weight @ stats.norm.cdf(value, mean, width) == pytest.approx(level, abs=1e-4)
