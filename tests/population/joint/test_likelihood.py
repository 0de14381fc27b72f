import pickle

import gwpopulation
import jax
import numpy as np
import pytest
from gwpopulation.vt import ResamplingVT

from bilby_memory_hier import InputError, MemoryLikelihood, joint_likelihood
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.core.joint.engines import CompiledEngine
from bilby_memory_hier.population.models import paper_models
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population.joint import transcription
from tests.population.joint.builders import POINT, prior_draws

pytestmark = pytest.mark.both_gwpopulations

DIRECT = jax.jit(jax.value_and_grad(transcription.log_likelihood))
CORNERS = [
    {"sigma_memory": 0.0, "mu_memory": 1.0},
    {"sigma_chi": 0.01, "mu_chi": 0.7, "sigma_spin": 0.05, "mu_spin": -1.0, "xi_spin": 1 - 1e-12},
    {"sigpp_1": 0.05, "sigpp_2": 0.05, "lam_0": 1e-100, "lam_1": 0.5},
    {"alpha_1": 12.0, "alpha_2": -4.0, "beta": -2.0, "lamb": -10.0, "mu_memory": -100.0},
]


@pytest.fixture(scope="module")
def inputs():
    """One event is so loud that F overflows, and one lies partly outside the support."""
    events = simulate_catalog(6, 300, seed=3)
    events[1][STD] /= 300
    events[2].loc[:99, "mass_ratio"] = 0.02
    injections = simulate_injections(2000)
    injections["redshift"][:20] = 2.6
    return events, injections


def floats(tree):
    return {name: float(value) for name, value in tree.items()}


@pytest.mark.parametrize("thresholds", [(6, 24), (250, 24), (1e-3, 5000)])
def test_value_and_gradient_are_the_transcriptions(inputs, thresholds):
    options = dict(zip(["event_threshold", "selection_threshold"], thresholds, strict=True))
    likelihood = joint_likelihood(*inputs, **{} if thresholds == (6, 24) else options)
    data = transcription.prepare(*inputs)
    ours = jax.jit(jax.value_and_grad(likelihood.log_likelihood_ratio))
    for point in [POINT, *(POINT | corner for corner in CORNERS), *prior_draws(20, 3)]:
        expected, slopes = DIRECT(point, data, tuple(map(float, thresholds)))
        value, found = ours(point)
        assert value.dtype == np.float64
        assert [likelihood.log_likelihood_ratio(point), value] == pytest.approx(
            [float(expected)] * 2, 1e-10
        )
        assert floats(found) == pytest.approx(floats(slopes), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    "change, name, step",
    [
        ({"beta": -1.0}, "beta", 1e-7),
        ({"alpha_1": 1.0}, "alpha_1", 1e-7),
        ({"alpha_2": 1.0}, "alpha_2", 1e-7),
        ({"xi_spin": 0.0}, "xi_spin", 1e-7),
        ({"xi_spin": 1.0}, "xi_spin", -1e-7),
        ({"lam_1": 0.0}, "lam_1", 1e-8),
    ],
)
def test_gradients_where_the_transcription_has_none(quiet, change, name, step):
    likelihood, gradient = quiet
    point = POINT | change
    moved = likelihood.log_likelihood_ratio(point | {name: point[name] + step})
    slope = (moved - likelihood.log_likelihood_ratio(point)) / step
    found = floats(gradient(point))
    assert np.isfinite(list(found.values())).all()
    assert found[name] == pytest.approx(slope, rel=1e-4, abs=1e-5)


@pytest.fixture(scope="module")
def quiet():
    likelihood = joint_likelihood(simulate_catalog(4, 100), simulate_injections(500))
    return likelihood, jax.jit(jax.grad(likelihood.log_likelihood_ratio))


def test_other_transformations(quiet):
    likelihood, gradient = quiet

    def along(beta):
        return likelihood.log_likelihood_ratio(POINT | {"beta": beta})

    assert jax.vmap(along)(np.array([0.0, 2.0])) == pytest.approx([along(0), along(2)])
    assert jax.grad(along)(1.0) == pytest.approx(gradient(POINT | {"beta": 1.0})["beta"])
    curvature = (along(1.001) - 2 * along(1) + along(0.999)) / 1e-6
    assert jax.jit(jax.hessian(along))(1.0) == pytest.approx(curvature, rel=1e-4)
    traced = jax.jit(likelihood.ln_likelihood_and_variance)(POINT)
    assert traced == pytest.approx(likelihood.ln_likelihood_and_variance(POINT))
    assert pickle.loads(pickle.dumps(likelihood)).log_likelihood_ratio(POINT) == along(
        POINT["beta"]
    )


