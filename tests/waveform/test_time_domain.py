import numpy as np
import pytest

from bilby_memory_hier.waveform.families.lal_time_domain import LalTimeDomain
from bilby_memory_hier.waveform.families.seobnr_v5 import SeobnrV5
from bilby_memory_hier.waveform.memory import MemoryModel, MemoryWaveform
from bilby_memory_hier.waveform.settings import WaveformSettings
from tests.waveform.builders import binary, error, generator, needs_pyseobnr, whitened

NAME = "IMRPhenomTHM"


@pytest.fixture
def calls(monkeypatch):
    made, modes = [], LalTimeDomain.modes

    def counted(self, source, step, frequency):
        made.append(1 / step)
        return modes(self, source, step, frequency)

    monkeypatch.setattr(LalTimeDomain, "modes", counted)
    return made


@pytest.mark.parametrize(("total_mass", "rates"), [(65, [2048]), (25, [2048, 8192])])
def test_a_second_call_only_where_the_rate_is_too_low(total_mass, rates, calls):
    memory = MemoryWaveform(generator(NAME))
    memory.signal(binary(total_mass, approximant=NAME))
    calls.clear()
    memory.signal(binary(total_mass, approximant=NAME))
    assert calls == rates


def test_a_second_call_is_put_on_the_first_ones_clock(monkeypatch):
    memory, parameters = MemoryWaveform(generator(NAME, rate=1024)), binary(approximant=NAME)
    expected, modes = memory.signal(parameters).memory, LalTimeDomain.modes

    def late(self, source, step, frequency):
        series = modes(self, source, step, frequency)
        return type(series)(series.modes, series.values, series.start + 7e-4 * (step < 9e-4), step)

    monkeypatch.setattr(LalTimeDomain, "modes", late)
    assert error(whitened(memory.signal(parameters).memory, 4), whitened(expected, 4)) < 1e-3


@needs_pyseobnr
@pytest.mark.parametrize("name", ["SEOBNRv5PHM", "SEOBNRv5HM"])
def test_seobnrv5_needs_no_second_call(name, monkeypatch):
    waveforms, parameters = generator(name, rate=1024, lmax_nyquist=1), binary(90, approximant=name)
    memory, steps, modes = MemoryWaveform(waveforms), [], SeobnrV5.modes
    memory.signal(parameters)
    monkeypatch.setattr(SeobnrV5, "modes", lambda *given: steps.append(given[2]) or modes(*given))
    ours, theirs = (
        memory.signal(parameters).oscillatory,
        waveforms.frequency_domain_strain(parameters),
    )
    assert steps == [1 / 2048]
    assert error(whitened(ours, 4), whitened(theirs, 4)) < 1e-4


@pytest.mark.parametrize(("total_mass", "start"), [(100, 18.0), (140, 20.0), (250, 14.0)])
def test_the_error_of_a_late_start_is_estimated(total_mass, start, monkeypatch):
    """IMRPhenomTHM, held to a fixed start as SEOBNRv4PHM is, against itself set free."""
    parameters = binary(total_mass, approximant=NAME)
    free = MemoryWaveform(generator(NAME)).signal(parameters)
    model, modes = (
        MemoryModel(LalTimeDomain, WaveformSettings.from_generator(generator(NAME))),
        LalTimeDomain.modes,
    )
    monkeypatch.setattr(LalTimeDomain, "modes", lambda self, *given: modes(self, *given[:2], start))
    monkeypatch.setattr(LalTimeDomain, "earlier_start", lambda *_: None)
    monkeypatch.setattr(LalTimeDomain, "require_same_frame", lambda *_: None)
    held = model.signal(parameters)
    actual = error(whitened(held.memory, 4), whitened(free.memory, 4))
    assert free.start_error == 0
    assert actual / 2 < held.start_error < 5 * actual < 0.15


def test_a_signal_longer_than_the_data_is_cut_as_bilby_cuts_it():
    waveforms = generator(NAME, duration=1, minimum_frequency=15.0, maximum_frequency=896.0)
    parameters = binary(approximant=NAME)
    ours = MemoryWaveform(waveforms).signal(parameters).oscillatory
    theirs = waveforms.frequency_domain_strain(parameters)
    np.testing.assert_allclose(
        ours["cross"], theirs["cross"], atol=1e-5 * abs(theirs["cross"]).max()
    )
