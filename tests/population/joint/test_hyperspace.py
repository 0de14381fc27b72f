import jax
import numpy as np
import pytest
from bilby.core import prior as priors
from scipy import stats

from bilby_memory_hier import InputError
from bilby_memory_hier.core.joint.backends import use_double_precision
from bilby_memory_hier.population.joint.hyperspace import Hyperspace

UNIT = np.random.default_rng(0).uniform(size=(40_000, 8))
COVARIANCES = [[[1, 0.8], [0.8, 2]], [[0.5, 0], [0, 0.5]]]


def above_slope(reference, slope):
    return {"minimum": slope, "maximum": 40}


def mixture(**options):
    both = priors.MultivariateGaussianDist(
        ["a", "b"], 2, mus=[[0, 1], [3, 0]], covs=COVARIANCES, weights=[0.7, 0.3], **options
    )
    return {name: priors.MultivariateGaussian(both, name) for name in "ab"}


def every_kind():
    shares = {f"s{i}": priors.DirichletElement(i, 4, "s") for i in range(3)}
    return shares | {
        "upper": priors.ConditionalUniform(above_slope, minimum=0, maximum=40),
        "slope": priors.LogUniform(0.1, 30),
        "mean": priors.TruncatedGaussian(1, 2, -1, 9),
    }


def test_values_are_bilbys_and_jax_follows_without_a_callback_for_each():
    use_double_precision()
    space = Hyperspace(every_kind(), {}, {})
    point = UNIT[0, :6]
    expected = priors.ConditionalPriorDict(every_kind()).rescale(space.names, point)
    np.testing.assert_allclose(space.table(point[None]).iloc[0], expected, rtol=1e-12)

    def values(xp, unit):
        found = space.at(xp, unit)[0]
        return xp.stack([found[name] for name in space.names])

    def traced(unit):
        return values(jax.numpy, unit)

    np.testing.assert_allclose(jax.jit(traced)(point), expected, rtol=1e-4)
    slopes = [(values(np, point + h) - values(np, point - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(jax.jit(jax.jacfwd(traced))(point).T, slopes, rtol=0.02, atol=1e-5)
    assert str(jax.make_jaxpr(traced)(point)).count("pure_callback") == 1


def test_a_joint_prior_with_bounds():
    space = Hyperspace(mixture(bounds=[(0, np.inf), (-np.inf, np.inf)]), {}, {})
    values, log_prior = space.at(np, UNIT[:, :2])
    weights = np.exp(log_prior)
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert np.average(values["a"] * values["b"], weights=weights) == pytest.approx(0.56, abs=0.06)
    assert np.exp(space.log_allowed_share) == pytest.approx(0.35 + 0.3, abs=0.01)
    normal = np.array(stats.norm.ppf(UNIT[:5, :2]))
    point = np.array([values["a"][:5], values["b"][:5]]).T
    density = 0.7 * stats.multivariate_normal([0, 1], COVARIANCES[0]).pdf(point)
    density += 0.3 * stats.multivariate_normal([3, 0], COVARIANCES[1]).pdf(point)
    assert np.ptp(log_prior[:5] - np.log(density) - (normal**2).sum(axis=1) / 2) < 1e-10


@pytest.mark.parametrize(
    "given, fixed, message",
    [
        ({"a": mixture()["a"]}, {}, "must be given for each"),
        (mixture(), {"a": 1}, "Cannot fix a"),
        ({"x": priors.Uniform(0, np.inf)}, {}, "flat without end"),
        ({"x": priors.Uniform(0, 1)}, {"x": 1}, "nothing to sample"),
        ({"x": priors.Uniform(0, 1), "y": priors.Constraint(0, 1)}, {}, "nothing computes"),
        ({"x": priors.Uniform(0, 1), "z": priors.Constraint(5, 6)}, {}, "Only 0 of"),
        ({"upper": every_kind()["upper"]}, {}, "depend on each other, or on missing"),
    ],
)
def test_priors_that_cannot_be_sampled_are_named(given, fixed, message):
    with pytest.raises(InputError, match=message):
        space = Hyperspace(given, fixed, {}, lambda p: p | {"z": p["x"]})
        space.draw(5, np.random.default_rng(0))
