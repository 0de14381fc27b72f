"""Twisting a co-precessing harmonic into inertial modes, in the frequency domain.

The harmonic (l, m') adds ``C(f) exp(-i m alpha) d^l_{m,-m'}(beta)`` to the mode (l, m) at f > 0,
and ``(-1)^l conj(C) exp(-i m alpha) d^l_{m,m'}(beta)`` at -f. Its amplitude C includes the third
angle: it is the co-precessing mode times ``exp(-i m' epsilon)``.
"""

import functools
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .harmonics import wigner_polynomial

# One harmonic's part of the inertial modes (l, m), by m. Each has a row at f and a row at -f.
Known: TypeAlias = dict[int, np.ndarray]

# An angle that moves further than this between two frequencies, in radians, is not followed.
_LARGEST_STEP = 1.0


@dataclass(frozen=True)
class OrbitalAxis:
    """The orbital axis at each frequency, by its Euler angles about J.

    ``cosine`` and ``sine`` are those of beta / 2, and ``turn`` is ``exp(-i alpha)``.
    """

    cosine: np.ndarray
    sine: np.ndarray
    turn: np.ndarray

    @classmethod
    def from_ratio(cls, cosine: np.ndarray, sine: np.ndarray, turn: np.ndarray) -> "OrbitalAxis":
        """From any common multiple of the cosine and the sine. Two zeros mean along J."""
        half = np.arctan2(sine, cosine)
        return cls(np.cos(half), np.sin(half), turn)

    def take(self, positions: np.ndarray) -> "OrbitalAxis":
        return OrbitalAxis(self.cosine[positions], self.sine[positions], self.turn[positions])

    @functools.cached_property
    def _vector(self) -> tuple[np.ndarray, np.ndarray]:
        """``sin(beta) exp(-i alpha)`` and ``cos(beta)``, which stay smooth where alpha jumps."""
        return 2 * self.cosine * self.sine * self.turn, self.cosine**2 - self.sine**2

    def at(self, wanted: np.ndarray, frequencies: np.ndarray) -> "OrbitalAxis":
        """Interpolate the axis from its own ``frequencies`` to the ``wanted`` ones."""
        across, along = (np.interp(wanted, frequencies, part) for part in self._vector)
        half = np.arctan2(np.abs(across), along) / 2
        return OrbitalAxis(np.cos(half), np.sin(half), _direction(across))

    def monomials(self, ell: int) -> np.ndarray:
        """``sin(beta/2)^k cos(beta/2)^(2l - k)``, which `wigner_polynomial` multiplies."""
        monomials = _powers(self.sine, 2 * ell + 1)
        monomials *= _powers(self.cosine, 2 * ell + 1)[::-1]
        return monomials


def measured_axis(known: Known, ell: int, order: int) -> OrbitalAxis:
    """Solve the modes m = -l and m = 1 - l for the axis."""
    edge, inner = known[-ell], known[1 - ell][0]
    if ell == order:
        cosine, sine = np.abs(edge[0]), np.abs(inner) / np.sqrt(2 * ell)
    else:
        cosine, sine = np.abs(edge) ** (1 / (2 * order))
    # With nothing at f in these modes, the axis is against J if there is signal at -f.
    sine[(edge[0] == 0) & (inner == 0) & (known[-order][1] != 0)] = 1
    sense = (ell - order) * cosine**2 - (ell + order) * sine**2 if ell > order else -1
    return OrbitalAxis.from_ratio(cosine, sine, _direction(inner * edge[0].conj() * np.sign(sense)))


