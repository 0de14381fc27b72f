"""One sample never stops an analysis, a wrong model always does, and order does not matter."""

import subprocess
import sys
from pathlib import Path

import lal
import numpy as np
import pytest
from bilby.gw import source
from bilby.gw.waveform_generator import GWSignalWaveformGenerator

from bilby_memory_hier import InputError, memory_polarizations
from bilby_memory_hier.core.errors import WaveformFailure
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.time_domain import TimeDomainFamily
from tests.waveform import builders
from tests.waveform.builders import binary, error, generator, whitened

NAMES = ["mass_1", "mass_2", "a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl", "theta_jn"]


def sample(*values):
    return dict(zip([*NAMES, "phase"], values, strict=True), luminosity_distance=1000.0)


# fmt: off
HARD = {
    "J moves far": ("IMRPhenomXO4a", dict(minimum_frequency=10.0), sample(
        342.9990477954222, 129.19359246564224, 0.9614265350905373, 0.7088008803518304,
        1.30676340218307, 1.8925810213239853, 1.966626585215779, 0.029324636425468877,
        0.2737195544094384, 2.180345002817471)),
    "J moves onto the line of sight": ("IMRPhenomXO4a", dict(minimum_frequency=13.33), sample(
        317.9238340786652, 144.42623086795544, 0.6964288935894408, 0.5778039663622434,
        1.8370895709399058, 0.22109382474261624, 0.9190941352333764, 4.8835890652203355,
        2.9281962155328323, 1.8196502792943614)),
    "equal masses": ("IMRPhenomXO4a", {}, sample(
        54.23240402946879, 54.23240402946879, 0.39543100896301836, 0.927077641223583, 0, 0,
        4.658352352784748, 4.237190578633531, 1.6432108787536224, 4.298861349412431)),
    "off the table of angles": (
        "IMRPhenomXO4a", dict(minimum_frequency=10.0, reference_frequency=10.0, rate=1024), sample(
        82.39928810560882, 10.72663308614293, 0.895261041718054, 0.9659239030616132,
        2.6295266409708047, 3.000433715536287, 1.246277277020668, 2.700061644540227,
        1.173867961053559, 1.6601912581516642)),
    "last bit of the start": ("IMRPhenomTPHM", dict(rate=1024), sample(
        81.97951963703468, 79.50422997592693, 0.32500782286387514, 0.7670220738242733,
        2.0965152163542884, 0.4599623573365418, 1.3301761136528496, 0.03710826168885064,
        1.653563383409349, 0.42900389797877725)),
    **{
        f"reference past the merger, tilted by {tilt}": ("IMRPhenomTPHM", {}, sample(
            400.0, 20.0, 0.5, 0.5, np.pi - tilt, np.pi - tilt, 1.3, 2.3, 1.0, 3.2))
        for tilt in (0, 1.2e-8, 1.3e-8)
    },
    "in-plane spins that cancel": ("IMRPhenomTPHM", {}, sample(
        50.0, 30.0, 0.6, 0.6, 1.2, 1.2, np.pi, 2.3, 1.0, 3.2)),
}
# fmt: on


@pytest.mark.parametrize("case", HARD)
def test_hard_samples_get_a_memory_and_bilbys_waveform(case, monkeypatch):
    monkeypatch.setattr(TimeDomainFamily, "check_every", 1)
    name, arguments, parameters = HARD[case]
    waveforms = generator(name, **arguments)
    signal = MemoryWaveform(waveforms).signal(parameters)
    expected = waveforms.frequency_domain_strain(parameters)
    assert error(whitened(signal.oscillatory, 4), whitened(expected, 4)) < 1e-5
    assert 0 < np.linalg.norm(whitened(signal.memory, 4)) < np.inf


@pytest.mark.parametrize(
    ("case", "start", "duration", "rate"),
    [
        ("J moves far", 2.6, 32, 512),
        ("J moves onto the line of sight", 2.6, 32, 512),
        ("equal masses", 7.0, 8, 2048),
    ],
)
def test_hard_samples_against_an_integral_over_the_sphere(case, start, duration, rate):
    """The third has a spike in its (3, 2) mode, which rings for half a second."""
    name, arguments, parameters = HARD[case]
    # The antisymmetric part follows the reference phase, which must only move the observer.
    arguments = dict(arguments, PhenomXAntisymmetricWaveform=0)
    exact = dict(PhenomXHMThresholdMband=0, PhenomXPHMThresholdMband=0, minimum_frequency=start)
    long = generator(name, duration, rate, **arguments | exact)
    expected = -whitened(builders.brute_force_memory(parameters, long), duration, 250)
    found = memory_polarizations(parameters, generator(name, **arguments))
    assert error(whitened(found, 4, 250), expected) < 0.01


def test_a_time_domain_model_that_ran_before_changes_nothing():
    """IMRPhenomTPHM turns GSL's errors into NaNs, and LAL's own handler turns them back."""
    name, arguments, parameters = HARD["off the table of angles"]
    lal.swig_set_nice_error_handlers()
    first = memory_polarizations(parameters, generator(name, **arguments))
    generator("IMRPhenomTPHM").frequency_domain_strain(binary())
    second = memory_polarizations(parameters, generator(name, **arguments))
    np.testing.assert_array_equal(first["plus"], second["plus"])


