"""Against LAL's Wigner matrices, for an axis that swings and precesses."""

import lal
import numpy as np
import pytest

from bilby_memory_hier.core.radiation import twist

X = np.linspace(0, 1, 60)
ALPHA, BETA = 5 * X**2 - 1, 0.1 + 2.9 * X
AMPLITUDE = (1 + X) * np.exp(9j * X)
every_harmonic = pytest.mark.parametrize(("ell", "order"), [(2, 2), (2, 1), (3, 3), (3, 2), (4, 4)])


def axis(alpha=ALPHA, beta=BETA):
    return twist.OrbitalAxis(np.cos(beta / 2), np.sin(beta / 2), np.exp(-1j * alpha))


def modes(ell, order, beta=BETA):
    d = np.vectorize(lal.WignerdMatrix, excluded=[0, 1, 2])
    sides = [(AMPLITUDE, -order), ((-1) ** ell * AMPLITUDE.conj(), order)]
    return {
        m: np.array([c * np.exp(-1j * m * ALPHA) * d(ell, m, column, beta) for c, column in sides])
        for m in range(-ell, ell + 1)
    }


@every_harmonic
def test_two_modes_give_the_rest(ell, order):
    expected = modes(ell, order)
    known = {m: expected[m] for m in (-ell, 1 - ell)}
    found = twist.measured_axis(known, ell, order)
    values = twist.twisted(twist.amplitudes_of(known, found, ell, order), found, ell, order)
    np.testing.assert_allclose(values, [*expected.values()], atol=1e-7)


@every_harmonic
def test_one_mode_is_enough_with_a_guide_that_drifts_away(ell, order):
    guide = axis(ALPHA + 4 * np.maximum(X - 0.3, 0), BETA / 2)
    found = twist.guided_axis(modes(ell, order)[-ell], ell, order, guide, shared=15)
    np.testing.assert_allclose([found.turn, found.sine], [axis().turn, axis().sine], atol=1e-7)


@every_harmonic
def test_one_mode_is_not_trusted_where_it_is_ambiguous(ell, order):
    jumping = axis(ALPHA + (X > 0.5) * np.pi / (2 * ell))
    assert twist.guided_axis(modes(ell, order)[-ell], ell, order, jumping, shared=15) is None
    aligned = twist.twisted(AMPLITUDE[None], axis(beta=BETA * (X < 0.5)), ell, order)[0]
    assert twist.guided_axis(aligned, ell, order, axis(), shared=15) is None
