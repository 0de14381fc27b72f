"""A sample's own weight, a template's log w and failed rows, in each engine."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

from bilby_memory_hier import InputError, joint_likelihood
from bilby_memory_hier.core.amplitude import COLUMNS, LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population.joint import transcription
from tests.population.joint.builders import POINT, prior_draws

INJECTIONS = simulate_injections(500)
NO_MEMORY = {"mu_memory": 0.0, "sigma_memory": 0.0}


@pytest.fixture(scope="module")
def events():
    """The weights favour high spins, and the completed template's log w low masses."""
    frames = simulate_catalog(4, 200, seed=2)
    for frame in frames:
        frame["weights"] = np.floor(1 + 6 * frame["a_1"])
        frame[[f"completed_{name}" for name in COLUMNS]] = frame[list(COLUMNS)]
        frame[f"completed_{LOG_WEIGHT}"] -= 8 * np.log(frame["mass_1"])
    return frames


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_against_the_transcription(events, backend):
    """The threshold is high, so that the penalty sees W and not the excess."""
    ours = joint_likelihood(events, INJECTIONS, backend=backend, event_threshold=150)
    data = transcription.prepare(events, INJECTIONS)
    data[0]["log_own"] = np.log([frame["weights"] for frame in events])
    data[0]["log_w"] = np.array([frame[f"completed_{LOG_WEIGHT}"] for frame in events])
    direct = jax.jit(jax.value_and_grad(transcription.log_likelihood))
    differences = []
    function = jax.jit(jax.value_and_grad(ours.log_likelihood_ratio))
    for point in [POINT, POINT | NO_MEMORY, *prior_draws(4, 5)]:
        (expected, slopes), (value, found) = direct(point, data, (150.0, 16.0)), function(point)
        differences.append(value - expected)
        assert found == pytest.approx(jax.tree.map(float, slopes), rel=1e-6, abs=1e-6)
    assert np.ptp(differences) < 1e-8
    assert ours.diagnostics(POINT)["event_penalty"] < -1
    logs = transcription.log_population(data[0], POINT) + data[0]["log_own"]
    expected = softmax(logs - np.log(data[0]["prior"]), axis=1)
    samples = ours.model.problem.events
    shares, _ = samples.shares(ours.model.log_weights(POINT, "events"))
    np.testing.assert_allclose(samples.by_group(shares, 0.0), expected, atol=1e-13)


def test_weights_count_as_repeated_rows(events):
    repeated = [e.loc[e.index.repeat(e["weights"])].drop(columns="weights") for e in events]
    values = [
        joint_likelihood(
            each, INJECTIONS, event_threshold=0, template=template
        ).log_likelihood_ratio(POINT)
        for template in ("paper", "completed")
        for each in (events, repeated)
    ]
    assert values[0] == pytest.approx(values[1], rel=1e-12)
    assert values[2] == pytest.approx(values[3], rel=1e-12)
    assert abs(values[0] - values[2]) > 0.01
    with pytest.raises(InputError, match="no columns for the template step"):
        joint_likelihood(events, INJECTIONS, template="step")


def test_failed_and_weightless_rows_count_as_left_out_in_any_order(events):
    damaged = [frame.copy() for frame in events]
    damaged[0].loc[:1, [f"completed_{MEAN}", f"completed_{STD}"]] = np.nan
    damaged[1].loc[:49, ["weights", "prior"]] = 0.0
    left_out = [events[0][2:], events[1][50:], *events[2:]]
    shuffled = [frame.sample(frac=1, random_state=0) for frame in reversed(left_out)]
    found, expected = (
        joint_likelihood(each, INJECTIONS, event_threshold=150).ln_likelihood_and_variance(POINT)
        for each in (damaged, shuffled)
    )
    assert found == pytest.approx(expected, rel=1e-11)
