import numpy as np
import pytest
from scipy.stats import kstest

from bilby_memory_hier.event.simulate import simulate_event


@pytest.mark.parametrize("snr", [10, 300])
def test_samples_carry_bilbys_likelihood(snr):
    event = simulate_event(np.random.default_rng(0), 0, amplitude=1, snr=snr, samples=5)
    for row in event.posterior.to_dict("records"):
        expected = event.likelihood.log_likelihood_ratio(row)
        assert row["log_likelihood"] == pytest.approx(expected, abs=1e-3)


def test_the_truth_is_one_more_draw_from_the_posterior():
    rng, ranks = np.random.default_rng(1), []
    for number in range(60):
        event = simulate_event(rng, number, amplitude=0, snr=rng.choice([12, 100]), samples=200)
        truth = event.truth | {"log_likelihood": event.likelihood.log_likelihood_ratio(event.truth)}
        names = ["psi", "phase", "luminosity_distance", "log_likelihood"]
        ranks.append([np.mean(event.posterior[name] < truth[name]) for name in names])
    assert min(kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.005
