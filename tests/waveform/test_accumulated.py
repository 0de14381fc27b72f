import lal
import numpy as np
import pytest

from bilby_memory_hier import InputError, memory_time_series
from bilby_memory_hier.waveform.accumulated import final_memory, memory_at
from bilby_memory_hier.waveform.memory import MemoryWaveform
from tests.waveform.builders import binary, brute_force_memory, generator

EDGE_ON = dict(a_1=0.0, a_2=0.0, theta_jn=np.pi / 2)


def mass_over_distance(signal):
    return signal.binary.mass_seconds * lal.C_SI / signal.binary.distance


@pytest.mark.parametrize("total_mass", [20, 200])
@pytest.mark.parametrize(("ratio", "h_20"), [(1, 0.0973), (2, 0.0738), (4, 0.0383), (8, 0.0176)])
def test_the_final_memory_is_numerical_relativitys(ratio, h_20, total_mass):
    """Against the fit of Elhashash & Nichols. The early inspiral is up to a third of it."""
    source = binary(total_mass, 1 / ratio, **EDGE_ON)
    signal = MemoryWaveform(generator("IMRPhenomXHM")).signal(source)
    # Edge-on, l = 4 takes 17 sin^2 + sin^2 cos^2 from 120 / 7 down to 17.
    expected = -h_20 * np.sqrt(15 / 32 / np.pi) * 119 / 120
    assert final_memory(signal) / mass_over_distance(signal) == pytest.approx(expected, rel=0.02)


def test_the_early_inspiral_of_a_precessing_binary_is_what_a_longer_waveform_holds():
    finals = []
    for total_mass in (6, 90):
        source = binary(total_mass, 0.5, a_1=0.8, tilt_1=1.6, theta_jn=1.3)
        signal = MemoryWaveform(generator(reference_frequency=1800 / total_mass)).signal(source)
        finals.append(final_memory(signal) / mass_over_distance(signal))
    assert finals[1] == pytest.approx(finals[0], rel=0.02)


@pytest.mark.parametrize("tilt", [0, np.pi])
def test_long_before_the_merger_it_is_newtonian(tilt):
    source = binary(10, 0.5, a_1=0.7, tilt_1=tilt, a_2=0.0, theta_jn=1.0)
    signal = MemoryWaveform(generator("IMRPhenomXHM")).signal(source)
    masses, nu = np.array([1e6, 1e8]), 2 / 9
    x = (256 / 5 * nu * masses) ** -0.25
    expected = -nu * x / 48 * np.sin(1) ** 2 * (17 + np.cos(1) ** 2) * mass_over_distance(signal)
    np.testing.assert_allclose(
        memory_at(signal, -masses * signal.binary.mass_seconds), expected, rtol=0.06
    )


def test_the_time_series_is_the_time_integral_of_the_flux_over_the_sphere():
    source, waveforms = binary(90), generator(rate=4096, minimum_frequency=10.0)
    waveforms.start_time = 1e9
    found = memory_time_series(source | {"geocent_time": 1e9 + 2}, waveforms)
    spectra = brute_force_memory(source, waveforms)
    signal = MemoryWaveform(waveforms).signal(source)
    final, last_second = final_memory(signal), slice(4096, None)
    for name, total in (("plus", final.real), ("cross", -final.imag)):
        frequencies = waveforms.frequency_array
        rate = np.roll(np.fft.irfft(2j * np.pi * np.maximum(frequencies, 1) * spectra[name]), 8192)
        direct = signal.sign * (np.cumsum(rate) - rate / 2)[last_second]
        series = found[name][last_second]
        assert np.abs(series - series[-1] - (direct - direct[5000]))[:5000].max() < 0.01 * abs(
            final
        )
        assert series[-1] == pytest.approx(total, abs=1e-4 * abs(final))
    assert 0.05 < np.hypot(found["plus"][0], found["cross"][0]) / abs(final) < 0.2


def test_the_merger_is_where_it_is_put():
    def half_way(**given):
        series = memory_time_series(binary(), generator(), **given)["plus"]
        return np.argmax(series / series[-1] > 0.7) / 2048

    assert half_way() == pytest.approx(2, abs=0.005)
    assert half_way(merger_time=3.25) == pytest.approx(half_way() + 1.25)
    with pytest.raises(InputError, match="Set the generator's start_time"):
        memory_time_series(binary(geocent_time=1e9), generator())