def guided_axis(
    edge: np.ndarray, ell: int, order: int, guide: OrbitalAxis, shared: int
) -> OrbitalAxis | None:
    """Solve the mode m = -l alone, for a harmonic without an antisymmetric part.

    The ratio of its two sides gives beta, and their product ``2 l alpha``. Alpha is the value
    nearest the guide's at the first ``shared`` frequencies, and is followed from there. None if
    it moves too fast for that, or if a side is zero.
    """
    sizes = np.abs(edge)
    # For l = m' two zeros mean that there is no signal. For other harmonics, beta may be zero.
    count = len(np.trim_zeros(sizes[0] + sizes[1], "b")) if ell == order else sizes.shape[1]
    if not sizes[:, :count].all():
        return None
    product = _direction(edge[0]) * _direction(edge[1]) * (-1) ** ell
    lag = np.angle(product * guide.turn ** (2 * ell))
    later = slice(shared, count)
    followed = unwrapped(lag[later])
    if followed is None or np.sum(np.abs(lag[: shared + 1]) > 2 * _LARGEST_STEP) > shared / 100:
        return None
    # The product cannot show a jump of pi in alpha, so give up where the guide's alpha jumps and
    # the two disagree.
    jumps = np.abs(np.diff(guide.turn[later])) > _LARGEST_STEP
    if np.any(np.abs(np.append(followed[:1], followed[1:][jumps])) > _LARGEST_STEP):
        return None
    lag[later] = followed
    turn = guide.turn * np.exp(-0.5j / ell * lag)
    cosine, sine = sizes ** (1 / (2 * order))
    return OrbitalAxis.from_ratio(cosine, sine, turn)


def unwrapped(angles: np.ndarray) -> np.ndarray | None:
    """The angles without their jumps of 2 pi. None if a step is too large to be sure of."""
    steps = np.diff(angles, prepend=angles[:1])
    wraps = 2 * np.pi * np.rint(steps / (2 * np.pi))
    return None if np.any(np.abs(steps - wraps) > _LARGEST_STEP) else angles - np.cumsum(wraps)


def amplitudes_of(known: Known, axis: OrbitalAxis, ell: int, order: int) -> np.ndarray:
    """The harmonic's amplitude C, from its known modes and the axis.

    It has one row, or for (2, 2) a second at -f, since an antisymmetric part makes them differ. It
    is a least-squares fit over the modes, so a zero of any one Wigner d does no harm.
    """
    rows = [m + ell for m in known]
    tables = wigner_polynomial(ell, -order)[rows], (-1) ** ell * wigner_polynomial(ell, order)[rows]
    wigner = np.stack(tables, axis=1) @ axis.monomials(ell)
    overlap = np.zeros(wigner.shape[1:], dtype=complex)
    for d, (m, mode) in zip(wigner, known.items(), strict=True):
        overlap += mode * (d * axis.turn**-m)
    overlap[1] = overlap[1].conj()
    weight = np.sum(wigner**2, axis=0)
    pooled = overlap.sum(axis=0, keepdims=True) / (weight.sum(axis=0) + 1e-300)
    if (ell, order) != (2, 2):
        return pooled
    return np.divide(overlap, weight, out=pooled.repeat(2, axis=0), where=weight > 1e-80)


def twisted(amplitudes: np.ndarray, axis: OrbitalAxis, ell: int, order: int) -> np.ndarray:
    """The harmonic's share of all 2l + 1 modes, with shape (m, side, frequency)."""
    modes = np.empty((2 * ell + 1, 2, len(axis.turn)), dtype=complex)
    positive = modes[:, : len(amplitudes)]
    positive[ell], back = amplitudes, axis.turn.conj()
    for m in range(1, ell + 1):
        np.multiply(positive[ell + m - 1], axis.turn, out=positive[ell + m])
        np.multiply(positive[ell - m + 1], back, out=positive[ell - m])
    positive *= (wigner_polynomial(ell, -order) @ axis.monomials(ell))[:, None]
    # The mode (l, m) at -f is (-1)^(l + m + m') times the conjugate of (l, -m) at f.
    np.conjugate(positive[::-1, -1], out=modes[:, 1])
    odd = modes[(order + 1) % 2 :: 2, 1]
    np.negative(odd, out=odd)
    return modes


def _direction(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return np.divide(values, size, out=np.ones_like(values), where=size > 1e-290)


def _powers(base: np.ndarray, count: int) -> np.ndarray:
    powers = np.ones((count, len(base)), dtype=base.dtype)
    for index in range(1, count):
        np.multiply(powers[index - 1], base, out=powers[index])
    return powers
