import gwmemory
import lal
import numpy as np
import pytest
from scipy.special import sph_harm_y

from bilby_memory_hier.core.radiation.flux import memory_rate, rate_form
from bilby_memory_hier.core.radiation.harmonics import harmonics, modes_up_to


@pytest.mark.parametrize("theta", [0, 0.4, 2.1, np.pi])
def test_harmonics_are_lals_and_scipys(theta):
    modes = modes_up_to(8)
    spin_two = [lal.SpinWeightedSphericalHarmonic(theta, 0.9, -2, *mode) for mode in modes]
    scalar = [sph_harm_y(*mode, theta, 0.9) for mode in modes]
    np.testing.assert_allclose(harmonics(modes, theta, 0.9), spin_two, atol=1e-12)
    np.testing.assert_allclose(harmonics(modes, theta, 0.9, spin=0), scalar, atol=1e-12)


@pytest.mark.parametrize("inclination", [0, 0.3, 1.0, np.pi / 2, 2.5])
def test_quadrupole_has_the_post_newtonian_pattern(inclination):
    """Radiated energy E leaves a memory of (E / R) sin^2(i) (17 + cos^2(i)) / 24."""
    form = rate_form(((2, 2), (2, -2)), inclination, 0.0)
    turning = np.exp(2j * np.pi * np.arange(8) / 8)
    rate = memory_rate(form, np.array([turning, turning.conj()])).mean()
    power = 2 / (16 * np.pi)
    pattern = np.sin(inclination) ** 2 * (17 + np.cos(inclination) ** 2) / 24
    assert rate == pytest.approx(power * pattern, abs=1e-14)


def test_agrees_with_gwmemory_on_the_same_modes():
    rng = np.random.default_rng(0)
    modes, times = ((2, -2), (2, 1), (2, 2), (3, -1), (3, 3), (4, 4)), np.linspace(0, 1, 4001)
    omega = rng.uniform(-20, 20, (len(modes), 1))
    values = (rng.normal(size=(len(modes), 2)) @ [1, 1j])[:, None] * np.exp(1j * omega * times)
    theirs, _ = gwmemory.waveforms.MemoryGenerator(
        "same", dict(zip(modes, values, strict=True)), times, l_max=8
    ).time_domain_memory(inc=1.1, phase=0.6)
    rate = memory_rate(rate_form(modes, 1.1, 0.6), 1j * omega * values)
    ours = np.trapezoid(rate, times)
    assert ours == pytest.approx(theirs["plus"][-1] - 1j * theirs["cross"][-1], rel=1e-4)
