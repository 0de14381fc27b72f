import pickle

import numpy as np
import pytest

from bilby_memory_hier import InputError, Template, memory_polarizations, memory_time_series
from bilby_memory_hier.waveform import templates
from bilby_memory_hier.waveform.emission import Series, transform
from bilby_memory_hier.waveform.memory import MemoryWaveform
from tests.manual import python_blocks
from tests.waveform.builders import binary, error, generator, whitened


def test_the_step_is_the_final_memory_over_2_pi_i_f_at_the_fastest_rise():
    source, waveforms = binary(), generator(rate=8192)
    series = memory_time_series(source, waveforms, merger_time=2.0)
    found = memory_polarizations(source, waveforms, "step")
    band = waveforms.frequency_array >= 20
    turn = 2j * np.pi * waveforms.frequency_array[band]
    time = -np.angle(found["plus"][band][0] * turn[0] / series["plus"][-1]) / turn[0].imag
    for name, wave in found.items():
        expected = series[name][-1] * np.exp(-turn * time) / turn
        np.testing.assert_allclose(wave[band], expected, rtol=1e-3)
        assert not wave[~band].any()
    fastest = waveforms.time_array[np.abs(np.gradient(series["plus"])).argmax()] - 2
    assert time == pytest.approx(fastest, abs=1e-3), "three masses"


@pytest.mark.parametrize(("name", "masses"), [("averaged", 50), ("averaged_120", 120)])
def test_averaged_is_the_memory_of_the_rates_running_mean(name, masses):
    source, waveforms = binary(100), generator()
    signal = MemoryWaveform(waveforms).signal(source)
    offsets = masses * signal.binary.mass_seconds * ((np.arange(200) + 0.5) / 200 - 0.5)
    copies = [
        Series(x / 200, start + dt, step) for x, start, step in signal.rates for dt in offsets
    ]
    expected = whitened(transform(copies, signal.settings, integrate=True), 4)
    assert error(whitened(memory_polarizations(source, waveforms, name), 4), expected) < 1e-3
    assert error(whitened(signal.memory, 4), expected) > 0.3


def test_ours_pickle_and_keep_their_names():
    signal = MemoryWaveform(generator()).signal(binary())
    for name in [*templates.BUILT_IN, "averaged_7"]:
        template = templates.as_template(name)
        copy = pickle.loads(pickle.dumps(template))
        assert copy.name == name and templates.as_template(template) is template
        np.testing.assert_array_equal(*(x.terms(signal)[0]["plus"] for x in (copy, template)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("averaged_0", "no template averaged_0"),
        (Template("step", templates.memory), "step is one of ours"),
        (Template("averaged_10", templates.memory), "averaged_10 is one of ours"),
    ],
)
def test_a_name_means_one_thing(given, message):
    with pytest.raises(InputError, match=message):
        templates.as_template(given)


def test_the_manuals_examples():
    names = {}
    exec("\n".join(python_blocks("templates.md")), names)
    signal = MemoryWaveform(names["generator"]).signal(names["source"])
    shape, known = names["step_in_relativity"].terms(signal)
    whole = signal.oscillatory["plus"] + known["plus"] + shape["plus"]
    assert error(whole, names["relativity"]["plus"]) < 1e-12
