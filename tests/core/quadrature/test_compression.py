import numpy as np
import pytest

from bilby_memory_hier.core.quadrature.compression import compress
from bilby_memory_hier.core.quadrature.mixture import MixtureSet
from bilby_memory_hier.population.event_samples import event_samples
from tests.population.memory_catalogs import plain_log_likelihood, simulated_event, table


@pytest.mark.parametrize("seed", range(24))
def test_compressed_likelihood_equals_eq_23_even_far_in_the_tails(seed):
    rng = np.random.default_rng(seed)
    event = simulated_event(
        rng,
        std=10 ** rng.uniform(-1, 2.5),
        amplitude=rng.choice([1, -8]),
        samples=2000,
        right_sign=rng.choice([0.5, 1]),
        scatter=rng.choice([0, 0.3, 2]),
        blur=0.5,
    )
    if seed % 3 == 0:
        event = event.iloc[:, :2].copy()
        event.iloc[0, :2] = 4e14, 1e15
        event.iloc[1] = np.nan
    mu, sigma_max = [((-100, 100), 100), ((3, 9), 2)][seed % 2]
    mus = np.concatenate([mu, rng.uniform(*mu, 10), np.clip(rng.normal(size=10), *mu)])
    sigmas = sigma_max * np.array([0, 1e-3, 0.02, 0.3, 1])
    compressed = compress(event_samples([event])[0], mu, sigma_max)
    ours = MixtureSet([compressed]).log_likelihoods(mus, sigmas)[0]
    np.testing.assert_allclose(ours, plain_log_likelihood([event], mus, sigmas), atol=2e-8, rtol=0)


@pytest.mark.parametrize("std", [0.3, 44])
def test_a_usual_event_shrinks_fivefold(std):
    event = simulated_event(np.random.default_rng(0), std, samples=4000, scatter=0.5, blur=0.4)
    assert len(compress(event_samples([event])[0], (-100, 100), 100).score) < 800


def test_events_of_unequal_length_keep_their_order():
    rng = np.random.default_rng(1)
    catalog = [table(rng.normal(size=n), rng.uniform(1, 3, n)) for n in (3, 1, 700, 40, 2)]
    mu, sigma = np.linspace(-4, 4, 70), np.array([0, 0.5, 7])
    ours = MixtureSet(event_samples(catalog)).log_likelihoods(mu, sigma)
    expected = [plain_log_likelihood([event], mu, sigma) for event in catalog]
    np.testing.assert_allclose(ours, expected, atol=1e-12)
