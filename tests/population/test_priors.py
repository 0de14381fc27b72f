import bilby
import numpy as np
import pytest
from scipy.stats import beta, kstest, norm

from bilby_memory_hier.core.errors import InputError
from bilby_memory_hier.core.joint.normalisation import HYPERPARAMETERS
from bilby_memory_hier.population.joint.hyperspace import Hyperspace
from bilby_memory_hier.population.priors import (
    WIDTH_SCALES,
    paper_priors,
    uniform_priors,
    with_shares,
)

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
    scales = WIDTH_SCALES | {"mu_memory": 1.0, "sigma_memory": 1.0}
    space, rng = Hyperspace(paper_priors(), {}, scales), np.random.default_rng(0)
    unit = rng.uniform(size=(1_000_000, 18))
    parameters, log_prior = space.at(np, unit)
    density = np.exp(log_prior)
    assert density.mean() == pytest.approx(1, abs=0.02)
    rows = rng.choice(len(unit), 3000, p=density / density.sum())
    assert_table_1({name: values[rows] for name, values in parameters.items()})


def test_only_hyperparameters_can_be_fixed():
    assert (
        Hyperspace(paper_priors(), {"beta": 2}, {}).table(np.full((3, 17), 0.5))["beta"].eq(2).all()
    )
    with pytest.raises(InputError, match="Cannot fix lam_0"):
        Hyperspace(paper_priors(), {"lam_0": 0.5}, {})


def test_other_priors_have_bilbys_values_and_their_own_slopes_under_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    priors = {f"f_{order}": bilby.prior.DirichletElement(order, 4, "f_") for order in (2, 0, 1)}
    priors |= {"a": bilby.prior.Gaussian(1, 2), "b": bilby.prior.LogUniform(1, 50), "c": 3.0}
    space = Hyperspace(priors, {}, {"b": 1.0})
    unit = np.random.default_rng(0).uniform(size=(4000, 5))
    table = space.table(unit)
    for name in ("f_0", "f_1", "f_2"):
        assert kstest(table[name], beta(1, 3).cdf).pvalue > 1e-3
    np.testing.assert_allclose(table["a"], norm.ppf(unit[:, 3], 1, 2))
    np.testing.assert_allclose(table["b"], 50 ** unit[:, 4])

    def traced(point):
        values = space.at(jax.numpy, point)[0]
        return jax.numpy.array([values[name] for name in space.names])

    np.testing.assert_allclose(jax.jit(traced)(unit[0]), table[space.names].iloc[0])
    above, below = (space.table(unit[0] + h * np.eye(5))[space.names] for h in (1e-6, -1e-6))
    slopes = jax.jit(jax.jacrev(traced))(unit[0])
    np.testing.assert_allclose(slopes.T, (above - below) / 2e-6, rtol=1e-5, atol=1e-6)
