import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import add_memory, binary_black_hole_with_memory
from tests.waveform.builders import binary, generator

SKY = dict(ra=1.2, dec=-0.4, psi=0.9, geocent_time=1126259462.4)


@pytest.mark.parametrize("name", ["IMRPhenomXPHM", "IMRPhenomTPHM"])
def test_without_memory_it_is_bilbys_model(name):
    waveforms = generator(name, source=binary_black_hole_with_memory)
    ours = waveforms.frequency_domain_strain(binary(memory_amplitude=0.0))
    theirs = generator(name).frequency_domain_strain(binary())
    for key in ("plus", "cross"):
        np.testing.assert_array_equal(ours[key], theirs[key])


def test_its_likelihood_is_the_parabola_of_the_columns():
    bilby.core.utils.random.seed(1)
    parameters, waveforms = binary(**SKY), generator(source=binary_black_hole_with_memory)
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_power_spectral_densities(2048, 4, SKY["geocent_time"] - 2)
    detectors.inject_signal(parameters | {"memory_amplitude": 30.0}, waveform_generator=waveforms)

    plain = bilby.gw.GravitationalWaveTransient(detectors, generator())
    row = add_memory(pd.DataFrame([parameters]), plain).iloc[0]
    mean, std = row.memory_amplitude_mean, row.memory_amplitude_std
    assert abs(mean - 30) < 3 * std < 30
    with_memory = bilby.gw.GravitationalWaveTransient(detectors, waveforms)
    for amplitude in (-20.0, 1.0, 45.0):
        gain = with_memory.log_likelihood_ratio(parameters | {"memory_amplitude": amplitude})
        gain -= plain.log_likelihood_ratio(parameters)
        assert gain == pytest.approx((mean**2 - (amplitude - mean) ** 2) / (2 * std**2), abs=1e-5)


def test_failures_are_caught_only_when_asked():
    bad, source = binary(mass_2=1e-3, memory_amplitude=1.0), binary_black_hole_with_memory
    assert generator(source=source, catch_waveform_errors=True).frequency_domain_strain(bad) is None
    with pytest.raises(RuntimeError):
        generator(source=source).frequency_domain_strain(bad)
