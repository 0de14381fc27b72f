"""The factors of the paper's population (Appendix A), sample by sample.

These run on whole arrays and, compiled by Numba, on one sample at a time; ``xp`` is the
namespace of either. A factor that is a sum comes as ``mantissa * exp(exponent)`` with a
mantissa near 1, so it can neither underflow nor overflow, and needs no logarithm.
"""

from typing import Any, NamedTuple

from ..arrays import Array

# A finite stand-in for log 0: -inf would give NaN in differences and gradients.
LOG_ZERO = -1e30

# Only a component whose share is zero can be this many e-folds above its mixture.
_LARGEST_EXPONENT = 500.0

# A ratio computed as m_min / m_1 is on the edge, however it was rounded.
_EDGE = 1 - 1e-15


class Mass(NamedTuple):
    """The coefficients of the primary mass model, Eq. 32.

    Component 0 is the power law, and 1 and 2 are the peaks. A ``height`` is a component's share
    divided by its integral, and a ``curvature`` is 1 / (2 sigma^2).
    """

    alpha_1: Array
    alpha_2: Array
    log_break: Array
    mean_1: Array
    curvature_1: Array
    mean_2: Array
    curvature_2: Array
    height_0: Array
    height_1: Array
    height_2: Array
    log_height_0: Array
    log_height_1: Array
    log_height_2: Array


class Tilts(NamedTuple):
    """Eq. 37: component 0 is isotropic, and component 1 Gaussian."""

    mean: Array
    curvature: Array
    height_0: Array
    height_1: Array
    log_height_0: Array
    log_height_1: Array


class Rest(NamedTuple):
    """The coefficients of the mass ratio, redshift and spins (Eqs. 35, 36, 38), and the memory."""

    beta: Array
    lamb: Array
    spin_mean: Array
    spin_curvature: Array
    memory_mean: Array
    memory_width: Array


class Coefficients(NamedTuple):
    mass: Mass
    tilts: Tilts
    rest: Rest

    @classmethod
    def from_flat(cls, flat: Array) -> "Coefficients":
        """The inverse of ``[*mass, *tilts, *rest]``."""
        values = iter(flat)
        return cls._make(kind._make(next(values) for _ in kind._fields) for kind in _PARTS)


_PARTS = Mass, Tilts, Rest


class Features(NamedTuple):
    """The functions of a sample that the densities need, computed once.

    ``log_fixed`` is the part of the log weight that no hyperparameter changes. ``log_mass`` is
    log(m_1 / m_min), ``log_ratio`` is log q, and ``log_stretch`` is log(1 + z). The others are
    `middle_and_gap` of the two spins' magnitudes, and of their cos tilts.
    """

    log_fixed: Array
    mass: Array
    log_mass: Array
    log_ratio: Array
    log_stretch: Array
    spin_middle: Array
    spin_gap: Array
    tilt_middle: Array
    tilt_gap: Array


def has_masses_within(mass: Array, ratio: Array, low: float, high: float) -> Array:
    return (mass > low) & (mass <= high) & (ratio * mass >= low * _EDGE) & (ratio <= 1)


def has_pair_within(first: Array, second: Array, low: float, high: float) -> Array:
    return (first >= low) & (first <= high) & (second >= low) & (second <= high)


def middle_and_gap(first: Array, second: Array) -> tuple[Array, Array]:
    """A pair's mean, and half its squared difference, from which `pair_distance` follows."""
    return (first + second) / 2, (first - second) ** 2 / 2


def pair_distance(middle: Array, gap: Array, mean: Array) -> Array:
    """``(x_1 - mean)^2 + (x_2 - mean)^2``."""
    return 2 * (middle - mean) ** 2 + gap


def relative(xp: Any, exponent: Array, largest: Array) -> Array:
    """``exp(exponent - largest)``, capped so that it cannot overflow."""
    difference = exponent - largest
    return xp.exp(xp.where(difference < _LARGEST_EXPONENT, difference, _LARGEST_EXPONENT))


