"""Twisting a co-precessing harmonic into inertial modes, in the frequency domain.

The harmonic (l, m') adds ``C(f) exp(-i m alpha) d^l_{m,-m'}(beta)`` to the mode (l, m) at f > 0,
and ``(-1)^l conj(C) exp(-i m alpha) d^l_{m,m'}(beta)`` at -f.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from .harmonics import wigner_polynomial

# For some m, one harmonic's share of the mode (l, m): a row at f, and a row at -f.
Known: TypeAlias = dict[int, np.ndarray]


class OrbitalAxis(NamedTuple):
    """The orbital axis at each frequency: ``sin(beta) exp(-i alpha)`` and ``cos(beta)``."""

    across: np.ndarray
    along: np.ndarray

    def at(self, scale: float, frequencies: np.ndarray, valid: np.ndarray) -> "OrbitalAxis":
        """The axis at ``scale`` times each frequency."""
        if scale == 1:
            return self
        return OrbitalAxis(
            *(np.interp(scale * frequencies, frequencies[valid], x[valid]) for x in self)
        )


def measured_axis(known: Known, ell: int, order: int) -> OrbitalAxis:
    """Solve the modes m = -l and m = 1 - l for the axis."""
    edge, inner = known[-ell], known[1 - ell][0]
    if ell == order:
        cosine, sine = np.abs(edge[0]), np.abs(inner) / np.sqrt(2 * ell)
    else:
        cosine, sine = np.abs(edge) ** (1 / (2 * order))
    # With nothing at f in these modes, the axis is against J if there is signal at -f.
    against = (edge[0] == 0) & (inner == 0) & (known[-order][1] != 0)
    beta = np.where(against, np.pi, 2 * np.arctan2(sine, cosine))
    along = np.cos(beta)
    turn = _direction(inner * edge[0].conj() * (ell * along - order if ell > order else -1))
    return OrbitalAxis(np.sin(beta) * turn, along)


def twisted(known: Known, axis: OrbitalAxis, ell: int, order: int) -> np.ndarray:
    """The harmonic's share of all 2l + 1 modes, with shape (m, side, frequency)."""
    size = 2 * ell + 1
    half = np.arctan2(np.abs(axis.across), axis.along) / 2
    monomials = _powers(np.sin(half), size) * _powers(np.cos(half), size)[::-1]
    turns = _powers(_direction(axis.across), ell + 1)
    turns = np.concatenate([turns[:0:-1].conj(), turns])
    tables = [wigner_polynomial(ell, -order), (-1) ** ell * wigner_polynomial(ell, order)]
    wigner = np.stack(tables, axis=1) @ monomials

    # Least squares for C, which no zero of one d can upset.
    overlap = sum(wigner[m + ell] * turns[ell - m] * mode for m, mode in known.items())
    weight = np.sum([wigner[m + ell] ** 2 for m in known], axis=0)
    pooled = (np.asarray(overlap)[0] + np.conj(overlap)[1]) / weight.sum(axis=0)
    amplitudes = np.array([pooled, pooled.conj()])
    if (ell, order) == (2, 2):
        # An antisymmetric part gives f and -f different amplitudes.
        np.divide(overlap, weight, out=amplitudes, where=weight > 1e-80)
    modes = turns[:, None] * amplitudes
    modes *= wigner
    return modes


def _direction(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return np.divide(values, size, out=np.ones_like(values), where=size > 1e-290)


def _powers(base: np.ndarray, count: int) -> np.ndarray:
    powers = np.ones((count, len(base)), dtype=base.dtype)
    for index in range(1, count):
        np.multiply(powers[index - 1], base, out=powers[index])
    return powers
