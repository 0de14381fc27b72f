"""The quick versions of the scripts that fit the (2, 0) ringdown and check it."""

import json
from pathlib import Path

import numpy as np
import pytest

from bilby_memory_hier.waveform import ringdown
from validation import fit_ringdown, general_relativity, numerical_relativity, plunge


@pytest.fixture
def simulation(real_data):
    return real_data / "numerical-relativity" / "equal-mass-spins-0.6-antialigned.npz"


def test_the_test_mass_radiates_the_published_energy():
    radius = 7.9456
    root = np.sqrt(1 - 3 / radius)
    times, wave = plunge.waves(2, (1 - 2 / radius) / root, radius**0.5 / root, radius, 400, 300)
    flux = 2 * np.abs(np.gradient(wave, times)[-200]) ** 2 / (16 * np.pi)
    assert flux == pytest.approx(1.7062e-4, rel=0.015), "a circular orbit: Martel (2004)"
    times, wave = plunge.waves(0, 1, 0, 100, 700, 300)
    # About the line of the fall, which is in the equator, the m = 0 mode is twice as large.
    energy = 4 * np.sum(np.abs(np.gradient(wave, times)[times > 300]) ** 2) * plunge.STEP
    assert energy / (16 * np.pi) == pytest.approx(0.0092, rel=0.02), "Davis et al. (1971)"


def test_the_coefficients_are_the_scripts(surrogate):
    kept = json.loads(Path(ringdown.__file__).with_name(ringdown.FIT_FILE).read_text())
    found, error = fit_ringdown.fit(binaries=40)
    assert error < 0.1
    assert found["delay"][0] == pytest.approx(kept["delay"][0], abs=0.5)
    for spin in (0.3, 0.5, 0.7):
        ours, again = (spin ** np.arange(3) @ fit["shapes"] for fit in (kept, found))
        assert np.linalg.norm(again - ours) < 0.1 * np.linalg.norm(ours)


def test_the_memory_has_numerical_relativitys_sign_and_size(simulation):
    figures = numerical_relativity.run(simulation)
    for model, each in figures.items():
        assert each["match"] > 0.995 > 0.975 > each["flipped"]
        assert each["ratio"] == pytest.approx(1 if model == "IMRPhenomXPHM" else 0.86, abs=0.03)


def test_models_without_the_32_mode_fall_short(surrogate):
    sizes = general_relativity.memory_sizes(count=4)["mean"]
    assert sizes.pop("IMRPhenomXPHM") == pytest.approx(1, abs=0.05)
    assert sizes.between(0.75, 0.9).all()


def test_general_relativity_gives_1_and_no_memory_0(surrogate, simulation):
    for (_, _, template, injected), row in general_relativity.run(simulation, True).iterrows():
        if template == "paper":
            assert row["catalog"] > injected + 0.25
        else:
            assert row["catalog"] == pytest.approx(injected, abs=0.15)
            assert (row["log_bayes_factor"] > 0) == (injected == 1)
