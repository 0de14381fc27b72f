import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import InputError, joint_likelihood
from bilby_memory_hier.population import simulate
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections


def test_injections_give_the_share_of_the_population_that_is_detected():
    rng = np.random.default_rng(0)
    drawn = simulate._detect(lambda: simulate._draw_population(TRUTH, rng), 3000, rng)[2]
    likelihood = joint_likelihood(simulate_catalog(1, 10), simulate_injections(60_000))
    assert np.exp(likelihood.diagnostics(TRUTH)["log_selection"]) == pytest.approx(
        3000 / drawn, 0.07
    )


def test_the_truth_is_near_the_peak_for_a_large_catalog():
    truth = TRUTH | {"sigma_memory": 1.5}
    events = simulate_catalog(600, 400, truth=truth, seed=5)
    likelihood = joint_likelihood(events, simulate_injections(200_000), event_threshold=0)
    centre = likelihood.log_likelihood_ratio(truth)
    for name, value in truth.items():
        step = 0.02 * value
        up, down = (
            likelihood.log_likelihood_ratio(truth | {name: value + h}) for h in (step, -step)
        )
        # The distance to the peak along this axis, in standard deviations.
        assert abs(up - down) / 2 / np.sqrt(2 * centre - up - down) < 3.5, name


def test_it_is_seeded_and_names_are_distinct():
    first, again = (simulate_catalog(30, 5, seed=1) for _ in range(2))
    pd.testing.assert_frame_equal(first[7], again[7])
    assert len({frame.attrs["name"] for frame in first}) == 30


def test_a_misspelt_truth_and_an_empty_catalog_are_refused():
    with pytest.raises(InputError, match="truth has mu_mem, which the simulation would ignore"):
        simulate_catalog(2, 5, truth={"mu_mem": 3.0})
    with pytest.raises(InputError, match="at least one source"):
        simulate_catalog(0)
