"""Wigner's d matrices and the spin-weighted spherical harmonics, in LAL's convention."""

import functools
import math
from typing import TypeAlias

import numpy as np

Modes: TypeAlias = tuple[tuple[int, int], ...]


@functools.cache
def modes_up_to(l_max: int) -> Modes:
    return tuple((ell, m) for ell in range(2, l_max + 1) for m in range(-ell, ell + 1))


@functools.cache
def wigner_polynomial(ell: int, column: int) -> np.ndarray:
    """``d^l_{m,column}(beta) = sum_k table[m + l, k] sin(beta/2)^k cos(beta/2)^(2l - k)``."""
    table = np.zeros((2 * ell + 1, 2 * ell + 1))
    for m in range(-ell, ell + 1):
        norm = math.sqrt(math.comb(2 * ell, ell + column) / math.comb(2 * ell, ell + m))
        for j in range(max(0, column - m), min(ell + column, ell - m) + 1):
            turned = m - column + j
            ways = math.comb(ell + column, j) * math.comb(ell - column, turned)
            table[m + ell, turned + j] = (-1) ** turned * norm * ways
    return table


@functools.cache
def _harmonic_terms(modes: Modes, spin: int) -> tuple[np.ndarray, ...]:
    width = 2 * max(ell for ell, _ in modes) + 1
    table = np.zeros((len(modes), width))
    for row, (ell, m) in zip(table, modes, strict=True):
        norm = (-1) ** spin * math.sqrt((2 * ell + 1) / (4 * math.pi))
        row[: 2 * ell + 1] = norm * wigner_polynomial(ell, -spin)[m + ell]
    ell, m = np.array(modes).T
    sine_power = np.arange(width)
    return table, sine_power, np.maximum(2 * ell[:, None] - sine_power, 0), m


def harmonics(modes: Modes, theta: float, phi: float, spin: int = -2) -> np.ndarray:
    """``sY_lm(theta, phi)`` for each (l, m)."""
    table, sine_power, cosine_power, m = _harmonic_terms(modes, spin)
    sines, cosines = math.sin(theta / 2) ** sine_power, math.cos(theta / 2) ** sine_power
    return (table * cosines[cosine_power]) @ sines * np.exp(1j * m * phi)
