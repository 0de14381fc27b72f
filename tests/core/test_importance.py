import numpy as np
import pytest

from bilby_memory_hier.core.importance import (
    ReweightingHealth,
    effective_count,
    effective_sample_size,
    log_effective_samples,
    log_mean_weight,
    pareto_k,
)


def test_lognormal_weights_have_their_closed_forms():
    log_weights = 1e4 + np.random.default_rng(0).normal(0, 0.8, 200_000)
    assert effective_sample_size(log_weights) / 200_000 == pytest.approx(np.exp(-0.64), rel=0.02)
    assert log_mean_weight(log_weights) - 1e4 == pytest.approx(0.32, abs=0.01)


@pytest.mark.parametrize("scale", [1e-300, 0.1, 1e300])
def test_plain_weights_count_at_any_scale(scale):
    assert effective_count(scale * np.array([1.0, 0.0, 1.0, 1.0])) == 3
    assert effective_count(scale * np.array([1.0, 3.0])) == pytest.approx(16 / 10)
    assert effective_count(np.zeros(4)) == 0


@pytest.mark.parametrize("shape", [0.2, 0.7, 1.2])
def test_a_pareto_tail_gives_its_shape(shape):
    quantiles = (np.arange(20_000) + 0.5) / 20_000
    assert pareto_k(-shape * np.log(quantiles)) == pytest.approx(shape, abs=0.03)


@pytest.mark.parametrize("log_weights", [np.zeros(500), np.arange(10.0), 500 * np.arange(100.0)])
def test_no_tail_gives_nan(log_weights):
    assert np.isnan(pareto_k(log_weights))


def test_the_verdict():
    quantiles = (np.arange(100_000) + 0.5) / 100_000

    nearly_equal = ReweightingHealth(np.log1p(1e-6 / quantiles))
    assert nearly_equal.pareto_k > 0.9 and nearly_equal.trustworthy
    heavy_tail = ReweightingHealth(-0.75 * np.log(quantiles))
    assert heavy_tail.effective_samples > 50 and not heavy_tail.trustworthy
    bounded = ReweightingHealth(20 * quantiles)
    assert bounded.effective_samples < 50_000 and bounded.trustworthy
    assert not ReweightingHealth(20 * quantiles[::1000]).trustworthy


def test_effective_samples_are_the_same_from_sums_as_from_weights():
    logs = np.log([1.0, 2.0, 3.0]) + 900
    from_sums = log_effective_samples(np.logaddexp.reduce(logs), np.logaddexp.reduce(2 * logs))
    assert [effective_sample_size(logs), np.exp(from_sums)] == pytest.approx([36 / 14] * 2)
