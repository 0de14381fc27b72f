import bilby
import numpy as np
import pytest

from bilby_memory_hier import (
    InputError,
    memory_polarizations,
    memory_time_series,
    ringdown_polarizations,
)
from tests.waveform.builders import binary, generator


class Delayed(bilby.gw.WaveformGenerator):
    delay, calls = 0.0, 0

    def frequency_domain_strain(self, parameters=None):
        Delayed.calls += 1
        shift = np.exp(-2j * np.pi * self.delay * self.frequency_array)
        return {name: shift * h for name, h in super().frequency_domain_strain(parameters).items()}


@pytest.mark.parametrize("call", [memory_polarizations, ringdown_polarizations, memory_time_series])
def test_a_generator_of_ones_own_must_return_its_source_models_waveform(call):
    plain = generator()
    own = Delayed(
        4,
        2048,
        frequency_domain_source_model=plain.frequency_domain_source_model,
        waveform_arguments=plain.waveform_arguments,
    )
    np.testing.assert_array_equal(call(binary(), own)["plus"], call(binary(), plain)["plus"])
    own.frequency_domain_strain(binary())
    calls = Delayed.calls
    call(binary() | {"phase": 0.1}, own)
    assert Delayed.calls == calls, "one comparison is enough"
    own.delay = 0.004
    with pytest.raises(InputError, match="a Delayed, does not return"):
        call(binary(), own)