def test_the_order_of_models_in_a_new_process_changes_nothing():
    code = """
import sys, zlib
from bilby_memory_hier import memory_polarizations
from tests.waveform.builders import binary, generator
for name in sys.argv[1:]:
    print(name, zlib.crc32(memory_polarizations(binary(90), generator(name))["plus"].tobytes()))
"""

    def checksums(*names):
        command, root = [sys.executable, "-c", code, *names], Path(__file__).parents[2]
        return sorted(subprocess.check_output(command, cwd=root, text=True).splitlines())

    forwards = checksums("IMRPhenomTPHM", "IMRPhenomXPHM")
    assert len(forwards) == 2
    assert checksums("IMRPhenomXPHM", "IMRPhenomTPHM") == forwards


def late_when(condition):
    """bilby's model, a millisecond late for some primary masses."""

    def model(
        f, mass_1, mass_2, luminosity_distance, a_1, tilt_1, phi_12, a_2, tilt_2, phi_jl, theta_jn,
        phase, **kwargs,
    ):  # fmt: skip
        given = (mass_1, mass_2, luminosity_distance, a_1, tilt_1, phi_12, a_2, tilt_2, phi_jl)
        strain = source.lal_binary_black_hole(f, *given, theta_jn, phase, **kwargs)
        delay = 1e-3 * condition(mass_1)
        return {key: h * np.exp(-2j * np.pi * f * delay) for key, h in strain.items()}

    return model


@pytest.mark.parametrize("name", ["IMRPhenomXHM", "IMRPhenomTHM"])
def test_one_miss_is_a_failed_row_in_any_order(name, monkeypatch):
    monkeypatch.setattr(TimeDomainFamily, "check_every", 1)
    good, bad = (binary(approximant=name, mass_1=mass) for mass in (44.0, 45.0))
    expected = memory_polarizations(good, generator(name))["plus"]
    for rows in ([bad, good], [good, bad]):
        waveform = MemoryWaveform(generator(name, source=late_when(lambda mass: mass == 45)))
        for row in rows:
            if row is good:
                np.testing.assert_array_equal(waveform.signal(row).memory["plus"], expected)
                continue
            with pytest.raises(WaveformFailure, match="frame check failed"):
                waveform.signal(row)


def test_the_rows_that_are_checked_do_not_depend_on_their_order(monkeypatch):
    monkeypatch.setattr(TimeDomainFamily, "check_every", 3)
    masses = [44.0 + step / 8 for step in range(12)]

    def failed(order):
        waveform = MemoryWaveform(generator("IMRPhenomTHM", source=late_when(masses.__contains__)))
        for mass in order:
            try:
                waveform.signal(binary(approximant="IMRPhenomTHM", mass_1=mass))
            except WaveformFailure:
                yield mass

    forwards = set(failed(masses))
    assert 0 < len(forwards) < len(masses)
    assert set(failed(masses[::-1])) == set(failed(masses[1:] + masses[:1])) == forwards


def test_a_second_event_is_checked_as_the_first_was():
    name = "IMRPhenomTHM"
    waveforms = generator(name, source=late_when(lambda mass: mass > 70))
    memory_polarizations(binary(65, approximant=name), waveforms)
    with pytest.raises(InputError, match="frame check failed"):
        memory_polarizations(binary(160, approximant=name), waveforms)


def test_a_miss_that_unchecked_neighbours_share_stops_the_analysis(monkeypatch):
    monkeypatch.setattr(TimeDomainFamily, "check_every", 1)
    waveforms = generator("IMRPhenomTHM", source=late_when(lambda mass: 55 < mass < 65))
    with pytest.raises(InputError, match="frame check failed"):
        memory_polarizations(binary(approximant="IMRPhenomTHM", mass_1=60, mass_2=10), waveforms)


def through_gwsignal(name, **arguments):
    arguments = generator(name).waveform_arguments | arguments
    return GWSignalWaveformGenerator(
        duration=4, sampling_frequency=2048, waveform_arguments=arguments
    )


@pytest.mark.filterwarnings("ignore:This code is currently UNREVIEWED")
class TestGwsignal:
    @pytest.mark.parametrize("name", ["IMRPhenomXPHM", "IMRPhenomTPHM", "IMRPhenomTHM"])
    def test_memory_moves_with_the_waveform(self, name):
        """gwsignal puts a time-domain model's merger earlier, by the length of its ringdown."""
        parameters, waveforms = binary(80, approximant=name), through_gwsignal(name)
        delay = whitened(waveforms.frequency_domain_strain(parameters), 4, 200)
        delay /= whitened(generator(name).frequency_domain_strain(parameters), 4, 200)
        assert np.allclose(np.abs(delay), 1, atol=0.01)
        assert np.allclose(delay, 1, atol=0.01) == (name == "IMRPhenomXPHM")
        found, plain = (memory_polarizations(parameters, x) for x in (waveforms, generator(name)))
        assert error(whitened(found, 4, 200), whitened(plain, 4, 200) * delay) < 0.003

    def test_a_sample_can_be_redone_without_multibanding(self):
        name, _, parameters = HARD["off the table of angles"]
        arguments = dict(minimum_frequency=10.0, reference_frequency=10.0)
        found = memory_polarizations(parameters, through_gwsignal(name, **arguments))
        expected = memory_polarizations(parameters, generator(name, **arguments))
        assert error(whitened(found, 4), whitened(expected, 4)) < 1e-3

    def test_an_option_that_it_refuses_is_named(self):
        waveforms = through_gwsignal("IMRPhenomXPHM", PhenomXHMReleaseVersion=122019)
        with pytest.raises(InputError, match="gwsignal refuses.*PhenomXHMReleaseVersion"):
            memory_polarizations(binary(), waveforms)