def primary_mass(xp: Any, c: Mass, mass: Array, log_mass: Array) -> tuple[Array, Array, Any]:
    """Eqs. 32 and 33: mantissa, exponent, and each component's shape over exp(exponent)."""
    beyond = log_mass - c.log_break
    power_law = xp.where(beyond < 0, -c.alpha_1 * beyond, -c.alpha_2 * beyond)
    peak_1 = -c.curvature_1 * (mass - c.mean_1) ** 2
    peak_2 = -c.curvature_2 * (mass - c.mean_2) ** 2
    peaks = xp.maximum(peak_1 + c.log_height_1, peak_2 + c.log_height_2)
    exponent = xp.maximum(power_law + c.log_height_0, peaks)
    shapes = (
        relative(xp, power_law, exponent),
        relative(xp, peak_1, exponent),
        relative(xp, peak_2, exponent),
    )
    mantissa = c.height_0 * shapes[0] + c.height_1 * shapes[1] + c.height_2 * shapes[2]
    return mantissa, exponent, shapes


def tilts(xp: Any, c: Tilts, middle: Array, gap: Array) -> tuple[Array, Array, Any]:
    """Eq. 37: mantissa, exponent, and each component's shape over exp(exponent)."""
    gaussian = -c.curvature * pair_distance(middle, gap, c.mean)
    level = gaussian + c.log_height_1
    exponent = xp.where(level > c.log_height_0, level, c.log_height_0)
    shapes = relative(xp, 0.0, exponent), relative(xp, gaussian, exponent)
    return c.height_0 * shapes[0] + c.height_1 * shapes[1], exponent, shapes


def inverse_exprel(xp: Any, x: Array) -> tuple[Array, Array, Array]:
    """``x / (e^x - 1)``: mantissa, exponent, and the slope of its logarithm.

    This normalises every power law, and is smooth through x = 0, where the integral of a
    power law becomes a logarithm.
    """
    size = xp.where(x > 0, x, -x)
    small = size < 0.05
    safe = xp.where(small, 1.0, size)
    rise = 1 - xp.exp(-safe)
    # (x/2 coth(x/2) - 1) / x^2
    series = 1 / 12 - x**2 * (1 / 720 - x**2 * (1 / 30240 - x**2 * (1 / 1209600)))
    even = xp.where(small, series, (safe - rise * (1 + safe / 2)) / (rise * safe**2))
    return 1 + size / 2 + x**2 * even, xp.where(x > 0, -x, 0.0), -0.5 - x * even


def mass_ratio(xp: Any, beta: Array, log_ratio: Array, log_mass: Array) -> tuple[Array, ...]:
    """Eq. 35 times ``log_mass``: mantissa, exponent, and the slope of its log in beta."""
    mantissa, exponent, slope = inverse_exprel(xp, -(beta + 1) * log_mass)
    return mantissa, beta * log_ratio + exponent, log_ratio - log_mass * slope


def spin_magnitudes(mean: Array, curvature: Array, middle: Array, gap: Array) -> Array:
    """The log of Eq. 38 for both spins, before normalisation."""
    return -curvature * pair_distance(middle, gap, mean)


def weight(xp: Any, c: Coefficients, x: Features) -> tuple[Array, Array]:
    """The population (Eq. 30) over the sampling prior, as a mantissa and an exponent.

    It leaves out ``normalisation.log_common_factor``, which is the same for every sample.
    """
    mass = primary_mass(xp, c.mass, x.mass, x.log_mass)
    ratio = mass_ratio(xp, c.rest.beta, x.log_ratio, x.log_mass)
    tilt = tilts(xp, c.tilts, x.tilt_middle, x.tilt_gap)
    spins = spin_magnitudes(c.rest.spin_mean, c.rest.spin_curvature, x.spin_middle, x.spin_gap)
    exponent = x.log_fixed + c.rest.lamb * x.log_stretch + spins + mass[1] + ratio[1] + tilt[1]
    return mass[0] * ratio[0] * tilt[0], exponent
