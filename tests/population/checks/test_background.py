import logging

import numpy as np
import pytest
from scipy import stats

from bilby_memory_hier import add_memory, fit_memory
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.core.background import Slides, combine_slides
from bilby_memory_hier.population.checks.background_text import p_value_text
from tests.event import builders
from tests.population.checks.slid_catalogs import TRIALS, slid_catalog
from tests.population.memory_catalogs import table


def background_of(events, **options):
    return fit_memory(events, template="paper", **options).summary["background"]


def normal_slides(spread, zero_lag, trials):
    scores = spread * stats.norm.ppf((np.arange(trials) + 0.5) / trials)
    return Slides(0.01, np.arange(trials), scores, zero_lag, 1, 1, 0, 1, trials, 3, 1)


@pytest.mark.parametrize("sigmas", [-1, 0.5, 2.5])
def test_normal_slides_give_the_normal_p_value(sigmas):
    spreads = np.linspace(0.5, 3, 12)
    zero_lags = sigmas * spreads**2 / np.linalg.norm(spreads)
    events = [normal_slides(*pair, 5000) for pair in zip(spreads, zero_lags, strict=True)]
    expected = stats.norm.sf(sigmas)
    assert combine_slides(events, 0).p_value == pytest.approx(
        expected, abs=4 * (expected / 1e5) ** 0.5
    )


def test_one_loud_event_claims_no_more_than_its_trials_can_show():
    loud, quiet = normal_slides(1, 50, 199), normal_slides(1, 0, 199)
    assert combine_slides([loud], 0).p_value == pytest.approx(1 / 200, rel=0.15)
    assert combine_slides([loud, quiet, quiet], 0).p_value == pytest.approx(1 / 400, rel=0.2)
    background = background_of(slid_catalog(1, mean=100))
    assert background["p_value_is_limit"] and background["p_value"] >= 1 / (TRIALS + 1)
    assert p_value_text(background) in ("<0.004", "<0.005")
    for least, text in [(1 / 100_001, "<0.00001"), (0.0041, "<0.005")]:
        assert p_value_text(background | {"p_value": least}) == text


def test_the_order_of_the_events_does_not_matter():
    events = slid_catalog(4, mean=0)
    found, backwards = background_of(events), background_of(events[::-1])
    assert [found[key] for key in ("p_value", "variance")] == [
        backwards[key] for key in ("p_value", "variance")
    ]


def test_a_catalog_is_flagged_where_no_single_event_is():
    background = background_of(slid_catalog(40, variance=1.1, samples=10))
    assert background["noise_differs"] and not background["flagged"]
    assert background["variance"] == pytest.approx(1.1, abs=3 * background["variance_error"])
    assert background["variance_error"] == pytest.approx(1.1 * (2 / 40 / TRIALS) ** 0.5, rel=0.05)


def test_events_without_slides_are_named(caplog):
    events = slid_catalog(4, variance=[1, 1, 1, 1e-6])
    events[2].attrs["record"] |= {"slides": {}, "no_slides": "it has no room"}
    events.append(table(1, 3, name="typed"))
    with caplog.at_level(logging.WARNING):
        fit = fit_memory(events, template="paper")
    background = fit.summary["background"]
    reasons = {each["name"]: each["reason"] for each in background["left_out"]}
    assert "no room" in reasons["SIM002"] and "zero-noise" in reasons["SIM003"]
    assert background["n_events"] == 2 and len(reasons) == 3
    assert background["p_value"] == background_of(events[:2])["p_value"]
    assert all(name in caplog.text for name in reasons) and "2 of the 5 events" in str(fit)
    assert background_of(events[-1:]) is None
    assert background_of(events[2:])["p_value"] is None


def test_a_cut_that_moves_the_statistic_is_noticed():
    (event,) = slid_catalog(1, mean=8, samples=2000, right_sign=0.5)
    assert not background_of([event[::10]])["changed_rows"]
    assert background_of([event[event[MEAN] > 0]])["changed_rows"] == ["SIM000"]


def test_rescaling_the_noise_is_reweighting_with_the_psd_multiplied():
    def fit(factor):
        detectors = builders.interferometers()
        for each in detectors:
            each.power_spectral_density.psd_array = factor * each.power_spectral_density.psd_array
        samples = builders.draw().assign(weights=[1, 2, 3, 4])
        return fit_memory([add_memory(samples, builders.likelihood(detectors))]).summary

    too_low = fit(0.25)
    background = too_low["background"]
    right = fit(0.25 * background["variance"])
    assert background["flagged"] and right["background"]["variance"] == pytest.approx(1)
    for name in ("mu_memory", "sigma_memory", "amplitude"):
        assert background["rescaled"][name] == pytest.approx(right[name], rel=1e-4)
    assert background["rescaled"]["mu_memory"] != pytest.approx(too_low["mu_memory"], rel=0.01)
