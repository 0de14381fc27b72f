"""The quick versions of validation/background.py and validation/real_noise.py."""

import logging

import numpy as np
import pytest

from bilby_memory_hier import InputError, add_memory, rebuild_likelihood
from bilby_memory_hier.core.background import FALSE_ALARM_PROBABILITY, noise_differs
from bilby_memory_hier.files.results.read import read_analyses
from validation import background, real_noise


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_gaussian_noise_gives_uniform_p_values_with_mixed_signs(rng):
    figures = background.gaussian_noise(rng, count=24, catalog_size=3, samples=8, snr=6)
    variance, error = figures["variance"]
    assert variance == pytest.approx(1, abs=3 * error) and not figures["flagged"]
    assert figures["minority_share"] > 0.15
    assert figures["zero_lag_in_spreads"] == pytest.approx(1, abs=3 / 48**0.5)
    assert min(figures[size]["uniform"] for size in (1, 3)) > 0.01


def test_the_flag_has_about_the_stated_false_alarm_probability(rng):
    figures = background.false_alarm_probability(*background.simulated(rng, 1))
    assert figures["trials"][0] == pytest.approx(figures["trials"][1], rel=0.05)
    assert 0.3 < figures["probability"] / FALSE_ALARM_PROBABILITY < 3


def test_a_low_psd_is_flagged_and_its_false_width_shown(rng, caplog):
    with caplog.at_level(logging.WARNING):
        figures = background.fitted(
            background.simulated(rng, 8, snr=40, samples=4, noise_variance=9)
        )
    assert figures["variance"] == pytest.approx(9, abs=3 * figures["variance_error"])
    assert figures["noise_differs"] and len(figures["flagged"]) == 8
    assert figures["rescaled"]["median"] < figures["sigma_memory"]["lower"]
    assert "sigma_memory goes from" in caplog.text


def test_a_glitch_is_found_before_the_variance_shows_it(rng):
    (event,) = background.simulated(rng, 1, snr=40, samples=4)
    none, *_, first = found = background.growing_glitch(event)
    assert not none.is_flagged and first.has_glitch
    assert not any(noise_differs(each.variance, each.trials) for each in found)
    assert first.loudest_time == pytest.approx(-0.6, abs=0.04)
    assert len(background.fitted([event])["flagged"]) == 1


def test_a_loud_memory_is_detected_and_is_not_taken_for_noise(rng):
    figures = background.fitted(background.simulated(rng, 3, amplitude=1.0, snr=600, samples=4))
    assert figures["p_value"] < 1e-3 and not (figures["noise_differs"] or figures["flagged"])


def test_real_noise_has_unit_variance_unless_its_psd_is_poor(real_data):
    figures = real_noise.run(sorted(real_data.glob("GW150914/strain/*LOSC*.hdf5"))[:1])
    good, poor = figures["mean_of_all"], figures["median_of_others"]
    assert good["variance"] == pytest.approx(1, abs=3 * good["variance_error"])
    assert not good["flagged"] and poor["noise_differs"] and poor["variance"] > 1.3
    assert min(good["uniform"], poor["uniform"]) > 0.01


def test_gw150914_away_from_its_merger(real_data):
    """Moving its samples subtracts a signal that is not there. Sliding the memory does not."""
    path = real_data / "GW150914" / "result.hdf5"
    likelihood, (analysis,) = rebuild_likelihood(path), read_analyses(path)
    samples = analysis.read(analysis.columns, np.arange(0, analysis.size, 24))
    slides = background.slides_of(add_memory(samples, likelihood))
    assert np.sqrt(slides.variance) == pytest.approx(1, abs=0.25)
    moved = samples.assign(geocent_time=samples.geocent_time - 0.7)
    with pytest.raises(InputError, match="lack the signal.*time slides"):
        add_memory(moved, likelihood, allow_unproven=True)
