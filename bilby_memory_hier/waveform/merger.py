"""The time of a binary's merger and its orbital axis then, found from its modes.

Both come from the l = 2 flux, so they do not depend on a model's frame or time origin.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.radiation.harmonics import Modes
from .emission import Emission, mode_power

# Times with less than this share of the peak's flux would move the mean by under 0.01 masses.
_FAINT = 0.03


class Merger(NamedTuple):
    """The time of peak luminosity, and the orbit's axis then, up to its sign."""

    time: float
    axis: np.ndarray


def find_merger(emission: Emission) -> Merger:
    """The mean time and axis, weighted by the fourth power of the flux.

    The peak of the flux is so flat that its highest point differs by several M between models.
    """
    rows, momentum_products = _momentum_products(emission.modes)
    stretch = emission.stretches[0]
    news = stretch.news[rows]
    flux = mode_power(news)
    if not flux.any():
        raise InputError(
            "The waveform has no l = 2 modes, so its merger cannot be placed. Add [2, 2] to its "
            "mode_array."
        )
    flux /= flux.max()
    first, last = np.flatnonzero(flux > _FAINT)[[0, -1]]
    news, flux = news[:, first : last + 1], flux[first : last + 1]
    correlations = (news * _cubed(flux)) @ news.conj().T
    # Radiation with m = 2 and -2 about an axis n has <L_a L_b> = delta_ab + 3 n_a n_b.
    axis = np.linalg.eigh((momentum_products @ correlations.T.ravel()).real)[1][:, -1]
    # m^2 (m^2 - 1) keeps m = 2 and -2 about that axis, which every model has.
    m_squared = (axis @ (axis @ momentum_products)).reshape(len(rows), len(rows))
    flux = mode_power((m_squared @ m_squared - m_squared) @ news)
    flux /= flux.max()
    weights = flux * _cubed(flux)
    centre = weights @ np.arange(first, last + 1) / weights.sum()
    return Merger(stretch.start + stretch.step * float(centre), axis)


def _cubed(values: np.ndarray) -> np.ndarray:
    return values * values * values


@functools.cache
def _momentum_products(modes: Modes) -> tuple[list[int], np.ndarray]:
    """The rows with l = 2, and the angular momentum operators' products between those modes.

    The products are ``(L_a L_b + L_b L_a) / 2``, with shape (3, 3, pairs of modes).
    """
    m = np.arange(-2, 3)
    raising = np.diag(np.sqrt(6 - m[:-1] * (m[:-1] + 1)), -1)
    momentum = np.array([(raising + raising.T) / 2, (raising - raising.T) / 2j, np.diag(m)])
    products = momentum[:, None] @ momentum
    rows = [row for row, (ell, _) in enumerate(modes) if ell == 2]
    held = np.array([modes[row][1] + 2 for row in rows], dtype=int)
    products = (products + products.swapaxes(0, 1))[..., held[:, None], held] / 2
    return rows, products.reshape(3, 3, len(held) ** 2)
