"""Every model passes the same tests of frame, sign and convergence."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import argrelextrema

from bilby_memory_hier import memory_polarizations
from bilby_memory_hier.core.radiation.harmonics import harmonics
from bilby_memory_hier.waveform import bands, time_domain
from bilby_memory_hier.waveform.binary import Binary
from bilby_memory_hier.waveform.emission import View
from bilby_memory_hier.waveform.families import family_of
from bilby_memory_hier.waveform.families.phenom_x import PhenomX
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.settings import WaveformSettings
from tests.waveform import builders
from tests.waveform.builders import binary, error, generator, needs_pyseobnr, whitened

QUADRUPOLE_ONLY = ["IMRPhenomPv2", "IMRPhenomXP", "IMRPhenomXAS", "IMRPhenomD", "IMRPhenomT"]
QUADRUPOLE_ONLY += ["TEOBResumS"]
needs_surrogate = pytest.mark.skipif(
    not builders.HAS_SURROGATE, reason="NRSur7dq4_v1.0.h5 is not in LAL_DATA_PATH"
)
MODELS = [
    *(
        pytest.param(f"IMRPhenom{name}", {}, id=name)
        for name in ["XPHM", "XHM", "XO4a", "TPHM", "THM", "HM"]
    ),
    pytest.param("IMRPhenomXPNR", {}, id="XPNR", marks=builders.needs_xpnr),
    *(pytest.param(name, {}, id=name) for name in QUADRUPOLE_ONLY),
    pytest.param("IMRPhenomXPHM", builders.SPIN_TAYLOR, id="XPHM-SpinTaylor"),
    pytest.param("SEOBNRv4PHM", {}, id="v4PHM"),
    pytest.param("SEOBNRv5PHM", {}, id="v5PHM", marks=needs_pyseobnr),
    pytest.param("SEOBNRv5HM", {}, id="v5HM", marks=needs_pyseobnr),
    pytest.param("NRSur7dq4", dict(minimum_frequency=0.0), id="NRSur7dq4", marks=needs_surrogate),
    pytest.param("NRSur7dq2", dict(minimum_frequency=0.0), id="NRSur7dq2 from 0 Hz"),
    pytest.param("NRSur7dq2", {}, id="NRSur7dq2 from 20 Hz"),
]
every_model = pytest.mark.parametrize(("name", "arguments"), MODELS)


@pytest.fixture(autouse=True)
def data_file(request):
    if "NRSur7dq2" in request.node.name:
        request.getfixturevalue("surrogate")


@every_model
def test_template_is_bilbys(name, arguments):
    waveforms, parameters = generator(name, **arguments), binary(80, approximant=name)
    memory = MemoryWaveform(waveforms)
    ours, theirs = (
        memory.signal(parameters).oscillatory,
        waveforms.frequency_domain_strain(parameters),
    )
    # A surrogate that starts late is interpolated from its whole length.
    interpolated = name == "NRSur7dq2" and not arguments
    assert error(whitened(ours, 4), whitened(theirs, 4)) < (2e-4 if interpolated else 1e-5)
    record = memory.model.record(parameters, 0.0)
    assert record["quadrupole_only"] == (name in QUADRUPOLE_ONLY) != record["sign_measured"]


@every_model
def test_frame_against_an_integral_over_the_sphere(name, arguments):
    if name == "SEOBNRv4PHM":
        pytest.skip("66 directions take over a minute")
    parameters = binary(100, approximant=name)
    if name in ("IMRPhenomXO4a", "IMRPhenomXPNR"):
        # Their antisymmetric part follows the reference phase, so that does more than move the
        # observer. test_phenom_x.py checks it against LAL's own modes.
        arguments = dict(PhenomXAntisymmetricWaveform=0)
    start = dict(minimum_frequency=0.0 if name.startswith("NRSur") else 7.0)
    if name in ("IMRPhenomTPHM", "TEOBResumS", "SEOBNRv5HM"):
        arguments = start  # the merger depends on where the samples fall
    memory = MemoryWaveform(generator(name, **arguments))
    expected = builders.brute_force_memory(parameters, generator(name, 16, **arguments | start))
    found = memory.model.sign * whitened(memory.signal(parameters).memory, 4)
    assert error(found, whitened(expected, 16)) < 0.01


@every_model
def test_edge_on_memory_has_the_sign_of_the_envelope(name, arguments):
    """h_plus = c2 cos(2 Phi) + c4 cos(4 Phi), so its envelope is centred on c4."""
    waveforms = generator(name, **arguments)
    parameters = binary(70, 0.95, a_1=0, a_2=0, theta_jn=np.pi / 2)
    frequencies = waveforms.frequency_array
    memory = memory_polarizations(parameters, waveforms)
    step = (2j * np.pi * frequencies * memory["plus"])[frequencies == 20][0].real
    assert np.abs(memory["cross"]).max() < 1e-2 * np.abs(memory["plus"]).max()
    if name in QUADRUPOLE_ONLY:
        assert step < 0
        return
    taper = np.sin(np.pi / 2 * np.clip(frequencies / 8 - 2.5, 0, 1)) ** 2
    plus = np.fft.irfft(waveforms.frequency_domain_strain(parameters)["plus"] * taper, 32768)
    times = np.arange(32768) / 8192 - 4
    late = (times > -0.15) & (times < -0.04)
    upper, lower = (
        np.interp(times[late], times[peaks], plus[peaks])
        for (peaks,) in (argrelextrema(plus, np.greater), argrelextrema(plus, np.less))
    )
    centre = np.mean((upper + lower) / (upper - lower))
    assert abs(centre) > 0.01
    assert np.sign(step) == np.sign(centre)


@pytest.mark.parametrize("total_mass", [15, 65, 140, 300])
@every_model
def test_converged_to_one_percent(name, arguments, total_mass, monkeypatch):
    if name == "SEOBNRv4PHM" and total_mass != 65:
        pytest.skip("the model's start is fixed; test_time_domain.py covers that error")
    if name == "TEOBResumS" and total_mass == 300:
        pytest.skip("the model's own merger moves with its start, and the memory with it by 1.4%")
    if name.startswith("NRSur") and total_mass == 15:
        pytest.skip("past the model's length; test_surrogate.py covers that")
    if name.startswith("SEOBNRv5"):
        arguments = dict(lmax_nyquist=1, reference_frequency=min(20, 2000 / total_mass))
    rng = np.random.default_rng(total_mass)
    parameters = builders.random_binary(rng, total_mass, name)
    if name == "IMRPhenomTPHM":
        # The model's own precession at merger moves with its time step.
        parameters.update(tilt_1=0.02, tilt_2=0.02)
    if name.startswith("NRSur"):
        parameters.update(mass_1=0.6 * total_mass, mass_2=0.4 * total_mass)
    duration = 16 if total_mass < 30 else 4
    waveforms = generator(name, duration, **arguments)
    found = memory_polarizations(parameters, waveforms)

    start = bands.inspiral_start
    for module in (bands, time_domain):
        monkeypatch.setattr(module, "inspiral_start", lambda *given: 0.72 * start(*given))
        monkeypatch.setattr(module, "HIGHEST_MF", 0.45)
    monkeypatch.setattr(time_domain, "latest_abrupt_start", bands.inspiral_start)
    monkeypatch.setattr(bands, "_MERGER_BAND_MF", 0.005)
    monkeypatch.setattr(bands, "_LENGTH_FROM", 1.0)
    monkeypatch.setattr(bands, "_RINGDOWN_TAIL_MF", 0.2)
    monkeypatch.setattr(PhenomX, "_takes_shortcuts", False)
    expected = memory_polarizations(parameters, waveforms)
    assert 0 < error(whitened(found, duration), whitened(expected, duration)) < 0.01


@pytest.mark.parametrize("name", ["IMRPhenomXPHM", "IMRPhenomXHM", "IMRPhenomTHM"])
@pytest.mark.parametrize(("duration", "rate"), [(4, 512), (1, 1024), (6, 4096), (128, 2048)])
def test_data_grid_does_not_matter(name, duration, rate):
    parameters = binary(approximant=name)
    expected = whitened(memory_polarizations(parameters, generator(name)), 4, highest=250)
    found = memory_polarizations(parameters, generator(name, duration, rate))
    assert error(whitened(found, duration, highest=250), expected) < 0.003


def test_a_light_face_on_binary_against_the_integral_over_the_sphere():
    name = "IMRPhenomXHM"
    parameters = binary(20, 0.3, name, theta_jn=0.0)
    long = generator(name, 64, 4096, minimum_frequency=13.0)
    expected = -whitened(builders.brute_force_memory(parameters, long), 64)
    assert (
        error(whitened(memory_polarizations(parameters, generator(name, 16)), 16), expected) < 0.01
    )


def test_a_light_binary_in_slowly_sampled_data():
    slow, fast = (
        memory_polarizations(binary(10), generator(duration=16, rate=x)) for x in (1024, 8192)
    )
    assert error(whitened(slow, 16), whitened(fast, 16)) < 1e-9


@pytest.mark.parametrize(
    ("mass_ratio", "expected"), [(1, 0.0973), (2, 0.0738), (4, 0.0383), (8, 0.0176)]
)
def test_final_memory_of_numerical_relativity(mass_ratio, expected):
    """R |h_20| / M, against the fit of Elhashash & Nichols."""

    settings = WaveformSettings.from_generator(generator("IMRPhenomXHM", minimum_frequency=5.0))
    source = Binary.from_parameters(binary(60, 1 / mass_ratio, a_1=0, a_2=0), 20)
    emission = family_of(settings.approximant)(settings).radiation(source).emission
    h_20 = 0
    for cosine, weight in zip(*np.polynomial.legendre.leggauss(6), strict=True):
        for phi in np.arange(9) * 2 * np.pi / 9:
            seen = replace(emission, view=View(np.arccos(cosine), phi))
            final = sum(
                rate.values.sum() * rate.step for rate in seen.memory_rates(source.distance)
            )
            h_20 += weight * 2 * np.pi / 9 * final * harmonics(((2, 0),), seen.view.theta, 0)[0]
    h_20 *= source.distance / (source.mass_seconds * 299792458)
    # The inspiral before the middle of the taper, at leading order.
    x = (np.pi * source.mass_seconds * 1.17 * bands.inspiral_start(source, settings)) ** (2 / 3)
    h_20 += 4 / 7 * np.sqrt(5 * np.pi / 6) * mass_ratio / (1 + mass_ratio) ** 2 * x
    assert h_20 == pytest.approx(expected, rel=0.02)
