import bilby
import numpy as np
import pytest
from scipy.stats import beta, kstest

from bilby_memory_hier.core.errors import InputError
from bilby_memory_hier.core.joint.normalisation import HYPERPARAMETERS
from bilby_memory_hier.population.bounds import MemoryBounds
from bilby_memory_hier.population.joint.hyperspace import Hyperspace
from bilby_memory_hier.population.priors import paper_priors, uniform_priors, with_shares

# fmt: off
TABLE_1 = {
    "alpha_1": (-4, 12), "alpha_2": (-4, 12), "break_mass": (20, 50), "mpp_1": (5, 20),
    "sigpp_1": (0.05, 6), "mpp_2": (25, 60), "sigpp_2": (0.05, 10), "beta": (-2, 7),
    "lamb": (-10, 10), "xi_spin": (0, 1), "mu_spin": (-1, 1), "sigma_spin": (0.05, 10),
    "mu_chi": (0, 0.7), "sigma_chi": (0.01, 1), "mu_memory": (-100, 100), "sigma_memory": (0, 100),
}
# fmt: on


def assert_table_1(draws):
    assert set(draws) == set(HYPERPARAMETERS)
    for name, (low, high) in TABLE_1.items():
        assert kstest(draws[name], "uniform", (low, high - low)).pvalue > 1e-4, name
    for share in draws["lam_0"], draws["lam_1"], 1 - draws["lam_0"] - draws["lam_1"]:
        assert kstest(share, beta(1, 2).cdf).pvalue > 1e-4


def test_both_forms_are_table_1_with_a_flat_dirichlet():
    bilby.core.utils.random.seed(0)
    assert_table_1(with_shares(uniform_priors().sample(20_000)))
    assert_table_1(paper_priors().sample(20_000))
    assert {type(prior) for prior in uniform_priors().values()} == {bilby.prior.Uniform}


def test_the_samplers_cube_is_table_1():
    space, rng = Hyperspace(MemoryBounds(), {}), np.random.default_rng(0)
    unit = rng.uniform(size=(1_000_000, 18))
    parameters, log_prior = space.at(np, unit)
    density = np.exp(log_prior)
    assert density.mean() == pytest.approx(1, abs=0.02)
    rows = rng.choice(len(unit), 3000, p=density / density.sum())
    assert_table_1({name: values[rows] for name, values in parameters.items()})


def test_only_hyperparameters_can_be_fixed():
    assert Hyperspace(MemoryBounds(), {"beta": 2}).table(np.full((3, 17), 0.5))["beta"].eq(2).all()
    with pytest.raises(InputError, match="Cannot fix lam_0"):
        Hyperspace(MemoryBounds(), {"lam_0": 0.5})
