"""NRSur7dq2 stands in for NRSur7dq4, which LAL runs through the same routine."""

import numpy as np
import pytest

from bilby_memory_hier import InputError, memory_polarizations
from bilby_memory_hier.core.errors import WaveformFailure
from bilby_memory_hier.waveform.families import family_of
from bilby_memory_hier.waveform.families.surrogate import Surrogate
from bilby_memory_hier.waveform.memory import MemoryWaveform
from tests.waveform import builders
from tests.waveform.builders import binary, error, generator, whitened

NAME = "NRSur7dq2"


def as_released(start, rate=2048):
    return generator(NAME, 8, rate, minimum_frequency=start, maximum_frequency=rate * 7 / 16)


@pytest.mark.parametrize("start", [0.0, 15.0, 20.0])
@pytest.mark.parametrize(
    ("total_mass", "mass_ratio", "rate"), [(90, 0.5, 1024), (140, 1.5, 2048), (180, 1, 1024)]
)
def test_one_call_gives_bilbys_waveform(
    surrogate, start, total_mass, mass_ratio, rate, monkeypatch
):
    waveforms, parameters = as_released(start, rate), binary(total_mass, mass_ratio)
    memory, calls, modes = MemoryWaveform(waveforms), [], Surrogate.modes
    memory.signal(parameters)
    monkeypatch.setattr(Surrogate, "modes", lambda *given: calls.append(1) or modes(*given))
    ours = memory.signal(parameters).oscillatory
    assert len(calls) == 1
    assert (
        error(whitened(ours, 8), whitened(waveforms.frequency_domain_strain(parameters), 8)) < 5e-4
    )


@pytest.mark.parametrize("total_mass", [150, 460])
def test_far_past_its_training_range_it_is_still_bilbys(surrogate, total_mass):
    parameters = binary(total_mass, 1 / 3, a_1=0.99, a_2=0.99, tilt_1=1.89, tilt_2=2.74)
    waveforms = as_released(20.0, 1024)
    ours = MemoryWaveform(waveforms).signal(parameters).oscillatory
    assert (
        error(whitened(ours, 8), whitened(waveforms.frequency_domain_strain(parameters), 8)) < 1e-5
    )


@pytest.mark.parametrize("total_mass", [70, 250])
def test_the_runs_start_does_not_move_the_memory(surrogate, total_mass):
    whole, late = (memory_polarizations(binary(total_mass), as_released(f)) for f in (0.0, 20.0))
    assert error(whitened(late, 8), whitened(whole, 8)) < 0.003


@pytest.mark.parametrize(
    ("start", "changes"),
    [
        (0.0, dict(total_mass=45)),
        (20.0, dict(total_mass=45)),
        (12.0, dict(total_mass=70)),
        (0.0, dict(total_mass=100, mass_ratio=0.3)),
        (20.0, dict(total_mass=100, mass_ratio=0.3)),
    ],
    ids=["no reference", "no reference or start", "no start", "mass ratio", "mass ratio, late"],
)
def test_a_sample_past_the_model_fails_alone_as_in_bilby(surrogate, start, changes):
    waveforms = as_released(start)
    with pytest.raises(RuntimeError):
        waveforms.frequency_domain_strain(binary(**changes))
    with pytest.raises(WaveformFailure):
        memory_polarizations(binary(**changes), waveforms)
    assert np.isfinite(memory_polarizations(binary(120), waveforms)["plus"]).all()


def test_names_its_data_file():
    names = ("NRSur7dq4", NAME, "IMRPhenomXPHM")
    files = [family_of(name).data_file(name) for name in names]
    assert files == ["NRSur7dq4_v1.0.h5", "NRSur7dq2.h5", None]


@pytest.mark.skipif(builders.HAS_SURROGATE, reason="the data file is here")
def test_a_missing_data_file_is_named():
    with pytest.raises(InputError, match=r"NRSur7dq4_v1\.0\.h5.*LAL_DATA_PATH"):
        MemoryWaveform(generator("NRSur7dq4"))
