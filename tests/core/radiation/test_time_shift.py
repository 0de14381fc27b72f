import numpy as np
import pytest

from bilby_memory_hier.core.radiation.time_shift import time_shift


@pytest.mark.parametrize("count", [0, 1, 2, 15, 16, 17, 131_073])
@pytest.mark.parametrize("delay", [-0.37, 126.003])
def test_it_is_the_plain_exponential(delay, count):
    frequencies = 19.5 + np.arange(count) / 128
    expected = np.exp(-2j * np.pi * delay * frequencies)
    assert time_shift(delay, 19.5, 1 / 128, count) == pytest.approx(expected, abs=1e-9)
