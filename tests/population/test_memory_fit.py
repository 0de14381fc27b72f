import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from bilby_memory_hier import InputError, fit_memory
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.core.quadrature.posterior import LEVELS, PARAMETERS
from bilby_memory_hier.population.bounds import MemoryBounds
from tests.population.memory_catalogs import BruteForce, graded, simulated_catalog, table


def with_rows(catalog, mean, std):
    return [pd.concat([event, table(mean, std)], ignore_index=True) for event in catalog]


def unequal():
    return [
        event.iloc[: 1 + 7 * index]
        for index, event in enumerate(simulated_catalog(5, 6, 3, samples=40, blur=0.4))
    ]


# name: (catalog, bounds, where and how finely the brute-force cells crowd)
SHAPES = {
    "quiet": (simulated_catalog(0, 12, 30, samples=8, blur=0.4), MemoryBounds(), 0, 20),
    "narrow": (simulated_catalog(1, 15, 0.01, samples=3, scatter=0), MemoryBounds(), 1, 0.003),
    "narrow, far from zero": (
        simulated_catalog(2, 15, 0.01, mean=-63.7, samples=2, scatter=0),
        MemoryBounds(),
        -63.7,
        0.003,
    ),
    "one event": ([table([3, -5], [2, 7])], MemoryBounds(), 3, 10),
    "two loud events": ([table(1.0, 0.01), table(1.01, 0.01)], MemoryBounds(), 1, 0.01),
    "two funnels": ([table([-1, 1], 0.3)] * 12, MemoryBounds(), 0, 0.7),
    "cut by a bound": (
        simulated_catalog(3, 10, 1, mean=5, samples=5),
        MemoryBounds((-2, 3), (0.2, 1)),
        3,
        0.2,
    ),
    "face-on samples": (
        with_rows(simulated_catalog(4, 8, 1, samples=5), [7e14, -2e15], 1e15),
        MemoryBounds(),
        1,
        1,
    ),
    "unequal counts": (unequal(), MemoryBounds(), 1, 3),
}


def assert_agrees(fit, brute, tolerance=1e-3):
    for name in PARAMETERS:
        for key, level in LEVELS.items():
            assert brute.cdf(name, fit.summary[name][key]) == pytest.approx(level, abs=tolerance)
            assert fit.cdf(name, fit.summary[name][key]) == pytest.approx(level, abs=1e-6)
    expected = brute.log_integral - fit.bounds.log_area
    assert fit.log_bayes_factor == pytest.approx(expected, abs=3 * tolerance)


@pytest.mark.parametrize("shape", SHAPES)
def test_quantiles_and_evidence_match_brute_force(shape):
    catalog, bounds, centre, scale = SHAPES[shape]
    brute = BruteForce(
        catalog, graded(*bounds.mu, centre, scale, 500), graded(*bounds.sigma, 0, scale / 3, 150)
    )
    assert_agrees(fit_memory(catalog, bounds), brute)


@pytest.mark.parametrize("events, std", [(40, 2.0), (2000, 0.01), (2000, 40.0)])
def test_equal_errors_give_the_closed_form(events, std):
    """With mu integrated out, p(sigma) is v^(-(N-1)/2) exp(-S / 2v), v = std^2 + sigma^2."""
    means = np.random.default_rng(events).normal(1, std, events)
    fit = fit_memory([{MEAN: [mean], STD: [std]} for mean in means])
    sigma = np.linspace(0, 3 * std, 20001)
    variance = std**2 + sigma**2
    log_density = -(events - 1) / 2 * np.log(variance) - events * means.var() / (2 * variance)
    density = np.exp(log_density - log_density.max())
    density /= integrate.trapezoid(density, sigma)
    for key, level in LEVELS.items():
        below = np.interp(
            fit.summary["sigma_memory"][key],
            sigma,
            integrate.cumulative_trapezoid(density, sigma, initial=0),
        )
        assert below == pytest.approx(level, abs=3e-4)
        for name, spread in [("mu_memory", 0), ("amplitude", sigma**2)]:
            rows = stats.norm.cdf(
                fit.summary[name][key], means.mean(), np.sqrt(variance / events + spread)
            )
            assert integrate.trapezoid(density * rows, sigma) == pytest.approx(level, abs=3e-4)


