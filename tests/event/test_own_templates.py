"""A template from outside the package gets columns of its own, by either way in."""

import numpy as np
import pytest

from bilby_memory_hier import InputError, Template, add_memory, memory_polarizations
from bilby_memory_hier.core.amplitude import COLUMNS, LOG_WEIGHT, MEAN, STD
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders


def echo(signal):
    delay = np.exp(-2j * np.pi * 0.1 * signal.frequencies)
    return {name: 0.1 * delay * wave for name, wave in signal.oscillatory.items()}


def louder(signal):
    return {name: 0.05 * wave for name, wave in signal.oscillatory.items()}


def test_the_columns_are_bilbys_likelihood_in_the_amplitude(run):
    found = add_memory(run.posterior, run.likelihood, template=Template("late", echo, louder))
    builders.assert_columns(found, run.expected)
    likelihood = run.likelihood
    delay = np.exp(-2j * np.pi * 0.1 * likelihood.waveform_generator.frequency_array)

    def log_likelihood(row, factor):
        wave = likelihood.waveform_generator.frequency_domain_strain(row)
        total = 0
        for each in likelihood.interferometers:
            signal = factor * each.get_detector_response(wave, row)
            total += (each.inner_product(signal) - each.optimal_snr_squared(signal) / 2).real
        return total

    for row, (_, columns) in zip(builders.draw().to_dict("records"), found.iterrows(), strict=True):
        mean, std, log_weight = (columns[f"late_{name}"].real for name in (MEAN, STD, LOG_WEIGHT))
        for amplitude in (-2, 0, 3):
            expected = log_likelihood(row, 1.05 + amplitude * 0.1 * delay) - log_likelihood(row, 1)
            peak = log_weight + np.log(2 * np.pi / std**2) / 2
            assert peak - (amplitude - mean) ** 2 / (2 * std**2) == pytest.approx(
                expected, abs=1e-6
            )


def test_a_function_is_a_template_for_a_file_and_for_the_waveform(run, result, data):
    reweight_file(result, **data)
    (outcome,) = reweight_file(result, template=echo, **data)
    names = [*COLUMNS, *(f"echo_{name}" for name in COLUMNS)]
    expected = add_memory(run.posterior, run.likelihood, template=echo)[names]
    assert outcome.status == "done"
    np.testing.assert_allclose(read_analyses(result)[0].read(names), expected, rtol=1e-6)

    with pytest.raises(InputError, match="no template echo.*make again"):
        reweight_file(result, overwrite=True, **data)

    generator, row = run.likelihood.waveform_generator, builders.draw().iloc[0].to_dict()
    np.testing.assert_allclose(
        memory_polarizations(row, generator, louder)["plus"],
        0.05 * generator.frequency_domain_strain(row)["plus"],
    )


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("ramp", "no template ramp"),
        (lambda signal: signal.memory, "'<lambda>' will not do"),
        (Template("paper", echo), "Two templates are called paper"),
        ([echo, Template("echo", louder)], "Two templates are called echo"),
        (Template("bare", lambda signal: signal.memory["plus"]), "bare must return a dict"),
    ],
)
def test_a_bad_template_is_named(run, template, message):
    with pytest.raises(InputError, match=message):
        add_memory(run.posterior, run.likelihood, template=template)
