"""From the paper's hyperparameters to the coefficients of ``densities``."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.special
import wcosmo
from array_api_compat import is_jax_array
from wcosmo.utils import strip_units

from ..arrays import Array
from .densities import LOG_ZERO, Coefficients, Mass, Rest, Tilts, inverse_exprel

MINIMUM_MASS = 3.0
MAXIMUM_MASS = 300.0
MAXIMUM_REDSHIFT = 2.5
HUBBLE_CONSTANT = 67.90
MATTER_DENSITY = 0.3065

SHAPE_NAMES = ("alpha_1", "alpha_2", "break_mass", "mpp_1", "sigpp_1", "mpp_2", "sigpp_2")
MASS_NAMES = (*SHAPE_NAMES, "lam_0", "lam_1")
SPIN_NAMES = ("xi_spin", "mu_spin", "sigma_spin", "mu_chi", "sigma_chi")
MEMORY_NAMES = ("mu_memory", "sigma_memory")
HYPERPARAMETERS = (*MASS_NAMES, "beta", "lamb", *SPIN_NAMES, *MEMORY_NAMES)

# Shares typed as 0.9 and 0.1 leave -3e-17 for the third.
_SHARE_ROUNDING = 1e-12

Parameters = Mapping[str, Array]


class Floats:
    """A stand-in for ``xp`` on plain numbers, which is ten times faster than NumPy's."""

    exp, log, sum, asarray = np.exp, np.log, np.sum, np.asarray
    erfc = scipy.special.erfc

    @staticmethod
    def where(condition: bool, yes: float, no: float) -> float:
        return yes if condition else no


def scalars(parameters: Parameters) -> tuple[Any, dict[str, Array]]:
    """The ``xp`` for these hyperparameters, which is JAX or `Floats`, and their values in it."""
    if any(is_jax_array(value) for value in parameters.values()):
        import jax.numpy as jnp

        return jnp, {name: jnp.asarray(value, dtype=float) for name, value in parameters.items()}
    return Floats, {name: np.float64(float(value)) for name, value in parameters.items()}


def gaussian_integral(xp: Any, mean: Array, width: Array, low: float, high: float) -> Array:
    """The integral of ``exp(-(x - mean)^2 / (2 width^2))`` from low to high."""
    if xp is Floats:
        erfc = xp.erfc
    else:
        from jax.scipy.special import erfc
    # Measured from the nearer end, so that a mean outside the range loses no digits.
    near = xp.where(2 * mean < low + high, low - mean, mean - high)
    scale = math.sqrt(2) * width
    return math.sqrt(math.pi) / 2 * scale * (erfc(near / scale) - erfc((near + high - low) / scale))


def _exponential_integral(xp: Any, rate: Array, length: Array) -> Array:
    """The integral of ``exp(rate t)`` from 0 to length."""
    mantissa, exponent, _ = inverse_exprel(xp, rate * length)
    return length * xp.exp(-exponent) / mantissa


def _logs(xp: Any, heights: tuple[Array, ...]) -> list[Array]:
    return [xp.where(h > 0, xp.log(xp.where(h > 0, h, 1.0)), LOG_ZERO) for h in heights]


def mass_coefficients(
    xp: Any, p: Parameters, low: float = MINIMUM_MASS, high: float = MAXIMUM_MASS
) -> Mass:
    corner = p["break_mass"]
    corner = xp.where(corner < low, low, xp.where(corner > high, high, corner))
    log_break = xp.log(corner / low)
    power_law = corner * (
        _exponential_integral(xp, p["alpha_1"] - 1, log_break)
        + _exponential_integral(xp, 1 - p["alpha_2"], math.log(high / low) - log_break)
    )
    last = 1 - p["lam_0"] - p["lam_1"]
    heights = (
        p["lam_0"] / power_law,
        p["lam_1"] / gaussian_integral(xp, p["mpp_1"], p["sigpp_1"], low, high),
        xp.where(last < 0, 0.0, last) / gaussian_integral(xp, p["mpp_2"], p["sigpp_2"], low, high),
    )
    peaks = p["mpp_1"], 0.5 / p["sigpp_1"] ** 2, p["mpp_2"], 0.5 / p["sigpp_2"] ** 2
    return Mass._make(
        [p["alpha_1"], p["alpha_2"], log_break, *peaks, *heights, *_logs(xp, heights)]
    )


def tilt_coefficients(xp: Any, p: Parameters) -> Tilts:
    integral = gaussian_integral(xp, p["mu_spin"], p["sigma_spin"], -1.0, 1.0)
    heights = (1 - p["xi_spin"]) / 4, p["xi_spin"] / integral**2
    return Tilts(p["mu_spin"], 0.5 / p["sigma_spin"] ** 2, *heights, *_logs(xp, heights))


def coefficients(xp: Any, p: Parameters) -> Coefficients:
    spins = p["mu_chi"], 0.5 / p["sigma_chi"] ** 2
    rest = Rest(p["beta"], p["lamb"], *spins, p["mu_memory"], p["sigma_memory"])
    return Coefficients(mass_coefficients(xp, p), tilt_coefficients(xp, p), rest)


def log_volume_element(redshift: np.ndarray) -> np.ndarray:
    """log of ``(1 + z)^-1 dV_c/dz``, up to a constant."""
    volume = wcosmo.differential_comoving_volume(
        redshift, HUBBLE_CONSTANT, MATTER_DENSITY, method="analytic"
    )
    return np.log(strip_units(volume) / (1 + redshift))


@functools.cache
def _redshift_quadrature() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(48)
    redshift = (nodes + 1) * MAXIMUM_REDSHIFT / 2
    return np.log1p(redshift), np.exp(log_volume_element(redshift)) * weights * MAXIMUM_REDSHIFT / 2


def log_redshift_integral(xp: Any, lamb: Array) -> Array:
    log_stretch, weights = map(xp.asarray, _redshift_quadrature())
    return xp.log(xp.sum(xp.exp(lamb * log_stretch) * weights))


def log_spin_integral(xp: Any, p: Parameters) -> Array:
    return 2 * xp.log(gaussian_integral(xp, p["mu_chi"], p["sigma_chi"], 0.0, 1.0))


def log_common_factor(xp: Any, p: Parameters) -> Array:
    """What ``densities.weight`` leaves out. It cancels between events and selection in Eq. 24."""
    return -log_redshift_integral(xp, p["lamb"]) - log_spin_integral(xp, p)


def is_mass_distribution(p: Parameters) -> Array:
    shares = (p["lam_0"] >= 0) & (p["lam_1"] >= 0) & (p["lam_0"] + p["lam_1"] < 1 + _SHARE_ROUNDING)
    return shares & (p["sigpp_1"] > 0) & (p["sigpp_2"] > 0)


def is_distribution(p: Parameters) -> Array:
    """Whether the shares lie in the simplex and the widths are positive."""
    spins = (p["xi_spin"] >= 0) & (p["xi_spin"] <= 1) & (p["sigma_spin"] > 0) & (p["sigma_chi"] > 0)
    return is_mass_distribution(p) & spins
