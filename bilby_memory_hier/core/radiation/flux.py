"""The rate at which the radiated energy builds up the null memory.

``dh_mem_lm/dt = (R / c) sqrt((l-2)! / (l+2)!) Int dOmega |dh/dt|^2 conj(Y_lm)``
"""

import functools
import math

import numpy as np

from .harmonics import Modes, harmonics, modes_up_to


@functools.cache
def _couplings(modes: Modes) -> tuple[Modes, np.ndarray, np.ndarray]:
    """The angular integrals by which pairs of the waveform's modes source the memory's modes.

    Returns the memory's modes and, for each of their l and each pair, the index of the mode that is
    sourced and the coefficient.
    """
    l_max = 2 * max(ell for ell, _ in modes)
    outputs = modes_up_to(l_max)
    # The integrands are polynomials in cos(theta) of degree 2 l_max: this rule is exact.
    nodes, weights = np.polynomial.legendre.leggauss(l_max + 1)
    strain = np.array([harmonics(modes, theta, 0).real for theta in np.arccos(nodes)])
    scalar = np.array([harmonics(outputs, theta, 0, spin=0).real for theta in np.arccos(nodes)])

    m = np.array(modes)[:, 1]
    difference = m[:, None] - m
    fed, strengths = [], []
    for ell in range(2, l_max + 1):
        allowed = np.abs(difference) <= ell
        index = outputs.index((ell, 0)) + difference * allowed
        overlap = np.einsum("n,na,nb,nab->ab", weights, strain, strain, scalar[:, index])
        norm = math.sqrt(math.factorial(ell - 2) / math.factorial(ell + 2))
        fed.append(index)
        strengths.append(2 * math.pi * norm * overlap * allowed)
    return outputs, np.array(fed), np.array(strengths)


def rate_form(modes: Modes, theta: float, phi: float) -> np.ndarray:
    """The quadratic form of ``memory_rate`` towards (theta, phi), summed over all memory modes."""
    outputs, fed, strengths = _couplings(modes)
    return (strengths * harmonics(outputs, theta, phi)[fed]).sum(axis=0).T


def memory_rate(form: np.ndarray, news: np.ndarray) -> np.ndarray:
    """d(h_plus - i h_cross)/dt of the memory in units of R / c, from rows of dh_lm/dt."""
    return np.vecdot(news.T, news.T @ form.T)