@pytest.mark.parametrize("seed", range(8))
def test_no_narrow_mode_is_missed(seed):
    """Samples of equal mu / sigma give modes whose masses have a closed form."""
    rng = np.random.default_rng(seed)
    modes = np.sort(rng.choice([-1, 1], 4) * np.array([1, 1.5, 2.2, 3.1]) * rng.uniform(0.5, 20))
    fit = fit_memory([table(modes, np.abs(modes) / 200)] * 30)
    masses = modes**2 / (modes**2).sum()
    for between, expected in zip((modes[1:] + modes[:-1]) / 2, np.cumsum(masses), strict=False):
        assert fit.cdf("mu_memory", between) == pytest.approx(expected, abs=1e-3)


def test_a_failed_row_is_left_out():
    catalog = simulated_catalog(6, 5, 1, samples=100, blur=0.3)
    failed = fit_memory(with_rows(catalog, np.nan, np.nan)).summary
    assert failed["mu_memory"] == pytest.approx(fit_memory(catalog).summary["mu_memory"], abs=1e-9)


def test_an_uninformative_catalog_returns_the_prior_and_says_so():
    fit = fit_memory([table([1e14], 1e15)] * 3)
    assert fit.summary["mu_memory"] == pytest.approx(
        {"median": 0, "lower": -68, "upper": 68}, abs=1e-6
    )
    assert fit.summary["sigma_memory"]["upper"] == pytest.approx(84)
    assert fit.log_bayes_factor == pytest.approx(0, abs=1e-9)
    assert fit.edges == ["mu_memory = -100", "mu_memory = 100", "sigma_memory = 100"]
    assert "reaches the prior's edge at sigma_memory = 100" in repr(fit)


def test_only_the_bounds_that_cut_are_named():
    catalog, bounds, *_ = SHAPES["cut by a bound"]
    assert fit_memory(catalog, bounds).edges == ["mu_memory = 3", "sigma_memory = 1"]
    assert fit_memory(catalog).edges == []


def test_table_1_bounds_from_a_face_on_sample_leave_a_large_catalog_unchanged():
    catalog = simulated_catalog(7, 40, 2, samples=300, blur=0.3)
    catalog[0].iloc[0] = table(-2e14, 1e15).iloc[0]
    bounds = MemoryBounds.scaled(catalog)
    assert [*bounds.mu, *bounds.sigma] == pytest.approx([-3e14, 3e14, 0, 3e14], rel=1e-14)
    fixed, scaled = fit_memory(catalog), fit_memory(catalog, bounds)
    for name in PARAMETERS:
        assert scaled.summary[name] == pytest.approx(fixed.summary[name], abs=1e-3)


def test_samples_follow_the_posterior_and_the_seed_moves_nothing_else():
    catalog = SHAPES["two funnels"][0]
    first, second = fit_memory(catalog, seed=1), fit_memory(catalog, seed=2)
    assert first.summary == second.summary
    assert not first.samples.equals(second.samples)
    for name in PARAMETERS:
        for level in (0.05, 0.3, 0.84):
            below = (first.samples[name] < first.quantile(name, level)).mean()
            assert below == pytest.approx(level, abs=0.015)


@pytest.mark.parametrize(
    "posteriors, message",
    [
        ([], "no events"),
        (table(1, 1), "one table for each event"),
        (["GW150914.h5"], "not a table"),
        ([table(1, 1, name="GW1").drop(columns=STD)], "GW1 has no column memory_amplitude_std"),
        ([table(1, 1), table([], [])], "event 1 has no samples"),
        ([table(1, -1)], "positive"),
        ([table([1, np.nan], 1)], "failed"),
        ([{MEAN: ["a"], STD: [1]}], "must hold numbers"),
        ([{MEAN: [1, 2], STD: [1]}], "equally many"),
        ([table(1, 1e-13)], "SNR above the limit"),
    ],
)
def test_bad_catalogs_are_named(posteriors, message):
    with pytest.raises(InputError, match=message):
        fit_memory(posteriors)


@pytest.mark.parametrize(
    "bounds", [{"mu": (1, 1)}, {"mu": (0, math.inf)}, {"mu": (math.nan, 1)}, {"sigma": (-1, 1)}]
)
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="bound"):
        MemoryBounds(**bounds)


def test_a_posterior_that_the_grid_cannot_resolve_is_an_error(monkeypatch):
    monkeypatch.setattr("bilby_memory_hier.core.quadrature.grid.MAX_NODES", 40)
    with pytest.raises(InputError, match="too narrow"):
        fit_memory(SHAPES["narrow"][0])
