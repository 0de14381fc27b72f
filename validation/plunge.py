"""The l = 2 waves of a test mass that plunges into a black hole without spin.

This is the limit of the (2, 0) ringdown at extreme mass ratios. Zerilli's equation is solved in
time, with the source of Martel (2004), in units of the hole's mass. The waves are R h_lm over the
small mass, in the basis of the memory's formula.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import wrightomega

STEP = 0.2
_SWITCH_ON = 200
# The particle is a Gaussian of this width in the tortoise coordinate.
_WIDTH = 0.3
# By here the source has fallen by a factor of a million.
_DEEPEST = -25
_ON_EQUATOR = {0: -np.sqrt(5 / 16 / np.pi), 2: np.sqrt(15 / 32 / np.pi)}


def _radius(tortoise):
    return 2 * (1 + wrightomega(tortoise / 2 - 1).real)


def _geodesic(energy, momentum, radius, times):
    """The tortoise coordinate, dr/dtau and the azimuth, on the way in from this radius."""

    def inward(r):
        return -np.sqrt(np.maximum(energy**2 - (1 - 2 / r) * (1 + (momentum / r) ** 2), 0))

    def rates(_, state):
        r = _radius(state[0])
        return inward(r) / energy, (1 - 2 / r) * momentum / energy / r**2

    start = radius + 2 * np.log(radius / 2 - 1), 0
    tortoise, azimuth = solve_ivp(rates, times[[0, -1]], start, t_eval=times, rtol=1e-10).y
    return tortoise, inward(_radius(tortoise)), azimuth


def _source(m, energy, momentum, r, inward, azimuth):
    """The coefficients of a delta function in the tortoise coordinate, and of its derivative."""
    f, big_lambda = 1 - 2 / r, 2 + 3 / r
    density = 8 * np.pi * _ON_EQUATOR[m] * np.exp(-1j * m * azimuth) * f / energy / r**2
    q_tt, q_rr = (energy / f) ** 2, inward**2
    q_r = -1j * m * inward * momentum / 3
    q_trace, q_free = (momentum / r) ** 2, momentum**2 * (3 - m**2) / 6

    def of_derivative(r):
        return r**2 * (1 - 2 / r) * ((1 - 2 / r) ** 2 * q_tt - q_rr) / (6 + 9 / r)

    of_delta = (
        r * (big_lambda - f) * q_rr
        + r * f**2 * q_trace
        - f**2 / (r * big_lambda) * (2 * r**2 - r + 15) * q_tt
    ) / (3 * big_lambda)
    # A complex step differentiates exactly, even next to the horizon.
    of_delta = of_delta + 2 * f / big_lambda * q_r - f / r * q_free
    of_delta -= of_derivative(r + 1e-30j).imag / 1e-30
    slope = of_derivative(r) / f**2
    return density * (of_delta / f + slope * 2 / r**2), density * slope


def waves(m, energy, momentum, radius, duration, observer):
    """Retarded times, and the (2, m) mode that reaches the observer's radius from a geodesic."""
    times = np.arange(0, duration, STEP)
    tortoise, inward, azimuth = _geodesic(energy, momentum, radius, times)
    outside = tortoise > _DEEPEST
    path = _radius(tortoise[outside]), inward[outside], azimuth[outside]
    source = np.array(_source(m, energy, momentum, *path))
    source *= np.sin(np.pi / 2 * np.minimum(times[outside] / _SWITCH_ON, 1)) ** 2

    # No reflection from either end of the grid reaches the observer in time.
    grid = np.arange(-duration / 2 - 50, observer + duration / 2 + 50, STEP)
    r = _radius(grid[1:-1])
    potential = (1 - 2 / r) * (24 * r**3 + 24 * r**2 + 36 * r + 18) / (r**3 * (2 * r + 3) ** 2)
    damping, seen_at = 1 - STEP**2 * potential / 2, np.searchsorted(grid, observer)
    before, now = np.zeros((2, len(grid)), dtype=complex)
    seen = np.empty(round((duration + observer) / STEP), dtype=complex)
    for index in range(len(seen)):
        seen[index] = now[seen_at]
        before[1:-1] = (now[2:] + now[:-2]) * damping - before[1:-1]
        if index < source.shape[1]:
            near = np.searchsorted(grid, tortoise[index]) + np.arange(-15, 15)
            offset = (grid[near] - tortoise[index]) / _WIDTH
            delta = np.exp(-(offset**2) / 2) / (_WIDTH * np.sqrt(2 * np.pi))
            before[near] -= STEP**2 * delta * (source[:, index] @ [offset**0, -offset / _WIDTH])
        before, now = now, before
    return times, np.sqrt(6) * seen[-len(times) :]


def plunge(observer=1500):
    """Times, h_20 and h_22 of the fall from just inside the last stable circular orbit."""
    orbit = np.sqrt(8 / 9), np.sqrt(12), 5.97
    (times, h_20), (_, h_22) = (waves(m, *orbit, 800, observer) for m in (0, 2))
    return times, h_20.real, h_22
