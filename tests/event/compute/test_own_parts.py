"""The user's generator and likelihood are used, or refused."""

import bilby
import numpy as np
import pytest

from bilby_memory_hier import InputError, add_memory
from tests.event import builders


class Delayed(bilby.gw.WaveformGenerator):
    def frequency_domain_strain(self, parameters=None):
        delay = np.exp(-2j * np.pi * parameters["delay"] * self.frequency_array)
        return {k: wave * delay for k, wave in super().frequency_domain_strain(parameters).items()}


class Tempered(bilby.gw.GravitationalWaveTransient):
    power = 1.0

    def log_likelihood_ratio(self, parameters=None):
        return self.power * super().log_likelihood_ratio(parameters)


def test_a_generator_that_changes_the_waveform_is_refused_under_any_flag(run):
    likelihood = builders.likelihood()
    likelihood.waveform_generator.__class__ = Delayed
    builders.assert_columns(add_memory(run.posterior.assign(delay=0.0), likelihood), run.expected)
    for samples in (run.posterior, builders.draw()):
        with pytest.raises(InputError, match="generator, a Delayed, does not return"):
            add_memory(samples.assign(delay=[0, 0, 0, 4e-3]), likelihood, allow_unproven=True)


def test_a_likelihood_that_is_not_the_gaussian_is_refused(run):
    likelihood = Tempered(builders.interferometers(), builders.generator(), reference_frame="H1L1")
    builders.assert_columns(add_memory(run.posterior, likelihood), run.expected)
    likelihood.power = 0.9
    with pytest.raises(InputError, match="a Tempered, has a log likelihood ratio of"):
        add_memory(run.posterior, likelihood)


def test_a_replaced_method_counts_as_a_subclass(run):
    likelihood = builders.likelihood()
    plain = builders.generator().frequency_domain_strain
    likelihood.waveform_generator.frequency_domain_strain = lambda row: plain(row | {"phase": 0})
    with pytest.raises(InputError, match="does not return the waveform"):
        add_memory(run.posterior, likelihood)


@pytest.mark.parametrize(
    "base",
    [bilby.gw.GravitationalWaveTransient, bilby.gw.likelihood.BasicGravitationalWaveTransient],
)
def test_the_log_likelihood_of_any_class_is_compared_up_to_a_constant(run, base):
    class Scaled(base):
        power = 1.0

        def log_likelihood(self, parameters=None):
            return self.power * super().log_likelihood(parameters) + 7

    likelihood = Scaled(builders.interferometers(), builders.generator())
    builders.assert_columns(add_memory(run.posterior, likelihood), run.expected)
    likelihood.power = 0.5
    with pytest.raises(InputError, match="a Scaled, has a log likelihood that departs"):
        add_memory(run.posterior, likelihood)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_subclass_may_keep_its_parameters_as_state(run):
    class Stateful(bilby.gw.GravitationalWaveTransient):
        def log_likelihood_ratio(self):
            return super().log_likelihood_ratio(self.parameters)

    likelihood = Stateful(builders.interferometers(), builders.generator())
    builders.assert_columns(add_memory(run.posterior, likelihood), run.expected)
