import numpy as np
import pytest

from bilby_memory_hier import fit_memory, forecast_catalog
from bilby_memory_hier.core.amplitude import STD
from bilby_memory_hier.core.quadrature.posterior import half_width
from bilby_memory_hier.forecast.simulation import Simulator
from bilby_memory_hier.population.bounds import MemoryBounds
from bilby_memory_hier.population.checks.signed_snrs import SignedSnrs, measure_signed_snrs
from bilby_memory_hier.population.event_samples import event_samples
from tests.population.memory_catalogs import simulated_catalog, table

EVENTS = {"samples": 1000, "right_sign": 0.8, "blur": 0.4, "spread": 0.3}


def true_information(catalog, right_sign, blur):
    """The mean over events of mean(a)^2, for the catalog's own SNRs."""
    mean_snr = np.array([(1 / event[STD]).mean() for event in catalog])
    return np.mean(mean_snr**2) * (2 * right_sign - 1) ** 2 * (1 - blur**2)


@pytest.mark.parametrize("blur", [0, 0.4, 0.7])
@pytest.mark.parametrize("right_sign", [1, 0.9, 0.7])
def test_templates_recover_the_balance_of_signs(right_sign, blur):
    catalog = simulated_catalog(0, 80, 40, samples=2000, right_sign=right_sign, blur=blur)
    (snr, probability), _ = measure_signed_snrs(event_samples(catalog))
    np.testing.assert_allclose(probability.sum(axis=1), 1)
    information = np.mean((snr * probability).sum(axis=1) ** 2)
    assert information == pytest.approx(true_information(catalog, right_sign, blur), rel=0.06)


@pytest.fixture(scope="module")
def catalog():
    return simulated_catalog(0, 60, 20, **EVENTS)


@pytest.fixture(scope="module")
def simulation(catalog):
    return forecast_catalog(catalog)["simulation"]


def test_large_catalogs_need_what_the_fisher_information_says(catalog, simulation):
    for name in ("mu_memory", "shared_amplitude"):
        for sigmas, events in simulation["events_needed"][name].items():
            expected = (0.99446 * int(sigmas)) ** 2 / true_information(catalog, 0.8, 0.4)
            assert events == pytest.approx(expected, rel=0.06)
    needed = simulation["events_needed"]
    expected = 16 / true_information(catalog, 0.8, 0.4)
    assert needed["log_bayes_factor"]["8"] == pytest.approx(expected, rel=0.06)
    assert needed["amplitude"]["1"] > 2 * needed["mu_memory"]["1"]


def test_it_reproduces_real_fits_at_the_catalogs_own_size(simulation):
    fits = [fit_memory(simulated_catalog(seed, 60, 20, **EVENTS)).summary for seed in range(24)]
    assert simulation["sizes"][0] == simulation["check"]["n_events"] == 60
    for name in ("mu_memory", "amplitude"):
        real = np.median([half_width(fit[name]) for fit in fits])
        assert simulation["half_width"][name]["median"][0] == pytest.approx(real, rel=0.1)
    assert simulation["check"]["measured"] == half_width(fits[0]["mu_memory"])
    assert simulation["check"]["consistent"]


def test_a_gain_divides_the_events_by_its_square_and_leaves_the_check_alone(catalog, simulation):
    louder = forecast_catalog(fit_memory(catalog), gain=2)["simulation"]
    ratio = (
        simulation["events_needed"]["mu_memory"]["5"] / louder["events_needed"]["mu_memory"]["5"]
    )
    assert ratio == pytest.approx(4, rel=0.05)
    assert louder["check"] == simulation["check"]


def test_events_that_do_not_know_their_sign_never_measure_it():
    blind = SignedSnrs(np.tile([0.1, -0.1], (10, 1)), np.full((10, 2), 0.5))
    widths = Simulator(blind, MemoryBounds(), seed=0).half_widths(10**7)["shared_amplitude"]
    assert np.median(widths) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("gain", [1, 30])
def test_with_known_signs_ln_b_grows_by_half_the_squared_snr(gain):
    stds = np.geomspace(10, 100, 12)
    snrs, _ = measure_signed_snrs(event_samples([table(0.3 * std, std) for std in stds]))
    simulator = Simulator(snrs._replace(snr=gain * snrs.snr), MemoryBounds(), seed=0)
    assert simulator.mean_log_bayes_factor() == pytest.approx(np.mean((gain / stds) ** 2) / 2, 1e-5)


def test_a_goal_that_is_already_met_is_traced_back_and_a_wrong_width_is_flagged():
    scattered = simulated_catalog(1, 30, 0.5, width=3, samples=1, scatter=0, spread=0)
    simulation = forecast_catalog(scattered)["simulation"]
    assert simulation["events_needed"]["shared_amplitude"] == {"1": 1, "3": 3, "5": 7}
    assert simulation["events_needed"]["log_bayes_factor"] == {"8": pytest.approx(4, abs=1)}
    assert not simulation["check"]["consistent"]


def test_thinning_a_long_catalog_keeps_its_information():
    snrs, _ = measure_signed_snrs(
        event_samples(simulated_catalog(2, 1500, 30, samples=30, spread=0.9))
    )
    information = np.mean((snrs.snr * snrs.probability).sum(axis=1) ** 2)
    widths = Simulator(snrs, MemoryBounds(), seed=0).half_widths(10**6)["shared_amplitude"]
    assert np.median(widths) == pytest.approx(0.99446 / np.sqrt(10**6 * information), rel=0.02)
