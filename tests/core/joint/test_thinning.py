import array_api_strict
import numpy as np
import pytest

from bilby_memory_hier.core.joint import thinning
from bilby_memory_hier.core.joint.model import JointModel
from bilby_memory_hier.population.joint.inputs import joint_problem
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population.joint.builders import POINT

NEARBY = [{name: scale * value for name, value in POINT.items()} for scale in (0.9, 0.97, 1.05)]


@pytest.fixture(scope="module")
def whole():
    """Both penalties act."""
    problem = joint_problem(simulate_catalog(6, 2000), simulate_injections(20_000), 400, 2000)
    return JointModel(problem)


def thinned(whole, size, seed):
    events, found = ([whole.log_weights(x, k) for x in NEARBY] for k in ("events", "injections"))
    logs = zip(events, events, found, strict=True)
    return thinning.thinned(whole.problem, logs, size, np.random.default_rng(seed))


def test_sums_and_sums_of_squares_are_unbiased(whole):
    def sums(parts):
        first = np.exp([*parts.event_log_likelihoods, parts.log_selection])
        inverse_sizes = [*1 / parts.event_effective_samples, parts.selection_variance]
        return np.append(first, first**2 * inverse_sizes)

    problems = [thinned(whole, 2000, seed) for seed in range(60)]
    assert all(2000 <= thinning.n_samples(each) < 2500 for each in problems)
    ratios = [
        sums(whole.on(each).estimate(POINT)) / sums(whole.estimate(POINT)) for each in problems
    ]
    errors = np.std(ratios, axis=0)
    assert (abs(np.mean(ratios, axis=0) - 1) < 4 * errors / np.sqrt(60) + 1e-3).all()
    # As many injections picked evenly would be four times worse.
    even = np.sqrt(whole.estimate(POINT).selection_variance * 20_000 / 2000)
    assert 0 < errors[6] < even / 4


def test_the_engines_agree_on_a_subset(whole):
    import jax

    jax.config.update("jax_enable_x64", True)
    problem = thinned(whole, 2000, 0)
    kernel, arrays = JointModel(problem), JointModel(problem, jax.numpy)
    assert kernel.estimate(POINT).event_effective_samples_without_memory.min() < 400
    assert kernel.estimate(POINT).selection_variance > 1 / 2000
    strict = JointModel(problem, array_api_strict)
    assert strict.log_likelihood(POINT) == pytest.approx(kernel.log_likelihood(POINT), rel=1e-11)
    found, expected = (jax.jit(jax.grad(each.log_likelihood))(POINT) for each in (kernel, arrays))
    assert found == pytest.approx(jax.tree.map(float, expected), rel=1e-7, abs=1e-8)
