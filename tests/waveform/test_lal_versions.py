import lalsimulation
import numpy as np
import pytest

from bilby_memory_hier import InputError, memory_polarizations
from bilby_memory_hier.waveform.families import model_change
from bilby_memory_hier.waveform.settings import WaveformSettings
from tests.waveform.builders import SPIN_TAYLOR, binary, generator
from validation import lal_versions


def change(name, arguments, recorded):
    return model_change(WaveformSettings.from_generator(generator(name, **arguments)), recorded)


@pytest.mark.parametrize(
    ("name", "arguments", "recorded", "installed", "install"),
    [
        ("IMRPhenomXPHM", SPIN_TAYLOR, "6.1.0", "6.2.1", "lalsuite==7.25.1"),
        ("IMRPhenomXPHM", SPIN_TAYLOR, "5.4.0.1", "6.10.0", "lalsuite==7.25.1"),
        ("IMRPhenomXPHM", SPIN_TAYLOR, "6.2.0", "6.1.0", "lalsuite>=7.26,<8"),
        ("IMRPhenomXPHM", SPIN_TAYLOR, "6.2.0", "6.2.1", None),
        ("IMRPhenomXPHM", SPIN_TAYLOR, "6.0.0", "6.1.0", None),
        ("IMRPhenomXPHM", SPIN_TAYLOR, None, "6.2.1", None),
        ("IMRPhenomXPHM", SPIN_TAYLOR, "unknown", "6.2.1", None),
        ("IMRPhenomXPHM", {}, "5.4.0", "6.2.1", None),
        ("IMRPhenomTPHM", {}, "5.4.0", "6.2.1", None),
        ("IMRPhenomXO4a", {}, "6.0.0", "6.2.1", "lalsuite==7.24"),
        ("IMRPhenomXO4a", {}, "6.1", "6.2.1", None),
    ],
)
def test_a_change_counts_only_between_the_two_versions(
    name, arguments, recorded, installed, install, monkeypatch
):
    monkeypatch.setattr(lalsimulation, "__version__", installed)
    found = change(name, arguments, recorded)
    assert (found and found.lalsuite_for(recorded)) == install


def test_the_rms_is_that_of_its_ranges_and_grows_with_the_snr(monkeypatch):
    monkeypatch.setattr(lalsimulation, "__version__", "6.2.1")
    for found in (change("IMRPhenomXPHM", SPIN_TAYLOR, "6.0"), change("IMRPhenomXO4a", {}, "6.0")):
        each = np.array([found.rms_for(mass, 24) for mass in (10, 100, 200, 900)]) / 2
        assert found.rms == pytest.approx(np.sqrt(np.mean(each**2)), rel=0.04)


def test_xpnr_under_an_older_lalsuite_names_the_one_to_install(monkeypatch):
    monkeypatch.delattr(lalsimulation, "IMRPhenomXPNR", raising=False)
    with pytest.raises(InputError, match="lalsuite>=7.26"):
        memory_polarizations(binary(), generator("IMRPhenomXPNR", duration=3))


def test_the_measurement_on_a_model_made_one_percent_louder():
    rng = np.random.default_rng(0)
    samples = [lal_versions.draw(rng, (80, 140)) for _ in range(5)]
    theirs = lal_versions.whitened_signals("XPHM", samples)
    shift, optimal, matched = lal_versions.changes(theirs, 1.01 * theirs, 12, rng)
    waveform, memory = (
        x / np.linalg.norm(x, axis=(1, 2), keepdims=True) for x in np.moveaxis(theirs, 1, 0)
    )
    np.testing.assert_allclose(shift, -0.12 * np.sum(memory.conj() * waveform, axis=(1, 2)).real)
    np.testing.assert_allclose(optimal, 0.01)
    np.testing.assert_allclose(matched, 0, atol=1e-12)
