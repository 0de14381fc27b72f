from dataclasses import replace

import numpy as np
import pytest

from bilby_memory_hier.waveform.families.lal_time_domain import LalTimeDomain
from bilby_memory_hier.waveform.families.seobnr_v5 import SeobnrV5
from bilby_memory_hier.waveform.memory import MemoryModel, MemoryWaveform
from bilby_memory_hier.waveform.settings import WaveformSettings
from bilby_memory_hier.waveform.time_domain import TimeDomainFamily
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
@pytest.mark.parametrize(("total_mass", "mass_ratio"), [(35, 0.4), (100, 1.5)])
def test_seobnrv5_in_one_call_is_as_in_two(name, total_mass, mass_ratio, monkeypatch):
    waveforms = generator(name, 8, 1024, lmax_nyquist=1)
    parameters, calls, make = binary(total_mass, mass_ratio, name), [], SeobnrV5._generator
    memory = MemoryWaveform(waveforms)
    memory.signal(parameters)
    monkeypatch.setattr(SeobnrV5, "_generator", lambda *given: calls.append(1) or make(*given))
    one = memory.signal(parameters)
    assert len(calls) == 1
    theirs = waveforms.frequency_domain_strain(parameters)
    # pyseobnr places its peak only to 0.001 total masses.
    assert error(whitened(one.oscillatory, 8), whitened(theirs, 8)) < 5e-4
    monkeypatch.setattr(SeobnrV5, "strain_and_modes", TimeDomainFamily.strain_and_modes)
    assert error(whitened(one.memory, 8), whitened(memory.signal(parameters).memory, 8)) < 1e-3


def test_modes_in_two_pieces_give_the_same_memory(monkeypatch):
    memory, parameters = MemoryWaveform(generator(NAME, 8, 4096)), binary(32, approximant=NAME)
    expected, whole = memory.signal(parameters).memory, LalTimeDomain.strain_and_modes

    def split(self, source, *given):
        strain, (series,) = whole(self, source, *given)
        first, last = series.times.searchsorted(np.array([-1500, -700]) * source.mass_seconds)
        merger = replace(series, values=series.values[:, first:], start=series.times[first])
        inspiral = replace(series, values=series.values[:, :last]).thinned(4 * series.step)
        return strain, [merger, inspiral]

    monkeypatch.setattr(LalTimeDomain, "strain_and_modes", split)
    found = memory.signal(parameters)
    assert len(found.rates) == 2
    assert error(whitened(found.memory, 8), whitened(expected, 8)) < 1e-4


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
    monkeypatch.setattr(LalTimeDomain, "_require_same_frame", lambda *_: None)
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
