"""Densities of the spin variables, for isotropic spins that are flat in magnitude.

``largest`` holds the two black holes' largest magnitudes. For one spin of at most ``A``, the
aligned part s and the in-plane part p then have the densities::

    p(s) = -ln(|s| / A) / (2 A)        p(s, p) = p / (2 A (s^2 + p^2)),  for s^2 + p^2 < A^2
"""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.special import spence, xlogy

Largest = tuple[float, float]

_ROWS_AT_ONCE = 2048
_TINY = 1e-12
# Gauss-Legendre nodes on [0, 1], crowded towards both ends, where the integrand has logarithms.
_ROOTS, _ROOT_WEIGHTS = np.polynomial.legendre.leggauss(14)
_STEPS = (_ROOTS + 1) / 2
_NODES = _STEPS**2 * (3 - 2 * _STEPS)
_NODE_WEIGHTS = 3 * _STEPS * (1 - _STEPS) * _ROOT_WEIGHTS


def isotropic_density(
    names: Collection[str], values: Mapping[str, np.ndarray], largest: Largest
) -> np.ndarray | float:
    """The joint density of the named spin variables, given the mass ratio."""
    ratio = values["mass_ratio"]
    if "chi_eff" in names and "chi_p" in names:
        return chi_eff_chi_p_density(values["chi_eff"], values["chi_p"], ratio, largest)
    if "chi_eff" in names:
        return chi_eff_density(values["chi_eff"], ratio, largest)
    if "chi_p" in names:
        return chi_p_density(values["chi_p"], ratio, largest)
    density: np.ndarray | float = 1.0
    for name in names:
        most = largest[int(name[-1]) - 1]
        if name.startswith("chi_"):
            density = density * aligned_density(values[name], most)
        else:
            density = density / (most if name.startswith("a_") else 2)
    return density


def aligned_density(spin: np.ndarray, largest: float) -> np.ndarray:
    """``p(s)`` of one spin's aligned part."""
    return -np.log(np.clip(np.abs(spin) / largest, _TINY, 1 - _TINY)) / (2 * largest)


def secondary_share(ratio: np.ndarray) -> np.ndarray:
    """The factor k in ``chi_p = max(p_1, k p_2)``."""
    return ratio * (4 * ratio + 3) / (4 + 3 * ratio)


def chi_eff_density(chi_eff: np.ndarray, ratio: np.ndarray, largest: Largest) -> np.ndarray:
    """``p(chi_eff | q)``: the convolution of the two aligned parts' densities, in closed form."""
    first, second = largest[0] / (1 + ratio), largest[1] * ratio / (1 + ratio)
    total = np.maximum(np.abs(chi_eff), _TINY)

    def integral(x: np.ndarray) -> np.ndarray:
        """The antiderivative of ``ln(|x| / first) ln(|total - x| / second)``."""
        own, other, part = np.abs(x) / first, np.abs(total - x) / second, x / total
        log_other = np.log(np.maximum(other, _TINY**2))
        # At x = total, the logarithms of total - x cancel.
        of_other = (xlogy(x, own) - x - total * (np.log(total / first) - 1)) * log_other
        cross = xlogy(np.log(np.maximum(np.abs(part), _TINY**2)), np.abs(1 - part))
        return of_other - xlogy(x, own) + 2 * x - total * (cross + _dilogarithm(part))

    low, high = np.maximum(-first, total - second), np.minimum(first, total + second)
    # The closed form is a difference of large numbers at the edge, where both logs are linear.
    edge = np.maximum(high - low, _TINY)
    near_edge = edge**3 / (6 * first * second)
    exact = integral(high) - integral(low)
    return np.where(edge < 1e-3 * np.minimum(first, second), near_edge, exact) / (
        4 * first * second
    )


def chi_p_density(chi_p: np.ndarray, ratio: np.ndarray, largest: Largest) -> np.ndarray:
    """``p(chi_p | q)``: either spin gives the maximum, and the other is below it."""
    densities, below = [], []
    for most in (largest[0], largest[1] * secondary_share(ratio)):
        part = np.clip(chi_p / most, _TINY, 1 - _TINY)
        densities.append(np.arccos(part) / most)
        below.append(part * np.arccos(part) + 1 - np.sqrt(1 - part**2))
    return densities[0] * below[1] + densities[1] * below[0]


def chi_eff_chi_p_density(
    chi_eff: np.ndarray, chi_p: np.ndarray, ratio: np.ndarray, largest: Largest
) -> np.ndarray:
    """``p(chi_eff, chi_p | q)``, integrated over the aligned part of the spin that sets chi_p."""
    density = np.empty(len(ratio))
    for start in range(0, len(ratio), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        q, in_plane = ratio[rows], np.maximum(chi_p[rows], _TINY)
        total, share = (1 + q) * chi_eff[rows], secondary_share(q)
        first = _one_sets_chi_p(total, q, in_plane, in_plane / share, *largest)
        second = _one_sets_chi_p(total / q, 1 / q, in_plane / share, in_plane, *largest[::-1])
        density[rows] = (1 + q) * (first / q + second / share)
    return np.maximum(density, _TINY**2)


def _one_sets_chi_p(
    total: np.ndarray,
    factor: np.ndarray,
    in_plane: np.ndarray,
    other_limit: np.ndarray,
    most: float,
    other_most: float,
) -> np.ndarray:
    """``Int ds p(s, in_plane) P(s', p' < other_limit)``, along ``s + factor s' = total``.

    The variable is ``arctan(s / in_plane)``, in which the first factor is flat. The range is cut
    where the second has its peak and its two corners.
    """
    reach = np.sqrt(np.maximum(most**2 - in_plane**2, 0))
    corner = np.sqrt(np.maximum(other_most**2 - other_limit**2, 0))
    cuts = total + factor * np.stack(
        np.broadcast_arrays(-other_most, -corner, 0, corner, other_most)
    )
    angles = np.arctan(np.clip(cuts, -reach, reach) / in_plane)
    widths = np.diff(angles, axis=0)
    aligned = in_plane * np.tan(angles[:-1] + widths * _NODES[:, None, None])
    other_squared = np.maximum(((total - aligned) / factor) ** 2, _TINY**2)
    below = np.log(np.minimum(other_squared + other_limit**2, other_most**2) / other_squared)
    return (np.tensordot(_NODE_WEIGHTS, below, 1) * widths).sum(axis=0) / (8 * most * other_most)


def _dilogarithm(x: np.ndarray) -> np.ndarray:
    """The real part of Li_2."""
    is_large = x > 1
    large = np.where(is_large, x, 1.0)
    small = spence(1 - np.where(is_large, 1 / large, x))
    return np.where(is_large, np.pi**2 / 3 - np.log(large) ** 2 / 2 - small, small)