@pytest.mark.parametrize(
    "change",
    [{"lam_0": 0.6}, {"xi_spin": 1.1}, {"sigpp_1": -1.0}, {"sigma_chi": 0.0}, {"beta": np.nan}],
)
def test_impossible_hyperparameters_have_likelihood_zero(quiet, change):
    function = quiet[0].log_likelihood_ratio
    assert function(POINT | change) == -np.inf
    assert function(jax.tree.map(jax.numpy.asarray, POINT | change)) == -np.inf


def test_it_equals_the_general_likelihood_for_unequal_events(inputs):
    events, injections = inputs
    sizes = (300, 2, 200, 64, 65, 17)
    events = [frame[:size].copy() for frame, size in zip(events, sizes, strict=True)]
    events[0].loc[5, [MEAN, STD]] = np.nan
    fast = joint_likelihood(events, injections)
    selection = ResamplingVT(paper_models(), injections)
    general = MemoryLikelihood(events, paper_models(), selection_function=selection)
    assert isinstance(fast, MemoryLikelihood)
    expected = general.generate_extra_statistics(dict(POINT))
    assert fast.generate_extra_statistics(dict(POINT)) == pytest.approx(expected, rel=1e-6)
    assert fast.log_likelihood_ratio(POINT) == pytest.approx(
        general.log_likelihood_ratio(POINT), 1e-10
    )
    rates = []
    for likelihood in (fast, general):
        np.random.seed(0)
        rates.append(likelihood.generate_rate_posterior_sample(POINT))
    assert rates[0] == pytest.approx(rates[1], rel=1e-6)


def test_double_precision_on_the_jax_backend_whatever_the_default(inputs):
    expected = joint_likelihood(*inputs).log_likelihood_ratio(POINT)
    gwpopulation.set_backend("jax")
    jax.config.update("jax_enable_x64", False)
    try:
        likelihood = joint_likelihood(*inputs)
        found = jax.jit(likelihood.log_likelihood_ratio)(POINT)
    finally:
        gwpopulation.set_backend("numpy")
        jax.config.update("jax_enable_x64", True)
    assert found == pytest.approx(expected, rel=1e-13)
    assert isinstance(likelihood.model._engine, CompiledEngine) == (jax.default_backend() == "cpu")


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda frame: frame.assign(mass_1=1.4), "100% of the samples lie outside"),
        (lambda frame: frame.assign(prior=0.0), "row 0 has prior = 0.0"),
        (lambda frame: frame.assign(a_1=np.nan), "row 0 has a_1 = nan"),
        (lambda frame: frame.assign(**{STD: -1.0}), "sample 0 has"),
        (lambda frame: frame.drop(columns="prior"), "has no column prior"),
        (lambda frame: frame.drop(columns=MEAN), "has no column.*bilby_memory_reweight"),
        (lambda frame: frame[:0], "has no samples"),
    ],
)
def test_a_bad_event_is_named(inputs, damage, message):
    (first, second, *_), injections = inputs
    with pytest.raises(InputError, match=f"{second.attrs['name']}:? {message}"):
        joint_likelihood([first, damage(second)], injections)


def test_other_bad_input(inputs, quiet):
    events, injections = inputs
    with pytest.raises(InputError, match="no events"):
        joint_likelihood([], injections)
    with pytest.raises(InputError, match="total_generated = 5, but 2000 were found"):
        joint_likelihood(events, injections | {"total_generated": 5})
    with pytest.raises(InputError, match="flat arrays of one length"):
        joint_likelihood(events, injections | {"prior": injections["prior"][1:]})
    with pytest.raises(InputError, match="event threshold must be 0 or more"):
        joint_likelihood(events, injections, event_threshold=-1)
    with pytest.raises(InputError, match="needs the hyperparameters beta"):
        quiet[0].log_likelihood_ratio({k: v for k, v in POINT.items() if k != "beta"})
